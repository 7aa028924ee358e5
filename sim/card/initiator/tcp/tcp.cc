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
constexpr u8 kOptionSackPermitted = 4, kOptionSack = 5;
constexpr u8 kWindowScale = 7, kMaxWindowScale = 14;
constexpr u16 kWindowField = 0x8000;  // 4 MiB once scaled. The reader never falls behind.
constexpr u64 kDefaultMss = 536;
constexpr unsigned kMaxBackoff = 9;
// Round trips are far below Linux's minimum time-out, so they add nothing to it.
constexpr Time kRetransmitTimeout = 200 * kMillisecond;
constexpr Time kDelayedAck = 40 * kMillisecond;
constexpr Time kRenegingTimeout = 10 * kMillisecond;

// Linux adds TCP_TIMEOUT_MIN_US to the probe's and the reordering timer, and counts whole jiffies.
// These are of a kernel with HZ 1000.
Time as_linux_waits(Time delay) {
  constexpr Time kJiffy = kMillisecond, kTimeoutMin = 2 * kMillisecond;
  return (delay + kTimeoutMin + kJiffy - 1) / kJiffy * kJiffy;
}

struct SynOptions {
  u8 mss_kind = kOptionMss, mss_length = 4;
  Be16 mss;
  u8 nop = kOptionNop, scale_kind = kOptionWindowScale, scale_length = 3, scale = kWindowScale;
  u8 padding[2] = {kOptionNop, kOptionNop}, sack_kind = kOptionSackPermitted, sack_length = 2;
};

struct SackOption {
  u8 padding[2] = {kOptionNop, kOptionNop}, kind = kOptionSack, length;
};

struct SackBlock {
  Be32 left, right;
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
      scoreboard_(scheduler),
      retransmit_(scheduler, [this] { time_out(); }),
      loss_probe_(scheduler, [this] { send_loss_probe(); }),
      reordering_(scheduler,
                  [this] {
                    if (closed_ || !detect_losses()) return;
                    congestion_.note_ack({0, mss_, scoreboard_.pipe(), true, false});
                    network_.wake(*this);
                  }),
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
  if (snd_nxt_) reset_due_ = snd_nxt_;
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
      snd_una_, snd_nxt_, end(), snd_wnd_, congestion_.window(), rcv_nxt_, reassembly_.segments());
}

u64 TcpConnection::payload_room() const {
  return reassembly_.segments() ? mss_ - sack_option().size() : mss_;
}

u64 TcpConnection::sendable(bool as_probe) const {
  if (!established_ || snd_wnd_ <= flight() || snd_nxt_ == end()) return 0;
  u64 wanted = std::min(payload_room(), end() - snd_nxt_), usable = snd_wnd_ - flight();
  // Silly window avoidance: a sliver waits for the ACKs that are still to come.
  if (wanted > usable && flight() > 0 && usable < max_snd_wnd_ / 2) return 0;
  u64 length = std::min(wanted, usable), pipe = scoreboard_.pipe();
  if (as_probe) return length;
  if (scoreboard_.has_lost()) return 0;
  return pipe == 0 || pipe + length <= congestion_.window() ? length : 0;
}

// What Linux resends of a segment: nothing beyond the window, unless that is shut before the first.
std::optional<SequenceRange> TcpConnection::fitted(SequenceRange segment) const {
  u64 edge = snd_una_ + (snd_wnd_ || segment.start > snd_una_ ? snd_wnd_ : mss_);
  if (segment.start >= edge) return {};
  return {{segment.start, std::min({segment.stop, edge, segment.start + payload_room()})}};
}

std::optional<SequenceRange> TcpConnection::resendable() const {
  if (!scoreboard_.has_lost()) return {};
  auto range = fitted(scoreboard_.first_lost());
  u64 pipe = scoreboard_.pipe();
  return range && (pipe == 0 || pipe + range->size() <= congestion_.window()) ? range
                                                                              : std::nullopt;
}

bool TcpConnection::has_packet() const {
  if (closed_) return reset_due_.has_value();
  return syn_due_ || forgeries_due_ || !urgent_.empty() || window_probe_due_ || ack_due_ ||
         resendable() || sendable();
}

Bytes TcpConnection::next_packet() {
  if (closed_) return build(*std::exchange(reset_due_, {}), kRst, {}, {});
  if (std::exchange(syn_due_, false)) {
    snd_nxt_ = 1;
    update_timer();
    return build(0, kSyn, bytes_of(SynOptions{.mss = u16(mss_)}), {});
  }
  if (!urgent_.empty()) {
    Bytes packet = std::move(urgent_.front());
    urgent_.pop_front();
    return packet;
  }
  if (forgeries_due_) {
    // In order and beyond a gap, each with an ACK from the future and one from the past.
    constexpr u32 kGarbage = 72, kFar = 1 << 30;
    unsigned kind = --forgeries_due_;
    return build(snd_nxt_ + kind / 2 * kGarbage, kAck, {}, Bytes(kGarbage, 0xbd),
                 kind % 2 ? kFar : -kFar);
  }
  if (auto range = resendable()) return resend(*range);
  if (u64 length = sendable()) {
    Bytes packet = send_new(length);
    schedule_loss_probe();
    return packet;
  }
  // As Linux does, probe a zero window with an old sequence number and no data.
  u64 sequence = std::exchange(window_probe_due_, false) ? snd_una_ - 1 : snd_nxt_;
  return build(sequence, kAck, sack_option(), {});
}

