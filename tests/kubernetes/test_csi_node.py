"""The CSI node plugin in the Linux guest. The tests make the calls that the kubelet would."""

from contextlib import closing

import pytest

from support import dhchap
from support.csi import MIB, SECRET, Fleet, Node, capability, refused

pytestmark = pytest.mark.soak

BOTH_PATHS = ["192.0.2.1", "198.51.100.1"]


@pytest.fixture(scope="module")
def fleet():
    with Fleet(east="512M", west="16M") as fleet:
        yield fleet


@pytest.fixture(scope="module")
def guest(fleet):
    with closing(Node(fleet)) as node:
        yield node


@pytest.fixture
def node(guest):
    guest.start()
    return guest


class Volume:
    """A volume on bridge east that is published to the guest."""

    def __init__(self, fleet, node, name, kind="ext4", mib=8, transport="tcp"):
        self._fleet, self._node, self.kind = fleet, node, kind
        self.id = fleet.create(name, mib, kind, parameters={"bridges": "east"})
        self.context = fleet.publish(self.id, node.NAME, volume_context={"transport": transport})
        self.staging, self.path, self._targets = f"/staging/{name}", f"/mnt/{name}", set()
        node.run(f"mkdir -p {self.staging}")

    def _call(self, method, **request):
        return self._node.call(method, volume_id=self.id, **request)

    def _staged(self):
        return {"staging_target_path": self.staging, "volume_capability": capability(self.kind)}

    def stage(self, secrets=SECRET):
        self._call(
            "NodeStageVolume", **self._staged(), publish_context=self.context, secrets=secrets
        )

    def publish(self, suffix="", **request):
        self._targets.add(self.path + suffix)
        self._call("NodePublishVolume", **self._staged() | request, target_path=self.path + suffix)

    def mount(self):
        self.stage()
        self.publish()

    def unpublish(self):
        for path in self._targets:
            self._call("NodeUnpublishVolume", target_path=path)

    def unmount(self):
        self.unpublish()
        self._call("NodeUnstageVolume", staging_target_path=self.staging)

    def grow(self, mib):
        self._fleet.grow(self.id, mib)
        wanted = {"required_bytes": mib * MIB}
        return self._call("NodeExpandVolume", volume_path=self.path, capacity_range=wanted)

    def usage(self):
        """Return the bytes in all, and those used."""
        usage = self._call("NodeGetVolumeStats", volume_path=self.path)["usage"][0]
        return int(usage["total"]), int(usage.get("used", 0))

    def stored(self, length):
        place = self._fleet.on_bridge(self.id)
        return self._fleet.bridges["east"].image(place["device_name"][3:], place["offset"], length)


@pytest.fixture
def new(fleet, node):
    def new(*arguments, **options):
        made.append(Volume(fleet, node, *arguments, **options))
        return made[-1]

    made = []
    yield new
    for volume in made:
        volume.unmount()
    assert node.paths() == []
    for volume in made:
        fleet.unpublish(volume.id, node.NAME)
        fleet.call("DeleteVolume", volume_id=volume.id)
    assert "DHHC" not in node.run("cat /run/node.log")


def test_volumes_share_their_paths_until_the_last_goes_also_after_a_crash(node, new):
    files, raw = new("files"), new("raw", "block")
    for volume in (files, raw):
        volume.mount()
        node.start()
        volume.mount()
    assert node.paths() == BOTH_PATHS
    assert node.run("grep -c ' /staging/\\| /mnt/' /proc/mounts") == "4\n"
    _, before = files.usage()
    node.run(f"head -c {256 * 1024} /dev/urandom >{files.path}/device; sync")
    assert files.usage()[1] == before + 256 * 1024
    with refused("NotFound.*is not at"):
        node.call("NodeGetVolumeStats", volume_id=raw.id, volume_path=files.path)

    files.unmount()
    node.start()
    files.unmount()
    node.run(f"echo still here | dd of={raw.path} conv=fsync")
    assert raw.stored(11) == b"still here\n"
    assert raw.grow(12) == {"capacity_bytes": str(12 * MIB)}
    assert raw.usage() == (12 * MIB, 0)
    assert node.run(f"blockdev --getsize64 {raw.path}") == f"{12 * MIB}\n"
    with refused("FailedPrecondition.*not staged"):
        files.publish()
    files.mount()
    assert node.run(f"wc -c <{files.path}/device") == f"{256 * 1024}\n"


