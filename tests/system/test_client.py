"""The Python client and the JSON Schema, against a running daemon."""

import json
import os
import re
import signal

import fastjsonschema
import pytest

from nvbridge.api.client import Client
from nvbridge.api.methods import METHODS
from nvbridge.base.errors import InvalidError, NotFoundError
from nvbridge_tools.sim.simulation import Simulation
from rtl_sources import ROOT
from support.bridge import SUBSYSTEM, Bridge
from support.host import Controller
from support.nvme import HOST

SCHEMA = json.loads((ROOT / "docs/reference/api.schema.json").read_text())


class CheckedClient(Client):
    """Holds every request and result against the schema."""

    def call(self, method, /, **params):
        result = super().call(method, **params)
        parts = SCHEMA["methods"][method]
        answer = parts["dry_run_result" if params.get("dry_run") else "result"]
        for part, value in (parts["params"], params), (answer, result):
            fastjsonschema.validate(part | {"$defs": SCHEMA["$defs"]}, value, use_default=False)
        return result


@pytest.fixture(scope="module")
def bridge():
    with Bridge("--ssds", 1, "--ssd-size", "16M", "--ssd-model", "instant") as bridge:
        yield bridge


def test_the_manuals_example_runs_twice(bridge, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/using/api.md").read_text(), re.S)
    for _ in range(2):
        exec(example.replace("/run", str(bridge.folder)), {})
    (volume,) = bridge.call("volume_list")
    assert capsys.readouterr().out == f"1 {volume['uuid']}\n()\n" * 2
    bridge.start_afresh()


def test_the_daemon_has_each_method_and_keeps_to_the_schema(bridge):
    client = CheckedClient(bridge.folder / "bridged.sock")
    assert client.metrics_show() is None
    assert set(METHODS) <= set(bridge.call("rpc_get_methods"))
    assert not client.map.dry_run(device="ssd0", nqn=SUBSYSTEM, hosts=[HOST]).cuts_off
    assert client.map(device="ssd0", nqn=SUBSYSTEM, hosts=[HOST]).hosts == (HOST,)
    Controller(bridge.nic(), SUBSYSTEM)
    for name in METHODS:
        if name.endswith(("_list", "stats", "_get", "_history", "_rescan")):
            getattr(client, name)(**{"ssd": "ssd0"} if name == "ssd_firmware_list" else {})
    assert client.ssd_self_test(ssd="ssd0").id == client.ssd_progress()[0].id
    assert client.ssd_show(ssd="ssd0").serial == client.ssd_smart(ssd="ssd0").serial
    assert client.profile(seconds=0.01).simulated
    assert "dhchap" not in client.call("host_list")[0]
    assert client.config_undo().cuts_off
    with pytest.raises(NotFoundError):
        client.subsystem_list(nqn=SUBSYSTEM)
    with pytest.raises(InvalidError, match="colour"):
        client.ssd_list(colour="red")
    with pytest.raises(TypeError, match=r"call port_set\.dry_run"):
        client.port_set(port=0, dry_run=True)


def test_a_second_signal_does_not_cut_the_shutdown_short(bridge):
    bridge.ctl("sim", "fault", "--dir", bridge.folder, "stall", "ssd0")  # The run cannot end yet.
    bridge.call("perf_start", runtime=30)
    daemon = bridge.daemon_pid()
    os.kill(daemon, signal.SIGTERM)
    bridge.settles(lambda: "ends early" in bridge.log())
    os.kill(daemon, signal.SIGTERM)
    bridge.ctl("sim", "fault", "--dir", bridge.folder, "clear", "ssd0")
    bridge.settles(lambda: "INFO stopped" in bridge.log())
    assert not (bridge.folder / "bridged.sock").exists()
    bridge.settles(lambda: not Simulation(bridge.folder).daemon.pid())
    bridge.up()
