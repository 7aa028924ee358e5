"""status, top, stats, the event log and the Prometheus endpoint."""

import json
import os
import socket
import subprocess
from http.client import HTTPConnection
from operator import sub

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nvbridge.base.errors import BridgeError
from nvbridge_tools.cli.output import plain
from nvbridge_tools.cli.watching import rates
from support import nvme, pools
from support.bridge import BRIDGECTL, SUBSYSTEM
from support.host import DDGST, Controller
from support.rdma_host import Controller as RdmaController

AWKWARD = 'nqn.2025-01.org.example:[bold]a"b\\n{x}:smile:'


def counted(row):
    kinds = ("read", "write", "other", "failed")
    return [(row[kind]["commands"], row[kind]["bytes"]) for kind in kinds]


def grown(before, after, group, index):
    pairs = zip(counted(after[group][index]), counted(before[group][index]), strict=True)
    return [(a[0] - b[0], a[1] - b[1]) for a, b in pairs]


def test_commands_are_counted_by_port_ssd_and_namespace(bridge, nic):
    bridge.call("port_set", port=1, ips=["192.0.2.11/24"], mtu=9000)
    both = [{"port": 0}, {"port": 1, "transport": "roce"}]
    bridge.map("ssd2", size=1 << 20, listeners=both)
    bridge.map("null", listeners=both)
    first = Controller(nic, SUBSYSTEM).io_queue()
    second = RdmaController(bridge.nic(port=1, bridge="192.0.2.11"), SUBSYSTEM).io_queue()
    before = bridge.call("io_stats")
    first.ok(nvme.write(0, bytes(8192)))
    first.ok(nvme.read(0, 512))
    first.ok(nvme.Request(nvme.FLUSH, 1))
    assert first.run(nvme.read(4096, 512)).status == nvme.LBA_OUT_OF_RANGE
    second.ok(nvme.read(0, 4096))
    second.ok(nvme.write(0, bytes(1024), nsid=2))
    after = bridge.call("io_stats")

    on_ssd = [(2, 4608), (1, 8192), (1, 0), (1, 0)]
    assert counted(after["namespaces"][0]) == grown(before, after, "ssds", 2) == on_ssd
    assert counted(after["namespaces"][1]) == [(0, 0), (1, 1024), (0, 0), (0, 0)]
    assert grown(before, after, "ssds", 0) == [(0, 0)] * 4
    assert grown(before, after, "ports", 0) == [(1, 512), (1, 8192), (1, 0), (1, 0)]
    assert grown(before, after, "ports", 1) == [(1, 4096), (1, 1024), (0, 0), (0, 0)]
    # The model's reads take 80 us, less a jitter of 20%.
    assert 2 * 64 <= after["namespaces"][0]["read"]["us"] < after["now_us"] - before["now_us"]
    for kind, commands in (("read", 2), ("write", 1)):
        counts = (each["ssds"][2]["latencies"][kind] for each in (after, before))
        buckets = [at for at, count in enumerate(map(sub, *counts)) for _ in range(count)]
        bounds = [0, *after["bounds_us"]]
        least, most = (sum(bounds[at + end] for at in buckets) for end in (0, 1))
        assert len(buckets) == commands
        assert least <= after["namespaces"][0][kind]["us"] < most


def test_top_turns_counts_into_rates():
    def reading(now_us, commands):
        idle = {"commands": 0, "bytes": 0, "us": 0}
        read = {"commands": commands, "bytes": 4096 * commands, "us": 90 * commands}
        row = {"nqn": "n", "nsid": 1, "read": read, "write": idle, "other": idle, "failed": idle}
        others = {"cores": [], "ports": [], "ssds": [], "hosts": []}
        return {"now_us": now_us, "bounds_us": [], "namespaces": [row], **others}

    for before, after in ((100, 600), (900, 500)):  # The second was mapped anew in between.
        (row,) = rates(reading(0, before), reading(500_000, after))["namespaces"]
        assert row["read"] == {"iops": 1000, "bytes_per_second": 4_096_000, "latency_us": 90}
        assert row["write"]["latency_us"] is None


