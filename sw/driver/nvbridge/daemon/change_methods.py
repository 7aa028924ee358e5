"""The handlers of the methods that change the configuration."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..api.method import Change
from ..api.methods import Methods
from ..api.requests import Trial
from ..api.results import Account
from ..api.server import Handler
from ..base.errors import InvalidError
from ..config import ana, edits, hardware, keys, placement
from ..config.disks import Disks
from ..config.fields import Model
from ..config.key_store import KeyStore
from ..config.model import Config
from ..config.ownership import Handover, Proposal
from ..config.ports import PortRequest, set_port
from . import config_methods, listings, pcie_methods
from .callers import check_key_paths, log_change
from .store import ConfigStore

_Request = TypeVar("_Request", bound=Model)
_Result = TypeVar("_Result", bound=Account)
# The new configuration; and for a result that is more than an account, what else it shows.
_Outcome = Config | Proposal | tuple[Config | Proposal, Callable[[], Model]]
_Plan = Callable[[Config, _Request, Disks], _Outcome]
_WORD = re.compile(r"[\w.:/@+-]+", re.ASCII)  # Any other text is quoted.


def described(name: str, params: dict[str, Any]) -> str:
    """Return a request as the log and the history show it."""
    return f"{name} {_settings(params)}".rstrip()


def _settings(values: dict[str, Any]) -> str:
    return " ".join(
        f"{key}={'(hidden)' if key == 'secrets' else _value(value)}"
        for key, value in values.items()
    )


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"({_settings(value)})"
    if isinstance(value, list | tuple) and value:
        return ",".join(map(_value, value))
    return value if isinstance(value, str) and _WORD.fullmatch(value) else json.dumps(value)


def handlers(store: ConfigStore) -> dict[str, Handler]:
    random, result = store.random, dict[str, Handler]()

    def add(method: Change[..., _Request, Any, Account], plan: _Plan[_Request]) -> None:
        result[method.name] = partial(_run, store, method, plan)

    def edit(
        method: Change[..., _Request, Account, Account], plan: Callable[[Config, _Request], Config]
    ) -> None:
        add(method, lambda config, request, _: plan(config, request))

    def whole(
        method: Change[..., _Request, _Result, _Result],
        handler: Callable[[ConfigStore, _Request, bool], _Result],
    ) -> None:
        result[method.name] = lambda params: handler(store, *_split(method, params))

    def map_volume(config: Config, request: edits.MapRequest, disks: Disks) -> _Outcome:
        if "listeners" not in request.model_fields_set:
            names = edits.default_transports(store.bridge.build.transports)
            request = request.replace(listeners=[{"transport": each} for each in names])
        proposal, namespace = edits.map_volume(config, request, disks, random)
        if request.secrets:
            new, files = store.keys.assign(
                proposal.config, request.nqn, request.hosts, request.secrets
            )
            proposal = replace(proposal, config=new, new_keys=files)
        return proposal, lambda: listings.namespace(store, namespace)

    def add_namespace(config: Config, request: edits.NamespaceRequest, disks: Disks) -> _Outcome:
        proposal, namespace = edits.add_namespace(config, request, disks, random)
        return proposal, lambda: listings.namespace(store, namespace)

    def create(config: Config, request: placement.NewVolume, disks: Disks) -> _Outcome:
        proposal = placement.create(config, request, disks, random)
        return proposal, lambda: listings.volumes(store, request.name)[0]

    def resize(config: Config, request: placement.Resizing, disks: Disks) -> _Outcome:
        proposal = placement.resize(config, request, disks)
        return proposal, lambda: listings.volumes(store, request.name)[0]

    def change_port(config: Config, request: PortRequest, _: Disks) -> _Outcome:
        changed = set_port(config, request, random)
        return changed, lambda: listings.ports(store)[request.port]

    add(Methods.port_set, change_port)
    edit(Methods.port_drain, partial(ana.set_drained, drained=True))
    edit(Methods.port_resume, partial(ana.set_drained, drained=False))
    add(Methods.map, map_volume)
    add(Methods.unmap, edits.unmap)
    edit(Methods.clear, lambda config, _: edits.clear(config))
    edit(Methods.pcie_set, partial(pcie_methods.change, store))
    add(Methods.ssd_set, hardware.set_ssd)
    add(Methods.ssd_claim, placement.claim)
    add(Methods.ssd_unclaim, placement.unclaim)
    add(Methods.ssd_replace, partial(placement.replace_ssd, random=random))
    add(Methods.volume_create, create)
    add(Methods.volume_resize, resize)
    add(Methods.volume_del, lambda config, request, _: placement.delete(config, request))
    edit(Methods.subsystem_add, partial(edits.add_subsystem, random=random))
    edit(Methods.subsystem_set, edits.set_subsystem)
    edit(Methods.subsystem_del, edits.delete_subsystem)
    add(Methods.namespace_add, add_namespace)
    edit(Methods.namespace_set, edits.set_namespace)
    edit(Methods.namespace_del, edits.delete_namespace)
    edit(Methods.listener_add, edits.add_listener)
    edit(Methods.listener_set, ana.set_listener)
    edit(Methods.listener_del, edits.delete_listener)
    add(Methods.host_add, lambda config, request, _: _add_host(store.keys, config, request))
    edit(Methods.host_set, _set_host)
    edit(Methods.host_del, edits.delete_host)
    edit(Methods.referral_add, edits.add_referral)
    edit(Methods.referral_del, edits.delete_referral)
    edit(Methods.quota_set, edits.set_quota)
    edit(Methods.quota_del, edits.delete_quota)
    edit(Methods.tls_set, lambda config, settings: config.replace(tls=settings))
    edit(Methods.metrics_enable, lambda config, where: config.replace(metrics=where))
    edit(Methods.metrics_disable, lambda config, _: config.replace(metrics=None))
    whole(Methods.config_set, config_methods.replace)
    whole(Methods.config_undo, config_methods.undo)
    return result


def _split(
    method: Change[..., _Request, Any, Any], params: dict[str, Any]
) -> tuple[_Request, bool]:
    """Return the request, and whether it is a dry run. That parameter leaves `params`."""
    dry_run = Trial(dry_run=params.pop("dry_run", False)).dry_run
    return method.request.model_validate(params), dry_run


def _run(
    store: ConfigStore,
    method: Change[..., _Request, _Result, Account],
    plan: _Plan[_Request],
    params: dict[str, Any],
) -> Account:
    (request, dry_run), disks = _split(method, params), store.bridge.disks()
    outcome = store.bridge.interleaving.aside(lambda: plan(store.config, request, disks))
    new, describe = outcome if isinstance(outcome, tuple) else (outcome, Model)
    if isinstance(new, Config):
        new = Proposal(new, request if isinstance(request, Handover) else Handover())
    what = described(method.name, request.model_dump(mode="json", exclude_defaults=True))
    account = store.commit(new, what, dry_run)
    if dry_run:
        return account
    log_change(what)
    return method.result(**dict(describe()), **dict(account))


def _set_host(config: Config, request: edits.HostKeys) -> Config:
    changed = edits.set_host(config, request)
    check_key_paths(changed, config)
    if request.dhchap:
        for path in request.dhchap.files_in_force():
            keys.check(path)
        keys.check_rotation(request.dhchap)
    for path in request.psk.files_in_force() if request.psk else ():
        keys.check(path, keys.ConfiguredPsk)
    return changed


def _add_host(key_store: KeyStore, config: Config, request: edits.NewHost) -> Config | Proposal:
    config = edits.add_host(config, request)
    in_files = {name: x for name, x in (("dhchap", request.dhchap), ("psk", request.psk)) if x}
    if request.secrets:
        if in_files:
            raise InvalidError(f"give `secrets` or `{min(in_files)}`, not both")
        config, files = key_store.assign(config, request.nqn, [request.host], request.secrets)
        return Proposal(config, request, new_keys=files)
    if not in_files:
        return config
    return _set_host(config, edits.HostKeys(nqn=request.nqn, host=request.host, **in_files))
