// A host's association with one subsystem, brought up in the order that Linux uses.
#pragma once

#include "initiator/nvme/host_queue.h"

class Controller {
 public:
  static constexpr size_t kMaxIoQueues = 64;

  // What the controller reports of itself and of namespace 1.
  struct Limits {
    u32 sqsize = 0;  // The largest, zero-based.
    u32 in_capsule_bytes = 0;
    u64 max_transfer = 0;
    bool has_fused = false;
    u32 block_size = 0;
    u64 capacity = 0;   // Bytes.
    u16 io_queues = 0;  // Granted, of those asked for.
  };

  Controller(HostQueue& admin, std::string subnqn, unsigned host, Time kato = 0)
      : admin_(admin), subnqn_(std::move(subnqn)), host_(host), kato_(kato) {}

  void enable(u16 io_queues, std::function<void()> done);
  void connect_queue(HostQueue& queue, u16 qid, u32 sqsize, std::function<void()> done);
  void keep_alive(std::function<void()> done);
  void disable(std::function<void()> done) { set_configuration({}, std::move(done)); }
  void ask_ready(std::function<void(bool)> done);
  const Limits& limits() const { return limits_; }

 private:
  void get_property(nvme::Register offset, std::function<void(u64)> done);
  void set_configuration(nvme::Cc cc, std::function<void()> done);
  void identify(nvme::Cns cns, u32 nsid, std::function<void(Bytes)> done);
  void start();
  void await_ready();
  void take_controller_data(const nvme::IdentifyController& id);
  void take_namespace_data(const nvme::IdentifyNamespace& id);
  void request_queues();

  HostQueue& admin_;
  std::string subnqn_;
  unsigned host_;
  Time kato_;            // With 0, it needs no Keep Alive.
  u16 cntlid_ = 0xffff;  // Asks for a new controller, until Connect has named one.
  u16 io_queues_ = 0;
  Limits limits_;
  std::function<void()> on_enabled_;
};
