// The RDMA transport of a host queue: capsules, inline data, keyed SGLs and their invalidation.
#pragma once

#include <memory>

#include "initiator/nvme/host_queue.h"
#include "initiator/rdma.h"

class NvmeRdmaQueue : public HostQueue, private RdmaUser {
 public:
  using MakeConnection = std::function<std::unique_ptr<RdmaConnection>(RdmaUser&)>;

  NvmeRdmaQueue(const MakeConnection& make, u64 seed) : connection_(make(*this)), random_(seed) {}

  bool can_use(u32 sgls) const override;
  double wire_limit(u32 io_bytes, double read_share) const override;
  Recoveries counters() const override { return connection_->counters(); }
  Flow& flow() override { return connection_->flow(); }

 private:
  // A command's memory, which is registered until the response invalidates its key.
  struct Region {
    u16 cid;
    u64 address;
  };
  struct Capsule {
    u16 cid;
    u32 inline_bytes;
  };

  void connect() override;
  void send_command(Outstanding& command) override;
  std::string name() const override { return connection_->name(); }
  std::string describe_transport() const override { return connection_->describe_state(); }

  void accepted(ByteView private_data) override;
  void message_acknowledged() override;
  void receive_message(ByteView message, std::optional<u32> invalidated_key) override;
  void write_memory(u32 key, u64 address, ByteView bytes) override;
  Bytes read_memory(const RemoteRange& range) override;
  void memory_sent(const RemoteRange& range) override;

  bool fits_inline(size_t bytes) const;
  u64 choose_address(u32 length);
  // The command that the range belongs to, and the range's offset in its data.
  std::pair<Outstanding&, u32> locate(const RemoteRange& range, bool writes);

  std::unique_ptr<RdmaConnection> connection_;
  Random random_;
  std::map<u32, Region> regions_;  // By key.
  std::map<u16, u32> keys_;        // By command.
  std::deque<Capsule> unacknowledged_;
};
