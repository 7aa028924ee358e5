#include "bench/benchmark.h"

#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "initiator/nvme/reservations.h"

namespace {

constexpr size_t kMaxConnectionsOpening = 8, kMaxAssociationsOpening = 4;
constexpr Time kStallWarning = 5 * kMillisecond;
constexpr size_t kWaitsListed = 8;
constexpr unsigned kStalledPort = 1;
// Long enough for an SSD to finish what a stalled port has asked of it.
constexpr Time kSettling = 200 * kMicrosecond;
constexpr Time kBusyTime = 2 * kMillisecond;

// A host that waits out one time-out has not hung. RoCEv2 must, if the packet that a NAK asks for
// is lost again.
Time stall_limit(const BenchSettings& settings) {
  bool has_roce =
      std::ranges::count(settings.ports, Transport::kRoce, &BenchSettings::Port::transport) > 0;
  return std::max(500 * kMillisecond, has_roce ? settings.roce_timeout() + kStallWarning : 0);
}

}  // namespace

Benchmark::Benchmark(Rig rig, BenchSettings settings, u64 seed)
    : rig_(rig),
      settings_(std::move(settings)),
      random_(seed),
      stall_warning_(scheduler_,
                     [this] {
                       std::fprintf(stderr, "virtual_card: no progress for %lu ms so far: %s\n",
                                    kStallWarning / kMillisecond, describe_waits().c_str());
                     }),
      stall_limit_(scheduler_, [this] {
        abort(format("no progress for %lu ms of simulated time: %s",
                     stall_limit(settings_) / kMillisecond, describe_waits().c_str()));
      }) {
  for (PatternMedia* ssd : rig_.media) ssd->expect_announcements();
  for (const BenchSettings::Port& port : settings_.ports) {
    ports_.emplace_back(scheduler_, rig_.macs[port.number], port.address, settings_.hosts,
                        settings_.mtu, random_);
    if (settings_.host_gbps) {
      ports_.back().network().add_switch(settings_.host_gbps, port.transport == Transport::kRoce);
    }
  }
  plan();
  note_progress();
  for (Hosts& hosts : ports_) {
    hosts.network().resolve([this] {
      if (std::ranges::all_of(ports_, [](Hosts& each) { return each.network().resolved(); })) {
        open_more();
      }
    });
  }
}

void Benchmark::plan() {
  for (const std::string& nqn : settings_.subsystems) {
    disks_.emplace_back(nqn, settings_.null ? nullptr : rig_.media[disks_.size()]);
  }
  stalls_.resize(settings_.loads.size());
  std::map<std::tuple<size_t, unsigned, unsigned>, Association*> filling;
  for (const auto& [load, subsystem, port, host, depth, tls] : settings_.connections) {
    QueueKind kind{settings_.ports[port].transport, settings_.digests, settings_.mpa_crc,
                   settings_.roce_timeout(), tls};
    Association*& association = filling[{subsystem, port, host}];
    if (!association || association->connections.size() == Controller::kMaxIoQueues) {
      associations_.push_back(
          {Controller(ports_[port].add_queue(host, kind), settings_.subsystems[subsystem],
                      port * settings_.hosts + host)});
      association = &associations_.back();
    }
    size_t connection = queues_.size();
    association->connections.push_back(connection);
    queues_.push_back({ports_[port].add_queue(host, kind), association->controller.limits()});
    stalls_[load] =
        stalls_[load] ||
        ((settings_.stall == Stall::kSsd || settings_.is_beside_limit()) && subsystem == 0) ||
        (settings_.stall == Stall::kHost && host == 0);
  }
  for (size_t connection = 0; connection < queues_.size(); connection++) {
    if (stalls_[settings_.connections[connection].load]) continue;
    queues_[connection].queue.on_payload = [this, connection](u64 bytes) {
      meter_.count_payload(connection, bytes);
    };
    meter_.add_connection(connection);
  }
}

