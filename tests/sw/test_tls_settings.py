"""The settings of TLS: by bridgectl, by SPDK's methods, from files, and on a card without it."""

import json
import logging
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from desk import Desk
from nvbridge.api.client import Client
from nvbridge.base.errors import BridgeError
from nvbridge.base.events import EventLog
from nvbridge.config import keys, storage
from nvbridge.config.credentials import Tls
from nvbridge.config.fields import describe
from nvbridge.config.model import Listener
from nvbridge.daemon import dispatch
from nvbridge_tools.cli import commands, namespaces
from support import dhchap, samples, tls
from support.nvme import HOST
from support.samples import address, call
from test_migration import RELEASED
from test_restore import OTHER, ignored, planned

NQN, KEY = samples.nqn(0), tls.key(1)
SECURE_CHANNELS = [{"secure_channel": True}, {"secure_channel": False, "sock_impl": "ssl"}]


class DeskClient(Client):
    def __init__(self, desk):
        self._methods = desk._methods | dispatch._listings(desk)

    def call(self, method, /, **params):
        return to_jsonable_python(self._methods[method](to_jsonable_python(params)))


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    desk.call("port_set", port=0, ips=["192.0.2.1/24"])
    desk.map("ssd0", HOST, to=NQN)
    return desk


@pytest.fixture
def file(tmp_path):
    return tls.key_file(tmp_path, KEY)


def ctl(desk, first, *words):
    printed = StringIO()
    with redirect_stdout(printed):
        commands.load(first).main(list(words), standalone_mode=False, obj=DeskClient(desk))
    return printed.getvalue()


def ours(desk):
    return desk.config.subsystem(NQN)


def test_each_kind_of_key_changes_alone(desk, file, tmp_path):
    own = dhchap.key_file(tmp_path / "host.key", dhchap.key(1))
    ctl(desk, "host", "set", NQN, HOST, "--psk-file", file)
    ctl(desk, "host", "set", NQN, HOST, "--key-file", own)
    assert "TLS; one-way" in ctl(desk, "host", "list")
    ctl(desk, "host", "set", NQN, HOST, "--no-keys")
    desk.map("ssd1", HOST, to=NQN)
    desk.call("host_add", nqn=NQN, host=HOST)
    desk.call("nvmf_subsystem_add_host", nqn=NQN, host=HOST)
    assert (ours(desk).psk_of(HOST).key_file, ours(desk).dhchap_of(HOST)) == (file, None)
    ctl(desk, "host", "set", NQN, HOST, "--no-psk")
    assert ours(desk).psk_of(HOST) is None


def test_an_old_key_is_kept_until_it_is_revoked(desk, file, tmp_path):
    new = tls.key_file(tmp_path, tls.key(2), "new.psk")
    ctl(desk, "host", "add", NQN, HOST, "--psk-file", file)
    ctl(desk, "host", "set", NQN, HOST, "--psk-file", new, "--keep-old", "1h")
    assert ours(desk).psk_of(HOST).files_in_force() == (new, file)
    ctl(desk, "host", "set", NQN, HOST, "--revoke-old")
    assert ours(desk).psk_of(HOST).files_in_force() == (new,)


def test_a_listener_is_listed_as_it_is_set(desk):
    ctl(desk, "listener", "add", NQN, "-s", "4421", "--require-tls")
    ctl(desk, "listener", "set", NQN, "--require-tls")
    assert ctl(desk, "listener", "list").count("TLS only") == 2
    assert NQN in ctl(desk, "subsystem", "list")
    ctl(desk, "listener", "set", NQN, "--no-require-tls")
    assert ours(desk).tls_only == (Listener(service=4421),)
    ctl(desk, "listener", "del", NQN, "-s", "4421")
    assert ours(desk).tls_only == ()
    with pytest.raises(ValidationError, match="TLS is for tcp"):
        ctl(desk, "listener", "set", NQN, "-t", "roce", "--require-tls")


def test_map_shows_a_host_with_a_key_only_the_way_that_works(desk, file, capsys):
    desk.call("host_set", nqn=NQN, host=HOST, psk={"key_file": file})
    client, port = DeskClient(desk), SimpleNamespace(addresses=desk.config.port(0).addresses)
    client.port_list = lambda: [port]
    listeners = [{"transport": each, "port": 0, "service": 4420} for each in ("tcp", "roce")]
    namespaces._print_connect_lines(client, NQN, [HOST], listeners)
    wanted = f"nvme connect -t tcp -a 192.0.2.1 -s 4420 -n {NQN} --tls --tls-key KEY\n"
    assert capsys.readouterr().out == wanted


