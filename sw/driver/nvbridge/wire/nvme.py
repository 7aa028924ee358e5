"""Commands, completions and properties of NVMe 1.4 and NVMe over Fabrics 1.1."""

from enum import IntEnum, IntFlag

from .struct import Little, char, sized, u8, u16, u32, u64

DISCOVERY_NQN = "nqn.2014-08.org.nvmexpress.discovery"
MAX_NQN_BYTES = 223
ALL_NAMESPACES = 0xFFFF_FFFF
DYNAMIC_CNTLID = 0xFFFF
MAX_CNTLID = 0xFFEF
MAX_NUMBER_OF_QUEUES = 0xFFFE  # Zero-based.
PROPERTY_8_BYTES = 1  # ATTRIB; 0 is 4 bytes.
MEMORY_PAGE_BYTES = 4096  # At CC.MPS = 0.
SQES, CQES = 6, 4  # log2 of the entry sizes.
READY_TIMEOUT_UNIT_US = 500_000  # Of CAP.TO.


class AdminOpcode(IntEnum):
    CREATE_IO_SQ = 0x01
    GET_LOG_PAGE = 0x02
    CREATE_IO_CQ = 0x05
    IDENTIFY = 0x06
    ABORT = 0x08
    SET_FEATURES = 0x09
    GET_FEATURES = 0x0A
    ASYNC_EVENT_REQUEST = 0x0C
    FIRMWARE_COMMIT = 0x10
    FIRMWARE_DOWNLOAD = 0x11
    SELF_TEST = 0x14
    KEEP_ALIVE = 0x18
    FABRICS = 0x7F
    FORMAT_NVM = 0x80
    SANITIZE = 0x84


class IoOpcode(IntEnum):
    FLUSH = 0x00
    WRITE = 0x01
    READ = 0x02
    COMPARE = 0x05
    WRITE_ZEROES = 0x08
    DATASET_MANAGEMENT = 0x09
    RESERVATION_REGISTER = 0x0D
    RESERVATION_REPORT = 0x0E
    RESERVATION_ACQUIRE = 0x11
    RESERVATION_RELEASE = 0x15


class FabricsType(IntEnum):
    PROPERTY_SET = 0x00
    CONNECT = 0x01
    PROPERTY_GET = 0x04
    AUTHENTICATION_SEND = 0x05
    AUTHENTICATION_RECEIVE = 0x06


class Status(IntEnum):
    """Status code type in the high byte, status code in the low one."""

    SUCCESS = 0x000
    INVALID_OPCODE = 0x001
    INVALID_FIELD = 0x002
    INTERNAL_ERROR = 0x006
    ABORTED_SQ_DELETION = 0x008
    INVALID_NAMESPACE = 0x00B
    COMMAND_SEQUENCE_ERROR = 0x00C
    DATA_SGL_LENGTH_INVALID = 0x00F
    HOST_IDENTIFIER_INCONSISTENT_FORMAT = 0x018
    NAMESPACE_WRITE_PROTECTED = 0x020
    HOST_IDENTIFIER_NOT_INITIALIZED = 0x027
    RESERVATION_CONFLICT = 0x083
    ASYNC_EVENT_LIMIT_EXCEEDED = 0x105
    INVALID_LOG_PAGE = 0x109
    FEATURE_NOT_SAVEABLE = 0x10D
    FEATURE_NOT_CHANGEABLE = 0x10E
    CONNECT_INCOMPATIBLE_FORMAT = 0x180
    CONNECT_CONTROLLER_BUSY = 0x181
    CONNECT_INVALID_PARAMETERS = 0x182
    CONNECT_INVALID_HOST = 0x184
    AUTHENTICATION_REQUIRED = 0x191
    WRITE_FAULT = 0x280
    ANA_PERSISTENT_LOSS = 0x301
    ANA_INACCESSIBLE = 0x302
    ANA_TRANSITION = 0x303


DO_NOT_RETRY = 0x4000  # In the 15-bit status field.


class Property(IntEnum):
    """Offsets of controller properties, which are an SSD's registers too."""

    CAP = 0x00
    VS = 0x08
    INTMS = 0x0C
    CC = 0x14
    CSTS = 0x1C
    AQA = 0x24
    ASQ = 0x28
    ACQ = 0x30
    DOORBELLS = 0x1000


class Cns(IntEnum):
    NAMESPACE = 0x00
    CONTROLLER = 0x01
    ACTIVE_NAMESPACES = 0x02
    NAMESPACE_DESCRIPTORS = 0x03


