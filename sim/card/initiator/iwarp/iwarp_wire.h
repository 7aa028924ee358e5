// The layouts of MPA (RFC 5044, 6581), DDP (RFC 5041) and RDMAP (RFC 5040), without markers.
#pragma once

#include "base/base.h"

namespace iwarp {

constexpr u8 kMarkers = 0x80, kCrc = 0x40, kReject = 0x20, kEnhanced = 0x10;
constexpr u8 kMpaRevision = 2, kDdpVersion = 1, kRdmapVersion = 1;
constexpr u16 kMaxPrivateData = 512;

// Of the request and the reply. Their private data starts with ReadDepths.
struct MpaHeader {
  char key[16];
  u8 flags, revision;
  Be16 private_length;
};
static_assert(sizeof(MpaHeader) == 20);

// The top two bits of each are for the peer-to-peer mode.
struct ReadDepths {
  Be16 ird, ord;
};
constexpr u16 kDepthMask = 0x3fff;

enum Opcode : u8 {
  kWrite = 0,
  kReadRequest = 1,
  kReadResponse = 2,
  kSend = 3,
  kSendWithInvalidate = 4,
  kTerminate = 7,
};
enum Queue : u32 { kSendQueue, kReadQueue };

struct Control {
  u8 ddp_version : 2, ddp_reserved : 4, last : 1, tagged : 1;
  u8 opcode : 4, rdmap_reserved : 2, rdmap_version : 2;
};

struct TaggedHeader {
  Control control;
  Be32 stag;
  Be64 offset;
};
static_assert(sizeof(TaggedHeader) == 14);

struct UntaggedHeader {
  Control control;
  Be32 invalidate_stag, qn, msn, mo;
};
static_assert(sizeof(UntaggedHeader) == 18);

struct ReadRequest {
  Be32 sink_stag;
  Be64 sink_offset;
  Be32 size, source_stag;
  Be64 source_offset;
};
static_assert(sizeof(ReadRequest) == 28);

constexpr bool is_tagged(u8 opcode) { return opcode == kWrite || opcode == kReadResponse; }
constexpr u32 header_bytes(u8 opcode) {
  return is_tagged(opcode) ? sizeof(TaggedHeader) : sizeof(UntaggedHeader);
}
constexpr Control control(Opcode opcode, bool last) {
  return {kDdpVersion, 0, last, is_tagged(opcode), opcode, 0, kRdmapVersion};
}

// An FPDU is a length, the ULPDU, padding to a multiple of four bytes, and a CRC.
constexpr u32 kLengthBytes = 2, kCrcBytes = 4;
constexpr u32 fpdu_bytes(u32 ulpdu_bytes) {
  return (kLengthBytes + ulpdu_bytes + 3) / 4 * 4 + kCrcBytes;
}
// The most payload with which an FPDU fits one segment.
constexpr u32 max_payload(Opcode opcode, u32 mss) {
  return mss / 4 * 4 - kLengthBytes - kCrcBytes - header_bytes(opcode);
}

// Without `crc`, that field is zero.
Bytes frame(ByteView header, ByteView payload, bool crc);
// What a message takes of the stream, in FPDUs that are as long as the MSS allows.
u32 stream_bytes(Opcode opcode, u32 payload_bytes, u32 mss);

}  // namespace iwarp
