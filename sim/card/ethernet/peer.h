// What can be plugged into the switch of a port.
#pragma once

#include "base/socket.h"

class Peer {
 public:
  virtual ~Peer() = default;
  virtual void watch(Poller& poller) const = 0;
  // Moves what can be moved without waiting. Nothing is read while a frame is waiting.
  virtual void transfer(const Poller& poller) = 0;
  virtual std::optional<Bytes> take_frame() = 0;
  // A peer that cannot take the frame loses it, as behind a real switch.
  virtual void send(ByteView frame) = 0;
  // No more frames will come.
  virtual bool gone() const = 0;
};

// Each frame is preceded by its length as four big-endian bytes, as in QEMU's `-netdev stream`.
class StreamPeer : public Peer {
 public:
  explicit StreamPeer(Connection connection) : connection_(std::move(connection)) {}
  void watch(Poller& poller) const override { connection_.watch(poller, !has_frame()); }
  void transfer(const Poller& poller) override { connection_.transfer(poller, !has_frame()); }
  std::optional<Bytes> take_frame() override;
  void send(ByteView frame) override;
  bool gone() const override { return out_of_step_ || (connection_.ended() && !has_frame()); }

 private:
  std::optional<size_t> next_length() const;
  bool has_frame() const;

  Connection connection_;
  bool out_of_step_ = false;
};

// A TAP device of this kernel. One that does not exist is made, and lasts as long as the peer.
class TapPeer : public Peer {
 public:
  explicit TapPeer(const std::string& name);
  void watch(Poller& poller) const override;
  void transfer(const Poller& poller) override;
  std::optional<Bytes> take_frame() override { return std::exchange(waiting_, std::nullopt); }
  void send(ByteView frame) override;
  bool gone() const override { return deleted_; }

 private:
  Descriptor device_;
  std::optional<Bytes> waiting_;
  bool deleted_ = false;
};
