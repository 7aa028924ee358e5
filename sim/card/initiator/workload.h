// What drives the hosts on a card in lock step. A card has one at most.
#pragma once

#include "base/scheduler.h"

class Workload {
 public:
  static constexpr Time kBusyStep = 20 * kMicrosecond;

  virtual ~Workload() = default;

  // A host has seen the bridge break a rule.
  virtual void abort(const std::string& error) = 0;
  // It has something to report, which wakes a client that waits for the interrupt.
  virtual bool has_news() const = 0;
  // How far now_us may move at once, when nothing has crossed a pin for `silence`.
  virtual Time longest_step(Time silence) const = 0;
};
