"""No route gives a host another's blocks by accident, and none loses a volume."""

from contextlib import suppress
from random import Random

import pytest
from pydantic import ValidationError

from desk import ALICE, BOB, CAROL, Desk, nqn, ssd
from fakes import MIB
from nvbridge.base.errors import BridgeError
from nvbridge.compat.importers.context import Choice
from nvbridge.config import storage
from support import fuzz, samples

X = nqn("x")


def refused():
    return pytest.raises(BridgeError, match=f"data of {ALICE}; give `erase` .* or `keep_data`")


@pytest.fixture
def desk(tmp_path):
    """Alice has had the second 8 MiB of ssd0."""
    desk = Desk(tmp_path)
    desk.had = desk.map("ssd0", ALICE, offset=8 * MIB, size=8 * MIB)
    desk.call("unmap", device="ssd0")
    desk.config = storage.load(desk.path)
    return desk


def version_1(host):
    namespace = {"nsid": 1, "device": {"kind": "ssd", "serial": "S0"}, "size": 12 * MIB}
    subsystem = {"nqn": X, "hosts": [{"nqn": host}], "namespaces": [namespace]}
    return {"version": 1, "subsystems": [subsystem]}


def host_comes_last(desk, **terms):
    if not desk.config.subsystem(X):
        desk.call("subsystem_add", nqn=X)
        desk.call("namespace_add", nqn=X, device="ssd0")
    return desk.call("host_add", nqn=X, host=BOB, **terms)


def namespace_comes_last(desk, **terms):
    if not desk.config.subsystem(X):
        desk.call("subsystem_add", nqn=X, allow_any_host=True)
    return desk.call("namespace_add", nqn=X, device="slice-1", **terms)


