#include "core.h"

Core::Core(const Options& options, Scheduler& scheduler, int number, std::deque<Mac>& macs,
           Pcap* pcap)
    : scheduler_(scheduler),
      rtl_(number ? "" : options.trace, options.seed + number, options.is_peer,
           options.identities[number]),
      host_(rtl_.host_pins()) {
  for (int port = 0; port < Rtl::kEthernetPorts; port++) {
    macs_.push_back(&macs.emplace_back(scheduler, macs.size(), options.link_gbps[port],
                                       rtl_.mac_pins(port), pcap));
  }
  if (options.is_peer) endpoint_ = std::make_unique<WideEndpoint>(scheduler, rtl_.endpoint_pins());
  host_.wstrb = 0xf;
  host_.bready = host_.rready = 1;
}

void Core::add_root_port(Switch& below) {
  int port = root_ports_.size();
  root_ports_.emplace_back(scheduler_, port, rtl_.root_port_pins(port), below);
}

void Core::drive() {
  host_.rst = reset_cycles_ > 0;
  if (!host_.rst) {
    for (Mac* mac : macs_) mac->drive();
    for (RootPort& port : root_ports_) port.drive();
    if (endpoint_) endpoint_->drive();
  }
  rtl_.settle(scheduler_.now());
}

void Core::sample() {
  was_raised_ = interrupt();
  if (host_.rst) return;
  quiet_cycles_ = models_busy() || !host_.idle ? 0 : std::min(quiet_cycles_ + 1, kQuietCycles);
  for (Mac* mac : macs_) mac->sample();
  for (RootPort& port : root_ports_) port.sample();
  if (endpoint_) endpoint_->sample();
}

void Core::end_cycle() {
  rtl_.check();
  if (host_.rst && --reset_cycles_ == 0) rtl_.check_assertions(true);
  interrupt_edges_ += !host_.rst && interrupt() && !was_raised_;
}

bool Core::models_busy() const {
  return std::ranges::any_of(macs_, &Mac::busy) ||
         std::ranges::any_of(root_ports_, &RootPort::busy) || (endpoint_ && endpoint_->busy());
}

void Core::set_down(bool down) {
  if (std::exchange(is_down_, down) == down) return;
  for (Mac* mac : macs_) down ? mac->lose_power() : mac->set_link(true);
  endpoint_->set_down(down);
  rtl_.check_assertions(false);
  reset_cycles_ = kResetCycles;
  wake();
}
