"""Shuts down the SSDs that a card runs, before a reset or a loss of power that is foreseen.

It goes by the card's own table, so it needs neither a journal nor a daemon. Hosts' new commands
wait from then on; a daemon that adopts the card resets the SSDs, and lets them go on.
"""

import logging

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.functions import Functions
from ..hw.registers.ssd import CommandOp, Ssd, StageControlState
from ..wire import nvme, pci
from .bring_up import ports_of
from .enumeration import Endpoint, Link, Location, PcieError
from .errors import SsdError
from .port import Port
from .properties import Properties

IN_USE = StageControlState.ADMIN, StageControlState.RUNNING

log = logging.getLogger(__name__)


def shut_down_ssds(functions: Functions, timing: Timing) -> dict[str, str | None]:
    """Return the SSDs that were in use, each with what kept it from shutting down, or None.

    It has a scheduler of its own, so that no task of a daemon sends them anything meanwhile.
    """
    shutdown = _Shutdown(functions, Scheduler(functions.clock), timing)
    shutdown.run()
    for name, problem in shutdown.outcomes.items():
        if problem:
            log.warning("%s was not shut down: %s", name, problem)
        else:
            log.info("%s is shut down", name)
    return shutdown.outcomes


class _Shutdown:
    def __init__(self, functions: Functions, scheduler: Scheduler, timing: Timing) -> None:
        self.outcomes: dict[str, str | None] = {}
        self._functions, self._scheduler, self._timing = functions, scheduler, timing

    def run(self) -> None:
        ports = ports_of(self._functions, self._scheduler, self._timing)
        places = {}
        for card in (core.registers for core in self._functions.live):
            for index in range(card.mgmt.ssds.read()):
                card.ssd.command.write(ssd=index, op=CommandOp.LOAD)
                control = card.ssd.stage.control.read()
                if control.state in IN_USE:
                    places[index] = ports[control.port], Location.of(control.requester)
        self._scheduler.finish(*(self._one(index, *place) for index, place in places.items()))

    def _one(self, index: int, port: Port, location: Location) -> Task[None]:
        scheduler, timing, name = self._scheduler, self._timing, f"ssd{index}"
        self.outcomes[name] = None
        self._functions.set_ssd_limit(index, 0)
        yield from scheduler.until(
            lambda: not self._functions.ssd_in_flight(index), timing.laggard_us
        )
        for core in self._functions.live:
            _stop_doorbells(core.registers.ssd, index)
        yield from port.fence(scheduler, timing)
        try:
            bar = pci.Bar.from_int((yield from port.probe_config(location, pci.Offset.BAR0)))
            endpoint = Endpoint(location, bar.address << pci.BAR_ADDRESS_SHIFT, 0, Link(0, 0), ())
            properties = Properties(port, endpoint, scheduler, timing)
            status = yield from properties.status()
            if status.shst == nvme.SHUTDOWN_COMPLETE:
                return
            if status.cfs or not status.rdy:
                raise SsdError("its controller has failed, or is not ready")
            if self._functions.ssd_in_flight(index):
                # A write that completed after the shutdown would be acknowledged, and then lost.
                yield from properties.discover()
                yield from properties.disable()
            yield from properties.shut_down()
        except (SsdError, PcieError) as error:
            self.outcomes[name] = str(error)


def _stop_doorbells(ssd: Ssd, index: int) -> None:
    ssd.command.write(ssd=index, op=CommandOp.LOAD)
    if (control := ssd.stage.control.read()).state not in IN_USE:
        return
    ssd.stage.control.write(
        requester=control.requester,
        any_requester=control.any_requester,
        port=control.port,
        queue_order=control.queue_order,
        state=StageControlState.ADMIN,
    )
    ssd.command.write(ssd=index, op=CommandOp.STORE)
