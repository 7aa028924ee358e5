"""Generate one build's RTL into a folder: each block's register file, and build_pkg.sv."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from builds import BUILDS, TRANSPORTS, Build
from gen_register_rtl import generate
from rtl_sources import ROOT


def package(name: str, build: Build) -> Iterator[str]:
    """Yield the lines of build_pkg.sv."""
    yield f"// The build `{name}`, generated from boards.toml."
    yield "package build_pkg;"
    for each in TRANSPORTS:
        yield f"  localparam bit Has{each.title()} = {int(each in build.transports)};"
    yield f"  localparam bit HasTls = {int(build.tls_lanes > 0)};"
    yield f"  localparam int TlsLanes = {build.tls_lanes};"
    yield f"  localparam int WiredPorts = {build.wired_ports};"
    yield f'  localparam ShallowRams = "{build.shallow_rams}";'
    for prefix, values in ("size", build.size), ("share", build.share):
        for key, value in values.items():
            constant = f"{prefix}_{key}".title().replace("_", "")
            if isinstance(value, list):
                items = ", ".join(map(str, value))
                yield f"  localparam int {constant}[{len(value)}] = '{{{items}}};"
            else:
                yield f"  localparam int {constant} = {value};"
    yield "endpackage\n"


def generate_all(name: str, output: Path) -> None:
    """The package comes last, so make can take it for the whole folder."""
    for rdl in sorted(ROOT.glob("rtl/*/*_regs.rdl")):
        if rdl.stem != "bridge_regs":  # The map of the blocks, which has no RTL.
            generate(rdl, BUILDS[name], output)
    (output / "build_pkg.sv").write_text("\n".join(package(name, BUILDS[name])))


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", choices=BUILDS)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    generate_all(args.build, args.output)


if __name__ == "__main__":
    main()
