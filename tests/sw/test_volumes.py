"""Making, growing, removing and moving volumes."""

import pytest
from pydantic import ValidationError

from desk import ALICE, BOB, CAROL, Desk, nqn, ssd
from fakes import MIB
from nvbridge.base.errors import BridgeError
from nvbridge.daemon import listings


@pytest.fixture
def desk():
    desk = Desk()
    desk.call("ssd_claim", ssd="ssd0")
    return desk


def place(volume):
    return volume["device"]["serial"], volume["offset"] // MIB


def test_only_claimed_ssds_are_used(desk):
    assert {place(desk.create(f"v{n}", 16))[0] for n in range(4)} == {"S0"}
    with pytest.raises(BridgeError, match="no room for 1M on the claimed SSDs; nothing is free"):
        desk.create("more", 1)
    with pytest.raises(BridgeError, match="ssd1 is not claimed"):
        desk.create("more", 1, ssd="ssd1")
    desk.call("ssd_unclaim", ssd="ssd0")
    with pytest.raises(BridgeError, match="no working SSD is claimed"):
        desk.create("more", 1)


def test_volumes_are_spread_so_that_each_can_double(desk):
    desk.call("ssd_claim", ssd="S1")
    places = [place(desk.create(f"v{n}", 8)) for n in range(8)]
    assert [serial for serial, _ in places[:2]] == ["S0", "S1"]
    for n in range(8):
        desk.call("volume_resize", name=f"v{n}", size=16 * MIB)
    assert [listings.ssd(desk, each).free for each in desk.bridge.ssds] == [0, 0]


@pytest.mark.parametrize("mib", [1, 3, 7, 10, 21, 30, 64])
def test_spreading_wastes_no_room_among_volumes_of_one_size(desk, mib):
    for n in range(64 // mib):
        desk.create(f"v{n}", mib)
    assert not any(each.shares_with for each in listings.volumes(desk))
    assert listings.ssd(desk, desk.bridge.ssds[0]).free == 64 % mib * MIB


def test_a_refusal_gives_the_largest_size_that_fits(desk):
    desk.map("ssd0", ALICE, offset=40 * MIB, size=MIB)
    with pytest.raises(BridgeError, match=r"the largest size that fits is 40M$"):
        desk.create("db", 41)
    desk.create("db", 8)
    with pytest.raises(BridgeError, match="into volume slice-1; the largest size that fits is 40M"):
        desk.call("volume_resize", name="db", size=41 * MIB)
    desk.call("volume_resize", name="db", size=40 * MIB)
    assert desk.erasing() == [(0, 8), (8, 32)]


def test_a_volume_is_served_up_to_what_it_gains(desk):
    desk.create("db", 8)
    desk.create("other", 28)
    desk.finish_erasing()
    desk.call("volume_del", name="other", erase=True)
    desk.call("volume_resize", name="db", size=48 * MIB)
    assert len(desk.erasing()) == 2
    assert desk.config.ledger.usable_part(desk.config.volume("db")).size == 8 * MIB
    desk.create("new", 4)
    assert desk.config.ledger.usable_part(desk.config.volume("new")) is None


def test_growing_a_slice_needs_the_claim_and_shrinking_needs_force(desk):
    desk.map("ssd1", ALICE, size=8 * MIB)
    with pytest.raises(BridgeError, match="ssd1 is not claimed"):
        desk.call("volume_resize", name="slice-1", size=9 * MIB)
    with pytest.raises(BridgeError, match=r"shrink from 8M to 2M.*`force`"):
        desk.call("volume_resize", name="slice-1", size=2 * MIB)
    report = desk.call("volume_resize", name="slice-1", size=2 * MIB, force=True)
    assert report["destroys"] == ["the last 6M of volume slice-1"]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"name": "db"}, "exists already"),
        ({"name": "ssd7"}, "the name of a device"),
        ({"name": "S1"}, "serial number"),
        ({"name": "slice-3"}, "the bridge's own names"),
        ({"name": "a b\x1b"}, "not a volume's name"),
        ({"name": "x" * 129}, "not a volume's name"),
        ({"size": 0}, "greater than 0"),
        ({"size": 1000}, "multiple of 512"),
        ({"ssd": "null"}, "not an SSD"),
        ({"ssd": "ssd9"}, "there is no SSD"),
    ],
)
def test_a_bad_volume_names_its_cause(desk, params, cause):
    desk.create("db", 1)
    with pytest.raises((BridgeError, ValidationError), match=cause):
        desk.call("volume_create", **{"name": "new", "size": MIB} | params)
    assert desk.names() == ["db"]


def test_a_volume_goes_wherever_a_device_does(desk):
    uuid = desk.create("db", 8)["uuid"]
    assert desk.map("db", ALICE)["uuid"] == uuid
    with pytest.raises(BridgeError, match="mapped whole"):
        desk.map("db", ALICE, size=MIB)
    twin = desk.map("db", CAROL, shared=True, read_only=True)
    assert twin["uuid"] != uuid and twin["shares_with"] == ["db"]
    desk.call("unmap", device="db")
    desk.call("unmap", device=twin["volume"])
    desk.call("subsystem_add", nqn=nqn("x"))
    assert desk.call("namespace_add", nqn=nqn("x"), device="db")["uuid"] == uuid
    desk.call("namespace_del", nqn=nqn("x"), nsid=1)
    desk.call("nvmf_subsystem_add_ns", nqn=nqn("x"), namespace={"bdev_name": "db"})
    assert str(desk.config.mapping_of("db").volume.uuid) == uuid


