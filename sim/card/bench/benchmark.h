// One benchmark run: opens the connections, keeps them busy, and drains them.
#pragma once

#include <chrono>
#include <ctime>

#include "bench/meter.h"
#include "bench/read_timer.h"
#include "bench/worker.h"
#include "initiator/hosts.h"
#include "initiator/workload.h"
#include "ssd/ssd.h"

class Benchmark : public Workload {
 public:
  // The card's models. `media` has an entry for each subsystem, unless they serve the null device.
  struct Rig {
    Scheduler& scheduler;
    std::deque<Mac>& macs;
    TlpWatcher& first_ssds_link;
    std::deque<Ssd>& ssds;
    const std::vector<PatternMedia*>& media;
  };

  Benchmark(Rig rig, BenchSettings settings, u64 seed);

  void abort(const std::string& error) override;
  bool has_news() const override { return finished_ && !result_taken_; }
  Time longest_step(Time) const override;

  nlohmann::json progress() const;
  nlohmann::json take_result();

 private:
  using WallClock = std::chrono::steady_clock;

  struct Association {
    Controller controller;
    std::vector<size_t> connections = {};
    size_t connecting = 0;
  };

  void plan();
  void open_more();
  void open_queues(Association& association);
  void reserve(Association& association, std::function<void()> done);
  void finish_opening();
  void start_load();
  void start_port(unsigned port);
  // The I/Os that a port keeps outstanding.
  u64 outstanding(unsigned port, bool with_stalled) const;
  void pause_host();
  void set_stalled(bool stalled);
  void start_beside_stall();
  void issue(size_t worker);
  void note_progress();
  std::string describe_waits() const;
  void finish();
  nlohmann::json result() const;
  std::vector<size_t> connections_where(const std::function<bool(size_t)>& condition) const;
  double wire_limit(const std::vector<size_t>& connections) const;
  nlohmann::json report(const std::vector<size_t>& connections) const;
  // Of the connections on these ports, with what is counted by port.
  nlohmann::json report_ports(size_t first, size_t count) const;

  Rig rig_;
  Scheduler& scheduler_ = rig_.scheduler;
  BenchSettings settings_;
  Random random_;
  std::deque<Hosts> ports_;
  Meter meter_{settings_};
  std::optional<ReadTimer> read_timer_;

  std::deque<Association> associations_;
  std::deque<Disk> disks_;
  std::deque<IoQueue> queues_;  // By connection.
  std::deque<Worker> workers_;  // By load.
  std::vector<bool> stalls_;    // By load: its SSD, host or rate limit does, so it is not measured.
  size_t next_association_ = 0, associations_opening_ = 0, connections_opening_ = 0;
  std::deque<std::function<void()>> to_open_;

  u64 slots_running_ = 0, completions_before_stall_ = 0, fused_pairs_ = 0;
  bool stalled_ = false;

  Timer stall_warning_, stall_limit_;
  bool finished_ = false, result_taken_ = false;
  std::string error_;
  WallClock::time_point wall_start_;
  std::clock_t cpu_start_ = 0;
  Time load_start_ = kNever;
  double cycles_per_second_ = 0, cycles_per_cpu_second_ = 0;
};
