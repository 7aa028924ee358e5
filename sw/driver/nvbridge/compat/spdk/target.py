"""SPDK's methods that change something. The socket and the importer both go through here."""

from collections.abc import Callable
from itertools import count
from typing import Any
from uuid import UUID

from ...base.errors import BridgeError, BusyError, ExistsError, InvalidError, NotFoundError
from ...config import ana, edits, keys
from ...config.addresses import ANY_IPV4
from ...config.credentials import Dhchap, Host, Psk
from ...config.disks import Disk, Disks
from ...config.edits import with_namespace
from ...config.fields import (
    MAX_ANA_GROUP,
    MAX_IN_CAPSULE_BYTES,
    MAX_IO_QUEUES,
    MAX_NSID,
    MAX_QUEUE_DEPTH,
)
from ...config.identities import Identities
from ...config.model import (
    DEFAULT_ANA_GROUP,
    DEFAULT_MODEL,
    Bdev,
    Config,
    Listener,
    NamedKey,
    Namespace,
    Subsystem,
    TransportLimits,
)
from ...config.placement import with_volume
from ...config.slices import check_blocks_free, unmapped_twin
from ...config.volumes import Extent, NullDevice, Slice, Volume, unused_names
from ...wire.nvme import DISCOVERY_NQN
from ...wire.nvme_tcp import DISCOVERY_SERVICE
from ..settings import Settings, UnsupportedError, transport_of
from . import lvols, params

LIMITS = ("max_io_queues", "max_queue_depth", "in_capsule_bytes", "c2h_success")


