// The virtual card: the Verilated RTL, its models, and the sockets that face the outside.
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "control.h"
#include "ethernet/frame_socket.h"

namespace {

volatile std::sig_atomic_t stop_requested = 0;

void serve(const Options& options, Scheduler& scheduler) {
  std::filesystem::create_directories(options.dir);
  Card card(options, scheduler);
  LockstepPacer lockstep(card);
  WallClockPacer wall_clock(card);
  Pacer& pacer = options.lockstep ? static_cast<Pacer&>(lockstep) : wall_clock;

  std::deque<FrameSocket> ports;
  for (int port = 0; port < card.ports(); port++) {
    ports.emplace_back(format("%s/port%d.sock", options.dir.c_str(), port), card.mac(port));
  }
  if (!options.tap.empty()) ports[options.tap_port].plug(std::make_unique<TapPeer>(options.tap));
  HostFunction host(card, pacer);
  VfioUserSocket vfio_user(options.dir + "/vfio-user.sock", host);
  GuestFabric* guest = card.guest_fabric();
  if (guest) guest->on_doorbell = std::bind_front(&VfioUserSocket::dma_write, &vfio_user);
  // Last, because its appearance tells clients that the card is ready.
  ControlSocket control(options.dir + "/card.sock", card, pacer, host);

  Poller poller;
  while (!stop_requested) {
    bool guest_waits = guest && guest->dma().fetching();
    u64 rest = pacer.run(control.deadline(), [&] { return control.wake_due(); });
    vfio_user.signal_interrupt();
    poller.clear();
    for (const FrameSocket& port : ports) port.watch(poller);
    for (const QemuSsd& ssd : card.qemu_ssds()) ssd.watch(poller);
    vfio_user.watch(poller);
    control.watch(poller);
    poller.wait(guest_waits ? 0 : rest);
    for (FrameSocket& port : ports) port.serve(poller);
    for (QemuSsd& ssd : card.qemu_ssds()) ssd.serve(poller);
    vfio_user.serve(poller);
    if (guest) guest->dma().flush_whole_entries();
    control.serve(poller);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Options options(argc, argv);
  for (int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { stop_requested = 1; });
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // The RTL's messages go there.
  Scheduler scheduler;
  try {
    serve(options, scheduler);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "virtual_card: at %lu ns: %s\n", scheduler.now() / kNanosecond,
                 error.what());
    return 1;
  }
  return 0;
}
