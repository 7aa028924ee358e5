"""The admin commands that format, sanitize, update and test an SSD, and the logs that follow them.

Each task must have the SSD's admin queue to itself.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ..base.scheduler import Task
from ..base.timing import SECOND
from ..wire import nvme
from ..wire import nvme_upkeep as wire
from ..wire.nvme import AdminOpcode, Cns, LogPage
from ..wire.nvme_data import FirmwareSlotLog, IdentifyController, IdentifyNamespace
from ..wire.nvme_upkeep import Oacs, Sanact, Sanicap, SelfTestResult, UpkeepStatus
from ..wire.struct import Little, printable
from .commands import Commands
from .errors import CommandFailedError, SsdError
from .identity import percent_to_format

_Data = TypeVar("_Data", bound=Little)

# A reset in the middle of these may leave an SSD useless, so they get far longer than others.
FORMAT_US, COMMIT_US = 3600 * SECOND, 120 * SECOND
DWORD_BYTES = 4
PIECE_BYTES = nvme.MEMORY_PAGE_BYTES  # The card has one data page for each SSD.
PLAIN_FORMATS = 16  # Any more are only for a host that has asked for them.

_NEEDS_RESET = (
    UpkeepStatus.NEEDS_CONTROLLER_RESET,
    UpkeepStatus.NEEDS_CONVENTIONAL_RESET,
    UpkeepStatus.NEEDS_SUBSYSTEM_RESET,
)
SANITIZE_HAS_FAILED = "its last sanitize failed, and only one that succeeds makes it usable"
_CAUSES: dict[int, str] = {
    UpkeepStatus.SANITIZE_FAILED: SANITIZE_HAS_FAILED,
    UpkeepStatus.SANITIZE_IN_PROGRESS: "it is being sanitized",
    UpkeepStatus.FORMAT_IN_PROGRESS: "it is being formatted",
    UpkeepStatus.INVALID_FIRMWARE_SLOT: "it does not take that slot",
    UpkeepStatus.INVALID_FIRMWARE_IMAGE: "it does not accept the image",
    UpkeepStatus.INVALID_FORMAT: "it does not accept that format",
    UpkeepStatus.ACTIVATION_PROHIBITED: "it prohibits that image, which may be too old",
    UpkeepStatus.ACCESS_DENIED: "it denies access, and may be locked",
}


class Slots(NamedTuple):
    """An SSD's firmware slots, which count from 1."""

    revisions: dict[int, str]  # Empty where there is no image.
    active: int
    next: int  # What a reset would activate, or 0.
    is_first_read_only: bool

    def is_writable(self, slot: int) -> bool:
        return slot in self.revisions and not (slot == 1 and self.is_first_read_only)


def explained(error: Exception) -> str:
    """Return an error's text, with the meaning of any status of these commands."""
    cause = _CAUSES.get(error.status) if isinstance(error, CommandFailedError) else None
    return f"{cause} ({error})" if cause else str(error)


def self_test_problem(log: wire.SelfTestLog) -> str | None:
    """Say why the newest test did not pass."""
    block = f", at block {log.failing_lba}" if log.valid & wire.FAILING_LBA_IS_VALID else ""
    problems: dict[int, str | None] = {
        SelfTestResult.PASSED: None,
        SelfTestResult.ABORTED_BY_COMMAND: "it was aborted",
        SelfTestResult.ABORTED_BY_RESET: "a reset of the SSD aborted it",
        SelfTestResult.FATAL_ERROR: "the SSD met a fatal error",
        SelfTestResult.UNKNOWN_SEGMENT_FAILED: f"the SSD found a fault{block}",
        SelfTestResult.SEGMENT_FAILED: f"the SSD found a fault in segment {log.segment}{block}",
    }
    return problems.get(log.result, f"it did not run to its end (result {log.result:#x})")