class Target:
    """Each method replaces `config` and returns what SPDK would; None stands for true."""

    def __init__(
        self, config: Config, ssd: Callable[[str], Disk], disks: Disks, identities: Identities
    ) -> None:
        self.config = config
        self._ssd, self._disks = ssd, disks
        self._identities = identities

    def add_bdev(
        self,
        name: str,
        disk: Disk,
        offset: int = 0,
        controller: str | None = None,
        uuid: UUID | None = None,
        base: str | None = None,
    ) -> None:
        """Name `disk.size` bytes of a device, and their volume if they have an unused one."""
        if self.config.bdev(name):
            raise ExistsError(f"bdev {name} exists already")
        blocks = Extent(device=disk.device, offset=offset, size=disk.size)
        own = uuid or self._identities.bdev(name, blocks)
        wanted = Slice(**blocks.place, block_size=disk.block_size, uuid=own, nguid=own.hex)
        volume = unmapped_twin(self.config, wanted)
        if not volume or volume.name in self.config.volumes_in_use():
            unused = next(unused_names({each.name for each in self.config.volumes}))
            volume = Volume(name=unused, **dict(wanted))
            self.config = with_volume(self.config, volume)
        bdev = Bdev(
            name=name,
            controller=controller,
            base=base,
            volume=volume.name,
            uuid=uuid or volume.uuid,
        )
        self.config = self.config.replace(bdevs=[*self.config.bdevs, bdev])

    def attach_controller(self, request: params.AttachController) -> list[str]:
        disk = self._local_ssd(request.trtype, request.traddr)
        for bdev in self.config.bdevs:
            if bdev.controller and self.config.volume_of(bdev).device == disk.device:
                raise ExistsError(f"{disk.name} is attached already, as {bdev.controller}")
        name = f"{request.name}n1"
        self.add_bdev(name, disk, controller=request.name)
        return [name]

    def detach_controller(self, request: params.DetachController) -> None:
        bdev = next((each for each in self.config.bdevs if each.controller == request.name), None)
        if bdev is None:
            raise NotFoundError(f"there is no controller {request.name}")
        device = self.config.volume_of(bdev).device
        if request.traddr and self._local_ssd(request.trtype, request.traddr).device != device:
            raise BridgeError(f"controller {request.name} is not at {request.traddr!r}")
        self._delete_bdev(bdev)

    def create_null(self, request: params.CreateNull) -> str:
        size = request.num_blocks * request.block_size
        disk = Disk(request.name, NullDevice(), size, request.block_size)
        self.add_bdev(request.name, disk, uuid=request.uuid)
        return request.name

    def delete_null(self, request: params.Named) -> None:
        bdev = find_bdev(self.config, request.name)
        if not isinstance(self.config.volume_of(bdev).device, NullDevice):
            raise BridgeError(f"{bdev.name} is not a null bdev")
        self._delete_bdev(bdev)

    def create_split(self, request: params.CreateSplit) -> list[str]:
        base = find_bdev(self.config, request.base_bdev)
        volume = self.config.volume_of(base)
        if mapped := self.config.mapping_of(volume.name):
            raise BusyError(f"bdev {base.name} is {mapped}")
        size = request.split_size_mb * params.MEGABYTE
        size = size or volume.blocks // request.split_count * volume.block_size
        if not 0 < size <= volume.size:
            raise InvalidError(f"bdev {base.name} is too small for such parts")
        names = [f"{base.name}p{n}" for n in range(min(request.split_count, volume.size // size))]
        for number, name in enumerate(names):
            offset = 0 if isinstance(volume.device, NullDevice) else volume.offset + number * size
            part = Disk(name, volume.device, size, volume.block_size)
            self.add_bdev(name, part, offset, base=base.name)
        return names

    def delete_split(self, request: params.OfSplit) -> None:
        if not (parts := parts_of(self.config, find_bdev(self.config, request.base_bdev))):
            raise NotFoundError(f"bdev {request.base_bdev} is not split")
        for each in parts:
            self._delete_bdev(each)

    def add_key(self, request: params.AddKey) -> None:
        if any(each.name == request.name for each in self.config.keyring):
            raise ExistsError(f"key {request.name} exists already")
        key = NamedKey(name=request.name, path=request.path)
        self.config = self.config.replace(keyring=[*self.config.keyring, key])

    def remove_key(self, request: params.OfKey) -> None:
        """A host keeps its key's file, so removing the name would only seem to revoke it."""
        path = self._key_file(request.name)
        others = [each for each in self.config.keyring if each.name != request.name]
        if path in keys.files_of(self.config) and all(each.path != path for each in others):
            raise BusyError(f"a host has the key {request.name}; remove that host first")
        self.config = self.config.replace(keyring=others)

    def add_keyed_host(self, request: params.AddKeyedHost) -> None:
        subsystem, own, ours = (
            self._subsystem(request),
            request.dhchap_key,
            request.dhchap_ctrlr_key,
        )
        if ours and not own:
            raise InvalidError("dhchap_ctrlr_key needs dhchap_key")
        dhchap = subsystem.dhchap_of(request.host)
        if own:
            dhchap = Dhchap(
                key_file=self._key_file(own), ctrl_key_file=ours and self._key_file(ours)
            )
        psk = Psk(key_file=self._key_file(request.psk)) if request.psk else None
        host = Host(nqn=request.host, dhchap=dhchap, psk=psk or subsystem.psk_of(request.host))
        self.config = self.config.with_subsystem(subsystem.with_host(host))

    def set_qos_limit(self, request: params.SetQosLimit) -> None:
        """The bdev may also be one of the bridge's volumes."""
        volume = None if self.config.bdev(request.name) else self._volume(request.name)
        volume = volume or self.config.volume_of(find_bdev(self.config, request.name))
        bandwidth = request.rw_mbytes_per_sec and request.rw_mbytes_per_sec * params.MEGABYTE
        volume = edits.limited(volume, iops=request.rw_ios_per_sec, bandwidth=bandwidth)
        self.config = self.config.with_volume(volume)

    def create_transport(self, request: params.CreateTransport) -> None:
        limits = TransportLimits(
            transport=transport_of(request.trtype),
            max_queue_depth=min(request.max_queue_depth, MAX_QUEUE_DEPTH),
            in_capsule_bytes=min(request.in_capsule_data_size, MAX_IN_CAPSULE_BYTES),
            c2h_success=request.c2h_success,
        )
        # The older parameter counts the admin queue too.
        if queues := request.max_io_qpairs_per_ctrlr or (request.max_qpairs_per_ctrlr or 1) - 1:
            limits = limits.replace(max_io_queues=min(queues, MAX_IO_QUEUES))
        elif same := [x for x in self.config.transports if x.transport == limits.transport]:
            limits = limits.replace(max_io_queues=same[0].max_io_queues)
        # SPDK has no method that removes a transport, so a script has to be able to repeat this.
        if limits in self.config.transports:
            return
        if any(each.transport == limits.transport for each in self.config.transports):
            raise ExistsError(f"transport {request.trtype} exists already, with other limits")
        self.config = self.config.replace(transports=[*self.config.transports, limits])

    def create_subsystem(self, request: params.CreateSubsystem) -> None:
        if self.config.subsystem(request.nqn):
            raise ExistsError(f"subsystem {request.nqn} exists already")
        subsystem = Subsystem(
            nqn=request.nqn,
            serial=request.serial_number or self._identities.serial(request.nqn),
            model=request.model_number or DEFAULT_MODEL,
            allow_any_host=request.allow_any_host,
            max_nsid=min(request.max_namespaces or MAX_NSID, MAX_NSID),
            min_cntlid=request.min_cntlid,
            max_cntlid=request.max_cntlid,
        )
        self.config = self.config.with_subsystem(subsystem)

    def delete_subsystem(self, request: params.OfSubsystem) -> None:
        removal = edits.SubsystemRemoval(nqn=self._subsystem(request).nqn, force=True)
        self.config = edits.delete_subsystem(self.config, removal)

    def allow_any_host(self, request: params.AllowAnyHost) -> None:
        self._change(request, allow_any_host=request.allow_any_host)

    def add_namespace(self, request: params.AddNamespace, read_only: bool = False) -> int:
        """The bdev may also be one of the bridge's volumes."""
        subsystem, new = self._subsystem(request), request.namespace
        volume = None if self.config.bdev(new.bdev_name) else self._volume(new.bdev_name)
        bdev = None if volume else find_bdev(self.config, new.bdev_name)
        if bdev:
            volume = self.config.volume_of(bdev)
        assert volume, "the name is a volume's or a bdev's"
        if mapped := self.config.mapping_of(volume.name):
            raise ExistsError(f"bdev {bdev.name if bdev else volume.name} is {mapped}")
        taken = {namespace.nsid for namespace in subsystem.namespaces}
        nsid = new.nsid or next(nsid for nsid in count(1) if nsid not in taken)
        uuid, nguid, eui64 = volume.uuid, volume.nguid, volume.eui64
        if bdev:
            uuid, nguid = self._identities.namespace(subsystem.nqn, nsid, volume, bdev.uuid)
            eui64 = eui64 if (new.uuid or uuid) == volume.uuid else None
        namespace = Namespace(
            nsid=nsid,
            volume=volume.name,
            read_only=read_only,
            hosts=() if new.no_auto_visible else None,
            bdev=bdev.name if bdev else None,
            ana_group=new.anagrpid or (nsid if nsid <= MAX_ANA_GROUP else DEFAULT_ANA_GROUP),
        )
        check_blocks_free(self.config, volume, subsystem.audience(namespace), self._disks)
        volume = volume.replace(
            uuid=new.uuid or uuid, nguid=new.nguid or nguid, eui64=new.eui64 or eui64
        )
        subsystem = with_namespace(subsystem, namespace)
        self.config = with_volume(self.config, volume).with_subsystem(subsystem)
        return nsid

    def remove_namespace(self, request: params.OfNamespace) -> None:
        name = edits.NamespaceName(nqn=self._subsystem(request).nqn, nsid=request.nsid)
        self.config = edits.delete_namespace(self.config, name)

    def set_ana_group(self, request: params.SetAnaGroup) -> None:
        nqn, group = self._subsystem(request).nqn, request.anagrpid
        settings = edits.NamespaceSettings(nqn=nqn, nsid=request.nsid, ana_group=group)
        self.config = edits.set_namespace(self.config, settings)

    def show_namespace(self, request: params.NamespaceHost) -> None:
        self._set_viewers(request, lambda hosts: tuple(dict.fromkeys([*hosts, request.host])))

    def hide_namespace(self, request: params.NamespaceHost) -> None:
        self._set_viewers(request, lambda hosts: tuple(h for h in hosts if h != request.host))

    def add_listener(self, request: params.AddListener) -> None:
        listeners = request.listen_address.listeners(self.config)
        if request.needs_tls and listeners[0].transport != "tcp":
            raise UnsupportedError("secure_channel is only for TCP")
        if request.nqn == DISCOVERY_NQN:
            if request.needs_tls:
                raise UnsupportedError("discovery takes TLS, but secure_channel cannot require it")
            for each in listeners:
                served = (each.port, each.service) in self.config.services(each.transport)
                if not served and each.service != DISCOVERY_SERVICE:
                    raise UnsupportedError(
                        f"discovery answers on service {DISCOVERY_SERVICE} and wherever a "
                        f"subsystem listens, and none does on {each.service}"
                    )
            return
        subsystem = self._subsystem(request)
        if set(listeners) <= set(map(as_listed, subsystem.listeners)):
            raise ExistsError(f"{subsystem.nqn} has the listener {listeners[0]} already")
        limits: dict[str, Any] = {}
        for transport in self.config.transports:
            if transport.transport == listeners[0].transport:
                # A subsystem has one set of limits, so the stricter of its transports holds.
                bounds = (transport, subsystem) if subsystem.listeners else (transport,)
                limits = {name: min(getattr(each, name) for each in bounds) for name in LIMITS}
        merged = tuple(dict.fromkeys([*subsystem.listeners, *listeners]))
        tls_only = dict.fromkeys([*subsystem.tls_only, *listeners * request.needs_tls])
        self._change(request, listeners=merged, tls_only=tuple(tls_only), **limits)
        self._set_state(request, listeners, request.ana_state)

    def set_ana_state(self, request: params.SetAnaState) -> None:
        own = self._subsystem(request).listeners
        named = request.listen_address.listeners(self.config)
        named += [each for each in own if each not in named and as_listed(each) in named]
        # If none is the subsystem's, the first is named in the error.
        places = [each for each in named if any(map(each.meets, own))] or named
        self._set_state(request, places, request.ana_state, request.anagrpid or None)

    def remove_listener(self, request: params.OfListener) -> None:
        subsystem, address = self._subsystem(request), request.listen_address
        named = address.listeners(self.config)[0]
        # On whichever port, since an address may have moved.
        kept = [x for x in subsystem.listeners if as_listed(x).replace(port=named.port) != named]
        if len(kept) == len(subsystem.listeners):
            where = f"{address.trtype} {address.traddr} service {named.service}"
            raise NotFoundError(f"{subsystem.nqn} has no listener {where}")
        self.config = self.config.with_subsystem(subsystem.with_listeners(kept))

    def add_host(self, request: params.AddHost) -> None:
        subsystem = self._subsystem(request)
        if not subsystem.host(request.host):
            self._change(request, hosts=(*subsystem.hosts, Host(nqn=request.host)))

    def remove_host(self, request: params.RemoveHost) -> None:
        hosts = self._subsystem(request).hosts
        if all(host.nqn != request.host for host in hosts):
            raise NotFoundError(f"{request.host} is not among the hosts of {request.nqn}")
        self._change(request, hosts=[host for host in hosts if host.nqn != request.host])

    def add_referral(self, request: params.OfReferral) -> None:
        referral = request.address.referral(request.subnqn)
        if referral not in self.config.referrals:
            self.config = edits.add_referral(self.config, referral)

    def remove_referral(self, request: params.OfReferral) -> None:
        self.config = edits.delete_referral(self.config, request.address.referral(request.subnqn))

    def _volume(self, name: str) -> Volume | None:
        return self.config.volume(name) or lvols.named(self.config, name)

    def _key_file(self, name: str) -> str:
        for each in self.config.keyring:
            if each.name == name:
                return each.path
        raise NotFoundError(
            f"there is no key {name}; use keyring_file_add_key, or the key files of `host_add`"
        )

    def _local_ssd(self, trtype: str, traddr: str) -> Disk:
        if trtype.lower() != "pcie":
            raise UnsupportedError(f"the bridge's SSDs are on PCIe, not on {trtype!r}")
        return self._ssd(traddr)

    def _subsystem(self, request: params.OfSubsystem) -> Subsystem:
        if request.nqn == DISCOVERY_NQN:
            raise UnsupportedError("the bridge's discovery subsystem cannot be changed")
        return edits.find(self.config, request.nqn)

    def _change(self, request: params.OfSubsystem, **changes: object) -> None:
        self.config = self.config.with_subsystem(self._subsystem(request).replace(**changes))

    def _set_state(
        self,
        request: params.OfListener,
        places: list[Listener],
        state: str,
        group: int | None = None,
    ) -> None:
        for place in places:
            settings = ana.ListenerSettings(
                nqn=request.nqn, listener=place, ana=params.ANA_STATES[state], ana_group=group
            )
            self.config = ana.set_listener(self.config, settings)

    def _set_viewers(
        self, request: params.NamespaceHost, change: Callable[[tuple[str, ...]], tuple[str, ...]]
    ) -> None:
        namespaces = {each.nsid: each for each in self._subsystem(request).namespaces}
        namespace = namespaces.get(request.nsid)
        if namespace is None:
            raise NotFoundError(f"{request.nqn} has no namespace {request.nsid}")
        if namespace.hosts is None:
            raise BridgeError(f"namespace {request.nsid} was added without no_auto_visible")
        namespaces[request.nsid] = namespace.replace(hosts=change(namespace.hosts))
        self._change(request, namespaces=tuple(namespaces.values()))

    def _delete_bdev(self, bdev: Bdev) -> None:
        """Its parts and its namespace go with it, as in SPDK."""
        for part in parts_of(self.config, bdev):
            self._delete_bdev(part)
        self.config = self.config.replace(
            bdevs=[each for each in self.config.bdevs if each != bdev],
            subsystems=[
                each.replace(namespaces=[ns for ns in each.namespaces if ns.bdev != bdev.name])
                for each in self.config.subsystems
            ],
        )


def as_listed(listener: Listener) -> Listener:
    """SPDK has no listener without an address, so its tools know such a one as 0.0.0.0."""
    return listener if listener.address else listener.replace(address=ANY_IPV4)


def parts_of(config: Config, bdev: Bdev) -> list[Bdev]:
    """A part's name is longer than its base's, which keeps a hand-written file from looping."""
    return [x for x in config.bdevs if x.base == bdev.name and x.name.startswith(f"{bdev.name}p")]


def find_bdev(config: Config, name: str) -> Bdev:
    """Return the bdev with this name or UUID."""
    bdev = next((each for each in config.bdevs if name in (each.name, str(each.uuid))), None)
    if bdev is None:
        raise NotFoundError(f"there is no bdev {name!r}; see bdev_get_bdevs")
    return bdev


EDITS: dict[str, tuple[type[Settings], Callable[[Target, Any], Any]]] = {
    "bdev_nvme_attach_controller": (params.AttachController, Target.attach_controller),
    "bdev_nvme_detach_controller": (params.DetachController, Target.detach_controller),
    "bdev_null_create": (params.CreateNull, Target.create_null),
    "bdev_null_delete": (params.Named, Target.delete_null),
    "bdev_set_qos_limit": (params.SetQosLimit, Target.set_qos_limit),
    "nvmf_create_transport": (params.CreateTransport, Target.create_transport),
    "nvmf_create_subsystem": (params.CreateSubsystem, Target.create_subsystem),
    "nvmf_delete_subsystem": (params.OfSubsystem, Target.delete_subsystem),
    "nvmf_subsystem_allow_any_host": (params.AllowAnyHost, Target.allow_any_host),
    "nvmf_subsystem_add_ns": (params.AddNamespace, Target.add_namespace),
    "nvmf_subsystem_remove_ns": (params.OfNamespace, Target.remove_namespace),
    "nvmf_subsystem_set_ns_ana_group": (params.SetAnaGroup, Target.set_ana_group),
    "nvmf_ns_add_host": (params.NamespaceHost, Target.show_namespace),
    "nvmf_ns_remove_host": (params.NamespaceHost, Target.hide_namespace),
    "nvmf_subsystem_add_listener": (params.AddListener, Target.add_listener),
    "nvmf_subsystem_remove_listener": (params.OfListener, Target.remove_listener),
    "nvmf_subsystem_listener_set_ana_state": (params.SetAnaState, Target.set_ana_state),
    "nvmf_subsystem_add_host": (params.AddHost, Target.add_host),
    "nvmf_subsystem_remove_host": (params.RemoveHost, Target.remove_host),
    "nvmf_discovery_add_referral": (params.OfReferral, Target.add_referral),
    "nvmf_discovery_remove_referral": (params.OfReferral, Target.remove_referral),
}

# An import takes no keys, and has `device` name each part of a split.
LIVE_EDITS: dict[str, tuple[type[Settings], Callable[[Target, Any], Any]]] = EDITS | {
    "bdev_split_create": (params.CreateSplit, Target.create_split),
    "bdev_split_delete": (params.OfSplit, Target.delete_split),
    "keyring_file_add_key": (params.AddKey, Target.add_key),
    "keyring_file_remove_key": (params.OfKey, Target.remove_key),
    "nvmf_subsystem_add_host": (params.AddKeyedHost, Target.add_keyed_host),
}
