"""`bridgectl sim bench`. `make bench` holds the figures to their targets."""

import json
import re

import pytest

from nvbridge.config.volumes import RateLimit
from nvbridge_tools.sim.bench_run import Run
from nvbridge_tools.sim.workload import Job, spread
from support.forked import bridgectl

TRANSPORTS = ["tcp", *(pytest.param(name, marks=pytest.mark.soak) for name in ("roce", "iwarp"))]


def bench(*arguments):
    return json.loads(bridgectl("sim", "bench", "--json", *arguments).stdout)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_one_seed_gives_one_capture(tmp_path, transport):
    def capture(seed):
        path = tmp_path / "capture.pcap"
        light = ("--ssds", 1, "--connections", 1, "--iodepth", 2, "--ios", 10, "--rw", "randrw")
        result = bench(*light, "--transport", transport, "--seed", seed, "--pcap", path)
        assert result["connections_served"] == 1
        return path.read_bytes()

    assert capture(5) == capture(5) != capture(6)


@pytest.mark.soak
@pytest.mark.parametrize("options", ["--bs 4k", "--bs 128k --digests --mtu 1500 --ipv6"])
def test_with_tls_no_command_is_in_the_clear(tmp_path, options):
    path = tmp_path / "capture.pcap"
    light = ("--ssds", 2, "--connections", 2, "--hosts", 2, "--iodepth", 2, "--ios", 10)
    result = bench(*light, *options.split(), "--rw", "randrw", "--tls", "--pcap", path)
    assert result["connections_served"] == 2
    # Each handshake names its subsystem. Connect and Identify would too.
    admin_and_io_queues = 4
    assert path.read_bytes().count(b"org.example:bench") == admin_and_io_queues


@pytest.mark.soak
def test_four_lanes_hold_the_root_ports_under_their_rate():
    large = ("--ssds", 4, "--ssd-model", "instant", "--bs", "128k", "--iodepth", 2, "--ios", 40)
    raw_gbps = 2 * 4 * 8
    assert 0.75 * raw_gbps < bench(*large, "--root-lanes", 4)["gbps"] < raw_gbps


@pytest.mark.soak
def test_each_port_has_its_own_transport_speed_and_limit():
    load = ("--ssd-model", "null", "--ssds", 2, "--connections", 2, "--iodepth", 64, "--ios", 100)
    result = bench(*load, "--transport", "roce,iwarp", "--link-speed", "50G,25", "--mpa-crc")
    ports = result["ports"]
    assert [(each["transport"], each["link_gbps"]) for each in ports] == [
        ("roce", 50),
        ("iwarp", 25),
    ]
    for each, wire_bytes in zip(ports, (4296, 4156 * 9038 / 8960), strict=True):
        assert each["wire_limit_iops"] == pytest.approx(each["link_gbps"] * 1e9 / 8 / wire_bytes)
        assert each["iops"] == pytest.approx(each["wire_limit_iops"], rel=0.01)
    for key in ("iops", "wire_limit_iops"):
        assert result[key] == pytest.approx(sum(each[key] for each in ports))


@pytest.mark.soak
@pytest.mark.parametrize("stall", ["pause", "mac"])
def test_a_stalled_port_completes_nothing_until_the_window_ends(stall):
    load = ("--ssds", 2, "--connections", 2, "--iodepth", 4, "--ios", 10, "--rw", "randrw")
    result = bench(*load, "--transport", "tcp,iwarp", "--link-speed", "100,25", "--stall", stall)
    running, stalled = result["ports"]
    assert running["ios"] == result["ios"] >= 10
    assert (stalled["ios"], stalled["latency_us"], stalled["connections_served"]) == (0, None, 1)


@pytest.mark.soak
@pytest.mark.parametrize("stall", ["ssd", "host"])
def test_a_hung_ssd_or_a_silent_host_takes_only_its_own_part(stall):
    load = ("--ssds", 2, "--connections", 2, "--hosts", 2, "--iodepth", 2, "--ios", 10)
    result = bench(*load, "--stall", stall)
    # Little's law: the window has the commands of one connection, at an SSD's usual latency.
    assert result["iops"] * (result["latency_us"]["mean"] + 2) / 1e6 == pytest.approx(2, rel=0.05)
    assert result["connections_served"] == 2


