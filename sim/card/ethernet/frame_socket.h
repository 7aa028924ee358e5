// A learning switch between one MAC and its peers: those of a unix socket, and any plugged in.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "ethernet/mac.h"
#include "ethernet/peer.h"

class FrameSocket {
 public:
  FrameSocket(const std::string& path, Mac& mac);

  void plug(std::unique_ptr<Peer> peer) { peers_.push_back(std::move(peer)); }
  void watch(Poller& poller) const;
  void serve(const Poller& poller);

 private:
  // Gives the wire one of this peer's frames, if a whole one is waiting.
  bool take_frame(Peer& peer);
  // `from` is null for the card. Returns whether the card should see the frame.
  bool forward(ByteView frame, const Peer* from);

  Listener listener_;
  Mac& mac_;
  std::list<std::unique_ptr<Peer>> peers_;
  std::map<MacAddress, const Peer*> stations_;  // Null stands for the card.
};
