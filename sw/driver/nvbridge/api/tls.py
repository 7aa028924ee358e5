"""TLS on a `Stream`, so that its clients are bounded like all others."""

import ssl
from contextlib import suppress
from pathlib import Path

from ..base.errors import BridgeError
from ..base.streams import RECEIVE_BYTES, Stream
from .credentials import check_private


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    check_private(key, "TLS key")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.options |= ssl.OP_NO_RENEGOTIATION
    try:
        context.load_cert_chain(certificate, key, password="")  # Or OpenSSL asks the terminal.
    except ssl.SSLError as error:
        raise BridgeError(
            f"{certificate} and {key} are not a certificate and its unencrypted key, in PEM"
        ) from error
    except OSError as error:
        raise BridgeError(f"cannot read {certificate} or {key}: {error.strerror}") from error
    return context


class TlsStream:
    """The first `receive` does the handshake."""

    def __init__(self, stream: Stream, context: ssl.SSLContext) -> None:
        self._stream, self._incoming, self._outgoing = stream, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    async def receive(self) -> bytes:
        while True:
            with suppress(ssl.SSLWantReadError):
                return self._tls.read(RECEIVE_BYTES)
            if self._outgoing.pending:
                await self._stream.reply(self._outgoing.read())
            if not (data := await self._stream.receive()):
                return b""
            self._incoming.write(data)

    async def reply(self, data: bytes) -> None:
        if data:
            self._tls.write(data)
        await self._stream.reply(self._outgoing.read())
