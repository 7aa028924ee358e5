"""What real SSDs and links do that a tidy model does not: slow reads, bad links and quirks."""

from dataclasses import replace

import pytest

from nvbridge.base.errors import BusyError, NotFoundError
from nvbridge.base.timing import BOARD, MILLISECOND, SECOND
from nvbridge.daemon import listings, pcie_methods
from nvbridge.daemon.statistics import Statistics
from nvbridge.ssd import quirks
from nvbridge.ssd.admin_queues import AdminQueues
from nvbridge.ssd.device import STARTING
from nvbridge.ssd.quirks import Quirk
from nvbridge.ssd.root_port import RootPort
from nvbridge.ssd.zeroing import Zeroing
from nvbridge.wire.nvme import AdminOpcode, IoOpcode, Property
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.lockstep import QUICK, LockstepCard

MODEL = {0x1B36: {0x0010}}  # The modelled SSD's vendor and device.
SLOWEST_US = 50 * MILLISECOND
CAP_TO_US = 10 * SECOND
ONCS, WRITE_ZEROES = 520, 1 << 3
MIB = 1 << 20


@pytest.fixture
def card():
    """ssd0 and ssd2 share root port 0."""
    with LockstepCard(keeps=True) as card:
        yield card


@pytest.fixture
def commands(monkeypatch):
    """The queue and the bytes of each command that the daemon itself sends."""
    sent, place = [], AdminQueues.place

    def spy(queues, sqe, qid):
        sent.append((qid, bytes(sqe)))
        place(queues, sqe, qid)

    monkeypatch.setattr(AdminQueues, "place", spy)
    return sent


def states(card):
    return [(ssd.problem, ssd.resets) for ssd in card.bridge.ssds]


def await_slow_read(card, ssd, **options):
    card.fault("slow-read", ssd, **options)
    count = options.get("count", 1)
    card.settles(lambda: card.bus.command("faults")["pending"][ssd] < count)


