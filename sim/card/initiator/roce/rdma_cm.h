// A host's QP 1: the active side of the connection manager (IBTA volume 1, chapter 12) with RDMA
// CM's IP addressing (annex A11).
#pragma once

#include <set>

#include "initiator/net/network.h"
#include "initiator/roce/roce_wire.h"

class ConnectionManager : public Flow {
 public:
  // What a mlx5 NIC offers.
  static constexpr u8 kResponderResources = 16;

  // A starting PSN is the first that its sender expects to receive.
  struct Reply {
    u32 qpn, starting_psn;
    u8 initiator_depth, rnr_retry_count;
    ByteView private_data;
  };
  struct Request {
    Flow* queue_pair;
    u32 starting_psn, path_mtu;
    u8 retry_count;
    Bytes private_data;
    std::function<void(const Reply&)> accepted;
  };

  ConnectionManager(Network& network, IpAddress address);

  void connect(Request request);
  void disconnect(const Flow& queue_pair);

  bool has_packet() const override { return !to_send_.empty(); }
  Bytes next_packet() override;
  void receive(ByteView packet) override;

 private:
  struct Connection {
    Request request;
    Bytes reply = {};
    bool leaving = false, ended = false;
  };

  u64 transaction_id(u32 comm_id) const { return u64(address) << 32 | comm_id; }
  u32 comm_id_of(const Flow& queue_pair) const { return queue_pair.id << 8 | u8(address); }
  void send(u16 attribute, u64 transaction, ByteView message);
  void repeat(u16 attribute, u32 comm_id, Bytes message, unsigned retries);
  void send_disconnect(u32 comm_id);
  void end(u32 comm_id, const std::string& why);
  void receive_reply(u32 comm_id, ByteView message);
  void check(bool condition, const std::string& problem, ByteView message) const;

  Network& network_;
  std::map<u32, Connection> connections_;  // By our communication ID.
  std::set<u32> remote_qpns_;
  std::deque<roce::Packet> to_send_;
  u32 next_psn_ = 0;
};
