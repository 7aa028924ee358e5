// IP as the initiators use it: no options, no extension headers and no fragments.
#pragma once

#include "base/base.h"

// The bridge broke a protocol rule. This fails the benchmark, but the card carries on.
struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require_of_frame(bool condition, const char* problem, ByteView frame) {
  if (condition) return;
  throw ProtocolError(format("%s, in the bridge's %zu-byte frame %s", problem, frame.size(),
                             hex(frame, 64).c_str()));
}

// An IPv4 address has zeros above it.
using IpAddress = unsigned __int128;
using BeAddress = BigEndian<IpAddress>;
constexpr bool is_ipv6(IpAddress address) { return address >> 32; }
// A port has the first of 256 addresses, and its hosts follow.
constexpr IpAddress bridge_address_for(IpAddress host) { return host >> 8 << 8 | 1; }
constexpr u16 kEthertypeIpv4 = 0x0800, kEthertypeIpv6 = 0x86dd;
constexpr u16 kService = 4420;
constexpr u8 kProtocolTcp = 6, kProtocolUdp = 17, kProtocolIcmpv6 = 58;
constexpr u8 kTimeToLive = 64;
constexpr u16 kDontFragment = 0x4000;

struct Ipv4Header {
  u8 version_ihl, tos;
  Be16 total_length, identification, flags_fragment;
  u8 ttl, protocol;
  Be16 checksum;
  Be32 source, destination;
};
static_assert(sizeof(Ipv4Header) == 20);

struct Ipv6Header {
  Be32 version_class_label = 6 << 28;
  Be16 payload_length;
  u8 next_header, hop_limit;
  BeAddress source, destination;
};
static_assert(sizeof(Ipv6Header) == 40);

constexpr size_t ip_header_bytes(IpAddress address) {
  return is_ipv6(address) ? sizeof(Ipv6Header) : sizeof(Ipv4Header);
}

// Over an IP payload and its pseudo-header, which is the same in both directions.
u16 transport_checksum(IpAddress one, IpAddress other, u8 protocol, ByteView packet);

std::string describe_address(IpAddress address);
IpAddress parse_address(const std::string& text);
