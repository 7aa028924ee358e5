"""What the daemon reports of counters, health logs, profiles and the load generator."""

from typing import Literal

from pydantic import Field

from ..config.fields import Result

EventCounts = dict[str, dict[str, dict[str, int]]]  # By heading, source and cause.


class Smart(Result):
    """An SSD's SMART log. The fields are those of the NVMe specification."""

    name: str
    serial: str
    critical_warning: int
    warnings: tuple[str, ...] = Field(description="The bits of `critical_warning` that are set.")
    temperature_celsius: int | None
    available_spare: int
    available_spare_threshold: int
    percentage_used: int
    endurance_group_warning: int
    data_units_read: int
    data_units_written: int
    host_read_commands: int
    host_write_commands: int
    controller_busy_minutes: int
    power_cycles: int
    power_on_hours: int
    unsafe_shutdowns: int
    media_errors: int
    error_log_entries: int
    warning_temperature_minutes: int
    critical_temperature_minutes: int
    sensors_celsius: tuple[int | None, ...]
    throttle_transitions: tuple[int, ...]
    throttle_seconds: tuple[int, ...]


class PoolStatus(Result):
    """Pages, tags, queue entries or connections. Each core has its own."""

    core: int
    pool: str
    held_by: str
    free: int
    at_rest: int = Field(description="How many are free when no host is connected.")


class IoCounts(Result):
    """I/O commands that have ended."""

    commands: int
    bytes: int
    us: int = Field(description="From each command's arrival to its response, summed.")


class IoByKind(Result):
    read: IoCounts
    write: IoCounts
    other: IoCounts
    failed: IoCounts


class PortIo(IoByKind):
    port: int


class CoreIo(IoByKind):
    core: int


class Latencies(Result):
    """How many successful commands took the time of each bucket."""

    read: tuple[int, ...]
    write: tuple[int, ...]


class SsdIo(IoByKind):
    ssd: str
    serial: str
    latencies: Latencies


class NamespaceIo(IoByKind):
    nqn: str
    nsid: int


class HostIo(IoByKind):
    """Since the host got its first I/O queue."""

    host: str


class IoStats(Result):
    """The counts of I/O commands."""

    now_us: int = Field(description="The card's time when they were read.")
    bounds_us: tuple[int, ...] = Field(
        description="Where each bucket of `latencies` ends. One more has all longer times."
    )
    cores: tuple[CoreIo, ...]
    ports: tuple[PortIo, ...]
    ssds: tuple[SsdIo, ...]
    namespaces: tuple[NamespaceIo, ...]
    hosts: tuple[HostIo, ...]


class Measured(Result):
    simulated: bool = Field(description="The card is the virtual one, and not hardware.")
    cycles: int
    seconds: float


class StageShares(Result):
    """The shares of a window's cycles in which a stage was in each state."""

    name: str
    busy: float
    starved: float
    blocked: float


class LinkUse(Result):
    """One direction of an Ethernet or PCIe link."""

    name: str
    kind: Literal["wire", "pcie"]
    title: str
    bytes_per_second: float
    use: float = Field(description="The share of what it can carry.")


class PoolUse(Result):
    name: str
    size: int
    high_water: int
    short: float = Field(description="The share of cycles in which little was left.")


class Bottleneck(Result):
    kind: Literal["wire", "pcie", "stage", "pool", "elsewhere"]
    name: str | None
    share: float | None
    text: str


class Shares(Measured):
    stages: tuple[StageShares, ...]
    links: tuple[LinkUse, ...]
    pools: tuple[PoolUse, ...]
    refused: float = Field(description="The share of received frames that were not taken.")
    bottleneck: Bottleneck


class CoreProfile(Shares):
    """One core's part of a profile."""

    core: int


class Profile(Shares):
    """Where the cycles of one window went. Of several cores, amounts are sums and shares means."""

    cores: tuple[CoreProfile, ...] = Field(default=(), description="Empty if there is one.")


class ProfileWindow(Result):
    id: int


class Latency(Result):
    mean: float


class Rates(Result):
    ios: int
    failed: int
    iops: float
    bytes_per_second: float
    latency_us: Latency | None


class SsdRates(Rates):
    ssd: str


class CoreRates(Rates):
    core: int


class PerfResult(Rates, Measured):
    """A run of the load generator, in total and for each SSD."""

    rw: str
    bs: int
    iodepth: int
    stopped: str | None = Field(description="Why it ended early.")
    ssds: tuple[SsdRates, ...]
    cores: tuple[CoreRates, ...] = Field(default=(), description="Empty if there is one.")


class PerfStatus(Result):
    id: int
    state: Literal["running", "stopping", "done"]
    completed: int
    problem: str | None
    result: PerfResult | None = Field(description="There once `state` is `done`.")


class CapturedFrame(Result):
    """A frame that the daemon has sent or received."""

    time_us: int = Field(description="Since 1970, by the server's clock.")
    port: int
    sent: bool
    length: int = Field(description="Of the whole frame, without its FCS.")
    data: str = Field(description="The part that was kept, in base64.")


class Captured(Result):
    """What a capture has gathered since it was last read."""

    frames: list[CapturedFrame]
    dropped: int = Field(description="Frames for which it had no room.")
