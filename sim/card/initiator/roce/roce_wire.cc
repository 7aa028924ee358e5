#include "initiator/roce/roce_wire.h"

#include "ethernet/frame.h"
#include "initiator/net/checksum.h"

namespace roce {

namespace {

struct Headers {
  UdpHeader udp;
  Bth bth;
};
static_assert(sizeof(Headers) == 20);

constexpr u32 kSmallestMtu = 256, kLargestMtu = 4096;
// Linux leaves room for IPv6 and the longest extended headers.
constexpr unsigned kLinuxHeadroom = 96;

size_t ip_bytes(ByteView datagram) {
  return datagram[0] >> 4 == 6 ? sizeof(Ipv6Header) : sizeof(Ipv4Header);
}

ByteView body_and_padding(ByteView udp) {
  return udp.first(udp.size() - kIcrcBytes).subspan(sizeof(UdpHeader) + sizeof(Bth));
}

}  // namespace

Packet::Packet(Opcode opcode, u32 psn, ByteView header, ByteView payload)
    : bth{}, body(copy_of(header)) {
  append(body, payload);
  bth.opcode = opcode;
  bth.pad_count = -body.size() % 4;
  bth.p_key = kDefaultPkey;
  bth.psn = psn;
}

Packet::Packet(ByteView udp)
    : bth(load<Bth>(udp, sizeof(UdpHeader))), body(copy_of(body_and_padding(udp))) {
  body.resize(body.size() - bth.pad_count);
}

Bytes Packet::encode(u16 source_port, u32 dest_qp) const {
  u16 length = sizeof(UdpHeader) + sizeof bth + body.size() + bth.pad_count + kIcrcBytes;
  Bth addressed = bth;
  addressed.dest_qp = dest_qp;
  Bytes udp = copy_of(bytes_of(UdpHeader{source_port, kUdpPort, length, 0}));
  append(udp, bytes_of(addressed));
  append(udp, body);
  udp.resize(length);
  return udp;
}

std::string Packet::describe() const {
  return format("the packet with opcode %#x, PSN %#x, AckReq %u and the %zu bytes %s", bth.opcode,
                u32(bth.psn), bth.ack_req, body.size(), hex(body).c_str());
}

u32 icrc(ByteView datagram) {
  // Ones stand for InfiniBand's local route header, and for all that a router may change.
  constexpr u64 kLocalRouteHeader = ~u64{0};
  u32 crc = crc32(bytes_of(kLocalRouteHeader));
  if (ip_bytes(datagram) == sizeof(Ipv6Header)) {
    auto ip = load<Ipv6Header>(datagram);
    ip.version_class_label = ip.version_class_label | 0x0fff'ffff;
    ip.hop_limit = 0xff;
    crc = crc32(bytes_of(ip), crc);
  } else {
    auto ip = load<Ipv4Header>(datagram);
    ip.tos = ip.ttl = 0xff;
    ip.checksum = 0xffff;
    crc = crc32(bytes_of(ip), crc);
  }
  ByteView packet = datagram.subspan(ip_bytes(datagram));
  auto masked = load<Headers>(packet);
  masked.udp.checksum = 0xffff;
  masked.bth.fecn_becn = 0xff;
  return crc32(body_and_padding(packet), crc32(bytes_of(masked), crc));
}

void seal(std::span<u8> datagram) {
  u32 crc = icrc(datagram);
  std::ranges::copy(bytes_of(crc), datagram.last(kIcrcBytes).begin());
}

const char* problem_with(ByteView datagram) {
  ByteView packet = datagram.subspan(ip_bytes(datagram));
  if (packet.size() < sizeof(Headers) + kIcrcBytes || datagram.size() % 4) {
    return "not the length of a RoCEv2 packet";
  }
  auto [udp, bth] = load<Headers>(packet);
  ByteView body = body_and_padding(packet);
  if (udp.destination_port != kUdpPort) return "the UDP port is not RoCEv2's";
  if (udp.source_port < kFirstSourcePort) return "the UDP source port is not a dynamic one";
  if (udp.length != packet.size()) return "wrong UDP length";
  if (udp.checksum != 0) return "the UDP checksum is not zero";
  bool is_ipv4 = ip_bytes(datagram) == sizeof(Ipv4Header);
  if (is_ipv4 && load<Ipv4Header>(datagram).flags_fragment != kDontFragment) return "DF is clear";
  if (load<u32>(datagram.last(kIcrcBytes)) != icrc(datagram)) return "wrong ICRC";
  if (bth.p_key != kDefaultPkey) return "wrong P_Key";
  if (bth.tver || bth.fecn_becn || bth.reserved) return "a version or reserved bit in the BTH";
  if (bth.pad_count > body.size()) return "more padding than payload";
  return nullptr;
}

u32 path_mtu(unsigned ethernet_mtu) {
  return std::clamp(std::bit_floor(ethernet_mtu - kLinuxHeadroom), kSmallestMtu, kLargestMtu);
}

Time message_time(u32 bytes, u32 header_bytes, u32 path_mtu, size_t ip_header_bytes) {
  size_t per_packet =
      sizeof(EthernetHeader) + ip_header_bytes + sizeof(Headers) + kIcrcBytes + kWireOverhead;
  return (bytes + header_bytes + packets_for(bytes, path_mtu) * per_packet) * kByteTime;
}

Time rnr_delay(u8 timer) {
  // Codes 1 to 31 run 10, 20, 30, 40, 60, 80, 120... microseconds, and 0 continues that series.
  unsigned code = timer ? timer : 32;
  if (code == 1) return 10 * kMicrosecond;
  return (code % 2 ? 30 : 20) * kMicrosecond << (code / 2 - 1);
}

}  // namespace roce
