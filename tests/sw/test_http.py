"""The API over HTTP: who gets in, and what a client can take."""

import asyncio
import json
import socket
from base64 import b64encode
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import pytest

from nvbridge.api import credentials, http_server, logins
from nvbridge.api.http_server import HttpEndpoint
from nvbridge.api.server import MAX_REQUEST_BYTES, Server
from nvbridge.api.url import Url
from nvbridge.base.caller import caller
from nvbridge.base.errors import BridgeError
from served import Loop, request
from support.remote import PASSWORD, USER, certificate, free_port, private

LINE = f"{USER}:{PASSWORD}"
WHO = request("who", id=1)


def basic(line):
    return b"Basic " + b64encode(line.encode())


def post(body=WHO, login=LINE, more=b"", length=None):
    head = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n" % (length or len(body))
    return (
        head + (b"Authorization: %b\r\n" % basic(login) if login else b"") + more + b"\r\n" + body
    )


class Http(Loop):
    def __init__(self, folder):
        super().__init__()
        self.file, self.url = private(folder / "users", LINE), Url(False, "127.0.0.1", free_port())
        self.calls = []
        endpoint = self.enter_context(closing(HttpEndpoint(self.url, self.file)))
        server = Server({"who": lambda _: self.calls.append(1) or caller.get().name}, self)
        self.streams = self.start(lambda: endpoint.serving(server, self))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.url.port), timeout=5)

    def wait(self, seconds):
        self._runner.run(asyncio.sleep(seconds))

    def ask(self, data):
        with self.connect() as client:
            client.sendall(data)
            self.poll()
            with HTTPResponse(client) as response:
                response.begin()
                return response.status, response.read()


@pytest.fixture
def http(tmp_path):
    with Http(tmp_path) as http:
        yield http


def test_requests_batches_and_notifications_are_answered(http):
    assert json.loads(http.ask(post())[1])["result"] == "alice at 127.0.0.1"
    batch = b"[%b,%b,%b]" % (WHO, request("who"), request("none", id=2))
    assert [each["id"] for each in json.loads(http.ask(post(batch))[1])] == [1, 2]
    assert http.ask(post(request("who"))) == (204, b"")
    assert json.loads(http.ask(post(b"{"))[1])["error"]["code"] == -32700


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (post(login=None), 401),
        (post(login=LINE[:-1]), 401),
        (post(login=f"bob:{PASSWORD}"), 401),
        (post(more=b"Origin: https://example.org\r\n"), 403),
        (post().replace(b"POST", b"GET"), 405),
        (post(length=MAX_REQUEST_BYTES + 1), 413),
        (b"POST / HTTP/1.1\r\nX: " + b"x" * 30_000, 431),
        (b"hello\r\n\r\n", 400),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_refused_request_is_not_carried_out(http, data, status):
    assert http.ask(data)[0] == status
    assert not http.calls
    assert http.ask(post())[0] == 200


def test_a_health_check_with_head_gets_a_status(http):
    with http.connect() as client:
        client.sendall(b"HEAD / HTTP/1.1\r\nHost: x\r\n\r\n")
        http.poll()
        answer = client.recv(1000)
    assert answer.startswith(b"HTTP/1.1 405 ")
    assert answer.endswith(b"\r\n\r\n")


def test_a_chunked_body_is_bounded_too(http, monkeypatch):
    head = b"POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\nAuthorization: %b\r\n\r\n"
    data = head % basic(LINE) + b"%x\r\n%b\r\n0\r\n\r\n" % (len(WHO), WHO)
    assert http.ask(data)[0] == 200
    monkeypatch.setattr(http_server, "MAX_REQUEST_BYTES", len(WHO) - 1)
    assert http.ask(data)[0] == 413


def test_a_change_to_the_file_holds_at_once(http):
    private(http.file, f"bob:{PASSWORD}")
    assert http.ask(post())[0] == 401
    http.file.unlink()
    assert http.ask(post(login=f"bob:{PASSWORD}"))[0] == 503


def test_silent_clients_are_few_and_are_closed(http, monkeypatch):
    monkeypatch.setattr(http_server, "HEAD_SECONDS", 0.2)
    with ExitStack() as stack:
        clients = [stack.enter_context(http.connect()) for _ in range(70)]
        http.wait(0.05)
        assert len(http.streams._clients) <= 64
        while http.streams._clients:
            http.wait(0.1)
        assert clients[0].recv(1) == b""


def test_failed_attempts_shut_out_their_source_for_a_while(tmp_path, monkeypatch, caplog):
    def status(address, line):
        with pytest.raises(logins.HttpError) as refusal:
            gate.user(address, basic(line))
        return refusal.value.status

    gate, now = logins.Logins(private(tmp_path / "users", LINE)), 0
    monkeypatch.setattr(logins.time, "monotonic", lambda: now)
    assert [status(f"2001:db8::{n}", "a:guess") for n in range(12)] == [401] * 10 + [429] * 2
    assert status("2001:db8::99", LINE) == 429
    assert gate.user("192.0.2.7", basic(LINE)) == USER
    assert len(caplog.records) == 2
    assert "guess" not in caplog.text
    tried = [status(f"2001:db8:{n}::1", "a:guess") for n in range(1, 301)]
    assert tried == [401] * 265 + [429] * 35
    now = 60
    assert gate.user("2001:db8::99", basic(LINE)) == USER


def test_credentials_are_read_as_users_save_them(tmp_path):
    file = private(tmp_path / "users", f"\ufeff{LINE} \r\n\r\n# old\r\n{LINE}2\r\n")
    assert credentials.read(file) == [(USER, PASSWORD), (USER, f"{PASSWORD}2")]
    file.chmod(0o604)
    with pytest.raises(BridgeError, match="chmod o="):
        credentials.read(file)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no NAME:PASSWORD"), ("a:hunter2", "line 1: .* 16"), (f"{LINE}\nhunter2", "line 2")],
)
def test_bad_credentials_are_named_but_not_quoted(tmp_path, text, cause):
    with pytest.raises(BridgeError, match=cause) as refusal:
        credentials.read(private(tmp_path / "users", text))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        *((f"http://{host}", "loopback") for host in ("0.0.0.0", "192.0.2.1", "[::]", "localhost")),
        ("https://a:b@192.0.2.1", "no name or password"),
        *((each, "must be like") for each in ("192.0.2.1:80", "https://x:0", "https://[")),
    ],
)
def test_a_bad_url_is_refused(url, cause):
    with pytest.raises(BridgeError, match=cause):
        Url.parse(url)


def test_https_needs_a_certificate_with_its_key(tmp_path):
    url, users = Url(True, "127.0.0.1", free_port()), private(tmp_path / "users", LINE)
    with pytest.raises(BridgeError, match="https needs"):
        HttpEndpoint(url, users)
    with pytest.raises(BridgeError, match="not a certificate and its"):
        HttpEndpoint(url, users, *reversed(certificate(tmp_path)))
