// A strict TCP client (RFC 9293) with SACK, RACK-TLP (RFC 8985) and Linux's timers. As in Linux, a
// duplicate ACK without blocks is no sign of loss. It knows nothing of NVMe.
#pragma once

#include "initiator/net/network.h"
#include "initiator/net/recoveries.h"
#include "initiator/tcp/byte_stream.h"
#include "initiator/tcp/congestion.h"
#include "initiator/tcp/reassembly.h"
#include "initiator/tcp/scoreboard.h"

class TcpConnection : public Flow, public ByteStream {
 public:
  TcpConnection(Scheduler& scheduler, Network& network, IpAddress address, u16 port,
                u16 remote_port, u32 initial_sequence);

  std::function<void(u64 total)> on_sent = [](u64) {};  // As bytes leave for the first time.

  // A SYN for the service, from one who will not follow it up.
  static Bytes lone_syn(IpAddress address, u16 port);

  void open();
  void send(ByteView bytes) override;
  u64 bytes_queued() const override { return end() - 1; }
  u32 mss() const { return mss_; }
  // The time that these bytes take at 100 Gb/s, as their share of full segments.
  double wire_cost(double stream_bytes) const;
  const Recoveries& counters() const { return counters_; }
  std::string name() const { return format("%s:%u", describe_address(address).c_str(), id); }
  std::string describe_state() const override;

  bool has_packet() const override;
  Bytes next_packet() override;
  void receive(ByteView packet) override;
  void hang_up() override;
  void forget() override;
  void forge() override;

 private:
  struct Header;

  u64 end() const { return std::max<u64>(snd_una_, 1) + unacknowledged_.size(); }
  u64 flight() const { return snd_nxt_ - snd_una_; }
  u64 payload_room() const;
  u64 sendable(bool as_probe = false) const;
  std::optional<SequenceRange> fitted(SequenceRange segment) const;
  std::optional<SequenceRange> resendable() const;
  Bytes send_new(u64 length);
  Bytes resend(SequenceRange range);
  Bytes sack_option(std::optional<SequenceRange> repeated = {}) const;
  Bytes build(u64 sequence, u8 flags, ByteView options, ByteView payload, u32 ack_error = 0);
  Bytes build_data(u64 sequence, u64 length);
  std::string describe(const char* problem, ByteView packet) const;
  void check(bool condition, const char* problem, ByteView packet) const;
  void receive_syn(const Header& header, ByteView packet);
  std::vector<SequenceRange> read_blocks(ByteView options, u64 ack, ByteView packet) const;
  void receive_ack(u64 ack, u64 window, const std::vector<SequenceRange>& blocks, bool is_bare);
  void end_loss_probe(bool is_duplicate);
  bool detect_losses();
  void receive_data(std::int64_t sequence, ByteView payload);
  void deliver(u64 sequence, ByteView payload);
  void update_timer();
  void schedule_loss_probe();
  void send_loss_probe();
  void time_out();

  Network& network_;
  u16 remote_port_;
  Recoveries counters_;
  bool established_ = false, closed_ = false;
  std::optional<u64> reset_due_;  // Its sequence number.

  // Sequence numbers are kept relative to the SYN, in 64 bits.
  u32 iss_, irs_ = 0;
  ByteQueue unacknowledged_;
  u64 snd_una_ = 0, snd_nxt_ = 0, snd_wnd_ = 0, max_snd_wnd_ = 0, mss_;
  unsigned snd_scale_ = 0, rcv_scale_ = 0, backoff_ = 0;
  bool syn_due_ = false, window_probe_due_ = false;
  Scoreboard scoreboard_;
  Congestion congestion_;
  u64 probed_to_ = 0;  // SND.NXT at the tail loss probe that is out, or 0.
  bool probe_was_resend_ = false;
  Timer retransmit_, loss_probe_, reordering_;
  // Built when they were due, so that each tells of that moment.
  std::deque<Bytes> urgent_;

  u64 rcv_nxt_ = 0, rcv_max_ = 0, rcv_acked_ = 0;
  Reassembly reassembly_;
  unsigned segments_unacked_ = 0;
  unsigned forgeries_due_ = 0;
  bool ack_due_ = false;
  Timer delayed_ack_;
};
