// Simulated time and the event queue. Models act through events, so an idle model costs nothing.
#pragma once

#include <functional>
#include <tuple>

#include "base/base.h"

using Time = u64;  // Picoseconds.
constexpr Time kNanosecond = 1000;
constexpr Time kMicrosecond = 1000 * kNanosecond;
constexpr Time kMillisecond = 1000 * kMicrosecond;
constexpr Time kSecond = 1000 * kMillisecond;
constexpr Time kCycle = 4 * kNanosecond;
constexpr Time kNever = ~Time{0};

class Scheduler {
 public:
  using Action = std::function<void()>;

  Time now() const { return now_; }
  Time next_event() const { return events_.empty() ? kNever : events_.front().time; }

  // Events of one instant run in the order in which they were scheduled.
  void at(Time time, Action action) {
    events_.push_back({std::max(time, now_), scheduled_++, std::move(action)});
    std::ranges::push_heap(events_, later);
  }
  void after(Time delay, Action action) { at(now_ + delay, std::move(action)); }

  void run_until(Time time) {
    while (next_event() <= time) {
      std::ranges::pop_heap(events_, later);
      Event event = std::move(events_.back());
      events_.pop_back();
      now_ = event.time;
      event.action();
    }
    now_ = time;
  }

 private:
  struct Event {
    Time time;
    u64 order;
    Action action;
  };
  static constexpr auto later = [](const Event& a, const Event& b) {
    return std::tie(a.time, a.order) > std::tie(b.time, b.order);
  };

  std::vector<Event> events_;
  Time now_ = 0;
  u64 scheduled_ = 0;
};

// A model's pending events, which a reset drops all at once.
class EventScope {
 public:
  explicit EventScope(Scheduler& scheduler) : scheduler_(scheduler) {}
  Time now() const { return scheduler_.now(); }
  void cancel_all() { epoch_++; }

  template <typename Action>
  void after(Time delay, Action action) {
    scheduler_.after(delay, [this, epoch = epoch_, action = std::move(action)]() mutable {
      if (epoch == epoch_) action();
    });
  }

 private:
  Scheduler& scheduler_;
  u64 epoch_ = 0;
};

// A deadline that is cheap to push back: doing so adds no event.
class Timer {
 public:
  Timer(Scheduler& scheduler, Scheduler::Action expired)
      : scheduler_(scheduler), expired_(std::move(expired)) {}

  bool running() const { return deadline_ != kNever; }
  void stop() { deadline_ = kNever; }
  void start(Time delay) {
    deadline_ = scheduler_.now() + delay;
    watch();
  }

 private:
  void watch() {
    if (wake_ <= deadline_) return;
    wake_ = deadline_;
    scheduler_.at(wake_, [this] {
      if (scheduler_.now() != wake_) return;
      wake_ = kNever;
      if (deadline_ > scheduler_.now()) return watch();
      stop();
      expired_();
    });
  }

  Scheduler& scheduler_;
  Scheduler::Action expired_;
  Time deadline_ = kNever;
  Time wake_ = kNever;
};
