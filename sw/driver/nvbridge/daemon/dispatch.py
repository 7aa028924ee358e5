"""Gives each method of the API its handler."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from ..api.measurements import ProfileWindow
from ..api.method import Method
from ..api.methods import Methods
from ..api.requests import CaptureStart, ConnectionFilter, SubsystemFilter
from ..api.results import ConnectionStatus, Event
from ..api.server import Handler
from ..base.errors import InvalidError, NotFoundError
from ..base.events import EventLog
from ..base.futures import start
from ..base.scheduler import Task
from ..base.version import release
from ..config import edits
from ..config.fields import Model
from ..config.history import LONGEST_DESCRIPTION
from ..config.model import Subsystem
from ..net.links import watch_links
from . import (
    change_methods,
    config_methods,
    core_methods,
    listings,
    pcie_methods,
    reservation_methods,
    spdk_methods,
    spdk_statistics,
    ssd_life_methods,
    ssd_methods,
)
from .callers import log_change, require_local
from .statistics import Statistics
from .store import ConfigStore

_Request = TypeVar("_Request", bound=Model)
_Result = TypeVar("_Result")

# They change something outside the configuration, and may take long or fail half-way.
ACTIONS = (
    *(Methods.core_replace, Methods.core_forget, Methods.core_release, Methods.core_resume),
    *(Methods.ssd_rescan, Methods.reservation_clear, Methods.perf_start, Methods.perf_stop),
    *(Methods.ssd_format, Methods.ssd_sanitize, Methods.ssd_self_test, Methods.ssd_shutdown),
    *(Methods.ssd_firmware_update, Methods.ssd_firmware_activate),
)


def handlers(store: ConfigStore, statistics: Statistics, events: EventLog) -> dict[str, Handler]:
    """Return all that the socket offers, and start the tasks that it relies on."""
    bridge = store.bridge
    bridge.scheduler.spawn(statistics.keep_up())
    bridge.scheduler.spawn(watch_links(bridge.why_down, lambda: bridge.ports, bridge.announce))
    bridge.scheduler.spawn(bridge.send_lldp())
    running = release()  # An upgrade changes what is installed, and not what runs.
    own = {
        **change_methods.handlers(store),
        **spdk_statistics.handlers(store, statistics),
        **_cores(store),
        **_ssds(store),
        **ssd_life(store),
        **_listings(store),
        **_measurements(store, statistics),
        **_answer(Methods.capture_start, partial(_start_capture, store)),
        **_answer(Methods.capture_read, lambda capture: bridge.captures.read(capture.id)),
        **_answer(Methods.capture_stop, lambda capture: bridge.captures.stop(capture.id)),
        **_answer(Methods.version, lambda _: running),
        **_answer(Methods.connection_drop, partial(_drop, store)),
        **_answer_later(Methods.reservation_clear, partial(reservation_methods.clear, store)),
        **_answer(Methods.config_get, lambda _: config_methods.get(store)),
        **_answer(Methods.config_history, lambda _: list(store.config.ledger.changes)),
        **_answer(Methods.event_list, lambda seen: [Event(**x) for x in events.after(seen.after)]),
    }
    own |= {each.name: partial(_logged, each, own[each.name]) for each in ACTIONS}
    return own | spdk_methods.handlers(store, own)


def _logged(method: Method[..., Any, Any], handler: Handler, params: dict[str, Any]) -> Any:
    given = method.request.model_validate(params).model_dump(mode="json", exclude_unset=True)
    log_change(f"asked for {change_methods.described(method.name, given)}"[:LONGEST_DESCRIPTION])
    return handler(params)


def _answer(
    method: Method[..., _Request, _Result], handler: Callable[[_Request], _Result]
) -> dict[str, Handler]:
    return {method.name: lambda params: handler(method.request.model_validate(params))}


def _answer_later(
    method: Method[..., _Request, _Result], handler: Callable[[_Request], Future[_Result]]
) -> dict[str, Handler]:
    return {method.name: lambda params: handler(method.request.model_validate(params))}


def _cores(store: ConfigStore) -> dict[str, Handler]:
    scheduler = store.bridge.scheduler
    return {
        **_answer(Methods.core_list, lambda _: listings.cores(store)),
        **_answer(Methods.core_replace, partial(core_methods.replace, store)),
        **_answer(Methods.core_forget, partial(core_methods.forget, store)),
        **_answer(Methods.core_resume, partial(core_methods.resume, store)),
        **_answer_later(
            Methods.core_release, lambda x: start(scheduler, core_methods.release(store, x))
        ),
    }


def _ssds(store: ConfigStore) -> dict[str, Handler]:
    scheduler = store.bridge.scheduler
    return {
        **_answer(Methods.ssd_list, lambda _: [listings.ssd(store, x) for x in store.bridge.ssds]),
        **_answer(Methods.pcie_list, lambda _: pcie_methods.listing(store)),
        **_answer(Methods.ssd_show, partial(ssd_methods.show, store)),
        **_answer_later(Methods.ssd_smart, lambda x: start(scheduler, ssd_methods.smart(store, x))),
        **_answer_later(Methods.ssd_rescan, lambda _: start(scheduler, ssd_methods.rescan(store))),
    }


def ssd_life(store: ConfigStore) -> dict[str, Handler]:
    def later(
        method: Method[..., _Request, _Result],
        handler: Callable[[ConfigStore, _Request], Task[_Result]],
    ) -> dict[str, Handler]:
        return _answer_later(method, lambda x: start(store.bridge.scheduler, handler(store, x)))

    return {
        **later(Methods.ssd_format, ssd_life_methods.format_ssd),
        **later(Methods.ssd_sanitize, ssd_life_methods.sanitize),
        **later(Methods.ssd_firmware_list, ssd_life_methods.firmware_slots),
        **later(Methods.ssd_firmware_update, ssd_life_methods.update_firmware),
        **later(Methods.ssd_firmware_activate, ssd_life_methods.activate_firmware),
        **later(Methods.ssd_self_test, ssd_life_methods.self_test),
        **later(Methods.ssd_shutdown, ssd_life_methods.shut_down),
        **_answer(Methods.ssd_progress, lambda _: ssd_life_methods.progress(store)),
    }


def _measurements(store: ConfigStore, statistics: Statistics) -> dict[str, Handler]:
    bridge, perf, profiler = store.bridge, store.bridge.perf, store.bridge.profiler
    return {
        **_answer(Methods.stats, lambda _: statistics.events()),
        **_answer(Methods.io_stats, lambda _: statistics.io()),
        **_answer(Methods.pool_list, lambda _: listings.pools(store)),
        **_answer(Methods.perf_start, bridge.start_perf),
        **_answer(Methods.perf_status, lambda run: perf.status(run.id)),
        **_answer(Methods.perf_stop, lambda run: perf.stop(run.id)),
        **_answer_later(
            Methods.profile, lambda span: start(bridge.scheduler, profiler.measure(span.seconds))
        ),
        **_answer(Methods.profile_start, lambda x: ProfileWindow(id=profiler.start(x.skip_idle))),
        **_answer(Methods.profile_stop, lambda window: profiler.stop(window.id)),
    }


def _listings(store: ConfigStore) -> dict[str, Handler]:
    def per_subsystem(
        method: Method[..., SubsystemFilter, list[_Result]],
        rows: Callable[[Subsystem], list[_Result]],
    ) -> dict[str, Handler]:
        def run(request: SubsystemFilter) -> list[_Result]:
            config, nqn = store.config, request.nqn
            listing = []
            for each in config.subsystems if nqn is None else (edits.find(config, nqn),):
                listing += rows(each)
                store.bridge.interleaving.pause()
            return listing

        return _answer(method, run)

    return {
        **per_subsystem(Methods.subsystem_list, lambda each: [listings.subsystem(store, each)]),
        **per_subsystem(Methods.namespace_list, partial(listings.namespaces, store)),
        **per_subsystem(Methods.listener_list, partial(listings.listeners, store)),
        **per_subsystem(Methods.reservation_list, partial(reservation_methods.listing, store)),
        **per_subsystem(Methods.host_list, partial(listings.hosts, store)),
        **_answer(Methods.volume_list, lambda request: listings.volumes(store, request.name)),
        **_answer(Methods.erasure_list, lambda _: listings.erasures(store)),
        **_answer(Methods.port_list, lambda _: listings.ports(store)),
        **_answer(Methods.referral_list, lambda _: list(store.config.referrals)),
        **_answer(Methods.quota_list, lambda _: listings.quotas(store)),
        **_answer(Methods.connection_list, partial(_matching, store)),
        **_answer(Methods.tls_show, lambda _: listings.tls(store)),
        **_answer(Methods.metrics_show, lambda _: store.metrics.settings),
    }


def _matching(store: ConfigStore, request: ConnectionFilter) -> list[ConnectionStatus]:
    wanted = request.model_dump(exclude_none=True).items()
    return [row for row in listings.connections(store) if wanted <= vars(row).items()]


def _drop(store: ConfigStore, request: ConnectionFilter) -> int:
    if not request.model_dump(exclude_none=True):
        raise InvalidError("name a connection, a host or a subsystem")
    ids = {row.id for row in _matching(store, request)}
    if not ids:
        raise NotFoundError("no connection matches; see `connection_list`")
    store.bridge.scheduler.refresh()
    for number, queue, _ in listings.queues(store):
        if number in ids and not queue.stopped:
            queue.link.close("the operator dropped it")
            store.bridge.interleaving.pause()
    log_change(change_methods.described("connection_drop", request.model_dump(exclude_none=True)))
    return len(ids)


def _start_capture(store: ConfigStore, request: CaptureStart) -> int:
    if request.payload:
        require_local("`payload`")
    if request.port is not None and request.port >= store.bridge.ports:
        raise NotFoundError(f"there is no port {request.port}; see `port_list`")
    id_ = store.bridge.captures.start(request)
    log_change(change_methods.described("capture_start", request.model_dump(exclude_none=True)))
    return id_
