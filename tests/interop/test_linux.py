"""Linux as the host, beyond the demo."""

import json
import os
import select
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import demo
from demo import KIB, NQN, TRANSPORTS, Route
from guest_shell import CommandError
from nvbridge.api import rpc
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from support import dhchap, roce
from support.relay import TO_BRIDGE, TO_HOST

STOP_SECONDS = 60
INLINE, KEYED = 4 * KIB, 16 * KIB  # Lengths of writes.
TCP_ON_PORT_1 = Route("tcp", 1)
KEY, CTRL_KEY, WRONG_KEY = dhchap.key(1, transform=1), dhchap.key(2, 3, 64), dhchap.key(3)
KEYED_SSD = 5


@pytest.fixture(params=TRANSPORTS)
def linux(guest, request):
    """The guest with a controller of SSD 1, without SQ flow control, on each transport in turn."""
    guest.route = TRANSPORTS[request.param]
    guest.connect(1, "--disable-sqflow")
    return guest


@pytest.fixture(params=[False, True], ids=["no_crc", "crc"])
def iwarp(guest, relay, request):
    """The guest at MTU 1500, about to connect over iWARP without and with MPA's CRC."""
    guest.route, relay.asks_for_crc = TRANSPORTS["iwarp"], request.param
    relay.crc_ports.clear()
    guest.set_mtu(1500)
    return guest


@pytest.fixture
def set_keys(guest):
    """Gives the guest keys for one subsystem, until the test ends."""
    socket, nqn = guest.folder / "bridged.sock", NQN.format(KEYED_SSD)
    (host,) = (each["host"] for each in rpc.call(socket, "host_list", nqn=nqn))

    def set_keys(key=KEY, ctrl_key=CTRL_KEY, **terms):
        terms["key_file"] = dhchap.key_file(guest.folder / "host.key", key)
        terms["ctrl_key_file"] = dhchap.key_file(guest.folder / "ctrl.key", ctrl_key)
        rpc.call(socket, "host_set", nqn=nqn, host=host, dhchap=terms)

    return set_keys


def connect_with_keys(guest, key=KEY, ctrl_key=None):
    """Return what the kernel logs. Each queue must have authenticated, and an I/O queue work."""
    mutual = f"--dhchap-ctrl-secret {ctrl_key}" if ctrl_key else ""
    guest.connect(KEYED_SSD, f"--dhchap-secret {key} {mutual}")
    queues = rpc.call(guest.folder / "bridged.sock", "connection_list", nqn=NQN.format(KEYED_SSD))
    assert sorted((each["qid"], each["authenticated"]) for each in queues) == [
        (qid, True) for qid in range(3)
    ]
    guest.write_noise(KEYED_SSD, 0, 4 * KIB)
    log = guest.run("dmesg -c")
    assert not demo.TROUBLE.search(log), log
    assert ("controller authenticated" in log) == bool(ctrl_key)
    return log


def refusal(guest, options):
    with pytest.raises(CommandError):
        guest.connect(KEYED_SSD, options)
    return guest.run("dmesg -c")


def write_and_read_while_losing(guest, relay, losses, never_sent=frozenset()):
    """Each loss is a direction, a kind of packet, and the length of the I/O that has one."""
    guest.connect(2, "--keep-alive-tmo 120")
    device = guest.device(2)
    relay.to_lose |= never_sent
    for direction, kind, length in losses:
        relay.to_lose.add((direction, kind))
        guest.run(
            f"""head -c {length} /dev/urandom >/tmp/noise
            dd if=/tmp/noise of={device} bs={length} oflag=direct status=none
            dd if={device} bs={length} count=1 iflag=direct status=none | cmp /tmp/noise"""
        )
        assert relay.to_lose == never_sent


