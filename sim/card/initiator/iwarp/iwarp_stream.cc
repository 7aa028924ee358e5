#include "initiator/iwarp/iwarp_stream.h"

#include "initiator/net/checksum.h"
#include "initiator/net/ip.h"

using namespace iwarp;

namespace {

constexpr std::string_view kRequestKey = "MPA ID Req Frame", kReplyKey = "MPA ID Rep Frame";

}  // namespace

void IwarpStream::put(ByteView bytes) {
  queued_ += bytes.size();
  output_(bytes);
}

void IwarpStream::request(ByteView private_data, u32 mss) {
  mss_ = mss;
  MpaHeader header{{},
                   u8(crc_ ? kEnhanced | kCrc : kEnhanced),
                   kMpaRevision,
                   u16(sizeof(ReadDepths) + private_data.size())};
  kRequestKey.copy(header.key, sizeof header.key);
  put(bytes_of(header));
  put(bytes_of(ReadDepths{kReadDepth, 0}));
  put(private_data);
}

void IwarpStream::send(ByteView message) {
  u32 offset = 0;
  do {
    u32 length = std::min<size_t>(max_payload(kSend, mss_), message.size() - offset);
    bool last = offset + length == message.size();
    UntaggedHeader header{control(kSend, last), 0, kSendQueue, next_msn_, offset};
    put(frame(bytes_of(header), message.subspan(offset, length), crc_));
    offset += length;
  } while (offset < message.size());
  next_msn_++;
  send_ends_.push_back(queued_);
}

void IwarpStream::sent(u64 position) {
  for (; !unsent_.empty() && unsent_.front().end <= position; unsent_.pop_front()) {
    if (unsent_.front().last) answered_.push_back(scheduler_.now());
    user_.memory_sent(unsent_.front().range);
  }
}

void IwarpStream::acknowledged(u64 position) {
  while (!send_ends_.empty() && send_ends_.front() <= position) {
    send_ends_.pop_front();
    user_.message_acknowledged();
  }
}

void IwarpStream::check(bool condition, const char* problem) const {
  if (condition) return;
  throw ProtocolError(format("%s, in the %s at stream offset %lu: %s", problem,
                             ord_ ? "FPDU" : "MPA reply", taken_, hex(input_.view(), 56).c_str()));
}

void IwarpStream::receive(ByteView bytes) {
  input_.push(bytes);
  while (size_t count = ord_ ? take_fpdu() : take_reply()) {
    input_.pop(count);
    taken_ += count;
  }
}

size_t IwarpStream::take_reply() {
  if (input_.size() < sizeof(MpaHeader)) return 0;
  auto header = load<MpaHeader>(input_.view());
  check(std::string_view(header.key, sizeof header.key) == kReplyKey, "wrong key");
  check(header.private_length <= kMaxPrivateData, "too much private data");
  size_t size = sizeof header + header.private_length;
  if (input_.size() < size) return 0;

  check(!(header.flags & kReject), "the bridge rejected the connection");
  check(header.revision == kMpaRevision && (header.flags & ~kCrc) == kEnhanced &&
            header.private_length >= sizeof(ReadDepths),
        "not enhanced revision 2 without markers");
  check(bool(header.flags & kCrc) == crc_, "the CRC bit is not that of the request");
  auto depths = load<ReadDepths>(input_.view(), sizeof header);
  check(depths.ird <= kDepthMask && depths.ord <= kDepthMask, "peer-to-peer mode was not offered");
  check(depths.ord > 0 && depths.ord <= kReadDepth, "the ORD is not within our IRD");
  check(input_.size() == size, "the bridge spoke before our first FPDU");
  ord_ = depths.ord;
  user_.accepted(input_.view().subspan(sizeof header + sizeof depths));
  return size;
}

size_t IwarpStream::take_fpdu() {
  if (input_.size() < kLengthBytes) return 0;
  u32 length = load<Be16>(input_.view()), size = fpdu_bytes(length);
  check(size <= mss_, "the FPDU exceeds the MSS");
  if (input_.size() < size) return 0;

  ByteView covered = input_.view().first(size - kCrcBytes);
  u32 crc = load<u32>(input_.view(), covered.size());
  // An unused field may hold anything, but another value than these two is a stale byte that leaks.
  check((!crc_ && crc == 0) || crc == crc32c(covered), "wrong CRC");
  check(std::ranges::all_of(covered.subspan(kLengthBytes + length), std::logical_not{}),
        "the padding is not zero");
  receive_segment(covered.subspan(kLengthBytes, length));
  return size;
}

