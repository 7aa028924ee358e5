#include "initiator/tcp/tcp.h"

#include "initiator/net/checksum.h"

struct TcpConnection::Header {
  Be16 source_port, destination_port;
  Be32 sequence, acknowledgment;
  u8 reserved : 4, data_offset : 4;
  u8 flags;
  Be16 window, checksum, urgent_pointer;
};

namespace {

constexpr size_t kHeaderBytes = 20;
constexpr u8 kFin = 0x01, kSyn = 0x02, kRst = 0x04, kPsh = 0x08, kAck = 0x10;
constexpr u8 kOptionEnd = 0, kOptionNop = 1, kOptionMss = 2, kOptionWindowScale = 3;
constexpr u8 kWindowScale = 7, kMaxWindowScale = 14;
constexpr u16 kWindowField = 0x8000;  // 4 MiB once scaled. The reader never falls behind.
constexpr u64 kDefaultMss = 536;
constexpr u64 kInitialWindow = 10;  // Segments.
constexpr unsigned kDuplicateAckThreshold = 3, kMaxBackoff = 9;
// Round trips are far below Linux's minimum time-out, so none is measured.
constexpr Time kRetransmitTimeout = 200 * kMillisecond;
constexpr Time kDelayedAck = 40 * kMillisecond;

struct SynOptions {
  u8 mss_kind = kOptionMss, mss_length = 4;
  Be16 mss;
  u8 nop = kOptionNop, scale_kind = kOptionWindowScale, scale_length = 3, scale = kWindowScale;
};

u16 tcp_checksum(IpAddress host, ByteView packet) {
  return transport_checksum(host, bridge_address_for(host), kProtocolTcp, packet);
}

// The 64-bit relative number nearest to `near` that has these 32 bits on the wire.
std::int64_t unwrap(u32 wire, u32 initial, u64 near) {
  return std::int64_t(near) + std::int32_t(wire - initial - u32(near));
}

}  // namespace

TcpConnection::TcpConnection(Scheduler& scheduler, Network& network, IpAddress address, u16 port,
                             u16 remote_port, u32 initial_sequence)
    : Flow(address, kProtocolTcp, port),
      network_(network),
      remote_port_(remote_port),
      iss_(initial_sequence),
      mss_(network.mtu() - ip_header_bytes(address) - kHeaderBytes),
      retransmit_(scheduler, [this] { time_out(); }),
      delayed_ack_(scheduler, [this] {
        ack_due_ = true;
        network_.wake(*this);
      }) {
  static_assert(sizeof(Header) == kHeaderBytes);
  network.add(*this);
}

Bytes TcpConnection::lone_syn(IpAddress address, u16 port) {
  Header header{};
  header.source_port = port;
  header.destination_port = kService;
  header.data_offset = sizeof header / 4;
  header.flags = kSyn;
  header.window = kWindowField;
  header.checksum = tcp_checksum(address, bytes_of(header));
  return copy_of(bytes_of(header));
}

void TcpConnection::hang_up() {
  if (std::exchange(closed_, true)) return;
  if (snd_max_) reset_due_ = snd_max_;
  retransmit_.stop();
  network_.wake(*this);
}

void TcpConnection::forget() {
  closed_ = true;
  retransmit_.stop();
}

void TcpConnection::forge() {
  forgeries_due_ = established_ ? 4 : 0;
  network_.wake(*this);
}

void TcpConnection::open() {
  syn_due_ = true;
  network_.wake(*this);
}

void TcpConnection::send(ByteView bytes) {
  unacknowledged_.push(bytes);
  update_timer();
  network_.wake(*this);
}

double TcpConnection::wire_cost(double stream_bytes) const {
  double segments = stream_bytes / (network_.mtu() - ip_header_bytes(address) - kHeaderBytes);
  return segments * wire_time(sizeof(EthernetHeader) + network_.mtu());
}

