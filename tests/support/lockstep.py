"""A virtual card in lock step, with the daemon in this process.

Time moves only while a test waits, so time-outs can be short on a machine of any speed.
"""

import select
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from random import Random

from nvbridge.bus.virtual_card import VirtualCardBus
from nvbridge.config import Listener
from nvbridge.futures import start
from nvbridge.mapping import MapRequest, PortRequest
from nvbridge.service import Service
from nvbridge.timing import MILLISECOND, SECOND, WALL_CLOCK_SIMULATION
from nvbridge_tools.simulation import Simulation

from .network import FrameSocket, Nic

# The network's time-outs stay long, since the hosts answer only between steps.
QUICK = replace(
    WALL_CLOCK_SIMULATION,
    link_us=10 * MILLISECOND,
    link_settle_us=100,
    device_us=50 * MILLISECOND,
    laggard_us=10 * MILLISECOND,
    watch_us=5 * MILLISECOND,
    ssd_timeout_us=10 * MILLISECOND,
)
SHORTEST_STEP_US, LONGEST_STEP_US = 10, 2 * MILLISECOND


class _Cable(FrameSocket):
    def __init__(self, card):
        super().__init__(card.folder / "port0.sock")
        self._card = card

    def receive(self):
        self._card.settles(lambda: select.select([self._socket], [], [], 0)[0])
        return super().receive()


class LockstepCard:
    """A context manager. `start_daemon` gives port 0 the address 192.0.2.1/24 and MTU 9000."""

    def __init__(self, ssds=3, seed=1):
        self._seed = seed
        with ExitStack() as stack:
            # Not pytest's folder, whose path can be too long for a socket.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bridge-")))
            simulation = Simulation(self.folder)
            simulation.start_card(
                detach=False, lockstep=True, ssds=ssds, ssd_size=1 << 20, seed=seed
            )
            stack.callback(lambda: print(simulation.card.last_words()))
            stack.callback(simulation.stop)
            self.bus = stack.enter_context(closing(VirtualCardBus(simulation.card_socket)))
            self._stack = stack.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_daemon(self, timing=QUICK):
        self.service = Service(self.bus, timing, None, Random(self._seed))
        self.service.set_port(PortRequest(port=0, ips=["192.0.2.1/24"], mtu=9000))

    def map(self, device, nqn, transport="tcp"):
        listeners = (Listener(transport=transport, port=0, service=4420),)
        self.service.map(MapRequest(device=device, nqn=nqn, any_host=True, listeners=listeners))

    def nic(self, ip="192.0.2.2"):
        return Nic(self._stack.enter_context(closing(_Cable(self))), ip)

    def fault(self, kind, ssd, **options):
        self.bus.command("fault", kind=kind, ssd=ssd, **options)

    def image(self, ssd, offset, length):
        with (self.folder / f"ssd{ssd}.img").open("rb") as image:
            image.seek(offset)
            return image.read(length)

    def run(self, duration_us):
        end_us = self.bus.now_us() + duration_us
        while (left_us := end_us - self.bus.now_us()) > 0:
            self.service.step(left_us)

    def settles(self, condition, patience_us=2 * SECOND):
        deadline_us, step_us = self.bus.now_us() + patience_us, SHORTEST_STEP_US
        while not condition():
            assert self.service.scheduler.now_us < deadline_us, "the bridge never got there"
            self.service.step(step_us)
            step_us = min(2 * step_us, LONGEST_STEP_US)

    def finish(self, task):
        future = start(self.service.scheduler, task)
        self.settles(future.done)
        return future.result()

    def wait_for_pools(self, *, connected=True):
        """Wait until all is back in its pool. With `connected`, hosts may keep their queues."""
        rows = self.service.pools.describe
        self.settles(
            lambda: all(
                row["free"] == row["at_rest"] or (connected and row["held_by"] == "hosts")
                for row in rows()
            )
        )
