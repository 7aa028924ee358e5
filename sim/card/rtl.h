// The Verilated card_top behind plain pins. Only rtl.cc sees generated code, so a change to the
// RTL recompiles no model.
#pragma once

#include <memory>

#include "ethernet/mac.h"
#include "identity.h"
#include "pcie/root_port.h"
#include "pcie/wide_endpoint.h"

struct HostPins {
  u8 &rst, &awvalid, &wvalid, &wstrb, &bready, &arvalid, &rready;
  u32 &now_us, &awaddr, &wdata, &araddr;
  const u8 &idle, &irq, &awready, &wready, &bvalid, &bresp, &arready, &rvalid, &rresp;
  const u32& rdata;
};

class Rtl {
 public:
  static constexpr int kEthernetPorts = 2, kRootPorts = 2;
  static bool can_trace();

  // An empty path asks for no waveforms.
  Rtl(const std::string& trace_path, u64 seed, bool is_peer, const Identity& identity);
  ~Rtl();

  // They are off at first, since the state is random until a reset has passed.
  void check_assertions(bool on);

  HostPins host_pins();
  MacPins mac_pins(int port);
  RootPortPins root_port_pins(int port);
  WideEndpointPins endpoint_pins();

  // A cycle: set the inputs, settle(), read the outputs, rise().
  void settle(Time now);
  void rise();
  // Throws if an assertion has failed.
  void check() const;

 private:
  struct State;
  void evaluate(bool clock);
  std::unique_ptr<State> state_;
};
