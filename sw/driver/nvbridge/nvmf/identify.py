"""The Identify command."""

from importlib.metadata import version

from ..config.ana import USABLE
from ..config.fields import MAX_ANA_GROUP
from ..config.model import DEFAULT_MODEL
from ..wire import nvme, nvme_data
from ..wire.nvme import Cns, Cqe, Oncs, Sqe, Status
from ..wire.nvme_data import (
    Cmic,
    ControllerType,
    Ctratt,
    IdentifyController,
    IdentifyNamespace,
    Lpa,
    NamespaceDescriptor,
    NamespaceIdType,
    NamespaceList,
    Sgls,
)
from ..wire.nvme_reservations import RESCAP_ALL
from ..wire.struct import padded
from . import aborts, ana
from .async_events import MAX_REQUESTS
from .commands import CommandError
from .controller import VERSION, Controller
from .health import hot_kelvins
from .namespaces import Export, NamespaceTable
from .write_sizes import describe_atomic, describe_preferred

FIRMWARE = padded(version("nvmeof-bridge"), IdentifyController.fr.size)
CAPSULE_UNIT_BYTES = 16
USUAL_NSIDS = 1024  # NN, unless a namespace needs more. Some hosts size their tables by it.
KEEP_ALIVE_GRANULARITY = 10  # In units of 100 ms.
DATA_BLOCKS = {
    "tcp": Sgls.TRANSPORT_DATA_BLOCK,
    "roce": Sgls.KEYED_DATA_BLOCK,
    "iwarp": Sgls.KEYED_DATA_BLOCK,
}


def identify(controller: Controller, sqe: bytes, namespaces: NamespaceTable) -> bytes:
    """Return the structure that a command asks for."""
    nsids = max(
        [USUAL_NSIDS, *controller.exports, namespaces.highest_nsid(controller.identity.subnqn)]
    )
    command = nvme.IdentifyCommand.parse(sqe)
    if command.cns == Cns.CONTROLLER:
        return bytes(_controller(controller, namespaces, nsids))
    if controller.subsystem is None or command.cns not in list(Cns):
        raise CommandError(Status.INVALID_FIELD)
    if command.cns == Cns.ACTIVE_NAMESPACES:
        if command.nsid >= nvme.ALL_NAMESPACES - 1:
            raise CommandError(Status.INVALID_NAMESPACE)
        return namespace_list({nsid for nsid in controller.exports if nsid > command.nsid})
    export = controller.exports.get(command.nsid)
    if export:
        is_whole = command.cns == Cns.NAMESPACE
        return _namespace(controller, export) if is_whole else _descriptors(export)
    if command.cns == Cns.NAMESPACE and 1 <= command.nsid <= nsids:
        return bytes(IdentifyNamespace())  # Valid, but not active.
    raise CommandError(Status.INVALID_NAMESPACE)


def namespace_list(nsids: set[int]) -> bytes:
    """Return NSIDs in the form of Identify and of the changed namespace log."""
    return bytes(NamespaceList(nsid=sorted(nsids)))


def _controller(
    controller: Controller, namespaces: NamespaceTable, nsids: int
) -> IdentifyController:
    subsystem = controller.subsystem
    abilities = controller.advertise(namespaces) if subsystem else namespaces.card_abilities
    data = IdentifyController(
        sn=padded(subsystem.serial if subsystem else "", IdentifyController.sn.size),
        mn=padded(subsystem.model if subsystem else DEFAULT_MODEL, IdentifyController.mn.size),
        fr=FIRMWARE,
        mdts=(abilities.max_transfer_bytes // nvme.MEMORY_PAGE_BYTES).bit_length() - 1,
        cntlid=controller.cntlid,
        ver=int(VERSION),
        oaes=controller.events.offered.value & ~nvme.HEALTH_NOTICES.value,
        # With TBKAS, Linux before 6.4 can be silent for its whole time-out while it is healthy.
        ctratt=Ctratt.HOST_ID_128_BIT,
        cntrltype=ControllerType.DISCOVERY,
        aerl=MAX_REQUESTS - 1,
        lpa=Lpa.EXTENDED_DATA,
        kas=KEEP_ALIVE_GRANULARITY,
        maxcmd=controller.depth,
        sgls=Sgls.SUPPORTED | Sgls.ADDRESS_AS_OFFSET | DATA_BLOCKS[controller.transport],
        subnqn=controller.identity.subnqn.encode(),
    )
    if subsystem:
        data.cntrltype = ControllerType.IO
        data.cmic = Cmic.MULTIPLE_PORTS | Cmic.MULTIPLE_CONTROLLERS | Cmic.ANA
        data.anatt, data.anacap = ana.TRANSITION_SECONDS, ana.CAPABILITIES
        data.anagrpmax = MAX_ANA_GROUP
        data.nanagrpid = ana.most_groups(namespaces.capacity, abilities.max_transfer_bytes)
        data.wctemp, data.cctemp = hot_kelvins(controller)
        data.frmw = nvme_data.FRMW_ONE_READ_ONLY_SLOT
        data.lpa |= Lpa.COMMAND_EFFECTS
        data.sqes_min = data.sqes_max = nvme.SQES
        data.cqes_min = data.cqes_max = nvme.CQES
        data.nn = nsids
        data.mnan = namespaces.capacity
        data.acl = aborts.AT_ONCE - 1
        data.oncs = abilities.oncs | Oncs.RESERVATIONS
        if namespaces.offers_fused(controller.identity.subnqn):
            data.fuses = nvme_data.FUSES_COMPARE_AND_WRITE
        data.vwc = nvme_data.VWC_PRESENT_WITH_BROADCAST_FLUSH
        data.ioccsz = (Sqe.size() + subsystem.in_capsule_bytes) // CAPSULE_UNIT_BYTES
        data.iorcsz = Cqe.size() // CAPSULE_UNIT_BYTES
        data.msdbd = 1
    return data


def _namespace(controller: Controller, export: Export) -> bytes:
    namespace = export.volume
    data = IdentifyNamespace(
        nsze=namespace.blocks,
        ncap=namespace.blocks,
        nuse=namespace.blocks if controller.ana.state_of(export.nsid) in USABLE else 0,
        anagrpid=controller.ana.group_of(export.nsid),
        nmic_shared=1,
        rescap=[RESCAP_ALL],
        dlfeat=export.dlfeat,
        nsattr_write_protected=export.read_only,
        nguid=bytes.fromhex(namespace.nguid),
    )
    data.eui64[:] = bytes.fromhex(namespace.eui64 or "").ljust(IdentifyNamespace.eui64.size, b"\0")
    data.lbaf[0].lbads = namespace.block_size.bit_length() - 1
    if export.drive:
        most = export.abilities.max_transfer_bytes // namespace.block_size
        describe_atomic(data, export.drive.atomic, namespace.first_block, most)
        describe_preferred(data, export.drive.preferred, namespace.first_block, most)
    return bytes(data)


def _descriptors(export: Export) -> bytes:
    identifiers = {
        NamespaceIdType.EUI64: bytes.fromhex(export.volume.eui64 or ""),
        NamespaceIdType.NGUID: bytes.fromhex(export.volume.nguid),
        NamespaceIdType.UUID: export.volume.uuid.bytes,
    }
    descriptors = (
        bytes(NamespaceDescriptor(nidt=nidt, nidl=len(nid))) + nid
        for nidt, nid in identifiers.items()
        if nid
    )
    return b"".join(descriptors).ljust(nvme_data.IDENTIFY_BYTES, b"\0")
