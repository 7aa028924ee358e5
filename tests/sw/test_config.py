"""The configuration file, and what map, unmap and port set do to it."""

import json
import os
from random import Random

import pytest
from pydantic import ValidationError

from fakes import MIB, NQN, disk, mapped, with_port
from nvbridge.base.errors import BridgeError
from nvbridge.config import edits, model, storage
from nvbridge.config.disks import Disks
from nvbridge.config.model import Config
from nvbridge.config.ports import PortRequest

ALICE, BOB = "nqn.2025-01.org.example:alice", "nqn.2025-01.org.example:bob"


def unmapped(before, serial, **request):
    request = edits.UnmapRequest(device=serial, **request)
    return edits.unmap(before, request, Disks([disk(serial)]))


def test_a_saved_file_loads_the_same_and_names_the_ssd_by_serial(tmp_path):
    path = tmp_path / "config.json"
    saved = with_port(mapped(hosts=[ALICE]), ips=["192.0.2.1/24"], vlan=7, gateway="192.0.2.254")
    storage.save(saved, path)
    assert storage.load(path) == saved
    stored = json.loads(path.read_text())
    assert stored["version"] == 2
    assert stored["volumes"][0]["device"] == {"kind": "ssd", "serial": "A"}


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "config.json"
    storage.save(Config(), path)

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(BridgeError, match="No space left"):
        storage.save(mapped(), path)
    assert storage.load(path) == Config()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 3}', "version"),
        ('{"colour": 1}', "colour"),
        ('{\n"ports": [,', "line 2"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "config.json"
    path.write_text(text)
    with pytest.raises(BridgeError, match=cause):
        storage.load(path)


def test_a_link_is_saved_through_and_stays(tmp_path):
    link, target = tmp_path / "link", tmp_path / "config.json"
    link.symlink_to(target)
    with pytest.raises(BridgeError, match=f"links to {target}, which is missing"):
        storage.load(link)
    storage.save(mapped(), link)
    assert link.is_symlink()
    assert storage.load(target) == mapped()


def test_a_missing_folder_is_named(tmp_path):
    path = tmp_path / "unmounted" / "config.json"
    with pytest.raises(BridgeError, match="unmounted, the folder of"), storage.locked(path):
        pass


def test_each_host_sees_only_its_own_namespaces():
    both = mapped(mapped(hosts=[ALICE]), disk("B"), hosts=[BOB]).subsystem(NQN)
    assert [ns.nsid for ns in both.namespaces_of(ALICE)] == [1]
    assert [ns.nsid for ns in both.namespaces_of(BOB)] == [2]
    assert not both.admits("nqn.2025-01.org.example:eve")


def test_an_open_namespace_does_not_open_the_others():
    mixed = mapped(mapped(hosts=[ALICE]), disk("B"))
    assert [ns.nsid for ns in mixed.subsystem(NQN).namespaces_of(BOB)] == [2]
    assert not unmapped(mixed, "B").subsystem(NQN).admits(BOB)


def test_mapping_again_adds_a_host_and_keeps_the_identifiers():
    first = mapped(hosts=[ALICE])
    (before,) = first.subsystem(NQN).namespaces
    (after,) = mapped(first, hosts=[BOB]).subsystem(NQN).namespaces
    assert after == before.replace(hosts=[ALICE, BOB])


def test_adjacent_slices_are_taken_and_overlapping_ones_are_not():
    two = mapped(mapped(size=MIB), offset=MIB, size=MIB)
    first, second = two.volumes
    assert len({first.uuid.hex, first.nguid, second.uuid.hex, second.nguid}) == 4
    with pytest.raises(BridgeError, match=f"overlap namespace 2 of {NQN}"):
        mapped(two, nqn=NQN + "2", offset=2 * MIB - 512)
    with pytest.raises(ValidationError, match=f"overlap namespace 1 of {NQN}"):
        two.with_volume(second.replace(offset=MIB - 512))


def test_a_shared_namespace_is_overlapped_only_on_request():
    shared = mapped(shared=True)
    with pytest.raises(BridgeError, match="`shared` would open"):
        mapped(shared, nqn=NQN + "2")
    request = edits.NamespaceRequest(device="ssdA", nqn=NQN, size=MIB)
    with pytest.raises(BridgeError, match="`shared` would open"):
        edits.add_namespace(shared, request, Disks([disk()]), Random(1))
    assert len(mapped(shared, nqn=NQN + "2", shared=True).subsystems) == 2


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"any_host": False}, "in `hosts`"),
        ({"any_host": True, "hosts": [ALICE]}, "not both"),
        ({"offset": 64 * MIB}, "passes the end"),
        ({"offset": MIB, "size": 64 * MIB}, "passes the end"),
        ({"offset": 100, "size": 512}, "multiples of 512"),
        ({"size": 0}, "greater than 0"),
        ({"nqn": "disk"}, "not an NQN"),
        ({"nqn": NQN + "x" * 200}, "at most 223"),
        ({"nqn": "nqn.2014-08.org.nvmexpress.discovery"}, "reserved"),
        ({"hosts": [ALICE + "\x1b[2J"]}, "not an NQN"),
    ],
)
def test_a_bad_map_names_its_cause(request_, cause):
    with pytest.raises((BridgeError, ValidationError), match=cause):
        mapped(**request_)


