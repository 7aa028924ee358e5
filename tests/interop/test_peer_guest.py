"""Peer mode with a guest as the server: its vfio-pci has the card and two of QEMU's own SSDs.

The guest is also the initiator. The tests share one boot and run in this order.
"""

import json
from contextlib import closing

import pytest

import demo
from guest_shell import CommandError
from interop.vfio_guest import CARD, DAEMON_ENDS, DAEMON_PID, START_DAEMON, VfioGuest
from support.bridge import SUBSYSTEM, Bridge

pytestmark = pytest.mark.soak

SSDS = ["0000:02:00.0", "0000:03:00.0"]
FIO = f"{demo.FIO} --iodepth=4 --bsrange=512-64k --size=512k --do_verify=1"
DISK_OF = "$(ls -d /sys/bus/pci/devices/{}/nvme/*/nvme*n1 | sed 's|.*/|/dev/|; s/c[0-9]*n/n/')"
IOMMU_FAULTS = "dmesg | grep -i 'DMAR.*fault' || true"


@pytest.fixture(scope="module")
def bridge():
    bridge = Bridge("--attach", "peer", "--ssds", 2, "--ssd-size", "16M", "--no-daemon")
    bridge.up()
    yield bridge
    bridge.__exit__()


@pytest.fixture(scope="module")
def guest(bridge):
    with closing(VfioGuest(bridge.folder)) as guest:
        yield guest


def drivers(guest):
    links = " ".join(f"/sys/bus/pci/devices/{each}/driver" for each in SSDS)
    return guest.run(f"for x in {links}; do basename $(readlink $x); done").split()


def wait_for_disks(guest, count):
    guest.run(f"until [ $(ls /dev | grep -c 'nvme.n') = {count} ]; do sleep 0.5; done")


def test_an_ssd_that_linux_uses_is_refused_and_no_other_is_taken(guest):
    guest.run("modprobe nvme")
    wait_for_disks(guest, 2)
    disk = guest.run(f"echo {DISK_OF.format(SSDS[1])}").strip()
    for begin, end, cause in [
        (f"mkfs.ext4 -q {disk}; mount -t ext4 {disk} /mnt", "umount /mnt", "is mounted on /mnt"),
        (f"mkswap {disk}; swapon {disk}", f"swapoff {disk}", "is swap"),
    ]:
        guest.run(begin)
        with pytest.raises(CommandError, match=f"{SSDS[1]} is in use: nvme.n1 {cause}"):
            guest.run(f"bridgectl ssd bind SIM0000 {disk}")
        guest.run(end)
        assert drivers(guest) == ["nvme"] * 2
    guest.run(f"bridgectl ssd bind SIM0000 {disk}; bridgectl card bind")
    assert drivers(guest) == ["vfio-pci"] * 2


def test_doctor_sees_the_iommu_and_the_narrow_link(guest):
    findings = json.loads(guest.run("bridgectl doctor --json"))
    verdicts = {(each["subject"], each["check"]): each["verdict"] for each in findings}
    assert [verdicts[CARD, check] for check in ("IOMMU", "BARs", "link")] == ["ok", "ok", "slow"]
    for ssd in SSDS:
        assert [verdicts[ssd, x] for x in ("IOMMU", "path", "payload")] == ["ok", "ok", "slow"]


def test_bridged_serves_both_ssds_to_linux(guest):
    assert "with 2 SSDs" in guest.run(START_DAEMON)
    ssds = json.loads(guest.run("bridgectl ssd rescan --json"))  # It waits for a slow start.
    assert [(ssd["serial"], ssd["problem"]) for ssd in ssds] == [(f"SIM000{n}", None) for n in "01"]
    shown = json.loads(guest.run("bridgectl ssd show SIM0001 --json"))
    assert [hop["pcie"] for hop in shown["path"]] == [CARD, "0000:00:10.1", SSDS[1]]
    guest.run("bridgectl port set 0 --ip 192.0.2.1/24 --mtu 9000")
    for ssd in range(2):
        guest.run(f"bridgectl map ssd{ssd} --nqn {SUBSYSTEM} --any-host --keep-data")
    # No Keep Alive is answered while a daemon starts, which is slow on an emulated processor.
    guest.run(f"nvme connect -t tcp -a 192.0.2.1 -n {SUBSYSTEM} --keep-alive-tmo 600")
    wait_for_disks(guest, 2)
    guest.run(f"for x in /dev/nvme?n?; do {FIO} --name=one --filename=$x; done")