@pytest.mark.soak
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_host_that_falls_silent_with_large_reads_leaves_pages_for_another(transport):
    bulk = ("--bs", "128k", "--iodepth", 8, "--connections", 16, "--transport", transport)
    result = bench(*bulk, "--hosts", 2, "--stall", "host", "--probe", "--ios", 40)
    assert result["ios"] >= 40
    assert result["gbps"] * 1e9 / 8 / result["iops"] == pytest.approx(4096)
    assert result["slowest_connection_share"] > 0.5


@pytest.mark.soak
@pytest.mark.parametrize("transport", ["tcp", "roce"])
def test_a_switch_drops_tcp_and_pauses_roce(transport):
    load = ("--ssd-model", "null", "--ssds", 1, "--connections", 1, "--ios", 100)
    result = bench(*load, "--transport", transport, "--host-speed", 25)
    assert result["ports"][0]["link_gbps"] == 25 > result["gbps"]
    assert (result["frames_lost"] > 0) == (transport == "tcp")


def test_the_three_parts_of_a_read_are_less_than_the_whole():
    load = ("--ssds", 1, "--connections", 1, "--iodepth", 1, "--ios", 10)
    inside = bench(*load, "--ssd-model", "instant")["bridge_latency_us"]
    parts = [inside[key] for key in ("command_to_doorbell", "entry_fetch", "completion_to_data")]
    assert min(parts) > 0 and inside["added"] == pytest.approx(sum(parts))
    # Four crossings of the switch, and 4 KiB on the wire, are not the bridge's.
    assert inside["command_to_response"] - inside["added"] > 4 * 0.4 + 0.33


@pytest.mark.soak
def test_a_profile_names_the_wire_when_that_is_full():
    load = ("--ssd-model", "null", "--ssds", 1, "--connections", 1, "--iodepth", 1023)
    result = bench(*load, "--link-speed", 25, "--ios", 1000, "--profile")
    assert result["iodepth"] == 127
    assert result["profile"]["bottleneck"]["kind"] == "wire"