void Benchmark::open_more() {
  note_progress();
  for (;
       associations_opening_ < kMaxAssociationsOpening && next_association_ < associations_.size();
       associations_opening_++) {
    to_open_.push_back([this, &association = associations_[next_association_++]] {
      association.controller.enable(association.connections.size(), [this, &association] {
        open_queues(association);
        finish_opening();
      });
    });
  }
  for (; connections_opening_ < kMaxConnectionsOpening && !to_open_.empty(); to_open_.pop_front()) {
    connections_opening_++;
    to_open_.front()();
  }
  if (associations_opening_ == 0) start_load();
}

void Benchmark::open_queues(Association& association) {
  if (u16 granted = association.controller.limits().io_queues;
      granted < association.connections.size()) {
    queues_[association.connections[0]].queue.refuse(
        format("the bridge granted %u of %zu I/O queues", granted, association.connections.size()));
  }
  for (size_t connection : association.connections) {
    IoQueue& queue = queues_[connection];
    const Load& load = settings_.load_of(connection);
    u64 parts = (load.io_bytes - 1) / queue.limits.max_transfer + 1;
    parts = std::max<u64>(parts, settings_.fused_share > 0 ? 2 : 1);
    queue.sqsize = std::min<u64>(load.iodepth * parts, queue.limits.sqsize);
    to_open_.push_back([this, &association, &queue, qid = ++association.connecting] {
      association.controller.connect_queue(queue.queue, qid, queue.sqsize, [this, &association] {
        if (--association.connecting > 0) return finish_opening();
        reserve(association, [this] {
          associations_opening_--;
          finish_opening();
        });
      });
    });
  }
}

void Benchmark::reserve(Association& association, std::function<void()> done) {
  if (!settings_.reserves) return done();
  size_t first = association.connections[0];
  reservations::reserve(queues_[first].queue, 1, reservations::Type::kWriteExclusiveAllRegistrants,
                        0, std::move(done));
}

void Benchmark::finish_opening() {
  connections_opening_--;
  open_more();
}

void Benchmark::start_load() {
  for (const Load& load : settings_.loads) workers_.emplace_back(load, disks_, queues_, random_);
  for (const Worker& worker : workers_) worker.check_room();
  const Load& first = settings_.loads[0];
  if (queues_.size() == 1 && first.iodepth == 1 && first.read_share == 1 && !settings_.null &&
      first.io_bytes <= queues_[0].limits.max_transfer) {
    read_timer_.emplace(scheduler_, rig_.macs[0], rig_.first_ssds_link);
  }
  if (settings_.stall != Stall::kNone) {
    unsigned port = settings_.stalls_port() ? kStalledPort : 0;
    start_port(port);
    completions_before_stall_ = outstanding(port, true);
  } else {
    for (unsigned port = 0; port < ports_.size(); port++) {
      start_port(port);
      meter_.start(port, outstanding(port, false));
    }
  }
  wall_start_ = WallClock::now();
  cpu_start_ = std::clock();
  load_start_ = scheduler_.now();
}

// A load on several ports starts with that of its first connection.
void Benchmark::start_port(unsigned port) {
  for (size_t index = 0; index < workers_.size(); index++) {
    const Load& load = settings_.loads[index];
    if (settings_.connections[load.files[0].connections[0]].port != port) continue;
    for (u32 slot = 0; slot < load.iodepth; slot++, slots_running_++) {
      scheduler_.after(random_.below(settings_.think_time + 1), [this, index] { issue(index); });
    }
  }
  ports_[port].network().cable().impair({.loss = settings_.loss});
}

u64 Benchmark::outstanding(unsigned port, bool with_stalled) const {
  u64 sum = 0;
  for (const auto& each : settings_.connections) {
    sum += each.port == port && (with_stalled || !stalls_[each.load]) ? each.depth : 0;
  }
  return sum;
}

void Benchmark::pause_host() {
  ports_[0].network().set_silent(true);
  scheduler_.after(kBusyTime, [this] {
    if (finished_) return;
    meter_.start(0, outstanding(0, false));
    ports_[0].network().set_silent(false);
  });
}

