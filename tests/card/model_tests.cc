// Tests of the root port, switch and SSD models, driven at the hard block's pins.
// `model_tests NAME` runs one; test_models.py lists them with what each must print.
#include <cstdio>

#include "initiator/net/checksum.h"
#include "model_tests.h"
#include "test_host.h"

using namespace nvme;

namespace {

enum ConfigRegister : unsigned {
  kCommandRegister = 0x04,
  kBar0 = 0x10,
  kBusNumbers = 0x18,
  kWindow = 0x20,
  kRootDeviceControl = 0x78,
  kSwitchDeviceControl = 0x70,
  kSsdDeviceControl = 0x88,
};
constexpr u32 kMemoryAndBusMaster = 6, kPayload256 = 0x2830, kMmio = 0x8000'0000, kMiB = 1 << 20;
constexpr u32 kQueueEntries = 1024;
constexpr u64 kData = TestHost::kMemoryBase + 4 * kMiB, kList = TestHost::kMemoryBase + 3 * kMiB;
const SsdProfile &kNand = kSsdProfiles[0], &kInstant = kSsdProfiles[2];

u16 function(unsigned bus, unsigned device = 0) { return bus << 8 | device << 3; }
u32 window(u32 base, u32 size) { return ((base + size - 1) & 0xfff0'0000) | base >> 16; }

struct Queue {
  TestHost& host;
  u64 doorbell, sq, cq;
  u32 submitted = 0, reaped = 0;

  void submit(Command command) {
    command.cid = submitted;
    std::memcpy(host.at(sq + submitted++ * sizeof command), &command, sizeof command);
  }
  void ring() { host.write_register(doorbell, submitted); }
  Completion reap() {
    ByteView entry(host.at(cq + reaped++ * sizeof(Completion)), sizeof(Completion));
    host.run_until([&] { return load<Completion>(entry).phase; });
    return load<Completion>(entry);
  }
  u16 execute(const Command& command) {
    submit(command);
    ring();
    return reap().status & ~kDoNotRetry;
  }
};

Command command(u8 opcode, u32 nsid, u64 prp1, u64 prp2, u32 cdw10, u32 cdw11 = 0, u32 cdw12 = 0) {
  return {opcode, 0, 0, nsid, 0, 0, 0, prp1, prp2, cdw10, cdw11, cdw12, 0, 0, 0};
}

// Enumerates the tree and gives each SSD one I/O queue.
struct System {
  TestHost host;
  std::vector<Queue> admin, io;

  explicit System(int ssds = 1, const SsdProfile& profile = kInstant) : host(ssds, profile) {
    host.configure_root(kBusNumbers, 0xff0100);
    host.configure_root(kWindow, window(kMmio, 16 * kMiB));
    host.configure_root(kRootDeviceControl, kPayload256);
    host.configure_root(kCommandRegister, kMemoryAndBusMaster);
    set_up_port(function(1), 0xff0201, window(kMmio, 16 * kMiB));
    for (int i = 0; i < ssds; i++) bring_up(i);
  }

  void set_up_port(u16 port, u32 buses, u32 memory) {
    host.config(port, kBusNumbers, buses);
    host.config(port, kWindow, memory);
    host.config(port, kSwitchDeviceControl, kPayload256);
    host.config(port, kCommandRegister, kMemoryAndBusMaster);
  }

  void bring_up(unsigned index) {
    u32 bus = 3 + index, bar = kMmio + index * kMiB;
    set_up_port(function(2, index), bus << 16 | bus << 8 | 2, window(bar, kMiB));
    EXPECT(host.config(function(bus), 0).status == CompletionStatus::kRetry);
    while (host.config(function(bus), kBar0, bar).status == CompletionStatus::kRetry) continue;
    host.config(function(bus), kSsdDeviceControl, kPayload256);
    host.config(function(bus), kCommandRegister, kMemoryAndBusMaster);

    u64 base = TestHost::kMemoryBase + index * kMiB / 4;
    Queue& a = admin.emplace_back(host, bar + kDoorbells, base, base + 0x1000);
    Queue& q = io.emplace_back(host, bar + kDoorbells + 8, base + 0x10000, base + 0x20000);
    host.write_register(bar + kAqa, 31 << 16 | 31);
    host.write_register(bar + kAsq, a.sq);
    host.write_register(bar + kAsqHigh, a.sq >> 32);
    host.write_register(bar + kAcq, a.cq);
    host.write_register(bar + kAcqHigh, a.cq >> 32);
    host.write_register(bar + kCc, 0x460001);
    while (host.read_register(bar + kCsts) != 1) continue;
    EXPECT(a.execute(command(kCreateCq, 0, q.cq, 0, (kQueueEntries - 1) << 16 | 1, 1)) == kSuccess);
    EXPECT(a.execute(command(kCreateSq, 0, q.sq, 0, (kQueueEntries - 1) << 16 | 1, 0x10001)) ==
           kSuccess);
  }

  u16 transfer(u8 opcode, u32 lba, u32 blocks, u64 prp1 = kData, u64 prp2 = 0) {
    return io[0].execute(command(opcode, 1, prp1, prp2, lba, 0, blocks - 1));
  }
  void poke(u64 address, ByteView bytes) { std::ranges::copy(bytes, host.at(address)); }

  // Simulated 4 KiB commands a second, for a burst on every SSD.
  double burst(u8 opcode) {
    Time start = host.scheduler.now();
    for (Queue& queue : io) {
      while (queue.submitted < kQueueEntries - 1)
        queue.submit(command(opcode, 1, kData, 0, 0, 0, 7));
      queue.ring();
    }
    for (Queue& queue : io) {
      while (queue.reaped < queue.submitted) EXPECT(queue.reap().status == kSuccess);
    }
    return double(io.size()) * (kQueueEntries - 1) * kSecond / (host.scheduler.now() - start);
  }
};

void enumeration() {
  System s(2);
  EXPECT(s.host.config(function(1, 1), 0).status == CompletionStatus::kUnsupported);
  EXPECT(s.host.config(function(2, 2), 0).status == CompletionStatus::kSuccess);
  EXPECT(s.host.config(function(2, 3), 0).status == CompletionStatus::kUnsupported);
  EXPECT(s.host.config(function(3, 1), 0).status == CompletionStatus::kUnsupported);
  EXPECT(s.admin[1].execute(command(kIdentify, 0, kData, 0, kCnsController)) == kSuccess);
  auto id = load<IdentifyController>({s.host.at(kData), kPageSize});
  EXPECT(std::string(id.sn, 8) == "SIM0001 " && id.mdts == 5);
  EXPECT(s.admin[1].execute(command(kDeleteCq, 0, 0, 0, 1)) == kInvalidQueueDeletion);
  EXPECT(s.admin[1].execute(command(kDeleteSq, 0, 0, 0, 1)) == kSuccess);
  EXPECT(s.admin[1].execute(command(kDeleteCq, 0, 0, 0, 1)) == kSuccess);
}

void data_path() {
  System s;
  // The list starts two entries before the end of its page, so it chains.
  u64 list = kList + kPageSize - 16, first = kData + 512;
  u64 tail[] = {kData + kPageSize, kList + 2 * kPageSize};
  u64 rest[] = {kData + 2 * kPageSize, kData + 3 * kPageSize, kData + 4 * kPageSize};
  s.poke(list, bytes_of(tail));
  s.poke(tail[1], bytes_of(rest));
  Bytes data = PatternMedia::pattern(9, 0, 32 * kSector, 1);
  s.poke(first, data);
  EXPECT(s.transfer(kWrite, 100, 32, first, list) == kSuccess);
  EXPECT(s.host.media[0].read(100 * kSector, data.size()) == data);
  EXPECT(s.transfer(kCompare, 100, 32, first, list) == kSuccess);
  EXPECT(s.transfer(kCompare, 101, 32, first, list) == kCompareFailure);

  EXPECT(s.transfer(kWriteZeroes, 100, 1) == kSuccess);
  s.poke(kData, bytes_of(DsmRange{0, 2, 130}));
  EXPECT(s.io[0].execute(command(kDatasetManagement, 1, kData, 0, 0, kDsmDeallocate)) == kSuccess);
  std::fill_n(data.begin(), kSector, 0);
  std::fill_n(data.rbegin(), 2 * kSector, 0);
  EXPECT(s.transfer(kRead, 100, 32, first, list) == kSuccess);
  EXPECT(std::equal(data.begin(), data.end(), s.host.at(first)));
  EXPECT(s.transfer(kRead, (1 << 21) - 1, 2) == kLbaOutOfRange);
  EXPECT(s.transfer(kRead, 0, 257) == kInvalidField);
}

void rates() {
  // Gen3 x8 carries 7.56 GB/s of TLPs. A 4 KiB read needs 4,520 bytes of them, and a little more
  // for the fetch; so does a write, in the other direction.
  for (u8 opcode : {kRead, kWrite}) {
    double iops = System(4).burst(opcode);
    EXPECT(iops > 1.63e6 && iops < 1.673e6);
    double one_link = System(1).burst(opcode);
    EXPECT(one_link > 0.81e6 && one_link < 0.837e6);
  }
  double nand = System(1, kNand).burst(kRead);
  EXPECT(nand > 380e3 && nand < 400e3);
}

void checksums() {
  // The examples of RFC 3720, B.4, and RFC 1071, section 3.
  EXPECT(crc32c(Bytes(32, 0xff)) == 0x62a8ab43);
  EXPECT(crc32c({reinterpret_cast<const u8*>("123456789"), 9}) == 0xe3069283);
  EXPECT(internet_checksum(Bytes{0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7}) == u16(~0xddf2));
}

// A write, after `spoil` has set the host up to break one rule.
std::function<void()> write_after(std::function<void(TestHost&)> spoil) {
  return [=] {
    System s;
    spoil(s.host);
    s.transfer(kWrite, 0, 8);
    s.host.run(2 * kMillisecond);
  };
}

std::function<void()> tampered(std::function<void(CcDescriptor&)> tamper) {
  return write_after([=](TestHost& host) { host.tamper = tamper; });
}

const Tests kTests = {
    {"enumeration", enumeration},
    {"data_path", data_path},
    {"rates", rates},
    {"checksums", checksums},
    {"byte_count", tampered([](CcDescriptor& cc) { cc.byte_count += 4; })},
    {"lower_address", tampered([](CcDescriptor& cc) { cc.lower_address ^= 64; })},
    {"wrong_tag", tampered([](CcDescriptor& cc) { cc.tag ^= 0x80; })},
    {"refused_read", tampered([](CcDescriptor& cc) { cc.status = 1; })},
    {"oversize", write_after([](TestHost& host) { host.completion_bytes = 512; })},
    {"off_boundary", write_after([](TestHost& host) { host.completion_bytes = 32; })},
    {"unannounced", write_after([](TestHost& host) { host.media[0].expect_announcements(); })},
    {"wrong_data", write_after([](TestHost& host) {
       host.media[0].expect_announcements();
       host.media[0].announce_write(0, kPageSize);
     })},
    {"doorbell",
     write_after([](TestHost& host) { host.write_register(kMmio + kDoorbells + 12, 1); })},
    {"prp_offset", [] { System().transfer(kRead, 0, 16, kData, kData + kPageSize + 8); }},
    {"no_credit",
     [] {
       System s;
       s.host.give_np_credit = false;
       s.burst(kWrite);
     }},
};

}  // namespace

int main(int argc, char** argv) try {
  Tests tests = kTests;
  tests.merge(roce_tests());
  tests.merge(iwarp_tests());
  tests.merge(tcp_tests());
  if (argc != 2 || !tests.contains(argv[1])) fail("usage: model_tests NAME");
  tests.at(argv[1])();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
