"""The steps of `tools/demo.py --tls`, also under loss and through the daemon's death."""

import os
import select
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scapy.layers.inet import TCP
from scapy.layers.l2 import Ether

import demo
from demo import NQN
from guest_shell import CommandError
from nvbridge.api.client import Client
from support import dhchap, tls
from support.relay import Relay
from support.waiting import until

pytestmark = pytest.mark.soak

STEPS = demo.over_tls(demo.STEPS)
CHANGE_CIPHER_SPEC = 20
PATTERN = "a tenant's data!"
# The first is the model in Identify, and the second starts every NQN.
TELLTALES = (b"nvmeof-bridge", b"nqn.20", PATTERN.encode())


@pytest.fixture(scope="module")
def cable():
    return Relay()


@pytest.fixture(scope="module")
def running(cable):
    with demo.running(print, cable.before, tls=True) as running:
        running.client = Client(running.folder / "bridged.sock")
        running.hostnqn = running.run("cat /etc/nvme/hostnqn").strip()
        yield running


@pytest.fixture
def linux(running, cable):
    """A test fails if it leaves trouble in the kernel's log."""
    running.fio_jobs = demo.fio_jobs(medium_mib=2, large_mib=2)
    yield running
    cable.loss, cable.captured = 0, None
    running.run("nvme disconnect-all")
    running.set_mtu(9000)
    demo.kernel_log(running)


def failures(linux):
    return linux.client.stats()["drops"].get("tls", {})


def streams(frames):
    """Return the bytes of each direction of each TCP connection that began in a capture."""
    starts, found = {}, {}
    for segment in (x[TCP] for x in map(Ether, frames) if TCP in x):
        ports = segment.sport, segment.dport
        if segment.flags.S:
            starts[ports], found[ports] = segment.seq + 1, bytearray()
        elif ports in starts:
            length = segment.underlayer.len - 4 * (segment.underlayer.ihl + segment.dataofs)
            at, stream = (segment.seq - starts[ports]) % 2**32, found[ports]
            if data := bytes(segment.payload)[:length]:
                stream += bytes(max(at - len(stream), 0))
                stream[at : at + length] = data
    return [bytes(each) for each in found.values()]


def records(stream):
    """Return each record's type and body. The stream must consist of nothing else."""
    found, at = [], 0
    while at < len(stream):
        assert stream[at] in (CHANGE_CIPHER_SPEC, tls.ALERT, tls.HANDSHAKE, tls.DATA)
        assert stream[at + 1] == 3
        end = at + 5 + int.from_bytes(stream[at + 3 : at + 5], "big")
        found.append((stream[at], stream[at + 5 : end]))
        at = end
    return found


def test_every_step_of_tcp_passes(linux):
    before = failures(linux)
    for title, step in STEPS.items():
        print(title)
        step(linux)
    assert failures(linux) == before


def test_fio_with_2_per_cent_of_segments_lost(linux, cable):
    def resent():
        return sum(linux.client.stats()["retransmissions"]["tcp"].values())

    linux.set_mtu(1500)
    linux.connect(3, "--keep-alive-tmo 120")
    device, before, resent_before = linux.device(3), failures(linux), resent()
    kept_before = linux.client.stats()["frames"]["tcp"]["kept_beyond_a_gap"]
    cable.loss = 0.02
    linux.run(f"{demo.FIO} --filename={device} --name=lossy --bsrange=4k-64k --size=1m")
    cable.loss = 0
    assert linux.client.stats()["frames"]["tcp"]["kept_beyond_a_gap"] > kept_before
    assert resent() > resent_before
    assert failures(linux) == before


def test_fio_goes_on_while_the_daemon_is_killed_and_replaced(linux):
    def writes():
        return sum(port["write"]["commands"] for port in linux.client.call("io_stats")["ports"])

    def load():
        while not adopted.is_set():
            linux.run(f"{demo.FIO} --filename={device} --name=adopted --bs=4k --size=1m")

    linux.connect(0)
    device, adopted = linux.device(0), threading.Event()
    connections = linux.client.connection_list()
    assert {each.cipher for each in connections} == {tls.AES_128}
    with ThreadPoolExecutor() as pool:
        before, job = writes(), pool.submit(load)
        try:
            while writes() == before and not job.done():
                time.sleep(0.05)
            daemon = os.pidfd_open(int((linux.folder / "bridged.pid").read_text()))
            signal.pidfd_send_signal(daemon, signal.SIGKILL)
            select.select([daemon], [], [])
            os.close(daemon)
            linux.bridgectl(f"sim up --dir {linux.folder}")
            while not writes() and not job.done():
                time.sleep(0.05)
        finally:
            adopted.set()
        job.result()
    assert "adopted the card, with 1 controller" in (linux.folder / "bridged.log").read_text()
    assert linux.client.connection_list() == connections
    linux.run(f"nvme id-ctrl {device}")
    linux.connect(1)
    linux.write_noise(1, 0, 4 * demo.KIB)
    key = linux.psk_file.read_text().split(":")[2].encode()
    for path in (*linux.folder.glob("config.json*"), *linux.folder.glob("*.log")):
        assert path.is_dir() or key not in path.read_bytes()


