// One bridge_core, with the models on its pins.
#pragma once

#include "options.h"
#include "rtl.h"

class Core {
 public:
  // It adds its own MACs to `macs`. It is in reset until its first cycles have passed.
  Core(const Options& options, Scheduler& scheduler, int number, std::deque<Mac>& macs, Pcap* pcap);

  static constexpr int kResetCycles = 32;

  // A cycle is drive(), sample(), rise() and end_cycle(). Only rise() may run on another thread.
  void drive();
  void sample();
  void rise() { rtl_.rise(); }
  void end_cycle();

  bool models_busy() const;
  // Only an event, a frame, a register access or a change of now_us can make more work.
  bool quiet() const { return quiet_cycles_ >= kQuietCycles && !models_busy(); }
  void wake() { quiet_cycles_ = 0; }

  // A core that is down has no link, and comes back with nothing of its state. Peer mode only.
  void set_down(bool down);
  bool is_down() const { return is_down_; }

  HostPins& host() { return host_; }
  bool interrupt() const { return host_.irq && !is_down_; }
  // How often the interrupt has risen.
  u64 interrupt_edges() const { return interrupt_edges_; }

  void add_root_port(Subtree& below);
  RootPort& root_port(size_t port) { return root_ports_[port]; }
  WideEndpoint* endpoint() { return endpoint_.get(); }

 private:
  static constexpr unsigned kQuietCycles = 16;

  Scheduler& scheduler_;
  Rtl rtl_;
  HostPins host_;
  std::vector<Mac*> macs_;
  std::deque<RootPort> root_ports_;
  std::unique_ptr<WideEndpoint> endpoint_;
  int reset_cycles_ = kResetCycles;
  unsigned quiet_cycles_ = 0;
  bool is_down_ = false, was_raised_ = false;
  u64 interrupt_edges_ = 0;
};
