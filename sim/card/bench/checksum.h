// The Internet checksum and CRC32C.
#pragma once

#include "base/base.h"

// The folded ones'-complement sum of `prefix` (of even length) and `bytes`, complemented. It is
// zero over data that includes its own correct checksum.
u16 internet_checksum(ByteView bytes, ByteView prefix = {});

u32 crc32c(ByteView bytes);
