"""The reservation commands of NVMe 1.4, with their data and their log page."""

from enum import IntEnum

from .struct import Little, sized, u8, u16, u32, u64

NO_CONTROLLER = 0xFFFF  # The CNTLID of a registrant that is not connected.
CPTPL_CLEAR, CPTPL_SET = 2, 3
RESCAP_ALL = 0xFF  # Persistence, the six types, and IEKEY as NVMe 1.3 defines it.


class ReservationType(IntEnum):
    WRITE_EXCLUSIVE = 1
    EXCLUSIVE_ACCESS = 2
    WRITE_EXCLUSIVE_REGISTRANTS_ONLY = 3
    EXCLUSIVE_ACCESS_REGISTRANTS_ONLY = 4
    WRITE_EXCLUSIVE_ALL_REGISTRANTS = 5
    EXCLUSIVE_ACCESS_ALL_REGISTRANTS = 6


class RegisterAction(IntEnum):
    REGISTER = 0
    UNREGISTER = 1
    REPLACE = 2


class AcquireAction(IntEnum):
    ACQUIRE = 0
    PREEMPT = 1
    PREEMPT_AND_ABORT = 2


class ReleaseAction(IntEnum):
    RELEASE = 0
    CLEAR = 1


class Notification(IntEnum):
    """Each is also the number of its bit in the Reservation Notification Mask."""

    REGISTRATION_PREEMPTED = 1
    RESERVATION_RELEASED = 2
    RESERVATION_PREEMPTED = 3


@sized(4)
class ReservationDword(Little):
    """CDW10 of Register, which has no RTYPE; and of Acquire and Release, which have no CPTPL."""

    _fields_ = (
        *(("action", u32, 3), ("iekey", u32, 1), ("reserved4", u32, 4), ("rtype", u32, 8)),
        *(("reserved16", u32, 14), ("cptpl", u32, 2)),
    )


@sized(16)
class ReservationKeys(Little):
    """`other` is Register's NRKEY or Acquire's PRKEY. Release has only CRKEY."""

    _fields_ = (("crkey", u64), ("other", u64))


@sized(64)
class ReservationStatus(Little):
    """The extended form. The registrants follow."""

    _pack_ = 1
    _fields_ = (
        *(("gen", u32), ("rtype", u8), ("regctl", u16), ("reserved7", u16), ("ptpls", u8)),
        ("reserved10", u8 * 54),
    )


@sized(64)
class RegisteredController(Little):
    _fields_ = (
        *(("cntlid", u16), ("rcsts", u8), ("reserved3", u8 * 5), ("rkey", u64)),
        *(("hostid", u8 * 16), ("reserved32", u8 * 32)),
    )


@sized(64)
class NotificationLog(Little):
    _fields_ = (
        *(("count", u64), ("type", u8), ("available", u8), ("reserved10", u16), ("nsid", u32)),
        ("reserved16", u8 * 48),
    )
