#include "initiator/hosts.h"

#include "initiator/iwarp/iwarp_connection.h"
#include "initiator/nvme/nvme_rdma.h"
#include "initiator/nvme/nvme_tcp.h"
#include "initiator/roce/queue_pair.h"

namespace {

constexpr u16 kFirstPort = 32768;
constexpr u32 kFirstQpn = 0x11, kQpnStride = 0x401;

}  // namespace

Hosts::Hosts(Scheduler& scheduler, Mac& mac, IpAddress bridge, unsigned hosts, unsigned mtu,
             Random& random)
    : scheduler_(scheduler),
      random_(random),
      network_(scheduler, mac, bridge, hosts, mtu, random.next()) {}

HostQueue& Hosts::add_queue(unsigned host, const QueueKind& kind) {
  return *queues_.emplace_back(make_queue(network_.host_address(host), kind));
}

std::unique_ptr<HostQueue> Hosts::make_queue(IpAddress address, const QueueKind& kind) {
  size_t index = queues_.size();
  // Every other connection starts close enough to the sequence wrap to pass it.
  u32 reach = kind.transport == Transport::kRoce ? 1 << 8 : 1 << 16;
  u32 start = index % 2 ? -random_.below(reach) : random_.next();
  if (kind.transport == Transport::kTcp) {
    return std::make_unique<NvmeTcpQueue>(scheduler_, network_, address, kFirstPort + index, start,
                                          kind.digests, kind.tls);
  }
  auto connect = [&](RdmaUser& user) -> std::unique_ptr<RdmaConnection> {
    if (kind.transport == Transport::kIwarp) {
      return std::make_unique<IwarpConnection>(scheduler_, network_, user, address,
                                               kFirstPort + index, start, kind.mpa_crc);
    }
    ConnectionManager& manager = managers_.try_emplace(address, network_, address).first->second;
    return std::make_unique<QueuePair>(scheduler_, network_, manager, user,
                                       kFirstQpn + index * kQpnStride, start, kind.roce_timeout);
  };
  return std::make_unique<NvmeRdmaQueue>(connect, random_.next());
}
