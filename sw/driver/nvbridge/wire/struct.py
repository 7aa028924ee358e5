"""Base classes of the wire structures."""

import ctypes
from collections.abc import Callable
from ctypes import c_char, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any, Self, TypeVar

u8, u16, u32, u64 = c_uint8, c_uint16, c_uint32, c_uint64
char = c_char

_S = TypeVar("_S", bound=type[ctypes.Structure])


class TruncatedError(ValueError):
    """There are fewer bytes than the structure needs."""


class _Wire:
    """What both byte orders share. Arrays of u8 can be given as bytes."""

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            is_octets = isinstance(getattr(self, name), ctypes.Array)  # Also rejects a wrong name.
            setattr(self, name, tuple(value) if is_octets else value)

    @classmethod
    def size(cls: Any) -> int:
        """Return the length on the wire."""
        return ctypes.sizeof(cls)

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Read the structure from the start of `data`."""
        if len(data) < cls.size():
            raise TruncatedError(f"{cls.__name__} needs {cls.size()} bytes, not {len(data)}")
        parsed: Self = cls.from_buffer_copy(data)  # type: ignore[attr-defined]
        return parsed

    @classmethod
    def split(cls, data: bytes) -> tuple[Self, bytes]:
        """Return the structure at the start of `data`, and the bytes after it."""
        return cls.parse(data), data[cls.size() :]

    @classmethod
    def fetch(cls, read: Callable[[int, int], bytes], *spans: tuple[str, str]) -> Self:
        """Read parts of the structure through `read(length, offset)`; the rest is zero.

        Register reads are slow. Each span runs from one field up to, but not including, another.
        """
        data = bytearray(cls.size())
        for span in spans:
            start, stop = (getattr(cls, name).offset for name in span)
            data[start:stop] = read(stop - start, start)
        return cls.parse(bytes(data))

    @classmethod
    def from_int(cls, value: int) -> Self:
        """Read a register or command dword."""
        return cls.parse(value.to_bytes(cls.size(), "little"))

    def __int__(self: Any) -> int:
        return int.from_bytes(bytes(self), "little")


class Little(_Wire, ctypes.LittleEndianStructure):
    """A little-endian structure; bit fields start at the least significant bit."""


class Big(_Wire, ctypes.BigEndianStructure):
    """A big-endian structure; bit fields start at the most significant bit."""


def sized(size: int) -> Callable[[_S], _S]:
    """Check at import that a structure is as long as its specification says."""

    def check(cls: _S) -> _S:
        if ctypes.sizeof(cls) != size:
            raise TypeError(f"{cls.__name__} has {ctypes.sizeof(cls)} bytes, not {size}")
        return cls

    return check


def padded(text: str, length: int) -> bytes:
    """Return an NVMe ASCII string: left-justified and filled with spaces."""
    return text.encode("ascii").ljust(length)


def printable(raw: bytes) -> str:
    """Return a device's or host's text without padding, and safe for a terminal or log."""
    return "".join(chr(c) if 0x20 <= c < 0x7F else "?" for c in raw.strip(b" \0"))