@pytest.mark.soak
def test_losing_one_roce_packet_of_each_kind_leaves_the_data_intact(guest, relay):
    """One command at a time, since the stock rdma_rxe breaks its queue pair if it resends more."""
    guest.route = TRANSPORTS["roce"]
    guest.set_mtu(1500)
    to_bridge = (roce.RESPONSE_FIRST, roce.RESPONSE_MIDDLE, roce.RESPONSE_LAST, roce.SEND_ONLY)
    to_host = (roce.WRITE_FIRST, roce.WRITE_MIDDLE, roce.WRITE_LAST, roce.SEND_ONLY_INVALIDATE)
    losses = [
        (TO_BRIDGE, roce.SEND_FIRST, INLINE),
        *((TO_BRIDGE, each, KEYED) for each in (*to_bridge, roce.ACKNOWLEDGE)),
        *((TO_HOST, each, KEYED) for each in (*to_host, roce.READ, roce.ACKNOWLEDGE)),
    ]
    write_and_read_while_losing(guest, relay, losses)


@pytest.mark.soak
def test_losing_one_iwarp_segment_of_each_kind_leaves_the_data_intact(iwarp, relay):
    to_host = ("Write", "Read Request", "Send with Invalidate", "ACK")
    losses = [
        *((direction, "Send", INLINE) for direction in (TO_BRIDGE, TO_HOST)),
        *((TO_BRIDGE, each, KEYED) for each in ("Send", "Read Response", "ACK")),
        *((TO_HOST, each, KEYED) for each in to_host),
    ]
    # But for its probes, the bridge's segments hold whole FPDUs, resent ones too.
    write_and_read_while_losing(iwarp, relay, losses, never_sent={(TO_HOST, "mid-FPDU")})


@pytest.mark.parametrize("transport", ["tcp", pytest.param("iwarp", marks=pytest.mark.soak)])
def test_fio_with_2_per_cent_of_segments_lost(guest, relay, transport):
    def kept():
        frames = rpc.call(guest.folder / "bridged.sock", "stats")["frames"]
        return frames["tcp"]["kept_beyond_a_gap"]

    guest.route = TRANSPORTS[transport]
    guest.set_mtu(1500)
    guest.connect(3, "--keep-alive-tmo 120")
    device, before, relay.loss = guest.device(3), kept(), 0.02
    guest.run(f"{demo.FIO} --filename={device} --name=lossy --bsrange=4k-64k --size=1m")
    relay.loss = 0
    assert kept() - before > 50


@pytest.mark.parametrize("iwarp", [True], ids=["crc"], indirect=True)
@pytest.mark.soak
def test_fio_over_iwarp_with_crc(iwarp, relay):
    iwarp.connect(3)
    assert len(relay.crc_ports) == len(json.loads(iwarp.bridgectl("connection list --json"))) > 1
    iwarp.run(f"{demo.FIO} --filename={iwarp.device(3)} --name=crc --bsrange=512-128k --size=4m")


@pytest.mark.soak
def test_tcp_and_iwarp_share_an_address_and_a_service(guest):
    listener = f"{NQN.format(0)} -t tcp --port 1"
    guest.bridgectl(f"listener add {listener}")
    demo.share_namespace(guest, [TCP_ON_PORT_1, TRANSPORTS["iwarp"]])


@pytest.mark.parametrize(
    "transport", ["tcp", *(pytest.param(x, marks=pytest.mark.soak) for x in ("roce", "iwarp"))]
)
def test_linux_gets_in_with_the_right_keys_only(guest, set_keys, transport):
    guest.route = TRANSPORTS[transport]
    set_keys()
    logged = len((guest.folder / "bridged.log").read_text())
    assert "no key" in refusal(guest, "")
    assert "authentication failed" in refusal(guest, f"--dhchap-secret {WRONG_KEY}")
    doubting = f"--dhchap-secret {KEY} --dhchap-ctrl-secret {WRONG_KEY}"
    assert "controller authentication failed" in refusal(guest, doubting)
    assert "hash hmac(sha512) dhgroup ffdhe2048" in connect_with_keys(guest, KEY, CTRL_KEY)
    log = (guest.folder / "bridged.log").read_text()[logged:]
    assert "it has the wrong key" in log
    assert "the host rejected the controller's key" in log


