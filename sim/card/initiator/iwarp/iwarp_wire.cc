#include "initiator/iwarp/iwarp_wire.h"

#include "initiator/net/checksum.h"

namespace iwarp {

Bytes frame(ByteView header, ByteView payload, bool crc) {
  u16 length = header.size() + payload.size();
  Bytes fpdu = copy_of(bytes_of(Be16(length)));
  append(fpdu, header);
  append(fpdu, payload);
  fpdu.resize(fpdu_bytes(length) - kCrcBytes);
  append(fpdu, bytes_of(crc ? crc32c(fpdu) : u32{0}));
  return fpdu;
}

u32 stream_bytes(Opcode opcode, u32 payload_bytes, u32 mss) {
  u32 most = max_payload(opcode, mss), header = header_bytes(opcode);
  u32 full = payload_bytes ? (payload_bytes - 1) / most : 0;
  return full * fpdu_bytes(header + most) + fpdu_bytes(header + payload_bytes - full * most);
}

}  // namespace iwarp