def test_a_subsystem_goes_with_its_last_namespace():
    two = mapped(mapped(size=MIB), offset=MIB)
    one = unmapped(two, "A", nsid=1)
    assert [ns.nsid for ns in one.subsystem(NQN).namespaces] == [2]
    assert unmapped(one, "A") == Config(volumes=two.volumes)
    with pytest.raises(BridgeError, match="B is not mapped"):
        unmapped(two, "B")


def test_port_set_keeps_what_it_is_not_told():
    first = with_port(ips=["192.0.2.1/24"], vlan=7, gateway="192.0.2.254")
    first = with_port(first, pause="pfc", dscp=26, priority=3, read_depth=8)
    assert with_port(first, dscp=0).port(0) == first.port(0).replace(dscp=0)
    assert with_port(first, mtu=9000).port(0) == first.port(0).replace(mtu=9000)
    (address,) = with_port(first, vlan=0, gateway="0.0.0.0").port(0).addresses
    assert (address.vlan, address.gateway) == (None, None)


def test_port_set_keeps_each_address_on_its_own_vlan_and_gateway():
    addresses = [
        {"ip": "192.0.2.1/24", "vlan": 7, "gateway": "192.0.2.254"},
        {"ip": "192.0.2.11/24"},
        {"ip": "198.51.100.1/24", "vlan": 8, "gateway": "198.51.100.254"},
    ]
    first = Config(ports=[with_port().port(0).replace(addresses=addresses)])

    def after(**request):
        port = with_port(first, **request).port(0)
        return [(each.vlan, each.gateway and each.gateway.packed[3]) for each in port.addresses]

    assert after(mtu=9000) == [(7, 254), (None, None), (8, 254)]
    assert after(gateway="198.51.100.9") == [(7, 254), (None, None), (8, 9)]
    assert after(vlan=9) == [(9, 254), (9, None), (9, 254)]
    assert after(ips=["198.51.100.2/24", "192.0.2.11/25"]) == [(8, 254), (None, None)]
    assert after(ips=["203.0.113.1/24"]) == [(7, None)]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"ips": ["192.0.2.1"]}, "prefix length"),
        ({"ips": ["192.0.2.255/24"]}, "not a host's address"),
        ({"ips": ["192.0.2.1/24", "192.0.2.1/25"]}, "twice"),
        ({"ips": ["192.0.2.1/24"], "gateway": "198.51.100.1"}, "outside"),
        ({"ips": ["192.0.2.1/24"], "vlan": 4095}, "4094"),
        ({"vlan": 5}, "no address"),
        ({"mtu": 9300}, "9194"),
        ({"pause": "always"}, "'off', 'global' or 'pfc'"),
        ({"dscp": 64}, "63"),
        ({"priority": 8}, "7"),
        ({"read_depth": 0}, "greater than or equal to 1"),
    ],
)
def test_a_bad_port_setting_names_its_cause(request_, cause):
    with pytest.raises((BridgeError, ValidationError), match=cause):
        with_port(**request_)


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (model.Address, {"ip": True}),
        (model.Address, {"ip": "0.0.0.2/24", "gateway": True}),
        (model.Listener, {"address": False}),
        (model.Referral, {"address": True}),
        (model.Metrics, {"address": True}),
        (PortRequest, {"port": 0, "ips": [True]}),
        (PortRequest, {"port": 0, "gateway": True}),
    ],
)
def test_true_and_false_are_no_addresses(model, fields):
    with pytest.raises(ValidationError, match="e is not an IP address"):
        model.model_validate(fields)
