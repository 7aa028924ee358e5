"""Who gets in, and what a host that is in cannot reach, on every transport."""

import json
from itertools import product
from random import Random

import pytest

from support import dhchap, host, nvme, rdma_host
from support.bridge import SUBSYSTEM
from support.dhchap import RefusedError
from support.nvme import HOST
from support.pools import wait_until_back

OTHER = "nqn.2025-01.org.example:other"
KEY, CTRL_KEY, WRONG_KEY = dhchap.key(1, transform=1), dhchap.key(2), dhchap.key(3)
CONTROLLERS = {
    "tcp": host.Controller,
    "roce": rdma_host.Controller,
    "iwarp": rdma_host.IwarpController,
}
LISTENERS = [{"transport": name} for name in CONTROLLERS]
MIB = 1 << 20
BLOCKS = MIB // 512

noise = Random(1).randbytes
on_each_transport = pytest.mark.parametrize("connect", CONTROLLERS.values(), ids=CONTROLLERS)


@pytest.fixture(autouse=True)
def nothing_leaks(bridge):
    """HOST and OTHER have the second MiB of ssd0."""
    bridge.map(hosts=[HOST, OTHER], offset=MIB, size=MIB, listeners=LISTENERS)
    yield
    bridge.unplug()
    wait_until_back(bridge)


@pytest.fixture
def key_files(bridge, tmp_path):
    files = {
        "key_file": dhchap.key_file(tmp_path / "host.key", KEY),
        "ctrl_key_file": dhchap.key_file(tmp_path / "ctrl.key", CTRL_KEY),
    }
    bridge.call("host_set", nqn=SUBSYSTEM, host=HOST, dhchap=files)
    return files


def wait_closed(queue):
    carrier = getattr(queue, "qp", queue)
    getattr(carrier, "tcp", carrier).wait_closed()


def every_io(lba=0):
    zeroes = nvme.block_command(nvme.WRITE_ZEROES, lba, 2)
    return nvme.read(lba, 1024), nvme.write(lba, noise(1024)), zeroes, nvme.discard((lba, 2))


