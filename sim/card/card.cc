#include "card.h"

#include "bench/benchmark.h"
#include "soak/soak.h"

namespace {

constexpr unsigned kAccessLimit = 200'000;  // Cycles.
constexpr Time kActiveTail = 2 * kMicrosecond;

void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

}  // namespace

Card::Card(const Options& options, Scheduler& scheduler)
    : options_(options), scheduler_(scheduler) {
  std::vector<WideEndpoint*> endpoints;
  for (int core = 0; core < options.cores; core++) {
    endpoints.push_back(
        cores_.emplace_back(options, scheduler, core, macs_, capture_for(core)).endpoint());
  }
  Random seeds(~options.seed);
  std::vector<Endpoint*> ssds;
  for (int index = 0; index < options.ssds; index++) {
    options.ssds_in_guest ? add_media(index) : ssds.push_back(&add_ssd(index, seeds.next()));
  }
  if (options.ssds_in_guest) {
    guest_fabric_ = std::make_unique<GuestFabric>(scheduler, *endpoints[0]);
  } else if (options.is_peer) {
    server_ =
        std::make_unique<Server>(scheduler, endpoints, ssds, options.topology, options.tlp_bytes);
  }
  for (int port = 0; port < Rtl::kRootPorts && !options.is_peer; port++) {
    if (!options.has_switches) {
      cores_[0].add_root_port(lone_ssds_.emplace_back(*ssds[port]));
      continue;
    }
    std::vector<Endpoint*> below;
    for (int i = port; i < options.ssds; i += Rtl::kRootPorts) below.push_back(ssds[i]);
    switches_.emplace_back(scheduler, format("switch %d", port), options.root_lanes, below);
    cores_[0].add_root_port(switches_.back());
  }
  for (int cycle = 0; cycle < Core::kResetCycles; cycle++) tick();
  active_until_ = busy_at_ = 0;
}

// A name with %d gives each core a file of its own.
Pcap* Card::capture_for(int core) {
  std::string path = options_.pcap;
  if (path.empty()) return nullptr;
  size_t mark = path.find("%d");
  if (mark != path.npos) path.replace(mark, 2, std::to_string(core));
  return mark != path.npos || core == 0 ? &captures_.emplace_back(path) : &captures_[0];
}

void Card::set_core_down(size_t core, bool down) {
  require(server_ != nullptr, "only a core in peer mode, with modelled SSDs, can fail");
  require(core < cores_.size(), "there is no such core");
  cores_[core].set_down(down);
  for (int cycle = 0; cycle < Core::kResetCycles; cycle++) tick();
}

void Card::add_media(int index) {
  if (options_.memory) {
    auto pattern = std::make_unique<PatternMedia>(index, options_.ssd_size);
    patterns_.push_back(pattern.get());
    media_.push_back(std::move(pattern));
  } else {
    media_.push_back(std::make_unique<FileMedia>(
        format("%s/ssd%d.img", options_.dir.c_str(), index), options_.ssd_size));
  }
}

Endpoint& Card::add_ssd(int index, u64 seed) {
  add_media(index);
  if (!options_.qemu.empty()) {
    return qemu_ssds_.emplace_back(scheduler_, index, options_.qemu, options_.dir, *media_.back(),
                                   options_.block_size);
  }
  Ssd& ssd = ssds_.emplace_back(scheduler_, index, options_.profile, *media_.back(),
                                options_.block_size, seed);
  // It runs on while the core is reset, and the server may block it.
  if (options_.is_peer) ssd.survive_refusals();
  return ssd;
}

void Card::plug_in_new_ssd() {
  size_t index = ssds_.size();
  if (!options_.has_switches || index >= std::min<size_t>(options_.ssds + Rtl::kRootPorts,
                                                          Rtl::kRootPorts * Switch::kMaxPorts)) {
    throw std::invalid_argument("no slot is empty");
  }
  Endpoint& ssd = add_ssd(index, Random(options_.seed + index).next());
  server_ ? server_->attach(index, ssd) : switch_of(index).attach(slot_of(index), ssd);
}

void Card::drop_link(size_t ssd, bool held) {
  if (!options_.has_switches) return root_port_of(ssd).drop_link(held);
  server_ ? server_->drop_link(ssd, held) : switch_of(ssd).drop_link(slot_of(ssd), held);
}

bool Card::link_held(size_t ssd) {
  if (!options_.has_switches) return root_port_of(ssd).link_held();
  return server_ ? server_->link_held(ssd) : switch_of(ssd).link_held(slot_of(ssd));
}

void Card::run_until(const std::function<bool()>& condition) {
  while (!condition()) {
    if (quiet()) skip(now() + kActiveTail);
    tick();
  }
}

bool Card::quiet() const {
  return std::ranges::all_of(cores_,
                             [](const Core& core) { return core.is_down() || core.quiet(); });
}

bool Card::models_busy() const {
  return std::ranges::any_of(
      cores_, [](const Core& core) { return !core.is_down() && core.models_busy(); });
}

void Card::tick() {
  begin_cycle();
  end_cycle();
}

