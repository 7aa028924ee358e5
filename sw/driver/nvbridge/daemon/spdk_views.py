"""SPDK's methods that only look, with results in SPDK's shapes."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from ..base.errors import NotFoundError
from ..base.version import release
from ..compat.settings import Settings, transport_of
from ..compat.spdk import lvols, params
from ..compat.spdk.target import as_listed, find_bdev
from ..config.addresses import ANY_IPV4
from ..config.ana import state_at
from ..config.edits import find
from ..config.fields import MAX_QUEUE_DEPTH
from ..config.model import Bdev, Listener, Namespace, Referral, Subsystem
from ..config.volumes import SsdDevice, Volume
from ..ssd.device import Ssd
from ..wire.nvme import DISCOVERY_NQN, Oncs
from ..wire.nvme_tcp import DISCOVERY_SERVICE
from .store import ConfigStore

Json = dict[str, Any]

# SPDK has no name for iWARP, and "RDMA" would be read back as RoCEv2.
TRTYPES = {"tcp": "TCP", "roce": "RDMA", "iwarp": "IWARP"}


def pci_address(ssd: Ssd) -> str:
    """Return an SSD's place as SPDK writes one. In root mode the domain is the root port."""
    return f"{ssd.port.domain:04x}:{ssd.endpoint.location}"


def bdevs(store: ConfigStore, request: params.NameFilter) -> list[Json]:
    """A bdev whose SSD is missing is listed too, and supports nothing."""
    config = store.config
    if request.name is not None:
        volume = lvols.named(config, request.name)
        return [_lvol(store, volume) if volume else _bdev(store, find_bdev(config, request.name))]
    listing = [_bdev(store, each) for each in config.bdevs]
    for volume in lvols.volumes(config):
        listing.append(_lvol(store, volume))
        store.bridge.interleaving.pause()
    return listing


def lvstores(store: ConfigStore, request: params.StoreFilter) -> list[Json]:
    """A volume is one run of blocks, and clients ask whether one fits: the largest gap is free."""
    config, cluster = store.config, params.MEGABYTE
    return [
        {
            "uuid": lvols.store_uuid(disk.device),
            "name": str(disk.device),
            "base_bdev": disk.name,
            "total_data_clusters": disk.size // cluster,
            "free_clusters": max((x.size for x in disk.gaps(config.volumes)), default=0) // cluster,
            "block_size": disk.block_size,
            "cluster_size": cluster,
        }
        for disk in lvols.stores(config, store.bridge.disks(), request)
    ]


def keyring(store: ConfigStore, _: Settings) -> list[Json]:
    return [
        {
            "name": x.name,
            "module": "keyring_file",
            "removed": False,
            "probed": False,
            "path": x.path,
        }
        for x in store.config.keyring
    ]


def version(_store: ConfigStore, _: Settings) -> Json:
    """Clients choose their parameters by `fields`, so that is the SPDK whose methods these are."""
    fields = {"major": 26, "minor": 9, "patch": 0, "suffix": ""}
    return {"version": f"SPDK v26.09 methods of nvmeof-bridge {release()}", "fields": fields}


def controllers(store: ConfigStore, request: params.NameFilter) -> list[Json]:
    listing = []
    for bdev in store.config.bdevs:
        if bdev.controller and request.name in (None, bdev.controller):
            ssd = _ssd_of(store, bdev)
            paths = [{"state": "enabled", "trid": _pcie_trid(ssd)}] if ssd else []
            listing.append({"name": bdev.controller, "ctrlrs": paths})
    if request.name is not None and not listing:
        raise NotFoundError(f"there is no controller {request.name!r}")
    return listing


def transports(store: ConfigStore, request: params.TransportFilter) -> list[Json]:
    listing = [
        {
            "trtype": TRTYPES[each.transport],
            "max_queue_depth": each.max_queue_depth,
            "max_io_qpairs_per_ctrlr": each.max_io_queues,
            "in_capsule_data_size": each.in_capsule_bytes,
            "max_io_size": params.MAX_IO_BYTES,
            "max_aq_depth": MAX_QUEUE_DEPTH,
            "dif_insert_or_strip": False,
            **({"c2h_success": each.c2h_success} if each.transport == "tcp" else {}),
        }
        for each in store.config.transports
        if request.trtype is None or each.transport == transport_of(request.trtype)
    ]
    if request.trtype is not None and not listing:
        raise NotFoundError(f"transport {request.trtype} has not been created")
    return listing


