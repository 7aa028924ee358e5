"""What the generated register modules are built from."""

from typing import Generic, Self, TypeVar

from . import WORD_BYTES, RegisterBus


class Field:
    """Some bits of a register's value."""

    def __init__(self, low: int, width: int, reset: int = 0) -> None:
        self.low, self.mask, self.reset = low, (1 << width) - 1, reset

    def __get__(self, value: int, owner: type) -> int:
        return (value >> self.low) & self.mask


class Fields(int):
    """A register's value, with its fields as attributes."""

    @classmethod
    def pack(cls, **values: int) -> Self:
        """Return the value with these fields; the others have their reset values."""
        word = 0
        for name, field in vars(cls).items():
            if isinstance(field, Field):
                value = values.pop(name, field.reset)
                if not 0 <= value <= field.mask:
                    raise ValueError(f"{value} does not fit {cls.__name__}.{name}")
                word |= value << field.low
        if values:
            raise TypeError(f"{cls.__name__} has no field {', '.join(values)}")
        return cls(word)


_F = TypeVar("_F", bound=Fields)


class Word:
    """A register that holds one number."""

    def __init__(self, bus: RegisterBus, address: int) -> None:
        self._bus, self.address = bus, address

    def read(self) -> int:
        return self._bus.read(self.address)

    def write(self, value: int) -> None:
        self._bus.write(self.address, value)


def read_halves(low: Word, high: Word) -> int:
    """Read a count of 64 bits that is not changing."""
    return low.read() | high.read() << 8 * WORD_BYTES


class Register(Generic[_F]):
    """A register with named fields. A write sets all of them."""

    def __init__(self, bus: RegisterBus, address: int, fields: type[_F]) -> None:
        self._bus, self.address, self.fields = bus, address, fields

    def read(self) -> _F:
        return self.fields(self._bus.read(self.address))

    def write(self, **values: int) -> None:
        self._bus.write(self.address, self.fields.pack(**values))


class Memory:
    """A run of words that is moved as bytes, starting at a whole word."""

    def __init__(self, bus: RegisterBus, address: int, size: int) -> None:
        self._bus, self.address, self.size = bus, address, size

    def read(self, length: int | None = None, offset: int = 0) -> bytes:
        length = self.size - offset if length is None else length
        start = self._locate(offset, length)
        return self._bus.read_block(start, length + -length % WORD_BYTES)[:length]

    def write(self, data: bytes, offset: int = 0) -> None:
        start = self._locate(offset, len(data))
        self._bus.write_block(start, data + bytes(-len(data) % WORD_BYTES))

    def _locate(self, offset: int, length: int) -> int:
        if offset % WORD_BYTES or offset + length > self.size:
            raise ValueError(f"{length} bytes at {offset} do not fit a memory of {self.size}")
        return self.address + offset
