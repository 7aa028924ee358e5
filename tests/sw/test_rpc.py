"""The daemon's socket."""

import json
import socket
import stat
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest

from nvbridge.api import rpc
from nvbridge.api.server import MAX_REQUEST_BYTES, listening
from nvbridge.base.errors import BridgeError, BusyError, CardError
from nvbridge.config.ports import PortRequest
from served import Served, exchange, request


def refuse(_):
    raise BusyError("not today")


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "socket")


@pytest.fixture
def server(path):
    with Served(path, echo=dict, refuse=refuse, check=PortRequest.model_validate) as server:
        server.methods |= {"crash": lambda params: params["missing"], "opaque": lambda _: object()}
        yield server


def test_only_owner_and_group_may_connect(server, path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o660


def test_a_second_daemon_is_refused_but_a_stale_socket_is_replaced(path):
    with socket.socket(socket.AF_UNIX) as first:
        first.bind(str(path))
        first.listen()
        with pytest.raises(BridgeError, match="already listens"), listening(path):
            pass
    with listening(path):
        assert rpc.is_listening(path)


def test_requests_may_be_split_at_any_byte_or_run_together(server, path):
    params = {"text": 'é "}{[\\'}
    stream = request("echo", id=1, params=params) + request("echo") + request("echo", id="b")
    replies = exchange(server, path, *(bytes([byte]) for byte in stream))
    assert replies == exchange(server, path, stream)
    assert [(reply["id"], reply["result"]) for reply in replies] == [(1, params), ("b", {})]


def test_a_request_may_be_cut_in_the_middle_of_a_string(server, path):
    whole = request("echo", id=1, params={"text": "a ] b"})
    for cut in range(1, len(whole)):
        (reply,) = exchange(server, path, whole[:cut], whole[cut:])
        assert reply["result"] == {"text": "a ] b"}


def test_a_batch_gets_one_reply_without_its_notifications(server, path):
    (replies,) = exchange(server, path, b"[%s,%s,3]" % (request("echo", id=1), request("echo")))
    assert [(reply["id"], "error" in reply) for reply in replies] == [(1, False), (None, True)]


@pytest.mark.parametrize(
    ("sent", "code", "text"),
    [
        (b"hello", -32700, "JSON object"),
        (b"{nonsense}", -32700, "Expecting"),
        (b"[" * 5000 + b"]" * 5000, -32700, "recursion"),
        (b'{"method": "echo", "id": 1}', -32600, "2.0"),
        (request("missing", id=1), -32601, "missing"),
        (request("echo", id=1, params=[1]), -32602, "by name"),
        (request("check", id=1, params={"port": "x"}), -32602, "port: "),
        (request("echo", id=float("nan")), -32600, "a finite number"),
        (b'{"jsonrpc": "2.0", "method": "echo", "id": [1e999]}', -32600, "a finite number"),
        (request("refuse", id=1), -32000, "not today"),
        (request("crash", id=1), -32603, "crash failed with KeyError"),
        (request("opaque", id=1), -32603, "opaque failed with AttributeError"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_have_their_codes(server, path, sent, code, text):
    (reply,) = exchange(server, path, sent)
    assert reply["error"]["code"] == code
    assert text in reply["error"]["message"]
    kind = {-32000: "busy", -32603: "refused"}.get(code, "invalid")
    assert reply["error"]["data"] == {"kind": kind}


def test_a_client_that_stops_halfway_holds_up_no_other(server, path):
    with socket.socket(socket.AF_UNIX) as stalled:
        stalled.connect(str(path))
        stalled.sendall(b'{"jsonrpc": ')
        assert exchange(server, path, request("echo", id=1))[0]["result"] == {}


def test_a_missing_daemon_is_named(path):
    with pytest.raises(rpc.UnreachableError, match=f"cannot reach the daemon at {path}"):
        rpc.call(path, "ssd_list")


def test_a_method_that_waits_holds_up_only_its_own_client(server, path):
    future = Future()
    server.methods["slow"] = lambda _: future
    with socket.socket(socket.AF_UNIX) as patient:
        patient.connect(str(path))
        patient.sendall(request("slow", id=1) + request("echo", id=2))
        assert exchange(server, path, request("echo", id=3))[0]["id"] == 3
        with pytest.raises(BlockingIOError):
            patient.recv(1, socket.MSG_DONTWAIT)
        future.set_result("late")
        server.poll()
        replies = map(json.loads, patient.recv(1000).splitlines())
        assert [(reply["id"], reply["result"]) for reply in replies] == [(1, "late"), (2, {})]


def test_a_lost_card_ends_the_daemon(server, path):
    future = Future()
    future.set_exception(CardError("gone"))
    server.methods["slow"] = lambda _: future
    with pytest.raises(CardError):
        exchange(server, path, request("slow", id=1))


def test_a_request_of_megabytes_is_served_and_an_endless_one_is_not(server, path):
    def served(**params):
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(rpc.call, path, "echo", **params)
            while not reply.done():
                server.poll()
        return reply.result()

    hosts = [{"nqn": f'nqn.2025-01.org.example:"{n}'} for n in range(50_000)]
    assert served(hosts=hosts) == {"hosts": hosts}
    with pytest.raises(BridgeError):
        served(text="x" * 2 * MAX_REQUEST_BYTES)
    assert served() == {}
