"""Format NVM, Sanitize, firmware updates and self-tests, as in NVMe 1.4."""

from enum import IntEnum, IntFlag

from .nvme import COMMON_HEADER
from .struct import Little, sized, u8, u16, u32, u64

FPI_SUPPORTED, FPI_REMAINING = 0x80, 0x7F  # The second is a percentage.
FRMW_FIRST_READ_ONLY, FRMW_SLOTS_SHIFT, SLOT_MASK = 1, 1, 0b111
AFI_NEXT_SHIFT = 4
FWUG_UNIT_BYTES, FWUG_UNRESTRICTED = 4096, 0xFF
SPROG_WHOLE = 1 << 16
FAILING_LBA_IS_VALID = 1 << 1


class Oacs(IntFlag):
    FORMAT = 1 << 1
    FIRMWARE = 1 << 2
    SELF_TEST = 1 << 4


class Sanicap(IntFlag):
    CRYPTO = 1 << 0
    BLOCK = 1 << 1
    OVERWRITE = 1 << 2


class Sanact(IntEnum):
    BLOCK = 2
    OVERWRITE = 3
    CRYPTO = 4


class SanitizeState(IntEnum):
    NEVER = 0
    SUCCEEDED = 1
    IN_PROGRESS = 2
    FAILED = 3
    SUCCEEDED_WITH_DEALLOCATION = 4


class CommitAction(IntEnum):
    """Activation takes place at the next reset."""

    REPLACE = 0
    REPLACE_AND_ACTIVATE = 1
    ACTIVATE = 2


class SelfTestCode(IntEnum):
    SHORT = 0x1
    EXTENDED = 0x2
    ABORT = 0xF


class SelfTestResult(IntEnum):
    PASSED = 0
    ABORTED_BY_COMMAND = 1
    ABORTED_BY_RESET = 2
    FATAL_ERROR = 5
    UNKNOWN_SEGMENT_FAILED = 6
    SEGMENT_FAILED = 7


class UpkeepStatus(IntEnum):
    """Status code type in the high byte, status code in the low one."""

    SANITIZE_FAILED = 0x01C
    SANITIZE_IN_PROGRESS = 0x01D
    FORMAT_IN_PROGRESS = 0x084
    INVALID_FIRMWARE_SLOT = 0x106
    INVALID_FIRMWARE_IMAGE = 0x107
    INVALID_FORMAT = 0x10A
    NEEDS_CONVENTIONAL_RESET = 0x10B
    NEEDS_SUBSYSTEM_RESET = 0x110
    NEEDS_CONTROLLER_RESET = 0x111
    ACTIVATION_PROHIBITED = 0x113
    SELF_TEST_IN_PROGRESS = 0x11D
    ACCESS_DENIED = 0x286


@sized(64)
class FormatCommand(Little):
    """The rest of CDW10 stays zero: no protection information, and no secure erase."""

    _fields_ = (*COMMON_HEADER, ("lbaf", u32, 4), ("reserved44", u32 * 5))


@sized(64)
class SanitizeCommand(Little):
    """An OWPASS of 0 means 16 passes."""

    _fields_ = (
        *COMMON_HEADER,
        *(("sanact", u32, 3), ("ause", u32, 1), ("owpass", u32, 4)),
        *(("ovrpat", u32), ("reserved48", u32 * 4)),
    )


@sized(64)
class FirmwareDownloadCommand(Little):
    """Both count dwords, and NUMD is zero-based."""

    _fields_ = (*COMMON_HEADER, ("numd", u32), ("ofst", u32), ("reserved48", u32 * 4))


@sized(64)
class FirmwareCommitCommand(Little):
    _fields_ = (*COMMON_HEADER, ("fs", u32, 3), ("ca", u32, 3), ("reserved44", u32 * 5))


@sized(64)
class SelfTestCommand(Little):
    _fields_ = (*COMMON_HEADER, ("stc", u32, 4), ("reserved44", u32 * 5))


@sized(512)
class SanitizeLog(Little):
    _fields_ = (("sprog", u16), ("state", u16, 3), ("scdw10", u32), ("reserved8", u8 * 504))


@sized(564)
class SelfTestLog(Little):
    """Of its 20 results, only the newest has fields here."""

    _pack_ = 4
    _fields_ = (
        *(("operation", u8, 4), ("reserved0", u8, 4), ("percent", u8, 7), ("reserved2", u16)),
        *(("result", u8, 4), ("code", u8, 4), ("segment", u8), ("valid", u8), ("reserved7", u8)),
        *(("power_on_hours", u64), ("nsid", u32), ("failing_lba", u64)),
        ("reserved28", u8 * 536),
    )
