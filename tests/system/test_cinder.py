"""OpenStack's own SPDK driver, with the manual's settings, over HTTPS."""

import re
import subprocess
import sys

import pytest

from rtl_sources import ROOT
from support import nvme
from support.bridge import BRIDGECTL, Bridge
from support.host import Controller
from support.remote import PASSWORD, certificate, free_port, private

CINDER, GIB = "cinder==29.0.0", 1 << 30

pytestmark = pytest.mark.soak


@pytest.fixture
def python():
    """Cinder has too many dependencies for `make setup`."""
    uv, folder = BRIDGECTL.with_name("uv"), ROOT / "build/cinder"
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", folder, CINDER], check=True)
    return folder / "bin/python"


def test_cinder_creates_exports_extends_and_deletes_a_volume(python, tmp_path, monkeypatch):
    def step(name):
        print(name, file=cinder.stdin, flush=True)
        answer = cinder.stdout.readline()
        assert answer, f"Cinder failed to {name}"
        return answer.strip()

    port, (cert, key) = free_port(), certificate(tmp_path)
    monkeypatch.setenv("BRIDGED_LISTEN", f"https://127.0.0.1:{port}")
    monkeypatch.setenv("BRIDGED_CREDENTIALS", str(private(tmp_path / "u", f"cinder:{PASSWORD}")))
    monkeypatch.setenv("BRIDGED_TLS_CERT", str(cert))
    monkeypatch.setenv("BRIDGED_TLS_KEY", str(key))
    (text,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/using/migrating.md").read_text(), re.S)
    for shown, real in {"198.51.100.10": "127.0.0.1", "8420": port, "PASSWORD": PASSWORD}.items():
        text = text.replace(shown, str(real))
    settings = private(tmp_path / "cinder.conf", f"[bridge]\n{text}")
    command = [python, "-I", ROOT / "tests/support/cinder_driver.py", settings]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        Bridge("--ssds", 1, "--ssd-size", "3G") as bridge,
        subprocess.Popen(command, env={"REQUESTS_CA_BUNDLE": str(cert)}, **pipes) as cinder,
    ):
        bridge.call("ssd_claim", ssd="ssd0")
        assert step("free") == "3.0"
        step("create")
        assert step("free") == "2.0"
        assert step("export") == "192.0.2.1:4420 tcp nqn.2025-01.org.example:cnode1 10"
        bridge.settles(lambda: not bridge.call("erasure_list"))
        io = Controller(bridge.nic(), "nqn.2025-01.org.example:cnode1").io_queue()
        io.ok(nvme.write(0, b"x" * 512, nsid=10))
        step("extend")
        bridge.settles(lambda: not bridge.call("erasure_list"))
        assert io.ok(nvme.read(2 * GIB // 512 - 1, 512, nsid=10)).data == bytes(512)
        assert io.ok(nvme.read(0, 512, nsid=10)).data == b"x" * 512
        step("unexport")
        step("delete")
        assert bridge.call("subsystem_list") == bridge.call("volume_list") == []
        assert step("free") == "3.0"
