"""The file that SPDK's save_config writes: its calls are replayed on a blank configuration."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...config.card import NO_TLS
from ...config.credentials import Host, Psk
from ...config.disks import Disk
from ...config.edits import find
from ...config.json_file import Place
from ...config.model import Config, NamedKey
from ...wire.nvme import DISCOVERY_NQN
from ..settings import NO_KEYS, NO_TARGET, Settings, UnsupportedError
from ..spdk import params
from ..spdk.target import EDITS, Target
from .context import Context
from .spdk_bdevs import Bdevs, Traits, effect_of, makes_a_bdev

OLDER_NAMES = {
    "construct_nvme_bdev": "bdev_nvme_attach_controller",
    "construct_null_bdev": "bdev_null_create",
    "nvmf_subsystem_create": "nvmf_create_subsystem",
}


class _Section(Settings):
    subsystem: str
    config: list[Any] | None = None


class _File(Settings):
    subsystems: tuple[_Section, ...]


class _Entry(Settings):
    method: str
    params: dict[str, Any] | None = None


class _Call(NamedTuple):
    place: Place
    method: str
    request: Settings


_Keys = dict[str, tuple[Place, dict[str, Any]]]  # Each keyring_file_add_key, by the key's name.


def read(context: Context) -> Config:
    return _Replay(context).run()


def _calls(context: Context, bdevs: Bdevs, keys: _Keys) -> Iterator[_Call]:
    file = context.parse(_File, context.document.value)
    context.review(file)
    for outer, section in enumerate(file.subsystems):
        context.review(section, "subsystems", outer)
        for inner, item in enumerate(section.config or ()):
            start: Place = ("subsystems", outer, "config", inner)
            batch = (
                [((*start, index), each) for index, each in enumerate(item)]
                if isinstance(item, list)
                else [(start, item)]
            )
            for place, value in batch:
                entry = context.parse(_Entry, value, *place)
                context.review(entry, *place)
                method = OLDER_NAMES.get(entry.method, entry.method)
                if method == "nvmf_subsystem_set_keys":
                    raise context.document.error(place, f"{method}: {NO_KEYS}")
                if makes_a_bdev(method):
                    with context.document.at(*place, "params"):
                        bdevs.add(Traits.model_validate(entry.params or {}))
                if method == "keyring_file_add_key":
                    keys[str((entry.params or {}).get("name"))] = place, entry.params or {}
                elif method in EDITS:
                    request = context.parse(EDITS[method][0], entry.params or {}, *place, "params")
                    yield _Call(place, method, request)
                else:
                    context.ignore(place, f"{method}: {effect_of(method)}")


def _comes_last(call: _Call) -> bool:
    if isinstance(call.request, params.SetQosLimit):
        return True
    return isinstance(call.request, params.OfSubsystem) and call.request.nqn == DISCOVERY_NQN


class _Replay:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._target = Target(context.blank(), self._ssd, context.disks, context.identities)
        self._bdevs = Bdevs()
        self._keys: _Keys = {}
        # Where discovery answers depends on all other listeners, and a bdev of a kind that the
        # bridge lacks is made only with its namespace.
        self._calls = sorted(_calls(context, self._bdevs, self._keys), key=_comes_last)
        self._keyed: list[tuple[Place, params.AddHost, str]] = []  # Left out, and why.

    def run(self) -> Config:
        context = self._context
        if not any(isinstance(call.request, params.CreateSubsystem) for call in self._calls):
            raise context.document.error((), NO_TARGET)
        for call in self._calls:
            with context.entry(_title(call), *call.place):
                self._replay(call)
        taken = {each.name for each in self._target.config.keyring}
        for name, (place, _) in self._keys.items():
            if name not in taken:
                context.ignore(place, "keyring_file_add_key: no host has that key for TLS")
        for place, request, why in self._keyed:
            subsystem = self._target.config.subsystem(request.nqn)
            if subsystem and subsystem.admits(request.host):
                raise context.document.error(
                    place,
                    f"host {request.host} has a key, and {why}; "
                    f"{request.nqn} would let it in without",
                )
        return self._target.config

    def _replay(self, call: _Call) -> None:
        context, target, request = self._context, self._target, call.request
        match request:
            case params.AttachController() if self._is_replaced(request):
                context.review(request, *call.place, "params")
                return
            case params.CreateNull() if context.is_chosen(request.name):
                raise UnsupportedError("`device` replaces it")
            case params.AddHost() if request.dhchap_key or request.dhchap_ctrlr_key:
                self._keyed.append((call.place, request, NO_KEYS))
            case params.AddHost() if request.psk:
                self._add_tls_host(call.place, request)
                return
            case params.AddListener() if request.needs_tls and not context.card.tls:
                raise UnsupportedError(f"secure_channel: {NO_TLS}")
            case params.SetQosLimit() if not target.config.bdev(request.name):
                raise UnsupportedError(
                    "no namespace has that bdev itself, so hosts get no rate limit"
                )
            case params.AddNamespace():
                self._provide(request.namespace.bdev_name)
        context.review(request, *call.place, "params")
        if isinstance(request, params.AddListener) and request.nqn != DISCOVERY_NQN:
            target.config = context.with_address(target.config, request.listen_address.ip())
        if isinstance(request, params.AddNamespace):
            read_only = self._bdevs.is_read_only(request.namespace.bdev_name)
            target.add_namespace(request, read_only)
        else:
            EDITS[call.method][1](target, request)

    def _add_tls_host(self, place: Place, request: params.AddHost) -> None:
        """Its key's file must be at the same path on the bridge's computer."""
        context, target = self._context, self._target
        is_known = request.psk in self._keys or request.psk.startswith("/")
        if not (context.card.tls and is_known):
            why = "the file does not say where its psk is" if context.card.tls else NO_TLS
            self._keyed.append((place, request, why))
            raise UnsupportedError(f"psk: {why}")
        context.review(request, *place, "params")
        path, subsystem = request.psk, find(target.config, request.nqn)
        if request.psk in self._keys:
            where, settings = self._keys[request.psk]
            key = context.parse(params.AddKey, settings, *where, "params")
            if NamedKey(name=key.name, path=(path := key.path)) not in target.config.keyring:
                target.add_key(key)
        host = Host(nqn=request.host, psk=Psk(key_file=path))
        target.config = target.config.with_subsystem(subsystem.with_host(host))

    def _is_replaced(self, request: params.AttachController) -> bool:
        """Make the controller's bdev if `device` names it, the controller or its address."""
        context, bdev = self._context, f"{request.name}n1"
        name = next(filter(context.is_chosen, (bdev, request.name, request.traddr)), None)
        if name is None:
            return False
        # A remote controller comes once for each path.
        if not self._target.config.bdev(bdev):
            self._target.add_bdev(bdev, *context.chosen(name), controller=request.name)
        return True

    def _provide(self, name: str) -> None:
        """See that a namespace's bdev exists, whatever kind it was."""
        context, target = self._context, self._target
        known = {key for bdev in target.config.bdevs for key in (bdev.name, str(bdev.uuid))}
        if name in known:
            return
        if not context.is_chosen(name):
            context.require_choices(
                ((*place, "params", "namespace", "bdev_name"), request.namespace.bdev_name)
                for place, _, request in self._calls
                if isinstance(request, params.AddNamespace)
                and request.namespace.bdev_name not in known
            )
        chosen, traits = context.chosen(name), self._bdevs.traits(name)
        for difference in traits.differences(chosen.disk.block_size, chosen.disk.size):
            context.note(f"hosts will see another {name}: {difference}")
        target.add_bdev(name, *chosen, uuid=traits.uuid)

    def _ssd(self, traddr: str) -> Disk:
        """A PCI address is the other machine's, and says nothing of the bridge's slots."""
        disk = self._context.disks.find(traddr)
        if disk is None or disk.problem:
            raise UnsupportedError("no `device` names it")
        return disk


def _title(call: _Call) -> str:
    named = (getattr(call.request, key, None) for key in ("name", "host", "nqn"))
    return " ".join([call.method, *(name for name in named if isinstance(name, str))])
