"""A card in lock step, its daemon in this process, and the modelled hosts of its "soak" command.

Time is simulated and idle time is skipped, so the bridge has a board's time-outs, and one seed
gives one run. The models stop the run at a wrong byte, and at a write that lands out of turn.
"""

import itertools
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from random import Random

from nvbridge.base.timing import BOARD, MILLISECOND, SECOND
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge_tools.sim.bench_run import BRIDGE_ADDRESSES
from nvbridge_tools.sim.card_program import tls_build
from nvbridge_tools.sim.tls_key import AES_128_KEY_BYTES, AES_256_KEY_BYTES, TlsKey

from .lockstep import Lockstep

TRANSPORTS = "tcp", "roce", "iwarp"
PORTS = range(len(BRIDGE_ADDRESSES))
SSDS, SSD_BYTES = 4, 16 << 20
# Each Keep Alive, and each look at the SSDs, ends a stretch of idle time, and so costs cycles.
KATO_MS, TIMING = 30_000, replace(BOARD, watch_us=BOARD.ssd_timeout_us)
PATIENCE_US = 120 * SECOND
TLS_SHARE = 0.75


def nqn_of(ssd):
    return f"nqn.2025-01.org.example:soak{ssd}"


class Session:
    """One association. Its attributes are its settings, and then what the card says of it."""

    def __init__(self, rig, **settings):
        self.settings = settings
        self._rig = rig
        nqn, tls = nqn_of(settings["ssd"]), rig.tls_of(settings)
        self.number = rig.soak("open", nqn=nqn, tls=tls, **settings)["session"]

    def __repr__(self):
        return f"{self.settings}: {self.status()}"

    def __getattr__(self, name):
        return self.settings[name] if name in self.settings else self.status()[name]

    def status(self):
        return self._rig.soak("status", sessions=[self.number])["sessions"][0]

    def do(self, action, **arguments):
        self._rig.soak(action, session=self.number, **arguments)

    @property
    def has_ended(self):
        return self.state == "ended"

    @property
    def errors(self):
        return sum(count for status, count in self.completions.items() if status != "0")

    @property
    def is_busy(self):
        status = self.status()
        return status["state"] != "ended" and (status["state"] != "ready" or status["unfinished"])


class Rig(Lockstep):
    """A context manager. Every SSD is served over every transport on both ports.

    With `tls`, the card has TLS, and most hosts of NVMe/TCP use it, with either cipher.
    """

    def __init__(self, seed, tls=False):
        build = tls_build() if tls else None
        super().__init__(seed, keeps=True, build=build, memory=True, ssds=SSDS, ssd_size=SSD_BYTES)
        self.random = Random(seed)
        lengths = (AES_128_KEY_BYTES, AES_256_KEY_BYTES) if tls else ()
        self._keys = [TlsKey(self.folder, self.random.randbytes(each)) for each in lengths]
        self.sessions = []
        self.completions = Counter()  # Of the sessions that are over: by transport and status.
        self._identities = itertools.count()

    def __enter__(self):
        with ExitStack() as stack:
            stack.push(self)
            self._serve()
            stack.pop_all()
        return self

    def _serve(self):
        self.new_daemon(TIMING)
        for port, address in enumerate(BRIDGE_ADDRESSES):
            self.store.set_port(PortRequest(port=port, ips=(address,), mtu=9000))
        listeners = [Listener(transport=name, port=port) for name in TRANSPORTS for port in PORTS]
        for ssd in range(SSDS):
            self.store.map(
                MapRequest(device=f"ssd{ssd}", nqn=nqn_of(ssd), any_host=True, listeners=listeners)
            )
        self.until(lambda: all(self.port(port)["resolved"] for port in PORTS))

    def tls_of(self, settings):
        """Give a host its key, if it is to have one. The same host always gets the same."""
        host, nqn = settings["identity"], nqn_of(settings["ssd"])
        random = Random(f"{self.seed} {host}")
        if not self._keys or settings["transport"] != "tcp" or random.random() > TLS_SHARE:
            return None
        key = random.choice(self._keys)
        self.store.edit(partial(key.required, host=host, subnqn=nqn))
        return key.offer(host, nqn) | {"shares_records": random.random() < 0.5}

    def soak(self, action, **arguments):
        return self.bus.command("soak", action=action, **arguments)

    def port(self, port):
        return self.soak("status")["ports"][port]

    def until(self, condition, step_us=SECOND):
        deadline = self.bus.now_us() + PATIENCE_US
        while not condition():
            assert self.bus.now_us() < deadline, f"{self.lent()} lent to {self.sessions}"
            self.soak("status")  # Takes the news, which would end the step at once.
            self.step(step_us)

    def pass_time(self, microseconds):
        end = self.bus.now_us() + microseconds
        self.until(lambda: self.bus.now_us() >= end, max(1, microseconds // 4))

    def open(self, transport, port, **settings):
        """Start a session, without waiting for it."""
        chosen = {
            "identity": next(self._identities),
            "host": self.random.randrange(8),
            "ssd": self.random.randrange(SSDS),
            "queues": self.random.randint(1, 3),
            "depth": self.random.choice([4, 16, 32]),
            "kato_ms": KATO_MS,
            "digests": self.random.random() < 0.5,
        }
        self.sessions.append(Session(self, transport=transport, port=port, **chosen | settings))
        return self.sessions[-1]

    def finish(self, sessions):
        for session in sessions:
            self.until(lambda session=session: not session.is_busy)

    def settle(self):
        """Wait until the bridge holds nothing but the open queues; return the ended sessions."""
        self.finish(self.sessions)

        def is_at_rest():
            queues = sum(1 + each.connected for each in self.sessions if not each.has_ended)
            return Counter(self.lent()) == Counter(connections=queues, grantable_queues=queues)

        self.until(is_at_rest, 20 * MILLISECOND)
        ended = [each for each in self.sessions if each.has_ended]
        for session in ended:
            session.do("fence")
            self.sessions.remove(session)
            for status, count in session.completions.items():
                self.completions[session.transport, int(status)] += count
        return ended

    def end_all(self):
        for session in self.sessions:
            session.do("hang_up")
        self.settle()
        assert not self.lent()
