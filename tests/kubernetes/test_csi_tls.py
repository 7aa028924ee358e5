"""The CSI driver with a key for TLS in its secret. Only bridge east has TLS."""

from contextlib import closing

import pytest

from support import tls
from support.csi import SECRET, Fleet, Node, capability, refused

pytestmark = pytest.mark.soak

PSK = {"psk": tls.key(1)}


@pytest.fixture(scope="module")
def fleet():
    with Fleet(with_tls=["east"], east="16M", west="16M") as fleet:
        yield fleet


@pytest.fixture(scope="module")
def node(fleet):
    with closing(Node(fleet)) as node:
        node.start()
        yield node


def test_a_volume_is_not_published_where_it_would_be_in_the_clear(fleet):
    east, west = (fleet.create(x, 1, parameters={"bridges": x}) for x in ("east", "west"))
    with refused("has no TLS"):
        fleet.publish(west, "a", secrets=SECRET | PSK)
    with refused("InvalidArgument.*use tcp"):
        fleet.publish(east, "a", secrets=SECRET | PSK, volume_context={"transport": "roce"})
    assert fleet.listing("subsystem_list") == fleet.key_files() == []


@pytest.mark.parametrize("secrets", [PSK, SECRET | PSK], ids=["alone", "both"])
def test_a_node_stages_a_volume_with_tls_and_then_forgets_the_key(fleet, node, secrets):
    volume = fleet.create(f"with-{len(secrets)}", 1, "block", parameters={"bridges": "east"})
    context = fleet.publish(volume, node.NAME, secrets=secrets)
    where = {"volume_id": volume, "staging_target_path": "/staging"}
    node.run("mkdir -p /staging")
    asked = {"volume_capability": capability("block"), "publish_context": context}
    node.call("NodeStageVolume", **where, **asked, secrets=secrets)
    node.run("dd if=/staging/device of=/dev/null count=8 iflag=direct")
    shown = {(x["port"], x["cipher"], x["authenticated"]) for x in fleet.listing("connection_list")}
    assert shown == {(port, tls.AES_128, "key" in secrets) for port in (0, 1)}
    assert node.run("keyctl list %:.nvme").count("NVMe1R01") == 1
    node.call("NodeUnstageVolume", **where)
    assert "NVMe1R01" not in node.run("keyctl list %:.nvme")
    assert "NVMeTLSkey" not in node.run("cat /run/node.log")
    fleet.unpublish(volume, node.NAME)
    assert fleet.key_files() == []
