"""What the configuration's parts and the daemon's requests are made of."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from ..base import start_up
from ..wire.inet import IpAddress, IpInterface
from ..wire.nvme import MAX_CNTLID, MAX_NQN_BYTES
from .addresses import parse_interface, parse_ip
from .json_file import Place, ValueAtError, complaints

MAX_NSID = 0xFFFF_FFFE
MAX_ANA_GROUP = 0xFFFF
MAX_IOPS = 10_000_000
MIN_BANDWIDTH, MAX_BANDWIDTH = 1 << 20, 100 << 30
MAX_QUEUE_DEPTH = 128
MAX_IO_QUEUES = 1023
MAX_IN_CAPSULE_BYTES = 4096

# Names and paths get printed, so a key that is given in the place of one must go no further.
_KEY = re.compile(r"DHHC-?\d*:|NVMeTLSkey-\d+:|:\d\d:[\w+/]{40}", re.IGNORECASE)


def is_nqn(name: str) -> bool:
    return bool(re.fullmatch(r"nqn\.\d{4}-\d{2}\.\S+", name))


def not_an_nqn(name: str) -> str:
    shown = "a key" if _KEY.search(name) else repr(name)
    return f"{shown} is not an NQN such as nqn.2025-01.com.example:name"


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\S+", name) or not name.isprintable():
        raise ValueError(not_an_nqn(name))
    if len(name.encode()) > MAX_NQN_BYTES:
        raise ValueError(f"an NQN has at most {MAX_NQN_BYTES} bytes")
    return name


def check_not_a_key(name: str) -> str:
    if _KEY.search(name):
        raise ValueError(not_an_nqn(name))
    return name


def _check_nqn(name: str) -> str:
    if not is_nqn(name):
        raise ValueError(not_an_nqn(name))
    return name


def like(pattern: str, description: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {description}")
        return text

    return AfterValidator(check)


def placed(field: str, values: Iterable[Any]) -> Iterator[tuple[Place, Any]]:
    """Yield the members of an array, each with its place in the file."""
    return (((field, index), value) for index, value in enumerate(values))


def check_unique(what: str, values: Iterable[tuple[Place, object]]) -> None:
    seen = set()
    for place, value in values:
        if value in seen:
            raise ValueAtError(place, f"{what} {value} appears twice")
        if value is not None:
            seen.add(value)


def check_not_zero(identifier: str) -> str:
    if not int(identifier, 16):
        raise ValueError("an identifier of all zeros means none to a host")
    return identifier


def _check_key_file(path: str) -> str:
    if _KEY.search(path):
        raise ValueError("this looks like a key itself; put it in a file, and name that")
    if not path.startswith("/") or not path.isprintable():
        raise ValueError("a key file needs an absolute path")
    return path


def _check_key_name(name: str) -> str:
    if _KEY.search(name):
        raise ValueError("this looks like a key itself, and not like its name")
    return name


Ip = Annotated[IpAddress, BeforeValidator(parse_ip)]
IpWithPrefix = Annotated[IpInterface, BeforeValidator(parse_interface)]
# A Literal alone would not take a number that is written as a string.
as_number = BeforeValidator(TypeAdapter(int).validate_python)

BlockSize = Annotated[Literal[512, 4096], as_number]
IoQueues = Annotated[int, Field(ge=1, le=MAX_IO_QUEUES)]
QueueDepth = Annotated[int, Field(ge=2, le=MAX_QUEUE_DEPTH)]
InCapsuleBytes = Annotated[int, Field(ge=0, le=MAX_IN_CAPSULE_BYTES, multiple_of=16)]
Serial = Annotated[
    str, like("[!-~]([ -~]{0,18}[!-~])?", "1 to 20 ASCII characters without spaces at the ends")
]
ModelNumber = Annotated[str, like("[ -~]{1,40}", "1 to 40 ASCII characters")]
BdevName = Annotated[str, like("[!-~]{1,255}", "1 to 255 ASCII characters without spaces")]
Nsid = Annotated[int, Field(ge=1, le=MAX_NSID)]
AnaGroup = Annotated[int, Field(ge=1, le=MAX_ANA_GROUP)]
AnaState = Literal["optimized", "non-optimized", "inaccessible", "persistent-loss"]
Iops = Annotated[int, Field(ge=1, le=MAX_IOPS)]
Bandwidth = Annotated[int, Field(ge=MIN_BANDWIDTH, le=MAX_BANDWIDTH)]  # Bytes a second.
Service = Annotated[int, Field(ge=1, le=65535)]
Cntlid = Annotated[int, Field(ge=1, le=MAX_CNTLID)]
Nguid = Annotated[
    str, like("[0-9a-f]{32}", "32 of the digits 0-9 and a-f"), AfterValidator(check_not_zero)
]
Eui64 = Annotated[
    str, like("[0-9a-f]{16}", "16 of the digits 0-9 and a-f"), AfterValidator(check_not_zero)
]
Name = Annotated[str, AfterValidator(_check_name)]  # Its subsystem says whether it must be an NQN.
Nqn = Annotated[Name, AfterValidator(_check_nqn)]
TransportName = Literal["tcp", "roce", "iwarp"]
Cipher = Literal["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"]
Pause = Literal["off", "global", "pfc"]
OptionalCommand = Literal["compare", "dataset_management", "write_zeroes"]
Generation = Annotated[int, Field(ge=1, le=3)]  # Of PCI Express.
KeyFile = Annotated[str, AfterValidator(_check_key_file)]
KeyName = Annotated[
    str, AfterValidator(_check_key_name), like("[!-~]{1,255}", "1 to 255 ASCII characters")
]
# Both are in the order of preference that holds by default.
Hash = Literal["sha512", "sha384", "sha256"]
DhGroup = Literal["ffdhe2048", "ffdhe3072", "ffdhe4096", "ffdhe6144", "ffdhe8192", "null"]
HASHES: tuple[Hash, ...] = get_args(Hash)
DHGROUPS: tuple[DhGroup, ...] = get_args(DhGroup)


class Model(BaseModel):
    """Unknown keys are refused: a newer file must not lose settings without a word."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=start_up.is_brief
    )

    def replace(self, **changes: object) -> Self:
        """Return a checked copy with some fields changed."""
        return self.model_validate(dict(self) | changes)


class Nothing(Model):
    """For a method that takes no parameters."""


class Result(Model):
    """Something that the daemon reports. It takes from a larger object only its own fields.

    As a base, it comes last, so that its settings win.
    """

    model_config = ConfigDict(extra="ignore", defer_build=True)


def describe(error: ValidationError) -> str:
    """Return pydantic's complaints as one line."""
    return "; ".join(text for _, text in complaints(error))