Bytes TcpConnection::send_new(u64 length) {
  Bytes packet = build_data(snd_nxt_, length);
  scoreboard_.note_sent({snd_nxt_, snd_nxt_ + length});
  snd_nxt_ += length;
  on_sent(snd_nxt_ - 1);
  return packet;
}

Bytes TcpConnection::resend(SequenceRange range) {
  counters_.sent_again++;
  scoreboard_.note_resent(range);
  if (range.start == snd_una_) retransmit_.start(kRetransmitTimeout << backoff_);
  return build_data(range.start, range.size());
}

Bytes TcpConnection::sack_option(std::optional<SequenceRange> repeated) const {
  std::vector<SequenceRange> blocks = reassembly_.blocks(repeated);
  if (blocks.empty()) return {};
  Bytes option = copy_of(bytes_of(SackOption{.length = u8(2 + blocks.size() * sizeof(SackBlock))}));
  for (auto [start, stop] : blocks) {
    append(option, bytes_of(SackBlock{u32(irs_ + start), u32(irs_ + stop)}));
  }
  return option;
}

Bytes TcpConnection::build_data(u64 sequence, u64 length) {
  u8 flags = sequence + length == end() ? kAck | kPsh : kAck;
  congestion_.note_sent(length);
  return build(sequence, flags, sack_option(),
               unacknowledged_.view().subspan(sequence - snd_una_, length));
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
    check(ack > 0 && u64(ack) <= snd_nxt_, "it acknowledges what was never sent", packet);
    check(sequence >= std::int64_t(!payload.empty()) && sequence + payload.size() <= right_edge,
          "the sequence number is outside the window", packet);
    // Linux answers a keep-alive, and takes neither its ACK nor its window.
    bool is_probe = payload.empty() && u64(sequence) < rcv_acked_;
    auto blocks = read_blocks(packet.first(header_bytes).subspan(sizeof header), ack, packet);
    if (!is_probe) receive_ack(ack, u64(header.window) << snd_scale_, blocks, payload.empty());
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
  bool permits_sack = false;
  for (ByteView rest = packet.subspan(sizeof header); !rest.empty() && rest[0] != kOptionEnd;) {
    u8 kind = rest[0];
    check(kind <= kOptionSackPermitted, "an option that was not offered", packet);
    constexpr size_t kLengths[] = {1, 1, 4, 3, 2};
    size_t length = kLengths[kind];
    check(kind == kOptionNop || (rest.size() >= length && rest[1] == length), "a malformed option",
          packet);
    permits_sack |= kind == kOptionSackPermitted;
    if (kind == kOptionMss) peer_mss = load<Be16>(rest, 2);
    if (kind == kOptionWindowScale) {
      snd_scale_ = rest[2];
      rcv_scale_ = kWindowScale;
    }
    rest = rest.subspan(length);
  }
  check(peer_mss > 0 && snd_scale_ <= kMaxWindowScale, "bad MSS or window scale", packet);
  check(permits_sack, "the SYN-ACK does not permit SACK", packet);

  established_ = true;
  syn_due_ = false;
  irs_ = header.sequence;
  rcv_nxt_ = rcv_max_ = rcv_acked_ = snd_una_ = 1;
  snd_wnd_ = max_snd_wnd_ = header.window;
  mss_ = std::min(mss_, peer_mss);
  congestion_ = Congestion(mss_);
  backoff_ = 0;
  retransmit_.stop();
  on_open();
}

// The bridge sends no D-SACK, so each block must lie beyond a gap.
std::vector<SequenceRange> TcpConnection::read_blocks(ByteView options, u64 ack,
                                                      ByteView packet) const {
  std::vector<SequenceRange> blocks;
  while (!options.empty() && options[0] == kOptionNop) options = options.subspan(1);
  if (options.empty()) return blocks;
  check(options.size() > 2 && options[0] == kOptionSack && options[1] == options.size() &&
            options.size() % sizeof(SackBlock) == 2,
        "an option other than SACK blocks", packet);
  for (size_t at = 2; at < options.size(); at += sizeof(SackBlock)) {
    auto wire = load<SackBlock>(options, at);
    SequenceRange block{u64(unwrap(wire.left, iss_, ack)), u64(unwrap(wire.right, iss_, ack))};
    check(ack < block.start && block.start < block.stop && block.stop <= snd_nxt_,
          "a SACK block of bytes that are acknowledged, or were never sent", packet);
    for (SequenceRange other : blocks) {
      check(other.stop < block.start || block.stop < other.start, "SACK blocks that touch", packet);
    }
    blocks.push_back(block);
  }
  return blocks;
}

