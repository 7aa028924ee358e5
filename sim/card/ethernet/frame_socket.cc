#include "ethernet/frame_socket.h"

#include <cstdio>

namespace {

// Longer than the time between two calls of serve(), so that a busy peer fills the wire.
constexpr Time kMaxBacklog = 128 * kCycle;
// A peer that stops reading loses frames beyond this, as behind a real switch.
constexpr size_t kMaxUnsent = 16 << 20;
constexpr size_t kMaxLength = 65535;
constexpr size_t kMaxStations = 4096;

size_t next_length(const Connection& peer) { return load<Be32>(peer.input().view()); }

bool has_frame(const Connection& peer) {
  return peer.input().size() >= sizeof(Be32) &&
         peer.input().size() - sizeof(Be32) >= next_length(peer);
}

bool out_of_step(const Connection& peer) {
  return peer.input().size() >= sizeof(Be32) && next_length(peer) > kMaxLength;
}

}  // namespace

FrameSocket::FrameSocket(const std::string& path, Mac& mac) : listener_(path), mac_(mac) {
  mac.attach([this](const Bytes& frame, Time) { forward(frame, nullptr); });
}

void FrameSocket::watch(Poller& poller) const {
  listener_.watch(poller);
  for (const Connection& peer : peers_) peer.watch(poller, !has_frame(peer));
}

void FrameSocket::serve(const Poller& poller) {
  if (auto peer = listener_.accept(poller)) peers_.push_back(std::move(*peer));
  for (Connection& peer : peers_) peer.transfer(poller, !has_frame(peer));

  for (size_t empty = 0; empty < peers_.size() && mac_.backlog() < kMaxBacklog;) {
    empty = take_frame(peers_.front()) ? 0 : empty + 1;
    peers_.splice(peers_.end(), peers_, peers_.begin());
  }

  peers_.remove_if([&](const Connection& peer) {
    if (out_of_step(peer)) {
      std::fprintf(stderr, "virtual_card: dropping a port's peer: frame length %zu exceeds %zu\n",
                   next_length(peer), kMaxLength);
    } else if (!peer.ended() || has_frame(peer)) {
      return false;
    }
    std::erase_if(stations_, [&](const auto& station) { return station.second == &peer; });
    return true;
  });
}

bool FrameSocket::take_frame(Connection& peer) {
  if (out_of_step(peer) || !has_frame(peer)) return false;
  ByteView frame = peer.input().view().subspan(sizeof(Be32), next_length(peer));
  if (frame.size() < sizeof(EthernetHeader) || forward(frame, &peer)) mac_.receive(copy_of(frame));
  peer.input().pop(sizeof(Be32) + frame.size());
  return true;
}

bool FrameSocket::forward(ByteView frame, const Connection* from) {
  auto header = load<EthernetHeader>(frame);
  if (stations_.size() >= kMaxStations) stations_.clear();
  bool group_source = header.source[0] & 1;
  if (!group_source) stations_[header.source] = from;

  auto station = stations_.find(header.destination);
  bool flood = station == stations_.end();
  for (Connection& peer : peers_) {
    if (&peer == from || !(flood || station->second == &peer)) continue;
    if (peer.unsent() > kMaxUnsent) continue;
    peer.send(bytes_of(Be32(frame.size())));
    peer.send(frame);
    peer.flush();
  }
  return flood || station->second == nullptr;
}
