#include "initiator/tcp/scoreboard.h"

namespace {

constexpr std::ptrdiff_t kDupThresh = 3;

}  // namespace

void Scoreboard::set_state(Segment& segment, State state) {
  bytes_[segment.state] -= segment.size();
  bytes_[segment.state = state] += segment.size();
}

void Scoreboard::note_sent(SequenceRange range) {
  segments_.push_back({range, clock_.now()});
  bytes_[kInFlight] += range.size();
}

void Scoreboard::note_resent(SequenceRange range) {
  auto segment = std::ranges::find(segments_, range.start, &Segment::start);
  if (range.stop < segment->stop) {
    Segment front = *segment;
    front.stop = segment->start = range.stop;
    segment = segments_.insert(segment, front);
  }
  set_state(*segment, kInFlight);
  segment->sent_at = clock_.now();
  segment->was_resent = true;
}

u64 Scoreboard::deliver(Segment& segment) {
  if (segment.state == kSacked) return 0;
  set_state(segment, kSacked);
  Time rtt = clock_.now() - segment.sent_at;
  if (!segment.was_resent) {
    has_seen_reordering_ |= segment.stop < furthest_delivered_;
    min_rtt_ = std::min(min_rtt_, rtt);
    srtt_ = srtt_ ? (7 * srtt_ + rtt) / 8 : rtt;
  }
  furthest_delivered_ = std::max(furthest_delivered_, segment.stop);
  // An answer that comes sooner than any round trip is for an earlier copy.
  if (rtt >= min_rtt_) {
    latest_ = std::max(latest_, {segment.sent_at, segment.stop});
    latest_rtt_ = rtt;
  }
  return segment.size();
}

u64 Scoreboard::acknowledge(u64 ack) {
  u64 delivered = 0;
  for (; !segments_.empty() && segments_.front().stop <= ack; segments_.pop_front()) {
    delivered += deliver(segments_.front());
    bytes_[kSacked] -= segments_.front().size();
  }
  if (!segments_.empty() && segments_.front().start < ack) {
    Segment& first = segments_.front();
    u64 part = ack - std::exchange(first.start, ack);
    bytes_[first.state] -= part;
    delivered += first.state == kSacked ? 0 : part;
  }
  return delivered;
}

u64 Scoreboard::acknowledge(SequenceRange block) {
  u64 delivered = 0;
  for (Segment& segment : segments_) {
    if (segment.start >= block.start && segment.stop <= block.stop) delivered += deliver(segment);
  }
  return delivered;
}

Scoreboard::Losses Scoreboard::detect_losses(bool recovering) {
  Losses losses;
  if (!recovering && !has_sacked()) return losses;
  bool is_sure =
      recovering || std::ranges::count(segments_, kSacked, &Segment::state) >= kDupThresh;
  Time allowance = is_sure && !has_seen_reordering_ ? 0 : std::min(min_rtt_ / 4, srtt_);
  for (Segment& segment : segments_) {
    if (segment.state != kInFlight || std::pair{segment.sent_at, segment.stop} >= latest_) continue;
    if (Time due = segment.sent_at + latest_rtt_ + allowance; due > clock_.now()) {
      losses.wait = std::max(losses.wait, due - clock_.now());
    } else {
      set_state(segment, kLost);
      losses.any = true;
    }
  }
  return losses;
}

void Scoreboard::note_time_out() {
  bool forgets = is_reneged();
  for (Segment& segment : segments_) {
    if (forgets || segment.state != kSacked) set_state(segment, kLost);
  }
  if (forgets) furthest_delivered_ = 0;
}

SequenceRange Scoreboard::first_lost() const {
  return *std::ranges::find(segments_, kLost, &Segment::state);
}