void TcpConnection::receive_ack(u64 ack, u64 window, const std::vector<SequenceRange>& blocks,
                                bool is_bare) {
  if (ack < snd_una_) return;
  bool same_window = std::exchange(snd_wnd_, window) == window;
  bool window_was_used = 2 * flight() >= congestion_.window();
  max_snd_wnd_ = std::max(max_snd_wnd_, window);
  u64 acked = ack - std::exchange(snd_una_, ack), delivered = scoreboard_.acknowledge(ack);
  // In the order of the stream, or the later ones would look like reordering.
  std::vector<SequenceRange> sorted = blocks;
  std::ranges::sort(sorted, {}, &SequenceRange::start);
  for (SequenceRange block : sorted) delivered += scoreboard_.acknowledge(block);
  unacknowledged_.pop(acked);
  if (acked) {
    backoff_ = 0;
    retransmit_.stop();
  }

  end_loss_probe(!acked && is_bare && same_window && blocks.empty());
  if (scoreboard_.is_reneged()) {
    if (acked) retransmit_.start(std::max(kRenegingTimeout, scoreboard_.srtt() / 2));
  } else {
    congestion_.note_acknowledged(ack);
    bool found_loss = delivered && detect_losses();
    congestion_.note_ack({acked, delivered, scoreboard_.pipe(), found_loss, window_was_used});
  }
  if (acked) {
    schedule_loss_probe();
    on_acknowledged(ack - 1);
  }
}

// A probe that was a resend has repaired a loss, unless its ACK comes twice.
void TcpConnection::end_loss_probe(bool is_duplicate) {
  if (!probed_to_ || snd_una_ < probed_to_) return;
  bool has_repaired = probe_was_resend_ && snd_una_ > probed_to_;
  if (has_repaired) congestion_.halve();
  if (has_repaired || is_duplicate || !probe_was_resend_) probed_to_ = 0;
}

bool TcpConnection::detect_losses() {
  Scoreboard::Losses losses = scoreboard_.detect_losses(congestion_.is_recovering());
  losses.wait ? reordering_.start(as_linux_waits(losses.wait)) : reordering_.stop();
  if (losses.wait || losses.any) loss_probe_.stop();
  if (losses.any && !congestion_.is_recovering()) {
    congestion_.start_recovery(snd_nxt_, flight());
    probed_to_ = 0;
  }
  return losses.any;
}

void TcpConnection::receive_data(std::int64_t sequence, ByteView payload) {
  u64 start = sequence, stop = start + payload.size();
  if (payload.empty()) {
    ack_due_ |= start < rcv_nxt_;  // A probe.
    return;
  }
  counters_.received_again += start < rcv_max_;
  rcv_max_ = std::max(rcv_max_, stop);
  auto repeated = reassembly_.repeated_part({start, stop}, rcv_nxt_);
  bool is_unusual = start != rcv_nxt_ || reassembly_.segments();
  if (start > rcv_nxt_) {
    reassembly_.hold(start, payload);
  } else {
    ack_due_ |= ++segments_unacked_ >= 2;
    if (!delayed_ack_.running()) delayed_ack_.start(kDelayedAck);
    deliver(start, payload);
    while (auto held = reassembly_.release(rcv_nxt_)) deliver(held->first, held->second);
  }
  if (is_unusual) urgent_.push_back(build(snd_nxt_, kAck, sack_option(repeated), {}));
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

// With one segment out, Linux allows for a delayed ACK, and so waits as long as for a time-out.
void TcpConnection::schedule_loss_probe() {
  if (scoreboard_.segments() < 2 || congestion_.is_recovering() || scoreboard_.has_sacked()) {
    return loss_probe_.stop();
  }
  loss_probe_.start(as_linux_waits(2 * scoreboard_.srtt()));
}

void TcpConnection::send_loss_probe() {
  if (closed_ || conduct == Conduct::kGone || probed_to_) return;
  u64 length = sendable(true);
  auto last = fitted(scoreboard_.last());
  if (!length && !last) return;
  urgent_.push_back(length ? send_new(length) : resend(*last));
  probed_to_ = snd_nxt_;
  probe_was_resend_ = !length;
  retransmit_.start(kRetransmitTimeout << backoff_);
  network_.wake(*this);
}

void TcpConnection::time_out() {
  counters_.timeouts++;
  backoff_ = std::min(backoff_ + 1, kMaxBackoff);
  if (!established_) {
    syn_due_ = true;
  } else if (flight()) {
    congestion_.note_time_out(snd_nxt_, flight());
    scoreboard_.note_time_out();
    loss_probe_.stop();
    probed_to_ = 0;
  } else {
    window_probe_due_ = snd_wnd_ == 0;
  }
  update_timer();
  network_.wake(*this);
}
