"""One run of the benchmark: a virtual card in lock step, with the daemon in this process."""

import math
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import Progress

from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import BENCHMARK, BOARD, SECOND
from nvbridge.config.disks import NULL_DISK
from nvbridge.config.edits import MapRequest
from nvbridge.config.fields import MAX_QUEUE_DEPTH
from nvbridge.config.model import Listener, Quota
from nvbridge.config.ports import PortRequest
from nvbridge.config.volumes import RateLimit
from nvbridge.daemon.bridge import Bridge
from nvbridge.daemon.startup import start_up
from nvbridge.daemon.store import ConfigStore
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from nvbridge.hw.bus.virtual_server import virtual_cores
from nvbridge.hw.capabilities import PORTS_PER_CORE
from nvbridge.wire.inet import IpInterface

from .card_program import tls_build
from .profile import SteadyProfile
from .simulation import Simulation
from .tls_key import AES_128_KEY_BYTES, HOST_NQN, TlsKey
from .workload import Dealer, Job, ssd_bytes

BRIDGE_ADDRESSES = (IPv4Interface("192.0.2.1/24"), IPv4Interface("198.51.100.1/24"))  # By port.
CORE_ADDRESS = "198.18.{}.1/24"  # Of several cores.
OVER_IPV6 = "2001:db8::{}/120"  # With the IPv4 address in it.
BENCH_NQN = "nqn.2025-01.org.example:bench{}"
MOST_CONNECTIONS = 1023  # On one core.
STEP_US = 200

Json = dict[str, Any]


class _Port(NamedTuple):
    number: int
    address: IpInterface
    transport: str


