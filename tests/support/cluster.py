"""Hosts that share SSD 0 on a card in lock step, over any transport."""

import itertools
from dataclasses import replace

from nvbridge.base.events import EventLog
from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.daemon import dispatch
from nvbridge.daemon.statistics import Statistics

from . import host, nvme, rdma_host
from .bridge import SUBSYSTEM
from .lockstep import QUICK, LockstepCard

CONTROLLERS = {"tcp": host.Controller, "roce": rdma_host.Controller}
CONTROLLERS["iwarp"] = rdma_host.IwarpController
CALM = replace(QUICK, watch_us=200 * MILLISECOND, ssd_timeout_us=SECOND)

_numbers = itertools.count()


class Node:
    """One host, with one path."""

    def __init__(self, nic, transport="tcp", hostnqn=None, nqn=SUBSYSTEM, size=32):
        self.hostnqn = f"{nvme.HOST}{next(_numbers)}" if hostnqn is None else hostnqn
        self.id = nvme.host_id(self.hostnqn)
        self.controller = CONTROLLERS[transport](nic, nqn, self.hostnqn)
        self.admin, self.io = self.controller.admin, self.controller.io_queue(size)

    def status(self, request, in_capsule=None):
        return self.io.run(request, in_capsule).status

    def close(self):
        self.io.close()
        self.admin.close()


class Cluster(LockstepCard):
    def serve(self):
        self.start_daemon(CALM)
        self.host, self._nodes = self.nic(), []
        self.map_afresh()

    def map_afresh(self, device="ssd0", **terms):
        listeners = [{"transport": each} for each in CONTROLLERS]
        terms |= {"any_host": True, "erase": device != "null", "listeners": listeners}
        self.call("map", device=device, nqn=SUBSYSTEM, **terms)
        self.settles(lambda: not self.store.config.ledger.erasing)

    def node(self, *args, **options):
        self._nodes.append(Node(self.host, *args, **options))
        return self._nodes[-1]

    def tidy(self):
        """End all hosts, check that nothing has leaked, and make a new namespace 1."""
        while self._nodes:
            self._nodes.pop().close()
        self.wait_for_pools(connected=False)
        self.call("clear")
        for volume in self.store.config.volumes:
            self.call("volume_del", name=volume.name)
        self.map_afresh()


def ask(card, method, **params):
    """Call any method of the API."""
    result = dispatch.handlers(card.store, Statistics(card.store), EventLog())[method](params)
    if hasattr(result, "done"):
        card.settles(result.done)
        return result.result()
    return result
