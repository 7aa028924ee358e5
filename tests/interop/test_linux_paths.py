"""Linux on two paths, while the operator drains one or takes it away for a moment."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import demo
from demo import KIB, NQN
from support import dhchap
from support.waiting import until

pytestmark = pytest.mark.soak

SSD = 4
SUBSYSTEM = NQN.format(SSD)
ADDRESSES = "192.0.2.1", "198.51.100.1"


def connect(guest, address, options=""):
    timing = "--keep-alive-tmo 30 --reconnect-delay 1"
    guest.run(f"nvme connect -t tcp -a {address} -s 4420 -n {SUBSYSTEM} {timing} {options}")


def ana_states(guest):
    return guest.run("cat /sys/class/nvme/*/nvme*c*n1/ana_state || true").split()


def test_fio_leaves_a_drained_port_without_an_error_and_comes_back(guest):
    """The `guest` fixture fails the test if the kernel logs an error or a reconnection."""

    def writes():
        return [port.write.commands for port in guest.client.io_stats().ports]

    def after_some_on(port):
        before = writes()
        until(lambda: job.done() or writes()[port] > before[port] + 100)
        assert not job.done(), job.result()
        return [now - then for now, then in zip(writes(), before, strict=True)]

    def load():
        while not finished.is_set():
            guest.run(f"{demo.FIO} --filename={device} --name=paths --bs=4k --size=2m")

    guest.bridgectl(f"listener add {SUBSYSTEM} --port 1")
    guest.bridgectl(f"listener set {SUBSYSTEM} -t tcp -a {ADDRESSES[1]} --ana non-optimized")
    found = json.loads(guest.run(f"nvme discover {guest.target} -o json"))["records"]
    paths = [(each["trtype"], each["traddr"]) for each in found if each["subnqn"] == SUBSYSTEM]
    assert paths == [("tcp", address) for address in ADDRESSES]
    for address in ADDRESSES:
        connect(guest, address)
    device, finished = guest.device(SSD), threading.Event()
    until(lambda: ana_states(guest) == ["optimized", "non-optimized"])
    with ThreadPoolExecutor() as pool:
        job = pool.submit(load)
        try:
            assert after_some_on(0)[1] == 0
            for method, busy in (guest.client.port_drain, 1), (guest.client.port_resume, 0):
                assert method(port=0).cuts_off == ()
                after_some_on(busy)
                assert after_some_on(busy)[1 - busy] == 0
        finally:
            finished.set()
        job.result()


def test_io_waits_while_its_last_path_is_drained(guest):
    connect(guest, ADDRESSES[0])
    guest.device(SSD)
    assert "last usable path" in guest.bridgectl("port drain 0")
    until(lambda: ana_states(guest) == ["inaccessible"])
    device = guest.run("ls /dev/nvme*n1").strip()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(guest.run, f"dd if={device} of=/dev/null bs=4k count=1 iflag=direct")
        time.sleep(3)
        was_waiting = not job.done()
        guest.bridgectl("port resume 0")
        job.result()
    assert was_waiting


def test_a_path_survives_the_absence_of_its_listener_host_subsystem_and_key(guest):
    def refusals():
        return (guest.folder / "bridged.log").read_text().count("refused a Connect")

    def without_key():
        key_file.rename(aside)
        client.connection_drop(nqn=SUBSYSTEM)

    client, key, aside = guest.client, dhchap.key(1), guest.folder / "aside.key"
    key_file = guest.folder / "paths.key"
    terms = {"key_file": dhchap.key_file(key_file, key), "dhgroups": ["null"]}
    client.host_set(nqn=SUBSYSTEM, host=guest.hostnqn, dhchap=terms)
    whole, listener = client.config_get().config, f"{SUBSYSTEM} -t tcp"
    connect(guest, ADDRESSES[0], f"--dhchap-secret {key}")
    device = guest.device(SSD)
    for take, give in (
        (
            lambda: guest.bridgectl(f"listener del {listener}"),
            lambda: guest.bridgectl(f"listener add {listener}"),
        ),
        (
            lambda: client.host_del(nqn=SUBSYSTEM, host=guest.hostnqn),
            lambda: client.config_set(config=whole),
        ),
        (
            lambda: client.subsystem_del(nqn=SUBSYSTEM, force=True),
            lambda: client.config_set(config=whole),
        ),
        (without_key, lambda: aside.rename(key_file)),
    ):
        before = refusals()
        take()
        until(lambda before=before: refusals() >= before + 2)
        give()
        until(lambda: guest.run("cat /sys/class/nvme/*/state").split() == ["live"])
        assert guest.device(SSD) == device
        guest.write_noise(SSD, 0, 4 * KIB)
    assert "Removing ctrl" not in guest.run("dmesg -c")


def test_nvme_cli_reads_the_features_the_logs_and_the_sizes(guest):
    """Its two namespaces have different atomic sizes, which some kernels have refused."""

    def writes():
        return json.loads(guest.run(f"nvme smart-log {controller} -o json"))["host_write_commands"]

    guest.bridgectl(f"namespace add {SUBSYSTEM} null --size 1M")
    guest.connect(SSD)
    # Linux numbers its devices as it finds them, which need not be in the order of their NSIDs.
    devices, controller = [guest.device(SSD, number) for number in (1, 2)], guest.controller(SSD)
    nsids = guest.run("cat /sys/block/nvme?n?/nsid").split()
    device = devices[nsids.index("1")]
    guest.bridgectl(f"namespace set {SUBSYSTEM} 2 --ana-group 300")
    groups = "cat /sys/class/nvme/*/nvme*c*n*/ana_grpid"
    until(lambda: sorted(guest.run(groups).split()) == ["1", "300"])
    before = writes()
    guest.run(f"dd if=/dev/zero of={device} bs=4k count=1 oflag=direct status=none")
    queue = f"/sys/block/{device.removeprefix('/dev/')}/queue"
    sizes = guest.run(f"cd {queue}; cat physical_block_size minimum_io_size optimal_io_size")
    assert sizes.split() == ["4096", "4096", "131072"]
    guest.run(f"for fid in 1 2 4 5 10; do nvme get-feature {controller} -f $fid || exit; done")
    guest.run(f"nvme get-feature {controller} -f 0x81 --cdw11 1")
    assert writes() == before + 1
    log = json.loads(guest.run(f"nvme ana-log {controller} -o json"))
    assert [each["grpid"] for each in log["ANA DESC LIST "]] == [1, 300]