@dataclass(frozen=True)
class Run:
    jobs: Sequence[Job]
    subsystems: int
    transports: Sequence[str]  # One, or one for each port of the only core.
    card: Json  # Options of the virtual card.
    command: Json  # Fields of its `bench` command.
    limit: RateLimit  # Of the first subsystem.
    probe: bool
    profile: bool
    ipv6: bool = False
    tls: bool = False  # For every connection over NVMe/TCP.

    def result(self) -> Json:
        ports, serving = self._ports()
        if self.ipv6:
            ports = [
                x._replace(address=IPv6Interface(OVER_IPV6.format(x.address.ip))) for x in ports
            ]
        capacity = NULL_DISK.size if self.command["null"] else ssd_bytes(self.jobs)
        dealer = Dealer(serving, self.command["hosts"], MAX_QUEUE_DEPTH - 1, capacity, self.probe)
        threads = self._checked(dealer)
        nqns = [BENCH_NQN.format(index) for index in range(self.subsystems)]
        # The benchmark's short RoCEv2 time-out would close a stalled queue pair and free its pages.
        timing = BOARD if self.command["stall"] else BENCHMARK
        with tempfile.TemporaryDirectory() as folder:
            simulation = Simulation(Path(folder))
            build = tls_build() if self.tls else None
            simulation.start_card(
                detach=False,
                build=build,
                lockstep=True,
                memory=True,
                ssd_size=capacity,
                **self.card,
            )
            with (
                simulation.ending_on_failure(),
                closing(VirtualCardBus(simulation.card_socket)) as bus,
            ):
                random = Random(self.card["seed"])
                store = start_up(bus, timing, None, random, cores=virtual_cores(bus))
                self._serve(store, nqns, [[ports[at] for at in each] for each in serving])
                self._make_room(store, len(ports), sum(len(_connections(x)) for x in threads))
                if self.tls:
                    key = TlsKey(simulation.folder, random.randbytes(AES_128_KEY_BYTES))
                    self._secure(store, key, nqns, ports, threads)
                cabled = [
                    {"port": x.number, "address": str(x.address.ip), "transport": x.transport}
                    for x in ports
                ]
                command = self.command | {"limit_interval_us": self._limit_interval_us()}
                bus.command("bench", subsystems=nqns, ports=cabled, threads=threads, **command)
                turn = sum(each["iodepth"] for each in threads)
                ios = self.command["ios"]
                profiled = SteadyProfile(store.bridge, turn, ios) if self.profile else None
                _await_end(store.bridge, bus)
                result = bus.command("result")
                result["overflows"] = _overflows(store.bridge)
                if self._limit_interval_us() and self.subsystems == 1:
                    result["of_limit"] = max(
                        result["iops"] / (self.limit.iops or math.inf),
                        result["gbps"] * 1e9 / 8 / (self.limit.bandwidth or math.inf),
                    )
                if profiled:
                    result["profile"] = profiled.result()
            simulation.stop()
        names = dict.fromkeys(job.name for job in self.jobs)
        result["jobs"] = [{"name": x} | row for x, row in zip(names, result["jobs"], strict=True)]
        return result

    def _ports(self) -> tuple[list[_Port], list[Sequence[int]]]:
        """Return the ports with hosts, and for each subsystem the places of those that serve it."""
        if (cores := self.card["cores"]) > 1:
            ports = [
                _Port(n * PORTS_PER_CORE, IPv4Interface(CORE_ADDRESS.format(n)), self.transports[0])
                for n in range(cores)
            ]
            return ports, [range(cores)] * self.subsystems
        ports = [_Port(n, BRIDGE_ADDRESSES[n], name) for n, name in enumerate(self.transports)]
        if self.subsystems < len(ports):
            raise BridgeError("each port needs a subsystem of its own, but there is only one")
        return ports, [[n * len(ports) // self.subsystems] for n in range(self.subsystems)]

    def _checked(self, dealer: Dealer) -> list[Json]:
        threads, room = [], MOST_CONNECTIONS * self.card["cores"]
        for thread in dealer.threads(self.jobs):
            threads.append(thread)
            if (room := room - len(_connections(thread))) < 0:
                raise BridgeError(f"a core has room for {MOST_CONNECTIONS} connections at most")
        stall = self.command["stall"]
        if stall == "ssd" and all(0 in job.ssds for job in self.jobs):
            raise BridgeError("a hung SSD needs connections to two SSDs or more, by separate jobs")
        hosts = {each["host"] for thread in threads for each in _connections(thread)}
        if stall == "host" and len(hosts) < 2:
            raise BridgeError("a silent host needs two hosts or more, each with a connection")
        if stall and any(len({x["port"] for x in _connections(each)}) > 1 for each in threads):
            raise BridgeError("with a stall, each job must keep to one port")
        return threads

    def _serve(self, store: ConfigStore, nqns: list[str], serving: list[list[_Port]]) -> None:
        for port in dict.fromkeys(port for ports in serving for port in ports):
            store.set_port(
                PortRequest(port=port.number, ips=(port.address,), mtu=self.command["mtu"])
            )
        for index, (nqn, ports) in enumerate(zip(nqns, serving, strict=True)):
            listeners = tuple(
                Listener.model_validate({"transport": x.transport, "port": x.number}) for x in ports
            )
            device = NULL_DISK.name if self.command["null"] else f"ssd{index}"
            store.map(MapRequest(device=device, nqn=nqn, any_host=True, listeners=listeners))
        if self._limit_interval_us():
            store.edit(lambda x: x.with_volume(x.volumes[0].replace(**dict(self.limit))))

    def _secure(
        self,
        store: ConfigStore,
        key: TlsKey,
        nqns: list[str],
        ports: list[_Port],
        threads: list[Json],
    ) -> None:
        """Give the key to the daemon, and add it to the connections of `threads`."""
        config = store.config
        for file in (each for thread in threads for each in thread["files"]):
            for connection in file["connections"]:
                if ports[connection["port"]].transport == "tcp":
                    host = connection["port"] * self.command["hosts"] + connection["host"]
                    config = key.required(config, host, nqns[file["subsystem"]])
                    connection["tls"] = key.offer(host, nqns[file["subsystem"]])
        store.edit(lambda _: config)

    def _limit_interval_us(self) -> float:
        iops, bandwidth, largest = (
            self.limit.iops,
            self.limit.bandwidth,
            max(x.bs for x in self.jobs),
        )
        return SECOND * max(1 / iops if iops else 0, largest / bandwidth if bandwidth else 0)

    def _make_room(self, store: ConfigStore, ports: int, connections: int) -> None:
        room = store.bridge.build.connections
        if connections > room // 4:  # Or their grants might shrink.
            names = map(HOST_NQN.format, range(self.command["hosts"] * ports))
            quotas = [Quota(host=name, connections=room) for name in names]
            store.edit(lambda config: config.replace(quotas=quotas))


def _connections(thread: Json) -> list[Json]:
    return [each for file in thread["files"] for each in file["connections"]]


def _overflows(bridge: Bridge) -> int:
    ports = (port for core in bridge.cores.values() for port in core.registers.net.port)
    return sum(port.rx_overflows.read() for port in ports)


def _await_end(bridge: Bridge, bus: VirtualCardBus) -> None:
    """Serve the card until the benchmark ends, with a progress bar on a terminal."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)
        while not bus.benchmark_finished:
            bridge.step(STEP_US)
            progress = bus.command("progress")
            bar.update(task, description=progress["phase"], completed=progress["measured"])
