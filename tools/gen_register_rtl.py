"""Generate one block's register file, NAME.sv and NAME_pkg.sv, from NAME.rdl."""

import operator
import re
import sys
import tempfile
from functools import reduce
from pathlib import Path

from peakrdl_regblock import RegblockExporter
from peakrdl_regblock.cpuif.base import CpuifBase
from peakrdl_regblock.udps import ALL_UDPS
from systemrdl.compiler import RDLCompiler
from systemrdl.messages import RDLCompileError
from systemrdl.node import AddrmapNode, MemNode, RegNode

from builds import BUILDS, FULL, Build

ADDRESS_BITS = 20  # Of bridge_pkg::reg_req_t.
WIDTHS = {"CONN_BITS": "connections", "SSD_BITS": "ssds", "NAMESPACE_BITS": "namespaces"}
RANGE_TEST = re.compile(
    r"\((?P<name>\w+) >= 20'h(?P<start>\w+)\) &&? "
    r"\((?P=name) <= 20'h(?P=start) \+ 20'h(?P<last>\w+)\)"
)


def places(top: AddrmapNode) -> list[tuple[int, int]]:
    """Return where each register and memory starts and stops, in order."""
    return sorted(
        (node.absolute_address, node.absolute_address + node.size)
        for node in top.descendants(unroll=True)
        if isinstance(node, RegNode | MemNode)
    )


def bits_in(place: tuple[int, int]) -> int:
    """Return the bits that are set in any address of a place."""
    start, stop = place
    return start | (1 << (start ^ (stop - 1)).bit_length()) - 1


def spans(top: AddrmapNode) -> list[range]:
    """Return the runs of addresses that hold a register or a memory."""
    runs: list[range] = []
    for start, stop in places(top):
        joins = runs and runs[-1].stop == start
        runs.append(range(runs.pop().start if joins else start, stop))
    return runs


class RegisterBus(CpuifBase):  # type: ignore[misc]
    """The core's register bus. With one access outstanding at most, it never needs to stall."""

    port_declaration = "input bridge_pkg::reg_req_t req_i,\noutput bridge_pkg::reg_rsp_t rsp_o"

    def get_implementation(self) -> str:
        # The generator's own test of the address is one long chain of comparisons, too deep for
        # a large map.
        ranges = (f"[20'h{span[0]:x}:20'h{span[-1]:x}]" for span in spans(self.exp.ds.top_node))
        # A read starts a cycle late, so that its multiplexer can have an address register of its
        # own, with only the bits that tell this block's registers apart, and each digit decoded.
        mask = reduce(operator.or_, (start for start, _ in places(self.exp.ds.top_node)))
        # The bits that are zero in all of its addresses are tested once, and not for each register.
        # Otherwise all blocks share those gates, and hundreds of strobes load them.
        used = reduce(operator.or_, map(bits_in, places(self.exp.ds.top_node)))
        digits = range(ADDRESS_BITS // 4)
        is_read = " && ".join(f"digits_q[{i}][addr[{4 * i}+:4]]" for i in digits)
        # An access is answered a cycle after its strobe, unless it has then turned out to be
        # external. That keeps the decoder out of the response.
        return f"""\
logic reads_q, reading_q, asks, asked_q, written_q, answers, mapped, mapped_q;
logic [19:0] read_addr, read_addr_q;
logic [15:0] digits_q[{len(digits)}];
function automatic logic is_read(logic [19:0] addr);
    return {is_read};
endfunction
assign mapped = req_i.addr inside {{{", ".join(ranges)}}};
assign read_addr = cpuif_addr & 20'h{mask:x};
assign answers = cpuif_rd_ack || written_q || (asked_q && !cpuif_req_stall_rd);
assign asks = (req_i.valid && req_i.write) || reads_q;
assign cpuif_req = asks && (req_i.addr & ~20'h{used:x}) == '0;
assign cpuif_req_is_wr = req_i.write;
assign cpuif_addr = req_i.addr & 20'h{used:x};
assign cpuif_wr_data = req_i.wdata;
assign cpuif_wr_biten = '1;
always_ff @(posedge clk) begin
    reads_q <= !rst && req_i.valid && !req_i.write;
    asked_q <= !rst && asks;
    written_q <= !rst && cpuif_wr_ack;
    if (rst || answers) reading_q <= 1'b0;
    if (req_i.valid) begin
        {{reading_q, mapped_q, read_addr_q}} <= {{!req_i.write, mapped, read_addr}};
        for (int i = 0; i < {len(digits)}; i++) digits_q[i] <= 16'b1 << read_addr[4*i+:4];
    end
    rsp_o.ack <= !rst && answers;
    rsp_o.error <= answers && !mapped_q;
    rsp_o.rdata <= answers && reading_q && mapped_q ? cpuif_rd_data : '0;
end"""


def compile_rdl(path: Path, build: Build = BUILDS[FULL]) -> AddrmapNode:
    """Return the address map that a file is named after, with the widths of a build."""
    widths = {macro: str(build.size[size].bit_length() - 1) for macro, size in WIDTHS.items()}
    compiler = RDLCompiler()
    for udp in ALL_UDPS:
        compiler.register_udp(udp)
    compiler.compile_file(str(path), defines=widths)
    return compiler.elaborate(path.stem).top


def as_prefix(test: re.Match[str]) -> str:
    """Rewrite a test for an aligned range of addresses so that it needs no carry chain."""
    start, last = int(test["start"], 16), int(test["last"], 16)
    if last & (last + 1) or start & last:
        return test[0]
    return f"(({test['name']} & ~20'h{last:x}) == 20'h{start:x})"


def shorten_paths(module: Path) -> None:
    """Make the generator's logic shallow enough for a large map."""
    text, muxes = re.subn(r"rd_mux_addr = .*;", "rd_mux_addr = read_addr_q;", module.read_text())
    # No two registers share an address, so their values need no order of priority.
    text, fields = re.subn(r"(readback_data_var(?:\[[\d:]+\])?) = (?!'0;)", r"\1 |= ", text)
    text, tests = re.subn(r"if\(rd_mux_addr == (.*)\) begin", r"if(is_read(\1)) begin", text)
    # Only while a read is under way, which spares a simulator the work.
    text, guards = re.subn(
        r"(readback_data_var = '0;)(.*?)(readback_data = )",
        r"\1 if(reading_q) begin\2end \3",
        text,
        flags=re.DOTALL,
    )
    text = text.replace("& ~decoded_req_is_external", "& 1'b0")
    if not (muxes and fields and tests and guards):
        sys.exit(f"{module.name}: this PeakRDL-regblock writes its read multiplexer another way")
    module.write_text(RANGE_TEST.sub(as_prefix, text))


def generate(rdl: Path, build: Build, output: Path) -> None:
    """Write one block's two files into a folder."""
    output.mkdir(parents=True, exist_ok=True)
    # Files appear whole, since other builds may be reading the folder.
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        try:
            RegblockExporter().export(
                compile_rdl(rdl, build),
                scratch,
                cpuif_cls=RegisterBus,
                address_width=ADDRESS_BITS,
                retime_read_response=True,
            )
        except RDLCompileError as error:
            sys.exit(f"{rdl}: {error}")
        shorten_paths(Path(scratch, f"{rdl.stem}.sv"))
        for path in Path(scratch).iterdir():
            path.replace(output / path.name)
