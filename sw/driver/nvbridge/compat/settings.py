"""What nvmetcli's and SPDK's settings have in common, and how far the bridge can follow them."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, Any, ClassVar, NamedTuple, Self
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from ..base.errors import BridgeError
from ..config.addresses import parse_ip, why_unreachable
from ..config.fields import Eui64, Nguid, TransportName
from ..config.json_file import Place, ValueAtError
from ..config.model import Config, Listener, Referral
from ..wire.inet import IpAddress
from ..wire.nvme import DISCOVERY_NQN
from ..wire.nvme_tcp import DEFAULT_SERVICE, DISCOVERY_SERVICE

# Neither program says which kind of RDMA it means, so "iwarp" is a name of our own.
TRANSPORTS: dict[str, TransportName] = {"tcp": "tcp", "rdma": "roce", "iwarp": "iwarp"}
# Any other name is a slip of the pen, which must not cost a subsystem its listener.
KNOWN_NAMES = {
    "trtype": (*TRANSPORTS, "loop", "fc", "pci", "pcie", "vfiouser", "custom", ""),
    "adrfam": ("ipv4", "ipv6", "ib", "fc", "pci", "pcie", "loop", "intra_host", ""),
}
SERVICES = range(1, 1 << 16)

NO_KEYS = "the bridge takes keys only from the key files of `host_add`"
PLAIN_REFERRALS = "a referral cannot ask for a secure channel"
NO_METADATA = "the bridge has no metadata or protection information"
NO_TARGET = "the file has no subsystem, so it describes no target; `clear` removes ours"


class UnsupportedError(BridgeError):
    """The bridge cannot have this entry at all. An import leaves it out, and says so."""


@dataclass(frozen=True)
class Only:
    """Marks a setting that the bridge honours only at its default, or at one of `also`."""

    reason: str
    also: tuple[object, ...] = ()
    vital: bool = False  # Its entry would be unsafe without it.


@dataclass(frozen=True)
class AtMost:
    """Marks a setting that is lowered to the bridge's limit."""

    limit: int


class Remark(NamedTuple):
    """A setting that the bridge does not follow. Its value may be a secret, and is left out."""

    place: Place
    reason: str
    only_tunes: bool = False
    vital: bool = False
    is_lowered: bool = False

    def __str__(self) -> str:
        name = ".".join(step for step in self.place if isinstance(step, str))
        return f"{name}: {self.reason}"


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="allow", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    TUNING: ClassVar[tuple[str, ...]] = ()  # Settings that mean nothing outside the software.
    LACKING: ClassVar[dict[str, str]] = {}  # What hosts get in the place of some others.

    def remarks(self, *place: str | int) -> Iterator[Remark]:
        """Yield all that is not followed, here and in settings that are not in an array."""
        for name, field in type(self).model_fields.items():
            value, here = getattr(self, name), (*place, name)
            if isinstance(value, Settings):
                yield from value.remarks(*here)
            for mark in field.metadata:
                if isinstance(mark, Only) and value not in (field.default, *mark.also):
                    yield Remark(here, mark.reason, vital=mark.vital)
                elif isinstance(mark, AtMost) and value is not None and value > mark.limit:
                    yield Remark(here, f"the bridge's limit is {mark.limit}", is_lowered=True)
        for name in self.model_extra or ():
            if name in self.TUNING:
                yield Remark((*place, name), "it only concerns software", only_tunes=True)
            else:
                reason = self.LACKING.get(name, "the bridge has no such setting")
                yield Remark((*place, name), reason)


def _identifier(value: Any) -> Any:
    """Both programs write zeros for an identifier that is not set."""
    if not isinstance(value, str):
        return value
    digits = value.strip().lower().replace("-", "").replace(":", "")
    return digits if digits.strip("0") else None


OptionalUuid = Annotated[UUID | None, BeforeValidator(_identifier)]
OptionalNguid = Annotated[Nguid | None, BeforeValidator(_identifier)]
OptionalEui64 = Annotated[Eui64 | None, BeforeValidator(_identifier)]


def transport_of(trtype: str) -> TransportName:
    if trtype.lower() not in TRANSPORTS:
        raise UnsupportedError(f"the bridge has no {trtype!r} transport, only tcp, rdma and iwarp")
    return TRANSPORTS[trtype.lower()]


class TransportAddress(Settings):
    trtype: str
    adrfam: str = ""
    traddr: str = ""
    trsvcid: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field, names in KNOWN_NAMES.items():
            if (name := getattr(self, field)).lower() not in names:
                raise ValueAtError((field,), f"{name!r} is no {field}, such as {names[0]}")
        if self.trtype.lower() in TRANSPORTS and (version := self._version()):
            try:
                is_right = ip_address(self.traddr.strip("[]")).version == version
            except ValueError:
                is_right = False
            if not is_right:
                raise ValueAtError(("traddr",), f"{self.traddr!r} is not an IPv{version} address")
            if self.trsvcid and not (self.trsvcid.isdecimal() and int(self.trsvcid) in SERVICES):
                raise ValueAtError(("trsvcid",), f"{self.trsvcid!r} is not a service, 1 to 65535")
        return self

    def ip(self) -> IpAddress:
        """Return the address, or raise UnsupportedError."""
        transport_of(self.trtype)
        if not self._version():
            raise UnsupportedError(f"the bridge has only IPv4 and IPv6, not {self.adrfam!r}")
        try:
            ip = parse_ip(self.traddr)
        except ValueError as error:
            raise UnsupportedError(f"{self.traddr!r}: {error}") from None
        if ip.is_loopback or ip.is_multicast:
            raise UnsupportedError(f"no host can reach the bridge at {ip}")
        if not ip.is_unspecified and (problem := why_unreachable(ip)):
            raise UnsupportedError(problem)
        return ip

    def listeners(self, config: Config) -> list[Listener]:
        """0.0.0.0 and :: are on every port that is set. What no port has yet waits on port 0."""
        ip = self.ip()
        ports = [port.index for port in config.ports if ip.is_unspecified or port.has(ip)]
        return [
            Listener(
                transport=transport_of(self.trtype),
                port=port,
                service=int(self.trsvcid or DEFAULT_SERVICE),
                address=ip,
            )
            for port in ports or [0]
        ]

    def referral(self, nqn: str = DISCOVERY_NQN) -> Referral:
        service = int(self.trsvcid or DISCOVERY_SERVICE)
        transport = transport_of(self.trtype)
        if problem := why_unreachable(ip := self.ip()):
            raise UnsupportedError(problem)
        return Referral(transport=transport, address=ip, service=service, nqn=nqn)

    def _version(self) -> int | None:
        """Return the version of IP, if that is the address's family."""
        if not self.adrfam:
            return 6 if ":" in self.traddr else 4
        return {"ipv4": 4, "ipv6": 6}.get(self.adrfam.lower())
