"""The API over HTTP: one POST on each connection, as with SPDK's rpc_http_proxy.py."""

import asyncio
import os
import ssl
from contextlib import closing, suppress
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path

import h11

from ..base.caller import Caller, caller
from ..base.errors import BridgeError, InvalidError
from ..base.interleaving import Interleaving
from ..base.listening import listen_at
from ..base.streams import Stream, StreamServer, descriptors
from .logins import WINDOW_SECONDS, HttpError, Logins
from .server import MAX_REQUEST_BYTES, Server
from .tls import TlsStream, server_context
from .url import Url

MAX_CLIENTS, DESCRIPTOR_SHARE = 64, 1 / 8
HEAD_SECONDS = 10  # For the handshake and the headers.
TRANSFER_SECONDS = 60  # For the body, and for each piece of the reply.
LINGER_SECONDS, LINGER_BYTES = 1, 1 << 18
ADVICE = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="bridged"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "POST")],
    HTTPStatus.TOO_MANY_REQUESTS: [("Retry-After", str(WINDOW_SECONDS))],
}


class _Exchange:
    def __init__(self, stream: Stream | TlsStream) -> None:
        self._stream, self._http = stream, h11.Connection(h11.SERVER)
        self._takes_body = True

    async def head(self) -> h11.Request:
        async with asyncio.timeout(HEAD_SECONDS):
            request = await self._next()
        if not isinstance(request, h11.Request):
            raise ConnectionError
        self._takes_body = request.method != b"HEAD"
        return request

    async def body(self, declared: int) -> bytes:
        cause = f"a request has at most {MAX_REQUEST_BYTES} bytes"
        body = bytearray()
        async with asyncio.timeout(TRANSFER_SECONDS):
            while max(declared, len(body)) <= MAX_REQUEST_BYTES:
                if self._http.they_are_waiting_for_100_continue:
                    await self._send(h11.InformationalResponse(status_code=100, headers=[]))
                if not isinstance(piece := await self._next(), h11.Data):
                    return bytes(body)
                body += piece.data
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)

    async def write(self, data: bytes) -> None:
        if not data:
            await self._send()
        elif self._http.our_state is h11.SEND_RESPONSE:
            await self._send(_head(HTTPStatus.OK, "application/json"), h11.Data(data))
        else:
            await self._send(h11.Data(data))

    async def finish(self) -> None:
        is_empty = self._http.our_state is h11.SEND_RESPONSE
        head = [_head(HTTPStatus.NO_CONTENT, "application/json")] if is_empty else []
        await self._send(*head, h11.EndOfMessage())

    async def refuse(self, status: HTTPStatus, cause: str) -> None:
        text = f"{cause}\n".encode()
        head = _head(status, "text/plain; charset=utf-8", ("Content-Length", str(len(text))))
        await self._send(head, h11.Data(text if self._takes_body else b""), h11.EndOfMessage())
        # Closing with unread data resets the connection, and the client may then lose the cause.
        left = LINGER_BYTES
        async with asyncio.timeout(LINGER_SECONDS):
            while left > 0 and (data := await self._stream.receive()):
                left -= len(data)

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._stream.receive())
        return event

    async def _send(self, *events: h11.Event) -> None:
        async with asyncio.timeout(TRANSFER_SECONDS):
            await self._stream.reply(b"".join(self._http.send(each) or b"" for each in events))


def _head(status: HTTPStatus, content_type: str, *more: tuple[str, str]) -> h11.Response:
    headers = [("Content-Type", content_type), ("Connection", "close"), *ADVICE.get(status, ())]
    return h11.Response(status_code=status.value, reason=status.phrase, headers=[*headers, *more])


class HttpEndpoint:
    """It checks its files and binds its port at once, and answers only within `serving`."""

    def __init__(
        self,
        url: Url,
        credentials: Path,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        key_dir: Path | None = None,
    ) -> None:
        if (bool(tls_cert), bool(tls_key)) != (url.has_tls, url.has_tls):
            raise InvalidError("https needs `tls_cert` and `tls_key`, and http takes neither")
        self.url, self._logins = url, Logins(credentials)
        self._tls = server_context(tls_cert, tls_key) if tls_cert and tls_key else None
        if key_dir and not key_dir.is_dir():
            raise InvalidError(f"`key_dir` {key_dir} is not a folder")
        self._key_dir = key_dir and key_dir.absolute()
        try:
            self._listener = listen_at(ip_address(url.host), url.port, waits=True)
        except ValueError:
            raise InvalidError(f"cannot listen at {url}: give an IP address, not a name") from None
        except OSError as error:
            raise BridgeError(f"cannot listen at {url}: {os.strerror(error.errno or 0)}") from error

    def close(self) -> None:
        self._listener.close()

    def serving(self, server: Server, interleaving: Interleaving) -> closing[StreamServer]:
        """Answer requests on the running loop."""

        async def converse(client: Stream) -> None:
            # Whatever a client sends, and whenever it leaves, only its own connection ends.
            with suppress(OSError, ssl.SSLError, h11.ProtocolError):
                await self._converse(server, client)

        capacity = descriptors(DESCRIPTOR_SHARE, MAX_CLIENTS)
        return closing(StreamServer(self._listener, converse, capacity, interleaving))

    async def _converse(self, server: Server, client: Stream) -> None:
        address = client.peer_address()
        exchange = _Exchange(TlsStream(client, self._tls) if self._tls else client)
        try:
            request = await exchange.head()
            headers = dict(request.headers)
            if b"origin" in headers:  # A page could use a password that its browser remembers.
                raise HttpError(HTTPStatus.FORBIDDEN, "requests from web pages are refused")
            if request.method != b"POST":
                raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, "POST a JSON-RPC request")
            user = self._logins.user(address, headers.get(b"authorization", b""))
            body = await exchange.body(int(headers.get(b"content-length", 0)))
        except h11.RemoteProtocolError as error:
            await exchange.refuse(HTTPStatus(error.error_status_hint), "this is not valid HTTP")
        except HttpError as error:
            await exchange.refuse(error.status, str(error))
        else:
            caller.set(Caller(f"{user} at {address}", is_remote=True, key_dir=self._key_dir))
            await server.respond(client, body, exchange.write)
            await exchange.finish()