class Upkeep:
    """`page` returns the address of the SSD's data page, and `nsid` its namespace."""

    def __init__(
        self, commands: Commands, page: Callable[[], int], nsid: Callable[[], int]
    ) -> None:
        self._commands, self._page, self._nsid = commands, page, nsid

    def choose_format(self, block_size: int) -> Task[int]:
        """Return the index of its fastest format with such blocks and no metadata."""
        yield from self._require(Oacs.FORMAT, "Format NVM command")
        data = yield from self._namespace()
        formats = enumerate(data.lbaf[: min(data.nlbaf + 1, PLAIN_FORMATS)])
        plain = [(x.rp, index, 1 << x.lbads) for index, x in formats if x.lbads and not x.ms]
        if fitting := [each for each in plain if each[2] == block_size]:
            return int(min(fitting)[1])
        sizes = ", ".join(map(str, sorted({each[2] for each in plain}))) or "none"
        raise SsdError(f"it has no blocks of {block_size} bytes without metadata; it has {sizes}")

    def format(self, index: int) -> Task[None]:
        command = wire.FormatCommand(opc=AdminOpcode.FORMAT_NVM, nsid=self._nsid(), lbaf=index)
        yield from self._commands.run(command, patience_us=FORMAT_US)

    def format_progress(self) -> Task[float | None]:
        """Return how far a format is that has outlasted a reset, or None if there is none."""
        remaining = percent_to_format((yield from self._namespace()))
        return 1 - remaining / 100 if remaining else None

    def sanitize(self, action: Sanact | None) -> Task[None]:
        """Start one; by default, with the first way that it has of block, crypto and overwrite."""
        sanicap = (yield from self._controller()).sanicap
        order = Sanact.BLOCK, Sanact.CRYPTO, Sanact.OVERWRITE
        if not (offered := [each for each in order if sanicap & Sanicap[each.name]]):
            raise SsdError("it has no Sanitize command")
        if (action := action or offered[0]) not in offered:
            names = " or ".join(each.name.lower() for each in offered)
            raise SsdError(f"its `method` can only be {names}")
        passes = int(action == Sanact.OVERWRITE)
        command = wire.SanitizeCommand(opc=AdminOpcode.SANITIZE, sanact=action, owpass=passes)
        yield from self._commands.run(command, patience_us=COMMIT_US)

    def sanitize_log(self) -> Task[wire.SanitizeLog]:
        return self.log(LogPage.SANITIZE_STATUS, wire.SanitizeLog, ("sprog", "scdw10"))

    def sanitize_progress(self) -> Task[float | None]:
        log = yield from self.sanitize_log()
        return log.sprog / wire.SPROG_WHOLE if log.state == wire.SanitizeState.IN_PROGRESS else None

    def slots(self) -> Task[Slots]:
        frmw = (yield from self._controller()).frmw
        log = yield from self.log(LogPage.FIRMWARE_SLOT, FirmwareSlotLog, ("afi", "reserved64"))
        names = [log.frs1, *map(bytes, log.others)][
            : frmw >> wire.FRMW_SLOTS_SHIFT & wire.SLOT_MASK
        ]
        return Slots(
            revisions={slot: printable(name) for slot, name in enumerate(names, 1)},
            active=log.afi & wire.SLOT_MASK,
            next=log.afi >> wire.AFI_NEXT_SHIFT & wire.SLOT_MASK,
            is_first_read_only=bool(frmw & wire.FRMW_FIRST_READ_ONLY),
        )

    def check_firmware(self, downloads: bool) -> Task[None]:
        fwug = (yield from self._require(Oacs.FIRMWARE, "firmware commands")).fwug
        if (
            downloads
            and fwug != wire.FWUG_UNRESTRICTED
            and fwug * wire.FWUG_UNIT_BYTES > PIECE_BYTES
        ):
            raise SsdError(
                f"it takes firmware in pieces of {fwug * wire.FWUG_UNIT_BYTES} bytes, and the card "
                f"sends {PIECE_BYTES} at most; update it under Linux's own driver"
            )

    def download(self, offset: int, piece: bytes) -> Task[None]:
        self._commands.queues.stage(piece, self._page())
        yield from self._commands.run(
            wire.FirmwareDownloadCommand(
                opc=AdminOpcode.FIRMWARE_DOWNLOAD,
                prp1=self._page(),
                numd=len(piece) // DWORD_BYTES - 1,
                ofst=offset // DWORD_BYTES,
            )
        )

    def commit(self, slot: int, action: wire.CommitAction) -> Task[int]:
        """Return the status that names the kind of reset which activates it."""
        command = wire.FirmwareCommitCommand(opc=AdminOpcode.FIRMWARE_COMMIT, fs=slot, ca=action)
        try:
            yield from self._commands.run(command, patience_us=COMMIT_US)
        except CommandFailedError as error:
            if error.status not in _NEEDS_RESET:
                raise
            return error.status
        return UpkeepStatus.NEEDS_CONTROLLER_RESET

    def self_test(self, code: wire.SelfTestCode) -> Task[None]:
        """Start one of the controller and its namespaces, unless one runs already."""
        yield from self._require(Oacs.SELF_TEST, "Device Self-test command")
        try:
            yield from self._commands.run(
                wire.SelfTestCommand(opc=AdminOpcode.SELF_TEST, nsid=nvme.ALL_NAMESPACES, stc=code)
            )
        except CommandFailedError as error:
            if error.status != UpkeepStatus.SELF_TEST_IN_PROGRESS:
                raise

    def self_test_log(self) -> Task[wire.SelfTestLog]:
        return self.log(LogPage.SELF_TEST, wire.SelfTestLog, ("operation", "reserved28"))

    def log(self, page: LogPage, kind: type[_Data], *spans: tuple[str, str]) -> Task[_Data]:
        """Fetch some spans of a log page."""
        yield from self._commands.run(
            nvme.GetLogPageCommand(
                opc=AdminOpcode.GET_LOG_PAGE,
                nsid=nvme.ALL_NAMESPACES,
                prp1=self._page(),
                lid=page,
                numdl=kind.size() // DWORD_BYTES - 1,
            )
        )
        return kind.fetch(self._commands.queues.read_data, *spans)

    def identify(self, cns: Cns, nsid: int) -> Task[object]:
        """Have the SSD put a structure in the data page."""
        return self._commands.run(
            nvme.IdentifyCommand(opc=AdminOpcode.IDENTIFY, nsid=nsid, prp1=self._page(), cns=cns)
        )

    def _require(self, bit: Oacs, name: str) -> Task[IdentifyController]:
        if not (data := (yield from self._controller())).oacs & bit:
            raise SsdError(f"it has no {name}")
        return data

    def _controller(self) -> Task[IdentifyController]:
        yield from self.identify(Cns.CONTROLLER, nsid=0)
        return IdentifyController.fetch(self._commands.queues.read_data, ("oacs", "reserved332"))

    def _namespace(self) -> Task[IdentifyNamespace]:
        yield from self.identify(Cns.NAMESPACE, self._nsid())
        spans = ("nsze", "nawun"), ("lbaf", "reserved384")
        return IdentifyNamespace.fetch(self._commands.queues.read_data, *spans)