def test_a_read_only_pod_cannot_write(node, new):
    files, raw = new("files"), new("raw", "block")
    files.mount()
    files.publish("-reader", readonly=True)
    node.run(f"echo yes >{files.path}/a; grep yes {files.path}-reader/a")
    assert "Read-only file system" in node.run(f"! touch {files.path}-reader/b")
    with refused("AlreadyExists"):
        files.publish("-reader")
    raw.stage()
    raw.publish(readonly=True)
    assert "not permitted" in node.run(f"! echo no | dd of={raw.path} conv=fsync")
    with refused("FailedPrecondition.*all its pods or for none"):
        raw.publish("-writer")
    raw.unpublish()
    raw.publish()
    node.run(f"echo yes | dd of={raw.path} conv=fsync")
    assert raw.stored(4) == b"yes\n"


def test_data_that_is_no_file_system_is_not_formatted(node, new):
    volume = new("raw", "block")
    volume.mount()
    node.run(f"echo precious | dd of={volume.path} conv=fsync")
    volume.unmount()
    volume.kind = "ext4"
    with refused("holds data that is no known file system"):
        volume.stage()
    assert volume.stored(MIB) == b"precious\n".ljust(MIB, b"\0")
    assert node.paths() == []


@pytest.mark.parametrize(
    ("kind", "mib", "unfinish"),
    [
        ("ext4", 8, "dd if=/dev/zero bs=1024 seek=1 count=1"),  # The superblock comes last.
        ("xfs", 300, "echo | dd bs=1 seek=126"),  # This flag is cleared last.
    ],
    ids=["ext4", "xfs"],
)
def test_a_crash_during_mkfs_is_made_good_and_the_result_grows(node, new, kind, mib, unfinish):
    volume = new("files", kind, mib)
    node.run(
        f"""cat >/run/first/mkfs.{kind} <<'END'
#!/bin/sh
rm $0; mkfs.{kind} "$@"; {unfinish} of=${{@: -1}} conv=fsync,notrunc; kill -9 $PPID
END
        chmod +x /run/first/*"""
    )
    with refused("Unavailable"):
        volume.stage()
    assert any(volume.stored(MIB))
    node.start()
    volume.mount()
    node.run(f"echo kept >{volume.path}/a; grep ' {volume.path} {kind} ' /proc/mounts")
    before, _ = volume.usage()
    volume.grow(mib + 32)
    assert volume.usage()[0] > before + 28 * MIB
    volume.unmount()
    volume.mount()
    assert node.run(f"cat {volume.path}/a; ls /state") == "kept\n"


def test_a_path_that_is_down_is_added_later_and_then_carries_the_io(fleet, node, new):
    east, volume = fleet.bridges["east"], new("raw", "block")
    node.run("ip link set eth1 down")
    volume.mount()
    assert node.paths() == BOTH_PATHS[:1]
    node.run("ip link set eth1 up")
    east.settles(lambda: node.paths() == BOTH_PATHS)
    east.settles(lambda: node.run("cat /sys/block/nvme*/ana_state").split() == ["optimized"] * 2)
    east.call("port_drain", port=0)
    node.run(f"echo by port 1 | dd of={volume.path} conv=fsync")
    east.call("port_resume", port=0)
    assert volume.stored(10) == b"by port 1\n"


def test_a_volume_keeps_the_keys_with_which_it_was_published(node, new):
    volume, changed = new("raw", "block"), {"key": dhchap.key(3)}
    with refused("FailedPrecondition.*add those as oldKey"):
        volume.stage(changed)
    volume.stage(changed | {"oldKey": SECRET["key"], "oldCtrlKey": SECRET["ctrlKey"]})
    assert node.paths() == BOTH_PATHS


def test_a_node_that_has_lost_a_volume_cannot_write_and_can_clean_up(fleet, node, new):
    node.start("--fail-after=1s")
    volume = new("raw", "block")
    volume.mount()
    fleet.unpublish(volume.id, node.NAME)
    assert "error" in node.run(f"! echo late | dd of={volume.path} conv=fsync")
    volume.unmount()
    with refused("Unavailable.*there is no path"):
        volume.stage()
    assert volume.stored(4) == bytes(4)


def test_a_volume_is_reached_over_roce(fleet, node, new):
    node.run("modprobe -a rdma_rxe nvme-rdma")
    node.run("for n in 0 1; do rdma link add rxe$n type rxe netdev eth$n; done")
    volume = new("raw", "block", transport="roce")
    volume.mount()
    node.run(f"echo by rdma | dd of={volume.path} conv=fsync")
    assert volume.stored(8) == b"by rdma\n"
    queues = fleet.listing("connection_list")
    assert {(x["transport"], x["port"], x["authenticated"]) for x in queues} == {
        ("roce", port, True) for port in (0, 1)
    }
