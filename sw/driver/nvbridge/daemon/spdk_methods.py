"""SPDK's methods on the daemon's socket."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..api.server import Handler
from ..base.errors import BridgeError, NotFoundError
from ..base.futures import start
from ..base.scheduler import Task
from ..base.timing import SECOND
from ..compat.settings import Settings
from ..compat.spdk import lvols, params
from ..compat.spdk.target import LIVE_EDITS, Target
from ..config import keys
from ..config.disks import Disk, Disks
from ..config.identities import Identities
from ..config.json_file import escaped
from ..config.ownership import Proposal
from ..config.volumes import SsdDevice, Volume
from .callers import check_key_paths, log_change
from .change_methods import described
from .spdk_saving import SECTIONS, section
from .spdk_views import VIEWS, pci_address
from .store import ConfigStore

ERASING_PATIENCE_US = 15 * SECOND  # spdk-csi gives a call 20 s, and Cinder 30 s.
NO_SNAPSHOTS = "the bridge has no snapshots or clones"
REFUSALS = {
    **dict.fromkeys(("bdev_lvol_snapshot", "bdev_lvol_clone", "bdev_lvol_inflate"), NO_SNAPSHOTS),
    "bdev_lvol_create_lvstore": (
        "a store is a claimed SSD; detach its controller, whose bdev takes all its blocks, "
        "and use `ssd_claim`"
    ),
}

log = logging.getLogger(__name__)


def handlers(store: ConfigStore, others: Iterable[str]) -> dict[str, Handler]:
    """Return SPDK's methods. `others` are the rest of the socket's, for rpc_get_methods."""
    own = {
        **{name: taking(kind, partial(view, store)) for name, (kind, view) in VIEWS.items()},
        **{name: taking(x, partial(_edit, store, name)) for name, (x, _) in LIVE_EDITS.items()},
        "bdev_lvol_create": taking(params.CreateLvol, partial(_create_lvol, store)),
        "bdev_lvol_resize": taking(params.ResizeLvol, partial(_resize_lvol, store)),
        "bdev_lvol_delete": taking(params.Named, partial(_delete_lvol, store)),
        "framework_get_subsystems": taking(Settings, lambda _: SECTIONS),
        "framework_get_config": taking(params.OfSection, partial(section, store)),
        # The daemon answers only once it has started, and hosts' sockets are in hardware.
        "framework_start_init": taking(Settings, lambda _: True),
        "framework_wait_init": taking(Settings, lambda _: True),
        "sock_impl_set_options": taking(params.SocketOptions, lambda _: True),
        "rpc_get_methods": taking(params.GetMethods, lambda _: names),
    }
    names: list[str] = sorted({*others, *own})
    return own | {name: partial(_refuse, cause) for name, cause in REFUSALS.items()}


def taking(kind: type[Settings], handler: Callable[[Any], Any]) -> Handler:
    def run(given: dict[str, Any]) -> Any:
        request = kind.model_validate(given)
        remarks = [each for each in request.remarks() if not each.only_tunes]
        if refused := [str(each) for each in remarks if not each.is_lowered]:
            raise BridgeError(escaped(f"cannot honour {'; '.join(refused)}"))
        result = handler(request)
        for each in remarks:
            log.warning("lowered %s", each)
        return result

    return run


def _refuse(cause: str, _: dict[str, Any]) -> None:
    raise BridgeError(cause)


def _create_lvol(store: ConfigStore, request: params.CreateLvol) -> Future[Any]:
    proposal = lvols.create(store.config, request, store.bridge.disks(), store.random)
    _commit(store, "bdev_lvol_create", request, proposal)
    volume = lvols.find(store.config, request.lvol_name)
    return _once_erased(store, volume, str(volume.uuid))


def _resize_lvol(store: ConfigStore, request: params.ResizeLvol) -> Future[Any]:
    proposal = lvols.resize(store.config, request, store.bridge.disks())
    _commit(store, "bdev_lvol_resize", request, proposal)
    return _once_erased(store, lvols.find(store.config, request.name), True)


def _delete_lvol(store: ConfigStore, request: params.Named) -> bool:
    _commit(store, "bdev_lvol_delete", request, lvols.delete(store.config, request))
    return True


def _once_erased(store: ConfigStore, volume: Volume, result: Any) -> Future[Any]:
    """SPDK's clients use a volume at once. After a long wait they would take it to have failed."""

    def wait() -> Task[Any]:
        yield from store.bridge.scheduler.until(
            lambda: not any(map(volume.overlaps, store.config.ledger.erasing)), ERASING_PATIENCE_US
        )
        return result

    return start(store.bridge.scheduler, wait())


def _commit(store: ConfigStore, name: str, request: Settings, proposal: Proposal) -> None:
    what = described(name, request.model_dump(mode="json", exclude_defaults=True))
    store.commit(proposal, what)
    log_change(what)


def _edit(store: ConfigStore, name: str, request: Settings) -> Any:
    if isinstance(request, params.AddListener):
        ip = request.listen_address.ip()
        if not ip.is_unspecified and not any(port.has(ip) for port in store.config.ports):
            raise NotFoundError(f"no port has the address {ip}; see `port_set`")
    config, disks = store.config, store.bridge.disks()
    ssd = partial(_ssd, disks, _places(store))
    target = Target(config, ssd, disks, Identities(config, store.random))
    result = store.bridge.interleaving.aside(lambda: LIVE_EDITS[name][1](target, request))
    lvols.check_none_hidden(config, target.config)
    check_key_paths(target.config, config)
    if isinstance(request, params.AddKey):
        keys.check_either(request.path)
    elif isinstance(request, params.AddKeyedHost):
        keys.check_new(target.config, config)
    _commit(store, name, request, Proposal(target.config))
    return True if result is None else result


def _places(store: ConfigStore) -> dict[str, str]:
    """Return each SSD's name by its PCIe addresses. Of two with one address, the first has it."""
    ssds = reversed(store.bridge.ssds)
    return {at: ssd.name for ssd in ssds for at in (pci_address(ssd), ssd.describe().pcie)}


def _ssd(disks: Disks, places: dict[str, str], traddr: str) -> Disk:
    disk = disks.working(places.get(traddr.lower(), traddr))
    if not isinstance(disk.device, SsdDevice):
        raise NotFoundError(f"there is no SSD {traddr!r}; see `ssd_list`")
    return disk
