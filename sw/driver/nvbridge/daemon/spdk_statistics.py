"""SPDK's methods that count. What the card does not count is left out, not given as 0."""

from functools import partial

from ..api.measurements import IoCounts
from ..api.server import Handler
from ..base.timing import SECOND
from ..compat.spdk import lvols, params
from ..compat.spdk.target import find_bdev
from ..config.edits import find
from ..nvmf.queues import Trust
from ..wire.nvme import DISCOVERY_NQN
from . import listings
from .spdk_methods import taking
from .spdk_views import TRTYPES, Json, address_of
from .statistics import Statistics
from .store import ConfigStore

NO_IO = IoCounts(commands=0, bytes=0, us=0)
STATES = {Trust.PENDING: "authenticating"}


def handlers(store: ConfigStore, statistics: Statistics) -> dict[str, Handler]:
    return {
        "bdev_get_iostat": taking(params.IoStatFilter, partial(_iostat, store, statistics)),
        "nvmf_get_stats": taking(params.OfTarget, lambda _: _stats(store, statistics)),
        "nvmf_subsystem_get_qpairs": taking(params.OfSubsystem, partial(_qpairs, store)),
    }


def _iostat(store: ConfigStore, statistics: Statistics, request: params.IoStatFilter) -> Json:
    config, io = store.config, statistics.io()
    volumes = {each.name: each.volume for each in config.bdevs}
    volumes |= {each.name: each.name for each in lvols.volumes(config)}
    asked = filter(None, (request.name, *request.names))
    names = [(lvols.named(config, x) or find_bdev(config, x)).name for x in asked] or list(volumes)
    served = {(x.nqn, ns.nsid): ns.volume for x in config.subsystems for ns in x.namespaces}
    counts = {served.get((row.nqn, row.nsid)): (row.read, row.write) for row in io.namespaces}
    rows = []
    for name in names:
        read, write = counts.get(volumes[name], (NO_IO, NO_IO))
        rows.append(
            {
                "name": name,
                "bytes_read": read.bytes,
                "num_read_ops": read.commands,
                "read_latency_ticks": read.us,
                "bytes_written": write.bytes,
                "num_write_ops": write.commands,
                "write_latency_ticks": write.us,
            }
        )
    return {"tick_rate": SECOND, "ticks": io.now_us, "bdevs": rows}


def _stats(store: ConfigStore, statistics: Statistics) -> Json:
    """A core stands for a poll group."""
    groups, queues = [], listings.connections(store)
    for row in statistics.io().cores:
        core = store.bridge.cores.get(row.core)
        qids = [each.qid for each in queues if core and each.port in core.ports]
        ended = row.read, row.write, row.other, row.failed
        groups.append(
            {
                "name": f"core{row.core}",
                "current_admin_qpairs": qids.count(0),
                "current_io_qpairs": sum(map(bool, qids)),
                "current_unassociated_qpairs": qids.count(None),
                "completed_nvme_io": sum(each.commands for each in ended),
                "transports": [{"trtype": TRTYPES[x]} for x in store.bridge.build.transports],
            }
        )
    return {"tick_rate": SECOND, "poll_groups": groups}


def _qpairs(store: ConfigStore, request: params.OfSubsystem) -> list[Json]:
    if request.nqn != DISCOVERY_NQN:
        find(store.config, request.nqn)
    return [
        {
            "cntlid": controller.cntlid,
            "qid": queue.qid,
            "state": "deactivating" if queue.stopped else STATES.get(queue.trust, "enabled"),
            "hostnqn": controller.identity.hostnqn,
            "listen_address": address_of(queue.link.listener),
        }
        for _, queue, controller in listings.queues(store)
        if controller and controller.identity.subnqn == request.nqn
    ]