class LogPage(IntEnum):
    ERROR = 0x01
    SMART = 0x02
    FIRMWARE_SLOT = 0x03
    CHANGED_NAMESPACES = 0x04
    COMMAND_EFFECTS = 0x05
    SELF_TEST = 0x06
    ANA = 0x0C
    DISCOVERY = 0x70
    RESERVATION_NOTIFICATION = 0x80
    SANITIZE_STATUS = 0x81


class Feature(IntEnum):
    ARBITRATION = 0x01
    POWER_MANAGEMENT = 0x02
    TEMPERATURE_THRESHOLD = 0x04
    ERROR_RECOVERY = 0x05
    VOLATILE_WRITE_CACHE = 0x06
    NUMBER_OF_QUEUES = 0x07
    WRITE_ATOMICITY = 0x0A
    ASYNC_EVENT_CONFIGURATION = 0x0B
    KEEP_ALIVE_TIMER = 0x0F
    HOST_IDENTIFIER = 0x81
    RESERVATION_NOTIFICATION_MASK = 0x82
    RESERVATION_PERSISTENCE = 0x83


class Notice(IntFlag):
    """Bits of the Asynchronous Event Configuration feature.

    The low byte is that of SMART's critical warnings, and the others are OAES's.
    """

    SPARE_LOW = 1 << 0
    TEMPERATURE = 1 << 1
    RELIABILITY_DEGRADED = 1 << 2
    READ_ONLY = 1 << 3
    VOLATILE_BACKUP_FAILED = 1 << 4
    NAMESPACE_ATTRIBUTE = 1 << 8
    ANA_CHANGE = 1 << 11
    DISCOVERY_LOG_CHANGE = 1 << 31
    RESERVATION_LOG = 1 << 32  # No bit of those: it cannot be turned off.


class Oncs(IntFlag):
    COMPARE = 1 << 0
    DATASET_MANAGEMENT = 1 << 2
    WRITE_ZEROES = 1 << 3
    RESERVATIONS = 1 << 5


# What hardware carries. Never write `~Oncs(0)` for it: that has the gaps between the flags too.
CARRIED_COMMANDS = Oncs.COMPARE | Oncs.DATASET_MANAGEMENT | Oncs.WRITE_ZEROES


HEALTH_NOTICES = Notice(0b11111)
ASYNC_EVENT_TYPE_HEALTH, ASYNC_EVENT_TYPE_NOTICE, ASYNC_EVENT_TYPE_COMMAND_SET = 1, 2, 6
HEALTH_RELIABILITY, HEALTH_TEMPERATURE, HEALTH_SPARE = 0, 1, 2
RESERVATION_LOG_AVAILABLE = 0x00
NOTICE_NAMESPACE_CHANGED = 0x00
NOTICE_ANA_CHANGED = 0x03
NOTICE_DISCOVERY_LOG_CHANGED = 0xF0
SHUTDOWN_NORMAL = 1  # CC.SHN
SHUTDOWN_OCCURRING, SHUTDOWN_COMPLETE = 1, 2  # CSTS.SHST
PRIORITY_MEDIUM = 2  # A submission queue's QPRIO.


@sized(64)
class Sqe(Little):
    _fields_ = (
        *(("opc", u8), ("fuse", u8, 2), ("reserved", u8, 4), ("psdt", u8, 2), ("cid", u16)),
        *(("nsid", u32), ("cdw2", u32), ("cdw3", u32), ("mptr", u64), ("dptr", u8 * 16)),
        *((f"cdw{index}", u32) for index in range(10, 16)),
    )


@sized(16)
class Cqe(Little):
    _fields_ = (
        *(("dw0", u32), ("dw1", u32), ("sqhd", u16), ("sqid", u16), ("cid", u16)),
        *(("p", u16, 1), ("status", u16, 15)),
    )


_FABRICS_HEADER = (
    *(("opc", u8), ("flags", u8), ("cid", u16), ("fctype", u8), ("reserved5", u8 * 19)),
    ("sgl1", u8 * 16),
)


@sized(40)
class FabricsCommand(Little):
    _fields_ = _FABRICS_HEADER


@sized(64)
class ConnectCommand(Little):
    _fields_ = (
        *_FABRICS_HEADER,
        *(("recfmt", u16), ("qid", u16), ("sqsize", u16)),
        *(("priority_class", u8, 2), ("disable_sq_flow_control", u8, 1), ("cattr", u8, 5)),
        *(("reserved47", u8), ("kato", u32), ("reserved52", u8 * 12)),
    )


@sized(1024)
class ConnectData(Little):
    _fields_ = (
        *(("hostid", u8 * 16), ("cntlid", u16), ("reserved18", u8 * 238)),
        *(("subnqn", char * 256), ("hostnqn", char * 256), ("reserved768", u8 * 256)),
    )


