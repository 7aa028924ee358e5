// The cores with all their models, advanced one cycle at a time on one clock.
#pragma once

#include "bench/settings.h"
#include "core.h"
#include "initiator/workload.h"
#include "qemu/guest_fabric.h"
#include "qemu/qemu_ssd.h"
#include "ssd/ssd.h"

class Card {
 public:
  Card(const Options& options, Scheduler& scheduler);

  void tick();
  bool quiet() const;
  // Something has crossed the card's edge lately; a register read does not count.
  bool active() const { return now() < active_until_ || models_busy(); }
  // Since anything crossed an Ethernet or PCIe pin.
  Time silence() const { return now() - busy_at_; }
  // Passes over idle time, to `limit` or to just before the next event.
  void skip(Time limit);

  Time now() const { return scheduler_.now(); }
  bool has_events() const { return scheduler_.next_event() != kNever; }
  void set_now_us(u32 now_us);

  // A core that is down reads as all ones.
  u32 read(u32 address, size_t core = 0);
  void write(u32 address, u32 value, size_t core = 0);
  // Of any core.
  bool interrupt() const { return std::ranges::any_of(cores_, &Core::interrupt); }

  const Options& options() const { return options_; }
  Core& core(size_t number) { return cores_[number]; }
  // Throws std::invalid_argument.
  void set_core_down(size_t core, bool down);
  // Ethernet ports are numbered across the cores.
  int ports() const { return macs_.size(); }
  Mac& mac(int port) { return macs_[port]; }
  const std::deque<Ssd>& ssds() const { return ssds_; }
  std::deque<QemuSsd>& qemu_ssds() { return qemu_ssds_; }
  Ssd& ssd(size_t index) { return ssds_.at(index); }
  Media& media(size_t index) { return *media_.at(index); }
  // Peer mode has one of these two.
  Server* server() { return server_.get(); }
  GuestFabric* guest_fabric() { return guest_fabric_.get(); }
  // In root mode only.
  RootPort& root_port_of(size_t ssd) { return cores_[0].root_port(ssd % Rtl::kRootPorts); }
  // An SSD's link goes down, which resets it. Unless `held`, it comes back at once.
  void drop_link(size_t ssd, bool held);
  bool link_held(size_t ssd);
  void run_until(const std::function<bool()>& condition);
  // Takes the next number. Throws std::invalid_argument if no slot is empty.
  void plug_in_new_ssd();
  // A model has changed by itself, and the RTL may have to react.
  void wake() { std::ranges::for_each(cores_, &Core::wake); }
  void flush_capture();
  // Throws std::invalid_argument if this card cannot run it.
  void start_benchmark(BenchSettings settings);
  // Likewise.
  void start_soak();
  Workload* workload() const { return workload_.get(); }

 private:
  Switch& switch_of(size_t ssd) { return switches_[ssd % Rtl::kRootPorts]; }
  static size_t slot_of(size_t ssd) { return ssd / Rtl::kRootPorts; }
  Pcap* capture_for(int core);
  void add_media(int index);
  Endpoint& add_ssd(int index, u64 seed);
  bool models_busy() const;
  void begin_cycle();
  void end_cycle();
  void check_patience(unsigned cycles, const char* access, u32 address, const char* awaited) const;

  const Options& options_;
  Scheduler& scheduler_;
  std::deque<Pcap> captures_;
  std::vector<std::unique_ptr<Media>> media_;
  std::vector<PatternMedia*> patterns_;
  std::deque<Ssd> ssds_;
  std::deque<QemuSsd> qemu_ssds_;
  std::deque<Switch> switches_;
  std::deque<LoneEndpoint> lone_ssds_;
  std::deque<Mac> macs_;
  std::deque<Core> cores_;
  std::vector<Core*> running_;  // In this cycle.
  std::unique_ptr<Server> server_;
  std::unique_ptr<GuestFabric> guest_fabric_;
  std::unique_ptr<Workload> workload_;
  Time active_until_ = 0, busy_at_ = 0;
};
