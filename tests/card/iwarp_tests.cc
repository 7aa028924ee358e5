// Tests of the iWARP initiator's rules, with crafted FPDUs in the bridge's place.
#include "initiator/iwarp/iwarp_stream.h"
#include "initiator/net/checksum.h"
#include "initiator/nvme/nvme_rdma.h"
#include "model_tests.h"

using namespace iwarp;

namespace {

constexpr u32 kMss = 538, kStag = 7, kSinkStag = 9;
constexpr u64 kAddress = 0xffff'8000'ffff'ff03;
constexpr Time kRoundTrip = 10 * kMicrosecond;
constexpr size_t kUntaggedPayload = kLengthBytes + sizeof(UntaggedHeader);

// The stream under test, with the means to play the bridge.
struct Link : RdmaConnection {
  explicit Link(RdmaUser& user)
      : stream(scheduler, user, true, kRoundTrip, [this](ByteView bytes) {
          output.push_back(copy_of(bytes));
          position += bytes.size();
        }) {}
  void open(ByteView private_data) override { stream.request(private_data, kMss); }
  void send(Bytes message) override { stream.send(message); }
  double wire_cost(Operation, u32 bytes) const override { return bytes; }
  Recoveries counters() const override { return {}; }
  Flow& flow() override { fail("the link is on no network"); }
  std::string name() const override { return "the link"; }
  std::string describe_state() const override { return stream.describe_state(); }

  void reply(u8 flags = kEnhanced | kCrc, u16 ord = 1) {
    const u16 nvme_reply[] = {0, 32};
    MpaHeader header{{}, flags, kMpaRevision, u16(sizeof(ReadDepths) + sizeof nvme_reply)};
    std::memcpy(header.key, "MPA ID Rep Frame", sizeof header.key);
    output.clear();
    stream.receive(bytes_of(header));
    stream.receive(bytes_of(ReadDepths{0, ord}));
    stream.receive(bytes_of(nvme_reply));
  }
  template <typename Header>
  void put(const Header& header, ByteView payload = {}) {
    stream.receive(frame(bytes_of(header), payload, true));
  }
  void write(u32 stag, u64 address, size_t length, bool last) {
    put(TaggedHeader{control(kWrite, last), stag, address}, Bytes(length));
  }
  void untagged(Opcode opcode, u32 qn, u32 msn, u32 mo) {
    put(UntaggedHeader{control(opcode, true), 0, qn, msn, mo}, Bytes(sizeof(ReadRequest)));
  }
  void read(u32 msn, u32 size) {
    put(UntaggedHeader{control(kReadRequest, true), 0, kReadQueue, msn, 0},
        bytes_of(ReadRequest{kSinkStag, 0x1000, size, kStag, kAddress}));
  }

  Scheduler scheduler;
  IwarpStream stream;
  std::vector<Bytes> output;
  u64 position = 0;
};

struct Host : RecordingUser, Link {
  Host() : Link(static_cast<RdmaUser&>(*this)) { open({}); }
};

void wire() {
  // A Send with Invalidate that Linux's siw sent.
  const Be32 words[] = {0x00224144, 0xc4b87b01, 0, 1, 0, 0x01000000, 0, 0x01000000, 0, 0x3355f135};
  UntaggedHeader header{control(kSendWithInvalidate, true), 0xc4b87b01, kSendQueue, 1, 0};
  ByteView fpdu = bytes_of(words);
  EXPECT(frame(bytes_of(header), fpdu.subspan(kUntaggedPayload, 16), true) == copy_of(fpdu));

  EXPECT(stream_bytes(kWrite, 4096, 8960) + stream_bytes(kSend, 16, 8960) == 4156);
  EXPECT(stream_bytes(kSend, 64 + 4096, 8960) == 4184);
  EXPECT(stream_bytes(kWrite, 128 << 10, 8960) == (128 << 10) + 15 * 20);
  EXPECT(stream_bytes(kWrite, 8940, 8960) == 8960 && stream_bytes(kWrite, 8941, 8960) == 8984);
}

void sends() {
  Host h;
  h.reply();
  h.send(Bytes(64));
  h.send(Bytes(600));
  EXPECT(h.output.size() == 3 && h.output[1].size() == kMss / 4 * 4);
  auto middle = load<UntaggedHeader>(h.output[1], kLengthBytes);
  auto end = load<UntaggedHeader>(h.output[2], kLengthBytes);
  EXPECT(middle.msn == 2 && middle.mo == 0 && !middle.control.last);
  EXPECT(end.msn == 2 && end.mo == 512 && end.control.last);
  h.stream.acknowledged(h.position - 1);
  EXPECT(h.acknowledged == 1);
  h.stream.acknowledged(h.position);
  EXPECT(h.acknowledged == 2);
}

void any_alignment() {
  Bytes bytes =
      frame(bytes_of(TaggedHeader{control(kWrite, true), kStag, kAddress}), Bytes(5), true);
  for (u32 mo : {0, 8}) {
    UntaggedHeader header{control(kSend, mo == 8), 0, kSendQueue, 1, mo};
    append(bytes, frame(bytes_of(header), Bytes(8), true));
  }
  for (size_t cut = 0; cut < bytes.size(); cut++) {
    Host h;
    h.reply();
    h.stream.receive(ByteView(bytes).first(cut));
    EXPECT(h.received == 0);
    h.stream.receive(ByteView(bytes).subspan(cut));
    EXPECT(h.received == 1 && h.written == 5);
  }
}

void reads() {
  Host h;
  h.reply();
  h.read(1, 600);
  EXPECT(h.output.size() == 2);
  auto end = load<TaggedHeader>(h.output[1], kLengthBytes);
  EXPECT(end.control.last && end.stag == kSinkStag && end.offset == 0x1000 + 516);
  h.stream.sent(h.position - 1);
  EXPECT(h.sent == 516);
  h.stream.sent(h.position);
  EXPECT(h.sent == 600);
  h.scheduler.run_until(kRoundTrip);
  h.read(2, 4);
  EXPECT(h.output.size() == 3);
}

std::function<void()> replying(u8 flags, u16 ord) {
  return [=] { Host().reply(flags, ord); };
}

std::function<void()> on_a_link(std::function<void(Link&)> test) {
  return [=] {
    Host h;
    h.reply();
    test(h);
  };
}

// Changes a Send of one byte, before or after its CRC is taken.
std::function<void()> tampered(size_t offset, u8 mask, bool good_crc) {
  return on_a_link([=](Link& l) {
    UntaggedHeader header{control(kSend, true), 0, kSendQueue, 1, 0};
    Bytes fpdu = frame(bytes_of(header), Bytes(1), true);
    fpdu[offset] ^= mask;
    if (good_crc) {
      fpdu.resize(fpdu.size() - kCrcBytes);
      append(fpdu, bytes_of(crc32c(fpdu)));
    }
    l.stream.receive(fpdu);
  });
}

// Runs once an NVMe queue has sent a read of 512 bytes.
std::function<void()> on_a_read(std::function<void(Link&, const nvme::Command&, u32 stag)> test) {
  return [=] {
    Link* link = nullptr;
    NvmeRdmaQueue queue(
        [&](RdmaUser& user) {
          auto made = std::make_unique<Link>(user);
          link = made.get();
          return made;
        },
        1);
    queue.open({1, 1, 31, 0}, [&] { queue.submit({.command = {}, .read_length = 512}); });
    link->reply();
    auto command = load<nvme::Command>(link->output.at(0), kUntaggedPayload);
    test(*link, command, u32(command.prp2 >> 24));
  };
}

}  // namespace

