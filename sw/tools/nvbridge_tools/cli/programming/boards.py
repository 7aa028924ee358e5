"""What `bridgectl program` needs to know of the boards in boards.toml."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Board:
    device: str
    package: str
    flash: str  # Options of Vivado's write_cfgmem.
    flash_part: str
    openfpgaloader: str  # Its name for the board.
    ir_length: int

    def __str__(self) -> str:
        return f"{self.device}-{self.package}"

    def takes(self, part: str) -> bool:
        """Say whether a bitstream's header names its FPGA, in any of Vivado's spellings."""
        pattern = rf"(xc)?{self.device.removeprefix('xc')}-?{self.package}"
        return bool(re.match(pattern, part, re.IGNORECASE))


def boards() -> list[Board]:
    """Leave out each variant, which is programmed as the board that it is `like`."""
    table = tomllib.loads(files("nvbridge_tools").joinpath("boards.toml").read_text())
    return [
        Board(each["part"].split("-")[0], each["part"].split("-")[1], each["flash"], **each["jtag"])
        for each in table["boards"].values()
        if "like" not in each
    ]
