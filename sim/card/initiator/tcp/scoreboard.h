// The segments that a TCP sender has out, what SACK blocks have said of them, and which of them
// RACK (RFC 8985) takes for lost.
#pragma once

#include <deque>

#include "base/scheduler.h"

struct SequenceRange {
  u64 start, stop;
  u64 size() const { return stop - start; }
};

class Scoreboard {
 public:
  struct Losses {
    bool any = false;
    Time wait = 0;  // Until the last of those that may only be late counts as lost too.
  };

  explicit Scoreboard(const Scheduler& clock) : clock_(clock) {}

  void note_sent(SequenceRange range);
  // The range must start a segment, and cuts it if it is shorter.
  void note_resent(SequenceRange range);
  // Both return the bytes that were not known to have arrived.
  u64 acknowledge(u64 ack);
  u64 acknowledge(SequenceRange block);
  Losses detect_losses(bool recovering);
  void note_time_out();

  size_t segments() const { return segments_.size(); }
  u64 pipe() const { return bytes_[kInFlight]; }
  bool has_sacked() const { return bytes_[kSacked] > 0; }
  bool has_lost() const { return bytes_[kLost] > 0; }
  // The peer has dropped what it had reported.
  bool is_reneged() const { return !segments_.empty() && segments_.front().state == kSacked; }
  SequenceRange first_lost() const;
  SequenceRange last() const { return segments_.back(); }
  Time srtt() const { return srtt_; }

 private:
  enum State { kInFlight, kLost, kSacked, kStates };
  struct Segment : SequenceRange {
    Time sent_at;
    State state = kInFlight;
    bool was_resent = false;
  };

  void set_state(Segment& segment, State state);
  u64 deliver(Segment& segment);

  const Scheduler& clock_;
  std::deque<Segment> segments_;
  u64 bytes_[kStates] = {};
  Time srtt_ = 0, min_rtt_ = kNever;
  // Of the delivered segment that was sent last: when, and its end.
  std::pair<Time, u64> latest_;
  Time latest_rtt_ = 0;
  u64 furthest_delivered_ = 0;
  bool has_seen_reordering_ = false;
};
