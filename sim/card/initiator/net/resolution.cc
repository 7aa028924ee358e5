#include "initiator/net/resolution.h"

namespace {

constexpr u16 kArpRequest = 1, kArpReply = 2;
constexpr u8 kSolicitation = 135, kAdvertisement = 136, kHopLimit = 255;
constexpr u8 kSourceAddress = 1, kTargetAddress = 2;
constexpr u32 kSolicited = 1 << 30, kOverride = 1 << 29;
constexpr IpAddress kSolicitedNodes = IpAddress{0xff02} << 112 | 0x1'ff00'0000;

struct ArpFrame {
  EthernetHeader ethernet;
  Be16 htype = 1, ptype = kEthertypeIpv4;
  u8 hlen = 6, plen = 4;
  Be16 oper;
  MacAddress sha;
  Be32 spa;
  MacAddress tha;
  Be32 tpa;
};
static_assert(sizeof(ArpFrame) == 42);

struct NeighborMessage {
  u8 type, code;
  Be16 checksum;
  Be32 flags;
  BeAddress target;
};

struct LinkLayerOption {
  u8 type, length;
  MacAddress address;
};

struct NeighborFrame {
  EthernetHeader ethernet;
  Ipv6Header ip;
  NeighborMessage message;
  LinkLayerOption option;
};
static_assert(sizeof(NeighborFrame) == 86);
constexpr size_t kMessageAt = offsetof(NeighborFrame, message);

Bytes arp_frame(const Resolution& of, MacAddress asker) {
  return copy_of(bytes_of(
      ArpFrame{.ethernet = {of.is_request ? kBroadcast : asker, of.sender_mac, kEthertypeArp},
               .oper = of.is_request ? kArpRequest : kArpReply,
               .sha = of.sender_mac,
               .spa = u32(of.sender),
               .tha = asker,
               .tpa = u32(of.target)}));
}

Bytes neighbor_frame(const Resolution& of, MacAddress asker) {
  IpAddress to = of.is_request ? kSolicitedNodes | (of.target & 0xff'ffff) : of.target;
  MacAddress group{0x33, 0x33, u8(to >> 24), u8(to >> 16), u8(to >> 8), u8(to)};
  NeighborFrame frame{
      {of.is_request ? group : asker, of.sender_mac, kEthertypeIpv6},
      {.payload_length = sizeof frame - kMessageAt,
       .next_header = kProtocolIcmpv6,
       .hop_limit = kHopLimit,
       .source = of.sender,
       .destination = to},
      of.is_request ? NeighborMessage{kSolicitation, 0, 0, 0, of.target}
                    : NeighborMessage{kAdvertisement, 0, 0, kSolicited | kOverride, of.sender},
      {of.is_request ? kSourceAddress : kTargetAddress, 1, of.sender_mac}};
  frame.message.checksum =
      transport_checksum(of.sender, to, kProtocolIcmpv6, bytes_of(frame).subspan(kMessageAt));
  return copy_of(bytes_of(frame));
}

}  // namespace

Bytes frame_for(const Resolution& message, MacAddress asker) {
  return is_ipv6(message.sender) ? neighbor_frame(message, asker) : arp_frame(message, asker);
}

Resolution read_arp(ByteView frame) {
  auto arp = load<ArpFrame>(frame);
  require_of_frame(arp.htype == 1 && arp.ptype == kEthertypeIpv4 && arp.hlen == 6 &&
                       arp.plen == 4 && (arp.oper == kArpRequest || arp.oper == kArpReply),
                   "malformed ARP header", frame);
  require_of_frame(arp.sha == arp.ethernet.source &&
                       (arp.oper == kArpRequest || arp.tha == arp.ethernet.destination),
                   "ARP and Ethernet name different stations", frame);
  return Resolution{arp.oper == kArpRequest, arp.sha, u32(arp.spa), u32(arp.tpa)};
}

std::optional<Resolution> read_neighbor_message(ByteView frame) {
  auto ethernet = load<EthernetHeader>(frame);
  auto ip = load<Ipv6Header>(frame, sizeof ethernet);
  if (ip.next_header != kProtocolIcmpv6) return {};
  auto message = load<NeighborMessage>(frame, kMessageAt);
  ByteView bytes = frame.subspan(kMessageAt);
  bool is_request = message.type == kSolicitation;
  require_of_frame(is_request || message.type == kAdvertisement, "unexpected ICMPv6", frame);
  require_of_frame(ip.payload_length == bytes.size() && ip.hop_limit == kHopLimit &&
                       !message.code &&
                       !transport_checksum(ip.source, ip.destination, kProtocolIcmpv6, bytes),
                   "an invalid neighbour message", frame);
  if (is_request) return Resolution{true, ethernet.source, ip.source, message.target};
  if (!(message.flags & kSolicited)) return {};
  auto option = load<NeighborFrame>(frame).option;
  require_of_frame(option.type == kTargetAddress && option.address == ethernet.source,
                   "an advertisement without the sender's MAC address", frame);
  return Resolution{false, option.address, message.target, ip.destination};
}