@pytest.mark.parametrize("attach", ["root", "peer"])
def test_reads_of_50_ms_cost_no_ssd_at_bring_up_or_later(attach):
    with LockstepCard(ssds=1, attach=attach) as card:
        card.fault("slow-read", 0, count=4, delay_us=SLOWEST_US)
        card.start_daemon(BOARD)
        assert card.bus.command("faults")["pending"] == [0] and states(card) == [(None, 0)]
        await_slow_read(card, 0, delay_us=SLOWEST_US)
        card.run(SECOND // 2)
        assert states(card) == [(None, 0)]
        # None was given up and tried again.
        assert not any(port.training().errors for port in card.bridge.backplane.root_ports)


@pytest.mark.soak
def test_time_outs_mean_not_yet_until_cap_to(card):
    card.fault("not-ready", 0)
    card.fault("slow-read", 1, count=3, delay_us=SECOND)
    card.start_daemon(replace(BOARD, watch_us=60 * SECOND))
    assert states(card) == [(STARTING, 0), (None, 0), (None, 0)]
    card.run(CAP_TO_US - SECOND // 2 - card.bus.now_us())
    card.fault("slow-read", 0, count=1000, delay_us=SECOND)
    card.run(SECOND // 2)
    assert card.bridge.ssds[0].problem == STARTING
    card.run(SECOND)
    assert card.bridge.ssds[0].problem.endswith("ended with TIMEOUT")


def test_hosts_and_other_ssds_are_served_during_a_slow_read(card):
    card.start_daemon()
    card.map("ssd0", SUBSYSTEM)
    nic = card.nic()
    await_slow_read(card, 0, delay_us=SLOWEST_US)
    Controller(nic, SUBSYSTEM).io_queue().ok(nvme.read(0, 512))
    neighbour = card.bridge.ssds[2]
    assert card.finish(neighbour.read_smart()).composite_temperature
    assert card.bridge.backplane.path(neighbour)[-1].role == "SSD"
    assert card.core.registers.pcie.ports[0].channels[1].result.read().busy
    card.run(2 * SLOWEST_US)
    assert states(card) == [(None, 0)] * 3


def test_a_new_daemon_takes_no_answer_that_was_meant_for_the_last(card):
    card.start_daemon()
    card.map("ssd0", SUBSYSTEM)
    io = Controller(card.nic(), SUBSYSTEM).io_queue()
    await_slow_read(card, 0, delay_us=SLOWEST_US)
    # The model stops if a tag comes round again while the root port has it.
    card.new_daemon(replace(QUICK, watch_us=MILLISECOND))
    assert card.bridge.adopted
    card.run(SLOWEST_US + 5 * MILLISECOND)
    assert states(card) == [(None, 0)] * 3
    io.ok(nvme.read(0, 512))


def test_a_root_port_says_how_far_its_link_got(card, caplog):
    card.fault("root-link-down", 0, hold=True)
    card.fault("root-link-untrained", 1)
    card.start_daemon()
    empty, mute = pcie_methods.listing(card.store)
    assert (mute.link, mute.state) == (None, "Detect.Quiet")
    assert empty.problem.startswith("no device is detected")
    assert "does not answer" in mute.problem and "as far as Polling.Active" in mute.problem
    assert f"root port 1 has no link: {mute.problem}" in caplog.text

    card.fault("clear", 1)
    card.settles(lambda: card.bridge.ssds and not card.bridge.ssds[0].problem)
    card.fault("root-link-errors", 1, count=3)
    card.run(3 * QUICK.watch_us)
    up = pcie_methods.listing(card.store)[1]
    assert (up.link, up.state, up.problem) == ("Gen3 x8", "L0", None)
    assert (up.errors, up.error_kinds) == (3, ("bad TLP",))
    assert caplog.text.count("root port 1 has seen errors: bad TLP") == 1


def test_a_limit_of_speed_holds_at_once_and_after_a_reset(card):
    def links():
        return [port.link for port in pcie_methods.listing(card.store)]

    card.start_daemon()
    card.map("ssd1", SUBSYSTEM)
    io = Controller(card.nic(), SUBSYSTEM).io_queue()
    card.call("pcie_set", port=1, max_generation=1)
    io.ok(nvme.read(0, 512))
    assert links() == ["Gen3 x8", "Gen1 x8"] and states(card) == [(None, 0)] * 3
    card.new_daemon(reset=True)
    assert links() == ["Gen3 x8", "Gen1 x8"]
    card.call("pcie_set", port=1, max_generation=None)
    assert links() == ["Gen3 x8"] * 2 and not card.store.config.root_ports
    with pytest.raises(NotFoundError, match="no root port 2"):
        card.call("pcie_set", port=2, max_generation=1)


def test_an_ethernet_port_says_why_it_is_down_and_counts_code_words(card):
    def problem(cause):
        card.bus.command("link", port=0, up=False, cause=cause)
        return listings.ports(card.store)[0].problem.partition(";")[0]

    card.start_daemon()
    causes = "no-signal", "no-alignment", "high-error-rate", "remote-fault"
    assert [*map(problem, causes)] == [
        "no FEC lock",
        "no alignment",
        "high error rate",
        "remote fault",
    ]
    card.call("port_set", port=0, fec=False)
    assert problem("no-signal") == "no alignment"

    card.bus.command("link", port=1, up=True, corrected=7, uncorrected=2)
    card.run(10)
    first, second = listings.ports(card.store)
    assert (second.problem, second.fec_corrected, second.fec_uncorrected) == (None, 7, 2)
    assert (first.fec_corrected, first.fec_uncorrected) == (0, 0)
    (family,) = (x for x in Statistics(card.store).families() if x.name == "nvbridge_fec")
    assert [each.value for each in family.samples] == [0, 0, 7, 2]


def test_the_table_goes_by_vendor_and_device():
    counts = {quirk: sum(map(len, ids.values())) for quirk, ids in quirks.DEVICES.items()}
    assert (counts[Quirk.NO_WRITE_ZEROES], counts[Quirk.DELAY_BEFORE_READY]) == (19, 6)
    assert quirks.quirks_of(0xF1A5_8086) == Quirk.NO_WRITE_ZEROES | Quirk.MEDIUM_PRIORITY
    assert not quirks.quirks_of(0x8086_F1A5) and not quirks.quirks_of(0xF1A5_144D)


def test_an_ssd_that_needs_it_is_left_alone_after_it_is_disabled(monkeypatch):
    monkeypatch.setitem(quirks.DEVICES, Quirk.DELAY_BEFORE_READY, MODEL)
    accesses = []

    def spy(real):
        def access(port, endpoint, offset, *value):
            accesses.append((card.bus.now_us(), offset, *value))
            return real(port, endpoint, offset, *value)

        return access

    for name in "read_register", "write_register":
        monkeypatch.setattr(RootPort, name, spy(getattr(RootPort, name)))
    with LockstepCard(ssds=1) as card:
        card.start_daemon(BOARD)
        card.settles(lambda: not card.bridge.ssds[0].problem)
    disabled = [each[1:] for each in accesses].index((Property.CC, 0))
    assert accesses[disabled + 1][0] - accesses[disabled][0] >= 2300 * MILLISECOND


@pytest.mark.parametrize("is_listed", [False, True])
def test_the_lesser_quirks_change_what_an_ssd_is_sent(monkeypatch, commands, is_listed):
    for quirk in Quirk.MEDIUM_PRIORITY, Quirk.NO_NAMESPACE_LIST, Quirk.DEALLOCATES_TO_ZEROS:
        monkeypatch.setitem(quirks.DEVICES, quirk, MODEL if is_listed else {})
    with LockstepCard(ssds=1, ssd_discard="keeps") as card:
        card.start_daemon()
    (flags,) = (sqe[44] for _, sqe in commands if sqe[0] == AdminOpcode.CREATE_IO_SQ)
    kinds = [sqe[40] for _, sqe in commands if sqe[0] == AdminOpcode.IDENTIFY]
    expected = (0b101, [1, 0], 1) if is_listed else (0b001, [1, 2, 0], 0)
    assert (flags, kinds, card.bridge.ssds[0].dlfeat) == expected


def test_a_masked_command_is_neither_offered_nor_passed_on_nor_used_to_erase(card, commands):
    def offers(controller):
        return bool(controller.admin.ok(nvme.identify(1)).data[ONCS] & WRITE_ZEROES)

    def erases_with(ssd):
        commands.clear()
        card.finish(Zeroing(card.bridge.ssds[ssd]).step(0, MIB))
        return next(sqe[0] for qid, sqe in commands if qid)

    card.start_daemon()
    card.map("ssd0", SUBSYSTEM)
    nic, zero = card.nic(), nvme.block_command(nvme.WRITE_ZEROES, 0, 1)
    promised = Controller(nic, SUBSYSTEM)
    assert offers(promised)
    with pytest.raises(BusyError, match="was promised"):
        card.call("ssd_set", ssd="ssd0", masked=["write_zeroes"])
    promised.admin.close()
    card.settles(lambda: not card.core.fabric.controllers)

    card.call("ssd_set", ssd="ssd0", masked=["write_zeroes", "dataset_management"])
    controller = Controller(nic, SUBSYSTEM)
    io = controller.io_queue()
    for _ in range(2):
        assert not offers(controller) and io.run(zero).status == nvme.INVALID_OPCODE
        assert (erases_with(0), erases_with(1)) == (IoOpcode.WRITE, IoOpcode.WRITE_ZEROES)
        card.new_daemon()

    card.call("ssd_set", ssd="SIM0000", masked=[])
    later = Controller(nic, SUBSYSTEM)
    assert offers(later) and not card.store.config.masks
    later.io_queue().ok(zero)


def test_one_change_may_lift_a_mask_and_give_that_ssd_to_a_connected_host(card):
    card.start_daemon()
    card.map("ssd0", SUBSYSTEM)
    card.map("ssd1", SUBSYSTEM)
    both = card.store.config
    (subsystem,) = both.subsystems
    first = subsystem.replace(namespaces=subsystem.namespaces[:1])
    card.store.edit(lambda config: config.replace(subsystems=[first]))
    card.call("ssd_set", ssd="ssd1", masked=["write_zeroes"])
    controller = Controller(card.nic(), SUBSYSTEM)
    assert controller.admin.ok(nvme.identify(1)).data[ONCS] & WRITE_ZEROES
    with pytest.raises(BusyError, match="was promised"):
        card.store.edit(lambda config: config.replace(subsystems=both.subsystems))
    card.store.edit(lambda config: config.replace(subsystems=both.subsystems, masks=()))
    controller.io_queue().ok(nvme.block_command(nvme.WRITE_ZEROES, 0, 1, nsid=2))
