"""Where remote management is served."""

from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from ..base.errors import InvalidError

DEFAULT_PORT = 8420


class Url(NamedTuple):
    has_tls: bool
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """A message does not quote the text, which may hold a password."""
        wrong = InvalidError(f"the URL must be like https://192.0.2.10:{DEFAULT_PORT}")
        try:
            parts = urlsplit(text)
            port = DEFAULT_PORT if parts.port is None else parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise wrong from None
        if parts.username is not None:
            raise InvalidError("the URL must hold no name or password; those go in `credentials`")
        if parts.scheme not in ("http", "https") or parts.path.strip("/") or parts.query:
            raise wrong
        if not (port and host and host.isprintable()) or " " in host:
            raise wrong
        if parts.scheme == "http" and not _is_loopback(host):
            raise InvalidError("plain HTTP is only for a loopback address such as 127.0.0.1")
        return cls(parts.scheme == "https", host, port)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.has_tls else 'http'}://{host}:{self.port}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:  # A name may resolve to anything.
        return False
