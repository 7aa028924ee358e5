"""No client of the socket or the metrics port takes the daemon from hosts or other clients."""

import asyncio
import json
import os
import resource
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from types import SimpleNamespace

import pytest
from prometheus_client.core import GaugeMetricFamily

from nvbridge.api import rpc
from nvbridge.api import server as api_server
from nvbridge.base import interleaving, streams
from nvbridge.base.errors import CardError
from nvbridge.base.interleaving import WallClockInterleaving
from nvbridge.config.model import Metrics
from nvbridge.daemon import dispatch, loop
from nvbridge.daemon.loop import Daemon
from nvbridge.telemetry import metrics
from served import Loop, Served, exchange, request
from test_rpc import path, server

__all__ = ["path", "server"]  # Fixtures.

SCRAPE = b"GET /metrics HTTP/1.1\r\nHost: bridge\r\n\r\n"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time moves only when a test says so."""
    clock = SimpleNamespace(now=0.0)
    for module in streams, interleaving:
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(streams, "RETRY_SECONDS", 0)
    return clock


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(address, sent=b""):
            is_unix = not isinstance(address, tuple)
            client = stack.enter_context(
                socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET)
            )
            client.connect(str(address) if is_unix else address)
            client.sendall(sent)
            return client

        yield connect


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_CLIENTS", 4)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    endpoint = metrics.MetricsEndpoint()
    families = [GaugeMetricFamily(name, "A test's.", 7) for name in ("one", "two")]
    with endpoint.moving_to(Metrics(port=address[1])), Loop() as running:
        running.start(lambda: endpoint.serving(lambda: families, running))
        running.address = address
        yield running


def received(client):
    """Return what has arrived: b"" once the server has closed, and None if it is silent."""
    with suppress(BlockingIOError):
        return client.recv(1 << 20, socket.MSG_DONTWAIT)


def fill(client, data):
    """Send `data` again and again until the socket is full; return how many times."""
    count = 0
    with suppress(BlockingIOError):
        while True:
            client.send(data, socket.MSG_DONTWAIT)
            count += 1
    return count


@contextmanager
def no_more_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    os.close(lowest_free := os.dup(0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_newcomer_replaces_the_longest_idle_client_and_no_other(
    monkeypatch, path, connect, clock
):
    monkeypatch.setattr(api_server, "MAX_CLIENTS", 3)
    with Served(path) as server:
        server.methods |= {"echo": dict, "slow": lambda _: Future()}
        clients = []
        for sent in request("slow", id=1), b"{", b"":
            clients.append(connect(path, sent))
            server.poll()
            clock.now += streams.IDLE_SECONDS / 4
        newcomer = connect(path, request("echo", id=1))
        assert not server.poll()
        clock.now += 3600
        server.poll()
        assert json.loads(received(newcomer))["result"] == {}
        assert [received(each) for each in clients] == [None, b"", None]


def test_a_client_that_has_left_in_mid_request_gives_up_its_place(monkeypatch, path, connect):
    monkeypatch.setattr(api_server, "MAX_CLIENTS", 1)
    with Served(path, echo=dict, slow=lambda _: Future()) as server:
        gone = connect(path, request("slow", id=1))
        server.poll()
        newcomer = connect(path, request("echo", id=2))
        assert not server.poll()
        gone.close()
        server.poll()
        assert json.loads(received(newcomer))["id"] == 2


def test_without_descriptors_a_client_waits_or_replaces_an_idle_one(server, path, connect, clock):
    first = connect(path, request("echo", id=1))
    with no_more_descriptors():
        assert not server.poll()
    server.poll()
    assert json.loads(received(first))["id"] == 1
    second = connect(path, request("echo", id=2))
    clock.now += streams.IDLE_SECONDS
    with no_more_descriptors():
        server.poll()
    assert json.loads(received(second))["id"] == 2
    assert received(first) == b""


def test_calls_wait_for_room_in_a_full_backlog(monkeypatch, path):
    monkeypatch.setattr(streams, "BACKLOG", 1)
    monkeypatch.setattr(api_server, "MAX_CLIENTS", 2)
    with Served(path) as server, ThreadPoolExecutor(50) as pool:
        server.methods["echo"] = dict
        calls = [pool.submit(rpc.call, path, "echo", n=n) for n in range(50)]
        while not all(each.done() for each in calls):
            server.poll()
    assert [each.result() for each in calls] == [{"n": n} for n in range(50)]


def test_a_client_that_does_not_read_is_not_served_until_it_does(server, path, connect):
    calls, size = [], 1 << 16
    server.methods["big"] = lambda _: calls.append(1) or "x" * size
    deaf = connect(path, request("big", id=1) * 100)
    server.poll()
    kernel = deaf.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    assert (len(calls) - 2) * size <= kernel
    assert not server.poll()
    assert exchange(server, path, request("echo", id=2))[0]["id"] == 2
    lines = 0
    while data := received(deaf):
        lines += data.count(b"\n")
        server.poll()
    assert lines == len(calls) == 100


def test_unfinished_requests_cannot_fill_the_memory(monkeypatch, server, path, connect):
    monkeypatch.setattr(streams, "MAX_HELD_BYTES", 100_000)
    small, large = (connect(path, b'["' + b"x" * size) for size in (30_000, 80_000))
    server.poll()
    assert received(small) is None
    with suppress(ConnectionResetError):
        assert received(large) == b""


def test_a_batch_counts_until_its_last_reply(monkeypatch, server, path, connect):
    monkeypatch.setattr(streams, "MAX_HELD_BYTES", 100_000)
    server.methods["never"] = lambda _: Future()
    batch = b"[1,%s%s]" % (request("never", id=1), b" " * 60_000)
    clients = []
    for _ in range(2):
        clients.append(connect(path, batch))
        while server.poll():
            pass
    assert len(server.streams._clients) == 1


def paper_daemon(monkeypatch, step, interrupt):
    monkeypatch.setattr(loop, "Statistics", lambda _: SimpleNamespace(families=list))
    bridge = SimpleNamespace(step=step, scheduler=SimpleNamespace(idle_us=lambda _: 1 << 40))
    store = SimpleNamespace(bridge=bridge, metrics=metrics.MetricsEndpoint(), store_progress=bool)
    return Daemon(store, interrupt, events=None)


def test_the_card_is_served_for_an_interrupt_or_a_request_and_not_otherwise(
    monkeypatch, path, connect
):
    steps, raised = [], asyncio.Event()
    monkeypatch.setattr(dispatch, "handlers", lambda *_: {"echo": dict})
    daemon = paper_daemon(monkeypatch, lambda _: steps.append(raised.clear()), raised.wait)

    async def steps_after(action):
        steps.clear()
        action()
        for _ in range(100):
            await asyncio.sleep(0)
        return len(steps)

    async def scenario(listener):
        running = asyncio.create_task(daemon.run(listener))
        assert await steps_after(bool) == 0
        assert await steps_after(raised.set) == 1
        assert await steps_after(lambda: connect(path, request("echo", id=1))) >= 1
        assert await steps_after(bool) == 0
        daemon.stop()
        await running

    with api_server.listening(path) as listener:
        asyncio.run(scenario(listener))


@pytest.mark.parametrize("where", ["request", "interrupt"])
def test_a_card_that_is_lost_ends_the_loop(monkeypatch, path, connect, where):
    def lose(*_):
        raise CardError("gone")

    async def interrupt():
        await (lose() if where == "interrupt" else asyncio.Event().wait())

    monkeypatch.setattr(dispatch, "handlers", lambda *_: {"lose": lose})
    daemon = paper_daemon(monkeypatch, bool, interrupt)
    with api_server.listening(path) as listener, pytest.raises(CardError):
        connect(path, request("lose", id=1) if where == "request" else b"")
        asyncio.run(daemon.run(listener))


@pytest.mark.parametrize("form", ["calls", "notifications", "batch"])
def test_an_endless_client_takes_turns_with_another_and_with_the_card(
    monkeypatch, path, connect, clock, form
):
    order = []

    def take(name, seconds):
        order.append(name)
        clock.now += seconds

    def greedy(_):
        take("greedy", 0.02)
        if order.count("greedy") == 3:
            connect(path, request("modest", id=1))
        if order.count("greedy") == 12:
            daemon.stop()

    methods = {"greedy": greedy, "modest": lambda _: take("modest", 0.02)}
    monkeypatch.setattr(dispatch, "handlers", lambda *_: methods)
    daemon = paper_daemon(monkeypatch, lambda _: take("card", 0.005), asyncio.Event().wait)
    one = request("greedy") if form == "notifications" else request("greedy", id=1)
    with api_server.listening(path) as listener:
        fill(connect(path), b"[%s]" % b",".join([one] * 100) if form == "batch" else one * 100)
        asyncio.run(daemon.run(listener))
    runs = [(name, len(list(run))) for name, run in groupby(order)]
    assert [name for name, _ in runs[::2]].count("modest") == 1
    assert {count for _, count in runs[::2]} == {1}
    assert all(name == "card" and count >= 4 for name, count in runs[1:-1:2])


def test_the_card_is_served_while_a_disk_is_slow():
    disk, steps = threading.Event(), []
    loop = WallClockInterleaving(lambda _: disk.set() if len(steps) == 3 else steps.append(1))
    assert loop.aside(lambda: disk.wait(60))


def test_a_step_that_fails_inside_a_request_still_ends_the_daemon(clock):
    outcomes = iter([0, 1])
    loop = WallClockInterleaving(lambda _: 1 / next(outcomes))
    clock.now += 1
    with suppress(ZeroDivisionError):
        loop.pause()
    with pytest.raises(ZeroDivisionError):
        loop.serve(0)


def test_a_scrape_gets_past_idle_connections(endpoint, connect, clock):
    idle = [connect(endpoint.address, b"GET /") for _ in range(10)]
    scraper = connect(endpoint.address, SCRAPE)
    for _ in range(3):
        endpoint.poll()
        clock.now += streams.IDLE_SECONDS
    assert b"\none 7.0\n" in received(scraper)
    assert [received(each) for each in idle].count(None) == 3


@pytest.mark.parametrize(
    ("sent", "wanted", "unwanted"),
    [
        (b"GET /?name[]=two HTTP/1.0\n\n", b"\ntwo 7.0\n", b"one"),
        (b"GET / HTTP/1.1\r\nAccept-Encoding: gzip\r\n\r\n", b"Content-Encoding: gzip", b"7.0\n"),
        (b"PUT / HTTP/1.1\r\n\r\n", b"HTTP/1.0 501", b"7.0\n"),
        (b"GET http://[ HTTP/1.1\r\n\r\n", b"HTTP/1.0 400", b"7.0\n"),
        (b"\xff\x00\r\n\r\n", b"400", b"7.0\n"),
    ],
)
def test_each_request_gets_its_answer(endpoint, connect, sent, wanted, unwanted):
    client = connect(endpoint.address, sent)
    endpoint.poll()
    answer = received(client)
    assert wanted in answer
    assert unwanted not in answer


def test_an_endless_header_is_cut_off(endpoint, connect):
    client = connect(endpoint.address, b"GET /")
    with pytest.raises(ConnectionError):
        for _ in range(metrics.MAX_REQUEST_BYTES // 1000 + 10):
            client.sendall(b"x" * 1000)
            endpoint.poll()
