"""Commands and data over a sound link, against scapy's RoCE layer and Linux's own traffic."""

import random
from collections import defaultdict

import cocotb
from roce_bench import ACK_DELAY_US, Bench, run_scenarios, scenario
from roce_packets import CE, ECT0, IETH, OVER_IPV6, RETH, Op, Packet, Path, packet_of, to_bridge
from roce_queue_pair import SENDS
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.utils import rdpcap

from chunks import BEAT
from rtl_sources import ROOT

KIB = 1024


def test_roce_transfers():
    run_scenarios(__file__)


@scenario
async def every_kind_of_command_at_every_path_mtu(dut):
    bench = await Bench.create(dut)
    for mtu in (256, 512, 1024, 2048, 4096):
        host = await bench.connect(mtu)
        host.flush()
        host.inline_write(mtu - 64)
        host.inline_write(min(2 * mtu, 4 * KIB))
        for length in (4, mtu, mtu + 4, 3 * mtu):
            host.keyed_read(length, invalidates=length != mtu)
            host.keyed_write(length, invalidates=length != mtu)
        host.keyed_read(2 * mtu + 8, zeros=True)
        await bench.succeed()
    assert await bench.rdma.read("commands") == sum(len(host.commands) for host in bench.hosts)
    for counter in ("bad_headers", "duplicates", "out_of_order", "timeouts", "resends"):
        assert await bench.roce.read(counter) == 0, counter


@scenario
async def the_largest_transfers(dut):
    bench = await Bench.create(dut)
    host, admin = await bench.connect(4096), await bench.connect(1024, io=False)
    host.keyed_read(128 * KIB)
    host.keyed_write(128 * KIB)
    host.inline_write(4 * KIB)
    admin.inline_write(8 * KIB)
    await bench.succeed()


@scenario
async def queue_pairs_interleave_on_both_ports(dut):
    bench = await Bench.create(dut)
    paths = [
        {"port": 0, "tos": 0},
        {"port": 0, "vid": 7, "pcp": 3, "tos": 26 << 2 | ECT0},
        {"port": 1, "pcp": 5, "host_ip": "198.51.100.9"},
        {"port": 1, "vid": 4094, "tos": 63 << 2 | ECT0},
        {"port": 0, **OVER_IPV6},
        {"port": 1, "vid": 7, "tos": 26 << 2 | ECT0, **OVER_IPV6},
    ]
    hosts = [await bench.connect(256, read_depth=2, path=path) for path in paths]
    held = defaultdict(list)
    for host in hosts:
        host.to_bridge.fault = lambda packet, host=host: held[host].append(packet) or []
        for _ in range(10):
            submit = random.choice([host.inline_write, host.keyed_read, host.keyed_write])
            submit(4 * random.randint(1, 200))
    while await bench.settle() or any(held.values()):
        while senders := [host for host in hosts if held[host]]:
            host = random.choice(senders)
            packet = held[host].pop(0)
            host.responder.note_delivery(packet)
            bench.inject(host.path, packet)
    await bench.succeed()


@scenario
async def inline_data_is_padded(dut):
    bench = await Bench.create(dut)
    host = await bench.connect(256)
    for length in (1, 2, 3, 63, 65, 191, 193, 194, 195, 449):
        host.inline_write(length)
    await bench.succeed()


@scenario
@cocotb.parametrize((("vid", "ipv6"), [(0, False), (9, False), (9, True)]))
async def the_icrc_ends_in_every_lane(dut, vid, ipv6):
    """Frames are 2 bytes over a multiple of 4, so one ICRC in 16 straddles two beats."""
    bench = await Bench.create(dut)
    host = await bench.connect(256, path={"vid": vid} | (OVER_IPV6 if ipv6 else {}))
    lengths = range(4, BEAT + 1, 4)

    def spoilt_first(packet):
        for place in (-1, -4, -5):
            frame = bytearray(to_bridge(host.path, packet))
            frame[place] ^= 1 << random.randrange(8)
            bench.macs[0].receive(frame)
        return [packet]

    for length in lengths:
        host.to_bridge.fault = spoilt_first
        host.inline_write(length)
        host.to_bridge.fault = None
        host.keyed_read(length)
        host.keyed_read(256 + length)
        host.keyed_write(length)
    await bench.succeed()
    assert await bench.net.read("port[0].rx_bad_icrc") == 3 * len(lengths)
    assert await bench.roce.read("duplicates") == 0


@scenario
async def the_icrc_leaves_out_what_routers_change(dut):
    bench = await Bench.create(dut)
    changes = {"ttl": 1, "tos": 0xFC | CE}, {"hlim": 1, "tc": 0xFC | CE, "fl": 0xABCDE}
    for path, ip in zip(({}, OVER_IPV6), changes, strict=True):
        host = await bench.connect(path=path)
        host.to_bridge.lose()
        host.flush()
        host.to_bridge.fault = None
        bench.inject(host.path, *host.to_bridge.take(), ip=ip, resv6=0x3F)
    await bench.succeed()