@pytest.mark.parametrize("cause", ["key_file", "wrong_key", "unknown_identity"])
def test_a_write_waits_while_reconnects_fail_their_handshake(linux, cause):
    def refusals():
        return failures(linux).get(cause, 0)

    nqn, key = NQN.format(4), linux.psk_file.read_text()
    linux.connect(4, "--reconnect-delay 1")
    linux.device(4)
    before = refusals()
    if cause == "unknown_identity":
        linux.bridgectl(f"host del {nqn} {linux.hostnqn} --yes")
    else:
        linux.psk_file.write_text(tls.key(9) if cause == "wrong_key" else "")
        linux.bridgectl(f"connection drop --nqn {nqn} --yes")
    with ThreadPoolExecutor() as pool:
        try:
            until(lambda: refusals() > before)
            write = pool.submit(linux.write_noise, 4, 0, 64 * demo.KIB)
            until(lambda: write.done() or refusals() > before + 3)
            assert not write.done(), write.result()
        finally:
            linux.psk_file.write_text(key)
            if cause == "unknown_identity":
                linux.bridgectl("config undo")
        write.result()
    assert {each.cipher for each in linux.client.connection_list()} == {tls.AES_128}
    assert "I/O error" not in linux.run("dmesg -c")


def test_a_capture_shows_no_data_and_no_connect(linux, cable):
    """Only a ClientHello has the NQNs: TLS 1.3 sends the identity of a key in the clear."""
    cable.captured = frames = []
    linux.connect(2)
    device, data = linux.device(2), PATTERN.encode() * 4096
    linux.run(
        f"""for _ in {{1..4096}}; do printf %s "{PATTERN}"; done >/tmp/pattern
        for bs in 64k 4k; do dd if=/tmp/pattern of={device} bs=$bs oflag=direct status=none; done
        dd if={device} bs=64k count=1 iflag=direct status=none | cmp /tmp/pattern"""
    )
    cable.captured = None
    assert linux.image(2, 0, len(data)) == data
    seen = [record for each in streams(frames) for record in records(each)]
    hellos = [body for kind, body in seen if kind == tls.HANDSHAKE and body[0] == 1]
    assert len(hellos) >= len(linux.client.connection_list()) > 1
    assert all(f"{linux.hostnqn} {NQN.format(2)}".encode() in each for each in hellos)
    others = b"".join(body for _, body in seen if body not in hellos)
    assert len(others) > 3 * len(data)
    assert [each for each in TELLTALES if each in others] == []
    assert not any(PATTERN.encode() in each for each in frames)


def test_linux_gets_in_only_with_tls_and_both_of_its_keys(linux):
    nqn, secret = NQN.format(5), dhchap.key(1, transform=1)
    plain = f"nvme connect -t tcp -a {linux.route.address} -s 4420 -n {nqn} --keep-alive-tmo 30"
    before = failures(linux)
    for cause, options in ("plain_text", ""), ("wrong_key", f"--tls --tls-key {tls.key(9)}"):
        with pytest.raises(CommandError):
            linux.run(f"{plain} {options}")
        assert failures(linux)[cause] > before.get(cause, 0)
    linux.run("dmesg -c")
    file = dhchap.key_file(linux.folder / "host.key", secret)
    linux.bridgectl(f"host set {nqn} {linux.hostnqn} --key-file {file}")
    try:
        linux.connect(5, f"--dhchap-secret {secret}")
        linux.write_noise(5, 0, 4 * demo.KIB)
        assert all(each.authenticated and each.cipher for each in linux.client.connection_list())
    finally:
        linux.bridgectl(f"host set {nqn} {linux.hostnqn} --no-keys")
