// A TCP sender's congestion window, in bytes: Reno (RFC 5681), with proportional rate reduction
// (RFC 6937) in fast recovery.
#pragma once

#include "base/base.h"

class Congestion {
 public:
  struct Ack {
    u64 acked;      // By its ACK number.
    u64 delivered;  // By that or by its blocks, and not known before.
    u64 pipe;       // After it.
    bool found_loss;
    bool window_was_used;
  };

  explicit Congestion(u64 mss = 0) : mss_(mss), window_(kInitialSegments * mss) {}

  u64 window() const { return window_; }
  bool is_recovering() const { return state_ != State::kOpen; }

  void note_sent(u64 bytes) { sent_ += bytes; }
  // To be called before the losses that an ACK shows are acted on.
  void note_acknowledged(u64 snd_una);
  void note_ack(const Ack& ack);
  void start_recovery(u64 snd_nxt, u64 flight);
  // For a loss that a tail loss probe has already repaired.
  void halve();
  void note_time_out(u64 snd_nxt, u64 flight);

 private:
  enum class State { kOpen, kRecovery, kLoss };
  static constexpr u64 kInitialSegments = 10;

  u64 half(u64 flight) const { return std::max(std::min(flight, window_) / 2, 2 * mss_); }

  State state_ = State::kOpen;
  u64 mss_, window_, ssthresh_ = ~u64{0};
  u64 recover_ = 0, prior_flight_ = 0, delivered_ = 0, sent_ = 0;  // Of this recovery.
};
