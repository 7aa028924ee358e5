// Picks a benchmark's steady-state window, which is the same for all ports, and gathers the figures
// inside it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "bench/settings.h"

class Meter {
 public:
  explicit Meter(const BenchSettings& settings)
      : settings_(settings),
        warm_ups_(settings.ports.size()),
        connections_(settings.connections.size()) {}

  // The window opens once every port that is started has had one turn of its outstanding commands.
  void start(unsigned port, u64 outstanding);
  // Only these count.
  void add_connection(size_t connection) { connections_[connection].is_measured = true; }
  void count_completion(size_t connection, bool read, Time issued, Time now);
  void count_payload(size_t connection, u64 bytes) {
    connections_[connection].bytes += measuring() ? bytes : 0;
  }

  bool measuring() const { return start_ != kNever && !finished(); }
  bool finished() const { return stop_ != kNever; }
  // How much of the window has passed, from 0 to 1.
  double progress(Time now) const;
  nlohmann::json report(const std::vector<size_t>& connections) const;

 private:
  // The reads or the writes that completed.
  struct Direction {
    std::vector<Time> latencies;
    u64 bytes = 0;
    void add(const Direction& other);
  };
  struct Tally {
    bool is_measured = false;
    u64 bytes = 0;  // As they move, also of commands that straddle the window's edges.
    Direction reads, writes;
  };

  Time shortest_window() const;
  double slowest_share(const std::vector<size_t>& connections) const;

  const BenchSettings& settings_;
  std::vector<u64> warm_ups_;  // What is left of each port's.
  std::vector<Tally> connections_;
  u64 warm_up_left_ = 0, completions_ = 0;
  Time start_ = kNever, stop_ = kNever;
};
