"""Watches the Ethernet links."""

import logging
from collections.abc import Callable

from ..base.scheduler import Task
from ..base.timing import SECOND

log = logging.getLogger(__name__)


def watch_links(
    why_down: Callable[[int], str | None], ports: Callable[[], int], on_up: Callable[[int], None]
) -> Task[None]:
    was_up = {port: not why_down(port) for port in range(ports())}
    while True:
        yield SECOND
        for port in range(ports()):
            problem, before = why_down(port), was_up.get(port)
            was_up[port] = not problem
            if before and problem:
                log.warning("the link of port %d is down: %s", port, problem)
            elif not before and not problem:
                log.info("the link of port %d is up", port)
                on_up(port)
