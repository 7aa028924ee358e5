#include "bench/meter.h"

#include <nlohmann/json.hpp>
#include <numeric>

namespace {

constexpr Time kShortestWindow = 2 * kMillisecond, kShortestWindowWithLoss = 25 * kMillisecond;
// From this size, the part-done commands at the window's edges would skew a count of completions.
constexpr u32 kCountBytesFrom = 32 << 10;

}  // namespace

void Meter::count_completion(size_t connection, Time issued, Time now) {
  if (warm_up_left_ > 0) {
    if (--warm_up_left_ == 0) start_ = now;
    return;
  }
  if (finished()) return;
  latencies_.push_back(now - issued);
  per_connection_[connection]++;
  Time shortest = settings_.loss > 0 ? kShortestWindowWithLoss : kShortestWindow;
  if (latencies_.size() >= settings_.ios && now - start_ >= shortest) stop_ = now;
}

nlohmann::json Meter::report() const {
  std::vector<Time> sorted = latencies_;
  std::ranges::sort(sorted);
  double completions = sorted.size();
  double ios =
      settings_.io_bytes >= kCountBytesFrom ? double(bytes_) / settings_.io_bytes : completions;
  double iops = ios * kSecond / (stop_ - start_);
  double mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / completions;
  double p99 = sorted[(sorted.size() * 99 + 99) / 100 - 1];
  return {
      {"iops", iops},
      {"gbps", iops * settings_.io_bytes * 8 / 1e9},
      {"ios", sorted.size()},
      {"latency_us", {{"mean", mean / kMicrosecond}, {"p99", p99 / kMicrosecond}}},
      {"slowest_connection_share",
       std::ranges::min(per_connection_) * per_connection_.size() / completions},
      {"window_ns", {{"start", start_ / kNanosecond}, {"end", stop_ / kNanosecond}}},
  };
}
