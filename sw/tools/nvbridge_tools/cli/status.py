"""`bridgectl status`: everything on one page, from each SSD down to the hosts that use it."""

import typer
from rich.tree import Tree

from nvbridge.api.results import (
    CoreStatus,
    NamespaceStatus,
    PortStatus,
    SsdStatus,
    SubsystemStatus,
    VolumeStatus,
)

from .namespaces import access
from .options import Json, daemon, format_size
from .output import plain, print_json, wide_console
from .ports import link
from .spelling import as_typed
from .volumes import extent, state


def _add_port(tree: Tree, port: PortStatus) -> None:
    addresses = " ".join(str(address.ip) for address in port.addresses) or "no address"
    settings = f"{addresses}, MTU {port.mtu}" if port.mac else "off"
    tree.add(plain(f"port {port.index}: link {link(port)}, {settings}"))


def _add_namespace(tree: Tree, subsystem: SubsystemStatus, ns: NamespaceStatus) -> None:
    facts = f"{extent(ns)}, {access(ns)}, volume {ns.volume}"
    branch = tree.add(plain(f"{subsystem.nqn} namespace {ns.nsid}: {facts}"))
    if not subsystem.listeners:
        branch.add(plain("no listener"))
    for listener in subsystem.listeners:
        if listener.waiting:
            branch.add(plain(f"{listener.transport} listener waits: {listener.waiting}"))
        for at in listener.ana:
            if ns.ana_group in at.groups and at.state != "optimized":
                where = at.address or f"port {listener.port}"
                branch.add(plain(f"{listener.transport} listener at {where}: {at.state}"))
    users = [each for each in subsystem.controllers if ns.hosts is None or each.hostnqn in ns.hosts]
    for each in users:
        path = f"{each.transport} from {each.peer}, controller {each.cntlid}"
        ana = each.ana.get(ns.ana_group, "optimized")
        unusual = "" if ana == "optimized" else f", {ana}"
        branch.add(plain(f"{each.hostnqn}: {path}, {each.io_queues} I/O queues{unusual}"))
    named = [host.nqn for host in subsystem.hosts] if ns.hosts is None else ns.hosts
    for host in named:
        if all(host != each.hostnqn for each in users):
            branch.add(plain(f"{host}: not connected"))
    if ns.hosts is None and subsystem.allow_any_host:
        branch.add(plain("open to any host"))


def _whereabouts(core: CoreStatus) -> str:
    parts = [core.card_id and f"card {core.card_id}", core.pcie and f"at {core.pcie}"]
    return f" ({' '.join(filter(None, parts))})" if any(parts) else ""


def _add_core(tree: Tree, core: CoreStatus, ports: list[PortStatus]) -> None:
    condition = as_typed(core.problem or f"{core.connections} connections")
    branch = tree.add(plain(f"core {core.index}: {condition}{_whereabouts(core)}"))
    for port in core.ports:
        _add_port(branch, ports[port])


def _build_tree(
    cores: list[CoreStatus],
    ports: list[PortStatus],
    ssds: list[SsdStatus],
    subsystems: list[SubsystemStatus],
    volumes: list[VolumeStatus],
) -> Tree:
    if len(cores) > 1:
        tree = Tree(f"bridge: {sum(each.connections for each in cores)} connections")
        for core in cores:
            _add_core(tree, core, ports)
    else:
        tree = Tree("bridge")
        for port in ports:
            _add_port(tree, port)
    devices = {}
    for ssd in ssds:
        facts = f"{ssd.model} {ssd.serial}, {ssd.link}"
        condition = as_typed(ssd.problem or format_size(ssd.size))
        devices[ssd.name] = tree.add(plain(f"{ssd.name}: {facts}, {condition}"))

    def branch_of(part: NamespaceStatus | VolumeStatus) -> Tree:
        if (name := part.device_name) not in devices:
            is_null = part.device.kind == "null"
            devices[name] = tree.add(plain(name if is_null else f"{name}: missing"))
        return devices[name]

    for subsystem in subsystems:
        for ns in subsystem.namespaces:
            _add_namespace(branch_of(ns), subsystem, ns)
    for each in volumes:
        if not each.nqn:
            branch_of(each).add(
                plain(f"volume {each.name}: {extent(each)}, {state(each)}, not mapped")
            )
    for subsystem in subsystems:
        if not subsystem.namespaces:
            tree.add(plain(f"{subsystem.nqn}: no namespace"))
    return tree


def status(context: typer.Context, as_json: Json = False) -> None:
    """Show the cores and ports, and each SSD with its volumes and their hosts."""
    bridge = daemon(context)
    cores, ports, ssds = bridge.core_list(), bridge.port_list(), bridge.ssd_list()
    subsystems, volumes = bridge.subsystem_list(), bridge.volume_list()
    if as_json:
        hardware = {"cores": cores, "ports": ports, "ssds": ssds}
        print_json(hardware | {"subsystems": subsystems, "volumes": volumes})
    else:
        wide_console().print(_build_tree(cores, ports, ssds, subsystems, volumes))
