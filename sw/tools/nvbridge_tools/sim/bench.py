"""`bridgectl sim bench`: the RTL and the daemon against modelled hosts and SSDs."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nvbridge.base.errors import BridgeError
from nvbridge.config.fields import MAX_QUEUE_DEPTH
from nvbridge.config.volumes import RateLimit

from ..cli.options import Json, Transport, size_option
from ..cli.output import plain, print_json
from ..cli.profile import print_profile
from .fio_file import read_job_file
from .options import (
    ATTACH_HELP,
    CORES_HELP,
    MOST_CORES,
    Attach,
    Capture,
    LinkSpeed,
    RootLanes,
    SsdLatency,
    TlpBytes,
    Topology,
    check_attachment,
    for_each_port,
)
from .report import report
from .workload import Job, spread

WORKLOAD_OPTIONS = ("rw", "rwmixread", "bs", "iodepth", "connections", "ssds", "subsystems")
USUAL_CONNECTIONS = 8


class BenchDevice(StrEnum):
    NAND = "nand"
    OPTANE = "optane"
    INSTANT = "instant"
    GEN4 = "gen4"
    NULL = "null"


class Pattern(StrEnum):
    RANDREAD = "randread"
    RANDWRITE = "randwrite"
    RANDRW = "randrw"
    READ = "read"
    WRITE = "write"


class Stall(StrEnum):
    PAUSE = "pause"
    MAC = "mac"
    SSD = "ssd"
    HOST = "host"
    BUSY = "busy"


def _check_transports(text: str) -> str:
    for name in for_each_port(text):
        if name not in list(Transport):
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(Transport)}")
    return text


def _read_jobs(context: typer.Context, path: Path) -> list[list[Job]]:
    for name in WORKLOAD_OPTIONS:
        source = context.get_parameter_source(name)
        if source and source.name == "COMMANDLINE":
            raise BridgeError(f"--{name} cannot go with a job file, which sets the workload")
    job_file = read_job_file(path)
    ignoring = [f"ignoring {', '.join(job_file.ignored)}"] if job_file.ignored else []
    for note in (*ignoring, *job_file.notes):
        print(f"{path}: {note}", file=sys.stderr)
    return job_file.phases


def _check_hosts(
    transports: list[str], cores: int, stall: Stall | None, flags: dict[str, bool]
) -> None:
    if cores > 1 and (len(transports) > 1 or stall):
        raise BridgeError("several cores take one transport, and no --stall")
    if stall in (Stall.PAUSE, Stall.MAC) and len(transports) == 1:
        raise BridgeError("--stall stops port 1, so it needs two transports, such as tcp,roce")
    if stall in (Stall.SSD, Stall.HOST, Stall.BUSY) and len(transports) > 1:
        raise BridgeError("a hung SSD, or a silent or busy host, is measured on one port")
    for flag, is_possible, problem in (
        ("probe", stall == Stall.HOST, "probes run beside a silent host, so they need that stall"),
        ("digests", Transport.TCP in transports, "only tcp has digests"),
        ("tls", Transport.TCP in transports, "only tcp has TLS"),
        ("mpa_crc", Transport.IWARP in transports, "only iwarp has an MPA CRC"),
        ("null", stall != Stall.SSD, "only a modelled SSD can hang"),
    ):
        if flags[flag] and not is_possible:
            raise BridgeError(problem)


def _capture_of(pcap: Path | None, phase: int) -> Path | None:
    return pcap.with_stem(f"{pcap.stem}-phase{phase}") if pcap and phase > 1 else pcap


def _print(result: dict[str, Any]) -> None:
    for line in report(result):
        print(plain(line).plain)
    if shares := result.get("profile"):
        print_profile(shares)


def bench(
    context: typer.Context,
    job_file: Annotated[
        Path | None, typer.Argument(help="A fio job file, in place of the workload's options.")
    ] = None,
    transport: Annotated[
        str,
        typer.Option(
            callback=_check_transports,
            metavar="NAME[,NAME]",
            help="tcp, roce or iwarp. Two put hosts on both ports, each with half the subsystems.",
        ),
    ] = "tcp",
    rw: Pattern = Pattern.RANDREAD,
    rwmixread: Annotated[int, typer.Option(help="Per cent of reads, for randrw.")] = 70,
    bs: Annotated[int, size_option("Bytes in each command.")] = 4096,
    iodepth: Annotated[
        int, typer.Option(min=1, max=1023, help="Commands outstanding on each connection.")
    ] = 128,
    connections: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=8192,
            help="I/O queues, spread evenly. Default: 8; with --cores, one per SSD and core.",
        ),
    ] = None,
    ssds: Annotated[int, typer.Option(min=1)] = 8,
    ssd_model: BenchDevice = BenchDevice.NAND,
    ssd_latency_us: SsdLatency = None,
    attach: Annotated[Attach, typer.Option(help=ATTACH_HELP)] = Attach.ROOT,
    cores: Annotated[int, typer.Option(min=1, max=MOST_CORES, help=CORES_HELP)] = 1,
    root_lanes: RootLanes = 8,
    no_switches: Annotated[
        bool, typer.Option("--no-switches", help="An SSD on each root port, as on the vcu118.")
    ] = False,
    tlp_bytes: TlpBytes = 256,
    link_speed: LinkSpeed = "100",
    subsystems: Annotated[
        int | None, typer.Option(min=1, max=256, help="How many of the SSDs to use. Default: all.")
    ] = None,
    hosts: Annotated[int, typer.Option(min=1, max=200)] = 1,
    mtu: int = 9000,
    ipv6: Annotated[bool, typer.Option("--ipv6", help="In place of IPv4.")] = False,
    ios: Annotated[int, typer.Option(help="Commands to measure, at least.")] = 20000,
    digests: Annotated[bool, typer.Option("--digests", help="Header and data digests.")] = False,
    tls: Annotated[
        bool, typer.Option("--tls", help="With AES-128-GCM, on a card compiled on first use.")
    ] = False,
    mpa_crc: Annotated[bool, typer.Option("--mpa-crc", help="A CRC in every iWARP FPDU.")] = False,
    stall: Annotated[
        Stall | None,
        typer.Option(
            help="With I/O outstanding, stop port 1 (pause, mac), SSD 0, or the first host"
            " (host, or busy for 2 ms)."
        ),
    ] = None,
    probe: Annotated[
        bool,
        typer.Option("--probe", help="Beside a silent host, the others read 4 KiB at depth 1."),
    ] = False,
    host_speed: Annotated[
        int | None,
        typer.Option(min=1, max=100, help="Gb/s of the hosts' link, behind a switch of 256 KiB."),
    ] = None,
    loss: Annotated[float, typer.Option(help="The chance of losing a frame, each way.")] = 0,
    reserve: Annotated[
        bool, typer.Option("--reserve", help="The hosts hold a reservation on each namespace.")
    ] = False,
    fused: Annotated[
        float,
        typer.Option(
            min=0, max=0.5, help="The chance of an uncounted fused pair in an I/O's place."
        ),
    ] = 0,
    limit_iops: Annotated[
        int | None,
        typer.Option(help="Limit the first subsystem. Beside others, it is not counted."),
    ] = None,
    limit_bandwidth: Annotated[int | None, size_option("Likewise, in bytes a second.")] = None,
    think_us: Annotated[float, typer.Option(help="From a completion to the next command.")] = 2,
    seed: int = 1,
    pcap: Capture = None,
    profile: Annotated[bool, typer.Option("--profile", help="Add a stall profile.")] = False,
    as_json: Json = False,
) -> None:
    """Measure the RTL and the daemon against modelled hosts and SSDs, in simulated time."""
    from .bench_run import Run  # Here, so that other commands start faster.

    check_attachment(attach, root_lanes, tlp_bytes, Topology.ROOT_PORTS, cores)
    transports, null = for_each_port(transport), ssd_model == BenchDevice.NULL
    if no_switches and (root_lanes != 4 or null or (ssds != 2 and not job_file)):
        raise typer.BadParameter("--no-switches needs --root-lanes 4 and two SSDs")
    flags = {"digests": digests, "mpa_crc": mpa_crc, "null": null}
    _check_hosts(transports, cores, stall, flags | {"probe": probe, "tls": tls})
    if fused and (null or cores > 1):
        raise BridgeError("fused commands need an SSD, and one core")
    limit = RateLimit(iops=limit_iops, bandwidth=limit_bandwidth)
    if job_file:
        phases = _read_jobs(context, job_file)
    elif (subsystems := subsystems or ssds) > ssds and not null:
        raise BridgeError(f"{subsystems} subsystems need as many SSDs, not {ssds}")
    else:
        job = Job("job", (), rw, rwmixread, bs, min(iodepth, MAX_QUEUE_DEPTH - 1))
        usual = USUAL_CONNECTIONS if cores == 1 else subsystems * cores
        phases = [spread(job, connections or usual, subsystems)]
    card: dict[str, Any] = {
        "attach": attach,
        "cores": cores,
        "root_lanes": root_lanes,
        "no_switches": no_switches,
        "tlp_bytes": tlp_bytes,
    }
    card |= {"link_speed": link_speed, "ssd_latency_us": ssd_latency_us, "seed": seed}
    command: dict[str, Any] = {
        "hosts": hosts,
        "host_gbps": host_speed,
        "mtu": mtu,
        "ios": ios,
        "stall": stall,
    }
    command |= {"loss": loss, "think_us": think_us, "reserve": reserve, "fused": fused, **flags}
    results = []
    for phase, jobs in enumerate(phases, 1):
        used = subsystems or 1 + max(max(job.ssds) for job in jobs)
        card |= (
            {"ssds": 0} if null else {"ssds": used if job_file else ssds, "ssd_model": ssd_model}
        )
        card |= {"pcap": _capture_of(pcap, phase)}
        run = Run(jobs, used, transports, card, command, limit, probe, profile, ipv6, tls)
        results.append(run.result())
        if not as_json:
            if len(phases) > 1:
                print(f"Phase {phase} of {len(phases)}: {plain(', '.join(x.name for x in jobs))}")
            _print(results[-1])
    if as_json:
        print_json(results[0] if len(results) == 1 else {"phases": results})
