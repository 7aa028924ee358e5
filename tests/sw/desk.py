"""The daemon's handling of changes without a card. Erasing is done when a test says so."""

import json
from random import Random
from types import SimpleNamespace
from unittest.mock import MagicMock

from pydantic_core import to_jsonable_python

from fakes import MIB
from nvbridge.base.interleaving import Interleaving
from nvbridge.compat.restore import plan
from nvbridge.config.disks import SsdFacts
from nvbridge.config.history import History
from nvbridge.config.json_file import Document
from nvbridge.config.model import Config
from nvbridge.daemon import change_methods, config_methods
from nvbridge.daemon import spdk_methods as spdk
from nvbridge.daemon.bridge import Bridge
from nvbridge.daemon.store import ConfigStore

ALICE, BOB, CAROL = (f"nqn.2025-01.org.example:{name}" for name in ("alice", "bob", "carol"))


def nqn(name):
    return f"nqn.2025-01.org.example:{name}"


def ssd(index, size=64 * MIB, block_size=512):
    facts = {"name": f"ssd{index}", "serial": f"S{index}", "pcie": "", "problem": None}
    facts |= {"model": "", "firmware": "", "link": "", "resets": 0}
    facts |= {"size": size, "block_size": block_size}
    where = {"port": MagicMock(index=0, domain=0), "endpoint": MagicMock()}
    made = SimpleNamespace(**facts, **where)
    made.describe = lambda: SsdFacts(**{key: getattr(made, key) for key in facts})
    return made


class PaperBridge(Bridge):
    def __init__(self, ssds):
        self.interleaving, self.ssds, self._drives = Interleaving(), ssds, {}
        for name in ("associations", "perf", "scheduler", "namespaces"):
            setattr(self, name, MagicMock())
        self.associations.controllers, self.eraser = {}, SimpleNamespace(jobs={})
        self.cores = {0: MagicMock(wired_ports=range(2))}
        self.functions = SimpleNamespace(count=1, seats=(), problem=lambda _: None)
        self.namespaces.why_waiting.return_value = None
        self.cores[0].ethernet.why_down.return_value = None
        self.cores[0].lldp.sends.return_value = True
        self.build = SimpleNamespace(transports=("tcp", "roce", "iwarp"), tls=True)
        self.namespaces.capacity = 256
        self.addresses_per_port = 8

    def apply(self, config):
        pass


class Desk(ConfigStore):
    def __init__(self, folder=None, ssds=None, seed=1):
        self.path = folder and folder / "config.json"
        bridge = PaperBridge(ssds or [ssd(0), ssd(1)])
        super().__init__(bridge, Config(), History(self.path), Random(seed))
        self.metrics = MagicMock()
        self._methods = change_methods.handlers(self) | spdk.handlers(self, ())

    def call(self, method, **params):
        return to_jsonable_python(self._methods[method](params))

    def map(self, device, *hosts, to=None, **params):
        """Into a subsystem that is called after the first host, unless `to` names another."""
        who = {"hosts": hosts} if hosts else {"any_host": True}
        return self.call("map", device=device, nqn=to or f"{hosts[0]}-disks", **who, **params)

    def create(self, name, mib, **params):
        return self.call("volume_create", name=name, size=mib * MIB, **params)

    def finish_erasing(self):
        self.config = self.config.replace(ledger=self.config.ledger.replace(erasing=()))

    def saved(self):
        return config_methods.get(self).config.model_dump(mode="json")

    def restore(self, file, choices=None, **terms):
        card = config_methods.get(self)
        planned = plan(Document("f", json.dumps(file).encode()), card, choices or {}, self.random)
        return self.call("config_set", config=planned.config.model_dump(mode="json"), **terms)

    def undo(self, **terms):
        return self.call("config_undo", **terms)

    def erasing(self):
        return [(x.offset // MIB, x.size // MIB) for x in self.config.ledger.erasing]

    def names(self):
        return [each.name for each in self.config.volumes]