def subsystems(store: ConfigStore, request: params.SubsystemFilter) -> list[Json]:
    discovery = {
        "nqn": DISCOVERY_NQN,
        "subtype": "Discovery",
        "listen_addresses": _addresses(_listeners_of(store, DISCOVERY_NQN)),
        "allow_any_host": True,
        "hosts": [],
    }
    if request.nqn is None:
        return [discovery, *(_subsystem(store, each) for each in store.config.subsystems)]
    if request.nqn == DISCOVERY_NQN:
        return [discovery]
    return [_subsystem(store, find(store.config, request.nqn))]


def listeners(store: ConfigStore, request: params.OfSubsystem) -> list[Json]:
    places = _listeners_of(store, request.nqn)
    if request.nqn == DISCOVERY_NQN:
        return [{"address": each} for each in _addresses(places)]
    # To SPDK, 0.0.0.0 on several ports is one listener. The first port speaks for it.
    firsts: dict[Listener, Listener] = {}
    for place in places:
        firsts.setdefault(as_listed(place).replace(port=0), place)
    subsystem = find(store.config, request.nqn)
    return [
        {"address": address_of(each), "ana_states": _ana_states(store, subsystem, each)}
        for each in firsts.values()
    ]


def connected(store: ConfigStore, request: params.OfSubsystem) -> list[Json]:
    if request.nqn != DISCOVERY_NQN:
        find(store.config, request.nqn)
    return [
        {
            "cntlid": each.cntlid,
            "hostnqn": each.identity.as_sent().hostnqn,
            "hostid": str(UUID(bytes=each.identity.hostid)),
            "num_io_qpairs": len(each.io_queues),
        }
        for each in store.bridge.associations.controllers.values()
        if each.identity.subnqn == request.nqn
    ]


def referrals(store: ConfigStore, _: params.OfTarget) -> list[Json]:
    return [
        {"address": address_of(each), "secure_channel": False, "subnqn": each.nqn}
        for each in store.config.referrals
    ]


def _ssd_of(store: ConfigStore, bdev: Bdev) -> Ssd | None:
    working = (ssd for ssd in store.bridge.ssds if not ssd.problem)
    device = store.config.volume_of(bdev).device
    return next((ssd for ssd in working if SsdDevice(serial=ssd.serial) == device), None)


def _pcie_trid(ssd: Ssd) -> Json:
    return {"trtype": "PCIe", "traddr": pci_address(ssd)}


def _lvol(store: ConfigStore, volume: Volume) -> Json:
    lvol = {
        "lvol_store_uuid": lvols.store_uuid(volume.device),
        "base_bdev": store.bridge.device_name(volume.device),
        **dict.fromkeys(("thin_provision", "snapshot", "clone", "esnap_clone"), False),
    }
    return _bdev(store, Bdev(name=volume.name, volume=volume.name, uuid=volume.uuid)) | {
        "aliases": lvols.aliases(volume),
        "product_name": "Logical Volume",
        "driver_specific": {"lvol": lvol},
    }


def _bdev(store: ConfigStore, bdev: Bdev) -> Json:
    volume = store.config.volume_of(bdev)
    abilities = store.bridge.namespaces.abilities_of(volume.device)
    optional = abilities.oncs if abilities else Oncs(0)
    specific: Json = {}
    if ssd := _ssd_of(store, bdev):
        data = {
            "model_number": ssd.model,
            "serial_number": ssd.serial,
            "firmware_revision": ssd.firmware,
        }
        path = {"pci_address": pci_address(ssd), "trid": _pcie_trid(ssd), "ctrlr_data": data}
        specific = {"nvme": [path]}
    return {
        "name": bdev.name,
        "aliases": [str(bdev.uuid)],
        "product_name": "NVMe disk" if isinstance(volume.device, SsdDevice) else "Null disk",
        "block_size": volume.block_size,
        "num_blocks": volume.blocks,
        "uuid": str(bdev.uuid),
        "assigned_rate_limits": {
            "rw_ios_per_sec": volume.iops or 0,
            "rw_mbytes_per_sec": (volume.bandwidth or 0) // params.MEGABYTE,
            "r_mbytes_per_sec": 0,
            "w_mbytes_per_sec": 0,
        },
        "claimed": store.config.mapping_of(volume.name) is not None,
        "zoned": False,
        "supported_io_types": {
            **dict.fromkeys(("read", "write", "flush"), abilities is not None),
            "unmap": Oncs.DATASET_MANAGEMENT in optional,
            "write_zeroes": Oncs.WRITE_ZEROES in optional,
            "compare": Oncs.COMPARE in optional,
            "compare_and_write": bool(ssd),
            **dict.fromkeys(("reset", "abort", "nvme_admin", "nvme_io"), False),
        },
        "driver_specific": specific,
    }


