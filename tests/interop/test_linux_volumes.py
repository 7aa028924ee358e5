"""Linux on a volume that grows, shrinks and becomes another disk, with two paths."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import demo
from demo import MIB, NQN, TRANSPORTS
from nvbridge.api import rpc

SSD = 0
DISK = NQN.format(SSD)


@pytest.fixture
def guest(guest):
    for ssd in (0, 1):
        call(guest, "volume_del", name=f"slice-{ssd + 1}", force=True)
        call(guest, "ssd_claim", ssd=f"ssd{ssd}")
    guest.bridgectl("volume create db --size 4M --ssd ssd0")
    serve(guest, "db")
    for transport in ("tcp", "roce"):
        guest.route = TRANSPORTS[transport]
        guest.connect(SSD, "--reconnect-delay 2")
    yield guest
    guest.run("nvme disconnect-all; dmesg -c")


def call(guest, method, **params):
    return rpc.call(guest.folder / "bridged.sock", method, **params)


def serve(guest, name):
    call(guest, "map", device=name, nqn=DISK, hosts=[guest.hostnqn])


def restore(guest, **changes):
    path = guest.folder / "saved.json"
    guest.bridgectl(f"save {path}")
    file = json.loads(path.read_text())
    next(each for each in file["volumes"] if each["name"] == "db").update(changes)
    path.write_text(json.dumps(file))
    guest.bridgectl(f"restore {path} --keep-data")


def wait_for(guest, size, uuid):
    """Return the one device that Linux has, once it is this disk and has both paths."""
    name = guest.run(
        f"""cd /sys/block
        for try in {{1..600}}; do
          paths=(nvme*c*n*) heads=(nvme[0-9]n*)
          if read -r size <$heads/size && read -r uuid <$heads/uuid &&
            [ "$size $uuid ${{#heads[@]}} ${{#paths[@]}}" = "{size // 512} {uuid} 1 2" ] &&
            : <"/dev/$heads"; then echo $heads; exit; fi
          sleep 0.2
        done 2>/dev/null
        ls; dmesg | tail -n 20; exit 1"""
    )
    return f"/dev/{name.strip()}"


def uuid_of(guest):
    return call(guest, "volume_list", name="db")[0]["uuid"]


@pytest.mark.soak
def test_fio_goes_on_while_its_volume_grows_and_shrinks(guest):
    def writes():
        return sum(port["write"]["commands"] for port in call(guest, "io_stats")["ports"])

    def load():
        while not changed.is_set():
            guest.run(f"{demo.FIO} --filename={device} --name=live --bs=4k --size=1m")

    device, changed = wait_for(guest, 4 * MIB, uuid_of(guest)), threading.Event()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(load)
        try:
            for change in (
                lambda: call(guest, "volume_resize", name="db", size=16 * MIB),
                lambda: call(guest, "volume_resize", name="db", size=2 * MIB, force=True),
                lambda: restore(guest, size=3 * MIB),
                lambda: call(guest, "volume_resize", name="db", size=8 * MIB),
            ):
                before = writes()
                while writes() == before and not job.done():
                    time.sleep(0.02)
                change()
        finally:
            changed.set()
        job.result()
    assert wait_for(guest, 8 * MIB, uuid_of(guest)) == device
    guest.run(f"dd if={device} bs=64k skip=127 iflag=direct status=none | cmp -n 65536 /dev/zero")
    demo.kernel_log(guest)


def reconnect_to_another(guest):
    call(guest, "connection_drop", nqn=DISK)
    call(guest, "volume_del", name="db", force=True)
    call(guest, "volume_create", name="db", size=4 * MIB, ssd="ssd1")
    serve(guest, "db")


CHANGES = {
    "other blocks": lambda guest: restore(guest, offset=64 * MIB),
    "other identifiers": lambda guest: restore(guest, uuid="0000000a-2222-4333-8444-555555555555"),
    "a new SSD": lambda guest: call(guest, "ssd_replace", old="ssd0", new="ssd1", force=True),
    "while it reconnects": reconnect_to_another,
}


@pytest.mark.parametrize(
    "change",
    [x if x == "other blocks" else pytest.param(x, marks=pytest.mark.soak) for x in CHANGES],
)
def test_linux_ends_up_with_the_right_disk_by_itself(guest, change):
    old = wait_for(guest, 4 * MIB, uuid_of(guest))
    sequence = guest.run(f"cat /sys/block/{old[5:]}/diskseq").strip()
    CHANGES[change](guest)
    guest.run(
        f"""for try in {{1..600}}; do
          grep -qx {sequence} /sys/block/{old[5:]}/diskseq || exit 0; sleep 0.2
        done 2>/dev/null; exit 1"""
    )
    (volume,) = call(guest, "volume_list", name="db")
    device = wait_for(guest, 4 * MIB, volume["uuid"])
    guest.run(f"echo {change} | dd of={device} bs=512 conv=sync,fsync oflag=direct status=none")
    stored = guest.image(int(volume["device_name"][-1]), volume["offset"], len(change))
    assert stored == change.encode()