@pytest.mark.soak
@pytest.mark.parametrize("group", dhchap.GROUPS)
@pytest.mark.parametrize("hash_id", dhchap.HASHES)
def test_linux_authenticates_with_each_hash_and_group(guest, set_keys, hash_id, group):
    """Transports, directions, transformations and key lengths take turns."""
    turn, name, group_name = hash_id + group, dhchap.HASHES[hash_id], dhchap.GROUPS[group]
    guest.route = list(TRANSPORTS.values())[turn % 3]
    key = dhchap.key(4, turn % 4, (32, 48, 64)[group % 3])
    set_keys(key, hashes=[name], dhgroups=[group_name])
    log = connect_with_keys(guest, key, CTRL_KEY if turn % 2 else None)
    assert f"hash hmac({name}) dhgroup {group_name}" in log


@pytest.mark.soak
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_linux_changes_to_a_new_key_on_every_queue_without_reconnecting(guest, set_keys, transport):
    def successes():
        return (guest.folder / "bridged.log").read_text().count(", both ways")

    guest.route, new_key = TRANSPORTS[transport], dhchap.key(5, transform=2, length=48)
    set_keys()
    connect_with_keys(guest, KEY, CTRL_KEY)
    before, deadline = successes(), time.monotonic() + 120
    set_keys(new_key)
    controller = guest.controller(KEYED_SSD).removeprefix("/dev/")
    guest.run(f"echo -n {new_key} >/sys/class/nvme/{controller}/dhchap_secret")
    while successes() < before + 3:
        assert time.monotonic() < deadline
        guest.write_noise(KEYED_SSD, 0, 4 * KIB)
    guest.write_noise(KEYED_SSD, 0, 4 * KIB)