std::string TcpConnection::describe_state() const {
  if (!established_) return "no SYN-ACK yet";
  return format(
      "relative to the SYN, SND.UNA %lu, SND.NXT %lu, queued to %lu, SND.WND %lu, cwnd "
      "%lu, RCV.NXT %lu, %zu segments out of order",
      snd_una_, snd_nxt_, end(), snd_wnd_, cwnd_, rcv_nxt_, out_of_order_.size());
}

u64 TcpConnection::sendable() const {
  u64 window = std::min(snd_wnd_, cwnd_);
  if (!established_ || window <= flight()) return 0;
  u64 wanted = std::min(mss_, end() - snd_nxt_), usable = window - flight();
  if (wanted <= usable) return wanted;
  // Silly window avoidance: a sliver waits for the ACKs that are still to come.
  return flight() == 0 || usable >= max_snd_wnd_ / 2 ? usable : 0;
}

u64 TcpConnection::resendable() const {
  return resend_due_ ? std::min({mss_, snd_max_ - snd_una_, snd_wnd_}) : 0;
}

bool TcpConnection::has_packet() const {
  if (closed_) return reset_due_.has_value();
  return syn_due_ || forgeries_due_ || duplicate_acks_due_ || resendable() || probe_due_ ||
         ack_due_ || sendable();
}

Bytes TcpConnection::next_packet() {
  if (closed_) return build(*std::exchange(reset_due_, {}), kRst, {}, {});
  if (std::exchange(syn_due_, false)) {
    snd_nxt_ = snd_max_ = 1;
    update_timer();
    return build(0, kSyn, bytes_of(SynOptions{.mss = u16(mss_)}), {});
  }
  if (forgeries_due_) {
    // In order and beyond a gap, each with an ACK from the future and one from the past.
    constexpr u32 kGarbage = 72, kFar = 1 << 30;
    unsigned kind = --forgeries_due_;
    return build(snd_max_ + kind / 2 * kGarbage, kAck, {}, Bytes(kGarbage, 0xbd),
                 kind % 2 ? kFar : -kFar);
  }
  if (duplicate_acks_due_) {
    duplicate_acks_due_--;
    return build(snd_max_, kAck, {}, {});
  }
  if (u64 length = resendable()) {
    resend_due_ = false;
    return build_data(snd_una_, length);
  }
  if (u64 length = sendable()) {
    Bytes packet = build_data(snd_nxt_, length);
    snd_nxt_ += length;
    if (snd_nxt_ > snd_max_) {
      snd_max_ = snd_nxt_;
      on_sent(snd_max_ - 1);
    }
    return packet;
  }
  // As Linux does, probe a zero window with an old sequence number and no data.
  return build(std::exchange(probe_due_, false) ? snd_una_ - 1 : snd_max_, kAck, {}, {});
}

Bytes TcpConnection::build_data(u64 sequence, u64 length) {
  counters_.sent_again += sequence < snd_max_;
  u8 flags = sequence + length == end() ? kAck | kPsh : kAck;
  return build(sequence, flags, {}, unacknowledged_.view().subspan(sequence - snd_una_, length));
}

Bytes TcpConnection::build(u64 sequence, u8 flags, ByteView options, ByteView payload,
                           u32 ack_error) {
  Header header{};
  header.source_port = id;
  header.destination_port = remote_port_;
  header.sequence = u32(iss_ + sequence);
  header.acknowledgment = flags & kAck ? u32(irs_ + rcv_nxt_ + ack_error) : 0;
  header.data_offset = (sizeof header + options.size()) / 4;
  header.flags = flags;
  header.window = conduct == Conduct::kDeaf ? 0 : kWindowField;
  Bytes packet = copy_of(bytes_of(header));
  append(packet, options);
  append(packet, payload);
  header.checksum = tcp_checksum(address, packet);
  std::ranges::copy(bytes_of(header), packet.begin());
  if (ack_error) return packet;

  rcv_acked_ = rcv_nxt_;
  ack_due_ = false;
  segments_unacked_ = 0;
  delayed_ack_.stop();
  return packet;
}

void TcpConnection::check(bool condition, const char* problem, ByteView packet) const {
  if (!condition) throw ProtocolError(describe(problem, packet));
}

