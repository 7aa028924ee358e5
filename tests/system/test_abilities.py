"""A host can use all that Identify told it, on every namespace that it gets."""

import os
import struct

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge.config.model import Listener, Subsystem
from nvbridge.hw.target import Abilities
from nvbridge.ssd import quirks
from nvbridge.ssd.device import Ssd
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.lockstep import LockstepCard

COMPARE, DSM, WRITE_ZEROES = 1 << 0, 1 << 2, 1 << 3
OPCODES = {COMPARE: nvme.COMPARE, DSM: nvme.DSM, WRITE_ZEROES: nvme.WRITE_ZEROES}
RESERVATIONS, RESERVATION_OPCODES = 1 << 5, (0x0D, 0x0E, 0x11, 0x15)
MODEL_VENDOR, MODEL_DEVICE = 0x1B36, 0x0010
WEAK_BYTES = 16 << 10


@pytest.fixture
def card(monkeypatch):
    """SIM0001 takes small transfers, and has no Write Zeroes."""
    identify = Ssd._identify_controller

    def weakened(ssd, again=False):
        yield from identify(ssd, again)
        if ssd.serial == "SIM0001":
            ssd.unmasked = Abilities(WEAK_BYTES, ssd.abilities.oncs & ~WRITE_ZEROES)

    monkeypatch.setattr(Ssd, "_identify_controller", weakened)
    with LockstepCard(ssds=2) as card:
        yield card


def start(card):
    card.start_daemon()
    empty = Subsystem(nqn=SUBSYSTEM, serial="S", allow_any_host=True, listeners=[Listener()])
    card.store.edit(lambda old: old.with_subsystem(empty))
    return card.nic()


def promise(controller):
    """Return the largest transfer and the SSDs' part of ONCS. The effects log must agree."""
    mdts, oncs = struct.unpack_from("<77xB442xH", controller.admin.ok(nvme.identify(1)).data)
    effects = controller.admin.ok(nvme.get_log(0x05, 4096)).data[1024::4]
    assert oncs & RESERVATIONS and all(effects[opcode] for opcode in RESERVATION_OPCODES)
    oncs -= RESERVATIONS
    assert sum(bit for bit, opcode in OPCODES.items() if effects[opcode]) == oncs
    return 4096 << mdts, oncs


def use_all(controller, nsid, keeps_data=True):
    (size, oncs), io = promise(controller), controller.io_queue()
    data = os.urandom(size) if keeps_data else bytes(size)
    io.ok(nvme.write(0, data, nsid))
    assert io.ok(nvme.read(0, size, nsid)).data == data
    if oncs & COMPARE:
        io.ok(nvme.block_command(nvme.COMPARE, 0, 1, nsid, data=data[:512]))
    if oncs & WRITE_ZEROES:
        io.ok(nvme.block_command(nvme.WRITE_ZEROES, 0, 1, nsid))
        assert io.ok(nvme.read(0, 1024, nsid)).data == bytes(512) + data[512:1024]
    if oncs & DSM:
        io.ok(nvme.discard((0, 1), nsid=nsid))


def plug_in(card, ssd):
    card.fault("insert", ssd)
    card.finish(card.bridge.rescan())


def test_a_host_that_connects_first_gets_every_device_of_the_card(card):
    controller = Controller(start(card), SUBSYSTEM)
    assert promise(controller) == (WEAK_BYTES, DSM)
    for nsid, device in enumerate(("ssd0", "ssd1", "null"), 1):
        card.map(device, SUBSYSTEM)
        assert promise(controller) == (WEAK_BYTES, DSM)
        use_all(controller, nsid, keeps_data=device != "null")


def test_a_host_that_connects_first_connects_again_for_a_weaker_ssd_that_is_new(card, caplog):
    caplog.set_level("INFO")
    card.fault("remove", 1)
    nic = start(card)
    first = Controller(nic, SUBSYSTEM)
    assert promise(first) == (128 << 10, DSM | WRITE_ZEROES)
    plug_in(card, 1)
    card.map("SIM0001", SUBSYSTEM)
    first.admin.tcp.wait_closed()
    assert "than it was promised" in caplog.text
    second = Controller(nic, SUBSYSTEM)
    assert promise(second) == (WEAK_BYTES, COMPARE | DSM)
    use_all(second, 1)


def test_a_weaker_ssd_that_was_missing_reaches_no_host_that_was_promised_more(card):
    nic = start(card)
    for device in "ssd0", "ssd1":
        card.map(device, SUBSYSTEM)
    card.fault("remove", 1)
    card.settles(lambda: card.bridge.ssds[1].problem)
    controller = Controller(nic, SUBSYSTEM)
    assert promise(controller) == (128 << 10, COMPARE | DSM | WRITE_ZEROES)
    plug_in(card, 1)
    controller.admin.tcp.wait_closed()
    use_all(Controller(nic, SUBSYSTEM), 2)


def test_a_weaker_device_interrupts_no_io_and_may_join_once_there_is_none(card):
    nic = start(card)
    card.map("ssd0", SUBSYSTEM)
    controller = Controller(nic, SUBSYSTEM)
    promise(controller)
    with pytest.raises(BridgeError, match="was promised"):
        card.map("ssd1", SUBSYSTEM)
    use_all(controller, 1)
    (subsystem,) = card.store.config.subsystems
    card.store.edit(lambda old: old.with_subsystem(subsystem.replace(namespaces=())))
    card.map("ssd1", SUBSYSTEM)
    controller.admin.tcp.wait_closed()


def test_an_ssd_that_is_known_to_get_write_zeroes_wrong_gets_none(card, monkeypatch):
    monkeypatch.setitem(
        quirks.DEVICES, quirks.Quirk.NO_WRITE_ZEROES, {MODEL_VENDOR: {MODEL_DEVICE}}
    )
    nic = start(card)
    card.map("ssd0", SUBSYSTEM)
    controller = Controller(nic, SUBSYSTEM)
    assert promise(controller) == (128 << 10, COMPARE | DSM)
    refused = controller.io_queue().run(nvme.block_command(nvme.WRITE_ZEROES, 0, 1))
    assert refused.status == nvme.INVALID_OPCODE
