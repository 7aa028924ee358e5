"""A claim's whole life under a real control plane, provisioner and resizer, with our manifests.

The test stands in for the attacher, the registrar and the kubelet.
"""

import base64
from contextlib import closing

import pytest
import yaml

from rtl_sources import ROOT
from support.csi import DRIVER, MIB, SECRET, ZONE, Fleet, Node, capability
from support.kubernetes import ControlPlane

pytestmark = pytest.mark.soak

DEPLOY, NAMESPACE = ROOT / "sw/csi/deploy", "nvbridge-csi"
STORAGE = "/apis/storage.k8s.io/v1"
STAGING, TARGET = "/kubelet/staging", "/kubelet/pod"


@pytest.fixture
def fleet():
    with Fleet(east="32M", west="64M") as fleet:
        yield fleet


@pytest.fixture
def node(fleet):
    with closing(Node(fleet)) as node:
        node.start()
        yield node


@pytest.fixture
def cluster(fleet, node, tmp_path):
    with ControlPlane(tmp_path) as cluster:
        for name in yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())["resources"]:
            for item in yaml.safe_load_all((DEPLOY / name).read_text()):
                cluster.create(item)
        cluster.create(thing("Secret", "dhchap", NAMESPACE, stringData=SECRET))
        register(cluster, node)
        start_sidecars(cluster, fleet)
        yield cluster


def thing(kind, name, namespace=None, version="v1", **fields):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def register(cluster, node):
    """As the kubelet does, when the registrar tells it of the plugin."""
    info = node.call("NodeGetInfo")
    zone = info["accessible_topology"]["segments"]
    item = thing("Node", node.NAME, status={"allocatable": {"pods": "10"}})
    item["metadata"]["labels"] = {"kubernetes.io/os": "linux", **zone}
    item["metadata"]["annotations"] = {
        "volumes.kubernetes.io/controller-managed-attach-detach": "true"
    }
    cluster.create(item)
    driver = {"name": DRIVER, "nodeID": info["node_id"], "topologyKeys": list(zone)}
    cluster.create(
        thing("CSINode", node.NAME, None, "storage.k8s.io/v1", spec={"drivers": [driver]})
    )


def start_sidecars(cluster, fleet):
    """They get the arguments and the service account of the pod that our Deployment has made."""
    home = f"/api/v1/namespaces/{NAMESPACE}"
    pods = f"{home}/pods?labelSelector=app.kubernetes.io/name%3Dnvbridge-csi-controller"
    (pod,) = cluster.until(lambda: cluster.items(pods))
    account = f"{home}/serviceaccounts/{pod['spec']['serviceAccountName']}"
    token = cluster.request("POST", f"{account}/token", {"spec": {}})["status"]["token"]
    containers = {each["image"]: each for each in pod["spec"]["containers"]}
    for name in ("csi-provisioner", "csi-resizer"):
        cluster.run(
            *(name, *containers[name]["args"], f"--csi-address={fleet.socket}"),
            f"--kubeconfig={cluster.kubeconfig(name, token)}",
            f"--leader-election-namespace={NAMESPACE}",
            NAMESPACE=NAMESPACE,
            POD_NAME=pod["metadata"]["name"],
        )


def secret(cluster, reference):
    path = "/api/v1/namespaces/{namespace}/secrets/{name}".format_map(reference)
    return {key: base64.b64decode(x).decode() for key, x in cluster.get(path)["data"].items()}


