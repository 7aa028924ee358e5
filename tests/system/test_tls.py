"""Hosts with TLS against the card that has it. `make test` has only its parts."""

import os
import signal
from random import Random

import pytest
from scapy.layers.inet import TCP

from support import dhchap, host, nvme, tls
from support.bridge import SUBSYSTEM, Bridge
from support.host import DDGST, HDGST

pytestmark = pytest.mark.soak

OTHER, OTHER_HOST = f"{SUBSYSTEM}2", f"{nvme.HOST}2"
KEY = tls.key(1)


@pytest.fixture(scope="module")
def card():
    with Bridge("--ssds", 2, "--ssd-size", "16M", "--tls") as card:
        yield card


@pytest.fixture(autouse=True)
def served(bridge, tmp_path):
    """One host with a key, and one without. In the end the store of records is empty again."""
    bridge.map("ssd0", hosts=[nvme.HOST])
    bridge.map("ssd1", OTHER, hosts=[OTHER_HOST])
    give_key(bridge, tmp_path, KEY)
    free = free_pages(bridge)
    yield
    bridge.unplug()
    bridge.settles(lambda: not bridge.call("connection_list") and free_pages(bridge) == free)


def free_pages(bridge):
    return bridge.read_register(lambda card: card.tls.free_pages)


def give_key(bridge, folder, key):
    path = tls.key_file(folder, key, f"{len(key)}.psk")
    bridge.ctl("host", "set", SUBSYSTEM, nvme.HOST, "--psk-file", path)


def failures(bridge):
    return bridge.call("stats")["drops"].get("tls", {})


def round_trip(io, data, lba=0):
    io.ok(nvme.write(lba, data))
    assert io.ok(nvme.read(lba, len(data))).data == data


@pytest.mark.parametrize(
    ("length", "cipher", "digests"), [(32, tls.AES_128, 0), (48, tls.AES_256, HDGST | DDGST)]
)
def test_data_is_right_and_nothing_of_it_is_on_the_wire(
    bridge, nic, tmp_path, length, cipher, digests
):
    give_key(bridge, tmp_path, key := tls.key(1, length))
    seen, random = [], Random(length)
    nic.lose = lambda packet: seen.append(bytes(packet))
    cuts = {"cut": lambda: random.choice([16384, random.randint(1, 3000)]), "pad": lambda: 3}
    io = tls.controller(nic, key, SUBSYSTEM, tls=cuts, digests=digests).io_queue()
    for size in 512, 4096, 8192, 16384 + 512, 131072:
        round_trip(io, data := b"readable" * 32 + random.randbytes(size - 256))
        assert bridge.image(0, 0, size) == data
    assert {each["cipher"] for each in bridge.call("connection_list")} == {cipher}
    assert len(wire := b"".join(seen)) > 131072 and b"readable" not in wire
    round_trip(host.Controller(nic, OTHER, OTHER_HOST).io_queue(), b"readable" * 64)
    assert b"readable" in b"".join(seen)


def test_lost_segments_are_sealed_again(nic):
    io, random = tls.controller(nic, KEY, SUBSYSTEM).io_queue(), Random(1)
    io.ok(nvme.write(0, data := random.randbytes(131072)))
    lost = []

    def lose(packet):
        if TCP in packet and len(packet) > 1000 and random.random() < 0.15:
            lost.append(packet)
            return True
        return False

    nic.lose = lose
    assert io.ok(nvme.read(0, len(data))).data == data
    assert lost


def test_a_host_also_authenticates(bridge, nic, tmp_path):
    path = tls.key_file(tmp_path, secret := dhchap.key(1), "host.key")
    bridge.ctl("host", "set", SUBSYSTEM, nvme.HOST, "--key-file", path)
    round_trip(tls.controller(nic, KEY, SUBSYSTEM, keys=(secret,)).io_queue(), b"both" * 128)


def test_a_key_serves_only_its_own_names(bridge, nic):
    with pytest.raises(AssertionError, match="status"):
        host.Controller(nic, SUBSYSTEM)
    with pytest.raises(AssertionError, match="status"):
        host.Controller(nic, OTHER, OTHER_HOST, stream=tls.stream(KEY, SUBSYSTEM))


def forged(stream, capsule):
    record = stream.seal(capsule)
    return record[:-1] + bytes([record[-1] ^ 1])


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("bad_tag", forged),
        ("bad_header", lambda _, capsule: capsule),
        ("too_long", lambda stream, capsule: stream.seal(capsule, padding=16384)),
        ("not_data", lambda stream, capsule: stream.seal(capsule, tls.HANDSHAKE)),
    ],
)
def test_a_bad_record_ends_its_connection_alone(bridge, nic, cause, spoil):
    bad, good = (tls.controller(nic, KEY, SUBSYSTEM).io_queue() for _ in range(2))
    round_trip(good, before := b"kept" * 1024)
    counted = failures(bridge).get(cause, 0)
    first, second = (bad.capsule(nvme.write(0, b"lost" * 1024))[1] for _ in range(2))
    bad.tcp.raw.send(spoil(bad.tcp, first) + bad.tcp.seal(second))
    bad.tcp.raw.wait_closed()
    assert failures(bridge)[cause] == counted + 1
    assert good.ok(nvme.read(0, 4096)).data == before


def test_a_host_that_dies_within_a_record_leaves_no_page_behind(bridge, nic):
    io, free = tls.controller(nic, KEY, SUBSYSTEM).io_queue(), free_pages(bridge)
    io.tcp.raw.send(io.tcp.seal(bytes(16384))[:5000])
    bridge.settles(lambda: free_pages(bridge) == free - 17)
    bridge.unplug()
    bridge.settles(lambda: free_pages(bridge) == free)


def test_dropping_a_host_also_ends_its_connections_without_a_connect(bridge, nic):
    spare = host.Queue(nic, stream=tls.stream(KEY, SUBSYSTEM))
    bridge.ctl("connection", "drop", "--host", nvme.HOST)
    spare.tcp.raw.wait_closed()


def test_many_commands_at_once_on_several_connections(nic):
    random, controller = Random(2), tls.controller(nic, KEY, SUBSYSTEM)
    queues = [controller.io_queue(64) for _ in range(3)]
    jobs = [(random.choice(queues), 64 * i, random.randbytes(4096)) for i in range(90)]
    for io, cid in [(io, io.submit(nvme.write(lba, data))) for io, lba, data in jobs]:
        assert io.wait(cid).status == nvme.SUCCESS
    for io, cid, data in [(io, io.submit(nvme.read(lba, 4096)), data) for io, lba, data in jobs]:
        assert io.wait(cid).data == data


def test_io_goes_on_without_the_daemon_and_under_the_next(bridge, nic):
    controller = tls.controller(nic, KEY, SUBSYSTEM)
    io = controller.io_queue()
    os.kill(bridge.daemon_pid(), signal.SIGKILL)
    bridge.settles(lambda: bridge.ctl("ssd", "list", check=False).returncode)
    round_trip(io, b"none" * 4096)
    bridge.up()
    round_trip(io, b"next" * 4096)
    assert controller.namespaces() == [1]
    assert {each["cipher"] for each in bridge.call("connection_list")} == {tls.AES_128}
