// IPv4 as the initiators use it: no options and no fragments.
#pragma once

#include "base/base.h"

// The bridge broke a protocol rule. This fails the benchmark, but the card carries on.
struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using IpAddress = u32;
// A port has the first address of a /24, and its hosts follow.
constexpr IpAddress bridge_address_for(IpAddress host) { return (host & ~0xffu) | 1; }
constexpr u16 kEthertypeIp = 0x0800;
constexpr u16 kService = 4420;
constexpr u8 kProtocolTcp = 6, kProtocolUdp = 17;
constexpr u8 kTimeToLive = 64;
constexpr u16 kDontFragment = 0x4000;
constexpr size_t kIpHeaderBytes = 20;

struct IpHeader {
  u8 version_ihl, tos;
  Be16 total_length, identification, flags_fragment;
  u8 ttl, protocol;
  Be16 checksum;
  Be32 source, destination;
};
static_assert(sizeof(IpHeader) == kIpHeaderBytes);

inline std::string describe_address(IpAddress a) {
  return format("%u.%u.%u.%u", a >> 24, u8(a >> 16), u8(a >> 8), u8(a));
}
