// The card's control socket: register access, time, the interrupt and JSON commands.
#pragma once

#include <list>

#include "base/socket.h"
#include "host_function.h"

class ControlSocket {
 public:
  ControlSocket(const std::string& path, Card& card, Pacer& pacer, const HostFunction& host)
      : listener_(path), card_(card), pacer_(pacer), host_(host) {}

  void watch(Poller& poller) const;
  void serve(const Poller& poller);

  // The earliest time at which a client's SLEEP or WAIT_IRQ runs out.
  std::optional<u64> deadline() const;
  // A WAIT_IRQ can be answered.
  bool wake_due() const;

 private:
  enum Op : u32 { kRead = 1, kWrite, kNow, kSleep, kWaitIrq, kCommand };
  struct Request {
    Op op;
    u32 address, count, core;
    size_t payload_bytes() const;
    const char* problem(size_t cores) const;
  };
  struct Client {
    Connection connection;
    std::optional<Op> waiting = {};
    u64 deadline = 0;
    bool broken = false;
    bool accepts_input() const;
  };

  u32 wake_reasons() const;
  void finish_wait(Client& client);
  bool take_request(Client& client);
  void execute(Client& client, const Request& request, ByteView payload);
  nlohmann::json run_command(ByteView text);

  Listener listener_;
  Card& card_;
  Pacer& pacer_;
  const HostFunction& host_;
  std::list<Client> clients_;
};
