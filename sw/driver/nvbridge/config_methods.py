"""The whole configuration over the daemon's socket.

A client reads and converts a file itself, so that a large or broken one costs the daemon nothing.
"""

import hashlib
import logging
from typing import Any

from . import keys
from .config import Config, Model
from .errors import BridgeError
from .importers.context import Card
from .service import Service

log = logging.getLogger(__name__)


class Replacement(Model):
    config: Config
    revision: str | None = None  # From config_get: refuse if anything has changed since.
    dry_run: bool = False


def get(service: Service) -> dict[str, Any]:
    ports = service.registers.net.port
    card = Card(
        config=service.config,
        revision=_revision(service.config),
        ssds=tuple(ssd.describe() for ssd in service.ssds),
        ports=len(ports),
        addresses_per_port=len(ports[0].address),
        max_nsid=service.max_nsid,
    )
    return card.model_dump(mode="json")


def replace(service: Service, request: Replacement) -> None:
    if request.revision not in (None, _revision(service.config)):
        raise BridgeError("somebody changed the configuration meanwhile; try again")
    for path in sorted(keys.files_of(request.config) - keys.files_of(service.config)):
        keys.check(path)
    if request.dry_run:
        service.check(request.config)
    else:
        service.commit(request.config)
        log.info("restored a configuration with %d subsystems", len(request.config.subsystems))


def _revision(config: Config) -> str:
    return hashlib.sha256(config.model_dump_json().encode()).hexdigest()
