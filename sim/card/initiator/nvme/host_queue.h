// A host's end of one NVMe-oF queue pair: identifiers and SQ flow control, on any transport.
#pragma once

#include "initiator/net/network.h"
#include "initiator/net/recoveries.h"
#include "ssd/nvme.h"

class HostQueue {
 public:
  struct Request {
    nvme::Command command;  // The queue fills in the identifier and the SGL.
    Bytes write_data = {};
    u32 read_length = 0;
    std::function<void(const nvme::Completion&, Bytes read_data)> done = {};
    std::function<void(u16 status)> failed = {};  // Runs in place of `done`, or else on_failure.

    // Names the blocks of a Read or a Write.
    void address(u64 offset, u32 length, u32 block_size);
    // A Compare and a Write of one block of namespace 1, which must be submitted together.
    static std::array<Request, 2> fused(u64 offset, Bytes old, Bytes data);
  };
  struct Parameters {
    u16 qid, cntlid;
    u32 sqsize;            // Zero-based, and so also the most commands that may be outstanding.
    u32 in_capsule_bytes;  // From IOCCSZ, which is for I/O queues only.
  };

  virtual ~HostQueue() = default;

  void open(Parameters parameters, std::function<void()> ready);
  void submit(Request request);
  // Empty when the queue waits for nothing.
  std::string describe_wait() const;
  [[noreturn]] void refuse(const std::string& problem) const;
  // Whether Identify's SGLS offers the descriptors that this transport sends.
  virtual bool can_use(u32 sgls) const = 0;
  // The most I/Os a second that a 100 Gb/s wire carries in their busier direction, with full
  // packets and without acknowledgements.
  virtual double wire_limit(u32 io_bytes, double read_share) const = 0;
  virtual Recoveries counters() const = 0;
  virtual Flow& flow() = 0;

  // Reports payload bytes as they reach the other side, in either direction.
  std::function<void(u64)> on_payload = [](u64) {};
  // Without this, an error status is a ProtocolError.
  std::function<void(u16 status)> on_failure;

 protected:
  struct Outstanding {
    Request request;
    Bytes read_data = {};
    u32 written = 0;    // Bytes of write data handed to the transport.
    bool held = false;  // Set by a transport: the response does not end it before release().
    std::optional<nvme::Completion> response = {};
    std::string describe() const;
  };
  // What follows the address in an SGL descriptor without a key.
  struct SglTail {
    u32 length;
    u8 reserved[3], type;
  };
  static constexpr u8 kSglInCapsule = 0x01;

  virtual void connect() = 0;
  virtual void send_command(Outstanding& command) = 0;
  virtual std::string name() const = 0;
  virtual std::string describe_transport() const = 0;

  const Parameters& parameters() const { return parameters_; }
  void connected();
  Outstanding& find(u16 cid, const char* what);
  void complete(const nvme::Completion& completion);
  void release(u16 cid);

 private:
  void finish(u16 cid);

  Parameters parameters_{};
  u16 next_cid_ = 0;
  std::function<void()> ready_;
  u64 submitted_ = 0, consumed_ = 0, completed_ = 0;
  std::map<u16, Outstanding> outstanding_;
};