void Card::begin_cycle() {
  try {
    scheduler_.run_until(now() + kCycle);
  } catch (const ProtocolError& error) {
    workload_->abort(error.what());
    // The event cut the step short; finish it, to stay on the clock's grid.
    scheduler_.run_until((now() + kCycle - 1) / kCycle * kCycle);
  }
  // Beside others, a core passes over its idle cycles as the whole card does in skip().
  running_.clear();
  for (Core& core : cores_) {
    if (!core.is_down() && (cores_.size() == 1 || !core.quiet())) running_.push_back(&core);
  }
  for (Core* core : running_) core->drive();
}

void Card::end_cycle() {
  if (models_busy()) active_until_ = (busy_at_ = now()) + kActiveTail;
  for (Core* core : running_) core->sample();
  if (options_.threads > 1 && running_.size() > 1) {
#pragma omp parallel for num_threads(options_.threads)
    for (Core* core : running_) core->rise();
  } else {
    for (Core* core : running_) core->rise();
  }
  for (Core* core : running_) core->end_cycle();
}

void Card::skip(Time limit) {
  Time target = std::min(limit, scheduler_.next_event());
  if (target > now() + kCycle) scheduler_.run_until((target - 1) / kCycle * kCycle);
  // The event may change a pin, such as link_up, to which the RTL needs time to react.
  if (scheduler_.next_event() <= now() + kCycle) cores_[0].wake();
}

void Card::set_now_us(u32 now_us) {
  for (Core& core : cores_) {
    if (std::exchange(core.host().now_us, now_us) != now_us) core.wake();
  }
}

void Card::check_patience(unsigned cycles, const char* access, u32 address,
                          const char* awaited) const {
  if (cycles < kAccessLimit) return;
  fail("AXI-Lite %s of %#x: no %s in %u cycles", access, address, awaited, kAccessLimit);
}

u32 Card::read(u32 address, size_t number) {
  Core& core = cores_[number];
  if (core.is_down()) return ~0u;
  HostPins& host = core.host();
  host.araddr = address;
  host.arvalid = 1;
  for (unsigned cycles = 0;; cycles++) {
    check_patience(cycles, "read", address, host.arvalid ? "arready" : "rvalid");
    if (cores_.size() > 1) core.wake();
    begin_cycle();
    bool accepted = host.arready, answered = host.rvalid;
    u32 data = host.rdata, response = host.rresp;
    end_cycle();
    if (answered && host.arvalid) fail("AXI-Lite read of %#x: rvalid before arready", address);
    if (answered && response) fail("AXI-Lite read of %#x: rresp is %u", address, response);
    if (answered) return data;
    if (accepted) host.arvalid = 0;
  }
}

void Card::write(u32 address, u32 value, size_t number) {
  Core& core = cores_[number];
  if (core.is_down()) return;
  HostPins& host = core.host();
  host.awaddr = address;
  host.wdata = value;
  host.awvalid = host.wvalid = 1;
  for (unsigned cycles = 0;; cycles++) {
    bool offering = host.awvalid || host.wvalid;
    check_patience(cycles, "write", address, offering ? "awready and wready" : "bvalid");
    core.wake();
    begin_cycle();
    bool address_taken = host.awready, data_taken = host.wready, answered = host.bvalid;
    u32 response = host.bresp;
    end_cycle();
    if (answered && offering) fail("AXI-Lite write of %#x: bvalid before the handshakes", address);
    if (answered && response) fail("AXI-Lite write of %#x: bresp is %u", address, response);
    if (answered) break;
    if (address_taken) host.awvalid = 0;
    if (data_taken) host.wvalid = 0;
  }
  core.wake();
  active_until_ = now() + kActiveTail;
}

void Card::flush_capture() {
  for (Pcap& capture : captures_) capture.flush();
}

void Card::start_benchmark(BenchSettings settings) {
  require(!workload_, "a card runs only one benchmark");
  require(options_.lockstep, "a benchmark needs --lockstep");
  require(settings.null || options_.memory, "a benchmark on SSDs needs --memory");
  require(settings.null || settings.subsystems.size() <= patterns_.size(),
          "there are more subsystems than SSDs");
  require(settings.stall != Stall::kSsd || !ssds_.empty(), "only a modelled SSD can hang");
  require(
      std::ranges::all_of(settings.ports, [&](const auto& port) { return port.number < ports(); }),
      "there is no such port");
  Core& first = cores_[0];
  TlpWatcher& watcher = first.endpoint() ? first.endpoint()->on_tlp : first.root_port(0).on_tlp;
  Benchmark::Rig rig{scheduler_, macs_, watcher, ssds_, patterns_};
  workload_ = std::make_unique<Benchmark>(rig, std::move(settings), options_.seed);
}

void Card::start_soak() {
  require(!workload_, "a card runs only one benchmark or soak");
  require(options_.lockstep && options_.memory && options_.block_size == kSector,
          "a soak needs --lockstep, --memory and blocks of 512 bytes");
  workload_ = std::make_unique<Soak>(scheduler_, macs_, patterns_, options_.seed);
}
