"""Every signal between clocks passes a synchroniser or an asynchronous FIFO, and is constrained."""

import pytest

from design import Design, cards
from netlist import Netlist

# The only ways from one clock's register or memory into another's, each inside one instance.
SAFE_PAIRS = {"sync_word": ("held_q", "out_data_o"), "async_fifo": ("words", "word_q")}
BLOCK_RESETS = (".sys_reset", ".gtwiz_reset_rx_datapath")  # The blocks synchronise these.
CLOCKS = "u_shell.u_clocks"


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
        if path.sink.kind == "box" and str(path.sink).endswith(BLOCK_RESETS):
            return "reset"
        if source == {f"{CLOCKS}.u_mmcm.LOCKED"} and any(x.startswith(CLOCKS) for x in sink):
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


@pytest.fixture
def netlist(build, netlist_of):
    return netlist_of(build.output.name)


@pytest.fixture
def crossings(netlist):
    return netlist.crossings


def test_every_crossing_is_safe(crossings, design):
    assert unsafe(crossings, design) == set()


def test_the_search_reaches_every_fifo_and_every_clock(crossings, build, design):
    judge = Judge(design)
    fifos = {path.source for path in crossings if judge.means(path) == "async_fifo"}
    assert len(fifos) == len(design.of_module("async_fifo"))
    # The MMCM's two, each CMAC's two, each core's endpoint's, and in root mode two root ports'.
    clocks = 6 + len(cards(build)) + (0 if build.board.peer else 2)
    assert len({path.sink.clock for path in crossings} - {None}) == clocks


def test_every_crossing_is_bounded(crossings, netlist, build, design):
    assert unbounded(crossings, netlist, build, design) == set()


@pytest.mark.parametrize("board", ["vcu118", "u55c"])
def test_a_missing_bound_is_found(checkout, netlist_of, design_of, board):
    line = "set_max_delay -datapath_only -from $host"
    faulty, netlist = checkout.edit("constraints/crossings.xdc", line, "#"), netlist_of(board)
    assert unbounded(netlist.crossings, netlist, faulty.build(board), design_of(board)) == {
        (("port", "host_refclk_p_i"), ("pin", "u_shell/u_clocks/u_mmcm/CLKOUT0"))
    }


# A file in rtl/platform, an edit, and the end of the path that it spoils.
FAULTS = {
    "no synchroniser": ("card/cmac_transmitter", "<= link_up;", "<= link_up_i;", "u_tx.enable_q"),
    "logic before one": ("card/cmac_receiver", "_aligned)", "_aligned && room)", "ed.stages_q"),
    "round a sync_word": ("crossing/async_fifo", "_q - freed", "_q - read_q", "u_rx.room"),
    "into a hard block": ("card/usp_function", "= msi_q;", "= irq_q;", "cfg_interrupt_msi_int"),
    "into the core": ("card/bridge_card", "_i(rx_lost)", "_i(cmac_rx_reset_i)", "eth_rx_lost_i"),
    "the DNA's reset": ("boards/board_dna", "READ(!running)", "READ(!running_i)", "u_port.READ"),
    "from a pin": ("boards/board_pcie", "rc_tready(1'b1)", "rc_tready(reset_n_i)", "rc_tready"),
}


def test_unsafe_crossings_are_found(checkout):
    for name, old, new, _ in FAULTS.values():
        checkout.edit(f"rtl/platform/{name}.sv", old, new)
    build = checkout.build()
    ends = [sink for _, sink in unsafe(Netlist(build).crossings, Design(build))]
    missed = [fault for fault, (*_, end) in FAULTS.items() if not any(end in each for each in ends)]
    assert missed == []
