// The Internet checksum, CRC32C and Ethernet's CRC-32.
#pragma once

#include "base/base.h"

// The folded ones'-complement sum of `prefix` (of even length) and `bytes`, complemented. It is
// zero over data that includes its own correct checksum.
u16 internet_checksum(ByteView bytes, ByteView prefix = {});

u32 crc32c(ByteView bytes);

// `before` is the CRC of the bytes that precede these.
u32 crc32(ByteView bytes, u32 before = 0);
