"""`--version`, `support-bundle` and `capture`."""

import json
import stat
import subprocess
import tarfile
import tomllib
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scapy.layers.inet import TCP
from scapy.layers.l2 import Ether  # noqa: F401 - Lets scapy read the link type.
from scapy.utils import rdpcap

from rtl_sources import ROOT
from support import dhchap, host, nvme
from support.bridge import BRIDGECTL, SUBSYSTEM
from support.forked import bridgectl
from support.nvme import HOST

RELEASE = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
KEY, CTRL_KEY, DATA = dhchap.key(1), dhchap.key(2), b"a tenant's data!" * 256


def unpacked(path):
    with tarfile.open(path) as archive:
        return {Path(each.name).stem: archive.extractfile(each).read() for each in archive}


def test_both_programs_tell_their_release():
    daemon = subprocess.check_output([BRIDGECTL.with_name("bridged"), "--version"], text=True)
    assert daemon == bridgectl("--version").stdout == f"nvmeof-bridge {RELEASE}\n"


def test_a_bundle_has_the_state_but_no_key_and_no_data(bridge, nic, tmp_path):
    bridge.map(hosts=[HOST])
    files = {
        "key_file": dhchap.key_file(tmp_path / "host.key", KEY),
        "ctrl_key_file": dhchap.key_file(tmp_path / "ctrl.key", CTRL_KEY),
    }
    bridge.call("host_set", nqn=SUBSYSTEM, host=HOST, dhchap=files)
    controller = host.Controller(nic, SUBSYSTEM, keys=(KEY, CTRL_KEY))
    io = controller.io_queue()
    io.ok(nvme.write(0, DATA))
    assert io.ok(nvme.read(0, len(DATA))).data == DATA
    bridge.call("subsystem_set", nqn=SUBSYSTEM, model=KEY[:40])
    bridge.ctl("support-bundle", file := tmp_path / "bundle.tar.gz")
    parts = unpacked(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert set(json.loads(parts["missing"])) <= {"doctor"}
    assert json.loads(parts["version"]) == RELEASE
    assert json.loads(parts["host_list"])[0]["dhchap"]["key_file"] == files["key_file"]
    assert b"authenticated to" in parts["event_list"]
    assert "ssd_smart-2" in parts
    everything = b"".join(parts.values())
    for secret in (DATA, *(b64decode(each.split(":")[2]) for each in (KEY, CTRL_KEY))):
        for form in (secret[:15], secret[:15].hex().encode(), b64encode(secret[:15])):
            assert form not in everything


def test_a_bundle_without_a_daemon_says_what_it_lacks(tmp_path):
    done = bridgectl("--socket", tmp_path / "none", "support-bundle", file := tmp_path / "b.tar.gz")
    assert "cannot reach the daemon" in done.stderr
    assert b"cannot reach the daemon" in unpacked(file)["missing"]


@pytest.mark.parametrize(("options", "kept"), [((), 0), (("--payload",), 128)])
def test_a_capture_shows_a_connection_being_opened(bridge, nic, tmp_path, options, kept):
    bridge.map()
    file = tmp_path / "daemon.pcap"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bridge.ctl, "capture", file, "--port", 0, "--seconds", 2, *options)
        bridge.settles(file.exists)
        host.Controller(nic, SUBSYSTEM)
        assert "0 dropped" in running.result().stderr
    segments = [each for each in rdpcap(str(file)) if TCP in each]
    opening = [each for each in segments if each[TCP].flags.S]
    assert [str(each[TCP].flags) for each in opening[:2]] == ["S", "SA"]
    icreq = next(each for each in segments if each.wirelen > 128)
    assert len(icreq[TCP].payload) == kept
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_capture_of_no_port_writes_nothing(bridge, tmp_path):
    done = bridge.ctl("capture", tmp_path / "x.pcap", "--port", 2, check=False)
    assert "there is no port 2" in done.stderr
    assert not (tmp_path / "x.pcap").exists()
