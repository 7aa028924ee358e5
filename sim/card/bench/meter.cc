#include "bench/meter.h"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

namespace {

constexpr Time kShortestWindow = 2 * kMillisecond, kShortestWindowWithLoss = 25 * kMillisecond;
// From this size, the part-done commands at the window's edges would skew a count of completions.
constexpr u32 kCountBytesFrom = 32 << 10;
// fio's, in hundredths of a per cent.
constexpr u64 kPercentiles[] = {100,  500,  1000, 2000, 3000, 4000, 5000, 6000, 7000,
                                8000, 9000, 9500, 9900, 9950, 9990, 9995, 9999};

nlohmann::json describe_latencies(std::vector<Time> sorted) {
  if (sorted.empty()) return nullptr;
  std::ranges::sort(sorted);
  auto percentile = [&](u64 hundredths) {
    return double(sorted[(sorted.size() * hundredths + 9999) / 10000 - 1]) / kMicrosecond;
  };
  double mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / sorted.size(), squares = 0;
  for (Time latency : sorted) squares += (latency - mean) * (latency - mean);
  nlohmann::json figures = {
      {"mean", mean / kMicrosecond},
      {"stdev", std::sqrt(squares / sorted.size()) / kMicrosecond},
      {"min", double(sorted.front()) / kMicrosecond},
      {"max", double(sorted.back()) / kMicrosecond},
      {"p99", percentile(9900)},
  };
  for (u64 each : kPercentiles) {
    figures["percentiles"][format("%.2f", each / 100.0)] = percentile(each);
  }
  return figures;
}

}  // namespace

void Meter::Direction::add(const Direction& other) {
  latencies.insert(latencies.end(), other.latencies.begin(), other.latencies.end());
  bytes += other.bytes;
}

void Meter::start(unsigned port, u64 outstanding) {
  warm_ups_[port] = outstanding;
  warm_up_left_ += outstanding;
}

Time Meter::shortest_window() const {
  return settings_.loss > 0 ? kShortestWindowWithLoss : kShortestWindow;
}

void Meter::count_completion(size_t connection, bool read, Time issued, Time now) {
  Tally& tally = connections_[connection];
  if (!tally.is_measured) return;
  if (u64& left = warm_ups_[settings_.connections[connection].port]) {
    left--;
    if (--warm_up_left_ == 0) start_ = now;
    return;
  }
  if (!measuring()) return;
  Direction& direction = read ? tally.reads : tally.writes;
  direction.latencies.push_back(now - issued);
  direction.bytes += settings_.load_of(connection).io_bytes;
  if (++completions_ >= settings_.ios && now - start_ >= shortest_window()) stop_ = now;
}

double Meter::progress(Time now) const {
  if (!measuring()) return finished();
  return std::min(
      {1.0, double(now - start_) / shortest_window(), (completions_ + 1.0) / (settings_.ios + 1)});
}

// Each is held against the mean of its own port, since the ports may differ in speed.
double Meter::slowest_share(const std::vector<size_t>& connections) const {
  std::map<unsigned, std::vector<double>> completions;
  for (size_t connection : connections) {
    const Tally& tally = connections_[connection];
    if (!tally.is_measured) continue;
    completions[settings_.connections[connection].port].push_back(tally.reads.latencies.size() +
                                                                  tally.writes.latencies.size());
  }
  double slowest = completions.empty() ? 0 : 1;
  for (const auto& [port, counts] : completions) {
    double fewest = std::ranges::min(counts), sum = std::reduce(counts.begin(), counts.end());
    slowest = std::min(slowest, fewest ? fewest * counts.size() / sum : 0);
  }
  return slowest;
}

nlohmann::json Meter::report(const std::vector<size_t>& connections) const {
  Direction reads, writes, all;
  double moved = 0, seconds = double(stop_ - start_) / kSecond;
  for (size_t connection : connections) {
    reads.add(connections_[connection].reads);
    writes.add(connections_[connection].writes);
    moved += connections_[connection].bytes;
  }
  all.add(reads);
  all.add(writes);

  const Load* load = settings_.common_load(connections);
  double scale = load && load->io_bytes >= kCountBytesFrom && all.bytes ? moved / all.bytes : 1;
  auto describe = [&](const Direction& direction) -> nlohmann::json {
    return {
        {"iops", scale * direction.latencies.size() / seconds},
        {"gbps", scale * direction.bytes * 8 / seconds / 1e9},
        {"ios", direction.latencies.size()},
        {"latency_us", describe_latencies(direction.latencies)},
    };
  };
  nlohmann::json figures = describe(all);
  figures.update({
      {"read", describe(reads)},
      {"write", describe(writes)},
      {"slowest_connection_share", slowest_share(connections)},
      {"window_ns", {{"start", start_ / kNanosecond}, {"end", stop_ / kNanosecond}}},
  });
  return figures;
}
