// The seam between a reliable RDMA connection, RoCEv2 or iWARP, and the protocol above it.
#pragma once

#include <optional>

#include "base/scheduler.h"
#include "initiator/net/recoveries.h"

class Flow;

struct RemoteRange {
  u32 key;
  u64 address;
  u32 length;
};

// Each function refuses an access that the key does not permit.
class RdmaUser {
 public:
  virtual ~RdmaUser() = default;

  virtual void accepted(ByteView private_data) = 0;
  // The oldest message that was still unacknowledged has arrived.
  virtual void message_acknowledged() = 0;
  virtual void receive_message(ByteView message, std::optional<u32> invalidated_key) = 0;
  virtual void write_memory(u32 key, u64 address, ByteView bytes) = 0;
  virtual Bytes read_memory(const RemoteRange& range) = 0;
  // These bytes of an RDMA Read have left, for the first time.
  virtual void memory_sent(const RemoteRange& range) = 0;
};

class RdmaConnection {
 public:
  enum class Operation { kSend, kSendWithInvalidate, kWrite, kReadRequest, kReadResponse };

  virtual ~RdmaConnection() = default;

  virtual void open(ByteView private_data) = 0;
  virtual void send(Bytes message) = 0;
  // The time that an operation with this much payload takes at 100 Gb/s, in full packets.
  virtual double wire_cost(Operation operation, u32 bytes) const = 0;
  virtual Recoveries counters() const = 0;
  virtual Flow& flow() = 0;
  virtual std::string name() const = 0;
  virtual std::string describe_state() const = 0;
};
