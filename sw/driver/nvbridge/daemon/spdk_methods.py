"""SPDK's methods on the daemon's socket."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..api.server import Handler
from ..base.errors import BridgeError, NotFoundError
from ..compat.settings import Settings
from ..compat.spdk import params
from ..compat.spdk.target import EDITS, Target
from ..config.disks import Disk
from ..config.identities import Identities
from ..config.json_file import escaped
from ..config.ownership import Proposal
from .callers import log_change
from .change_methods import described
from .spdk_views import VIEWS, pci_address
from .store import ConfigStore


def handlers(store: ConfigStore, others: Iterable[str]) -> dict[str, Handler]:
    """Return SPDK's methods. `others` are the rest of the socket's, for rpc_get_methods."""
    names = sorted({*others, *EDITS, *VIEWS, "rpc_get_methods"})
    return {
        **{name: _taking(kind, partial(view, store)) for name, (kind, view) in VIEWS.items()},
        **{name: _taking(kind, partial(_edit, store, name)) for name, (kind, _) in EDITS.items()},
        "rpc_get_methods": _taking(params.GetMethods, lambda _: names),
    }


def _taking(kind: type[Settings], handler: Callable[[Any], Any]) -> Handler:
    def run(given: dict[str, Any]) -> Any:
        request = kind.model_validate(given)
        if refused := [str(remark) for remark in request.remarks() if not remark.only_tunes]:
            raise BridgeError(escaped(f"cannot honour {'; '.join(refused)}"))
        return handler(request)

    return run


def _edit(store: ConfigStore, name: str, request: Settings) -> Any:
    if isinstance(request, params.AddListener):
        ip = request.listen_address.ip()
        if not ip.is_unspecified and not any(port.has(ip) for port in store.config.ports):
            raise NotFoundError(f"no port has the address {ip}; see `port_set`")
    config = store.config
    target = Target(
        config, partial(_ssd, store), store.bridge.disks(), Identities(config, store.random)
    )
    result = EDITS[name][1](target, request)
    what = described(name, request.model_dump(mode="json", exclude_defaults=True))
    store.commit(Proposal(target.config), what)
    log_change(what)
    return True if result is None else result


def _ssd(store: ConfigStore, traddr: str) -> Disk:
    for ssd in store.bridge.ssds:
        if traddr.lower() in (pci_address(ssd), ssd.describe().pcie):
            return store.bridge.disks().working(ssd.name)
    return store.bridge.disks().working(store.bridge.ssd(traddr).name)
