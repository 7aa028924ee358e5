"""Identify structures and log pages of NVMe 1.4 and NVMe over Fabrics 1.1."""

from enum import IntEnum, IntFlag

from .struct import Little, char, sized, u8, u16, u32, u64

IDENTIFY_BYTES = 4096
NAMESPACE_LIST_ENTRIES = 1024
ERROR_ENTRY_BYTES = 64


class ControllerType(IntEnum):
    IO = 1
    DISCOVERY = 2


class Cmic(IntFlag):
    MULTIPLE_PORTS = 1 << 0
    MULTIPLE_CONTROLLERS = 1 << 1
    ANA = 1 << 3


class Ctratt(IntFlag):
    HOST_ID_128_BIT = 1 << 0


class Lpa(IntFlag):
    COMMAND_EFFECTS = 1 << 1
    EXTENDED_DATA = 1 << 2


class Sgls(IntFlag):
    SUPPORTED = 1 << 0
    KEYED_DATA_BLOCK = 1 << 2
    ADDRESS_AS_OFFSET = 1 << 20
    TRANSPORT_DATA_BLOCK = 1 << 21


class Nsfeat(IntFlag):
    ATOMIC_SIZES = 1 << 1
    PREFERRED_SIZES = 1 << 4


class Effects(IntFlag):
    SUPPORTED = 1 << 0
    CHANGES_BLOCKS = 1 << 1


class NamespaceIdType(IntEnum):
    EUI64 = 1
    NGUID = 2
    UUID = 3


TRTYPE_RDMA, TRTYPE_TCP = 1, 3
RDMA_QPTYPE_CONNECTED, RDMA_CMS_IP = 1, 1
RDMA_PRTYPE_ROCE_V2, RDMA_PRTYPE_IWARP = 4, 5
ADRFAM_IPV4, ADRFAM_IPV6 = 1, 2
SUBTYPE_REFERRAL, SUBTYPE_NVM = 1, 2
SECTYPE_TLS_1_3 = 2
TREQ_SECURE_CHANNEL_REQUIRED = 0b01
TREQ_SQ_FLOW_CONTROL_OPTIONAL = 1 << 2
FRMW_ONE_READ_ONLY_SLOT = 0b011
DLFEAT_READ_VALUE, DLFEAT_ZEROS, DLFEAT_WRITE_ZEROES_DEAC = 0b0111, 0b0001, 0b1000
VWC_PRESENT = 0b001
VWC_PRESENT_WITH_BROADCAST_FLUSH = 0b111
FUSES_COMPARE_AND_WRITE = 1


@sized(IDENTIFY_BYTES)
class IdentifyController(Little):
    _fields_ = (
        *(("vid", u16), ("ssvid", u16), ("sn", char * 20), ("mn", char * 40), ("fr", char * 8)),
        *(("rab", u8), ("ieee", u8 * 3), ("cmic", u8), ("mdts", u8), ("cntlid", u16)),
        *(("ver", u32), ("rtd3r", u32), ("rtd3e", u32), ("oaes", u32), ("ctratt", u32)),
        *(("reserved100", u8 * 11), ("cntrltype", u8), ("reserved112", u8 * 144)),
        *(("oacs", u16), ("acl", u8), ("aerl", u8), ("frmw", u8), ("lpa", u8), ("elpe", u8)),
        *(("reserved263", u8 * 3), ("wctemp", u16), ("cctemp", u16)),
        *(("reserved270", u8 * 49), ("fwug", u8), ("kas", u16), ("reserved322", u8 * 6)),
        *(("sanicap", u32), ("reserved332", u8 * 10)),
        *(("anatt", u8), ("anacap", u8), ("anagrpmax", u32), ("nanagrpid", u32)),
        ("reserved352", u8 * 160),
        *(("sqes_min", u8, 4), ("sqes_max", u8, 4), ("cqes_min", u8, 4), ("cqes_max", u8, 4)),
        *(("maxcmd", u16), ("nn", u32), ("oncs", u16), ("fuses", u16), ("fna", u8), ("vwc", u8)),
        *(("awun", u16), ("awupf", u16), ("reserved530", u8 * 6), ("sgls", u32), ("mnan", u32)),
        ("reserved544", u8 * 224),
        *(("subnqn", char * 256), ("reserved1024", u8 * 768)),
        *(("ioccsz", u32), ("iorcsz", u32), ("icdoff", u16), ("fcatt", u8), ("msdbd", u8)),
        ("reserved1804", u8 * 2292),
    )


@sized(4)
class LbaFormat(Little):
    _fields_ = (("ms", u16), ("lbads", u8), ("rp", u8))