def test_top_gives_the_percentiles_of_each_interval():
    def reading(now_us, *reads):
        idle = {
            key: {"commands": 0, "bytes": 0, "us": 0}
            for key in ("read", "write", "other", "failed")
        }
        ssds = [
            {"ssd": f"ssd{n}", "latencies": {"read": counts, "write": [0] * 4}, **idle}
            for n, counts in enumerate(reads)
        ]
        others = {"cores": [], "ports": [], "namespaces": [], "hosts": []}
        return {"now_us": now_us, "bounds_us": [8, 12, 16], "ssds": ssds, **others}

    def times(rate):
        return [rate["p50_us"], rate["p99_us"], rate["p99_9_us"]]

    # The second SSD counts from zero again, and the third is new.
    before = reading(0, [5000, 0, 0, 7], [9, 9, 9, 9])
    sample = rates(before, reading(1, [5000, 980, 18, 9], [1000, 0, 0, 0], [0, 0, 0, 0]))
    first, second, third = (row["read"] for row in sample["ssds"])
    assert times(first) == pytest.approx([8 + 4 * 500 / 980, 12 + 4 * 10 / 18, 16])
    assert times(second) == pytest.approx([4, 7.92, 7.992])
    assert times(third) == times(sample["total"]["write"]) == [None] * 3
    assert times(sample["total"]["read"]) == pytest.approx([8, 12, 16])


def test_top_shows_a_host_at_work(bridge, nic):
    bridge.map()
    queue = Controller(nic, SUBSYSTEM).io_queue()
    command = [BRIDGECTL, "--socket", bridge.folder / "bridged.sock", "top", "--count", "1"]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as top:
        while top.poll() is None:
            queue.ok(nvme.read(0, 4096))
        sample = json.load(top.stdout)
    for row in (sample["ports"][0], sample["ssds"][0], sample["namespaces"][0]):
        assert row["read"]["bytes_per_second"] == pytest.approx(4096 * row["read"]["iops"], 0.5)
        assert row["read"]["latency_us"] >= 64
    assert 64 <= sample["ssds"][0]["read"]["p50_us"] == sample["total"]["read"]["p50_us"]
    table = bridge.ctl("top", "--count", 1, "--interval", 0.05).stdout
    assert f"{SUBSYSTEM} namespace 1" in table


def test_stats_names_the_cause_of_a_drop(bridge, nic):
    bridge.map()
    queue = Controller(nic, SUBSYSTEM, digests=DDGST).io_queue()
    before = bridge.call("stats")
    queue.corrupt_data_digests = True
    assert queue.run(nvme.write(0, bytes(512))).status == nvme.TRANSIENT_TRANSPORT_ERROR
    after = json.loads(bridge.ctl("stats", "--json").stdout)
    assert after["drops"]["nvme_tcp"]["bad_data_digest"] == 1
    assert after["commands"]["target"]["failed"] == before["commands"]["target"]["failed"] + 1
    assert "bad data digest" in bridge.ctl("stats").stdout


def test_stats_names_the_cause_of_a_retransmission(bridge, nic):
    bridge.map()
    queue = Controller(nic, SUBSYSTEM).io_queue()

    def timeouts():
        return bridge.call("stats")["retransmissions"]["tcp"]["timeout"]

    before = timeouts()
    cid = queue.submit(nvme.read(0, 512))  # The host acknowledges nothing until it waits.
    bridge.settles(lambda: timeouts() > before)
    assert queue.wait(cid).status == nvme.SUCCESS


def test_events_can_be_followed(bridge):
    command = [BRIDGECTL, "--socket", bridge.folder / "bridged.sock", "events", "-f", "--json"]
    with subprocess.Popen(["timeout", "120", *command], stdout=subprocess.PIPE) as follower:
        events = map(json.loads, follower.stdout)
        seen = [next(events)["id"]]
        bridge.map(nqn=SUBSYSTEM + "-followed")
        while "-followed" not in (event := next(events))["text"]:
            seen.append(event["id"])
        follower.terminate()
    assert seen == list(range(seen[0], event["id"]))


def test_status_leads_from_the_ssd_to_the_host_and_keeps_its_name_as_text(bridge, nic):
    bridge.map("ssd1", hosts=[AWKWARD, nvme.HOST], read_only=True)
    Controller(nic, SUBSYSTEM, AWKWARD).io_queue()
    lines = bridge.ctl("status").stdout.splitlines()
    start = next(index for index, line in enumerate(lines) if "ssd1:" in line)
    assert f"{SUBSYSTEM} namespace 1: 16 MiB at 0 B, read-only" in lines[start + 1]
    assert f"{AWKWARD}: tcp from 192.0.2.2" in lines[start + 2]
    assert f"{nvme.HOST}: not connected" in lines[start + 3]
    assert AWKWARD in bridge.ctl("connection", "list").stdout
    assert f"{AWKWARD} connected to {SUBSYSTEM} from 192.0.2.2:" in bridge.ctl("events").stdout
    assert json.loads(bridge.ctl("status", "--json").stdout).keys() == {
        "cores",
        "ports",
        "ssds",
        "subsystems",
        "volumes",
    }
    assert plain("a\x1b[2J\nb").plain == "a\\x1b[2J\\nb"


