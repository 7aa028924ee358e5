"""What every reader needs: the card's state, the operator's `device` choices, and the report."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from random import Random
from typing import Any, NamedTuple, TypeVar

from ...base.errors import BridgeError
from ...config.card import Card
from ...config.disks import Disk, Disks
from ...config.identities import Identities
from ...config.json_file import Document, Place
from ...config.model import Config
from ...config.volumes import Extent
from ...wire.inet import IpAddress
from ..settings import Settings, UnsupportedError

_S = TypeVar("_S", bound=Settings)


@dataclass(frozen=True)
class Choice:
    """What `device` gives for a name in the file."""

    device: str
    offset: int = 0
    size: int | None = None  # None: up to the end.


class Chosen(NamedTuple):
    disk: Disk  # Its size is the slice's.
    offset: int

    @property
    def extent(self) -> Extent:
        return Extent(device=self.disk.device, offset=self.offset, size=self.disk.size)


class Context:
    def __init__(
        self, document: Document, card: Card, choices: Mapping[str, Choice], random: Random
    ) -> None:
        self.document = document
        self.card = card
        self.disks = Disks.described(card.ssds)
        self.identities = Identities(card.config, random)
        self.ignored: list[tuple[int | None, str]] = []  # With the line of each.
        self.notes: list[str] = []
        self._slices = {name: self._resolve(name, choice) for name, choice in choices.items()}
        self._used: dict[str, Chosen] = {}

    def blank(self) -> Config:
        """Return what another program's file starts from: the settings that only ours has."""
        ours = self.card.config
        return Config(
            ports=ours.ports,
            claimed=ours.claimed,
            masks=ours.masks,
            root_ports=ours.root_ports,
            quotas=ours.quotas,
            metrics=ours.metrics,
            tls=ours.tls,
        )

    def ignore(self, place: Place, text: str) -> None:
        self.ignored.append((self.document.line(place), text))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def parse(self, kind: type[_S], value: Any, *place: str | int) -> _S:
        with self.document.at(*place):
            return kind.model_validate(value)

    def review(self, settings: Settings, *place: str | int) -> None:
        """List the settings that are not followed; raise UnsupportedError if one is vital."""
        remarks = list(settings.remarks())
        if vital := next((remark for remark in remarks if remark.vital), None):
            raise UnsupportedError(str(vital))
        for remark in remarks:
            self.ignore((*place, *remark.place), str(remark))

    @contextmanager
    def entry(self, what: str, *place: str | int) -> Iterator[None]:
        """Leave out what the bridge cannot have, and blame any other error on this place."""
        with self.document.at(*place):
            try:
                yield
            except UnsupportedError as error:
                self.ignore(place, f"{what} is left out: {error}")

    def is_chosen(self, name: str) -> bool:
        return name in self._slices

    def chosen(self, name: str) -> Chosen:
        """Return the blocks that `device` gives for a name, which no other name may have."""
        mine = self._slices[name]
        disk = mine.disk
        for other, theirs in self._used.items():
            if other != name and mine.extent.overlaps(theirs.extent):
                raise BridgeError(
                    f"{other} and {name} would share blocks of {disk.name}; "
                    f"give each a slice, as in `device` {name}={disk.name}:OFFSET:SIZE"
                )
        self._used[name] = mine
        return mine

    def unused_choices(self) -> list[str]:
        return [name for name in self._slices if name not in self._used]

    def require_choices(self, wanted: Iterable[tuple[Place, str]]) -> None:
        """Name at once every device that still needs an SSD."""
        if missing := [(place, name) for place, name in wanted if not self.is_chosen(name)]:
            options = " ".join(dict.fromkeys(f"`device` {name}=ssdN" for _, name in missing))
            raise self.document.error(
                missing[0][0], f"say which SSD stands for each device: {options}"
            )

    def with_address(self, config: Config, ip: IpAddress) -> Config:
        """Give a listener's address to the port whose network it is in, if there is one."""
        if ip.is_unspecified:
            families = "IPv4" if ip.version == 4 else "IPv4 and IPv6"
            self.note(f"{ip} stands for every address of the ports that are set, of {families}")
        if ip.is_unspecified or any(port.has(ip) for port in config.ports):
            return config
        for port in config.ports:
            known = next((each for each in port.addresses if ip in each.ip.network), None)
            if known and len(port.addresses) < self.card.addresses_per_port:
                added = known.replace(ip=f"{ip}/{known.ip.network.prefixlen}")
                self.note(f"port {port.index} gets {added.ip}, which no other machine may keep")
                grown = port.replace(addresses=[*port.addresses, added])
                return config.replace(
                    ports=[grown if each is port else each for each in config.ports]
                )
        return config

    def _resolve(self, name: str, choice: Choice) -> Chosen:
        disk, start = self.disks.find(choice.device), 0
        if named := self.card.config.volume(choice.device):
            disk, start = Disk(named.name, named.device, named.size, named.block_size), named.offset
        if disk is None or disk.problem:
            raise BridgeError(
                f"`device` {name}: there is no working SSD {choice.device!r}; see `ssd_list`"
            )
        size = disk.size - choice.offset if choice.size is None else choice.size
        if size <= 0 or choice.offset + size > disk.size:
            raise BridgeError(
                f"`device` {name}: the slice is empty or passes the end of {disk.name}, "
                f"at {disk.size} bytes"
            )
        if choice.offset % disk.block_size or size % disk.block_size:
            raise BridgeError(
                f"`device` {name}: a slice is whole blocks of {disk.block_size} bytes"
            )
        return Chosen(replace(disk, size=size), start + choice.offset)
