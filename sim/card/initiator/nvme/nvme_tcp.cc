#include "initiator/nvme/nvme_tcp.h"

#include "initiator/net/checksum.h"

struct NvmeTcpQueue::CommonHeader {
  u8 type, flags, hlen, pdo;
  u32 plen;
};

namespace {

constexpr u32 kCommonHeaderBytes = 8, kShortHeaderBytes = 24, kCapsuleHeaderBytes = 72;
constexpr u32 kIcBytes = 128, kDigestBytes = 4, kMinH2cData = 4096, kMaxPdu = 16 << 20;

enum PduType : u8 {
  kIcReq = 0,
  kIcResp = 1,
  kC2hTermReq = 3,
  kCapsuleCmd = 4,
  kCapsuleResp = 5,
  kH2cData = 6,
  kC2hData = 7,
  kR2t = 9,
};
constexpr u8 kHeaderDigest = 1 << 0, kDataDigest = 1 << 1, kLastPdu = 1 << 2, kSuccess = 1 << 3;
constexpr u8 kBothDigests = kHeaderDigest | kDataDigest;

// What follows the common header. For ICReq `pda` is HPDA and `limit` MAXR2T; for ICResp they are
// CPDA and MAXH2CDATA.
struct IcHeader {
  u16 pfv;
  u8 pda, dgst;
  u32 limit;
  u8 reserved[112];
};

// H2CData, C2HData and R2T.
struct DataHeader {
  u16 cccid, ttag;
  u32 offset, length, reserved;
};

constexpr u8 kSglTransport = 0x5a;
constexpr u32 kSglsSupported = 0b11;
// Whatever IOCCSZ says, for admin commands and for Connect on any queue.
constexpr u32 kAdminInCapsuleBytes = 8192;

}  // namespace

NvmeTcpQueue::NvmeTcpQueue(Scheduler& scheduler, Network& network, IpAddress address, u16 port,
                           u32 initial_sequence, bool digests,
                           const std::optional<TlsSettings>& tls)
    : tcp_(scheduler, network, address, port, kService, initial_sequence),
      tls_(tls ? tls_over(tcp_, scheduler, *tls) : nullptr),
      digest_bytes_(digests ? kDigestBytes : 0) {
  stream_.on_open = [this] { send_ic_request(); };
  stream_.on_data = [this](ByteView bytes) { receive(bytes); };
  stream_.on_acknowledged = [this](u64 total) { count_acknowledged(total); };
}

bool NvmeTcpQueue::can_use(u32 sgls) const { return sgls & kSglsSupported; }

double NvmeTcpQueue::wire_limit(u32 io_bytes, double read_share) const {
  double digest = digest_bytes_, write_share = 1 - read_share;
  double header = kShortHeaderBytes + digest, data = io_bytes + digest;
  double solicited = io_bytes > parameters().in_capsule_bytes ? header : 0;
  double capsule = kCapsuleHeaderBytes + digest;
  auto mixed = [&](double of_read, double of_write) {
    return read_share * stream_.framed(of_read) + write_share * stream_.framed(of_write);
  };
  double to_host = mixed(header + data + header, solicited + header);
  double to_bridge = mixed(capsule, capsule + solicited + data);
  return kSecond / tcp_.wire_cost(std::max(to_host, to_bridge));
}

std::string NvmeTcpQueue::describe_transport() const {
  return format("%s%zu bytes of a PDU in; %s", max_h2c_data_ ? "" : "no ICResp yet; ",
                input_.size(), stream_.describe_state().c_str());
}

void NvmeTcpQueue::send_ic_request() {
  IcHeader request{};
  request.dgst = digest_bytes_ ? kBothDigests : 0;
  stream_.send(bytes_of(CommonHeader{kIcReq, 0, kIcBytes, 0, kIcBytes}));
  stream_.send(bytes_of(request));
  stream_.end_message();
}

void NvmeTcpQueue::send_command(Outstanding& command) {
  Request& request = command.request;
  bool admin = parameters().qid == 0 || request.command.opcode == nvme::kFabrics;
  size_t room = admin ? kAdminInCapsuleBytes : parameters().in_capsule_bytes;
  bool in_capsule = !request.write_data.empty() && request.write_data.size() <= room;
  u32 length = request.read_length + request.write_data.size();
  request.command.prp2 =
      std::bit_cast<u64>(SglTail{length, {}, in_capsule ? kSglInCapsule : kSglTransport});
  command.written = in_capsule ? length : 0;
  send_pdu(kCapsuleCmd, 0, bytes_of(request.command),
           ByteView(request.write_data).first(command.written));
}

void NvmeTcpQueue::send_pdu(u8 type, u8 flags, ByteView specific_header, ByteView data) {
  u8 hlen = kCommonHeaderBytes + specific_header.size();
  CommonHeader common{type, flags, hlen, 0, hlen + digest_bytes_};
  if (digest_bytes_) common.flags |= data.empty() ? kHeaderDigest : kBothDigests;
  if (!data.empty()) {
    common.pdo = common.plen;
    common.plen += data.size() + digest_bytes_;
  }
  Bytes header = copy_of(bytes_of(common));
  append(header, specific_header);
  if (digest_bytes_) append(header, bytes_of(crc32c(header)));
  stream_.send(header);
  if (!data.empty()) {
    payload_in_flight_.push_back({stream_.bytes_queued(), stream_.bytes_queued() + data.size()});
    stream_.send(data);
    if (digest_bytes_) stream_.send(bytes_of(crc32c(data)));
  }
  stream_.end_message();
}

