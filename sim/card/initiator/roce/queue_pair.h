// A host's RoCEv2 reliable connection, as strict as a hardware NIC. It knows nothing of NVMe.
#pragma once

#include "initiator/roce/rc_requester.h"
#include "initiator/roce/rc_responder.h"
#include "initiator/roce/rdma_cm.h"

class QueuePair : public Flow, public RdmaConnection {
 public:
  // `starting_psn` is that of the bridge's first request.
  QueuePair(Scheduler& scheduler, Network& network, ConnectionManager& manager, RdmaUser& user,
            u32 qpn, u32 starting_psn, Time timeout);

  void open(ByteView private_data) override;
  void send(Bytes message) override;
  double wire_cost(Operation operation, u32 bytes) const override;
  Recoveries counters() const override;
  Flow& flow() override { return *this; }
  std::string name() const override {
    return format("%s QP %#x", describe_address(address).c_str(), id);
  }
  std::string describe_state() const override;

  bool has_packet() const override { return requester_.has_packet() || responder_.has_packet(); }
  Bytes next_packet() override;
  void receive(ByteView packet) override;
  void hang_up() override;

 private:
  Network& network_;
  ConnectionManager& manager_;
  RdmaUser& user_;
  u32 starting_psn_, path_mtu_;
  std::optional<u32> remote_qpn_;
  std::optional<u16> remote_port_;
  RcRequester requester_;
  RcResponder responder_;
  bool requested_last_ = false;
};
