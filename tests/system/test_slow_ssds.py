"""SSDs that are slow to appear, to start or to answer, with a board's time-outs."""

import pytest

from nvbridge.base.timing import BOARD, MILLISECOND, SECOND
from nvbridge.ssd.device import STARTING
from nvbridge.ssd.root_port import RootPort
from nvbridge.wire.nvme import Property
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.lockstep import LockstepCard

CAP_TO_US = 10 * SECOND  # Of the modelled SSD.


@pytest.fixture
def card():
    with LockstepCard() as card:
        yield card


def spy(monkeypatch, card, method):
    """Return a list of the time, port, arguments and result of each call to a RootPort's method."""
    calls, real = [], getattr(RootPort, method)

    def call(port, *arguments):
        record = [card.bus.now_us(), port.index, arguments, None]
        calls.append(record)
        record[-1] = real(port, *arguments)
        return record[-1]

    monkeypatch.setattr(RootPort, method, call)
    return calls


@pytest.mark.soak
def test_keep_alive_is_prompt_while_an_ssd_stalls_and_its_namespace_is_removed(card):
    card.start_daemon(BOARD)
    card.map("ssd0", SUBSYSTEM)
    card.map("ssd1", SUBSYSTEM)  # The subsystem would go with its last namespace.
    controller = Controller(card.nic(), SUBSYSTEM, kato=2000)
    io = controller.io_queue()
    card.fault("stall", 0)
    stalled = [io.submit(nvme.write(8 * n, bytes([n + 1]) * 4096)) for n in range(4)]
    controller.admin.ok(nvme.Request(nvme.KEEP_ALIVE))
    card.call("unmap", device="ssd0")
    for _ in range(10):
        card.run(SECOND)
        sent_us = card.bus.now_us()
        controller.admin.ok(nvme.Request(nvme.KEEP_ALIVE))
        assert card.bus.now_us() - sent_us < MILLISECOND
        assert controller.namespaces() == [2]
    assert card.image(0, 0, 16384) == bytes(16384)
    card.fault("clear", 0)
    assert [io.wait(cid).status for cid in stalled] == [nvme.SUCCESS] * 4
    assert card.bridge.ssds[0].resets == 0
    card.wait_for_pools()


def test_enumeration_lets_links_settle_and_tells_not_ready_from_absent(card, monkeypatch, caplog):
    links, reads = (spy(monkeypatch, card, method) for method in ("link_is_up", "probe_config"))
    card.fault("retry-status", 0)
    card.fault("remove", 1)
    card.start_daemon(BOARD)
    for port in range(2):
        up_us = next(time for time, index, _, up in links if up and index == port)
        assert next(time for time, index, *_ in reads if index == port) >= up_us + 100 * MILLISECOND
    retries = [time for time, port, (at, _), _ in reads if (port, str(at)) == (0, "03:00.0")]
    assert retries[-1] - retries[0] >= SECOND
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == [
        "PCIe device 03:00.0 is left out: it is present, but still asks for retries"
    ]
    ssds = card.bridge.ssds
    assert [ssd.serial for ssd in ssds] == ["SIM0002"] and card.bus.now_us() < 3 * SECOND

    card.fault("clear", 0)
    card.settles(lambda: len(ssds) == 2 and not ssds[1].problem, 4 * SECOND)
    assert ssds[1].serial == "SIM0000"


def test_an_ssd_is_enabled_last_and_waited_for_alone_until_cap_to(card, monkeypatch):
    writes = spy(monkeypatch, card, "write_register")
    card.fault("not-ready", 0)
    card.start_daemon(BOARD)
    slow, *others = card.bridge.ssds
    assert [slow.problem, *(ssd.problem for ssd in others)] == [STARTING, None, None]
    card.map("ssd2", SUBSYSTEM)
    Controller(card.nic(), SUBSYSTEM).io_queue().ok(nvme.read(0, 512))
    assert card.bus.now_us() < 3 * SECOND

    registers = [
        (time, offset, value)
        for time, port, (endpoint, offset, value), _ in writes
        if (port, endpoint) == (0, slow.endpoint)
    ]
    assert [offset for _, offset, _ in registers] == [
        *(Property.CC, Property.AQA, Property.ASQ, Property.ASQ + 4),
        *(Property.ACQ, Property.ACQ + 4, Property.CC),
    ]
    assert [value & 1 for _, offset, value in registers if offset == Property.CC] == [0, 1]
    card.run(registers[-1][0] + CAP_TO_US - card.bus.now_us() - MILLISECOND)
    assert slow.problem == STARTING
    card.run(200 * MILLISECOND)
    assert slow.problem == "CSTS.RDY did not become 1 within CAP.TO"
