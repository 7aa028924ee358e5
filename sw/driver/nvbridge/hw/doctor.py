"""What keeps this machine from serving, or from reaching the wire's rate, and the cures.

It only reads, so it may run beside the daemon.
"""

import re
from collections.abc import Collection, Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ..base.errors import BridgeError
from ..wire import pci
from ..wire.pci import ExpressOffset
from .bus import ALL_ONES, bays, slots
from .bus.slots import VFIO_DRIVER, Slot
from .bus.vfio import BAR0_REGION, BAR2_REGION

CPU_INFO = Path("/proc/cpuinfo")
FIRST_ZEN_FAMILY = 0x17
FULL_PAYLOAD_BYTES = 256
CARD_LINK_GT = 128  # Gen3 x16 or Gen4 x8: lanes times gigatransfers a second.


class Verdict(StrEnum):
    OK = "ok"
    SLOW = "slow"
    WARNING = "warning"
    BROKEN = "broken"


class Finding(NamedTuple):
    subject: str
    check: str
    verdict: Verdict
    text: str


class _Link(NamedTuple):
    gt: float
    lanes: int

    def __str__(self) -> str:
        return f"{self.gt:g} GT/s x{self.lanes}"


def examine(addresses: Collection[str] = ()) -> list[Finding]:
    """Look at these cards; by default, at all."""
    try:
        cards = slots.find_cards(addresses)
    except BridgeError as error:
        return [Finding("server", "card", Verdict.BROKEN, str(error))]
    findings = [each for card in cards for each in (_access(card), _bars(card))]
    peers = [card for card in cards if not card.is_in_root_mode()]
    if len(cards) > 1:
        findings += [_alone(card) for card in cards if card not in peers]
    if not peers:
        return findings  # In root mode only registers cross the server's bus.
    places = bays.locate()
    ssds = list(filter(None, places.values()))
    crossing = [card for card in peers if not all(_is_direct(card, ssd) for ssd in ssds)]
    findings += [_link(card, card in crossing, CARD_LINK_GT) for card in peers]
    if not places:
        cure = "none is given to the bridge; name each with `sudo bridgectl ssd bind`"
        findings.append(Finding("server", "SSDs", Verdict.BROKEN, cure))
    for listed, ssd in places.items():
        findings += _examine_ssd(peers, ssd) if ssd else [_missing(listed)]
    if crossing:
        findings.append(_root_complex())
    return findings


def _alone(card: Slot) -> Finding:
    cure = "give it a daemon of its own, and name each daemon's cards when starting it"
    return Finding(card.address, "mode", Verdict.WARNING, f"root mode shares no SSDs; {cure}")


def _missing(listed: Slot) -> Finding:
    cure = f"put it back, or run `sudo bridgectl ssd unbind {listed.address}`"
    return Finding(listed.address, "SSD", Verdict.BROKEN, f"the one that was named is gone; {cure}")


def _examine_ssd(cards: Collection[Slot], ssd: Slot) -> Iterator[Finding]:
    yield _access(ssd)
    yield _link(ssd, not all(_is_direct(card, ssd) for card in cards))
    for check in _path, _payload:
        found = {card: check(card, ssd) for card in cards}
        if len(alike := set(found.values())) == 1:
            yield from alike
        else:
            yield from (x._replace(text=f"to {at.address}: {x.text}") for at, x in found.items())


def _access(slot: Slot) -> Finding:
    if problem := slot.problem():
        return Finding(slot.address, "IOMMU", Verdict.BROKEN, problem)
    return Finding(
        slot.address, "IOMMU", Verdict.OK, f"{VFIO_DRIVER} has it, in group {slot.group}"
    )


def _bars(card: Slot) -> Finding:
    wanted = [index for index in (BAR0_REGION, BAR2_REGION) if card.has_bar(index)]
    if BAR0_REGION in wanted and all(map(card.bar, wanted)):
        sizes = ", ".join(f"BAR{i} of {len(card.bar(i)) >> 20:,} MiB" for i in wanted)
        return Finding(card.address, "BARs", Verdict.OK, sizes)
    return Finding(
        card.address,
        "BARs",
        Verdict.BROKEN,
        "one has no address; turn on decoding above 4 GiB in the firmware, raise its limit for "
        "high MMIO, and reboot with the card programmed",
    )