@scenario
async def management_datagrams_go_to_the_daemon(dut):
    bench = await Bench.create(dut)
    frame = to_bridge(Path(1, 1), Packet(Op.UD_SEND_ONLY, 0, random.randbytes(264)))
    bench.macs[0].receive(frame[:-1] + bytes([frame[-1] ^ 1]))
    bench.macs[0].receive(frame)
    await bench.settle()
    assert (await bench.net.fields("rx_frame")).length == len(frame)
    assert await bench.net.read_bytes("rx_data", len(frame)) == frame
    await bench.net.write("rx_pop", 1)
    assert not (await bench.net.fields("rx_frame")).valid


@scenario
async def a_quiet_port_acknowledges_at_once(dut):
    bench = await Bench.create(dut)
    host = await bench.connect()
    bench.target.serves = False
    for _ in range(3):
        host.inline_write(600)
        await bench.settle()
        assert host.requester.done


@scenario
async def a_busy_port_acknowledges_every_eighth_message_or_after_a_delay(dut):
    bench = await Bench.create(dut)
    host, other = await bench.connect(), await bench.connect(4096)
    bench.macs[0].tx.stall = 0.6
    other.keyed_read(128 * KIB)
    await bench.until(lambda: len(other.from_bridge.log) > 4)
    bench.target.serves = False
    for _ in range(20):
        host.flush()
        await bench.cycles(60)
    await bench.settle()
    assert [ack.msn for ack in host.from_bridge.take()][:2] == [8, 16]
    await bench.wait(ACK_DELAY_US + 1)
    assert host.requester.done
    bench.target.serve()
    await bench.succeed()


@scenario
async def one_ack_releases_many_sends_and_none_comes_sooner(dut):
    bench = await Bench.create(dut)
    host = await bench.connect()
    host.responder.acknowledges = False
    for _ in range(12):
        host.keyed_read(600)  # Three packets and a Send.
    await bench.settle()
    assert (await bench.state(host)).busy
    for index, released in ((1, 0), (2, 0), (3, 1), (3, 1), (21, 5), (0, 5), (47, 12)):
        host.responder.acknowledge(index)
        await bench.settle()
        assert len(bench.target.open_ops) == 12 - released
    assert not (await bench.state(host)).busy
    await bench.succeed()


@scenario
async def a_read_response_acknowledges_the_sends_before_it(dut):
    bench = await Bench.create(dut)
    host = await bench.connect()
    host.responder.acknowledges = False
    host.keyed_read(300)
    host.flush()
    host.keyed_write(300)
    await bench.settle()
    assert len(bench.target.open_ops) == 1
    host.responder.acknowledge()
    await bench.succeed()
    assert await bench.roce.read("resends") == 0


@scenario
async def reads_fill_their_depth_and_never_exceed_it(dut):
    bench = await Bench.create(dut)
    for depth in (1, 8, 16):
        host = await bench.connect(read_depth=depth)
        held = []
        host.to_bridge.fault = lambda p, held=held: (
            [p] if p.opcode == Op.SEND_ONLY else held.append(p) or []
        )
        for _ in range(depth + 3):
            host.keyed_write(300)
        await bench.settle()
        assert host.responder.most_reads == depth
        host.to_bridge.fault = None
        for packet in held:
            host.to_bridge.carry(packet)
        await bench.succeed()


@scenario
async def a_bad_sgl_gets_its_status(dut):
    bench = await Bench.create(dut)
    host, nvme = await bench.connect(), bench.target.nvme

    def typed(identifier, carried=0):
        dptr = nvme.sgl_data_block_t.pack(identifier=identifier, length=512)
        return host.submit(nvme.OpcWrite, 512, dptr, carried)

    cases = [
        (typed(nvme.SglTransportDataBlock), nvme.StatusSglDescriptorTypeInvalid),
        (typed(0x00), nvme.StatusSglDescriptorTypeInvalid),  # An address, without a key.
        (typed(0x31, carried=512), nvme.StatusSglDescriptorTypeInvalid),  # A last segment.
        (host.inline_write(512, carried=528, offset=16), nvme.StatusSglOffsetInvalid),
        (host.inline_write(512, offset=1 << 32), nvme.StatusSglOffsetInvalid),
        (host.inline_write(512, carried=508), nvme.StatusDataSglLengthInvalid),
        (host.inline_write(512, carried=0), nvme.StatusDataSglLengthInvalid),
        (host.inline_write(512 + (1 << 16), carried=512), nvme.StatusDataSglLengthInvalid),
        (host.inline_write(512), nvme.StatusSuccess),
    ]
    await bench.finish()
    assert [command.status for command, _ in cases] == [status for _, status in cases]


