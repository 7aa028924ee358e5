// A learning switch between one MAC and the peers of a unix socket. Each frame is preceded by its
// length as four big-endian bytes, as QEMU's `-netdev stream` does it.
#pragma once

#include <list>
#include <map>

#include "base/socket.h"
#include "ethernet/mac.h"

class FrameSocket {
 public:
  FrameSocket(const std::string& path, Mac& mac);

  void watch(Poller& poller) const;
  void serve(const Poller& poller);

 private:
  // Gives the wire one of this peer's frames, if a whole one is waiting.
  bool take_frame(Connection& peer);
  // `from` is null for the card. Returns whether the card should see the frame.
  bool forward(ByteView frame, const Connection* from);

  Listener listener_;
  Mac& mac_;
  std::list<Connection> peers_;
  std::map<MacAddress, const Connection*> stations_;  // Null stands for the card.
};