ROUTES = {
    "map": lambda desk, **terms: desk.map("ssd0", BOB, **terms),
    "map by name": lambda desk, **terms: desk.map("slice-1", BOB, **terms),
    "map with Alice": lambda desk, **terms: desk.map("slice-1", ALICE, BOB, **terms),
    "share": lambda desk, **terms: desk.map("ssd0", BOB, shared=True, read_only=True, **terms),
    "namespace add": namespace_comes_last,
    "host add": host_comes_last,
    "restore": lambda desk, **terms: desk.restore(version_1(BOB), **terms),
    "import": lambda desk, **terms: desk.restore(
        samples.nvmetcli(), {"/dev/vg/lv0": Choice("ssd0")}, **terms
    ),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("before", ["nothing", "clear", "volume_del", "empty restore"])
def test_every_route_refuses_until_it_is_told(desk, route, before):
    if before == "clear":
        desk.call("clear")
    elif before == "empty restore":
        desk.restore({"version": 2})
    elif before == "volume_del":
        desk.call("volume_del", name="slice-1")
        desk.call("subsystem_add", nqn=nqn("y"))
        desk.call("namespace_add", nqn=nqn("y"), device="ssd0", offset=8 * MIB, size=8 * MIB)
        desk.call("subsystem_del", nqn=nqn("y"), force=True)
    with refused():
        ROUTES[route](desk)
    config = desk.config
    assert not ROUTES[route](desk, keep_data=True)["erases"]
    desk.config = config
    assert ROUTES[route](desk, erase=True)["destroys"]
    (volume,) = (each.volume for each in desk.config.mappings())
    assert desk.config.ledger.usable_part(volume) is None
    assert any(start <= 8 and start + size >= 12 for start, size in desk.erasing())


def test_spdk_s_methods_refuse_in_either_order(desk):
    desk.call("bdev_nvme_attach_controller", name="N", trtype="PCIe", traddr="ssd0")
    desk.call("nvmf_create_subsystem", nqn=X)
    add = {"nqn": X, "namespace": {"bdev_name": "Nn1"}}
    desk.call("nvmf_subsystem_add_ns", **add)
    with refused():
        desk.call("nvmf_subsystem_add_host", nqn=X, host=BOB)
    with refused():
        desk.call("nvmf_subsystem_allow_any_host", nqn=X, allow_any_host=True)
    desk.call("nvmf_subsystem_remove_ns", nqn=X, nsid=1)
    desk.call("nvmf_subsystem_add_host", nqn=X, host=BOB)
    with refused():
        desk.call("nvmf_subsystem_add_ns", **add)


def test_an_undo_does_not_give_the_new_tenant_s_data_to_the_old(desk):
    desk.map("slice-1", BOB, erase=True)
    desk.finish_erasing()
    desk.undo()
    with pytest.raises(BridgeError, match=f"hold data of {BOB}; give `erase`"):
        desk.undo()


@pytest.mark.parametrize("device", ["slice-1", "ssd0"])
def test_the_same_host_gets_its_data_and_identifiers_back(desk, device):
    desk.call("clear")
    where = {"offset": 8 * MIB, "size": 8 * MIB} if device == "ssd0" else {}
    back = desk.map(device, ALICE, to=X, **where)
    assert (back["uuid"], back["nguid"], back["erases"]) == (
        desk.had["uuid"],
        desk.had["nguid"],
        [],
    )


def test_an_erased_volume_is_another_disk(desk):
    assert desk.map("slice-1", ALICE, erase=True)["uuid"] != desk.had["uuid"]


def test_blocks_that_were_never_served_keep_their_data(desk):
    assert not desk.map("ssd0", BOB, size=8 * MIB)["erases"]


def test_a_host_may_join_one_that_stays_but_not_follow_it(desk):
    desk.map("slice-1", ALICE, to=X)
    desk.call("host_add", nqn=X, host=BOB)
    desk.call("host_del", nqn=X, host=BOB)
    file = desk.saved()
    file["subsystems"][0] |= {"hosts": [{"nqn": BOB}]}
    file["subsystems"][0]["namespaces"][0]["hosts"] = None
    with refused():
        desk.restore(file)
    desk.call("host_del", nqn=X, host=ALICE)
    with refused():
        desk.call("host_add", nqn=X, host=BOB)


def test_a_backup_host_does_not_open_an_unmapped_tenant_to_others(desk):
    desk.map("ssd0", CAROL, shared=True, read_only=True, keep_data=True)
    desk.map("slice-1", ALICE, shared=True)
    desk.call("unmap", device="slice-1")
    with pytest.raises(BridgeError, match="`keep_data`"):
        desk.map("slice-1", BOB, shared=True)


def test_erase_spares_what_stays_mapped(desk):
    desk.map("slice-1", ALICE)
    for hosts, shared in ([BOB], True), ([ALICE], False):
        with pytest.raises(BridgeError, match="stays mapped"):
            desk.map("slice-1", *hosts, shared=shared, erase=True)
    with pytest.raises(ValidationError, match="not both"):
        desk.map("ssd1", BOB, erase=True, keep_data=True)


def test_a_blank_volume_is_not_mapped_over(desk):
    desk.call("ssd_claim", ssd="ssd1")
    desk.create("db", 8)
    with pytest.raises(BridgeError, match="8M at offset 0 of ssd1, which belong to volume db"):
        desk.map("ssd1", BOB)


def test_a_restore_keeps_the_volumes_that_its_file_lacks(desk):
    desk.call("ssd_claim", ssd="ssd0")
    backup = desk.saved()
    desk.create("db", 8)
    desk.map("db", BOB)
    assert "volume db is kept" in str(desk.restore(backup)["notes"])
    desk.restore(version_1(ALICE) | {"subsystems": []})
    assert (desk.names(), desk.config.claimed) == (["slice-1", "db"], ("S0",))


def test_an_old_backup_shrinks_nothing_and_erases_nothing_by_itself(desk):
    desk.call("ssd_claim", ssd="ssd0")
    desk.call("volume_resize", name="slice-1", size=12 * MIB)
    backup = desk.saved()
    desk.call("volume_resize", name="slice-1", size=16 * MIB)
    desk.finish_erasing()
    with pytest.raises(BridgeError, match="would shrink"):
        desk.restore(backup)
    assert not desk.restore(backup, force=True)["erases"] and not desk.erasing()


def test_a_backup_protects_its_hosts_on_another_bridge(desk):
    desk.call("ssd_claim", ssd="ssd1")
    desk.create("db", 8)
    other = Desk(seed=2)
    other.map("ssd0", CAROL, size=MIB)
    other.restore(desk.saved())
    with refused():
        other.map("ssd0", BOB, offset=8 * MIB, size=8 * MIB)
    with pytest.raises(BridgeError, match="were to be erased"):
        other.map("db", BOB)


def test_a_volume_whose_erasing_was_stopped_is_not_even_its_own_host_s(desk):
    desk.call("volume_del", name="slice-1")
    desk.call("ssd_claim", ssd="ssd0")
    desk.create("db", 16)
    desk.map("db", BOB)
    desk.undo(id=desk.config.ledger.changes[-2].id)
    with pytest.raises(BridgeError, match="were to be erased"):
        desk.map("db", BOB)


def test_a_copy_of_an_ssd_has_the_same_owners(desk):
    other = Desk(seed=2)
    other.restore(desk.saved(), {"S0": Choice("ssd1")})
    with refused():
        other.map("slice-1", BOB)


def test_a_host_that_writes_displaces_earlier_ones_even_if_it_shares(desk):
    desk.map("ssd1", to=X)
    desk.call("clear")
    desk.map("ssd1", ALICE, size=MIB, shared=True)
    desk.call("clear")
    with refused():
        desk.map("ssd1", BOB, size=MIB)


def test_erasing_part_of_another_volume_gives_up_all_of_it_and_says_so(desk):
    backup = desk.map("ssd1", ALICE, size=MIB) and desk.saved()
    desk.call("volume_del", name="slice-2", force=True, erase=True)
    desk.call("ssd_claim", ssd="ssd1")
    desk.create("db", 16)
    desk.finish_erasing()
    desk.map("db", BOB)
    report = desk.restore(backup, erase=True)
    assert "all of volume db" in str(report["destroys"])
    assert [note.split(",")[0] for note in report["notes"]] == ["volume slice-2 comes back"]


def test_a_volume_that_a_file_moves_leaves_one_behind_until_the_undo(desk):
    desk.call("ssd_claim", ssd="ssd1")
    desk.create("db", 8)
    desk.finish_erasing()
    desk.map("db", BOB)
    file = desk.saved()
    file["volumes"][1]["offset"] = 32 * MIB
    desk.restore(file)
    assert [(x.name, x.offset) for x in desk.config.volumes[1:]] == [
        ("db", 32 * MIB),
        ("db.old1", 0),
    ]
    desk.undo()
    assert sorted(x.offset for x in desk.config.volumes[1:]) == [0, 32 * MIB]


class Tenants:
    """Knows who wrote each MiB, apart from the ledger. Each subsystem has one host."""

    def __init__(self, folder, random):
        self.desk, self.random = Desk(folder, [ssd(0, size=8 * MIB)]), random
        self.desk.call("ssd_claim", ssd="ssd0")
        self.writers, self.backups = [None] * 8, [self.desk.saved()]

    def act(self):
        desk, pick = self.desk, self.random.choice
        name, host, size = (
            pick([*desk.names(), "a", "b"]),
            pick([ALICE, BOB]),
            pick([1, 2, 4]) * MIB,
        )
        erase = {"erase": pick([False, False, True])}
        pick(
            [
                lambda: desk.map("ssd0", host, offset=pick(range(8)) * MIB, size=size, **erase),
                lambda: desk.map(name, host, **erase),
                lambda: desk.call("unmap", device=name),
                lambda: desk.call("volume_create", name=name, size=size),
                lambda: desk.call("volume_resize", name=name, size=size, force=True),
                lambda: desk.call("volume_del", name=name, force=True, **erase),
                lambda: desk.call("clear"),
                lambda: desk.undo(force=True, **erase),
                lambda: self.backups.append(desk.saved()),
                lambda: desk.restore(pick(self.backups), force=True, **erase),
                lambda: desk.call(pick(["ssd_claim", "ssd_claim", "ssd_unclaim"]), ssd="ssd0"),
                self.erase,
            ]
        )()

    def erase(self):
        for each in self.desk.config.ledger.erasing:
            if not each.cancelled:
                self.writers[each.offset // MIB : each.end // MIB] = [None] * (each.size // MIB)
        self.desk.finish_erasing()

    def read_and_write(self):
        config, touched = self.desk.config, 0
        for mapped in config.mappings():
            usable, (host,) = config.ledger.usable_part(mapped.volume), mapped.audience
            for at in range(usable.offset // MIB, usable.end // MIB) if usable else ():
                assert self.writers[at] in (None, host)
                self.writers[at], touched = host, touched + 1
        return touched


@fuzz.rounds(1500, 60_000)
def test_no_sequence_of_commands_leaks(rounds, tmp_path):
    random, touched = Random(fuzz.SEED), 0
    for number in range(rounds):
        if not number % 60:
            tenants = Tenants(tmp_path, random)
        with suppress(BridgeError):
            tenants.act()
        touched += tenants.read_and_write()
    assert touched > rounds // 4, "too few commands were taken to show anything"
