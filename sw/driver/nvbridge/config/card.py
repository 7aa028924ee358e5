"""What a client must know to turn a file into a configuration for one card."""

from pydantic import Field

from .disks import SsdFacts
from .fields import Result
from .model import Config

NO_TLS = "the card's bitstream has no TLS"


class Card(Result):
    """The configuration in force, and what the card has room for."""

    config: Config
    revision: str = Field(description="Changes whenever a setting does.")
    ssds: tuple[SsdFacts, ...]
    ports: int
    addresses_per_port: int
    tls: bool = Field(default=False, description="The bitstream has TLS.")
