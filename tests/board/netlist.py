"""A board's flat netlist from Yosys, and the paths in it that lead from one clock to another.

bridge_core has one clock, so like the hard blocks it stays a black box.
"""

import json
import re
import subprocess
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

ASYNCHRONOUS = None

# For each kind of black box, the first pattern that matches a port names the port of its clock.
CLOCKS = {
    "bridge_core": {"": "clk_i"},
    "cmac_": {
        r"gt|init_clk|sys_reset|core_|drp_|rx_clk": ASYNCHRONOUS,
        r"(ctl_|stat_|usr_)?(rx|rsfec)_": "rx_clk",
        r"(ctl_|usr_)?tx_": "gt_txusrclk2",
    },
    "pcie_": {r"sys_|pci_exp_|user_clk": ASYNCHRONOUS, "": "user_clk"},
    "DNA_PORTE2": {"CLK": ASYNCHRONOUS, "": "CLK"},
    "MMCME4_BASE": {"": ASYNCHRONOUS},
    "IBUFDS": {"": ASYNCHRONOUS},
    "BUFG": {"": ASYNCHRONOUS},
}
# In these, a bit of the output depends on the same bit of A and B. In any other cell, on all.
BITWISE = {"$mux", "$bwmux", "$and", "$or", "$xor", "$not"}


class End(NamedTuple):
    """One bit of a register, a memory, or a port of a black box or of the top level."""

    kind: str
    names: frozenset
    clock: int | None

    def __str__(self):
        return min(self.names, key=lambda name: (not name.endswith("_q"), name))


class Path(NamedTuple):
    source: End
    sink: End
    direct: bool  # With no logic between.


class Netlist:
    def __init__(self, build):
        file = build.output / "netlist.json"
        options = [f"-D{each}" for each in (*build.defines, "NO_REALS")]
        options += [f"-G {name}={value}" for name, value in build.board.generics.items()]
        script = (
            f"read_slang {' '.join(options)} --top {build.top} --empty-blackboxes "
            f"{' '.join(map(str, build.sources(whole=False)))}; "
            f"proc; opt_clean; write_json {file}"
        )
        yosys = subprocess.run(["yosys", "-p", script], capture_output=True, text=True)
        assert yosys.returncode == 0, yosys.stdout[-2000:] + yosys.stderr
        module = json.loads(file.read_text())["modules"][build.top]
        self._ports, self._cells, self._nets = module["ports"], module["cells"], module["netnames"]

        self._names = defaultdict(set)
        for name, net in self._nets.items():
            for bit in () if net["hide_name"] else net["bits"]:
                self._names[bit].add(name)
        self._drivers = {
            bit: (name, port, index)
            for name, cell in self._cells.items()
            for port, bits in self._side(cell, "output")
            for index, bit in enumerate(bits)
        }
        self._pins = {
            bit: f"{name}[{index}]" if len(port["bits"]) > 1 else name
            for name, port in self._ports.items()
            for index, bit in enumerate(port["bits"])
            if port["direction"] == "input"
        }
        self._memories = defaultdict(set)
        for cell in self._cells.values():
            if cell["type"] == "$memwr_v2":
                self._memories[cell["parameters"]["MEMID"]].add(self._write_port(cell))
        self._cones = {}

    @cached_property
    def crossings(self):
        """Each path whose ends have different clocks, or of which only one has a clock."""
        return {
            Path(source, sink, self._end(bit) is not None)
            for sink, bit in self._sinks()
            for source in self._sources(bit)
            if source.clock != sink.clock
        }

    def origin(self, clock):
        """Return the MMCM's pin or the reference clock's port by which the XDC can name a clock."""
        if clock in self._pins:
            return "port", self._pins[clock]
        name, port, _ = self._drivers[clock]
        connections = self._cells[name]["connections"]
        for reference in ("I", "gt_ref_clk_p", "sys_clk_gt"):
            if reference in connections:
                return self.origin(connections[reference][0])
        return "pin", f"{name.replace('.', '/')}/{port}"

    def clock_of(self, cell, port):
        """Return the name of the origin of the clock on a black box's port."""
        return self.origin(self._cells[cell]["connections"][port][0])[1]

    def net(self, name):
        """Return a net's bits, lowest first: "0", "1", or a number that joined nets share."""
        return self._nets[name]["bits"]

    def level(self, port):
        """Return the value at which an output of the top level is held, or None."""
        bits = self._ports[port]["bits"]
        return int("".join(reversed(bits)), 2) if set(bits) <= {"0", "1"} else None

    @staticmethod
    def _side(cell, direction):
        connections = cell["connections"].items()
        return [
            (port, bits) for port, bits in connections if cell["port_directions"][port] == direction
        ]

    def _register(self, cell, index):
        connections = cell["connections"]
        return End(
            "register", frozenset(self._names[connections["Q"][index]]), connections["CLK"][0]
        )

    @staticmethod
    def _write_port(cell):
        name = cell["parameters"]["MEMID"].removeprefix("\\")
        return End("memory", frozenset({name}), cell["connections"]["CLK"][0])

    def _box_port(self, name, port):
        cell = self._cells[name]
        (rules,) = [rules for kind, rules in CLOCKS.items() if cell["type"].startswith(kind)]
        clock = next(clock for pattern, clock in rules.items() if re.match(pattern, port))
        return End("box", frozenset({f"{name}.{port}"}), clock and cell["connections"][clock][0])

    def _sinks(self):
        for name, cell in self._cells.items():
            for port, bits in self._side(cell, "input"):
                if not cell["type"].startswith("$"):
                    if port != "clk_i":
                        sink = self._box_port(name, port)
                        yield from ((sink, bit) for bit in bits)
                elif port == "CLK":
                    continue
                elif cell["type"] == "$memwr_v2":
                    yield from ((self._write_port(cell), bit) for bit in bits)
                elif "Q" in cell["connections"]:
                    for index in range(len(cell["connections"]["Q"])):
                        yield self._register(cell, index), bits[index % len(bits)]
        for name, port in self._ports.items():
            if port["direction"] == "output":
                yield from ((End("pin", frozenset({name}), ASYNCHRONOUS), b) for b in port["bits"])

    def _end(self, bit):
        """Return what drives a bit, unless that is logic or a constant."""
        if bit in self._pins:
            return End("pin", frozenset({self._pins[bit]}), ASYNCHRONOUS)
        if bit in self._drivers:
            name, port, index = self._drivers[bit]
            if not self._cells[name]["type"].startswith("$"):
                return self._box_port(name, port)
            if port == "Q":
                return self._register(self._cells[name], index)
        return None

    def _sources(self, bit):
        if bit not in self._cones:
            end = self._end(bit)
            self._cones[bit] = {end} if end else self._through_logic(bit)
        return self._cones[bit]

    def _through_logic(self, bit):
        if bit not in self._drivers:
            return set()
        name, _, index = self._drivers[bit]
        cell = self._cells[name]
        sliced = cell["type"] in BITWISE
        if sliced or name not in self._cones:
            found = self._memories[cell["parameters"].get("MEMID")]
            for _, bits in self._side(cell, "input"):
                aligned = sliced and len(bits) == len(cell["connections"]["Y"])
                found = found.union(*map(self._sources, [bits[index]] if aligned else bits))
            self._cones[name] = found
        return self._cones[name]