def fill_around(bridge, nic, *edges):
    """Put data on both sides of each edge, and return a function that says if it is intact."""
    nqn, data = SUBSYSTEM + "-whole", noise(2048)
    bridge.map(nqn=nqn, shared=True)
    io = host.Controller(nic, nqn).io_queue()
    for edge in edges:
        io.ok(nvme.write(edge // 512 - 2, data))
    return lambda: all(bridge.image(0, edge - 1024, 2048) == data for edge in edges)


@on_each_transport
def test_a_queue_passes_no_io_until_it_has_authenticated(bridge, nic, key_files, connect):
    intact = fill_around(bridge, nic, MIB)
    controller = connect(nic, SUBSYSTEM, keys=(KEY, CTRL_KEY))
    io = controller.io_queue(size=8, authenticate=False)
    handshake = controller.handshake(io)
    handshake.send(handshake.negotiate())
    handshake.send(handshake.reply())
    assert handshake.check_success()
    attempts = (*every_io(), nvme.write(0, noise(8192)), nvme.Request(nvme.FLUSH, 1))
    assert {io.run(each).status for each in attempts} == {nvme.AUTHENTICATION_REQUIRED}
    assert intact()
    queues = bridge.call("connection_list", nqn=SUBSYSTEM)
    assert [each["authenticated"] for each in queues] == [True, False]

    handshake.send(handshake.success2())
    data = noise(4096)
    assert io.ok(nvme.write(0, data)).sqhd == (1 + 5 + len(attempts) + 1) % 8
    assert bridge.image(0, MIB, len(data)) == data
    for queue in (controller.admin, io):
        controller.handshake(queue).run(groups=[0])
    assert io.ok(nvme.read(0, len(data))).data == data


@on_each_transport
def test_a_host_with_the_wrong_key_is_told_so_and_closed(bridge, nic, key_files, connect):
    controller = connect(nic, SUBSYSTEM, keys=(KEY,))
    io = controller.io_queue(authenticate=False)
    with pytest.raises(RefusedError, match="explanation 1"):
        dhchap.Handshake(io, SUBSYSTEM, HOST, WRONG_KEY).run()
    wait_closed(io)
    assert controller.namespaces() == [1]


def test_digests_and_the_success_flag_work_while_authenticating(nic, key_files):
    digests, no_flow_control = host.HDGST | host.DDGST, 4
    controller = host.Controller(
        nic, SUBSYSTEM, keys=(KEY,), digests=digests, cattr=no_flow_control
    )
    assert controller.io_queue().ok(nvme.read(0, 512)).sqhd is None


def test_bridgectl_sets_keys_and_nothing_ever_shows_one(bridge, nic, tmp_path):
    def fails(*arguments):
        done = bridge.ctl(*arguments, check=False)
        assert done.returncode
        shown.append(done.stdout + done.stderr)
        return done.stderr

    shown, file, change = [], tmp_path / "host.key", ("host", "set", SUBSYSTEM, HOST)
    unasked = host.Controller(nic, SUBSYSTEM)
    before = (bridge.folder / "config.json").read_text()
    dhchap.key_file(file, KEY[:20] + KEY[21] + KEY[20] + KEY[22:])
    assert f"key file {file}: bad checksum" in fails(*change, "--key-file", file)
    assert "looks like a key itself" in fails(*change, "--key-file", KEY)
    assert "give --key-file" in fails(*change, "--hash", "sha256")
    assert (bridge.folder / "config.json").read_text() == before

    dhchap.key_file(file, KEY)
    bridge.ctl("host", "add", SUBSYSTEM, HOST, "--key-file", file, "--dhgroup", "null")
    wait_closed(unasked.admin)
    ctrl_file = dhchap.key_file(tmp_path / "ctrl.key", CTRL_KEY)
    bridge.ctl(*change, "--ctrl-key-file", ctrl_file, "--hash", "sha384")
    controller = host.Controller(nic, SUBSYSTEM, keys=(KEY, CTRL_KEY))
    assert controller.handshake(controller.admin).run() == ("sha384", "null")
    with pytest.raises(RefusedError):
        host.Controller(nic, SUBSYSTEM, keys=(WRONG_KEY,))

    shown.append(bridge.ctl("host", "list").stdout)
    assert "mutual" in shown[-1]
    listings = ("host_list", "subsystem_list", "connection_list", "event_list", "config_get")
    shown += [json.dumps(bridge.call(each)) for each in (*listings, "nvmf_get_subsystems")]
    shown += [bridge.log(), (bridge.folder / "config.json").read_text()]
    for secret, text in product((KEY, CTRL_KEY), shown):
        assert secret[24:44] not in text

    file.unlink()
    assert "No such file" in bridge.call("host_list")[0]["dhchap"]["problem"]
    bridge.ctl(*change, "--no-keys")
    assert host.Controller(nic, SUBSYSTEM).namespaces() == [1]


@on_each_transport
def test_no_io_follows_a_connect_with_another_hosts_controller_id(bridge, nic, connect):
    intact = fill_around(bridge, nic, MIB)
    owner = connect(nic, SUBSYSTEM)
    queue = owner.open_queue(1, 32)
    assert {queue.run(each).status for each in every_io()} == {nvme.SEQUENCE_ERROR}
    own = nvme.connect(SUBSYSTEM, qid=1, cntlid=owner.cntlid)
    other_hostid = own._replace(data=b"another identity" + own.data[16:])
    for request in (nvme.connect(SUBSYSTEM, OTHER, qid=1, cntlid=owner.cntlid), other_hostid):
        assert queue.run(request).status == nvme.CONNECT_PARAMETERS
        assert queue.run(nvme.write(0, noise(512))).status == nvme.SEQUENCE_ERROR
    assert intact()
    owner.io_queue().ok(nvme.read(0, 512))


def test_no_range_passes_the_end_of_a_slice_or_wraps(bridge, nic):
    intact = fill_around(bridge, nic, MIB, 2 * MIB)
    io = host.Controller(nic, SUBSYSTEM).io_queue()
    # The card's block addresses have 48 bits, and it adds the slice's offset to them.
    wrapping = (2**bits - short for bits in (32, 48, 64) for short in (1, 2, BLOCKS))
    for lba in (BLOCKS - 1, BLOCKS, 2**48, 2**63, *wrapping):
        for request in every_io(lba):
            assert io.run(request).status == nvme.LBA_OUT_OF_RANGE, (lba, request.opcode)
    for ranges in ([(0, 2**32 - 1)], [(2**64 - 2**31, 2**31 + 1)], [(0, 1), (2**64 - 1, 2)]):
        assert io.run(nvme.discard(*ranges)).status == nvme.LBA_OUT_OF_RANGE
    longest = nvme.block_command(nvme.WRITE_ZEROES, 0, 65536)
    assert io.run(longest).status == nvme.LBA_OUT_OF_RANGE
    assert intact()


def test_no_admin_command_changes_the_ssd_itself(bridge, nic):
    intact = fill_around(bridge, nic, MIB)
    controller = host.Controller(nic, SUBSYSTEM)
    identity = controller.admin.ok(nvme.identify(1)).data
    assert identity[256:258] + identity[328:332] == bytes(6)  # OACS and SANICAP.
    commands = {
        "Format NVM": nvme.Request(0x80, 1, (1 << 9,)),
        "Format NVM, all namespaces": nvme.Request(0x80, 0xFFFF_FFFF),
        "Firmware Image Download": nvme.Request(0x11, 0, (255,), noise(1024)),
        "Firmware Commit": nvme.Request(0x10, 0, (0x19,)),
        "Sanitize": nvme.Request(0x84, 0, (2,)),
        "Namespace Management, create": nvme.Request(0x0D, 0, (0,), bytes(4096)),
        "Namespace Management, delete": nvme.Request(0x0D, 1, (1,)),
        "Namespace Attachment": nvme.Request(0x15, 1, (1,), bytes(4096)),
        "Device Self-test": nvme.Request(0x14, 1, (2,)),
        "Security Send": nvme.Request(0x81, 0, (0, 512), bytes(512)),
        "vendor specific": nvme.Request(0xC0, 1),
    }
    io = controller.io_queue()
    for queue, (name, request) in product((controller.admin, io), commands.items()):
        # On an I/O queue these opcodes are the reservation commands, which have less data.
        is_reservation = queue is io and request.opcode in (0x0D, 0x11, 0x15)
        expected = nvme.SGL_LENGTH_INVALID if is_reservation else nvme.INVALID_OPCODE
        assert queue.run(request).status == expected, name
    assert intact()
