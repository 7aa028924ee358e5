"""At boot the daemon starts before the server has its addresses. Nothing is sent here."""

from contextlib import closing
from random import Random

import pytest

from desk import PaperBridge
from nvbridge.api.http_server import HttpEndpoint
from nvbridge.api.url import Url
from nvbridge.base.errors import BridgeError
from nvbridge.config.history import History
from nvbridge.config.model import Config, Metrics
from nvbridge.daemon.store import ConfigStore
from support.remote import PASSWORD, USER, certificate, free_port, private

ABSENT = "203.0.113.77"


def test_remote_management_waits_for_its_address(tmp_path, caplog):
    url, users = Url(True, ABSENT, free_port()), private(tmp_path / "users", f"{USER}:{PASSWORD}")
    with closing(HttpEndpoint(url, users, *certificate(tmp_path))) as endpoint:
        assert endpoint._listener.getsockname() == (ABSENT, url.port)
    assert f"this server has no address {ABSENT}" in caplog.text


def test_stored_metrics_wait_for_their_address_and_new_ones_do_not():
    stored = Metrics(address=ABSENT, port=free_port())
    endpoint = ConfigStore(
        PaperBridge([]), Config(metrics=stored), History(None), Random(1)
    ).metrics
    assert endpoint.settings == stored
    with (
        pytest.raises(BridgeError, match="cannot serve metrics"),
        endpoint.moving_to(stored.replace(address="203.0.113.78")),
    ):
        pass
    assert endpoint.settings == stored
    with endpoint.moving_to(None):
        pass
