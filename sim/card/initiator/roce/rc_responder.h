// The responder of a reliable-connection queue pair: it takes Sends, RDMA Writes and RDMA Reads in
// order, acknowledges every message, and answers Reads as fast as the link allows.
#pragma once

#include <deque>

#include "initiator/net/conduct.h"
#include "initiator/rdma.h"
#include "initiator/roce/roce_wire.h"

class RcResponder {
 public:
  // `round_trip` is the least time from a packet of ours to the peer's reaction.
  RcResponder(Scheduler& scheduler, RdmaUser& user, u32 path_mtu, Time round_trip)
      : scheduler_(scheduler), user_(user), path_mtu_(path_mtu), round_trip_(round_trip) {}

  void start(u32 psn, u8 read_depth);
  // Throws ProtocolError, also for a gap unless the network `has_lost` a frame.
  void receive(roce::Packet packet, bool has_lost);

  bool has_packet() const { return !responses_.empty(); }
  bool has_acknowledge() const { return has_packet() && responses_.front().data.empty(); }
  roce::Packet next_packet();

  u64 received_again() const { return received_again_; }
  std::string describe_state() const;

  Conduct conduct = Conduct::kProper;
  bool expects_stale = false;  // A Read request may arrive after its command has ended.

 private:
  // An acknowledgement, or all the responses to one Read request. They leave in PSN order.
  struct Response {
    u64 first, next, end;  // PSNs.
    roce::Aeth aeth;
    Bytes data = {};
  };
  struct Read {
    u64 first, never_sent, end;  // PSNs.
    RemoteRange range;
    Time answered = kNever;
  };

  void execute(roce::Packet packet);
  void execute_write(roce::Packet packet);
  void execute_read(const roce::Reth& reth);
  void repeat_read(u64 psn, const roce::Reth& reth);
  void answer_read(u64 psn, const roce::Reth& reth);
  void acknowledge(u64 psn, roce::AckKind kind, u8 value);
  void note_sent(u64 psn, u32 bytes);

  Scheduler& scheduler_;
  RdmaUser& user_;
  u32 path_mtu_;
  Time round_trip_;
  size_t read_depth_ = 0;

  u64 expected_ = 0, never_seen_ = 0, received_again_ = 0;
  u32 msn_ = 0;
  bool gap_reported_ = false;
  RemoteRange writing_{};   // What remains of an RDMA Write.
  std::deque<Read> reads_;  // The latest, up to the depth: only these can be repeated.
  std::deque<Response> responses_;
};