@sized(4)
class ConnectInvalidParameter(Little):
    """Dword 0 of a refused Connect: where the bad field is. IATTR 1 means in the data."""

    _fields_ = (("ipo", u16), ("iattr", u8), ("reserved", u8))


@sized(64)
class PropertyCommand(Little):
    _fields_ = (
        *_FABRICS_HEADER,
        *(("attrib", u8), ("reserved41", u8 * 3), ("ofst", u32), ("value", u64)),
        ("reserved56", u64),
    )


@sized(8)
class Cap(Little):
    _fields_ = (
        *(("mqes", u64, 16), ("cqr", u64, 1), ("ams", u64, 2), ("reserved19", u64, 5)),
        *(("to", u64, 8), ("dstrd", u64, 4), ("nssrs", u64, 1), ("css_nvm", u64, 1)),
        *(("css_other", u64, 7), ("reserved45", u64, 3), ("mpsmin", u64, 4), ("mpsmax", u64, 4)),
    )


@sized(4)
class Version(Little):
    _fields_ = (("ter", u8), ("mnr", u8), ("mjr", u16))


@sized(4)
class Cc(Little):
    _fields_ = (
        *(("en", u32, 1), ("reserved1", u32, 3), ("css", u32, 3), ("mps", u32, 4)),
        *(("ams", u32, 3), ("shn", u32, 2), ("iosqes", u32, 4), ("iocqes", u32, 4)),
    )


@sized(4)
class Csts(Little):
    _fields_ = (("rdy", u32, 1), ("cfs", u32, 1), ("shst", u32, 2))


@sized(4)
class Aqa(Little):
    _fields_ = (("asqs", u16), ("acqs", u16))


COMMON_HEADER = (
    *(("opc", u8), ("flags", u8), ("cid", u16), ("nsid", u32), ("reserved8", u8 * 16)),
    *(("prp1", u64), ("prp2", u64)),
)


@sized(64)
class IoCommand(Little):
    """Read, Write and Write Zeroes. NLB is zero-based."""

    _fields_ = (
        *COMMON_HEADER,
        *(("slba", u64), ("nlb", u32, 16), ("reserved50", u32, 9), ("deac", u32, 1)),
        ("reserved52", u32 * 3),
    )


@sized(64)
class DsmCommand(Little):
    """NR is zero-based."""

    _fields_ = (
        *COMMON_HEADER,
        *(("nr", u32), ("idr", u32, 1), ("idw", u32, 1), ("ad", u32, 1), ("reserved48", u32 * 4)),
    )


@sized(16)
class DsmRange(Little):
    _fields_ = (("attributes", u32), ("blocks", u32), ("slba", u64))


@sized(64)
class IdentifyCommand(Little):
    _fields_ = (*COMMON_HEADER, ("cns", u8), ("reserved41", u8 * 23))


@sized(64)
class GetLogPageCommand(Little):
    _fields_ = (
        *COMMON_HEADER,
        *(("lid", u8), ("lsp", u8, 7), ("rae", u8, 1), ("numdl", u16), ("numdu", u16)),
        *(("lsi", u16), ("lpo", u64), ("reserved56", u64)),
    )


@sized(64)
class FeaturesCommand(Little):
    """Get Features uses SEL, and Set Features uses SV and CDW11."""

    _fields_ = (
        *COMMON_HEADER,
        *(("fid", u32, 8), ("sel", u32, 3), ("reserved", u32, 20), ("sv", u32, 1)),
        *(("cdw11", u32), ("reserved48", u8 * 16)),
    )


@sized(64)
class CreateQueueCommand(Little):
    """Create I/O Submission Queue and Create I/O Completion Queue, without interrupts."""

    _fields_ = (
        *COMMON_HEADER,
        *(("qid", u16), ("qsize", u16), ("pc", u16, 1), ("qprio", u16, 2)),
        *(("cqid", u16), ("reserved48", u8 * 16)),
    )


@sized(4)
class NumberOfQueues(Little):
    """Both counts are zero-based."""

    _fields_ = (("nsq", u16), ("ncq", u16))


@sized(4)
class TemperatureThreshold(Little):
    """In kelvins. TMPSEL 0 is the composite temperature, and THSEL 1 the lower threshold."""

    _fields_ = (("tmpth", u32, 16), ("tmpsel", u32, 4), ("thsel", u32, 2))


@sized(4)
class AsyncEvent(Little):
    _fields_ = (("type", u8), ("information", u8), ("log_page", u8), ("reserved", u8))