std::string TcpConnection::describe(const char* problem, ByteView packet) const {
  return format("TCP %s: %s, in the %zu-byte segment %s (ISS %#x, IRS %#x; %s)", name().c_str(),
                problem, packet.size(), hex(packet, 48).c_str(), iss_, irs_,
                describe_state().c_str());
}

void TcpConnection::receive(ByteView packet) {
  check(packet.size() >= sizeof(Header), "truncated header", packet);
  auto header = load<Header>(packet);
  size_t header_bytes = header.data_offset * 4;
  check(tcp_checksum(address, packet) == 0, "wrong checksum", packet);
  check(header_bytes >= sizeof header && header_bytes <= packet.size(), "bad data offset", packet);
  check(header.source_port == remote_port_, "wrong source port", packet);
  if (closed_) {
    if (!(header.flags & kRst)) reset_due_ = u32(header.acknowledgment - iss_);
    return network_.wake(*this);
  }
  if (header.flags & kRst) return on_end(describe("the bridge reset the connection", packet));
  if (header.flags & kFin) return on_end(describe("the bridge closed the connection", packet));
  check((header.flags & ~(kSyn | kPsh)) == kAck && !header.reserved, "unexpected flags", packet);

  if (header.flags & kSyn) {
    receive_syn(header, packet);
  } else {
    ByteView payload = packet.subspan(header_bytes);
    std::int64_t sequence = unwrap(header.sequence, irs_, rcv_nxt_);
    std::int64_t ack = unwrap(header.acknowledgment, iss_, snd_una_);
    u64 right_edge = rcv_acked_ + (u64(kWindowField) << rcv_scale_);
    check(established_, "a segment before the SYN-ACK", packet);
    check(ack > 0 && u64(ack) <= snd_max_, "it acknowledges what was never sent", packet);
    check(sequence >= std::int64_t(!payload.empty()) && sequence + payload.size() <= right_edge,
          "the sequence number is outside the window", packet);
    // Linux answers a keep-alive, and takes neither its ACK nor its window.
    bool is_probe = payload.empty() && u64(sequence) < rcv_acked_;
    if (!is_probe) receive_ack(ack, u64(header.window) << snd_scale_, !payload.empty());
    if (conduct != Conduct::kDeaf) receive_data(sequence, payload);
    ack_due_ |= is_probe || (conduct == Conduct::kDeaf && !payload.empty());
  }
  update_timer();
  network_.wake(*this);
}

void TcpConnection::receive_syn(const Header& header, ByteView packet) {
  check(header.acknowledgment == iss_ + 1, "the SYN-ACK does not acknowledge the SYN", packet);
  check(packet.size() == header.data_offset * 4u, "data in a SYN-ACK", packet);
  ack_due_ = true;
  if (established_) return check(header.sequence == irs_, "a second, different SYN-ACK", packet);

  u64 peer_mss = kDefaultMss;
  for (ByteView rest = packet.subspan(sizeof header); !rest.empty() && rest[0] != kOptionEnd;) {
    u8 kind = rest[0];
    size_t length = kind == kOptionNop ? 1 : kind == kOptionMss ? 4 : 3;
    check(kind == kOptionNop || ((kind == kOptionMss || kind == kOptionWindowScale) &&
                                 rest.size() >= length && rest[1] == length),
          "an option that is malformed or was not offered", packet);
    if (kind == kOptionMss) peer_mss = load<Be16>(rest, 2);
    if (kind == kOptionWindowScale) {
      snd_scale_ = rest[2];
      rcv_scale_ = kWindowScale;
    }
    rest = rest.subspan(length);
  }
  check(peer_mss > 0 && snd_scale_ <= kMaxWindowScale, "bad MSS or window scale", packet);

  established_ = true;
  syn_due_ = false;
  irs_ = header.sequence;
  rcv_nxt_ = rcv_max_ = rcv_acked_ = snd_una_ = 1;
  snd_wnd_ = max_snd_wnd_ = header.window;
  mss_ = std::min(mss_, peer_mss);
  cwnd_ = kInitialWindow * mss_;
  backoff_ = 0;
  retransmit_.stop();
  on_open();
}

