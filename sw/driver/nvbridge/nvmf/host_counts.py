"""Each connected host's I/O, on all cores together."""

from dataclasses import dataclass, field

from ..hw.meter import Counts, Group, Meter, total


@dataclass
class _Host:
    numbers: dict[Meter, int] = field(default_factory=dict)
    earlier: dict[str, Counts] | None = None  # On cores that it has left, so that no count falls.


class HostCounts:
    """A host counts from zero when it gets its first I/O queue."""

    def __init__(self) -> None:
        self._hosts: dict[str, _Host] = {}

    def names(self) -> list[str]:
        return sorted(self._hosts)

    def join(self, hostnqn: str, meter: Meter, number: int) -> None:
        meter.restart(Group.HOST, number)
        self._hosts.setdefault(hostnqn, _Host()).numbers[meter] = number

    def leave(self, hostnqn: str, meter: Meter) -> None:
        host = self._hosts[hostnqn]
        last = meter.read(Group.HOST, host.numbers.pop(meter))
        host.earlier = total([last, host.earlier]) if host.earlier else last
        if not host.numbers:
            del self._hosts[hostnqn]

    def read(self, hostnqn: str) -> dict[str, Counts] | None:
        if not (host := self._hosts.get(hostnqn)):
            return None
        parts = [meter.read(Group.HOST, number) for meter, number in host.numbers.items()]
        return total([*parts, host.earlier] if host.earlier else parts)
