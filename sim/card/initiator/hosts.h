// The initiators that are cabled to one port, and their queues.
#pragma once

#include <memory>

#include "initiator/nvme/host_queue.h"
#include "initiator/roce/rdma_cm.h"
#include "initiator/tls/tls_settings.h"
#include "initiator/transport.h"

struct QueueKind {
  Transport transport;
  bool digests, mpa_crc;
  Time roce_timeout = kLinuxRoceTimeout;
  std::optional<TlsSettings> tls = {};  // Only NVMe/TCP has it.
};

class Hosts {
 public:
  Hosts(Scheduler& scheduler, Mac& mac, IpAddress bridge, unsigned hosts, unsigned mtu,
        Random& random);

  HostQueue& add_queue(unsigned host, const QueueKind& kind);

  Network& network() { return network_; }
  const Network& network() const { return network_; }
  const std::vector<std::unique_ptr<HostQueue>>& queues() const { return queues_; }

 private:
  std::unique_ptr<HostQueue> make_queue(IpAddress address, const QueueKind& kind);

  Scheduler& scheduler_;
  Random& random_;
  Network network_;
  std::map<IpAddress, ConnectionManager> managers_;
  std::vector<std::unique_ptr<HostQueue>> queues_;
};
