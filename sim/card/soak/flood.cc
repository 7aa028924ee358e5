#include "soak/flood.h"

#include "initiator/net/checksum.h"
#include "initiator/tcp/tcp.h"

namespace {

constexpr unsigned kFirstStranger = 128, kStrangers = 100;  // As numbers of hosts.
constexpr u8 kProtocolIcmp = 1;

struct EchoRequest {
  u8 type = 8, code = 0;
  Be16 checksum = 0, identifier, sequence = 0;
};

}  // namespace

Bytes flood_frame(FloodKind kind, Network& network, Random& random) {
  IpAddress stranger = network.host_address(kFirstStranger + random.below(kStrangers));
  u16 number = random.next();
  if (kind == FloodKind::kArp) return network.request_from(stranger);
  if (kind == FloodKind::kSyn) {
    return network.encapsulate(stranger, kProtocolTcp, TcpConnection::lone_syn(stranger, number));
  }
  EchoRequest echo{.identifier = number};
  echo.checksum = internet_checksum(bytes_of(echo));
  return network.encapsulate(stranger, kProtocolIcmp, bytes_of(echo));
}