Tests iwarp_tests() {
  return {
      {"iwarp_wire", wire},
      {"iwarp_sends", sends},
      {"iwarp_any_alignment", any_alignment},
      {"iwarp_reads", reads},
      {"iwarp_rejected", replying(kEnhanced | kCrc | kReject, 1)},
      {"iwarp_markers", replying(kEnhanced | kCrc | kMarkers, 1)},
      {"iwarp_no_crc", replying(kEnhanced, 1)},
      {"iwarp_deep_ord", replying(kEnhanced | kCrc, IwarpStream::kReadDepth + 1)},
      {"iwarp_crc", tampered(kUntaggedPayload, 1, false)},
      {"iwarp_padding", tampered(kUntaggedPayload + 1, 1, true)},
      {"iwarp_version", tampered(kLengthBytes, 3, true)},
      {"iwarp_over_mss", on_a_link([](Link& l) { l.write(kStag, kAddress, 517, true); })},
      {"iwarp_runt", on_a_link([](Link& l) { l.put(control(kSend, true)); })},
      {"iwarp_untagged_write", tampered(kLengthBytes + 1, kSend ^ kWrite, true)},
      {"iwarp_read_response", on_a_link([](Link& l) { l.untagged(kReadResponse, 0, 1, 0); })},
      {"iwarp_terminate", on_a_link([](Link& l) { l.untagged(kTerminate, 2, 1, 0); })},
      {"iwarp_qn", on_a_link([](Link& l) { l.untagged(kSend, kReadQueue, 1, 0); })},
      {"iwarp_msn", on_a_link([](Link& l) { l.untagged(kSend, kSendQueue, 2, 0); })},
      {"iwarp_mo", on_a_link([](Link& l) { l.untagged(kSend, kSendQueue, 1, 4); })},
      {"iwarp_read_qn", on_a_link([](Link& l) { l.untagged(kReadRequest, kSendQueue, 1, 0); })},
      {"iwarp_read_msn", on_a_link([](Link& l) { l.read(0, 4); })},
      {"iwarp_write_gap", on_a_link([](Link& l) {
         l.write(kStag, kAddress, 4, false);
         l.write(kStag, kAddress + 8, 4, true);
       })},
      {"iwarp_unfinished_write", on_a_link([](Link& l) {
         l.write(kStag, kAddress, 4, false);
         l.untagged(kSend, kSendQueue, 1, 0);
       })},
      {"iwarp_ord", on_a_link([](Link& l) {
         l.read(1, 4);
         l.scheduler.run_until(kSecond);
         l.read(2, 4);
       })},
      {"iwarp_early_read", on_a_link([](Link& l) {
         l.read(1, 4);
         l.stream.sent(l.position);
         l.scheduler.run_until(kRoundTrip - 1);
         l.read(2, 4);
       })},
      {"iwarp_stag", on_a_read([](Link& l, const nvme::Command& command, u32 stag) {
         l.write(stag + 1, command.prp1, 512, true);
       })},
      {"iwarp_bounds", on_a_read([](Link& l, const nvme::Command& command, u32 stag) {
         l.write(stag, command.prp1, 513, true);
       })},
      {"iwarp_wrong_invalidation", on_a_read([](Link& l, const nvme::Command& command, u32 stag) {
         nvme::Completion completion{};
         completion.cid = command.cid;
         l.write(stag, command.prp1, 512, true);
         l.put(UntaggedHeader{control(kSendWithInvalidate, true), stag + 1, kSendQueue, 1, 0},
               bytes_of(completion));
       })},
  };
}
