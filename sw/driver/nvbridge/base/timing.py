"""Time-outs. The virtual card on the wall clock is thousands of times slower than a board."""

from dataclasses import dataclass, replace

MILLISECOND = 1000
SECOND = 1_000_000
CORE_HZ = 250_000_000


@dataclass(frozen=True)
class RoceTiming:
    """The first five are the RoCEv2 engine's registers of the same names."""

    ack_delay_us: int
    rnr_timer: int
    entry_rnr_timer: int
    cnp_interval_us: int
    pace_period_us: int
    min_timeout_us: int  # For an answer to our request. Between these two, the host chooses.
    max_timeout_us: int
    target_ack_delay: int  # Lengthens the host's own time-out by 4.096 us times 2 to this power.


@dataclass(frozen=True)
class Timing:
    """All in microseconds. The first five are the TCP engine's registers of the same names."""

    min_rto_us: int
    initial_rto_us: int
    max_rto_us: int
    min_probe_us: int
    ack_delay_us: int
    connect_us: int  # For each of ICReq and Connect to arrive.
    flush_us: int  # For a closing connection to deliver what it has queued.
    keep_alive_grace_us: int  # Added to a host's keep-alive time-out until it has an I/O queue.
    link_us: int  # For a PCIe link to come up.
    link_settle_us: int  # From link-up to the first configuration request.
    device_us: int  # For an SSD to end retry status, or to complete an admin command.
    roce: RoceTiming
    # For a slow SSD, before the others go on without it or its link is reset.
    laggard_us: int = 2 * SECOND
    # For a root port to end a request. Its own completion time-out is 210 ms at most.
    request_us: int = 250 * MILLISECOND
    shutdown_us: int = 60 * SECOND  # For an SSD to shut down: the most that Linux allows one.
    watch_us: int = SECOND  # Between looks at every link and SSD.
    # An I/O command that has been at its SSD for one to two of these is lost. Twice this is within
    # the 30 s after which Linux gives up.
    ssd_timeout_us: int = 12 * SECOND
    host_us: int = 15 * SECOND  # At least, for a host to send write data or take a response.
    # Between probes of a silent host that has no Keep Alive. Linux answers two a second at most.
    probe_us: int = 5 * SECOND
    neighbour_us: int = 200 * MILLISECOND  # For a next hop to answer each of three ARP requests.
    black_hole_us: int = 200 * MILLISECOND  # For a segment to pass after all, before the MSS falls.
    abort_us: int = 5 * SECOND  # For the command that an Abort names to be answered.
    rate_split_us: int = 100 * MILLISECOND  # Between looks at what each core uses of a rate limit.
    erase_stretch_us: int = 2 * SECOND  # Between flushes, after which the progress is stored.


BOARD = Timing(
    min_rto_us=200,
    initial_rto_us=10 * MILLISECOND,
    max_rto_us=SECOND,
    min_probe_us=50,
    ack_delay_us=40,
    connect_us=10 * SECOND,
    flush_us=500 * MILLISECOND,
    keep_alive_grace_us=SECOND,
    link_us=SECOND,
    link_settle_us=100 * MILLISECOND,
    device_us=10 * SECOND,
    roce=RoceTiming(
        ack_delay_us=20,
        rnr_timer=3,
        entry_rnr_timer=18,
        cnp_interval_us=50,
        pace_period_us=16,
        min_timeout_us=MILLISECOND,
        max_timeout_us=SECOND,
        target_ack_delay=8,
    ),
)

# The benchmark's hosts answer within microseconds, and its runs last only milliseconds.
BENCHMARK = replace(BOARD, roce=replace(BOARD.roce, min_timeout_us=200, max_timeout_us=200))

WALL_CLOCK_SIMULATION = replace(
    BOARD,
    min_rto_us=SECOND,
    initial_rto_us=SECOND,
    max_rto_us=8 * SECOND,
    min_probe_us=20 * MILLISECOND,
    ack_delay_us=5 * MILLISECOND,
    connect_us=60 * SECOND,
    flush_us=5 * SECOND,
    keep_alive_grace_us=5 * SECOND,
    device_us=60 * SECOND,
    host_us=300 * SECOND,
    probe_us=60 * SECOND,
    neighbour_us=SECOND,
    black_hole_us=4 * SECOND,
    laggard_us=60 * SECOND,
    request_us=60 * SECOND,
    watch_us=4 * SECOND,
    ssd_timeout_us=120 * SECOND,
    roce=RoceTiming(
        ack_delay_us=5 * MILLISECOND,
        rnr_timer=24,  # 41 ms.
        entry_rnr_timer=24,
        cnp_interval_us=50 * MILLISECOND,
        pace_period_us=50 * MILLISECOND,
        min_timeout_us=4 * SECOND,
        max_timeout_us=8 * SECOND,
        target_ack_delay=22,  # 17 s: Linux's rxe may break its own queue pair if it resends.
    ),
)
