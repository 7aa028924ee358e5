"""Two Linux guests share one namespace, which has a rate limit and a large NSID."""

import json
import re
from contextlib import ExitStack, closing
from uuid import UUID

import pytest

from guest_shell import CommandError, GuestShell
from support.bridge import SUBSYSTEM, Bridge

pytestmark = pytest.mark.soak

NETS = "192.0.2", "198.51.100"
NSID, DISK = 4420, "/dev/nvme0n1"
WRITE = f"dd if=/dev/zero of={DISK} bs=4k count=1 oflag=direct"
READ = f"dd if={DISK} of=/dev/null bs=4k count=1 iflag=direct"


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        bridge = stack.enter_context(Bridge("--ssds", 1, "--ssd-size", "16M"))
        bridge.ctl("port", "set", 1, "--ip", f"{NETS[1]}.1/24", "--mtu", 9000)
        bridge.map(nsid=NSID, listeners=[{"port": 0}, {"port": 1, "transport": "roce"}])
        guests = []
        for port, net in enumerate(NETS):
            guest = GuestShell(bridge.folder, f"--port={port}", f"--ip={net}.2/24")
            guests.append(stack.enter_context(closing(guest)))
            if port:
                guest.run("modprobe -a nvme-rdma rdma_rxe; rdma link add rxe0 type rxe netdev eth0")
            name = UUID(int=port + 1)
            guest.run(
                f"nvme connect -t {'rdma' if port else 'tcp'} -a {net}.1 -s 4420 -n {SUBSYSTEM} "
                f"--hostid {name} --hostnqn nqn.2014-08.org.nvmexpress:uuid:{name};"
                f"until {READ}; do sleep 0.2; done"
            )
        yield bridge, *guests


def may(guest):
    def works(command):
        try:
            guest.run(command)
        except CommandError:
            assert "reservation conflict" in guest.run("dmesg -c").lower()
            return False
        return True

    return works(READ), works(WRITE)


def test_they_fence_each_other_with_nvme_cli(cluster):
    bridge, first, second = cluster
    for key, guest in enumerate((first, second), 1):
        guest.run(f"nvme resv-register {DISK} --nrkey {key} --cptpl 3")
    first.run(f"nvme resv-acquire {DISK} --crkey 1 --rtype 1")
    assert (may(first), may(second)) == ((True, True), (True, False))

    second.run(f"nvme resv-acquire {DISK} --crkey 2 --prkey 1 --rtype 2 --racqa 2")
    assert (may(first), may(second)) == ((False, False), (True, True))
    report = json.loads(first.run(f"nvme resv-report {DISK} --eds -o json"))
    assert (report["rtype"], report["regctl"], report["ptpls"]) == (2, 1, 1)
    assert [(each["rkey"], each["rcsts"]) for each in report["regctlext"]] == [(2, 1)]
    log = first.run("nvme resv-notif-log /dev/nvme0")
    assert "Registration Preempted" in log and re.search(rf"Namespace ID\W*({NSID}|{NSID:x})", log)

    assert re.search(r"4420 .*0x2 +exclusive access", bridge.ctl("reservation", "list").stdout)
    assert bridge.ctl("reservation", "clear", SUBSYSTEM, NSID).stdout == "Unregistered 1 host.\n"
    assert may(first) == (True, True)


def test_they_fence_each_other_with_the_kernels_ioctls(cluster):
    bridge, first, second = cluster
    for key, guest in enumerate((first, second), 1):
        guest.run(f"blkpr -c register -k {key} {DISK}")
    first.run(f"blkpr -c reserve -k 1 -t write-exclusive-reg-only {DISK}")
    assert may(second) == (True, True)
    second.run(f"blkpr -c preempt-abort -K 2 -k 1 -t exclusive-access-all-regs {DISK}")
    assert may(first) == (False, False)
    first.run(f"blkpr -c register -k 3 {DISK}; blkpr -c register -K 3 -k 4 {DISK}")
    assert may(first) == (True, True)
    first.run(f"blkpr -c register -K 4 -k 0 {DISK}")
    assert may(first) == (False, False)
    second.run(f"blkpr -c release -k 2 -t exclusive-access-all-regs {DISK}")
    assert may(first) == (True, True)
    second.run(f"blkpr -c clear -k 2 {DISK}")
    assert bridge.listing("reservation") == []


def test_fio_keeps_its_data_under_a_limit_and_each_host_is_counted(cluster):
    bridge, *guests = cluster
    bridge.ctl("namespace", "set", SUBSYSTEM, NSID, "--iops", 100, "--bandwidth", "1M")
    assert "read-write, 100 IOPS, 1 MiB/s" in bridge.ctl("namespace", "list").stdout
    before = [row["write"]["bytes"] for row in bridge.call("io_stats")["hosts"]]
    for guest, size in zip(guests, (256, 512), strict=True):
        job = f"--rw=randwrite --bs=4k --iodepth=32 --size={size}k --verify=crc32c"
        guest.run(f"fio --name=t --filename={DISK} --direct=1 --ioengine=libaio {job}")
    after = [row["write"]["bytes"] for row in bridge.call("io_stats")["hosts"]]
    assert [(now - then) >> 10 for now, then in zip(after, before, strict=True)] == [256, 512]
    assert bridge.ctl("top", "--count", 1, "--interval", 0.1).stdout.count("host nqn.") == 2
