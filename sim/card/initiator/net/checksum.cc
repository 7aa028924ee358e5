#include "initiator/net/checksum.h"

#ifdef __SSE4_2__
#include <nmmintrin.h>
#endif

#include <array>

namespace {

// The sum is the same in either byte order, so it is taken in the CPU's own and swapped once.
u64 sum_words(ByteView bytes) {
  u64 sum = 0;
  size_t whole = bytes.size() / sizeof(u32) * sizeof(u32);
  for (size_t at = 0; at < whole; at += sizeof(u32)) {
    u32 word;
    std::memcpy(&word, &bytes[at], sizeof word);
    sum += word;
  }
  for (size_t at = whole; at < bytes.size(); at++) sum += u64(bytes[at]) << 8 * (at - whole);
  return sum;
}

constexpr std::array<u32, 256> crc_table(u32 reflected_polynomial) {
  std::array<u32, 256> table{};
  for (u32 byte = 0; byte < table.size(); byte++) {
    u32 crc = byte;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? reflected_polynomial : 0);
    table[byte] = crc;
  }
  return table;
}
constexpr auto kCrc32cTable = crc_table(0x82f63b78), kCrc32Table = crc_table(0xedb88320);

}  // namespace

u16 internet_checksum(ByteView bytes, ByteView prefix) {
  u64 sum = sum_words(prefix) + sum_words(bytes);
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return __builtin_bswap16(u16(~sum));
}

u32 crc32c(ByteView bytes) {
  u32 crc = ~0u;
#ifdef __SSE4_2__
  for (; bytes.size() >= sizeof(u64); bytes = bytes.subspan(sizeof(u64))) {
    crc = _mm_crc32_u64(crc, load<u64>(bytes));
  }
#endif
  for (u8 byte : bytes) crc = crc >> 8 ^ kCrc32cTable[u8(crc ^ byte)];
  return ~crc;
}

u32 crc32(ByteView bytes, u32 before) {
  u32 crc = ~before;
  for (u8 byte : bytes) crc = crc >> 8 ^ kCrc32Table[u8(crc ^ byte)];
  return ~crc;
}