HOST_IP = Path(0, 0).host_ip
MAD_ATTRIBUTE, MAD_MESSAGE = slice(24, 26), slice(32, None)  # Behind the DETH.
REQ, REP = b"\x00\x10", b"\x00\x13"
QPN_IN, PSN_IN = {REQ: slice(32, 35), REP: slice(12, 15)}, {REQ: slice(44, 47), REP: slice(20, 23)}


def linux_connections():
    """Return the path, both first PSNs and the frames of each connection in the capture."""
    connections, by_qp, offers = [], {}, {}
    for frame in rdpcap(str(ROOT / "tests" / "captures" / "roce-1500.pcap")):
        if BTH not in frame:
            continue
        packet = packet_of(frame)
        if packet.opcode != Op.UD_SEND_ONLY:
            by_qp[frame[IP].src == HOST_IP, frame[BTH].dqpn].append(frame)
        elif (attribute := packet.body[MAD_ATTRIBUTE]) in (REQ, REP):
            message = packet.body[MAD_MESSAGE]
            offers[attribute] = [int.from_bytes(message[at[attribute]]) for at in (QPN_IN, PSN_IN)]
            if attribute == REP:
                (host_qp, bridge_psn), (bridge_qp, host_psn) = offers[REQ], offers[REP]
                frames = by_qp[True, bridge_qp] = by_qp[False, host_qp] = []
                connections.append((Path(host_qp, bridge_qp, tos=0), host_psn, bridge_psn, frames))
    return connections


def repeat_request(target, conn, requests):
    """Give the operation that makes the first of these requests; return how many it makes."""
    fabric, nvme, first = target.fabric, target.nvme, requests[0]
    remote = {"identifier": nvme.SglKeyedDataBlock}
    if first.opcode not in SENDS:
        remote |= zip(("address", "key", "length"), RETH.unpack_from(first.body), strict=True)
    if first.opcode == Op.READ_REQUEST:
        target.start(fabric.OP_FETCH, conn, remote, length=remote["length"])
        return 1
    count = next(i for i, packet in enumerate(requests) if packet.opcode in SENDS)
    data = b"".join(packet.body for packet in requests[:count])[RETH.size :]
    cqe = requests[count].body
    if requests[count].opcode == Op.SEND_ONLY_WITH_INVALIDATE:
        remote["identifier"] = nvme.SglKeyedDataBlockInvalidate
        (remote["key"],), cqe = IETH.unpack_from(cqe), cqe[IETH.size :]
    kind = fabric.OP_SEND if data else fabric.OP_RESPOND
    target.start(kind, conn, remote, int.from_bytes(cqe, "little"), len(data), data)
    return count + 1


@scenario
async def linux_s_host_gets_the_packets_that_linux_s_target_sent(dut):
    bench = await Bench.create(dut)
    target = bench.target
    target.serves = False
    for conn, (path, host_psn, bridge_psn, frames) in enumerate(linux_connections()):
        ours, capsules, fetched, repeated = [], [], b"", 0
        await bench.open(
            conn, path, ours.append, mtu=1024, host_psn=host_psn, bridge_psn=bridge_psn
        )
        theirs = [packet_of(frame) for frame in frames if frame[IP].src != HOST_IP]
        requests = [packet for packet in theirs if packet.opcode != Op.ACKNOWLEDGE]
        for frame in frames:
            packet = packet_of(frame)
            if frame[IP].src == HOST_IP:
                bench.macs[0].receive(frame.original)
                if packet.opcode in (Op.SEND_FIRST, Op.SEND_ONLY):
                    capsules.append(packet.body)
                elif packet.opcode in (Op.SEND_MIDDLE, Op.SEND_LAST):
                    capsules[-1] += packet.body
                elif packet.opcode != Op.ACKNOWLEDGE:
                    fetched += packet.payload
            elif [packet] == requests[repeated : repeated + 1]:
                await bench.settle()
                repeated += repeat_request(target, conn, requests[repeated:])
                await bench.settle()
        await bench.wait(ACK_DELAY_US + 1)

        def essence(packets):
            return [(p.opcode, p.psn, p.body) for p in packets if p.opcode != Op.ACKNOWLEDGE]

        assert essence(ours) == essence(theirs)
        acks = [{p for p in side if p.opcode == Op.ACKNOWLEDGE} for side in (ours, theirs)]
        assert acks[0] <= acks[1] and len({max(ack.msn for ack in side) for side in acks}) == 1
        assert b"".join(data for _, data in target.fetches) == fetched
        for (cmd, inline), capsule in zip(target.waiting, capsules, strict=True):
            sqe = target.nvme.sqe_t.unpack(int.from_bytes(capsule[:64], "little"))
            assert (cmd.sqe | {"dptr": 0}, inline) == (sqe | {"dptr": 0}, capsule[64:])
            assert not any(cmd.status.values())
        assert not target.open_ops
        target.waiting.clear()
        target.fetches.clear()
