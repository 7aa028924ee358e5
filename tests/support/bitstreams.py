"""Files in the format of Vivado's write_bitstream, with made-up configuration data."""

import struct

DATA = bytes.fromhex("ffffffff aa995566 20000000") + bytes(range(256)) * 3 + b"end!"


def bit_file(part="xcvu9p-flga2104-2L-e", user_id="B01D1D00", design="bridge", data=DATA):
    texts = (f"{design};UserID={user_id};Version=2024.2", part, "2026/01/02", "03:04:05")
    fields = (
        struct.pack(">cH", key.encode(), len(text) + 1) + text.encode() + b"\0"
        for key, text in zip("abcd", texts, strict=True)
    )
    preamble = b"\x00\x09" + b"\x0f\xf0" * 4 + b"\x00\x00\x01"
    return preamble + b"".join(fields) + struct.pack(">cI", b"e", len(data)) + data
