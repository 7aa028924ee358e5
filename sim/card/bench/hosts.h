// The initiators that are cabled to one port, and their queues.
#pragma once

#include <memory>

#include "bench/host_queue.h"
#include "bench/rdma_cm.h"
#include "bench/settings.h"

struct QueueKind {
  Transport transport;
  bool digests, mpa_crc;
  Time roce_timeout = kLinuxRoceTimeout;
};

class Hosts {
 public:
  Hosts(Scheduler& scheduler, Mac& mac, unsigned port, unsigned hosts, unsigned mtu,
        Random& random);

  HostQueue& add_queue(unsigned host, const QueueKind& kind);
  void set_stalled(Stall stall, bool stalled);

  Network& network() { return network_; }
  const Network& network() const { return network_; }
  const std::vector<std::unique_ptr<HostQueue>>& queues() const { return queues_; }

 private:
  std::unique_ptr<HostQueue> make_queue(IpAddress address, const QueueKind& kind);

  Scheduler& scheduler_;
  Mac& mac_;
  Random& random_;
  Network network_;
  std::map<IpAddress, ConnectionManager> managers_;
  std::vector<std::unique_ptr<HostQueue>> queues_;
};