void TcpConnection::receive_ack(u64 ack, u64 window, bool carries_data) {
  if (ack < snd_una_) return;
  bool same_window = std::exchange(snd_wnd_, window) == window;
  max_snd_wnd_ = std::max(max_snd_wnd_, window);
  if (ack > snd_una_) return advance(ack);
  if (!carries_data && same_window && snd_max_ > snd_una_) count_duplicate_ack();
}

void TcpConnection::advance(u64 ack) {
  u64 acked = ack - snd_una_;
  bool window_was_used = 2 * flight() >= cwnd_;
  unacknowledged_.pop(acked);
  snd_una_ = ack;
  snd_nxt_ = std::max(snd_nxt_, ack);
  duplicate_acks_ = backoff_ = 0;
  retransmit_.stop();

  resend_due_ = recovering_ && ack < recover_;
  if (resend_due_) {
    cwnd_ = cwnd_ - std::min(cwnd_, acked) + mss_;
  } else if (std::exchange(recovering_, false)) {
    cwnd_ = std::min(ssthresh_, std::max(flight(), mss_) + mss_);
  } else if (window_was_used) {
    // Byte counting (RFC 3465), as Linux does it.
    cwnd_ += cwnd_ < ssthresh_ ? std::min(acked, ssthresh_ - cwnd_) : acked * mss_ / cwnd_ + 1;
  }
  on_acknowledged(ack - 1);
}

void TcpConnection::count_duplicate_ack() {
  if (recovering_) {
    cwnd_ += mss_;
  } else if (++duplicate_acks_ == kDuplicateAckThreshold && snd_una_ >= recover_) {
    ssthresh_ = std::max(flight() / 2, 2 * mss_);
    cwnd_ = ssthresh_ + kDuplicateAckThreshold * mss_;
    recover_ = snd_max_;
    recovering_ = resend_due_ = true;
  }
}

void TcpConnection::receive_data(std::int64_t sequence, ByteView payload) {
  u64 start = sequence, stop = start + payload.size();
  if (payload.empty()) {
    ack_due_ |= start < rcv_nxt_;  // A probe.
    return;
  }
  counters_.received_again += start < rcv_max_;
  rcv_max_ = std::max(rcv_max_, stop);
  if (start > rcv_nxt_) {
    Bytes& held = out_of_order_[start];
    if (held.size() < payload.size()) held = copy_of(payload);
    duplicate_acks_due_++;
    return;
  }
  ack_due_ |= start < rcv_nxt_ || !out_of_order_.empty() || ++segments_unacked_ >= 2;
  if (!delayed_ack_.running()) delayed_ack_.start(kDelayedAck);
  deliver(start, payload);
  while (!out_of_order_.empty() && out_of_order_.begin()->first <= rcv_nxt_) {
    auto held = out_of_order_.extract(out_of_order_.begin());
    deliver(held.key(), held.mapped());
  }
}

void TcpConnection::deliver(u64 sequence, ByteView payload) {
  if (sequence + payload.size() <= rcv_nxt_) return;
  ByteView fresh = payload.subspan(rcv_nxt_ - sequence);
  rcv_nxt_ += fresh.size();
  on_data(fresh);
}

// One timer serves for retransmission and, while nothing is in flight, for window probes.
void TcpConnection::update_timer() {
  if (closed_ || snd_una_ == end()) return retransmit_.stop();
  if (!retransmit_.running()) retransmit_.start(kRetransmitTimeout << backoff_);
}

void TcpConnection::time_out() {
  counters_.timeouts++;
  backoff_ = std::min(backoff_ + 1, kMaxBackoff);
  if (!established_) {
    syn_due_ = true;
  } else {
    if (snd_max_ > snd_una_) {
      ssthresh_ = std::max(flight() / 2, 2 * mss_);
      cwnd_ = mss_;
      recover_ = snd_max_;
      snd_nxt_ = snd_una_;
      recovering_ = resend_due_ = false;
      duplicate_acks_ = 0;
    }
    probe_due_ = snd_wnd_ == 0;
  }
  update_timer();
  network_.wake(*this);
}
