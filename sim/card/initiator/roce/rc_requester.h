// The requester of a reliable-connection queue pair: Sends, go-back-N and RNR waits.
#pragma once

#include <deque>

#include "initiator/rdma.h"
#include "initiator/roce/roce_wire.h"

class RcRequester {
 public:
  static constexpr u8 kRetries = 7, kEndlessRnrRetries = 7;

  // `patience` is the time-out. `wake` runs when a timer has made has_packet() true.
  RcRequester(Scheduler& scheduler, RdmaUser& user, u32 path_mtu, Time patience,
              std::function<void()> wake);

  void start(u32 psn, u8 rnr_retries);
  void send(Bytes message);

  bool has_packet() const { return next_ < end_ && !rnr_wait_.running(); }
  roce::Packet next_packet();
  // Throws ProtocolError.
  void receive_acknowledge(roce::Packet packet);

  const Recoveries& counters() const { return counters_; }
  std::string describe_state() const;

  bool expects_stale = false;  // An answer may arrive after later ones.
  std::function<void(const std::string& why)> on_exhausted = [](const std::string& why) {
    throw ProtocolError(why);
  };

 private:
  struct Message {
    u64 first, end;  // PSNs.
    Bytes bytes;
  };

  void advance(u64 psn);
  void update_timer();
  void retry();
  void wait_for_receiver(u8 timer);

  RdmaUser& user_;
  u32 path_mtu_;
  Time patience_;
  Recoveries counters_;
  std::deque<Message> messages_;
  u64 unacknowledged_ = 0, next_ = 0, never_sent_ = 0, end_ = 0;  // PSNs, in rising order.
  u32 msn_ = 0;
  unsigned retries_ = 0, rnr_retries_ = 0, rnr_retry_limit_ = 0;
  Timer timeout_, rnr_wait_;
};
