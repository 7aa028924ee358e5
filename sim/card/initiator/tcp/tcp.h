// A strict NewReno TCP client (RFC 9293, 5681, 6582) with Linux's timers. It knows nothing of NVMe.
#pragma once

#include "initiator/net/network.h"
#include "initiator/net/recoveries.h"

class TcpConnection : public Flow {
 public:
  TcpConnection(Scheduler& scheduler, Network& network, IpAddress address, u16 port,
                u16 remote_port, u32 initial_sequence);

  std::function<void()> on_open;
  std::function<void(ByteView)> on_data;                // In order, each byte once.
  std::function<void(u64 total)> on_sent = [](u64) {};  // As bytes leave for the first time.
  std::function<void(u64 total)> on_acknowledged;

  // A SYN for the service, from one who will not follow it up.
  static Bytes lone_syn(IpAddress address, u16 port);

  void open();
  void send(ByteView bytes);
  u64 bytes_queued() const { return end() - 1; }
  u32 mss() const { return mss_; }
  // The time that these bytes take at 100 Gb/s, as their share of full segments.
  double wire_cost(double stream_bytes) const;
  const Recoveries& counters() const { return counters_; }
  std::string name() const { return format("%s:%u", describe_address(address).c_str(), id); }
  std::string describe_state() const;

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
  u64 sendable() const;
  u64 resendable() const;
  Bytes build(u64 sequence, u8 flags, ByteView options, ByteView payload, u32 ack_error = 0);
  Bytes build_data(u64 sequence, u64 length);
  std::string describe(const char* problem, ByteView packet) const;
  void check(bool condition, const char* problem, ByteView packet) const;
  void receive_syn(const Header& header, ByteView packet);
  void receive_ack(u64 ack, u64 window, bool carries_data);
  void advance(u64 ack);
  void count_duplicate_ack();
  void receive_data(std::int64_t sequence, ByteView payload);
  void deliver(u64 sequence, ByteView payload);
  void update_timer();
  void time_out();

  Network& network_;
  u16 remote_port_;
  Recoveries counters_;
  bool established_ = false, closed_ = false;
  std::optional<u64> reset_due_;  // Its sequence number.

  // Sequence numbers are kept relative to the SYN, in 64 bits.
  u32 iss_, irs_ = 0;
  ByteQueue unacknowledged_;
  u64 snd_una_ = 0, snd_nxt_ = 0, snd_max_ = 0, snd_wnd_ = 0, max_snd_wnd_ = 0;
  u64 mss_, cwnd_ = 0, ssthresh_ = ~u64{0}, recover_ = 0;
  unsigned snd_scale_ = 0, rcv_scale_ = 0, duplicate_acks_ = 0, backoff_ = 0;
  bool recovering_ = false, syn_due_ = false, resend_due_ = false, probe_due_ = false;
  Timer retransmit_;

  u64 rcv_nxt_ = 0, rcv_max_ = 0, rcv_acked_ = 0;
  std::map<u64, Bytes> out_of_order_;
  unsigned segments_unacked_ = 0;
  unsigned duplicate_acks_due_ = 0;  // These go alone: with data they would not count.
  unsigned forgeries_due_ = 0;
  bool ack_due_ = false;
  Timer delayed_ack_;
};
