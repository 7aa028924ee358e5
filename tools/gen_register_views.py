"""Write the driver's register modules and the register reference from bridge_regs.rdl."""

import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

from systemrdl.node import AddressableNode, AddrmapNode, FieldNode, MemNode, Node, RegNode

from gen_register_rtl import compile_rdl
from rtl_sources import ROOT

SOURCE = Path("rtl/mgmt/bridge_regs.rdl")
PACKAGE = Path("sw/driver/nvbridge/hw/registers")
REFERENCE = Path("docs/reference/registers.md")
NOTICE = f"Generated from {SOURCE} by `make reference`. Do not edit."

IMPORTS = """
from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word
"""


def members(node: Node) -> list[AddressableNode]:
    """Return the registers, memories and groups directly inside a node."""
    return [child for child in node.children() if isinstance(child, AddressableNode)]


def camel(name: str) -> str:
    """Return a class name."""
    return name.title().replace("_", "")


def is_word(node: Node) -> bool:
    """Say whether a register holds nothing but one number."""
    fields = node.fields() if isinstance(node, RegNode) else []
    return [(field.inst_name, field.low) for field in fields] == [("value", 0)]


def reset_of(field: FieldNode) -> int | None:
    """Return a field's reset value, if it has a constant one."""
    reset = field.get_property("reset")
    return reset if isinstance(reset, int) else None


def python_fields(register: RegNode, name: str) -> Iterator[str]:
    """Yield the class of a register's fields, and an enum for each field that has one."""
    lines = []
    for field in register.fields():
        if encoding := field.get_property("encode"):
            yield f"class {name}{camel(field.inst_name)}(IntEnum):"
            yield from (f"    {item.name.upper()} = {item.value}" for item in encoding)
        reset = f", reset={reset_of(field)}" if reset_of(field) else ""
        lines.append(f"    {field.inst_name} = Field({field.low}, {field.width}{reset})")
    yield f"class {name}(Fields):"
    yield from lines


def python_group(group: Node, name: str, prefix: str) -> Iterator[str]:
    """Yield the class of a block or group, after the classes that it uses."""
    lines = []
    for node in members(group):
        child = prefix + camel(node.inst_name)
        start = f"base + {node.raw_address_offset:#x}"
        address = f"{start} + {node.array_stride:#x} * i" if node.is_array else start
        if isinstance(node, MemNode):
            value = f"Memory(bus, {address}, {node.size})"
        elif is_word(node):
            value = f"Word(bus, {address})"
        elif isinstance(node, RegNode):
            yield from python_fields(node, child)
            value = f"Register(bus, {address}, {child})"
        else:
            yield from python_group(node, child, child)
            value = f"{child}(bus, {address})"
        if node.is_array and is_word(node) and node.array_stride == node.size and not counts(node):
            value = f"Memory(bus, {start}, {node.total_size})"
        elif node.is_array:
            value = f"[{value} for i in range({node.n_elements})]"
        lines.append(f"        self.{node.inst_name} = {value}")
    yield f"class {name}:"
    yield "    def __init__(self, bus: RegisterBus, base: int) -> None:"
    yield from lines


def counts(node: Node) -> bool:
    """Say whether a register is a counter, which is read alone even in an array."""
    return isinstance(node, RegNode) and any(field.is_up_counter for field in node.fields())


def python_top(top: AddrmapNode) -> Iterator[str]:
    """Yield the class that holds every block, and what the card must say of itself."""
    yield "from ..bus import RegisterBus"
    yield from (f"from .{b.inst_name} import {camel(b.inst_name)}" for b in members(top))
    for path in ("mgmt.magic.value", "mgmt.version.major", "mgmt.version.minor"):
        field = top.find_by_path(path)
        assert isinstance(field, FieldNode)
        name = path.removeprefix("mgmt.").removesuffix(".value").replace(".", "_")
        yield f"{name.upper()} = {reset_of(field):#x}"
    yield "class Registers:"
    yield "    def __init__(self, bus: RegisterBus) -> None:"
    for block in members(top):
        name = block.inst_name
        yield f"        self.{name} = {camel(name)}(bus, {block.raw_address_offset:#x})"


