// Runs the idle RTL, so that the compiler can count its branches. Even under load, most of the
// design is idle in any one cycle, and a profile of real traffic is no better.
#include <Vcard_top.h>

int main() {
  constexpr int kResetCycles = 32, kCycles = 60'000;
  VerilatedContext context;
  Vcard_top top{&context};
  for (auto* pins :
       {top.eth_link_up_i.data(), top.eth_tx_ready_i.data(), top.pcie_link_up_i.data()}) {
    pins[0] = pins[1] = 1;
  }
  top.wired_ports_i = 2;
  for (int cycle = 0; cycle < kCycles; cycle++) {
    top.rst_i = cycle < kResetCycles;
    context.assertOn(!top.rst_i);
    for (bool clock : {false, true}) {
      top.clk_i = clock;
      top.eval();
    }
  }
}
