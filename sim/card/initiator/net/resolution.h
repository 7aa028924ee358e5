// How hosts and the bridge find each other's MAC addresses: ARP, and IPv6's neighbour discovery.
#pragma once

#include <optional>

#include "ethernet/frame.h"
#include "initiator/net/ip.h"

constexpr u16 kEthertypeArp = 0x0806;

// A request for `target`'s MAC address, or the reply to `target`'s request.
struct Resolution {
  bool is_request;
  MacAddress sender_mac;
  IpAddress sender, target;
};

// A request goes to a group, and a reply to `asker`.
Bytes frame_for(const Resolution& message, MacAddress asker = {});

// Both throw ProtocolError at a malformed frame.
Resolution read_arp(ByteView frame);
// Leaves out unsolicited advertisements, and all that is not ICMPv6.
std::optional<Resolution> read_neighbor_message(ByteView frame);