def _link(slot: Slot, to_root: bool, enough_gt: float = 0) -> Finding:
    """Every second function on the way down is the lower end of a link."""
    ends = [slot, *reversed(slot.bridges()[1::2] if to_root else [])]
    best = _read_link(slot, "max")
    if best is None:
        return Finding(slot.address, "link", Verdict.WARNING, "Linux does not show it")
    needed = enough_gt or best.gt * best.lanes
    for end in ends:
        link = _read_link(end, "current")
        if link and link.gt * link.lanes < needed:
            where = "it runs" if end == slot else f"the switch {end.address} above it runs"
            cure = "use a slot with more lanes or speed, and check its bifurcation"
            wanted = "100G needs 8 GT/s x16 or 16 GT/s x8" if enough_gt else f"it can do {best}"
            text = f"{where} at {link}, and {wanted}; {cure}"
            return Finding(slot.address, "link", Verdict.SLOW, text)
    return Finding(slot.address, "link", Verdict.OK, str(_read_link(slot, "current") or best))


def _read_link(slot: Slot, which: str) -> _Link | None:
    speed, width = (slot.path / f"{which}_link_{name}" for name in ("speed", "width"))
    rate = re.match(r"[\d.]+", speed.read_text()) if speed.exists() else None
    return _Link(float(rate[0]), int(width.read_text())) if rate else None


def _is_direct(card: Slot, ssd: Slot) -> bool:
    """Linux puts a function in the IOMMU group of its port unless that has ACS redirect on."""
    return bool(_shared_switch(card, ssd)) and ssd.bridges()[-1] in ssd.group_members()


def _shared_switch(card: Slot, ssd: Slot) -> Slot | None:
    shared = [each for each in ssd.bridges() if each in card.bridges()]
    return shared[-1] if len(shared) > 1 else None


def _path(card: Slot, ssd: Slot) -> Finding:
    def finding(verdict: Verdict, text: str) -> Finding:
        return Finding(ssd.address, "path", verdict, text)

    if ssd.domain != card.domain:
        return finding(Verdict.BROKEN, "it is in another PCI domain than the card; move one")
    if _is_direct(card, ssd):
        return finding(Verdict.OK, "straight through a switch; the card checks its requester ID")
    if switch := _shared_switch(card, ssd):
        ports = ";".join(each.bridges()[-1].address for each in (card, ssd))
        return finding(
            Verdict.SLOW,
            f"ACS sends its traffic up from the switch {switch.address} and back; add "
            f"pci=disable_acs_redir={ports} to the kernel's command line, for each SSD",
        )
    if others := [x.address for x in ssd.group_members() if x != ssd]:
        return finding(
            Verdict.WARNING,
            f"it shares an IOMMU group with {', '.join(others)}, so only its requester ID keeps "
            "it to its window, and a root complex may replace that; turn on ACS in the firmware",
        )
    if _numa_node(ssd) != _numa_node(card):
        return finding(Verdict.SLOW, "it is on another NUMA node than the card; move one")
    return finding(Verdict.OK, "through the IOMMU, which keeps it to its own window")


def _numa_node(slot: Slot) -> str | None:
    file = slot.path / "numa_node"
    return file.read_text() if file.exists() else None


def _payload(card: Slot, ssd: Slot) -> Finding:
    sizes = {x: _payload_bytes(x) for x in (ssd, *ssd.bridges(), card, *card.bridges())}
    if 0 in sizes.values():
        return Finding(ssd.address, "payload", Verdict.WARNING, "only root can read it; use sudo")
    smallest = min(sizes, key=sizes.__getitem__)
    if sizes[smallest] >= FULL_PAYLOAD_BYTES:
        return Finding(ssd.address, "payload", Verdict.OK, f"{sizes[smallest]} bytes")
    return Finding(
        ssd.address,
        "payload",
        Verdict.SLOW,
        f"{smallest.address} takes only {sizes[smallest]} bytes in a packet; set the maximum "
        f"payload size to {FULL_PAYLOAD_BYTES} in the firmware",
    )


def _payload_bytes(slot: Slot) -> int:
    express = slot.find_express()
    control = slot.read_config(express + ExpressOffset.DEVICE_CONTROL) if express else ALL_ONES
    if control == ALL_ONES:
        return 0
    return int(pci.SMALLEST_PAYLOAD_BYTES << pci.DeviceControl.from_int(control).max_payload)


def _root_complex() -> Finding:
    """Linux trusts peers on AMD's from Zen on, and on Xeons (drivers/pci/p2pdma.c)."""
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)$", CPU_INFO.read_text(), re.MULTILINE))
    vendor, name = cpu.get("vendor_id"), cpu.get("model name", "this processor")
    cure = "put the card and the SSDs below one switch, or use an AMD EPYC"
    if vendor == "AuthenticAMD" and int(cpu["cpu family"]) >= FIRST_ZEN_FAMILY:
        verdict, text = Verdict.OK, f"{name} passes traffic between peers"
    elif vendor == "GenuineIntel" and "xeon" in name.lower():
        verdict, text = Verdict.SLOW, f"{name} cuts traffic between peers into 64 bytes; {cure}"
    else:
        verdict, text = Verdict.WARNING, f"{name} may not pass reads between peers; {cure}"
    return Finding("server", "root complex", verdict, text)
