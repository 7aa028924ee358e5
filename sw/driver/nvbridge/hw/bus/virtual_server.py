"""The Server of a virtual card in peer mode, described in docs/development/simulation.md."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from ..function import Reach
from .server import OpenSsd
from .slots import Slot
from .virtual_card import VirtualCardBus


class VirtualServer:
    """It asks nothing until it is used, so a card in root mode may be given one too."""

    domain, has_lost_ssds = 0, False

    def __init__(self, bus: VirtualCardBus, core: int = 0) -> None:
        self._bus, self._core = bus, core

    @cached_property
    def card(self) -> int:
        return int(self._ask("describe")["cores"][self._core]["id"])

    @cached_property
    def windows(self) -> range:
        return range(*self._ask("describe")["cores"][self._core]["windows"])

    def start(self) -> None:
        """The model's card is always a bus master."""

    def slots(self) -> Collection[int]:
        return self._slots.keys()

    def is_occupied(self, ssd: int) -> bool:
        return bool(self._ask("occupied", id=ssd)["occupied"])

    def is_confined(self, ssd: int) -> bool:
        return bool(self._slots[ssd]["confined"])

    def serial_of(self, ssd: int) -> str | None:
        return None

    def open(self, ssd: int) -> OpenSsd | None:
        slot = self._slots[ssd]
        is_open = self._ask("open", id=ssd)["open"]
        return OpenSsd(range(*slot["bar"]), (slot["port"],)) if is_open else None

    def close(self, ssd: int) -> None:
        self._ask("close", id=ssd)

    def map(self, ssd: int, window: range) -> None:
        self._ask("map", id=ssd, window=window.start)

    def read_config(self, function: int, offset: int) -> int:
        return int(self._ask("config", id=function, offset=offset)["value"])

    def write_config(self, ssd: int, offset: int, value: int) -> None:
        self._ask("config", id=ssd, offset=offset, value=value)

    def read(self, ssd: int, offset: int) -> int:
        return int(self._ask("memory", id=ssd, offset=offset)["value"])

    def write(self, ssd: int, offset: int, value: int) -> None:
        self._ask("memory", id=ssd, offset=offset, value=value)

    @cached_property
    def _slots(self) -> dict[int, dict[str, Any]]:
        return {slot["id"]: slot for slot in self._ask("describe")["slots"]}

    def _ask(self, op: str, **arguments: int) -> dict[str, Any]:
        return self._bus.command("server", op=op, **arguments)


def virtual_cores(bus: VirtualCardBus) -> list[Reach]:
    count = bus.command("host")["cores"]
    servers = [VirtualServer(bus, core) for core in range(count)]
    return [
        Reach(bus.of_core(core), each, Slot.of(each.domain, each.card).address if count > 1 else "")
        for core, each in enumerate(servers)
    ]
