// Decides when the card's clock runs, what now_us says, and which idle time is skipped.
//
// Every change of now_us makes the RTL sweep its armed timers, which takes longer than a step of
// time. So both pacers take small steps only while traffic flows; otherwise it would never be idle.
#pragma once

#include <chrono>

#include "card.h"

class Pacer {
 public:
  virtual ~Pacer() = default;
  // The clock that clients see, in nanoseconds. So are the deadlines below.
  virtual u64 now() const = 0;
  // Brings now_us up to date before a register write, which may start a timer.
  virtual void refresh() = 0;
  // Runs a little. `deadline` is the earliest among the waiting clients, if there are any; the
  // pacer returns once `wake` holds. Gives the wall time that may pass before the next call.
  virtual u64 run(std::optional<u64> deadline, const std::function<bool()>& wake) = 0;
};

// Time moves only while a client waits, so one seed gives one run.
class LockstepPacer : public Pacer {
 public:
  explicit LockstepPacer(Card& card) : card_(card) {}
  u64 now() const override { return card_.now() / kNanosecond; }
  void refresh() override;
  u64 run(std::optional<u64> deadline, const std::function<bool()>& wake) override;

 private:
  Time longest_step() const;

  Card& card_;
  Time refreshed_at_ = 0;
};

// now_us follows the wall clock, while the models' latencies count in cycles.
class WallClockPacer : public Pacer {
 public:
  explicit WallClockPacer(Card& card) : card_(card) {}
  u64 now() const override;
  void refresh() override;
  u64 run(std::optional<u64> deadline, const std::function<bool()>& wake) override;

 private:
  u64 step() const;

  Card& card_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  u64 refreshed_at_ = 0;
  u64 work_since_refresh_ = 0;
};
