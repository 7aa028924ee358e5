"""A namespace that changes under its hosts: either no command fails, or it is another disk."""

import struct
from random import Random

import pytest

from nvbridge.daemon import config_methods
from support import nvme
from support.checked_io import CheckedIo
from support.host import Controller
from support.lockstep import LockstepCard

KIB = 1 << 10
NQN, OTHER = "nqn.2025-01.org.example:disk", "nqn.2025-01.org.example:other"
CHANGED_NAMESPACES = 0x04


class Host(Controller):
    """It takes events and scans, as Linux does."""

    def __init__(self, nic, nqn=NQN):
        super().__init__(nic, nqn)
        self.admin.ok(nvme.set_feature(0x0B, 1 << 8))
        self._event = self.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
        self.disks = self.scan()
        self.io = self.io_queue()

    def scan(self):
        """Return the size and the NGUID of each namespace."""
        pages = {n: self.admin.ok(nvme.identify(0, n)).data for n in self.namespaces()}
        return {
            n: (struct.unpack_from("<Q", x)[0] * 512, x[104:120].hex()) for n, x in pages.items()
        }

    def follow_event(self):
        assert self.admin.wait(self._event).result >> 16 == CHANGED_NAMESPACES
        self._event = self.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
        self.admin.ok(nvme.get_log(CHANGED_NAMESPACES, 4096))
        self.disks = self.scan()
        return self.disks


@pytest.fixture
def card():
    with LockstepCard(ssds=2, keeps=True) as card:
        card.start_daemon()
        card.call("ssd_claim", ssd="ssd0")
        card.call("map", device="ssd0", nqn=NQN, any_host=True, size=256 * KIB)
        yield card


def restore(card, volume=(), namespace=(), **terms):
    file = config_methods.get(card.store).config.model_dump(mode="json")
    entry = file["subsystems"][0]["namespaces"][0]
    next(each for each in file["volumes"] if each["name"] == entry["volume"]).update(volume)
    entry.update(namespace)
    return card.call("config_set", config=file, **terms)


@pytest.mark.soak
def test_changes_to_the_same_disk_fail_no_command(card):
    host = Host(card.nic())
    work = CheckedIo(host.io, lambda *part: card.image(0, *part), Random(1))
    changes = {
        512: lambda: card.call("volume_resize", name="slice-1", size=512 * KIB),
        768: lambda: restore(card, {"size": 768 * KIB}),
        128: lambda: card.call("volume_resize", name="slice-1", size=128 * KIB, force=True),
        192: lambda: restore(
            card, {"size": 192 * KIB, "name": "db"}, {"volume": "db", "shared": True}
        ),
    }
    for size, change in changes.items():
        work.submit()
        work.finish(2)
        assert change()["cuts_off"] == []
        work.submit()
        work.finish()
        assert host.follow_event()[1][0] == size * KIB
        assert host.io.run(nvme.read(size * 2 - 1, 512)).status == nvme.SUCCESS
        assert host.io.run(nvme.read(size * 2, 512)).status == nvme.LBA_OUT_OF_RANGE
    for read_only, status in (True, nvme.WRITE_PROTECTED), (False, nvme.SUCCESS):
        work.submit(writes=0)
        assert bool(restore(card, namespace={"read_only": read_only})["cuts_off"]) == read_only
        work.finish()
        host.follow_event()
        assert host.io.run(nvme.write(300, bytes(512))).status == status
    assert not work.take_errors()
    work.check_media()
    card.wait_for_pools()


