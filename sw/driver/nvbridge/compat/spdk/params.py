"""The parameters of SPDK's methods: which the bridge follows, ignores or cannot honour."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ...config.fields import (
    MAX_ANA_GROUP,
    MAX_IN_CAPSULE_BYTES,
    MAX_IO_QUEUES,
    MAX_NSID,
    MAX_QUEUE_DEPTH,
    AnaGroup,
    AnaState,
    BdevName,
    BlockSize,
    Cntlid,
    KeyFile,
    KeyName,
    ModelNumber,
    Name,
    Serial,
)
from ...config.volumes import VolumeName
from ...wire.nvme import DISCOVERY_NQN, MAX_CNTLID
from ..settings import (
    NO_KEYS,
    NO_METADATA,
    PLAIN_REFERRALS,
    AtMost,
    Only,
    OptionalEui64,
    OptionalNguid,
    OptionalUuid,
    Settings,
    TransportAddress,
)

MAX_IO_BYTES = 128 << 10
MEGABYTE = 1 << 20
MAX_PARTS = 256  # No more can be mapped, and the time to make them grows with their square.

Key = Annotated[str, Only(NO_KEYS, vital=True)]
Protection = Annotated[bool, Only(NO_METADATA)]
NoLimit = Annotated[int, Only("the bridge sets no such limit")]
OneWayLimit = Annotated[int, Only("the bridge limits reads and writes only together")]
Hint = Annotated[int, Only("the bridge gives hosts no such hint")]
Mask = Annotated[tuple[str, ...], Only("the bridge offers the commands that the SSD has")]
OptionalGroup = Annotated[int, Field(ge=0, le=MAX_ANA_GROUP)]
SpdkAnaState = Annotated[
    Literal["optimized", "non_optimized", "inaccessible"], BeforeValidator(lambda x: str(x).lower())
]
ANA_STATES: dict[str, AnaState] = {
    "optimized": "optimized",
    "non_optimized": "non-optimized",
    "inaccessible": "inaccessible",
}
KeepAlive = Only("the bridge's keep-alive timer is fixed")


class GetMethods(Settings):
    TUNING = ("current", "include_aliases")


class NameFilter(Settings):
    TUNING = ("timeout",)
    name: str | None = None


class Named(Settings):
    name: BdevName


class SetQosLimit(Named):
    """One that is left out stays, and 0 is no limit."""

    rw_ios_per_sec: Annotated[int, Field(ge=0)] | None = None
    rw_mbytes_per_sec: Annotated[int, Field(ge=0)] | None = None
    r_mbytes_per_sec: OneWayLimit = 0
    w_mbytes_per_sec: OneWayLimit = 0


class AttachController(Named):
    TUNING = (
        *("num_io_queues", "max_bdevs", "multipath", "multipath_opts", "allow_unrecognized_csi"),
        *("ctrlr_loss_timeout_sec", "reconnect_delay_sec", "fast_io_fail_timeout_sec"),
        # These concern only a controller on a fabric, which is refused.
        *("adrfam", "trsvcid", "priority", "subnqn", "hostnqn", "hostaddr", "hostsvcid"),
        *("hdgst", "ddgst", "fabrics_connect_timeout_us", "disable_sq_flow_control"),
    )
    trtype: str
    traddr: str
    prchk_reftag: Protection = False
    prchk_guard: Protection = False


class DetachController(Named):
    trtype: str = "pcie"
    traddr: str | None = None


class CreateNull(Named):
    num_blocks: Annotated[int, Field(gt=0, lt=1 << 48)]
    block_size: BlockSize
    uuid: OptionalUuid = None
    physical_block_size: Annotated[int, Only("blocks are 512 or 4096 bytes", (512, 4096))] = 0
    md_size: Annotated[int, Only(NO_METADATA, vital=True)] = 0
    dif_type: Annotated[int, Only(NO_METADATA, vital=True)] = 0
    dif_is_head_of_md: Protection = False
    dif_pi_format: Annotated[int, Only(NO_METADATA)] = 0
    preferred_write_alignment: Hint = 0
    preferred_write_granularity: Hint = 0
    optimal_write_size: Hint = 0
    preferred_unmap_alignment: Hint = 0
    preferred_unmap_granularity: Hint = 0


class OfTarget(Settings):
    tgt_name: Annotated[str, Only("the bridge is one target", vital=True)] = "nvmf_tgt"


class TransportFilter(OfTarget):
    trtype: str | None = None


class CreateTransport(OfTarget):
    TUNING = (
        *("io_unit_size", "num_shared_buffers", "buf_cache_size", "iobuf_small_cache_size"),
        *("iobuf_large_cache_size", "zcopy", "num_cqe", "max_srq_depth", "no_srq"),
        *("sock_priority", "acceptor_backlog", "acceptor_poll_rate", "no_wr_batching"),
        *("control_msg_num", "data_wr_pool_size", "abort_timeout_sec", "ack_timeout"),
        *("disable_mappable_bar0", "disable_adaptive_irq", "disable_shadow_doorbells"),
        "disable_command_passthru",
    )
    trtype: str
    max_queue_depth: Annotated[int, Field(ge=2), AtMost(MAX_QUEUE_DEPTH)] = MAX_QUEUE_DEPTH
    max_io_qpairs_per_ctrlr: Annotated[int | None, Field(ge=1), AtMost(MAX_IO_QUEUES)] = None
    max_qpairs_per_ctrlr: Annotated[int | None, Field(ge=2), AtMost(MAX_IO_QUEUES + 1)] = None
    in_capsule_data_size: Annotated[
        int, Field(ge=0, multiple_of=16), AtMost(MAX_IN_CAPSULE_BYTES)
    ] = MAX_IN_CAPSULE_BYTES
    c2h_success: bool = True
    max_io_size: Annotated[int, Only(f"the bridge's is {MAX_IO_BYTES}")] = MAX_IO_BYTES
    max_aq_depth: Annotated[int, Only(f"the bridge's is {MAX_QUEUE_DEPTH}")] = MAX_QUEUE_DEPTH
    dif_insert_or_strip: Protection = False
    kas: Annotated[int | None, KeepAlive] = None
    min_kato: Annotated[int | None, KeepAlive] = None
    masked_oncs: Mask = ()
    masked_fuses: Annotated[Any, Only("the bridge has no fused commands", ([], ["fcws"]))] = None


class SubsystemFilter(OfTarget):
    nqn: str | None = None


class OfSubsystem(OfTarget):
    nqn: Name


class CreateSubsystem(OfSubsystem):
    serial_number: Serial | None = None
    model_number: ModelNumber | None = None
    allow_any_host: bool = False
    max_namespaces: Annotated[int, Field(ge=0)] = 0  # 0: no limit but the card's.
    min_cntlid: Cntlid = 1
    max_cntlid: Cntlid = MAX_CNTLID
    ana_reporting: bool = False  # ANA is reported either way.
    passthrough: Annotated[bool, Only("the bridge passes no commands through")] = False
    enable_nssr: Annotated[bool, Only("the bridge has no subsystem reset")] = False
    dmrsl: NoLimit = 0
    wzsl: NoLimit = 0
    max_discard_size_kib: NoLimit = 0
    max_write_zeroes_size_kib: NoLimit = 0


class AllowAnyHost(OfSubsystem):
    allow_any_host: bool


class NewNamespace(Settings):
    TUNING = ("ptpl_file",)  # Every namespace's reservation is stored.
    bdev_name: str
    nsid: Annotated[int, Field(ge=0, le=MAX_NSID)] = 0  # 0: the lowest that is free.
    uuid: OptionalUuid = None
    nguid: OptionalNguid = None
    eui64: OptionalEui64 = None
    no_auto_visible: bool = False
    anagrpid: OptionalGroup = 0  # 0: its NSID.
    hide_metadata: Protection = False


class AddNamespace(OfSubsystem):
    namespace: NewNamespace


class OfNamespace(OfSubsystem):
    nsid: int


class SetAnaGroup(OfNamespace):
    anagrpid: AnaGroup


class NamespaceHost(OfNamespace):
    host: Name


class OfListener(OfSubsystem):
    listen_address: TransportAddress


class AddListener(OfListener):
    TUNING = ("sock_impl", "numa_id")
    secure_channel: bool = False
    ana_state: SpdkAnaState = "optimized"

    @property
    def needs_tls(self) -> bool:
        """SPDK also takes only TLS on its ssl sockets, and saves those without `secure_channel`."""
        return self.secure_channel or (self.model_extra or {}).get("sock_impl") == "ssl"


class SetAnaState(OfListener):
    ana_state: SpdkAnaState
    anagrpid: OptionalGroup = 0  # 0: every group.


class RemoveHost(OfSubsystem):
    TUNING = ("timeout_ms",)
    host: Name


class AddHost(OfSubsystem):
    host: Name
    psk: str = Field(default="", repr=False)  # A key's name. In older releases, its file.
    dhchap_key: Key = ""
    dhchap_ctrlr_key: Key = ""


class OfReferral(OfTarget):
    address: TransportAddress
    subnqn: Name = DISCOVERY_NQN
    secure_channel: Annotated[bool, Only(PLAIN_REFERRALS, vital=True)] = False
    allow_any_host: Annotated[bool, Only("every host sees a referral", vital=True)] = True


class AddKeyedHost(OfSubsystem):
    host: Name
    psk: Annotated[KeyName | None, BeforeValidator(lambda name: name or None)] = None
    dhchap_key: KeyName | None = None
    dhchap_ctrlr_key: KeyName | None = None


class OfKey(Settings):
    name: KeyName


class AddKey(OfKey):
    path: KeyFile


class OfSplit(Settings):
    base_bdev: str


class CreateSplit(OfSplit):
    split_count: Annotated[int, Field(ge=1, le=MAX_PARTS)]
    split_size_mb: Annotated[int, Field(ge=0)] = 0  # 0: equal parts of the whole.


class StoreFilter(Settings):
    uuid: str | None = None
    lvs_name: str | None = None


class _Sized(Settings):
    size_in_mib: Annotated[int, Field(gt=0)] | None = None
    size: Annotated[int, Field(gt=0)] | None = None  # In bytes, as before SPDK 24.05.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.size is None) == (self.size_in_mib is None):
            raise ValueError("give either size_in_mib or size")
        return self

    @property
    def whole_bytes(self) -> int:
        """SPDK rounds a size up to whole clusters, and ours are a megabyte."""
        return (self.size_in_mib or -(-(self.size or 0) // MEGABYTE)) * MEGABYTE


class CreateLvol(_Sized, StoreFilter):
    TUNING = ("thin_provision", "clear_method")  # A volume has all its blocks, and they are zeros.
    lvol_name: VolumeName


class ResizeLvol(_Sized, Named):
    pass


class SocketOptions(Settings):
    TUNING = (
        *("impl_name", "recv_buf_size", "send_buf_size", "enable_recv_pipe", "enable_quickack"),
        *("enable_placement_id", "enable_zerocopy_send_server", "enable_zerocopy_send_client"),
        *("zerocopy_threshold", "tls_version", "enable_ktls"),
    )


class OfSection(Settings):
    TUNING = ("with_batches",)
    name: Literal["keyring", "bdev", "nvmf"]


class IoStatFilter(Settings):
    name: str | None = None  # As older clients have it.
    names: tuple[str, ...] = ()
    per_channel: Annotated[bool, Only("the bridge has no channels")] = False
    reset_mode: Annotated[str | None, Only("the bridge's counts cannot be reset", ("none",))] = None
