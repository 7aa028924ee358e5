#include "ethernet/frame_socket.h"

namespace {

// Longer than the time between two calls of serve(), so that a busy peer fills the wire.
constexpr Time kMaxBacklog = 128 * kCycle;
constexpr size_t kMaxStations = 4096;

}  // namespace

FrameSocket::FrameSocket(const std::string& path, Mac& mac) : listener_(path), mac_(mac) {
  mac.attach([this](const Bytes& frame, Time) { forward(frame, nullptr); });
}

void FrameSocket::watch(Poller& poller) const {
  listener_.watch(poller);
  for (const auto& peer : peers_) peer->watch(poller);
}

void FrameSocket::serve(const Poller& poller) {
  if (auto peer = listener_.accept(poller)) plug(std::make_unique<StreamPeer>(std::move(*peer)));
  for (auto& peer : peers_) peer->transfer(poller);

  for (size_t empty = 0; empty < peers_.size() && mac_.backlog() < kMaxBacklog;) {
    empty = take_frame(*peers_.front()) ? 0 : empty + 1;
    peers_.splice(peers_.end(), peers_, peers_.begin());
  }

  peers_.remove_if([&](const auto& peer) {
    if (!peer->gone()) return false;
    std::erase_if(stations_, [&](const auto& station) { return station.second == peer.get(); });
    return true;
  });
}

bool FrameSocket::take_frame(Peer& peer) {
  auto frame = peer.take_frame();
  if (!frame) return false;
  if (frame->size() < sizeof(EthernetHeader) || forward(*frame, &peer)) {
    mac_.receive(std::move(*frame));
  }
  return true;
}

bool FrameSocket::forward(ByteView frame, const Peer* from) {
  auto header = load<EthernetHeader>(frame);
  if (stations_.size() >= kMaxStations) stations_.clear();
  bool group_source = header.source[0] & 1;
  if (!group_source) stations_[header.source] = from;

  auto station = stations_.find(header.destination);
  bool flood = station == stations_.end();
  for (auto& peer : peers_) {
    if (peer.get() != from && (flood || station->second == peer.get())) peer->send(frame);
  }
  return flood || station->second == nullptr;
}