@sized(IDENTIFY_BYTES)
class IdentifyNamespace(Little):
    _fields_ = (
        *(("nsze", u64), ("ncap", u64), ("nuse", u64), ("nsfeat", u8), ("nlbaf", u8)),
        *(("flbas_low", u8, 4), ("flbas_extended", u8, 1), ("flbas_high", u8, 2)),
        *(("mc", u8), ("dpc", u8), ("dps", u8), ("nmic_shared", u8, 1), ("rescap", u8 * 1)),
        *(("fpi", u8), ("dlfeat", u8), ("nawun", u16), ("nawupf", u16), ("nacwu", u16)),
        *(("nabsn", u16), ("nabo", u16), ("nabspf", u16), ("reserved46", u8 * 18)),
        *(("npwg", u16), ("npwa", u16), ("npdg", u16), ("npda", u16), ("nows", u16)),
        ("reserved74", u8 * 18),
        *(("anagrpid", u32), ("reserved96", u8 * 3)),
        *(("nsattr_write_protected", u8, 1), ("reserved100", u8 * 4), ("nguid", u8 * 16)),
        *(("eui64", u8 * 8), ("lbaf", LbaFormat * 64), ("reserved384", u8 * 3712)),
    )


@sized(4)
class NamespaceDescriptor(Little):
    """The identifier follows."""

    _fields_ = (("nidt", u8), ("nidl", u8), ("reserved", u16))


@sized(IDENTIFY_BYTES)
class NamespaceList(Little):
    _fields_ = (("nsid", u32 * NAMESPACE_LIST_ENTRIES),)


class CriticalWarning(IntFlag):
    SPARE_LOW = 1 << 0
    TEMPERATURE = 1 << 1
    RELIABILITY_DEGRADED = 1 << 2
    READ_ONLY = 1 << 3
    VOLATILE_BACKUP_FAILED = 1 << 4
    PERSISTENT_MEMORY_READ_ONLY = 1 << 5


ZERO_CELSIUS = 273  # In kelvins.
SMART_DATA_UNIT_BYTES = 512_000
SMART_COUNTERS = (  # Of 128 bits each.
    *("data_units_read", "data_units_written", "host_read_commands", "host_write_commands"),
    *("controller_busy_minutes", "power_cycles", "power_on_hours", "unsafe_shutdowns"),
    *("media_errors", "error_log_entries"),
)


def celsius(kelvins: int) -> int | None:
    """An SSD gives 0 where it has no sensor."""
    return kelvins - ZERO_CELSIUS if kelvins else None


@sized(512)
class SmartLog(Little):
    """Temperatures are in kelvins, and 0 where there is no sensor."""

    _fields_ = (
        *(("critical_warning", u32, 8), ("composite_temperature", u32, 16)),
        *(("available_spare", u32, 8), ("available_spare_threshold", u8)),
        *(("percentage_used", u8), ("endurance_group_warning", u8), ("reserved7", u8 * 25)),
        *((name, u8 * 16) for name in SMART_COUNTERS),
        *(("warning_temperature_minutes", u32), ("critical_temperature_minutes", u32)),
        *(("temperature_sensors", u16 * 8), ("throttle_transitions", u32 * 2)),
        *(("throttle_seconds", u32 * 2), ("reserved232", u8 * 280)),
    )


@sized(512)
class FirmwareSlotLog(Little):
    _fields_ = (
        *(("afi", u8), ("reserved1", u8 * 7), ("frs1", char * 8), ("others", u8 * 8 * 6)),
        ("reserved64", u8 * 448),
    )


@sized(4096)
class CommandEffectsLog(Little):
    _fields_ = (("acs", u32 * 256), ("iocs", u32 * 256), ("reserved2048", u8 * 2048))


ANA_GROUPS_ONLY = 1  # RGO, in the LSP field of Get Log Page.


@sized(16)
class AnaLogHeader(Little):
    _fields_ = (("change_count", u64), ("groups", u16), ("reserved10", u8 * 6))


@sized(32)
class AnaGroupDescriptor(Little):
    """The NSIDs follow, in rising order."""

    _fields_ = (
        *(("anagrpid", u32), ("nsids", u32), ("change_count", u64), ("state", u8)),
        ("reserved17", u8 * 15),
    )


@sized(1024)
class DiscoveryLogHeader(Little):
    _fields_ = (("genctr", u64), ("numrec", u64), ("recfmt", u16), ("reserved18", u8 * 1006))


@sized(256)
class RdmaAddressSubtype(Little):
    """The TSAS field of a discovery entry for RDMA."""

    _fields_ = (
        *(("qptype", u8), ("prtype", u8), ("cms", u8), ("reserved3", u8 * 5)),
        *(("pkey", u16), ("reserved10", u8 * 246)),
    )


@sized(1024)
class DiscoveryLogEntry(Little):
    _fields_ = (
        *(("trtype", u8), ("adrfam", u8), ("subtype", u8), ("treq", u8), ("portid", u16)),
        *(("cntlid", u16), ("asqsz", u16), ("reserved10", u8 * 22), ("trsvcid", char * 32)),
        *(("reserved64", u8 * 192), ("subnqn", char * 256), ("traddr", char * 256)),
        ("tsas", u8 * 256),
    )
