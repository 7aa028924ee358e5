"""The generator of nvmeof-bridge.core. It finds the sources as the build does, so no list drifts.

FuseSoC runs it in an empty folder, and takes the core file that it leaves there.
"""

import shutil
import sys
from pathlib import Path

import yaml

from builds import CHOSEN
from gen_rtl import generate_all
from rtl_sources import ROOT, sources_for, waivers

# tools/generated.vlt knows the register files by this path.
GENERATED = Path("build", "gen")


def fetch(source: Path) -> str:
    """Copy a file here unless it was made here, and return its name for the core file."""
    if source.parent == GENERATED.resolve():
        return str(GENERATED / source.name)
    copy = source.relative_to(ROOT)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    return str(copy)


def main() -> None:
    """Answer the request in the file that FuseSoC names."""
    request = yaml.safe_load(Path(sys.argv[1]).read_text())
    generate_all(CHOSEN, GENERATED)
    sources = sources_for(request["parameters"]["top"], GENERATED.glob("*.sv"))
    core = {
        "name": request["vlnv"],
        "filesets": {
            "waivers": {"file_type": "vlt", "files": [fetch(path) for path in waivers()]},
            "rtl": {"file_type": "systemVerilogSource", "files": [fetch(path) for path in sources]},
        },
        "targets": {"default": {"filesets": ["waivers", "rtl"]}},
    }
    Path("sources.core").write_text(f"CAPI=2:\n{yaml.safe_dump(core)}")


if __name__ == "__main__":
    main()
