// What a reliable RDMA connection asks of the protocol above it.
#pragma once

#include <optional>

#include "base/base.h"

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