def _listeners_of(store: ConfigStore, nqn: str) -> tuple[Listener, ...]:
    if nqn != DISCOVERY_NQN:
        return find(store.config, nqn).listeners
    used = (each.transport for sub in store.config.subsystems for each in sub.listeners)
    names = dict.fromkeys(("tcp", "roce", *used))
    return tuple(Listener(transport=name, service=DISCOVERY_SERVICE) for name in names)


def address_of(place: Listener | Referral) -> Json:
    ip = place.address or ANY_IPV4
    return {
        "trtype": TRTYPES[place.transport],
        "adrfam": f"IPv{ip.version}",
        "traddr": str(ip),
        "trsvcid": str(place.service),
    }


def _addresses(places: tuple[Listener, ...]) -> list[Json]:
    return [
        address_of(x) for x in dict.fromkeys(as_listed(each).replace(port=0) for each in places)
    ]


def _max_namespaces(store: ConfigStore, subsystem: Subsystem) -> int:
    return min(subsystem.max_nsid, store.bridge.namespaces.capacity)


def _ana_states(store: ConfigStore, subsystem: Subsystem, listener: Listener) -> list[Json]:
    """SPDK lists a group for each possible NSID, and scripts index that list."""
    groups = {each.ana_group for each in subsystem.namespaces}
    groups.update(range(1, _max_namespaces(store, subsystem) + 1))
    config = store.config
    place = next(iter(config.places(listener)), listener)
    return [
        {"ana_group": x, "ana_state": state_at(config, subsystem, place, x).replace("-", "_")}
        for x in sorted(groups)
    ]


def _subsystem(store: ConfigStore, subsystem: Subsystem) -> Json:
    return {
        "nqn": subsystem.nqn,
        "subtype": "NVMe",
        "listen_addresses": _addresses(subsystem.listeners),
        "allow_any_host": subsystem.allow_any_host,
        "hosts": [{"nqn": host.nqn} for host in subsystem.hosts],
        "serial_number": subsystem.serial,
        "model_number": subsystem.model,
        "max_namespaces": _max_namespaces(store, subsystem),
        "min_cntlid": subsystem.min_cntlid,
        "max_cntlid": subsystem.max_cntlid,
        "namespaces": [_namespace(store, each) for each in subsystem.namespaces],
    }


def _namespace(store: ConfigStore, namespace: Namespace) -> Json:
    volume = store.config.volume_of(namespace)
    name = namespace.bdev or (
        store.bridge.device_name(volume.device) if volume.is_automatic else volume.name
    )
    return {
        "nsid": namespace.nsid,
        "bdev_name": name,
        "name": name,
        "nguid": volume.nguid.upper(),
        **({"eui64": volume.eui64.upper()} if volume.eui64 else {}),
        "uuid": str(volume.uuid),
        "anagrpid": namespace.ana_group,
    }


VIEWS: dict[str, tuple[type[Settings], Callable[[ConfigStore, Any], Any]]] = {
    "bdev_get_bdevs": (params.NameFilter, bdevs),
    "bdev_lvol_get_lvstores": (params.StoreFilter, lvstores),
    "keyring_get_keys": (Settings, keyring),
    "spdk_get_version": (Settings, version),
    "bdev_nvme_get_controllers": (params.NameFilter, controllers),
    "nvmf_get_transports": (params.TransportFilter, transports),
    "nvmf_get_subsystems": (params.SubsystemFilter, subsystems),
    "nvmf_subsystem_get_listeners": (params.OfSubsystem, listeners),
    "nvmf_subsystem_get_controllers": (params.OfSubsystem, connected),
    "nvmf_discovery_get_referrals": (params.OfTarget, referrals),
}
