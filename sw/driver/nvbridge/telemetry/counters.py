"""One core's counts of frames, drops and the like, which are 32 bits wide in hardware."""

from collections import Counter

from ..hw.bus.access import Word
from ..hw.capabilities import absent_blocks
from ..hw.function import Function

WRAP = 1 << 32

Event = tuple[str, str, str]  # Its heading, source and cause.

# Each event: the heading that it is shown under, its name, and its register.
_PORT_EVENTS = (
    ("frames", "received", "rx_frames"),
    ("frames", "sent", "tx_frames"),
    ("flow_control", "pauses_received", "rx_pauses"),
    ("flow_control", "pauses_sent", "tx_pauses"),
    ("drops", "mac_error", "rx_mac_errors"),
    ("drops", "bad_length", "rx_bad_length"),
    ("drops", "bad_checksum", "rx_bad_checksum"),
    ("drops", "bad_icrc", "rx_bad_icrc"),
    ("drops", "overflow", "rx_overflows"),
)
_BLOCK_EVENTS = {
    "net": (
        ("drops", "unknown_queue_pair", "unknown_qp"),
        ("drops", "daemon_busy", "daemon_rx_drops"),
        ("drops", "chatter", "chatter_drops"),
        ("drops", "no_room_to_send", "control_tx_drops"),
    ),
    "tcp": (
        ("frames", "kept_beyond_a_gap", "parked"),
        ("drops", "bad_ack_number", "bad_acks"),
        ("drops", "out_of_order", "out_of_order"),
        ("flow_control", "zero_windows", "refusals"),
        ("flow_control", "congestion_echoes", "congestion_echoes"),
        ("flow_control", "host_pauses", "spurious_timeouts"),
        ("retransmissions", "timeout", "timeouts"),
        ("retransmissions", "duplicate_acks", "fast_retransmits"),
        ("retransmissions", "probe", "probes"),
    ),
    "nvme_tcp": (("drops", "bad_data_digest", "data_digest_errors"),),
    "tls": (
        ("frames", "records_received", "records_opened"),
        ("frames", "records_sent", "records_sealed"),
        ("flow_control", "records_kept", "replays"),
        ("flow_control", "records_refused", "refusals"),
    ),
    "iwarp": (("drops", "bad_crc", "crc_errors"),),
    "roce": (
        ("drops", "bad_header", "bad_headers"),
        ("drops", "duplicate", "duplicates"),
        ("drops", "out_of_order", "out_of_order"),
        ("flow_control", "rnr_naks_sent", "rnr_naks_sent"),
        ("flow_control", "cnps_sent", "cnps_sent"),
        ("flow_control", "cnps_received", "cnps_received"),
        ("retransmissions", "timeout", "timeouts"),
        ("retransmissions", "gap", "resends"),
        ("retransmissions", "rnr_nak", "rnr_naks_received"),
    ),
    "ssd": (
        ("drops", "refused_dma_read", "refused_reads"),
        ("drops", "refused_dma_write", "refused_writes"),
        ("drops", "unknown_completion", "unknown_completions"),
        ("drops", "short_read", "short_reads"),
    ),
    "target": (
        ("commands", "accepted", "commands_accepted"),
        ("commands", "failed", "commands_failed"),
        ("drops", "queue_closed", "commands_dropped"),
    ),
}


class EventCounters:
    """A core that was `adopted` counts from now, and any other from its reset."""

    def __init__(self, core: Function, adopted: bool) -> None:
        self.totals: Counter[Event] = Counter()
        self._core, card = core, core.registers
        absent = absent_blocks(card)
        self._registers: dict[Event, Word] = {}
        for local, port in enumerate(core.ports):
            self._add(f"port{port}", card.net.port[local], _PORT_EVENTS)
        for name, events in _BLOCK_EVENTS.items():
            if name not in absent:
                self._add(name, getattr(card, name), events)
        for local, port in enumerate(core.ports):
            self._registers["drops", f"port{port}", "mac_overflow"] = card.mgmt.mac_overflows[local]
            self._registers["fec", f"port{port}", "corrected"] = card.mgmt.fec_corrected[local]
            self._registers["fec", f"port{port}", "uncorrected"] = card.mgmt.fec_uncorrected[local]
        self._last = self._read() if adopted else dict.fromkeys(self._registers, 0)

    def sample(self) -> None:
        """Call this often enough to see each wrap."""
        now = self._read()
        if not self._core.is_lost:
            self.totals.update({key: (now[key] - self._last[key]) % WRAP for key in now})
            self._last = now

    def _add(self, source: str, block: object, events: tuple[tuple[str, str, str], ...]) -> None:
        for heading, cause, register in events:
            self._registers[heading, source, cause] = getattr(block, register)

    def _read(self) -> dict[Event, int]:
        return {key: register.read() for key, register in self._registers.items()}
