"""The CSI controller against two real daemons, with modelled hosts as its nodes."""

import pytest

from support import dhchap, nvme
from support.csi import MIB, SECRET, ZONE, Fleet, capability, node_id, refused
from support.host import Controller
from support.remote import PASSWORD, free_port

pytestmark = pytest.mark.soak

DATA = b"a tenant" * 64
KEYS = tuple(SECRET.values())


@pytest.fixture(scope="module")
def cards():
    with Fleet(east="16M", west="12M") as fleet:
        yield fleet


@pytest.fixture
def fleet(cards):
    cards.restart()
    yield cards
    cards.start_afresh()


@pytest.fixture
def connect(fleet):
    nic = fleet.bridges["east"].nic()

    def connect(context, node, keys=KEYS):
        controller = Controller(nic, context["nqn"], node_id(node), keys=keys)
        controller.admin.ok(nvme.identify(1))
        return controller.io_queue()

    return connect


def zones(*names):
    return [{"segments": {ZONE: name}} for name in names]


def place(volume):
    return volume.partition("/")[0]


def capacity(fleet, **request):
    room = fleet.call("GetCapacity", **request)
    return int(room.get("available_capacity", 0)) // MIB, int(room["maximum_volume_size"]) // MIB


def test_volumes_go_by_zone_and_then_by_free_space(fleet):
    assert capacity(fleet) == (56, 16)
    assert capacity(fleet, accessible_topology=zones("rack2")[0]) == (24, 12)
    assert capacity(fleet, parameters={"bridges": "east"}) == (32, 16)
    assert capacity(fleet, volume_capabilities=[capability(mode="MULTI_NODE_READER_ONLY")]) == (
        0,
        0,
    )
    wishes = {"requisite": zones("rack1", "rack2"), "preferred": zones("rack2", "rack1")}
    assert place(fleet.create("a", 1, accessibility_requirements=wishes)) == "west"
    assert [place(fleet.create(name, 10)) for name in "bc"] == ["east", "west"]
    assert place(fleet.create("d", 14, accessibility_requirements=wishes)) == "east"
    with refused("ResourceExhausted.*east: it is in another zone; west: at most 11 MiB"):
        fleet.create("e", 12, accessibility_requirements={"requisite": zones("rack2")})
    assert capacity(fleet) == (21, 11)
    first = fleet.call("ListVolumes", max_entries=3)
    rest = fleet.call("ListVolumes", starting_token=first["next_token"])
    listed = [each["volume"] for each in first["entries"] + rest["entries"]]
    assert [each["volume_id"].split("/")[1][-1] for each in listed] == list("bdac")
    assert listed[-1]["accessible_topology"] == zones("rack1", "rack2")


def test_each_call_can_be_repeated_by_the_next_controller(fleet):
    def twice(call, *arguments, **request):
        answer, history = call(*arguments, **request), fleet.listing("config_history")
        fleet.restart()
        assert call(*arguments, **request) == answer
        assert fleet.listing("config_history") == history
        return answer

    # The first call leaves the other bridge with more room.
    volume = twice(fleet.create, "db", 10, parameters={"iops": "2k", "bandwidth": "10Mi"})
    publications = set()

    def publish():
        context = fleet.publish(volume, "a")
        publications.add(context.pop("publication"))
        return context

    context = twice(publish)
    assert len(publications) == 2
    assert context["addresses"] == "192.0.2.1:4420 198.51.100.1:4420"
    assert twice(fleet.grow, volume, 12)["capacity_bytes"] == str(12 * MIB)
    assert fleet.grow(volume, 11)["capacity_bytes"] == str(12 * MIB)
    (namespace,) = fleet.listing("namespace_list")
    assert [namespace[x] for x in ("size", "iops", "bandwidth")] == [12 * MIB, 2000, 10 * MIB]
    with refused("AlreadyExists"):
        fleet.create("db", 10)
    with refused("OutOfRange.*the largest size that fits is 16M"):
        fleet.grow(volume, 17)
    with refused("FailedPrecondition.*still published"):
        fleet.call("DeleteVolume", volume_id=volume)
    twice(fleet.unpublish, volume, "a")
    twice(fleet.call, "DeleteVolume", volume_id=volume)
    assert (
        fleet.listing("volume_list") == fleet.listing("subsystem_list") == fleet.key_files() == []
    )


