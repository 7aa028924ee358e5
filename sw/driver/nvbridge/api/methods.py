"""The API: each method with its parameters and its result.

The daemon's handlers, the client, docs/reference/api.md and the JSON Schema all follow this table.
"""

from typing import Any, cast

from ..config import ana, edits, hardware, placement
from ..config.card import Card
from ..config.credentials import Tls
from ..config.fields import Nothing
from ..config.ledger import Change as PastChange
from ..config.model import Metrics, Quota, Referral
from ..config.ports import PortRequest
from ..config.workload import Workload
from . import measurements, requests, results, ssd_life
from .method import Change, Method, edit
from .results import Account


class Methods:
    map = Change(
        edits.MapRequest,
        results.NamespaceChange,
        Account,
        "Serve a volume, an SSD or a slice to hosts, and make the subsystem if it is new.",
    )
    unmap = edit(
        edits.UnmapRequest, "Remove a device's namespaces, and any subsystem that has no other."
    )
    clear = edit(Nothing, "Remove every subsystem and referral. Ports and volumes stay.")

    core_list = Method(Nothing, list[results.CoreStatus], "List the cores.")
    core_replace = Method(
        requests.CoreReplacement,
        list[results.CoreStatus],
        "Give a missing card's core numbers, and so its ports, to another card.",
    )
    core_forget = Method(
        requests.CoreName, list[results.CoreStatus], "Free the number of a missing core."
    )
    core_release = Method(
        requests.FunctionNames,
        list[results.CoreStatus],
        "Stop some cores, which cuts off their hosts, and let go of their PCIe functions.",
    )
    core_resume = Method(
        requests.Resumption, list[results.CoreStatus], "Let released cores join again."
    )

    port_list = Method(Nothing, list[results.PortStatus], "List the Ethernet ports.")
    port_set = Change(PortRequest, results.PortChange, Account, "Change a port.")
    port_drain = edit(ana.PortName, "Have hosts move their I/O from a port to their other paths.")
    port_resume = edit(ana.PortName, "Let hosts use a drained port again.")

    ssd_list = Method(Nothing, list[results.SsdStatus], "List the SSDs.")
    ssd_show = Method(
        placement.SsdName, results.SsdDetails, "Show an SSD, its PCIe path and its namespaces."
    )
    ssd_smart = Method(placement.SsdName, measurements.Smart, "Read an SSD's SMART log.")
    ssd_rescan = Method(
        Nothing, list[results.RescannedSsd], "Start new SSDs, and try failed ones again."
    )
    ssd_set = edit(hardware.SsdRequest, "Keep commands that an SSD gets wrong away from it.")
    ssd_claim = edit(placement.SsdName, "Let volumes have an SSD's free blocks.")
    ssd_unclaim = edit(placement.SsdName, "Put no more volumes on an SSD.")
    ssd_replace = edit(placement.SsdReplacement, "Move an SSD's volumes, blank, to another.")
    ssd_format = Method(
        ssd_life.Formatting, ssd_life.SsdOperation, "Start to format an SSD that has no volumes."
    )
    ssd_sanitize = Method(
        ssd_life.Sanitizing, ssd_life.SsdOperation, "Start to sanitize an SSD that has no volumes."
    )
    ssd_firmware_list = Method(
        placement.SsdName, list[ssd_life.FirmwareSlot], "List an SSD's firmware slots."
    )
    ssd_firmware_update = Method(
        ssd_life.FirmwareUpdate, ssd_life.SsdOperation, "Start to store and activate an image."
    )
    ssd_firmware_activate = Method(
        ssd_life.Activation, ssd_life.SsdOperation, "Start to activate a firmware slot."
    )
    ssd_self_test = Method(
        ssd_life.SelfTest, ssd_life.SsdOperation, "Start or abort an SSD's self-test."
    )
    ssd_shutdown = Method(
        ssd_life.Interruption, ssd_life.SsdOperation, "Start to shut an SSD down, for its removal."
    )
    ssd_progress = Method(Nothing, list[ssd_life.SsdOperation], "List each SSD's last operation.")

    pcie_list = Method(
        Nothing, list[results.RootPortStatus], "List the root ports. Peer mode has none."
    )
    pcie_set = edit(hardware.RootPortRequest, "Limit the speed of a root port's link.")

    volume_list = Method(requests.VolumeFilter, list[results.VolumeStatus], "List the volumes.")
    volume_create = Change(
        placement.NewVolume, results.VolumeChange, Account, "Make a volume of zeros."
    )
    volume_resize = Change(
        placement.Resizing, results.VolumeChange, Account, "Change a volume's size."
    )
    volume_del = edit(placement.VolumeRemoval, "Remove a volume, and free its blocks.")
    erasure_list = Method(Nothing, list[results.ErasureStatus], "List what is being erased.")

    subsystem_list = Method(
        requests.SubsystemFilter, list[results.SubsystemStatus], "List the subsystems."
    )
    subsystem_add = edit(edits.SubsystemRequest, "Make an empty subsystem.")
    subsystem_set = edit(edits.SubsystemRequest, "Change a subsystem.")
    subsystem_del = edit(edits.SubsystemRemoval, "Remove a subsystem, and cut off its hosts.")

    namespace_list = Method(
        requests.SubsystemFilter, list[results.NamespaceRow], "List the namespaces."
    )
    namespace_add = Change(
        edits.NamespaceRequest, results.NamespaceChange, Account, "Add a namespace to a subsystem."
    )
    namespace_set = edit(edits.NamespaceSettings, "Change a namespace.")
    namespace_del = edit(edits.NamespaceName, "Remove a namespace. Its volume stays.")

    reservation_list = Method(
        requests.SubsystemFilter,
        list[results.ReservationStatus],
        "List the namespaces with which hosts have registered.",
    )
    reservation_clear = Method(
        edits.NamespaceName, int, "End a reservation, and count the hosts that are unregistered."
    )

    listener_list = Method(
        requests.SubsystemFilter, list[results.ListenerRow], "List the listeners."
    )
    listener_add = edit(edits.NewListener, "Let hosts reach a subsystem at one more place.")
    listener_set = edit(
        ana.ListenerSettings, "Set a listener's ANA state, or that of one address; or require TLS."
    )
    listener_del = edit(edits.ListenerRequest, "Remove a listener, and cut off its hosts.")

    host_list = Method(requests.SubsystemFilter, list[results.HostRow], "List the named hosts.")
    host_add = edit(edits.NewHost, "Let a host connect and use namespaces.")
    host_set = edit(edits.HostKeys, "Change a host's keys for authentication or TLS.")
    host_del = edit(edits.HostRequest, "Cut a host off, or take only some namespaces from it.")

    tls_show = Method(
        Nothing, results.TlsStatus, "Say whether the card has TLS, and how it is set."
    )
    tls_set = edit(Tls, "Choose how much one key of a TLS connection may carry.")

    referral_list = Method(Nothing, list[Referral], "List the referrals.")
    referral_add = edit(Referral, "Tell hosts about another discovery controller.")
    referral_del = edit(Referral, "Remove a referral.")

    quota_list = Method(Nothing, list[results.QuotaStatus], "List the quotas and what hosts hold.")
    quota_set = edit(Quota, "Limit the connections of a host, or without `host` of each other one.")
    quota_del = edit(edits.QuotaName, "Remove a quota.")

    connection_list = Method(
        requests.ConnectionFilter, list[results.ConnectionStatus], "List the queues that match."
    )
    connection_drop = Method(
        requests.ConnectionFilter, int, "Close the connections that match, and count them."
    )

    config_get = Method(Nothing, Card, "Return the whole configuration.")
    config_set = Change(
        requests.WholeConfig, results.Restored, results.Restored, "Replace the configuration."
    )
    config_history = Method(Nothing, list[PastChange], "List the last changes, oldest first.")
    config_undo = Change(
        requests.Undoing, results.Undone, results.Undone, "Take back a change and all later ones."
    )

    stats = Method(
        Nothing,
        measurements.EventCounts,
        "Count frames, drops and resends since the daemon started, by heading, source and cause.",
    )
    io_stats = Method(Nothing, measurements.IoStats, "Count I/O by port, SSD, namespace and host.")
    pool_list = Method(Nothing, list[measurements.PoolStatus], "Say how much of each pool is free.")
    event_list = Method(requests.EventFilter, list[results.Event], "Return the daemon's log.")

    metrics_show = Method(
        Nothing, cast("type[Metrics | None]", Metrics | None), "Say where metrics are served."
    )
    metrics_enable = edit(Metrics, "Serve metrics for Prometheus.")
    metrics_disable = edit(Nothing, "Stop serving metrics.")

    profile = Method(requests.ProfileSpan, measurements.Profile, "Profile the next seconds.")
    profile_start = Method(
        requests.ProfileStart, measurements.ProfileWindow, "Open a profile's window."
    )
    profile_stop = Method(requests.ProfileStop, measurements.Profile, "Close it, and report.")

    perf_start = Method(Workload, measurements.PerfStatus, "Start the load generator.")
    perf_status = Method(
        requests.RunName, measurements.PerfStatus, "Follow a run. It ends 5 s after the last call."
    )
    perf_stop = Method(requests.RunName, measurements.PerfStatus, "End a run early.")

    capture_start = Method(
        requests.CaptureStart, int, "Start copying the daemon's frames, and return an ID."
    )
    capture_read = Method(
        requests.RunName,
        measurements.Captured,
        "Fetch a capture's new frames. It ends 10 s after the last call.",
    )
    capture_stop = Method(
        requests.RunName, measurements.Captured, "End a capture, and fetch its last frames."
    )

    version = Method(Nothing, str, "Return the daemon's release.")


METHODS: dict[str, Method[..., Any, Any] | Change[..., Any, Any, Any]] = {
    name: row for name, row in vars(Methods).items() if isinstance(row, Method | Change)
}