def test_the_event_log_has_each_change_once(bridge):
    bridge.map()
    last = bridge.call("event_list")[-1]
    assert last["text"].startswith("map device=ssd0")
    bridge.call("unmap", device="ssd0")
    news = [each["text"] for each in bridge.call("event_list", after=last["id"])]
    assert news.count("unmap device=ssd0") == 1
    assert last["text"] not in news


def scrape(address, port):
    connection = HTTPConnection(address, port)
    try:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    finally:
        connection.close()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_metrics_are_off_at_first_and_then_on_loopback_alone(bridge, nic):
    assert bridge.call("metrics_show") is None
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BridgeError, match="Address already in use"):
            bridge.call("metrics_enable", port=port)
    assert json.loads((bridge.folder / "config.json").read_text())["metrics"] is None

    printed = bridge.ctl("metrics", "enable", "--port", port).stdout
    assert printed == f"http://127.0.0.1:{port}/metrics\n"
    bridge.map(nqn=AWKWARD)
    Controller(nic, AWKWARD).io_queue().ok(nvme.read(0, 2048))
    labels = {"nqn": AWKWARD, "nsid": "1", "kind": "read"}
    values = {each.name: each.value for each in scrape("127.0.0.1", port) if each.labels == labels}
    assert values["nvbridge_namespace_commands_total"] == 1
    assert values["nvbridge_namespace_bytes_total"] == 2048
    reads = [
        each
        for each in scrape("127.0.0.1", port)
        if (each.labels.get("ssd"), each.labels.get("kind")) == ("ssd0", "read")
    ]
    buckets = {each.labels["le"]: each.value for each in reads if "le" in each.labels}
    values = {each.name.removeprefix("nvbridge_ssd_"): each.value for each in reads}
    assert buckets["4.8e-05"] == 0 < buckets["0.262144"] == buckets["+Inf"]
    assert buckets["+Inf"] == values["latency_seconds_count"] == values["commands_total"]
    assert values["latency_seconds_sum"] == values["seconds_total"]
    with socket.create_server(("127.0.0.2", port)):  # Would fail beside a wildcard listener.
        pass
    bridge.ctl("metrics", "disable")
    with socket.create_server(("127.0.0.1", port)):
        assert bridge.call("metrics_show") is None


def test_the_shell_completes_commands_and_names_from_the_daemon(bridge):
    def complete(words):
        environment = os.environ | {
            "_BRIDGECTL_COMPLETE": "complete_bash",
            "BRIDGECTL_SOCKET": str(bridge.folder / "bridged.sock"),
            "COMP_WORDS": f"bridgectl {words}",
            "COMP_CWORD": str(len(words.split())),
        }
        return subprocess.check_output([BRIDGECTL], env=environment, text=True).split()

    bridge.map()
    assert complete("subs") == ["subsystem"]
    assert complete("map ss") == ["ssd0", "ssd1", "ssd2"]
    assert complete("host add nq") == [SUBSYSTEM]


def test_the_pools_show_what_a_host_and_its_command_hold(bridge, nic):
    bridge.map()
    pools.wait_until_back(bridge)
    rows = json.loads(bridge.ctl("stats", "--pools", "--json").stdout)
    at_rest = [row["at_rest"] for row in rows]
    assert at_rest == [960, 958, 56, 60, 2044, 32768, 1024, 1024]
    io = Controller(nic, SUBSYSTEM).io_queue()
    pools.wait_until_back(bridge, connected=True)
    io.submit(nvme.write(0, bytes(16384)))
    io.read_pdu()  # The R2T, which stays unanswered.
    held = pools.lent(bridge)
    assert (held["write_pages"], held["tags"], held["connections"]) == (4, 1, 2)
    assert "write pages commands 954 958 4" in " ".join(
        bridge.ctl("stats", "--pools").stdout.split()
    )
    bridge.unplug()
    pools.wait_until_back(bridge)


def test_events_are_chosen_by_time_and_level(bridge):
    def texts(*options):
        return [
            each["text"] for each in json.loads(bridge.ctl("events", "--json", *options).stdout)
        ]

    bridge.map()
    bridge.call("nvmf_create_transport", trtype="TCP", max_queue_depth=256)
    lowered = next(x for x in bridge.call("event_list") if x["text"].startswith("lowered"))
    assert texts("--since", lowered["time"], "--level", "warning") == [lowered["text"]]
    assert not any(each.startswith("map ") for each in texts("--since", lowered["time"]))
    assert any(each.startswith("map ") for each in texts("--since", "1h"))
    assert lowered["text"] not in texts("--level", "error")