class Pod:
    """A pod that uses the claim db, and what the attacher and the kubelet would do for it."""

    def __init__(self, cluster, fleet, node):
        self._cluster, self._fleet, self._node = cluster, fleet, node
        spec = {
            "containers": [{"name": "db", "image": "never-pulled"}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "db"}}],
        }
        self._path = cluster.until(lambda: cluster.create(thing("Pod", "db", "default", spec=spec)))
        self._attach()
        asked = {"volume_id": self.volume, "staging_target_path": STAGING}
        asked |= {"volume_capability": self._capability, "publish_context": self._context}
        keys = secret(cluster, self._source["nodeStageSecretRef"])
        node.call("NodeStageVolume", **asked, secrets=keys)
        node.call("NodePublishVolume", **asked, target_path=TARGET)

    def _attach(self):
        cluster = self._cluster
        (attachment,) = cluster.until(lambda: cluster.items(f"{STORAGE}/volumeattachments"))
        spec, name = attachment["spec"], attachment["metadata"]["name"]
        volume = cluster.get(f"/api/v1/persistentvolumes/{spec['source']['persistentVolumeName']}")
        (driver,) = cluster.get(f"{STORAGE}/csinodes/{spec['nodeName']}")["spec"]["drivers"]
        self._source = source = volume["spec"]["csi"]
        self.volume, self._capability = source["volumeHandle"], capability(source["fsType"])
        self._who = {"volume_id": self.volume, "node_id": driver["nodeID"]}
        self._context = self._fleet.call(
            "ControllerPublishVolume",
            **self._who,
            volume_capability=self._capability,
            volume_context=source["volumeAttributes"],
            secrets=secret(cluster, source["controllerPublishSecretRef"]),
        )["publish_context"]
        status = {"attached": True, "attachmentMetadata": self._context}
        cluster.request("PATCH", f"{STORAGE}/volumeattachments/{name}/status", {"status": status})
        node = f"/api/v1/nodes/{spec['nodeName']}"
        cluster.until(lambda: cluster.get(node)["status"]["volumesAttached"])

    def delete(self):
        self._node.call("NodeUnpublishVolume", volume_id=self.volume, target_path=TARGET)
        self._node.call("NodeUnstageVolume", volume_id=self.volume, staging_target_path=STAGING)
        self._cluster.request("DELETE", f"{self._path}?gracePeriodSeconds=0")
        self._cluster.until(lambda: not self._cluster.items(f"{STORAGE}/volumeattachments"))
        self._fleet.call("ControllerUnpublishVolume", **self._who)


def documented(kind):
    """Return the manual's example of an object."""
    manual = (ROOT / "docs/using/kubernetes.md").read_text()
    blocks = (each.partition("```")[0] for each in manual.split("```yaml\n")[1:])
    return next(x for each in blocks for x in yaml.safe_load_all(each) if x["kind"] == kind)


def test_a_claim_is_placed_written_grown_read_back_and_deleted(cluster, fleet, node):
    def size():
        usage = node.call("NodeGetVolumeStats", volume_id=pod.volume, volume_path=TARGET)["usage"]
        return int(usage[0]["total"])

    def advertised():
        rooms = cluster.items(f"{STORAGE}/csistoragecapacities")
        return [x for x in rooms if x["storageClassName"] == "limited" and x["capacity"]]

    cluster.create(documented("StorageClass"))
    (room,) = cluster.until(advertised)
    assert (room["capacity"], room["maximumVolumeSize"]) == ("192Mi", "64Mi")
    assert room["nodeTopology"] == {"matchLabels": {ZONE: "rack1"}}
    wanted = documented("PersistentVolumeClaim")
    wanted["metadata"]["namespace"] = "default"
    wanted["spec"]["resources"]["requests"]["storage"] = "16Mi"
    claim = cluster.create(wanted)

    pod = Pod(cluster, fleet, node)
    assert cluster.get(claim)["status"]["phase"] == "Bound"
    assert fleet.bridges["east"].call("volume_list") == []
    (volume,) = fleet.bridges["west"].call("volume_list")
    assert [volume[x] for x in ("size", "iops", "bandwidth")] == [16 * MIB, 20_000, 500 * MIB]
    assert {each["authenticated"] for each in fleet.listing("connection_list")} == {True}
    digest = node.run(f"head -c {MIB} /dev/urandom | tee {TARGET}/data | sha256sum; sync")[:64]
    assert 10 * MIB < size() <= 16 * MIB

    cluster.request("PATCH", claim, {"spec": {"resources": {"requests": {"storage": "40Mi"}}}})
    cluster.until(
        lambda: cluster.get(claim)["status"]["conditions"][-1]["type"] == "FileSystemResizePending"
    )
    assert fleet.on_bridge(pod.volume)["size"] == 40 * MIB
    asked = {"volume_path": TARGET, "capacity_range": {"required_bytes": 40 * MIB}}
    node.call("NodeExpandVolume", volume_id=pod.volume, **asked)
    assert 32 * MIB < size() <= 40 * MIB

    pod.delete()
    assert node.paths() == fleet.listing("subsystem_list") == fleet.key_files() == []
    pod = Pod(cluster, fleet, node)
    assert node.run(f"sha256sum {TARGET}/data")[:64] == digest
    assert size() > 32 * MIB
    pod.delete()

    cluster.request("DELETE", claim)
    cluster.until(lambda: not cluster.items("/api/v1/persistentvolumes"))
    assert fleet.listing("volume_list") == []
    for name in ("csi-provisioner", "csi-resizer"):
        assert "forbidden" not in (cluster.folder / f"{name}.log").read_text()
