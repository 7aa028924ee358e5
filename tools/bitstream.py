"""Build a board's bitstream with Vivado, into build/bitstream/BOARD or BOARD-tls."""

import argparse
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from builds import BOARDS, BUILDS, TLS, Board, boards_with
from rtl_sources import ROOT, sources_for

SCRIPT = ROOT / "vivado" / "build.tcl"


def settings(board: Board) -> str:
    """Return the Tcl that sets what build.tcl needs to know of a board."""
    placed = [
        (die, f"g_core[{core}].u_card/{path}")
        for core, floorplan in enumerate(board.floorplans)
        for die, paths in floorplan.items()
        for path in paths
    ]
    placed.sort(key=lambda each: len(each[1]))
    values = {
        "part": board.part,
        "top": board.top,
        "generics": " ".join(f"{name}={value}" for name, value in board.generics.items()),
        "ssds": BUILDS[board.build].size["ssds"],
        "blocks": " ".join(f"{{{each}}}" for each in board.blocks),
        "early_xdc": " ".join(board.early_xdc),
        "late_xdc": " ".join(board.late_xdc),
        "floorplan": " ".join(f"{die} {{{path}}}" for die, path in placed),
        "flash": board.flash["options"],
        "flash_address": f"0x{board.flash['address']:08X}",
    }
    return "".join(f"set {name} {{{value}}}\n" for name, value in values.items())


def build_id(board: Board, sources: list[Path]) -> int:
    """Digest all that goes into a bitstream, so that variants and uncommitted edits differ too.

    The result is never 0, which is the virtual card's, or all ones, which a lost card reads as.
    """
    scripts = ("vivado/**/*.tcl", "ip/*.tcl", "constraints/*.xdc")
    digest = hashlib.sha256(settings(board).encode())
    for path in [*sources, *(path for pattern in scripts for path in sorted(ROOT.glob(pattern)))]:
        digest.update(path.read_bytes())
    return 1 + int.from_bytes(digest.digest()) % 0xFFFF_FFFE


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("board", nargs="?")
    parser.add_argument("--tls", action="store_true", help=f"use the build {TLS}")
    args = parser.parse_args()
    name, boards = args.board, boards_with(TLS) if args.tls else BOARDS
    if name not in boards:
        problem = f"There is no board '{name}'" if name else "No board is named"
        if name in BOARDS:
            problem = f"TLS does not fit on {name}, which has two cores"
        sys.exit(f"{problem}. Set BOARD to one of: {', '.join(boards)}")
    board = boards[name]
    if not shutil.which("vivado"):
        sys.exit(
            "Vivado is not on the PATH, and only it can build a bitstream. Install it and source "
            "its settings64.sh; docs/using/hardware.md says which edition and licences are needed."
        )

    # A build that fails must not leave an older bitstream to be taken for its own.
    output = ROOT / "build" / "bitstream" / (f"{name}-tls" if args.tls else name)
    if output.exists():
        shutil.rmtree(output)
    output.mkdir(parents=True)

    sources = sources_for(board.top, build=board.build)
    identity = f"{build_id(board, sources):08X}"
    (output / "sources.txt").write_text("".join(f"{path}\n" for path in sources))
    (output / "board.tcl").write_text(settings(board))
    options = ["-mode", "batch", "-nojournal", "-notrace", "-source", str(SCRIPT)]
    vivado = subprocess.run(
        ["vivado", *options, "-tclargs", "board.tcl", identity, "sources.txt"],
        cwd=output,
        check=False,
    )
    if vivado.returncode or not (output / "bridge.bit").exists():
        sys.exit(f"No bitstream was built. Vivado's log and reports are in {output}")
    print(f"Built {output / 'bridge.bit'}, with build ID {identity}")


if __name__ == "__main__":
    main()
