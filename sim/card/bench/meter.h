// Picks a benchmark's steady-state window and gathers the figures inside it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "bench/settings.h"

class Meter {
 public:
  explicit Meter(const BenchSettings& settings)
      : settings_(settings), per_connection_(settings.connections) {}

  // The warm-up is one turn of all outstanding commands.
  void start(u64 outstanding) { warm_up_left_ = outstanding; }
  void count_completion(size_t connection, Time issued, Time now);
  void count_payload(u64 bytes) { bytes_ += measuring() ? bytes : 0; }

  bool finished() const { return stop_ != kNever; }
  nlohmann::json report() const;

 private:
  bool measuring() const { return start_ != kNever && !finished(); }

  const BenchSettings& settings_;
  u64 warm_up_left_ = 0, bytes_ = 0;
  Time start_ = kNever, stop_ = kNever;
  std::vector<Time> latencies_;
  std::vector<u64> per_connection_;
};
