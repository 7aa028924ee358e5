"""Kubernetes' own suite for CSI drivers. It runs in the guest, beside the node plugin."""

import json
import re
import shlex
import sys
from contextlib import closing

import pytest

from support import uplink
from support.csi import MIB, SECRET, Fleet, Node, running

pytestmark = pytest.mark.soak

UPLINK, GUEST, PORT = "203.0.113.129", "203.0.113.130/25", 9000
PASSES = 58  # The others are for snapshots, clones, attribute classes and health.


@pytest.fixture(scope="module")
def fleet():
    with Fleet(east="1100M", west="64M") as fleet:
        yield fleet


@pytest.fixture(scope="module")
def node(fleet):
    cable = fleet.folder / "uplink.sock"
    command = sys.executable, "-I", uplink.__file__, cable, fleet.socket, f"{UPLINK}/25", PORT
    with running(fleet.folder / "uplink.log", "unshare", "--map-root-user", "--net", *command):
        fleet.bridges["east"].settles(cable.exists)
        with closing(Node(fleet, ["csi-sanity"], {GUEST: cable})) as node:
            node.start()
            yield node


@pytest.mark.parametrize("access", ["mount", "block"])
def test_csi_sanity_passes(fleet, node, access):
    secrets = dict.fromkeys(("ControllerPublishVolumeSecret", "NodeStageVolumeSecret"), SECRET)
    report = node.run(
        f"""echo {shlex.quote(json.dumps(secrets))} >/tmp/secrets.yaml
        csi-sanity --ginkgo.no-color --ginkgo.seed=1 --csi.secrets=/tmp/secrets.yaml \
          --csi.endpoint=unix://{node.SOCKET} --csi.controllerendpoint={UPLINK}:{PORT} \
          --csi.testvolumeaccesstype={access} \
          --csi.testvolumesize={8 * MIB} --csi.testvolumeexpandsize={12 * MIB}"""
    )
    print(report[-2000:])
    assert re.search(rf"SUCCESS! -- {PASSES} Passed \| 0 Failed", report)
    assert fleet.listing("volume_list") == fleet.listing("subsystem_list") == []
    assert fleet.key_files() == node.paths() == []
