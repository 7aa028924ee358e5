"""Every signal between clocks passes a synchroniser or an asynchronous FIFO, and is constrained."""

import pytest

from design import Design
from netlist import Netlist

# The only ways from one clock's register or memory into another's, each inside one instance.
SAFE_PAIRS = {"sync_word": ("held_q", "out_data_o"), "async_fifo": ("words", "word_q")}


class Judge:
    def __init__(self, design):
        def members(module, name):
            return [f"{path.replace('/', '.')}.{name}" for path in design.of_module(module)]

        self._first_stages = set(members("sync_bit", "stages_q"))
        self._pairs = {
            (source, sink): module
            for module, (first, second) in SAFE_PAIRS.items()
            for source, sink in zip(members(module, first), members(module, second), strict=True)
        }

    def means(self, path):
        """Return what makes a path safe, or None."""
        source, sink = path.source.names, path.sink.names
        if path.sink.kind == "pin":
            return "pin"
        if path.sink.kind == "box" and str(path.sink).endswith(".sys_reset"):
            return "reset"
        if source == {"u_clocks.u_mmcm.LOCKED"} and str(path.sink).startswith("u_clocks."):
            return "lock"
        # The second stage is also known as level_o.
        is_first = all(not name.endswith(".level_o") for name in sink)
        if path.direct and is_first and sink & self._first_stages:
            return "sync_bit"
        pairs = ((one, other) for one in source for other in sink)
        return next((self._pairs[pair] for pair in pairs if pair in self._pairs), None)


def unsafe(crossings, design):
    judge = Judge(design)
    return {(str(path.source), str(path.sink)) for path in crossings if not judge.means(path)}


def unbounded(crossings, netlist, build, design):
    """Return the pairs of clocks that have a path between them, and no set_max_delay."""

    def clocks(objects):
        named = [each.split(":") for each in objects.split()]
        return [(kind, name) for kind, pattern in named for name in design.find(kind, pattern)]

    bounded = {
        (source, sink)
        for _, options, _ in build.calls("set_max_delay")
        for source in clocks(options["-from"])
        for sink in clocks(options["-to"])
        if "-datapath_only" in options
    }
    pairs = {(path.source.clock, path.sink.clock) for path in crossings}
    return {tuple(map(netlist.origin, pair)) for pair in pairs if all(pair)} - bounded


@pytest.fixture(scope="module")
def netlist(build):
    return Netlist(build)


@pytest.fixture(scope="module")
def crossings(netlist):
    return netlist.crossings()


def test_every_crossing_is_safe(crossings, design):
    assert unsafe(crossings, design) == set()


def test_the_search_reaches_every_fifo_and_every_clock(crossings, design):
    judge = Judge(design)
    fifos = {path.source for path in crossings if judge.means(path) == "async_fifo"}
    assert len(fifos) == len(design.of_module("async_fifo"))
    # The core's, the host's, two root ports', and each CMAC's two.
    assert len({path.sink.clock for path in crossings} - {None}) == 8


def test_every_crossing_is_bounded(crossings, netlist, build, design):
    assert unbounded(crossings, netlist, build, design) == set()


def test_a_missing_bound_is_found(checkout, crossings, netlist, build, design):
    line = "set_max_delay -datapath_only -from $host"
    faulty = checkout.edit("constraints/vcu118_crossings.xdc", line, "#").build(build.output.name)
    assert unbounded(crossings, netlist, faulty, design) == {
        (("port", "host_refclk_p_i"), ("pin", "u_clocks/u_mmcm/CLKOUT0"))
    }


# A file in rtl/platform, an edit, and the end of the path that it spoils.
FAULTS = {
    "no synchroniser": ("card/cmac_transmitter", "<= link_up;", "<= link_up_i;", "u_tx.enable_q"),
    "logic before one": ("card/cmac_receiver", "_aligned)", "_aligned && room)", "ed.stages_q"),
    "round a sync_word": ("crossing/async_fifo", "_q - freed", "_q - read_q", "u_rx.room"),
    "into a hard block": ("card/usp_endpoint", "= msi_q;", "= irq_q;", "cfg_interrupt_msi_int"),
    "into the core": ("card/bridge_card", "_i(fec_lock)", "_i(cmac_rx_reset_i)", "eth_fec_lock_i"),
    "from a pin": ("vcu118/vcu118_top", "= 1'b1;", "= host_perst_n_i;", "m_axis_rc_tready"),
}


def test_unsafe_crossings_are_found(checkout):
    for name, old, new, _ in FAULTS.values():
        checkout.edit(f"rtl/platform/{name}.sv", old, new)
    build = checkout.build()
    ends = [sink for _, sink in unsafe(Netlist(build).crossings(), Design(build))]
    missed = [fault for fault, (*_, end) in FAULTS.items() if not any(end in each for each in ends)]
    assert missed == []