void NvmeTcpQueue::count_acknowledged(u64 total) {
  while (!payload_in_flight_.empty() && payload_in_flight_.front().start < total) {
    Range& range = payload_in_flight_.front();
    u64 count = std::min(total, range.stop) - range.start;
    range.start += count;
    if (range.start == range.stop) payload_in_flight_.pop_front();
    on_payload(count);
  }
}

void NvmeTcpQueue::receive(ByteView bytes) {
  input_.push(bytes);
  while (input_.size() >= sizeof(CommonHeader)) {
    auto header = load<CommonHeader>(input_.view());
    check_header(header);
    if (header.type == kC2hData) count_arrived(header);
    if (input_.size() < header.plen) return;
    receive_pdu(header, input_.view().first(header.plen));
    input_.pop(header.plen);
    input_offset_ += header.plen;
    arrived_ = 0;
  }
}

// Counting whole PDUs would blur the edges of the measured window.
void NvmeTcpQueue::count_arrived(const CommonHeader& header) {
  u32 arrived =
      std::clamp<size_t>(input_.size(), header.pdo, header.plen - digest_bytes_) - header.pdo;
  on_payload(arrived - std::exchange(arrived_, arrived));
}

void NvmeTcpQueue::check(bool condition, std::string_view problem) const {
  if (condition) return;
  refuse(format("%s, in the PDU at stream offset %lu: %s", std::string(problem).c_str(),
                input_offset_, hex(input_.view(), 48).c_str()));
}

void NvmeTcpQueue::check_header(const CommonHeader& header) const {
  check(header.type != kC2hTermReq, "the bridge ended the connection with a C2HTermReq");
  if (!max_h2c_data_) {
    return check(header.type == kIcResp && !header.flags && header.hlen == kIcBytes &&
                     !header.pdo && header.plen == kIcBytes,
                 "not the header of an ICResp");
  }
  check(header.type == kCapsuleResp || header.type == kC2hData || header.type == kR2t,
        "unexpected PDU type");
  check(header.hlen == kShortHeaderBytes, "HLEN is not 24");
  u32 header_end = header.hlen + digest_bytes_;
  if (header.type != kC2hData) {
    check(header.flags == (digest_bytes_ ? kHeaderDigest : 0), "wrong flags");
    return check(!header.pdo && header.plen == header_end, "wrong PDO or PLEN");
  }
  check(!(header.flags & kSuccess), "SUCCESS is set, although SQ flow control is on");
  check((header.flags & ~kLastPdu) == (digest_bytes_ ? kBothDigests : 0), "wrong flags");
  check(header.pdo == header_end, "wrong PDO");
  check(header.plen > header_end + digest_bytes_ && header.plen <= kMaxPdu, "wrong PLEN");
}

void NvmeTcpQueue::check_digest(ByteView pdu, size_t start, size_t length,
                                const char* which) const {
  if (!digest_bytes_) return;
  u32 got = load<u32>(pdu, start + length), expected = crc32c(pdu.subspan(start, length));
  if (got != expected) check(false, format("%s digest %08x instead of %08x", which, got, expected));
}

void NvmeTcpQueue::receive_pdu(const CommonHeader& header, ByteView pdu) {
  if (header.type == kIcResp) return receive_ic_response(pdu);
  check_digest(pdu, 0, header.hlen, "header");
  if (header.type == kC2hData) return receive_data(header, pdu);
  if (header.type == kR2t) return receive_r2t(pdu);
  complete(load<nvme::Completion>(pdu, sizeof header));
}

void NvmeTcpQueue::receive_ic_response(ByteView pdu) {
  auto response = load<IcHeader>(pdu, sizeof(CommonHeader));
  check(response.pfv == 0 && response.pda == 0, "PFV and CPDA must be 0");
  check(response.dgst == (digest_bytes_ ? kBothDigests : 0), "not the digests that were asked for");
  check(response.limit >= kMinH2cData && response.limit % 4 == 0, "bad MAXH2CDATA");
  max_h2c_data_ = response.limit;
  connected();
}

void NvmeTcpQueue::receive_data(const CommonHeader& header, ByteView pdu) {
  auto fields = load<DataHeader>(pdu, sizeof header);
  Outstanding& command = find(fields.cccid, "C2HData");
  check(fields.length == header.plen - header.pdo - digest_bytes_, "DATAL does not match PLEN");
  // The specification allows several, but SPDK's initiator does not always take them.
  if (fields.offset || !command.read_data.empty() || fields.length != command.request.read_length) {
    check(false, "this is not the one C2HData of " + command.describe());
  }
  check(header.flags & kLastPdu, "LAST_PDU is not set");
  check_digest(pdu, header.pdo, fields.length, "data");
  append(command.read_data, pdu.subspan(header.pdo, fields.length));
}

void NvmeTcpQueue::receive_r2t(ByteView pdu) {
  auto r2t = load<DataHeader>(pdu, sizeof(CommonHeader));
  Outstanding& command = find(r2t.cccid, "an R2T");
  ByteView data = command.request.write_data;
  u64 stop = u64(r2t.offset) + r2t.length;
  if (r2t.offset != command.written || r2t.length == 0 || stop > data.size()) {
    check(false, "R2TO or R2TL does not continue " + command.describe());
  }
  while (command.written < stop && tcp_.conduct != Conduct::kWithholding) {
    u32 length = std::min<u64>(max_h2c_data_, stop - command.written);
    DataHeader fields{r2t.cccid, r2t.ttag, command.written, length, 0};
    command.written += length;
    send_pdu(kH2cData, command.written == stop ? kLastPdu : 0, bytes_of(fields),
             data.subspan(fields.offset, length));
  }
}
