"""Cores in lock step, which all serve SSD 0."""

import os
from dataclasses import replace

from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest

from . import nvme
from .bridge import SUBSYSTEM
from .host import Controller
from .lockstep import QUICK, LockstepCard

CORES = range(2)
TIMING = replace(QUICK, watch_us=20 * MILLISECOND, ssd_timeout_us=SECOND)


class Cores(LockstepCard):
    """Core N is 198.18.N.1, on its first port. `cables` says which of the model's cores that is."""

    def __init__(self, count, ssds=2, **card):
        super().__init__(ssds=ssds, keeps=True, attach="peer", cores=count, **card)
        self.cables, self._ssds = list(range(count)), ssds
        self._hosts, self._listeners = {}, []

    def serve(self, cores=None):
        self.new_daemon(TIMING)
        for core in cores or self.cables:
            self.store.set_port(PortRequest(port=2 * core, ips=[f"198.18.{core}.1/24"], mtu=9000))
            self._listeners.append(Listener(port=2 * core))
        self.map("ssd0")

    def map(self, device, nqn=SUBSYSTEM, **terms):
        self.store.map(
            MapRequest(device=device, nqn=nqn, any_host=True, listeners=self._listeners, **terms)
        )

    def host(self, core):
        if core not in self._hosts:
            port = 2 * self.cables[core]
            self._hosts[core] = self.nic(f"198.18.{core}.2", port, bridge=f"198.18.{core}.1")
        return self._hosts[core]

    def connect(self, core, nqn=SUBSYSTEM, hostnqn=nvme.HOST):
        return Controller(self.host(core), nqn, hostnqn)

    def switch(self, core, up):
        self.bus.command("core", core=core, up=up)

    def await_cores(self, *cores):
        """Wait until just these serve, and every SSD has their queues."""

        def is_settled():
            bridge = self.bridge
            (port,) = bridge.backplane.ports
            numbers = [each.number for each in port.cores]
            is_busy = port.is_lost() or bridge.backplane.scanning or bridge.backplane.recovery.busy
            is_busy = is_busy or any(ssd.fault and not ssd.problem for ssd in bridge.ssds)
            return sorted(bridge.cores) == numbers == list(cores) and not is_busy

        self.settles(is_settled, 4 * SECOND)
        assert [ssd.problem for ssd in self.bridge.ssds] == [None] * self._ssds

    def submit(self, core, io, request):
        """Return a command's identifier once the SSD has it."""
        submitted = self.bridge.cores[core].registers.ssd.submitted
        before, cid = submitted.read(), io.submit(request)
        self.settles(lambda: submitted.read() > before)
        self.run(20)
        return cid


class TwoCores(Cores):
    def __init__(self, **card):
        super().__init__(len(CORES), **card)


def passes_between(writer, reader):
    data = os.urandom(4096)
    writer.ok(nvme.write(8, data))
    return reader.ok(nvme.read(8, len(data))).data == data