def test_a_mapped_volume_is_removed_only_by_force(desk):
    desk.create("db", 8)
    desk.map("db", ALICE)
    with pytest.raises(BridgeError, match=f"db is namespace 1 of {ALICE}-disks.*`force`"):
        desk.call("volume_del", name="db")
    desk.call("volume_del", name="db", force=True)
    assert not desk.config.volumes and not desk.config.subsystems[0].namespaces


def test_a_volume_that_shares_its_blocks_is_not_erased_in_part(desk):
    desk.map("ssd0", ALICE, offset=4 * MIB, size=4 * MIB)
    desk.map("ssd0", CAROL, size=16 * MIB, shared=True)
    with pytest.raises(BridgeError, match="shares blocks with volume slice-2"):
        desk.call("volume_del", name="slice-1", force=True, erase=True)
    desk.call("volume_del", name="slice-2", force=True)
    desk.call("volume_del", name="slice-1", force=True, erase=True)
    assert desk.erasing() == [(4, 4)]


def test_a_backup_s_namespace_grows_with_its_volume_which_can_leave_and_return(desk):
    desk.create("db", 8)
    desk.finish_erasing()
    desk.map("db", ALICE)
    desk.map("db", CAROL, shared=True, read_only=True)
    desk.call("volume_resize", name="db", size=12 * MIB)
    config = desk.config
    sizes = [(each.size, config.ledger.usable_part(each).size) for each in config.volumes]
    assert sizes == [(12 * MIB, 8 * MIB)] * 2
    desk.call("unmap", device="db")
    assert not desk.map("db", ALICE)["shared"]


def test_a_chosen_identifier_is_taken_from_an_unmapped_volume(desk):
    chosen = {"uuid": "0000000a-2222-4333-8444-555555555555", "eui64": "ab" * 8}
    desk.map("ssd0", ALICE, size=MIB, **chosen)
    desk.call("unmap", device="ssd0")
    assert desk.map("ssd0", ALICE, size=2 * MIB, **chosen).items() >= chosen.items()


def test_a_size_that_the_card_cannot_address_is_refused(desk):
    desk.map("null", ALICE)
    with pytest.raises(BridgeError, match="limit of 2\\^48 blocks"):
        desk.call("volume_resize", name="slice-1", size=512 << 48)


def test_an_overlap_names_a_free_place_and_whom_sharing_would_expose(desk):
    desk.map("ssd1", ALICE, size=8 * MIB)
    desk.map("ssd1", BOB, offset=8 * MIB, size=8 * MIB)
    with pytest.raises(BridgeError) as refusal:
        desk.map("ssd1", CAROL, size=12 * MIB)
    assert "`map ssd1 offset=16M size=12M` is free" in str(refusal.value)
    assert f"`shared` would open the data of {ALICE}, {BOB} to {CAROL}" in str(refusal.value)


def test_two_ports_cannot_have_one_address(desk):
    desk.call("port_set", port=0, ips=["192.0.2.1/24"])
    with pytest.raises(BridgeError, match=r"ports 0 and 1 would both have 192\.0\.2\.1"):
        desk.call("port_set", port=1, ips=["192.0.2.1/25"])
    stored = desk.config.ports[0]
    desk.config = desk.config.replace(ports=[stored, stored.replace(index=1)])
    assert desk.call("port_set", port=1, mtu=9000)["mtu"] == 9000


@pytest.mark.parametrize(("taken", "offsets"), [(0, [8, 8, 40]), (9, [9, 9, 25])])
def test_a_failed_ssd_s_volumes_move_blank_and_stay_shared(taken, offsets):
    desk = Desk(ssds=[ssd(0), ssd(1, block_size=4096)])
    desk.map("ssd0", ALICE, offset=8 * MIB, size=8 * MIB)
    desk.map("ssd0", CAROL, offset=8 * MIB, size=16 * MIB, shared=True)
    desk.map("ssd0", BOB, offset=40 * MIB, size=4 * MIB)
    desk.call("unmap", device="slice-3")
    before = desk.config.volumes
    with pytest.raises(BridgeError, match="ssd0 works"):
        desk.call("ssd_replace", old="ssd0", new="ssd1")
    del desk.bridge.ssds[0]
    with pytest.raises(BridgeError, match="ssd1 is not claimed"):
        desk.call("ssd_replace", old="S0", new="ssd1")
    desk.call("ssd_claim", ssd="ssd1")
    if taken:
        desk.create("there", taken)
        desk.finish_erasing()
    desk.call("ssd_replace", old="S0", new="ssd1")
    after = desk.config.volumes[:3]
    assert [(x.name, x.size) for x in after] == [(x.name, x.size) for x in before]
    assert [(str(x.device), x.offset // MIB, x.block_size) for x in after] == [
        ("S1", offset, 4096) for offset in offsets
    ]
    assert not {x.uuid for x in before} & {x.uuid for x in after}
    assert desk.erasing() == [(offsets[0], 16), (offsets[2], 4)]


def test_a_replacement_that_is_too_small_changes_nothing():
    desk = Desk(ssds=[ssd(0), ssd(1, size=8 * MIB)])
    desk.map("ssd0", ALICE, size=9 * MIB)
    desk.call("ssd_claim", ssd="ssd1")
    with pytest.raises(BridgeError, match="need 9M, and ssd1 has 8M free"):
        desk.call("ssd_replace", old="ssd0", new="ssd1", force=True)