def python_module(title: str, lines: list[str]) -> str:
    """Return a module as ruff wants it."""
    text = "\n".join([f'"""{title}.\n\n{NOTICE}\n"""\n', *lines, ""])
    name = f"--stdin-filename={PACKAGE}/module.py"
    for action in (["check", "--fix-only", "--select=F401,I"], ["format"]):
        text = subprocess.check_output(
            ["ruff", *action, "-q", name], input=text, text=True, cwd=ROOT
        )
    return text


def description(node: Node) -> list[str]:
    """Return a node's description as paragraphs."""
    text = node.get_property("desc") or ""
    return [" ".join(part.split()) for part in text.split("\n\n") if part.strip()]


def field_cells(field: FieldNode) -> list[str]:
    """Return a field's bits, access, reset value and meaning."""
    meaning = description(field)
    for item in field.get_property("encode") or ():
        meaning.append(f"{item.value}: `{item.name}`. {' '.join((item.rdl_desc or '').split())}")
    reset = reset_of(field)
    return [
        f"{field.high}:{field.low}" if field.width > 1 else str(field.low),
        field.get_property("sw").name,
        "" if reset is None else f"{reset:#x}" if reset > 9 else str(reset),
        " ".join(meaning).strip(),
    ]


def table_rows(group: Node, prefix: str, base: int) -> Iterator[list[str]]:
    """Yield a row for every register and field; an array appears once, with its stride."""
    for node in members(group):
        offset = base + node.raw_address_offset
        name = prefix + node.inst_name + (f"[{node.n_elements}]" if node.is_array else "")
        stride = [f"Stride {node.array_stride:#x}."] if node.is_array else []
        head, meaning = [f"{offset:#x}", f"`{name}`"], description(node) + stride
        if isinstance(node, MemNode):
            access = node.get_property("sw").name
            yield [*head, "", access, "", " ".join([*meaning, f"{node.size:,} bytes."])]
        elif isinstance(node, RegNode) and is_word(node):
            *cells, own = field_cells(node.fields()[0])
            yield [*head, *cells, " ".join([*meaning, own]).strip()]
        elif isinstance(node, RegNode):
            yield [*head, "", "", "", " ".join(meaning)]
            yield from (["", f"`.{f.inst_name}`", *field_cells(f)] for f in node.fields())
        else:
            if meaning:
                yield [*head, "", "", "", " ".join(meaning)]
            yield from table_rows(node, f"{name}.", offset)


def reference(top: AddrmapNode) -> Iterator[str]:
    """Yield the paragraphs and tables of the register reference."""
    yield f"# {top.get_property('name')}"
    yield from (textwrap.fill(text, 100) for text in [NOTICE, *description(top)])
    for block in members(top):
        yield f"## {block.get_property('name')}: `{block.inst_name}` at {block.absolute_address:#x}"
        yield from (textwrap.fill(text, 100) for text in description(block))
        header = [["Offset", "Name", "Bits", "Access", "Reset", "Meaning"], ["---"] * 6]
        rows = [*header, *table_rows(block, "", 0)]
        yield "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in rows)


def render() -> dict[Path, str]:
    """Return the text of every generated file that is kept in the repository."""
    top = compile_rdl(ROOT / SOURCE)
    files = {
        REFERENCE: "\n\n".join(reference(top)) + "\n",
        PACKAGE / "__init__.py": python_module(top.get_property("name"), list(python_top(top))),
    }
    for block in members(top):
        lines = [IMPORTS, *python_group(block, camel(block.inst_name), "")]
        files[PACKAGE / f"{block.inst_name}.py"] = python_module(block.get_property("name"), lines)
    return files


def main() -> None:
    """Write the files."""
    for path, text in render().items():
        (ROOT / path).parent.mkdir(exist_ok=True)
        (ROOT / path).write_text(text)


if __name__ == "__main__":
    main()
