// The active side of MPA, DDP and RDMAP on a byte stream, as strict as a hardware NIC. It knows
// nothing of TCP or NVMe. Positions in the stream count from its first byte.
#pragma once

#include <deque>

#include "initiator/iwarp/iwarp_wire.h"
#include "initiator/rdma.h"

class IwarpStream {
 public:
  // The IRD on offer. Linux's 128 would never hold back a queue of 128 entries.
  static constexpr u16 kReadDepth = 16;

  // `round_trip` is the least time from a byte of ours to the peer's reaction.
  IwarpStream(Scheduler& scheduler, RdmaUser& user, bool crc, Time round_trip,
              std::function<void(ByteView)> output)
      : scheduler_(scheduler),
        user_(user),
        crc_(crc),
        round_trip_(round_trip),
        output_(std::move(output)) {}

  void request(ByteView private_data, u32 mss);
  void send(ByteView message);
  // Throws ProtocolError.
  void receive(ByteView bytes);
  bool is_inside_fpdu() const { return input_.size() > 0; }
  // Our bytes below `position` have left, or have arrived.
  void sent(u64 position);
  void acknowledged(u64 position);

  std::string describe_state() const;

  bool withholds = false;  // It answers no Read Request.

 private:
  // One FPDU of a Read Response that has yet to leave.
  struct Unsent {
    u64 end;
    RemoteRange range;
    bool last;
  };

  void put(ByteView bytes);
  void check(bool condition, const char* problem) const;
  // Both return the bytes that they took, or zero if they need more.
  size_t take_reply();
  size_t take_fpdu();
  void receive_segment(ByteView ulpdu);
  void receive_write(const iwarp::TaggedHeader& header, ByteView payload);
  void receive_send(const iwarp::UntaggedHeader& header, ByteView payload);
  void receive_read_request(const iwarp::UntaggedHeader& header, ByteView payload);
  void answer_read(const iwarp::ReadRequest& read);

  Scheduler& scheduler_;
  RdmaUser& user_;
  bool crc_;
  Time round_trip_;
  std::function<void(ByteView)> output_;
  u32 mss_ = 0;
  size_t ord_ = 0;  // The peer's. Zero until its reply.

  u64 queued_ = 0;
  u32 next_msn_ = 1;
  std::deque<u64> send_ends_;  // Of the Sends that are not yet acknowledged.
  std::deque<Unsent> unsent_;
  size_t reads_ = 0;           // That the peer cannot yet know to be complete.
  std::deque<Time> answered_;  // When the last byte left, for those of them that have.

  ByteQueue input_;
  u64 taken_ = 0;
  u32 send_msn_ = 1, read_msn_ = 1;  // Those that we expect.
  std::optional<u8> unfinished_;     // The opcode of a message that lacks its last segment.
  u32 write_stag_ = 0;
  u64 write_offset_ = 0;
  Bytes message_;
};
