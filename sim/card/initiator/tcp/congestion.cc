#include "initiator/tcp/congestion.h"

void Congestion::note_acknowledged(u64 snd_una) {
  if (snd_una < recover_) return;
  if (std::exchange(state_, State::kOpen) == State::kRecovery) window_ = ssthresh_;
}

void Congestion::note_ack(const Ack& ack) {
  if (state_ != State::kRecovery) {
    if (!ack.acked || !ack.window_was_used) return;
    // Byte counting (RFC 3465), as Linux does it.
    window_ += window_ < ssthresh_ ? std::min(ack.delivered, ssthresh_ - window_)
                                   : ack.delivered * mss_ / window_ + 1;
    return;
  }
  if (!ack.delivered && sent_) return;
  delivered_ += ack.delivered;
  u64 earned = ack.pipe > ssthresh_ ? delivered_ * ssthresh_ / prior_flight_ : delivered_;
  u64 allowed = earned - std::min(earned, sent_);
  if (ack.pipe <= ssthresh_) {
    allowed = std::max(allowed, ack.delivered) + (ack.acked && !ack.found_loss ? mss_ : 0);
    allowed = std::min(allowed, ssthresh_ - ack.pipe);
  }
  window_ = ack.pipe + std::max(allowed, sent_ ? 0 : mss_);
}

void Congestion::start_recovery(u64 snd_nxt, u64 flight) {
  state_ = State::kRecovery;
  ssthresh_ = half(flight);
  recover_ = snd_nxt;
  prior_flight_ = flight;
  delivered_ = sent_ = 0;
}

void Congestion::halve() { window_ = ssthresh_ = half(window_); }

void Congestion::note_time_out(u64 snd_nxt, u64 flight) {
  if (state_ == State::kOpen) ssthresh_ = half(flight);
  state_ = State::kLoss;
  recover_ = snd_nxt;
  window_ = mss_;
}