@pytest.mark.soak
def test_idle_and_busy_controllers_outlive_a_stopped_daemon(guest):
    """An idle controller has only its Keep Alive, whose time-out is half the stop."""
    ssds = {"tcp": (0, 1), "roce": (2, 3), "iwarp": (4, 5)}  # The busy one, and the idle one.
    for transport, pair in ssds.items():
        guest.route = TRANSPORTS[transport]
        for ssd in pair:
            guest.connect(ssd)
    devices = {ssd: guest.device(ssd) for pair in ssds.values() for ssd in pair}
    busy = ":".join(devices[ssd] for ssd, _ in ssds.values())
    pid = int((guest.folder / "bridged.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        stopped = time.monotonic()
        while time.monotonic() - stopped < STOP_SECONDS:
            guest.run(f"{demo.FIO} --filename={busy} --name=busy --bs=4k --size=1m")
    finally:
        os.kill(pid, signal.SIGCONT)
    for ssd, device in devices.items():
        guest.run(f"nvme id-ctrl {device}")
        guest.write_noise(ssd, 0, 4 * KIB)


def test_fio_goes_on_while_the_daemon_is_killed_and_replaced(guest):
    """The `guest` fixture fails the test if the kernel logs an error or a reconnection."""

    def call(method):
        return rpc.call(guest.folder / "bridged.sock", method)

    def writes():
        return sum(port["write"]["commands"] for port in call("io_stats")["ports"])

    for ssd, route in enumerate(TRANSPORTS.values()):
        guest.route = route
        guest.connect(ssd)
    devices = [guest.device(ssd) for ssd in range(len(TRANSPORTS))]
    fio = f"{demo.FIO} --filename={':'.join(devices)} --name=adopted --bs=4k --size=1m"
    connections, adopted = call("connection_list"), threading.Event()

    def load():
        while not adopted.is_set():
            guest.run(fio)

    with ThreadPoolExecutor() as pool:
        job, before = pool.submit(load), writes()
        try:
            while writes() == before and not job.done():
                time.sleep(0.05)
            daemon = os.pidfd_open(int((guest.folder / "bridged.pid").read_text()))
            signal.pidfd_send_signal(daemon, signal.SIGKILL)
            select.select([daemon], [], [])
            os.close(daemon)
            guest.bridgectl(f"sim up --dir {guest.folder}")
            while not writes() and not job.done():
                time.sleep(0.05)
        finally:
            adopted.set()
        job.result()
    assert "adopted the card, with 3 controllers" in (guest.folder / "bridged.log").read_text()
    assert call("connection_list") == connections
    for device in devices:
        guest.run(f"nvme id-ctrl {device}")


@pytest.mark.soak
def test_fio_on_two_paths_survives_the_loss_of_a_port(guest):
    def writes_by_port():
        counts = rpc.call(guest.folder / "bridged.sock", "io_stats")
        return [port["write"]["commands"] for port in counts["ports"]]

    nqn, guest.route = NQN.format(6), TRANSPORTS["tcp"]
    guest.bridgectl(f"listener add {nqn} -a 198.51.100.1")
    guest.connect(6)
    guest.run(f"nvme connect -t tcp -a 198.51.100.1 -s 4420 -n {nqn} --keep-alive-tmo 15")
    device = guest.device(6)
    guest.run(
        f"""cd /sys/block/{device.removeprefix("/dev/")}/device
        for try in $(seq 600); do [ $(ls -d nvme*/nvme*c*n1 | wc -l) = 2 ] && break; sleep 0.2; done
        echo round-robin >iopolicy"""
    )
    start = writes_by_port()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(
            guest.run, f"{demo.FIO} --filename={device} --name=paths --bs=4k --size=2m"
        )
        while not job.done() and any(a == b for a, b in zip(writes_by_port(), start, strict=True)):
            time.sleep(0.05)
        with closing(VirtualCardBus(guest.folder / "card.sock")) as card:
            card.command("link", port=1, up=False)
        job.result()
    assert all(now > before for now, before in zip(writes_by_port(), start, strict=True))
    assert "error recovery" in guest.run("dmesg -c"), "fio ended before the port was lost"
    guest.bridgectl(f"sim link --dir {guest.folder} 1 --up")
    demo.disconnect(guest)
    guest.run("dmesg -c")


def test_an_unmapped_host_finds_nothing_and_cannot_connect(linux):
    stranger = (
        "--hostnqn nqn.2025-01.org.example:stranger --hostid 0f4d2c9e-5b1a-4c3d-8e7f-123456789abc"
    )
    assert "subnqn" not in linux.run(f"nvme discover {linux.target} {stranger}")
    with pytest.raises(CommandError):
        linux.run(f"nvme connect {linux.target} -n {NQN.format(0)} {stranger}")
    assert "is not allowed" in linux.run("dmesg").rpartition("new ctrl")[2]


@pytest.mark.soak
def test_io_and_admin_commands_of_a_host_without_sq_flow_control(linux):
    linux.write_noise(1, 0, 64 * KIB)
    linux.run(f"dd if={linux.device(1)} bs=64k count=1 iflag=direct status=none | cmp /tmp/noise")
    device = linux.device(1)
    controller = json.loads(linux.run(f"nvme id-ctrl {device} -o json"))
    assert (controller["subnqn"], controller["mdts"]) == (NQN.format(1), 5)
    subsystems = json.loads(linux.bridgectl("subsystem list --json"))
    assert subsystems[1]["namespaces"][0]["uuid"] in linux.run(f"nvme ns-descs {device}")
    assert 273 < json.loads(linux.run(f"nvme smart-log {device} -o json"))["temperature"] < 373
    linux.run(f"nvme compare {device} --start-block 0 --block-count 127 -z 65536 -d /tmp/noise")
    with pytest.raises(CommandError, match="Compare Failure"):
        linux.run(f"nvme compare {device} --start-block 1 --block-count 127 -z 65536 -d /tmp/noise")


@pytest.mark.soak
def test_a_connected_host_sees_a_namespace_come_and_go(linux):
    linux.bridgectl("unmap ssd7")
    linux.bridgectl(f"map ssd7 --nqn {NQN.format(1)} --any-host --size 8M --keep-data")
    device = linux.device(1, nsid=2)
    assert int(linux.run(f"blockdev --getsize64 {device}")) == 8 << 20
    linux.bridgectl("unmap ssd7")
    linux.run(f"for try in $(seq 600); do [ -b {device} ] || exit 0; sleep 0.2; done; exit 1")