def test_the_strict_limit_is_stored_and_outlasts_an_import(desk):
    assert "1 PiB" in ctl(desk, "tls", "show")
    ctl(desk, "tls", "set", "--strict-key-limit")
    assert "256 GiB" in ctl(desk, "tls", "show")
    stored = storage.load(desk.path)
    assert planned(samples.spdk(), stored, seed=2).config.tls == Tls(strict_key_limit=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (dhchap.key(1), "bad prefix.*gen-tls-key"),
        (KEY.replace(":01:", ":03:"), "bad prefix"),
        (KEY.replace(":01:", ":02:"), "bad length"),
        (" " * 50, "it is empty"),
        (KEY[:-1], "bad encoding"),
        (f"{KEY}\n{KEY}", "bad encoding"),
        (KEY[:20] + "AAAA" + KEY[24:], "bad checksum"),
    ],
)
def test_a_bad_file_is_refused_and_not_quoted(desk, tmp_path, text, cause):
    with pytest.raises(BridgeError, match=cause) as refusal:
        desk.call("host_set", nqn=NQN, host=HOST, psk={"key_file": tls.key_file(tmp_path, text)})
    assert text[26:40] not in str(refusal.value)


def test_a_key_is_only_ever_in_its_own_file(desk, file, caplog):
    caplog.set_level("INFO")
    said = [desk.call("host_set", nqn=NQN, host=HOST, psk={"key_file": file})]
    said.append(desk.map("ssd1", OTHER, to=NQN, secrets={"psk": KEY}))
    for method, params in (
        ("host_set", {"psk": {"key_file": f"/{KEY}"}}),
        ("host_set", {"psk": KEY}),
        ("host_add", {"secrets": {"psk": KEY[:-1]}}),
        ("nvmf_subsystem_add_host", {"psk": KEY}),
    ):
        with pytest.raises(ValidationError) as refusal:
            desk.call(method, nqn=NQN, host=HOST, **params)
        said.append(describe(refusal.value))
    said += [DeskClient(desk).call(each) for each in ("host_list", "subsystem_list")]
    assert KEY[16:40] not in json.dumps([said, desk.saved()]) + caplog.text
    holders = {x for x in desk.path.parent.rglob("*") if x.is_file() and KEY in x.read_text()}
    assert holders == {Path(file), kept := Path(ours(desk).psk_of(OTHER).key_file)}
    desk.call("host_del", nqn=NQN, host=OTHER)
    assert not kept.exists()


def test_a_key_that_a_host_sends_as_its_name_is_not_in_the_events():
    events = EventLog()
    events.emit(logging.makeLogRecord({"msg": "refused %s", "args": (KEY,), "levelname": "INFO"}))
    assert events.after(0)[0]["text"] == "refused (a key):"


def test_undo_lets_no_host_back_in_without_its_key(desk):
    desk.call("host_add", nqn=NQN, host=HOST, secrets={"psk": KEY})
    desk.call("clear")
    assert "is left out" in desk.undo()["notes"][0]
    assert not ours(desk).admits(HOST)


@pytest.mark.parametrize("secure", SECURE_CHANNELS)
def test_spdks_methods_set_tls_up_and_their_saved_calls_restore_it(tmp_path, file, secure):
    desk = Desk(tmp_path)
    desk.call("port_set", port=0, ips=["192.0.2.1/24"])
    desk.call("keyring_file_add_key", name="key0", path=file)
    desk.call("nvmf_create_subsystem", nqn=NQN)
    desk.call("nvmf_subsystem_add_listener", nqn=NQN, listen_address=address(), **secure)
    desk.call("nvmf_subsystem_add_host", nqn=NQN, host=HOST, psk="key0")
    assert ours(desk).tls_only == ours(desk).listeners != ()
    assert ours(desk).psk_of(HOST).key_file == file
    with pytest.raises(BridgeError, match="a host has the key"):
        desk.call("keyring_file_remove_key", name="key0")
    with pytest.raises(BridgeError, match="bad prefix"):
        desk.call("nvmf_subsystem_add_host", nqn=NQN, host=OTHER, dhchap_key="key0")
    before = desk.config
    sections = [
        {"subsystem": name, "config": desk.call("framework_get_config", name=name)}
        for name in ("keyring", "nvmf")
    ]
    desk.call("clear")
    desk.restore({"subsystems": sections})
    assert (desk.config.subsystems, desk.config.keyring) == (before.subsystems, before.keyring)


