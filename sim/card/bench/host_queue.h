// A host's end of one NVMe-oF queue pair: identifiers and SQ flow control, on any transport.
#pragma once

#include "bench/network.h"
#include "ssd/nvme.h"

class HostQueue {
 public:
  struct Request {
    nvme::Command command;  // The queue fills in the identifier and the SGL.
    Bytes write_data = {};
    u32 read_length = 0;
    // Runs on success only: any other status fails the benchmark.
    std::function<void(const nvme::Completion&, Bytes read_data)> done = {};
  };
  struct Counters {
    u64 host_retransmissions = 0, bridge_retransmissions = 0, host_timeouts = 0;
  };

  virtual ~HostQueue() = default;

  // `sqsize` is zero-based, and so also the most commands that may be outstanding.
  void open(u16 qid, u32 sqsize, u32 in_capsule_bytes, std::function<void()> ready);
  void submit(Request request);
  // Empty when the queue waits for nothing.
  std::string describe_wait() const;
  [[noreturn]] void refuse(const std::string& problem) const;
  virtual Counters counters() const = 0;

  // Reports payload bytes as they reach the other side, in either direction.
  std::function<void(u64)> on_payload = [](u64) {};

 protected:
  struct Outstanding {
    Request request;
    Bytes read_data = {};
    u32 written = 0;  // Bytes of write data handed to the transport.
    std::string describe() const;
  };

  virtual void connect() = 0;
  virtual void send_command(Outstanding& command, bool in_capsule) = 0;
  virtual std::string name() const = 0;
  virtual std::string describe_transport() const = 0;

  void connected();
  Outstanding& find(u16 cid, const char* what);
  void complete(const nvme::Completion& completion);

 private:
  u16 qid_ = 0, next_cid_ = 0;
  u32 entries_ = 0, in_capsule_bytes_ = 0;
  std::function<void()> ready_;
  u64 submitted_ = 0, consumed_ = 0, completed_ = 0;
  std::map<u16, Outstanding> outstanding_;
};
