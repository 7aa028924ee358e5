// QEMU's qtest protocol: a line for each access to its machine, answered in order.
#pragma once

#include <deque>
#include <functional>

#include "base/socket.h"

class Qtest {
 public:
  using Done = std::function<void(u32 value)>;

  Qtest(std::string name, Connection& connection)
      : name_(std::move(name)), connection_(connection) {}

  void read(u64 address, Done done);
  void write(u64 address, u32 value, Done done = {});
  void write_port(u16 port, u32 value);
  bool waiting() const { return !open_.empty(); }

  void watch(Poller& poller) const { connection_.watch(poller, true); }
  // Stops the run if QEMU has ended.
  void serve(const Poller& poller);

 private:
  void send(const std::string& line, Done done);

  std::string name_;
  Connection& connection_;
  std::deque<Done> open_;
};
