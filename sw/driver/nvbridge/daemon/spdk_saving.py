"""What SPDK's save_config asks for: the calls that would make this configuration again.

Those cannot say all that the bridge can. A file that gave hosts more than they have is refused.
"""

from collections.abc import Iterator

from ..base.errors import BridgeError
from ..compat.spdk import lvols, params
from ..compat.spdk.target import parts_of
from ..config.credentials import Dhchap, Host
from ..config.disks import Disks
from ..config.model import Bdev, Config, Namespace, Subsystem
from ..config.volumes import NullDevice
from . import spdk_views
from .spdk_views import Json, address_of
from .store import ConfigStore

SECTIONS = [
    {"subsystem": "keyring", "depends_on": []},
    {"subsystem": "bdev", "depends_on": []},
    {"subsystem": "nvmf", "depends_on": ["bdev", "keyring"]},
]


def section(store: ConfigStore, request: params.OfSection) -> list[Json]:
    config = store.config
    if request.name == "keyring":
        return [_call("keyring_file_add_key", **dict(each)) for each in config.keyring]
    if request.name == "bdev":
        return list(_bdevs(config, store.bridge.disks()))
    limits = spdk_views.transports(store, params.TransportFilter())
    calls = [_call("nvmf_create_transport", **each) for each in limits]
    calls += [
        _call("nvmf_discovery_add_referral", address=address_of(each), subnqn=each.nqn)
        for each in config.referrals
    ]
    for subsystem in config.subsystems:
        calls += _subsystem(config, subsystem)
        store.bridge.interleaving.pause()
    return calls


def _call(method: str, /, **given: object) -> Json:
    return {"method": method, "params": {k: v for k, v in given.items() if v is not None}}


def _beyond_spdk(what: str) -> BridgeError:
    return BridgeError(f"SPDK's calls cannot describe {what}; use `config_get`, or bridgectl save")


def _bdevs(config: Config, disks: Disks) -> Iterator[Json]:
    for bdev in config.bdevs:
        volume = config.volume_of(bdev)
        if bdev.controller:
            where = {"trtype": "PCIe", "traddr": str(volume.device)}
            if (disk := disks.of(volume.device)) is None:
                raise _beyond_spdk(f"bdev {bdev.name} while its SSD is missing")
            if volume.offset or volume.size != disk.size:
                raise _beyond_spdk(f"bdev {bdev.name}, which is a slice")
            yield _call("bdev_nvme_attach_controller", name=bdev.controller, **where)
        elif not bdev.base:
            if not isinstance(volume.device, NullDevice):
                raise _beyond_spdk(f"bdev {bdev.name}, which an import made")
            shape = {"num_blocks": volume.blocks, "block_size": volume.block_size}
            yield _call("bdev_null_create", name=bdev.name, uuid=str(bdev.uuid), **shape)
        if parts := parts_of(config, bdev):
            yield _split(config, bdev, parts)
    named = {each.name: config.volume_of(each) for each in config.bdevs}
    for name, volume in (named | {each.name: each for each in lvols.volumes(config)}).items():
        if volume.iops or volume.bandwidth:
            rate = volume.bandwidth and volume.bandwidth // params.MEGABYTE
            yield _call(
                "bdev_set_qos_limit", name=name, rw_ios_per_sec=volume.iops, rw_mbytes_per_sec=rate
            )


def _split(config: Config, base: Bdev, parts: list[Bdev]) -> Json:
    """The call must give each part the blocks that it has now, and not its neighbour's."""
    whole, size = config.volume_of(base), config.volume_of(parts[0]).size
    step = 0 if isinstance(whole.device, NullDevice) else size
    made = {f"{base.name}p{n}": (whole.offset + n * step, size) for n in range(len(parts))}
    had = {x.name: (config.volume_of(x).offset, config.volume_of(x).size) for x in parts}
    megabytes, rest = divmod(size, params.MEGABYTE)
    is_even = size == whole.blocks // len(parts) * whole.block_size
    if made != had or (rest and not is_even):
        raise _beyond_spdk(f"the parts of {base.name}, which have been changed")
    shape = {"split_count": len(parts), "split_size_mb": 0 if rest else megabytes}
    return _call("bdev_split_create", base_bdev=base.name, **shape)