@pytest.mark.soak
def test_a_terminal_sees_progress(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    light = ("--ssds", 1, "--connections", 1, "--iodepth", 8, "--ios", 200)
    assert re.search(r"measuring.* [1-9]\d%", bridgectl("sim", "bench", *light).stderr)


@pytest.mark.soak
def test_a_job_file_gives_each_ssd_its_own_load(tmp_path):
    path = tmp_path / "two.fio"
    path.write_text("[global]\nthread\n[a]\nrw=randread\nnumjobs=2\n[b]\nrw=write\nbs=8k\n")
    result = bench(path, "--ios", 10)
    assert (result["connections_served"], result["wire_limit_iops"]) == (3, None)
    for name, size in ("read", 4096), ("write", 8192):
        assert result[name]["gbps"] * 1e9 / 8 / result[name]["iops"] == pytest.approx(size)
        latency = result[name]["latency_us"]
        assert latency["min"] <= latency["percentiles"]["50.00"] <= latency["p99"] <= latency["max"]

    printed = bridgectl("sim", "bench", path, "--ios", 10)
    assert "ignoring thread" in printed.stderr
    assert f"write: IOPS={result['write']['iops'] / 1e3:.1f}k" in printed.stdout
    assert printed.stdout.count("99.99th=[") == 4 and "Job b: " in printed.stdout
    assert "--bs cannot go with" in bridgectl("sim", "bench", path, "--bs", 512, check=False).stderr


@pytest.mark.soak
def test_phases_run_in_turn_and_jobs_share_an_ssd_as_a_host_would(tmp_path):
    path = tmp_path / "phases.fio"
    path.write_text(
        "[global]\nioengine=libaio\nrw=randread\nfilename=x\nsize=8m\n"
        "[probe]\n[large]\nrw=write\nbs=320k\n"
        "[deep]\nstonewall\nfilename=y\nbs=512\niodepth=300\n"
    )
    first, second = bench(path, "--ios", 10, "--pcap", tmp_path / "a.pcap")["phases"]
    probe, large = first["jobs"]
    assert (probe["name"], probe["write"]["ios"], large["read"]["ios"]) == ("probe", 0, 0)
    assert probe["ios"] + large["ios"] == first["ios"]
    assert large["gbps"] * 1e9 / 8 / large["iops"] == pytest.approx(320 << 10)
    assert (second["connections_served"], second["iodepth"]) == (4, 75)
    # Little's law, with the 2 us before each next command.
    assert second["iops"] * (second["latency_us"]["mean"] + 2) / 1e6 == pytest.approx(300, rel=0.05)
    assert {each.name for each in tmp_path.glob("*.pcap")} == {"a.pcap", "a-phase2.pcap"}


def test_a_region_too_small_for_its_depth_is_refused(tmp_path):
    (path := tmp_path / "small.fio").write_text("[a]\nsize=16k\niodepth=5\n")
    assert "use a larger size" in bridgectl("sim", "bench", path, check=False).stderr


@pytest.mark.soak
def test_one_seed_gives_each_core_one_capture_on_any_number_of_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # Other tests have the processors too.

    def captures(threads):
        card = {"attach": "peer", "cores": 2, "ssds": 1, "seed": 1, "threads": threads}
        card["pcap"] = tmp_path / "port%d.pcap"
        command = {"hosts": 1, "mtu": 9000, "ios": 10, "stall": None, "null": False}
        jobs = spread(Job("job", (), "randread", 50, 4096, 1), 2, 1)
        result = Run(jobs, 1, ["tcp"], card, command, RateLimit(), False, False).result()
        assert [(each["port"], each["ios"] > 0) for each in result["ports"]] == [(0, 1), (2, 1)]
        return [(tmp_path / f"port{core}.pcap").read_bytes() for core in range(2)]

    first, second = captures(1)
    assert bytes([198, 18, 1, 1]) in second and bytes([198, 18, 1, 1]) not in first
    assert captures(2) == [first, second]


@pytest.mark.soak
def test_iwarp_keeps_to_the_ord_with_fpdus_that_fit_a_small_mss():
    load = ("--ssds", 1, "--connections", 1, "--iodepth", 64, "--ios", 100, "--bs", "8k")
    result = bench(
        *load,
        "--transport",
        "iwarp",
        "--mpa-crc",
        "--rw",
        "randrw",
        "--rwmixread",
        30,
        "--mtu",
        1500,
    )
    assert result["ios"] >= 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--link-speed 100,40", "25, 50 or 100"),
        ("--link-speed 25,25,25", "2 ports"),
        ("--transport tcp,fc", "'fc' is not one of"),
        ("--mpa-crc", "only iwarp"),
        ("--tls --transport roce", "only tcp has TLS"),
        ("--stall pause", "two transports"),
        ("--stall host --ssds 1", "two hosts or more"),
        ("--cores 2", "needs --attach peer"),
        ("--attach peer --cores 2 --transport tcp,roce", "one transport"),
        ("--connections 1100", "room for 1023 connections"),
        ("--probe", "beside a silent host"),
        ("--stall ssd --ssds 1", "two SSDs or more"),
        ("--transport tcp,roce --ssds 1", "a subsystem of its own"),
        ("--transport tcp,roce --ssds 2 --connections 1", "port 1 gets no connection"),
    ],
)
def test_bad_options_are_refused(arguments, cause):
    assert cause in bridgectl("sim", "bench", *arguments.split(), check=False).stderr


def test_other_widths_are_refused():
    assert "4 or 8 lanes" in bridgectl("sim", "bench", "--root-lanes", 2, check=False).stderr


@pytest.mark.soak
@pytest.mark.parametrize("transport", ["tcp", "roce", "iwarp"])
def test_960_connections_open_and_complete_io(transport):
    many = ("--connections", 960, "--iodepth", 2, "--ios", 2000)
    assert bench(*many, "--transport", transport)["connections_served"] == 960
