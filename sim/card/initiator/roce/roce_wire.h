// RoCEv2 packets: InfiniBand's transport headers (IBTA volume 1, chapter 9) in UDP (annex A17).
#pragma once

#include "base/scheduler.h"
#include "initiator/net/ip.h"

namespace roce {

constexpr u16 kUdpPort = 4791, kFirstSourcePort = 0xc000;
constexpr u16 kDefaultPkey = 0xffff;
constexpr u32 kNumberMask = 0xffffff;  // PSNs, MSNs and QPNs have 24 bits.
constexpr size_t kIcrcBytes = 4;

enum Opcode : u8 {
  kSendFirst = 0x00,
  kSendMiddle = 0x01,
  kSendLast = 0x02,
  kSendOnly = 0x04,
  kWriteFirst = 0x06,
  kWriteMiddle = 0x07,
  kWriteLast = 0x08,
  kWriteOnly = 0x0a,
  kReadRequest = 0x0c,
  kReadResponseFirst = 0x0d,
  kReadResponseMiddle = 0x0e,
  kReadResponseLast = 0x0f,
  kReadResponseOnly = 0x10,
  kAcknowledge = 0x11,
  kSendOnlyWithInvalidate = 0x17,
  kDatagramSendOnly = 0x64,
};

struct UdpHeader {
  Be16 source_port, destination_port, length, checksum;
};

struct Bth {
  u8 opcode;
  u8 tver : 4, pad_count : 2, mig_req : 1, se : 1;
  Be16 p_key;
  u8 fecn_becn;
  Be24 dest_qp;
  u8 reserved : 7, ack_req : 1;
  Be24 psn;
};
static_assert(sizeof(Bth) == 12);

struct Reth {
  Be64 va;
  Be32 r_key, dma_length;
};

enum AckKind : u8 { kAck = 0, kRnrNak = 1, kNak = 3 };
constexpr u8 kNoCredits = 0x1f, kPsnSequenceError = 0;

struct Aeth {
  u8 value : 5, kind : 3;  // The syndrome. The value is credits, an RNR timer or a NAK code.
  Be24 msn;
};

struct Ieth {
  Be32 r_key;
};

struct Deth {
  Be32 q_key;
  u8 reserved;
  Be24 src_qp;
};

// What follows the UDP header, without padding and ICRC.
struct Packet {
  Bth bth;
  Bytes body;  // Extended headers, then the payload.

  Packet(Opcode opcode, u32 psn, ByteView header = {}, ByteView payload = {});
  // From an IP payload that problem_with() has passed.
  explicit Packet(ByteView udp);
  // The IP payload, with room for the ICRC.
  Bytes encode(u16 source_port, u32 dest_qp) const;
  std::string describe() const;

  // Removes the next extended header from the body.
  template <typename Header>
  Header take() {
    if (body.size() < sizeof(Header)) throw ProtocolError("a header is cut short in " + describe());
    auto header = load<Header>(body);
    body.erase(body.begin(), body.begin() + sizeof header);
    return header;
  }
};

// These three take a whole IP datagram.
u32 icrc(ByteView datagram);
void seal(std::span<u8> datagram);
// The rule that a packet breaks whatever its queue pair's state, or null.
const char* problem_with(ByteView datagram);

// The largest path MTU that Linux uses on an Ethernet of this MTU.
u32 path_mtu(unsigned ethernet_mtu);
inline u8 mtu_code(u32 path_mtu) { return std::countr_zero(path_mtu / 128); }
inline u32 packets_for(u64 bytes, u32 path_mtu) {
  return std::max<u64>(1, (bytes + path_mtu - 1) / path_mtu);
}
// How long a message takes on the wire, with `header_bytes` of extended headers in all.
Time message_time(u32 bytes, u32 header_bytes, u32 path_mtu, size_t ip_header_bytes);
Time rnr_delay(u8 timer);

// PSNs are kept in 64 bits, where they never wrap. This is the one nearest to `near`.
inline u64 unwrap(u32 psn, u64 near) { return near + (std::int32_t((psn - u32(near)) << 8) >> 8); }
// Leaves room below the first PSN.
inline u64 first_psn(u32 psn) { return u64{1} << 32 | psn; }

}  // namespace roce