def test_fio_outlives_a_killed_daemon(guest, bridge):
    jobs = "$(for x in /dev/nvme?n?; do echo --name=job --filename=$x; done)"
    guest.run(
        f"""(status=0
        until [ -e /tmp/enough ] || [ $status != 0 ]; do
          {FIO} --size=128k {jobs} >/tmp/fio || status=$?; echo >>/tmp/rounds
        done; echo $status >/tmp/fio-status) >/dev/null 2>&1 &"""
    )
    two_more_rounds = """: >/tmp/rounds
        until [ $(wc -l </tmp/rounds) -ge 2 ] || [ -e /tmp/fio-status ]; do sleep 1; done"""
    guest.run(two_more_rounds)
    guest.run(f"kill -9 {DAEMON_PID}")
    guest.run(DAEMON_ENDS)
    guest.run(two_more_rounds)
    with pytest.raises(CommandError, match="card unbind"):
        guest.run("bridgectl ssd unbind SIM0000")
    said = guest.run(START_DAEMON)
    assert "adopted the card, with 1 controllers" in said and "with 2 SSDs" in said
    guest.run(two_more_rounds)
    guest.run("touch /tmp/enough; until [ -s /tmp/fio-status ]; do sleep 1; done")
    assert guest.run("cat /tmp/fio-status") == "0\n", guest.run("cat /tmp/fio")
    assert [ssd["resets"] for ssd in json.loads(guest.run("bridgectl ssd list --json"))] == [0, 0]
    assert not list(filter(demo.TROUBLE.search, guest.run("dmesg").splitlines()))
    assert not guest.run(IOMMU_FAULTS)

    guest.run("for x in /dev/nvme?n?; do echo from the guest | dd of=$x conv=fsync; done")
    assert [bridge.image(ssd, 0, 14) for ssd in range(2)] == [b"from the guest"] * 2


def test_a_second_daemon_is_not_given_the_ssds(guest):
    with pytest.raises(CommandError, match="is in use; stop"):
        guest.run(f"bridged --card {CARD} --socket /tmp/second.sock --config /tmp/second.json")


def test_an_ssd_is_formatted_and_shut_down_while_the_other_serves(guest, bridge):
    with pytest.raises(CommandError, match="would destroy the volumes on ssd1"):
        guest.run("bridgectl ssd format ssd1 --destroy-data")
    guest.run("bridgectl volume del slice-2 --force")
    wait_for_disks(guest, 1)
    said = guest.run("bridgectl ssd format ssd1 --block-size 4096 --destroy-data")
    assert "it has blocks of 4096 bytes" in said and bridge.image(1, 0, 14) == bytes(14)
    assert "it can be removed" in guest.run("bridgectl ssd shutdown ssd1")
    assert (
        guest.run("dd if=$(ls /dev/nvme?n?) count=1 iflag=direct 2>&- | head -1")
        == "from the guest\n"
    )
    ssds = json.loads(guest.run("bridgectl ssd rescan --json"))
    assert [(x["block_size"], x["problem"]) for x in ssds] == [(512, None), (4096, None)]
    assert not guest.run(IOMMU_FAULTS)


def test_the_ssds_go_back_to_linux_with_their_data(guest):
    guest.run(f"nvme disconnect-all; kill {DAEMON_PID}")
    assert guest.run(DAEMON_ENDS).endswith("stopped\n0\n")
    guest.run("bridgectl card unbind; bridgectl ssd unbind SIM0000; bridgectl ssd unbind 03:00.0")
    assert drivers(guest) == ["nvme"] * 2 and "holder.py" not in guest.run("ps")
    wait_for_disks(guest, 2)
    assert guest.run(f"head -c 14 {DISK_OF.format(SSDS[0])}; echo") == "from the guest\n"
