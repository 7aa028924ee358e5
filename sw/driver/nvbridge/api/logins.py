"""HTTP's basic authentication, with a limit on failed attempts."""

import hmac
import logging
import time
from base64 import b64encode
from http import HTTPStatus
from ipaddress import ip_network
from pathlib import Path

from ..base.errors import BridgeError
from . import credentials

MAX_FAILURES, WINDOW_SECONDS = 10, 60
MAX_SOURCES = 256

log = logging.getLogger(__name__)


class HttpError(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Logins:
    """The file is read for each request, so that a change to it holds at once."""

    def __init__(self, file: Path) -> None:
        credentials.read(file)
        self._file = file
        self._problem: str | None = None
        self._failures: dict[str, tuple[float, int]] = {}  # Since when, and how many.

    def user(self, address: str, authorization: bytes) -> str:
        """Return the name that an Authorization header proves, or raise HttpError."""
        now = time.monotonic()
        self._failures = {k: v for k, v in self._failures.items() if now - v[0] < WINDOW_SECONDS}
        source = (
            str(ip_network((address.partition("%")[0], 64), False)) if ":" in address else address
        )
        if source not in self._failures and len(self._failures) >= MAX_SOURCES:
            source = "all further addresses"
        since, failures = self._failures.get(source, (now, 0))
        if failures >= MAX_FAILURES:
            cause = f"too many failed attempts; try again in {WINDOW_SECONDS} s"
            raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, cause)
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"basic":
            raise HttpError(HTTPStatus.UNAUTHORIZED, "a name and a password are needed")
        for name, password in self._known():
            if hmac.compare_digest(token.strip(), b64encode(f"{name}:{password}".encode())):
                return name
        self._failures[source] = since, failures + 1
        if not failures:
            log.warning("remote management: a wrong name or password from %s", address)
        if failures + 1 == MAX_FAILURES:
            log.warning("remote management: refusing %s for up to %d s", source, WINDOW_SECONDS)
        raise HttpError(HTTPStatus.UNAUTHORIZED, "the name or the password is wrong")

    def _known(self) -> list[tuple[str, str]]:
        try:
            known = credentials.read(self._file)
        except BridgeError as error:
            if str(error) != self._problem:
                log.error("remote management lets nobody in: %s", error)
            self._problem = str(error)
            cause = "the daemon cannot use its credentials file; see its log"
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, cause) from None
        self._problem = None
        return known
