"""Parameters of the methods that are no edit of the configuration. `config` has those."""

from typing import Any

from pydantic import Field

from ..config.fields import Model
from ..config.ownership import Handover

MAX_PROFILE_SECONDS = 240  # Within a client's patience.


class SubsystemFilter(Model):
    nqn: str | None = Field(default=None, description="Only this subsystem.")


class ConnectionFilter(SubsystemFilter):
    id: int | None = None
    host: str | None = Field(default=None, description="Only the host with this NQN.")


class VolumeFilter(Model):
    name: str | None = Field(default=None, description="Only this volume.")


class EventFilter(Model):
    after: int = Field(default=0, description="The last ID seen.")


class CoreName(Model):
    core: int = Field(ge=0)


class CoreReplacement(Model):
    core: int = Field(ge=0, description="A core of the card that is gone.")
    by: int = Field(ge=0, description="A core of the card that takes its place.")


class FunctionNames(Model):
    addresses: tuple[str, ...] = Field(min_length=1, description="PCI addresses.")


class Resumption(Model):
    addresses: tuple[str, ...] = Field(default=(), description="PCI addresses; by default, all.")


class RunName(Model):
    id: int


class CaptureStart(Model):
    port: int | None = Field(default=None, ge=0, description="By default, all ports.")
    payload: bool = Field(default=False, description="Whole frames, which may hold hosts' data.")


class ProfileStart(Model):
    skip_idle: bool = Field(default=False, description="Lets a card in lock step skip idle time.")


class ProfileStop(Model):
    id: int | None = Field(default=None, description="By default, the window that is open.")


class ProfileSpan(Model):
    seconds: float = Field(default=1, gt=0, le=MAX_PROFILE_SECONDS)


class Terms(Handover):
    force: bool = Field(default=False, description="Even if a volume shrinks.")
    revision: str | None = Field(
        default=None, description="From `config_get`: refuse if anything has changed since."
    )


class WholeConfig(Terms):
    config: dict[str, Any] = Field(description="As in the configuration's file.")


class Undoing(Terms):
    id: int | None = Field(default=None, description="By default, the last change.")


class Trial(Model):
    """What every change takes beside its own parameters."""

    dry_run: bool = Field(default=False, description="Only give the account, and change nothing.")
