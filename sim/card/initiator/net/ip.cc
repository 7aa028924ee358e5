#include "initiator/net/ip.h"

#include <arpa/inet.h>

#include "initiator/net/checksum.h"

u16 transport_checksum(IpAddress one, IpAddress other, u8 protocol, ByteView packet) {
  // IPv4's pseudo-header has the same words, but for zeros.
  struct {
    BeAddress source, destination;
    Be32 length, protocol;
  } pseudo{one, other, u32(packet.size()), protocol};
  return internet_checksum(packet, bytes_of(pseudo));
}

std::string describe_address(IpAddress address) {
  BeAddress wide = address;
  Be32 narrow = u32(address);
  char text[INET6_ADDRSTRLEN];
  return is_ipv6(address) ? inet_ntop(AF_INET6, &wide, text, sizeof text)
                          : inet_ntop(AF_INET, &narrow, text, sizeof text);
}

IpAddress parse_address(const std::string& text) {
  if (Be32 narrow; inet_pton(AF_INET, text.c_str(), &narrow) == 1) return u32(narrow);
  if (BeAddress wide; inet_pton(AF_INET6, text.c_str(), &wide) == 1) return wide;
  throw std::invalid_argument(text + " is not an IP address");
}
