"""A virtual card in lock step, with the daemon in this process.

Time moves only while a test waits, so time-outs can be short on a machine of any speed.
"""

import select
import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random

from pydantic_core import to_jsonable_python

from nvbridge.base.futures import start
from nvbridge.base.timing import MILLISECOND, SECOND, WALL_CLOCK_SIMULATION
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge.daemon import change_methods, listings
from nvbridge.daemon.startup import start_up
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from nvbridge.hw.bus.virtual_server import VirtualServer
from nvbridge.hw.cards import Cards
from nvbridge.hw.function import Reach
from nvbridge_tools.sim.simulation import Simulation

from .mortal import Killed, MortalBus
from .network import FrameSocket, Nic
from .pools import lacking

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
RESEND_US = 50 * MILLISECOND


class _Cable(FrameSocket):
    def __init__(self, card, port):
        super().__init__(card.folder / f"port{port}.sock")
        self._card = card

    def receive(self):
        def has_frame():
            return select.select([self._socket], [], [], 0)[0]

        # A frame may have died with its daemon, and then the host must resend.
        card, resend_us = self._card, self._card.bus.now_us() + RESEND_US
        card.settles(
            lambda: has_frame() or (card.kills and card.bridge.scheduler.now_us > resend_us)
        )
        return super().receive() if has_frame() else None


class _Slots(Cards):
    def __init__(self, life, addresses):
        self.waiter, self.can_change, self._addresses = life, len(addresses) > 1, addresses

    def addresses(self):
        return sorted(filter(None, self._addresses))

    def open(self, address):
        core = self._addresses.index(address)
        return Reach(self.waiter.of_core(core), VirtualServer(self.waiter, core), address)

    def close(self, address):
        pass


class Lockstep:
    """A context manager. With `keeps`, the daemon has files, and a new one follows each kill."""

    def __init__(self, seed, keeps=False, **card):
        self.seed, self.kills, self._is_stopped = seed, 0, False
        # Of each core. A test may change them, as if cards were moved. None is off the bus.
        self.addresses = [f"0000:{0x41 + core:02x}:00.0" for core in range(card.get("cores", 1))]
        with ExitStack() as stack:
            # Not pytest's folder, whose path can be too long for a socket.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bridge-")))
            simulation = Simulation(self.folder)
            simulation.start_card(detach=False, lockstep=True, seed=seed, **card)
            stack.callback(lambda: print(simulation.card.last_words()))
            stack.callback(simulation.stop)
            self.bus = stack.enter_context(closing(VirtualCardBus(simulation.card_socket)))
            self._stack = stack.pop_all()
        self.config_path = self.folder / "config.json" if keeps else None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def new_daemon(self, timing=None, accesses=None, **options):
        """Start one in place of any other, with no farewell. It lasts for so many accesses."""
        self.timing, self.life = timing or self.timing, MortalBus(self.bus, accesses)
        random = Random(self.seed + self.kills)
        cards = _Slots(self.life, self.addresses)
        self.store = start_up(cards, self.timing, self.config_path, random, **options)
        self.bridge = self.store.bridge

    @property
    def core(self):
        return self.bridge.cores[0]

    @contextmanager
    def replacing_a_killed_daemon(self):
        try:
            yield
        except Killed:
            self.kills += 1
            self.new_daemon()

    @contextmanager
    def daemon_stopped(self, is_stopped=True):
        self._is_stopped = is_stopped
        yield
        self._is_stopped = False

    def step(self, longest_us):
        if self._is_stopped:
            self.bus.sleep_us(longest_us)
            return
        with self.replacing_a_killed_daemon():
            self.bridge.step(longest_us)
            self.store.store_progress()

    def lent(self, *, connected=False):
        with self.life.spared():
            return lacking(map(dict, listings.pools(self.store)), connected)


class LockstepCard(Lockstep):
    """`start_daemon` gives port 0 the address 192.0.2.1/24 and MTU 9000."""

    def __init__(self, ssds=3, seed=1, keeps=False, **card):
        super().__init__(seed, keeps, ssds=ssds, **{"ssd_size": 1 << 20} | card)

    def start_daemon(self, timing=QUICK):
        self.new_daemon(timing)
        self.store.set_port(PortRequest(port=0, ips=["192.0.2.1/24"], mtu=9000))

    def map(self, device, nqn, transport="tcp"):
        listeners = (Listener(transport=transport, port=0, service=4420),)
        self.store.map(MapRequest(device=device, nqn=nqn, any_host=True, listeners=listeners))

    def call(self, method, **params):
        """Make a change as the socket would."""
        return to_jsonable_python(change_methods.handlers(self.store)[method](params))

    def nic(self, ip="192.0.2.2", port=0, **options):
        return Nic(self._stack.enter_context(closing(_Cable(self, port))), ip, **options)

    def fault(self, kind, ssd, **options):
        self.bus.command("fault", kind=kind, ssd=ssd, **options)

    def image(self, ssd, offset, length):
        with (self.folder / f"ssd{ssd}.img").open("rb") as image:
            image.seek(offset)
            return image.read(length)

    def run(self, duration_us):
        end_us = self.bus.now_us() + duration_us
        while (left_us := end_us - self.bus.now_us()) > 0:
            self.step(left_us)

    def settles(self, condition, patience_us=2 * SECOND):
        deadline_us, step_us = self.bus.now_us() + patience_us, SHORTEST_STEP_US
        while not condition():
            assert self._now_us() < deadline_us, "the bridge never got there"
            self.step(step_us)
            step_us = min(2 * step_us, LONGEST_STEP_US)

    def _now_us(self):
        return self.bus.now_us() if self._is_stopped else self.bridge.scheduler.now_us

    def finish(self, task):
        future = start(self.bridge.scheduler, task)
        self.settles(future.done)
        return future.result()

    def wait_for_pools(self, *, connected=True):
        """Wait until all is back in its pool. With `connected`, hosts may keep their queues."""
        self.settles(lambda: not self.lent(connected=connected))
