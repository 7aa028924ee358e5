// Serves the host function over the vfio-user protocol, to one client at a time.
#pragma once

#include "base/socket.h"
#include "host_function.h"

class VfioUserSocket {
 public:
  VfioUserSocket(const std::string& path, HostFunction& function)
      : listener_(path), function_(function) {}

  void watch(Poller& poller) const;
  void serve(const Poller& poller);
  // Sends the MSI if one is due. Call it before every sleep.
  void signal_interrupt();

 private:
  // The body of a reply. A request that is refused has none.
  using Reply = std::optional<Bytes>;

  bool accepts_input() const;
  bool take_message();
  Reply execute(u16 command, ByteView body);
  Reply access_region(bool write, ByteView body);
  Reply set_interrupts(ByteView body);
  void drop_client();

  Listener listener_;
  HostFunction& function_;
  std::optional<Connection> client_;
  std::optional<Descriptor> msi_event_;
};