def test_only_the_node_that_has_a_volume_reaches_it(fleet, connect):
    volume = fleet.create("db", 16)
    with refused("InvalidArgument.*no secret"):
        fleet.publish(volume, "a", secrets={})
    context = fleet.publish(volume, "a")
    connect(context, "a").ok(nvme.write(0, DATA))
    with pytest.raises(dhchap.RefusedError):
        connect(context, "a", (dhchap.key(3),))
    with pytest.raises(AssertionError, match="status 0x184"):  # Connect Invalid Host.
        connect(context, "b")
    assert f"is not mapped to {node_id('b')}" in fleet.bridges["east"].log()
    with refused(f"FailedPrecondition.*published to {node_id('a')}"):
        fleet.publish(volume, "b")
    fleet.unpublish(volume, "b")
    assert fleet.on_bridge(volume)["nqn"] == context["nqn"]

    fleet.unpublish(volume, "a")
    assert fleet.listing("subsystem_list") == []
    reader = connect(fleet.publish(volume, "b", readonly=True), "b")
    assert reader.ok(nvme.read(0, 512)).data == DATA
    assert reader.run(nvme.write(0, DATA)).status == nvme.WRITE_PROTECTED
    logs = (fleet.folder / "controller.log").read_text() + fleet.bridges["east"].log()
    assert "DHHC" not in logs and PASSWORD not in logs


def test_a_new_volume_shows_nothing_of_the_last(fleet, connect):
    east = fleet.bridges["east"]
    east.call("volume_create", name="theirs", size=16 * MIB)
    east.map("theirs", nqn=node_id("x"), hosts=[node_id("x")])
    east.settles(lambda: not east.call("erasure_list"))
    connect({"nqn": node_id("x")}, "x", ()).ok(nvme.write(0, DATA))
    theirs = "east/theirs/" + east.call("volume_list")[0]["uuid"]
    fleet.call("DeleteVolume", volume_id=theirs)
    east.call("volume_del", name="theirs", force=True)
    assert east.image(0, 0, 512) == DATA

    volume = fleet.create("db", 16)
    assert fleet.on_bridge(volume)["device_name"] == "ssd0"
    io = connect(fleet.publish(volume, "a"), "a")
    assert io.ok(nvme.read(0, 512)).data == bytes(512)
    io.ok(nvme.write(0, DATA))
    fleet.unpublish(volume, "a")
    fleet.call("DeleteVolume", volume_id=volume)
    east.settles(lambda: east.image(0, 0, 512) == bytes(512))

    again = fleet.create("db", 16)
    fleet.call("DeleteVolume", volume_id=volume)
    with refused("NotFound.*has been replaced"):
        fleet.publish(volume, "a")
    assert fleet.on_bridge(again)["size"] == 16 * MIB


def test_a_volume_that_another_host_has_had_is_not_handed_over(fleet):
    volume = fleet.create("db", 16)
    fleet.bridges["east"].map("csi.main.db", hosts=[nvme.HOST])
    with refused("FailedPrecondition.*published to the hosts of"):
        fleet.publish(volume, "a")
    fleet.bridges["east"].call("clear")
    with refused(f"FailedPrecondition.*hold data of {nvme.HOST}"):
        fleet.publish(volume, "a")


def test_a_node_shares_one_subsystem_unless_an_ssd_can_do_less(fleet, connect):
    east = fleet.bridges["east"]
    volumes = [fleet.create(name, 4, parameters={"bridges": "east"}) for name in "abc"]
    assert [fleet.on_bridge(each)["device_name"] for each in volumes] == ["ssd0", "ssd1", "ssd0"]
    east.call("ssd_set", ssd="ssd1", masked=["compare"])
    first = fleet.publish(volumes[0], "a")
    connect(first, "a")
    lesser, same = (fleet.publish(each, "a") for each in volumes[1:])
    assert same["nqn"] == first["nqn"] and lesser["nqn"].startswith(f"{first['nqn']}.")
    connect(lesser, "a").ok(nvme.write(0, DATA))
    for each in volumes:
        fleet.unpublish(each, "a")
    assert fleet.listing("subsystem_list") == []
    east.call("ssd_set", ssd="ssd1", masked=[])


def test_a_bridge_that_does_not_answer_is_not_taken_for_empty(fleet):
    volume = fleet.create("db", 1)
    away = {"url": f"https://127.0.0.1:{free_port()}"}
    fleet.restart(east=away)
    with refused("Unavailable.*bridge east.*cordoned"):
        fleet.create("db", 1)
    with refused("Unavailable.*bridge east"):
        fleet.call("DeleteVolume", volume_id=volume)
    with refused("Unavailable.*bridge east"):
        fleet.unpublish(volume, "a")
    assert capacity(fleet) == (24, 12)
    fleet.restart(east=away | {"cordoned": True})
    assert place(fleet.create("other", 1)) == "west"
    fleet.restart(east={"caFile": fleet.settings["west"]["caFile"]})
    with refused("Unavailable.*certificate signed by unknown authority"):
        fleet.publish(volume, "a")
