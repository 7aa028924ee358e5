"""From a bus and a file to a bridge that serves that configuration."""

from collections.abc import Sequence
from pathlib import Path
from random import Random, SystemRandom

from ..base.timing import Timing
from ..config.history import History
from ..config.model import Config
from ..hw.bus import Bus
from ..hw.function import Reach
from ..hw.functions import Functions
from ..journal.adoption import load_config
from .bridge import Bridge
from .store import ConfigStore


def journal_path(config_path: Path) -> Path:
    return Path(f"{config_path.resolve()}.journal")


def start_up(
    bus: Bus,
    timing: Timing,
    config_path: Path | None,
    random: Random | None = None,
    reset: bool = False,
    cores: Sequence[Reach] = (),
) -> ConfigStore:
    """Adopt or reset the cores, and return the store that drives them.

    Without `config_path` nothing is kept, and so nothing adopted. A seeded `random` makes a run
    repeatable. Without `cores`, `bus` leads to the only one, which is in root mode.
    """
    random = random or SystemRandom()
    functions = Functions(bus, cores or [Reach(bus)])
    functions.open_all()
    config = load_config(config_path, functions, reset) if config_path else Config()
    journal = journal_path(config_path) if config_path else None
    bridge = Bridge(bus, functions, timing, config, journal, random, reset)
    return ConfigStore(bridge, config, History(config_path), random)