void Benchmark::set_stalled(bool stalled) {
  if (settings_.stall == Stall::kBusy) return pause_host();
  stalled_ = stalled;
  if (settings_.stall == Stall::kSsd) rig_.ssds[0].set_hung(stalled);
  if (settings_.stall == Stall::kPause) ports_[kStalledPort].network().set_pausing(stalled);
  if (settings_.stall == Stall::kMac)
    rig_.macs[settings_.ports[kStalledPort].number].set_stalled(stalled);
  if (settings_.stall == Stall::kHost) ports_[0].network().set_silent(stalled);
  if (stalled) start_beside_stall();
}

// A stalled port has had the bridge to itself, which is the worst case for the other. That one
// starts when the stalled hosts have sent all that they can, and so hold all that they will.
void Benchmark::start_beside_stall() {
  scheduler_.after(kSettling, [this] {
    if (finished_) return;
    if (settings_.stalls_port()) {
      if (ports_[kStalledPort].network().has_backlog()) return start_beside_stall();
      start_port(0);
    }
    meter_.start(0, outstanding(0, false));
  });
}

void Benchmark::issue(size_t index) {
  if (finished_) return;
  if (meter_.finished()) {
    if (--slots_running_ == 0) finish();
    return;
  }
  if (settings_.fused_share > 0 && random_.chance(settings_.fused_share)) {
    return workers_[index].issue_pair([this, index] {
      fused_pairs_ += meter_.measuring();
      scheduler_.after(settings_.think_time, [this, index] { issue(index); });
    });
  }
  workers_[index].issue([this, index, issued = scheduler_.now()](size_t connection, bool read) {
    meter_.count_completion(connection, read, issued, scheduler_.now());
    if (completions_before_stall_ > 0 && --completions_before_stall_ == 0) set_stalled(true);
    if (meter_.finished() && stalled_) set_stalled(false);
    note_progress();
    scheduler_.after(settings_.think_time, [this, index] { issue(index); });
  });
}

// The wait for a low rate limit would take long in small steps.
Time Benchmark::longest_step(Time) const {
  bool is_limited = load_start_ != kNever && !settings_.is_beside_limit();
  return std::max(kBusyStep, is_limited ? settings_.limit_interval / 2 : 0);
}

void Benchmark::note_progress() {
  stall_warning_.start(kStallWarning + settings_.think_time + 2 * settings_.limit_interval);
  stall_limit_.start(stall_limit(settings_) + 2 * settings_.limit_interval);
}

std::string Benchmark::describe_waits() const {
  std::string text;
  size_t waiting = 0;
  for (const Hosts& hosts : ports_) {
    if (!hosts.network().resolved()) {
      return "no MAC address for " + describe_address(hosts.network().bridge_address());
    }
    for (const auto& queue : hosts.queues()) {
      std::string wait = queue->describe_wait();
      if (!wait.empty() && waiting++ < kWaitsListed) text += "\n  " + wait;
    }
  }
  size_t connections = associations_.size() + queues_.size();
  return format("%zu of %zu connections are waiting", waiting, connections) + text;
}

void Benchmark::abort(const std::string& error) {
  if (finished_) return;
  error_ = format("at %lu ns: %s", scheduler_.now() / kNanosecond, error.c_str());
  finish();
}

void Benchmark::finish() {
  finished_ = true;
  for (Hosts& hosts : ports_) hosts.network().halt();
  stall_warning_.stop();
  stall_limit_.stop();
  std::chrono::duration<double> elapsed = WallClock::now() - wall_start_;
  double cycles = (scheduler_.now() - load_start_) / kCycle;
  cycles_per_second_ = cycles / elapsed.count();
  cycles_per_cpu_second_ = cycles * CLOCKS_PER_SEC / (std::clock() - cpu_start_);
}

nlohmann::json Benchmark::progress() const {
  const char* phase = load_start_ == kNever ? "connecting"
                      : meter_.finished()   ? "draining"
                      : meter_.measuring()  ? "measuring"
                                            : "warming up";
  return {{"phase", phase}, {"measured", meter_.progress(scheduler_.now())}};
}

