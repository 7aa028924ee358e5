"""The Python client of a daemon on another machine."""

import ssl
from base64 import b64encode
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

from ..base.errors import BridgeError
from . import rpc
from .client import Client
from .credentials import read
from .url import Url

CONNECT_SECONDS = 10


class RemoteClient(Client):
    """It logs in with the first line of `credentials`, and trusts `ca_file` or else the system."""

    def __init__(
        self, url: str, credentials: Path | str, ca_file: Path | str | None = None
    ) -> None:
        self.url = Url.parse(url)
        token = b64encode(":".join(read(Path(credentials))[0]).encode()).decode()
        self._headers = {"Authorization": f"Basic {token}", "Content-Type": "application/json"}
        try:
            self._tls = ssl.create_default_context(cafile=ca_file) if self.url.has_tls else None
        except ssl.SSLError as error:
            raise BridgeError(f"{ca_file} holds no certificate in PEM") from error
        except OSError as error:
            raise BridgeError(f"cannot read {ca_file}: {error.strerror}") from error

    def call(self, method: str, /, **params: Any) -> Any:
        request = rpc.encode({"id": 1, "method": method, "params": params})
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                connection.sock.settimeout(rpc.CLIENT_TIMEOUT_SECONDS)
                connection.request("POST", "/", request, self._headers)
                response = connection.getresponse()
                body = response.read()
        except ssl.SSLCertVerificationError as error:
            raise rpc.UnreachableError(
                f"the certificate of {self.url} is not trusted: {error.verify_message}; "
                "check the URL and `ca_file`"
            ) from error
        except (OSError, HTTPException) as error:
            cause = getattr(error, "strerror", None) or error
            raise rpc.UnreachableError(f"cannot reach the daemon at {self.url}: {cause}") from error
        if response.status != HTTPStatus.OK:
            cause = body[:200].decode(errors="replace").strip()
            raise rpc.NotAdmittedError(f"{self.url} answers with status {response.status}: {cause}")
        try:
            return rpc.result_of(body)
        except (ValueError, KeyError, AttributeError) as error:
            raise rpc.UnreachableError(f"{self.url} does not answer in JSON-RPC") from error

    def _connection(self) -> HTTPConnection:
        host, port = self.url.host, self.url.port
        if self._tls:
            return HTTPSConnection(host, port, timeout=CONNECT_SECONDS, context=self._tls)
        return HTTPConnection(host, port, timeout=CONNECT_SECONDS)
