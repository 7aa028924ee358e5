"""What the daemon's socket says of the root ports, and does to them."""

from ..api.results import RootPortStatus
from ..base.errors import NotFoundError
from ..config.hardware import RootPortRequest, set_root_port
from ..config.model import Config
from ..ssd.training import state_name
from .store import ConfigStore


def listing(store: ConfigStore) -> list[RootPortStatus]:
    rows = []
    for port in store.bridge.backplane.root_ports:
        training = port.training()
        rows.append(
            RootPortStatus(
                index=port.index,
                link=str(training.link) if training.link else None,
                max_generation=store.config.max_generation(port.index),
                state=state_name(training.state),
                problem=training.problem,
                errors=training.errors,
                error_kinds=training.error_kinds,
            )
        )
    return rows


def change(store: ConfigStore, config: Config, request: RootPortRequest) -> Config:
    """A limit that came with another card's file can still be removed."""
    count = len(store.bridge.backplane.root_ports)
    if request.port >= count and (
        request.max_generation or not config.max_generation(request.port)
    ):
        raise NotFoundError(f"there is no root port {request.port}; the card has {count}")
    return set_root_port(config, request)
