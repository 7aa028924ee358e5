#include "initiator/roce/roce_wire.h"

#include "ethernet/frame.h"
#include "initiator/net/checksum.h"

namespace roce {

namespace {

struct Headers {
  IpHeader ip;
  UdpHeader udp;
  Bth bth;
};
static_assert(sizeof(Headers) == 40);

constexpr u32 kSmallestMtu = 256, kLargestMtu = 4096;
// Linux leaves room for IPv6 and the longest extended headers.
constexpr unsigned kLinuxHeadroom = 96;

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
  auto masked = load<Headers>(datagram);
  masked.ip.tos = masked.ip.ttl = masked.bth.fecn_becn = 0xff;
  masked.ip.checksum = masked.udp.checksum = 0xffff;
  u32 crc = crc32(bytes_of(masked), crc32(bytes_of(kLocalRouteHeader)));
  return crc32(body_and_padding(datagram.subspan(sizeof(IpHeader))), crc);
}

void seal(std::span<u8> datagram) {
  u32 crc = icrc(datagram);
  std::ranges::copy(bytes_of(crc), datagram.last(kIcrcBytes).begin());
}

const char* problem_with(ByteView datagram) {
  if (datagram.size() < sizeof(Headers) + kIcrcBytes || datagram.size() % 4) {
    return "not the length of a RoCEv2 packet";
  }
  auto [ip, udp, bth] = load<Headers>(datagram);
  ByteView body = body_and_padding(datagram.subspan(sizeof ip));
  if (udp.destination_port != kUdpPort) return "the UDP port is not RoCEv2's";
  if (udp.source_port < kFirstSourcePort) return "the UDP source port is not a dynamic one";
  if (udp.length != datagram.size() - sizeof ip) return "wrong UDP length";
  if (udp.checksum != 0) return "the UDP checksum is not zero";
  if (ip.flags_fragment != kDontFragment) return "DF is clear";
  if (load<u32>(datagram.last(kIcrcBytes)) != icrc(datagram)) return "wrong ICRC";
  if (bth.p_key != kDefaultPkey) return "wrong P_Key";
  if (bth.tver || bth.fecn_becn || bth.reserved) return "a version or reserved bit in the BTH";
  if (bth.pad_count > body.size()) return "more padding than payload";
  return nullptr;
}

u32 path_mtu(unsigned ethernet_mtu) {
  return std::clamp(std::bit_floor(ethernet_mtu - kLinuxHeadroom), kSmallestMtu, kLargestMtu);
}

Time message_time(u32 bytes, u32 header_bytes, u32 path_mtu) {
  constexpr size_t kPerPacket =
      sizeof(EthernetHeader) + sizeof(Headers) + kIcrcBytes + kWireOverhead;
  return (bytes + header_bytes + packets_for(bytes, path_mtu) * kPerPacket) * kByteTime;
}

Time rnr_delay(u8 timer) {
  // Codes 1 to 31 run 10, 20, 30, 40, 60, 80, 120... microseconds, and 0 continues that series.
  unsigned code = timer ? timer : 32;
  if (code == 1) return 10 * kMicrosecond;
  return (code % 2 ? 30 : 20) * kMicrosecond << (code / 2 - 1);
}

}  // namespace roce
