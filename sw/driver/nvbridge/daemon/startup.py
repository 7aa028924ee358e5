"""From a bus and a file to a bridge that serves that configuration."""

import logging
from collections.abc import Sequence
from pathlib import Path
from random import Random, SystemRandom

from ..base.errors import CardError
from ..base.timing import Timing
from ..config.history import History
from ..config.model import Config
from ..hw.bus import Bus
from ..hw.cards import Cards, FixedCards
from ..hw.function import Reach
from ..hw.functions import EarlyLossError, Functions
from ..journal.adoption import empty_config, load_config
from ..nvmf.reservations.store import ReservationStore
from .bridge import Bridge
from .store import ConfigStore

log = logging.getLogger(__name__)


def journal_path(config_path: Path) -> Path:
    return Path(f"{config_path.resolve()}.journal")


def reservations_path(config_path: Path) -> Path:
    return Path(f"{config_path.resolve()}.reservations")


def start_up(
    bus: Bus | Cards,
    timing: Timing,
    config_path: Path | None,
    random: Random | None = None,
    reset: bool = False,
    cores: Sequence[Reach] = (),
) -> ConfigStore:
    """Adopt or reset the cores, and return the store that drives them.

    Without `config_path` nothing is kept, and so nothing adopted. A seeded `random` makes a run
    repeatable. A bus comes with its `cores`; without them it leads to the only one, in root mode.
    """
    random = random or SystemRandom()
    cards = bus if isinstance(bus, Cards) else FixedCards(bus, cores or [Reach(bus)])
    stored = load_config(config_path) if config_path else Config()
    journal = journal_path(config_path) if config_path else None
    reservations = ReservationStore(reservations_path(config_path) if config_path else None)
    lost: dict[str, CardError] = {}
    while True:
        functions = Functions(cards)
        try:
            functions.open_all(stored.ledger.cores if isinstance(stored, Config) else (), lost)
            config = (
                stored if isinstance(stored, Config) else empty_config(stored, functions, reset)
            )
            bridge = Bridge(functions, timing, config, journal, reservations, random, reset)
        except EarlyLossError as loss:
            # A daemon may be killed at any point of its start, so this one can act as the next.
            log.error("starting again without the core at %s", loss)
            lost[loss.address] = loss.cause
        else:
            store = ConfigStore(bridge, config, History(config_path), random)
            store.follow_seats()
            return store
