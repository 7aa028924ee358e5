"""A daemon that is managed over HTTPS."""

import os
import socket
import tarfile
from datetime import UTC, datetime, timedelta

import pytest

from nvbridge.api.remote import RemoteClient
from nvbridge.api.rpc import UnreachableError
from nvbridge.base.errors import BridgeError, NotFoundError
from support import dhchap
from support.bridge import SUBSYSTEM, Bridge
from support.forked import bridgectl
from support.host import Controller
from support.nvme import HOST
from support.remote import PASSWORD, USER, certificate, free_port, private


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    (folder / "keys").mkdir()
    cert, key = certificate(folder)
    url, users = f"https://127.0.0.1:{free_port()}", private(folder / "users", f"{USER}:{PASSWORD}")
    settings = {"LISTEN": url, "CREDENTIALS": users, "TLS_CERT": cert, "TLS_KEY": key}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (settings | {"KEY_DIR": folder / "keys"}).items():
            patch.setenv(f"BRIDGED_{name}", str(value))
        with Bridge("--ssds", 1, "--ssd-size", "16M") as card:
            card.remote, card.keys = RemoteClient(url, users, cert), folder / "keys"
            card.options = "--url", url, "--credentials", users, "--ca-file", cert
            yield card


def test_changes_are_logged_with_who_made_them(bridge):
    bridgectl(*bridge.options, "map", "ssd0", "--nqn", SUBSYSTEM, "--to", HOST)
    bridge.remote.ssd_rescan()
    bridge.call("clear")
    texts = [x.split(maxsplit=2)[2] for x in bridge.ctl("events").stdout.splitlines()]
    assert bridge.log().count("(by alice at 127.0.0.1)") == 2
    assert next(x for x in texts if x.startswith("map ")).endswith("(by alice at 127.0.0.1)")
    assert "asked for ssd_rescan (by alice at 127.0.0.1)" in texts
    assert f"clear (by uid {os.getuid()}, process {os.getpid()})" in texts
    assert PASSWORD not in bridge.log()


def test_each_side_checks_the_other(bridge, tmp_path):
    _, url, _, users, _, cert = bridge.options
    with pytest.raises(UnreachableError, match="not trusted"):
        RemoteClient(url, users).version()
    with pytest.raises(BridgeError, match="401: the name or the password is wrong"):
        RemoteClient(url, private(tmp_path / "x", f"{USER}:{'x' * 16}"), cert).version()
    with pytest.raises(UnreachableError):
        RemoteClient(url.replace("https", "http"), users).version()


def test_a_bundle_with_a_wrong_password_shuts_nobody_out(bridge, tmp_path):
    wrong = private(tmp_path / "x", f"{USER}:{'x' * 16}")
    done = bridgectl(*bridge.options, "--credentials", wrong, "support-bundle", tmp_path / "b")
    assert done.stderr.count("the name or the password is wrong") == 1
    assert bridge.remote.version()


def test_a_silent_client_holds_up_nobody_and_large_messages_pass(bridge):
    with socket.create_connection(("127.0.0.1", bridge.remote.url.port)) as silent:
        silent.sendall(b"\x16\x03\x01")
        with pytest.raises(NotFoundError, match="x" * 100) as refusal:
            bridge.remote.volume_del(name="x" * 300_000)
    assert len(str(refusal.value)) > 300_000


def test_a_remote_client_names_only_files_in_the_key_folder(bridge):
    def by_host_set(keys):
        bridge.remote.host_set(nqn=SUBSYSTEM, host=HOST, dhchap=keys)

    def by_host_add(keys):
        bridge.remote.host_add(nqn=SUBSYSTEM, host=HOST, dhchap=keys)

    def by_config_set(keys):
        config = bridge.call("config_get")["config"]
        config["subsystems"][0]["hosts"][0]["dhchap"] = keys
        bridge.remote.config_set(config=config)

    bridge.map(hosts=[HOST])
    inside = dhchap.key_file(bridge.keys / "host.key", dhchap.key(1))
    outside = dhchap.key_file(bridge.keys.parent / "other.key", dhchap.key(2))
    for change in (by_host_set, by_host_add, by_config_set):
        for path in (outside, f"{outside}.missing", f"{bridge.keys}/../other.key"):
            expired = {"key_file": path, "until": "2020-01-01T00:00:00Z"}
            for keys in ({"key_file": path}, {"ctrl_key_file": path}, {"old": expired}):
                with pytest.raises(BridgeError, match="only key files directly in"):
                    change({"key_file": inside} | keys)
    with pytest.raises(BridgeError, match="only key files directly in"):
        bridge.remote.call("keyring_file_add_key", name="key", path=outside)
    by_host_set({"key_file": inside})
    bridge.call("host_set", nqn=SUBSYSTEM, host=HOST, dhchap={"key_file": outside})
    by_host_set({"key_file": outside, "hashes": ["sha256"]})


def test_a_key_that_is_sent_lets_its_host_in_and_shows_nowhere(bridge, nic, tmp_path):
    key, ctrl_key = dhchap.key(1, transform=1), dhchap.key(2)
    secrets = {"key": key, "ctrl_key": ctrl_key}
    bridge.remote.map(device="ssd0", nqn=SUBSYSTEM, hosts=[HOST], secrets=secrets)
    with pytest.raises(dhchap.RefusedError):
        Controller(nic, SUBSYSTEM, keys=(dhchap.key(3),))
    Controller(nic, SUBSYSTEM, keys=(key, ctrl_key)).io_queue()
    assert [each.authenticated for each in bridge.remote.connection_list(host=HOST)][-2:] == [
        True
    ] * 2

    def files_with_a_key():
        files = (x for x in bridge.folder.rglob("*") if x.is_file())
        return [
            x for x in files if any(k[10:40].encode() in x.read_bytes() for k in secrets.values())
        ]

    assert [each.parent.suffix for each in files_with_a_key()] == [".keys"] * 2
    bridge.ctl("support-bundle", tmp_path / "bundle.tar.gz")
    with tarfile.open(tmp_path / "bundle.tar.gz") as bundle:
        text = b"".join(bundle.extractfile(each).read() for each in bundle).decode()
    assert "secrets=(hidden) (by" in bridge.log() and "secrets=(hidden)" in text
    assert "(a key)" not in text and key[10:40] not in text
    bridge.remote.unmap(device="ssd0")
    assert files_with_a_key() == []


def test_repeating_a_change_of_keys_moves_the_end_of_the_old_one(bridge):
    old, new = (dhchap.key_file(bridge.keys / f"{n}.key", dhchap.key(n)) for n in (1, 2))
    bridge.map(hosts=[HOST])
    bridge.call("host_set", nqn=SUBSYSTEM, host=HOST, dhchap={"key_file": old})
    for duration in ("1h", "7d"):
        change = "--key-file", new, "--keep-old", duration
        bridgectl(*bridge.options, "host", "set", SUBSYSTEM, HOST, *change)
    keys = bridge.remote.host_list()[0].dhchap
    assert (keys.key_file, keys.old.key_file) == (new, old)
    assert keys.old.until > datetime.now(UTC) + timedelta(days=6)


def test_what_is_only_for_the_server_is_refused(bridge):
    with pytest.raises(BridgeError, match="own socket"):
        bridge.remote.capture_start(payload=True)
    assert "takes no --url" in bridgectl(*bridge.options, "doctor", check=False).stderr
    assert "excludes --socket" in bridge.ctl(*bridge.options, "status", check=False).stderr