@pytest.mark.parametrize("has_tls", [True, False])
@pytest.mark.parametrize("secure", SECURE_CHANNELS)
def test_a_secure_listener_of_spdk_is_never_imported_as_a_plain_one(secure, has_tls):
    where = {"nqn": NQN, "listen_address": address(trsvcid="4421")}
    result = planned(
        samples.spdk(call("nvmf_subsystem_add_listener", **where, **secure)), tls=has_tls
    )
    (subsystem,) = result.config.subsystems
    assert subsystem.listeners[1:] == subsystem.tls_only
    assert len(subsystem.tls_only) == has_tls
    assert ("has no TLS" in ignored(result)) != has_tls


@pytest.mark.parametrize(
    ("psk", "path"), [("key0", "/k/0"), ("/k/1", "/k/1"), ("key2", None), (KEY, None)]
)
def test_a_host_of_spdk_is_imported_with_its_key_or_not_at_all(psk, path):
    file = samples.spdk(
        call("keyring_file_add_key", name="key0", path="/k/0"),
        call("nvmf_subsystem_add_host", nqn=NQN, host=OTHER, psk=psk),
    )
    result = planned(file, tls=True)
    host = result.config.subsystems[0].host(OTHER)
    assert (host and host.psk.key_file) == path
    assert KEY[16:40] not in ignored(result) + result.config.model_dump_json()
    assert not planned(file).config.subsystems[0].admits(OTHER)


@pytest.mark.parametrize(
    ("treq", "required"), [("required", True), ("not specified", True), ("not required", False)]
)
def test_a_port_of_nvmetcli_keeps_its_tls(treq, required):
    port = samples.nvmet_port(0, tsas="tls1.3", treq=treq)
    result = planned(samples.nvmetcli() | {"ports": [port]}, tls=True)
    (subsystem,) = result.config.subsystems
    assert (len(subsystem.listeners), len(subsystem.tls_only)) == (1, required)
    assert any("keyring" in each for each in result.notes)


def test_a_bitstream_without_tls_refuses_each_setting(desk, file):
    desk.call("keyring_file_add_key", name="key0", path=file)
    desk.bridge.build.tls, before = False, desk.config
    saved, listen = desk.saved(), {"nqn": NQN, "listen_address": address(trsvcid="4421")}
    saved["subsystems"][0]["hosts"][0]["psk"] = {"key_file": file}
    for method, params in (
        ("host_set", {"nqn": NQN, "host": HOST, "psk": {"key_file": file}}),
        ("map", {"device": "ssd1", "nqn": NQN, "hosts": [OTHER], "secrets": {"psk": KEY}}),
        ("listener_set", {"nqn": NQN, "listener": {}, "require_tls": True}),
        ("tls_set", {"strict_key_limit": True}),
        ("nvmf_subsystem_add_host", {"nqn": NQN, "host": OTHER, "psk": "key0"}),
        *(("nvmf_subsystem_add_listener", listen | each) for each in SECURE_CHANNELS),
        ("config_set", {"config": saved}),
    ):
        with pytest.raises(BridgeError, match="bitstream has no TLS"):
            desk.call(method, **params)
    assert desk.config == before
    assert not list(desk.path.parent.glob("*.keys/*"))


def test_what_was_set_for_another_bitstream_stays_and_waits(desk, file):
    desk.call("host_set", nqn=NQN, host=HOST, psk={"key_file": file})
    desk.call("listener_set", nqn=NQN, listener={}, require_tls=True)
    desk.bridge.build.tls = False
    desk.map("ssd1", OTHER)
    assert "has no TLS" in ctl(desk, "host", "list")
    assert "waiting: the card's bitstream has no TLS" in ctl(desk, "listener", "list")
    served = desk.bridge._without_idle_listeners(desk.config).subsystem(NQN)
    assert [each.transport for each in served.listeners] == ["roce"]
    assert served.needs_tls(HOST, served.listeners[0])


@pytest.mark.parametrize("released", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_released_configuration_asks_for_no_tls(released):
    config = storage.load(released)
    assert config.tls == Tls()
    assert not any(x.tls_only or any(host.psk for host in x.hosts) for x in config.subsystems)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_from_an_editor_is_read(tmp_path, encoding):
    (path := tmp_path / "key").write_text(f"\r\n {KEY} \r\n", encoding)
    assert keys.read_as(keys.ConfiguredPsk, str(path)).value == keys.ConfiguredPsk.parse(KEY).value
