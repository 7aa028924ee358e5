"""A bitstream without TLS, and a configuration that was made for one with it."""

import json

import pytest

from support import host, nvme, tls
from support.bridge import SUBSYSTEM
from support.nvme import HOST

KEY, OTHER_HOST = tls.key(1), f"{HOST}2"


def test_a_setting_of_tls_is_refused(bridge, tmp_path):
    bridge.map(hosts=[HOST])
    for words in (
        ("host", "set", SUBSYSTEM, HOST, "--psk-file", tls.key_file(tmp_path, KEY)),
        ("listener", "set", SUBSYSTEM, "--require-tls"),
        ("tls", "set", "--strict-key-limit"),
    ):
        done = bridge.ctl(*words, check=False)
        assert done.returncode and "bitstream has no TLS" in done.stderr
    assert "has no TLS" in bridge.ctl("tls", "show").stdout


def test_a_stored_key_opens_and_its_host_is_not_served(bridge, tmp_path):
    bridge.map(hosts=[HOST, OTHER_HOST])
    bridge.down()
    stored = json.loads((path := bridge.folder / "config.json").read_text())
    stored["subsystems"][0]["hosts"][0]["psk"] = {"key_file": tls.key_file(tmp_path, KEY)}
    path.write_text(json.dumps(stored))
    bridge.up()
    assert "has no TLS" in bridge.listing("host")[0]["psk"]["problem"]
    nic = bridge.nic()
    assert host.Queue(nic).run(nvme.connect(SUBSYSTEM)).status == nvme.CONNECT_HOST
    with pytest.raises(ConnectionResetError):
        tls.controller(nic, KEY, SUBSYSTEM)
    host.Controller(nic, SUBSYSTEM, OTHER_HOST).io_queue().ok(nvme.read(0, 512))
    assert bridge.call("stats")["drops"]["tls"] == {"plain_text": 1}
    assert "it asks for TLS" in bridge.log()