def _subsystem(config: Config, subsystem: Subsystem) -> Iterator[Json]:
    nqn = subsystem.nqn
    if subsystem.free_names:
        raise _beyond_spdk(f"the names of {nqn}, which need not be NQNs")
    yield _call(
        "nvmf_create_subsystem",
        nqn=nqn,
        allow_any_host=subsystem.allow_any_host,
        serial_number=subsystem.serial,
        model_number=subsystem.model,
        max_namespaces=subsystem.max_nsid,
        min_cntlid=subsystem.min_cntlid,
        max_cntlid=subsystem.max_cntlid,
    )
    for host in subsystem.hosts:
        keys = _keys(config, host) | _psk(config, host)
        yield _call("nvmf_subsystem_add_host", nqn=nqn, host=host.nqn, **keys)
    for namespace in subsystem.namespaces:
        yield _call("nvmf_subsystem_add_ns", nqn=nqn, namespace=_namespace(config, nqn, namespace))
        for name in namespace.hosts or ():
            yield _call("nvmf_ns_add_host", nqn=nqn, nsid=namespace.nsid, host=name)
    for listener in {x.replace(port=0): x for x in subsystem.listeners}.values():
        is_wild = listener.address is None or listener.address.is_unspecified
        everywhere = (listener.replace(port=each.index) for each in config.ports)
        if is_wild and not set(everywhere) <= set(subsystem.listeners):
            raise _beyond_spdk(f"a listener of {nqn} on every address of only some ports")
        twins = (x for x in subsystem.listeners if x.replace(port=listener.port) == listener)
        if len(secure := {each in subsystem.tls_only for each in twins}) > 1:
            raise _beyond_spdk(f"a listener of {nqn} that requires TLS on only some ports")
        yield _call(
            "nvmf_subsystem_add_listener",
            nqn=nqn,
            listen_address=address_of(listener),
            secure_channel=secure.pop() or None,
        )
    for rule in subsystem.ana:
        if rule.state not in params.ANA_STATES.values():
            raise _beyond_spdk(f"the ANA state {rule.state} in {nqn}")
        yield _call(
            "nvmf_subsystem_listener_set_ana_state",
            nqn=nqn,
            listen_address=address_of(rule.listener),
            ana_state=rule.state.replace("-", "_"),
            anagrpid=rule.group,
        )


def _keys(config: Config, host: Host) -> Json:
    if not (dhchap := host.dhchap):
        return {}
    names = {each.path: each.name for each in config.keyring}
    plain = Dhchap(key_file=dhchap.key_file, ctrl_key_file=dhchap.ctrl_key_file)
    if dhchap != plain or not set(dhchap.files) <= set(names):
        raise _beyond_spdk(f"how host {host.nqn} authenticates")
    return dict(zip(("dhchap_key", "dhchap_ctrlr_key"), map(names.get, dhchap.files), strict=False))


def _psk(config: Config, host: Host) -> Json:
    if not host.psk:
        return {}
    name = next((each.name for each in config.keyring if each.path == host.psk.key_file), None)
    if name is None or host.psk.old_in_force():
        raise _beyond_spdk(f"the TLS key of host {host.nqn}")
    return {"psk": name}


def _namespace(config: Config, nqn: str, namespace: Namespace) -> Json:
    volume = config.volume_of(namespace)
    if namespace.read_only or namespace.shared or (volume.is_automatic and not namespace.bdev):
        raise _beyond_spdk(
            f"namespace {namespace.nsid} of {nqn}, which is read-only, shared or without a bdev"
        )
    return {
        "bdev_name": namespace.bdev or volume.name,
        "nsid": namespace.nsid,
        "uuid": str(volume.uuid),
        "nguid": volume.nguid,
        **({"eui64": volume.eui64} if volume.eui64 else {}),
        "anagrpid": namespace.ana_group,
        "no_auto_visible": namespace.hosts is not None,
    }