nlohmann::json Benchmark::take_result() {
  result_taken_ = finished_;
  return result();
}

nlohmann::json Benchmark::result() const {
  if (!finished_) return {{"error", "the benchmark is still running: " + describe_waits()}};
  if (!error_.empty()) return {{"error", error_}};

  nlohmann::json result = report_ports(0, ports_.size());
  result["fused_pairs"] = fused_pairs_;
  result["cycles_per_second"] = cycles_per_second_;
  result["cycles_per_cpu_second"] = cycles_per_cpu_second_;
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  result["peak_memory_bytes"] = usage.ru_maxrss * 1024;
  if (queues_.size() == 1 && settings_.loads[0].iodepth == 1 && !settings_.host_gbps) {
    nlohmann::json& inside = result["bridge_latency_us"];
    if (read_timer_) inside = read_timer_->report();
    inside["command_to_response"] =
        double(result["latency_us"]["mean"]) - 2.0 * Network::kOneWayDelay / kMicrosecond;
  }
  for (size_t port = 0; port < ports_.size(); port++) {
    nlohmann::json& entry = result["ports"][port] = report_ports(port, 1);
    entry["port"] = settings_.ports[port].number;
    entry["transport"] = kTransportNames[size_t(settings_.ports[port].transport)];
    entry["link_gbps"] = ports_[port].network().gbps();
  }
  for (const Load& load : settings_.loads) {
    nlohmann::json& entry = result["jobs"][load.job];
    if (!entry.is_null()) continue;
    entry = report(
        connections_where([&](size_t each) { return settings_.load_of(each).job == load.job; }));
  }
  return result;
}

std::vector<size_t> Benchmark::connections_where(
    const std::function<bool(size_t)>& condition) const {
  std::vector<size_t> chosen;
  for (size_t connection = 0; connection < queues_.size(); connection++) {
    if (condition(connection)) chosen.push_back(connection);
  }
  return chosen;
}

// They must have a common load.
double Benchmark::wire_limit(const std::vector<size_t>& connections) const {
  std::map<unsigned, size_t> by_port;
  for (size_t each : connections) by_port.try_emplace(settings_.connections[each].port, each);
  double sum = 0;
  for (auto [port, connection] : by_port) {
    const Load& load = settings_.load_of(connection);
    const IoQueue& queue = queues_[connection];
    double seconds = 0;
    for (u64 left = load.io_bytes, part; left > 0; left -= part) {
      part = std::min(left, queue.limits.max_transfer);
      seconds += 1 / queue.queue.wire_limit(part, load.read_share);
    }
    sum += ports_[port].network().gbps() / seconds / kFullGbps;
  }
  return sum;
}

nlohmann::json Benchmark::report(const std::vector<size_t>& connections) const {
  nlohmann::json figures = meter_.report(connections);
  figures.update({
      {"wire_limit_iops",
       settings_.common_load(connections) ? nlohmann::json(wire_limit(connections)) : nullptr},
      {"iodepth", settings_.connections[connections[0]].depth},
      {"connections_served",
       std::ranges::count_if(connections, [&](size_t each) { return queues_[each].has_served; })},
  });
  return figures;
}

nlohmann::json Benchmark::report_ports(size_t first, size_t count) const {
  Recoveries total;
  u64 pauses = 0, frames_lost = 0;
  for (size_t port = first; port < first + count; port++) {
    for (const auto& queue : ports_[port].queues()) total += queue->counters();
    pauses += ports_[port].network().pauses();
    frames_lost += ports_[port].network().frames_lost();
  }
  nlohmann::json figures = report(connections_where(
      [&](size_t each) { return settings_.connections[each].port - first < count; }));
  figures.update({
      {"retransmissions", {{"bridge", total.received_again}, {"hosts", total.sent_again}}},
      {"host_timeouts", total.timeouts},
      {"rnr_naks", total.rnr_naks},
      {"pauses", pauses},
      {"frames_lost", frames_lost},
  });
  return figures;
}
