#include "pacer.h"

namespace {

constexpr u64 kNsPerUs = 1000, kNsPerMs = 1'000'000;

constexpr int kLockstepBatch = 2048;  // Cycles between looks at the sockets.
constexpr Time kSetupStep = kMillisecond;
constexpr u64 kLockstepRest = 200 * kNsPerMs;

constexpr int kWallClockBatch = 64;
constexpr u64 kActiveStep = kNsPerMs;
constexpr u64 kShortestIdleStep = 50 * kNsPerMs, kLongestIdleStep = 400 * kNsPerMs;
constexpr u64 kRestPerWork = 30;  // Keeps the sweeps of an idle card near 3% of a core.

}  // namespace

void LockstepPacer::refresh() {
  refreshed_at_ = card_.now();
  card_.set_now_us(u32(card_.now() / kMicrosecond));
}

Time LockstepPacer::longest_step() const {
  return card_.workload() ? card_.workload()->longest_step(card_.silence()) : kSetupStep;
}

u64 LockstepPacer::run(std::optional<u64> deadline, const std::function<bool()>& wake) {
  if (!deadline) return kLockstepRest;
  Time limit = *deadline * kNanosecond;
  for (int i = 0; i < kLockstepBatch && card_.now() < limit && !wake(); i++) {
    Time step = longest_step();
    if (card_.quiet()) card_.skip(std::min(limit, refreshed_at_ + step));
    if (card_.active() || card_.now() + kCycle >= refreshed_at_ + step) refresh();
    card_.tick();
  }
  return 0;
}

u64 WallClockPacer::now() const {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
}

void WallClockPacer::refresh() {
  if (now() - refreshed_at_ < kActiveStep) return;
  refreshed_at_ = now();
  work_since_refresh_ = 0;
  card_.set_now_us(u32(refreshed_at_ / kNsPerUs));
}

u64 WallClockPacer::step() const {
  if (card_.active() && !card_.quiet()) return kActiveStep;
  return std::clamp(work_since_refresh_ * kRestPerWork, kShortestIdleStep, kLongestIdleStep);
}

u64 WallClockPacer::run(std::optional<u64> deadline, const std::function<bool()>& wake) {
  u64 started = now();
  if (started - refreshed_at_ >= step()) refresh();
  for (int i = 0; i < kWallClockBatch && !wake(); i++) {
    if (card_.quiet()) {
      if (!card_.has_events()) break;
      card_.skip(kNever);
    }
    card_.tick();
  }
  u64 finished = now();
  work_since_refresh_ += finished - started;
  if (!card_.quiet() || card_.has_events() || wake()) return 0;

  // Keeps a capture's stamps near the wall clock.
  card_.skip(finished * kNanosecond);
  card_.flush_capture();
  u64 next = std::min(deadline.value_or(~u64{0}), refreshed_at_ + step());
  return next - std::min(next, finished);
}
