// A host's iWARP connection: an IwarpStream on a TcpConnection.
#pragma once

#include "initiator/iwarp/iwarp_stream.h"
#include "initiator/tcp/tcp.h"

class IwarpConnection : public RdmaConnection {
 public:
  IwarpConnection(Scheduler& scheduler, Network& network, RdmaUser& user, IpAddress address,
                  u16 port, u32 initial_sequence, bool crc);

  void open(ByteView private_data) override;
  void send(Bytes message) override { stream_.send(message); }
  double wire_cost(Operation operation, u32 bytes) const override;
  Recoveries counters() const override { return tcp_.counters(); }
  Flow& flow() override { return tcp_; }
  std::string name() const override { return tcp_.name(); }
  std::string describe_state() const override;

 private:
  TcpConnection tcp_;
  IwarpStream stream_;
};
