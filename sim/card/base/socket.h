// Unix stream sockets that never block the simulation.
#pragma once

#include <poll.h>

#include <optional>

#include "base/base.h"

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();
  int get() const { return fd_; }

 private:
  int fd_;
};

// One round of poll(): sockets add themselves, then ask what became ready.
class Poller {
 public:
  void clear() { watched_.clear(); }
  void add(int fd, short events) { watched_.push_back({fd, events, 0}); }
  // Returns early for a signal.
  void wait(u64 timeout_ns);
  bool ready(int fd) const;

 private:
  std::vector<pollfd> watched_;
};

class Connection {
 public:
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  void watch(Poller& poller, bool want_input) const;
  // Moves what the socket can take or give right now.
  void transfer(const Poller& poller, bool want_input);
  void send(ByteView bytes) { output_.push(bytes); }
  void flush();
  // Descriptors that the peer sends are closed unseen, unless this has been called.
  void accept_descriptors() { accepts_descriptors_ = true; }
  // The latest to arrive.
  std::vector<Descriptor>& descriptors() { return descriptors_; }

  ByteQueue& input() { return input_; }
  const ByteQueue& input() const { return input_; }
  size_t unsent() const { return output_.size(); }
  // The peer sends no more. What it sent before is still in input().
  bool ended() const { return ended_; }

 private:
  ssize_t receive(std::span<u8> buffer);

  Descriptor socket_;
  ByteQueue input_, output_;
  std::vector<Descriptor> descriptors_;
  bool ended_ = false, accepts_descriptors_ = false;
};

// Listens at `path` for its lifetime. Replaces a stale socket, but never a live one.
class Listener {
 public:
  explicit Listener(std::string path);
  ~Listener();
  void watch(Poller& poller) const { poller.add(socket_.get(), POLLIN); }
  std::optional<Connection> accept(const Poller& poller);

 private:
  std::string path_;
  Descriptor socket_;
};