@pytest.mark.parametrize("stride", [9, pytest.param(1, marks=pytest.mark.soak)])
@pytest.mark.soak
def test_a_shrink_fails_no_command_wherever_the_daemon_is_killed(card, stride):
    host, size, kills = Host(card.nic()), 256 * KIB, -1
    while kills < card.kills:
        kills, size, card.life.accesses = card.kills, size - 512, 1 + card.kills * stride
        running = host.io.submit(nvme.read(0, 4096))
        with card.replacing_a_killed_daemon():
            card.call("volume_resize", name="slice-1", size=size, force=True)
        host.io.ok(nvme.read(0, 512))
        card.run(100)
        card.life.accesses = None
        assert host.io.wait(running).status == nvme.SUCCESS
        assert host.follow_event()[1][0] == size
        assert host.io.run(nvme.read(size // 512, 512)).status == nvme.LBA_OUT_OF_RANGE
    assert card.kills * stride > 30


def test_a_write_that_began_before_a_shrink_does_not_land_in_the_next_volume(card):
    io = Controller(card.nic(), NQN).io_queue()
    cid = io.submit(nvme.write(400, b"late" * 4096))
    r2t = io.read_pdu()
    card.call("volume_resize", name="slice-1", size=128 * KIB, force=True)
    card.call("volume_create", name="next", size=896 * KIB)
    card.run(card.timing.watch_us)
    io._handle(*r2t)
    assert io.wait(cid).status == nvme.SUCCESS
    card.settles(lambda: not card.store.config.ledger.erasing)
    assert card.image(0, 128 * KIB, 896 * KIB) == bytes(896 * KIB)


@pytest.mark.parametrize(
    ("volume", "nsid"),
    [({"offset": 512 * KIB}, 1), ({"nguid": "ab" * 16}, 1), ({}, 2)],
    ids=["other blocks", "other identifiers", "another NSID"],
)
def test_another_disk_comes_only_once_the_host_has_dropped_the_old_one(card, volume, nsid):
    host = Host(card.nic())
    assert restore(card, volume, {"nsid": nsid})["cuts_off"]
    card.new_daemon()
    card.run(1000)
    assert host.io.run(nvme.write(0, b"old!" * 128, nsid)).status == nvme.INVALID_NAMESPACE
    assert host.follow_event() == {}
    assert host.io.run(nvme.write(0, b"old!" * 128, nsid)).status == nvme.INVALID_NAMESPACE
    assert list(host.follow_event()) == [nsid]
    host.io.ok(nvme.write(0, b"new!" * 128, nsid))
    assert card.image(0, volume.get("offset", 0), 4) == b"new!"


def test_other_blocks_under_the_same_identifiers_wait_for_every_path(card):
    nic = card.nic()
    first, second = Host(nic), Host(nic)
    restore(card, {"offset": 512 * KIB})
    assert [first.follow_event(), first.follow_event(), second.follow_event()] == [{}, {}, {}]
    assert list(second.follow_event()) == list(first.follow_event()) == [1]


@pytest.mark.parametrize("leaves", [False, True], ids=["cut off", "disconnected"])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_host_that_reconnects_writes_nothing_to_the_next_disk(card, leaves, restarts):
    nic = card.nic()
    before = Host(nic)
    if leaves:
        before.shut_down()
    card.call("unmap", device="ssd0")
    nguid = card.call("map", device="ssd1", nqn=NQN, any_host=True)["nguid"]
    card.run(1000)
    if restarts:
        card.new_daemon(reset=True)
    host = Host(nic)
    if not leaves:
        assert host.io.run(nvme.write(0, b"old!" * 128)).status == nvme.INVALID_NAMESPACE
        host.follow_event()
    assert host.disks[1][1] == nguid


def test_nor_does_one_whose_last_controller_seems_to_be_alive(card):
    nic = card.nic()
    Host(nic)
    restore(card, {"offset": 512 * KIB, "uuid": "ab" * 16, "nguid": "ab" * 16})
    card.run(1000)
    host = Host(nic)
    assert host.io.run(nvme.write(0, b"old!" * 128)).status == nvme.INVALID_NAMESPACE
    assert host.follow_event()[1][1] == "ab" * 16


def test_a_volume_that_leaves_a_removed_subsystem_is_announced_again(card):
    card.call("map", device="ssd1", nqn=OTHER, any_host=True)
    nic = card.nic()
    Host(nic)
    host = Host(nic, OTHER)
    card.call("unmap", device="ssd0")
    card.call("map", device="slice-1", nqn=OTHER, any_host=True)
    assert list(host.follow_event()) == [1, 2]
    with pytest.raises(AssertionError, match="status 0x182"):
        Host(nic)
    assert list(host.follow_event()) == [1, 2]
