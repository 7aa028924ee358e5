"""Explicit congestion notification (RFC 3168)."""

from tcp_bench import MSS, Bench, full, scenario

from cocotb_runner import run


def test_tcp_ecn():
    run("tcp", __file__)


def marks(bench, name):
    return [segment[name] for segment in bench.last]


@scenario
async def only_new_data_is_ecn_capable(dut):
    bench = await Bench.create(dut, ecn=1)
    await bench.push(2000)
    assert (marks(bench, "ect"), marks(bench, "cwr")) == ([1, 1], [0, 0])
    await bench.peer(data=bytes(MSS + 1))
    assert marks(bench, "ect") == [0]
    assert await bench.wait(50) == [(0, 1)]
    assert marks(bench, "ect") == [0]
    assert await bench.wait(1000) == full(0, 1)
    assert marks(bench, "ect") == [0]
    assert await bench.peer(MSS + 1) == full(0, 1)
    assert marks(bench, "ect") == [0]
    assert await bench.peer(MSS + 1, ack=1000) == full(1000, 1)
    assert (marks(bench, "ect"), marks(bench, "cwr")) == ([0], [0])
    await bench.push(10)
    assert (marks(bench, "ect"), marks(bench, "cwr")) == ([1], [1])  # A loss has cut the window.


@scenario
async def a_mark_is_echoed_until_the_peer_has_cut_its_window(dut):
    bench = await Bench.create(dut, ecn=1)
    await bench.peer(1 << 24, data=b"stray", ce=1)
    assert marks(bench, "ece") == [0]
    steps = ({}, 0), ({"ce": 1}, 1), ({}, 1), ({"cwr": 1, "ce": 1}, 1), ({"cwr": 1}, 0), ({}, 0)
    for index, (signs, echo) in enumerate(steps):
        await bench.peer(index * 2 * MSS, data=bytes(2 * MSS), **signs)
        assert marks(bench, "ece") == [echo]
        await bench.push(10)
        assert marks(bench, "ece") == [echo]


@scenario
async def echoes_halve_the_window_once_for_each_window_of_data(dut):
    bench = await Bench.create(dut, ecn=1)
    await bench.push(30_000)
    for ack in 2000, 4000:
        assert await bench.peer(ack=ack, ece=1) == []
        assert await bench.state("cwnd") == 5000
    assert await bench.peer(ack=10_000, ece=1) == full(10_000, 5)
    assert marks(bench, "cwr") == [1, 0, 0, 0, 0]
    assert await bench.peer(ack=10_000, ece=1, data=b"x") == []  # The CWR is still on its way.
    assert await bench.peer(1, ack=11_000) == full(15_000, 1)
    assert marks(bench, "cwr") == [0]
    await bench.peer(1, ack=12_000, ece=1)
    assert await bench.state("cwnd") == 2500
    assert await bench.regs.read("congestion_echoes") == 2


@scenario
async def a_loss_in_the_window_of_an_echo_is_repaired_without_a_second_cut(dut):
    bench = await Bench.create(dut, ecn=1)
    await bench.push(10_000)
    await bench.peer(ack=4000, ece=1)
    for resent in [], [], full(4000, 1):
        assert await bench.peer(ack=4000, ece=1) == resent
    await bench.peer(ack=10_000, ece=1)
    assert await bench.state("cwnd") == 5000


@scenario
async def without_the_handshakes_consent_no_bit_is_set_or_heeded(dut):
    bench = await Bench.create(dut)
    await bench.push(3000)
    await bench.peer(ack=1000, data=b"x", ce=1, ece=1)
    assert await bench.state("cwnd") == 11 * MSS
    await bench.push(10)
    assert [marks(bench, name) for name in ("ect", "ece", "cwr")] == [[0]] * 3