void IwarpStream::receive_segment(ByteView ulpdu) {
  check(ulpdu.size() >= sizeof(Control), "the ULPDU is shorter than its header");
  auto control = load<Control>(ulpdu);
  u8 opcode = control.opcode;
  check(control.ddp_version == kDdpVersion && control.rdmap_version == kRdmapVersion,
        "wrong DDP or RDMAP version");
  check(!control.ddp_reserved && !control.rdmap_reserved, "a reserved bit is set");
  check(opcode != kTerminate, "the bridge ended the connection with a Terminate");
  check(opcode <= kSendWithInvalidate && opcode != kReadResponse, "unexpected opcode");
  check(control.tagged == is_tagged(opcode), "the tagged flag is at odds with the opcode");
  check(ulpdu.size() >= header_bytes(opcode), "the ULPDU is shorter than its header");
  check(unfinished_.value_or(opcode) == opcode, "the message before lacks its last segment");

  ByteView payload = ulpdu.subspan(header_bytes(opcode));
  if (opcode == kWrite) {
    receive_write(load<TaggedHeader>(ulpdu), payload);
  } else {
    auto header = load<UntaggedHeader>(ulpdu);
    check(opcode == kSendWithInvalidate || header.invalidate_stag == 0,
          "an STag to invalidate, in a message that invalidates none");
    opcode == kReadRequest ? receive_read_request(header, payload) : receive_send(header, payload);
  }
  unfinished_ = control.last ? std::nullopt : std::optional(opcode);
}

void IwarpStream::receive_write(const TaggedHeader& header, ByteView payload) {
  check(!unfinished_ || (header.stag == write_stag_ && header.offset == write_offset_),
        "the STag and offset do not continue the RDMA Write");
  write_stag_ = header.stag;
  write_offset_ = header.offset + payload.size();
  user_.write_memory(header.stag, header.offset, payload);
}

void IwarpStream::receive_send(const UntaggedHeader& header, ByteView payload) {
  check(header.qn == kSendQueue, "the QN of a Send is not 0");
  check(header.msn == send_msn_, "the MSN is not that of the next Send");
  check(header.mo == message_.size(), "the MO does not continue the Send");
  append(message_, payload);
  if (!header.control.last) return;
  send_msn_++;
  std::optional<u32> key;
  if (header.control.opcode == kSendWithInvalidate) key = header.invalidate_stag;
  user_.receive_message(std::exchange(message_, {}), key);
}

void IwarpStream::receive_read_request(const UntaggedHeader& header, ByteView payload) {
  check(header.qn == kReadQueue, "the QN of a Read Request is not 1");
  check(header.msn == read_msn_++, "the MSN is not that of the next Read Request");
  check(header.mo == 0 && header.control.last && payload.size() == sizeof(ReadRequest),
        "a Read Request is not one whole segment with MO 0");
  while (!answered_.empty() && answered_.front() + round_trip_ <= scheduler_.now()) {
    answered_.pop_front();
    reads_--;
  }
  check(++reads_ <= ord_, "more Reads outstanding than the reply's ORD");
  if (!withholds) answer_read(load<ReadRequest>(payload));
}

void IwarpStream::answer_read(const ReadRequest& read) {
  check(read.size > 0, "a Read Request for nothing");
  check(read.sink_offset + (read.size - 1) >= read.sink_offset, "the sink's offset wraps");
  Bytes data = user_.read_memory({read.source_stag, read.source_offset, read.size});
  for (u32 offset = 0; offset < data.size();) {
    u32 length = std::min<size_t>(max_payload(kReadResponse, mss_), data.size() - offset);
    bool last = offset + length == data.size();
    TaggedHeader header{control(kReadResponse, last), read.sink_stag, read.sink_offset + offset};
    put(frame(bytes_of(header), ByteView(data).subspan(offset, length), crc_));
    unsent_.push_back({queued_, {read.source_stag, read.source_offset + offset, length}, last});
    offset += length;
  }
}

std::string IwarpStream::describe_state() const {
  if (!ord_) return "no MPA reply yet";
  return format("we expect MSN %u for a Send and %u for a Read, with %zu bytes of an FPDU in",
                send_msn_, read_msn_, input_.size());
}
