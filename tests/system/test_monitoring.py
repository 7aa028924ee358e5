"""The SSDs' health in the metrics, and the dashboard and alert rules that rely on the metrics."""

import json
import re
import subprocess

import pytest
import yaml

from nvbridge.daemon.statistics import Statistics
from rtl_sources import ROOT
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.lockstep import LockstepCard

ALERTS, CASES = ROOT / "monitoring/alerts.yml", ROOT / "tests/system/cases/alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "monitoring/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]


@pytest.fixture(scope="module")
def card():
    with LockstepCard(ssds=2, keeps=True) as card:
        card.start_daemon()
        card.map("ssd0", SUBSYSTEM)
        card.io = Controller(card.nic(), SUBSYSTEM).io_queue()
        card.io.ok(nvme.read(0, 512))
        yield card


def scrape(card):
    families = Statistics(card.store).families()
    return [sample for family in families for sample in family.samples]


def health(card, ssd):
    return {
        sample.labels.get("warning") or sample.name.removeprefix("nvbridge_ssd_"): sample.value
        for sample in scrape(card)
        if sample.labels.get("ssd") == ssd and "kind" not in sample.labels
    }


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_when_it_should_and_only_then():
    tests = yaml.safe_load(CASES.read_text())["tests"]
    tested = {case["alertname"] for each in tests for case in each["alert_rule_test"]}
    assert tested == {rule["alert"] for rule in RULES}
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", CASES)


def test_the_dashboards_queries_parse(tmp_path):
    queries = (target["expr"].replace("$__rate_interval", "1m") for target in TARGETS)
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries)]
    (file := tmp_path / "rules.yml").write_text(
        json.dumps({"groups": [{"name": "x", "rules": rules}]})
    )
    promtool("check", "rules", file)


def test_all_that_the_dashboard_and_the_rules_name_is_exported(card):
    samples = scrape(card)
    uses = [(each["expr"], each.get("legendFormat", "")) for each in TARGETS]
    uses += [(rule["expr"], rule["annotations"]["summary"]) for rule in RULES]
    uses += [(each["query"], "") for each in DASHBOARD["templating"]["list"]]
    checked = set()
    for query, text in uses:
        labels = {"instance"}  # Prometheus adds it.
        for name, selector in re.findall(r"(nvbridge_\w+)(?:\{(.*?)\})?", query):
            series = [sample.labels for sample in samples if sample.name == name]
            assert series, name
            for label, values in re.findall(r'(\w+)[=!~]+"([^$]*?)"', selector):
                assert set(values.split("|")) <= {each.get(label) for each in series}, query
            labels.update(*series)
            checked.add(name)
        grouped = ",".join(re.findall(r"(?:by |ignoring)\((.*?)\)", query))
        shown = re.findall(r"\{\{(?: \$labels\.)?(\w+)", text)
        assert {*re.findall(r"\w+", grouped), *shown} <= labels, query
    assert len(checked) > 20


def test_health_is_as_the_ssd_last_told_it_and_no_scrape_asks_an_ssd(card):
    ssd, well = card.bridge.ssds[0], health(card, "ssd0")
    limits = {"temperature_limit_celsius": 70, "spare_limit_ratio": 0.1, "in_maintenance": 0}
    new = {"temperature_celsius": 35, "wear_ratio": 0, "spare_ratio": 1, "media_errors_total": 0}
    assert well.items() >= (limits | new | {"spare_low": 0, "temperature": 0}).items()

    card.fault("worn-out", 0)
    card.fault("media-error", 0, lba=9)
    assert card.io.run(nvme.read(9, 512)).status != nvme.SUCCESS
    sent = ssd.record().submitted
    assert health(card, "ssd0").items() >= new.items() and ssd.record().submitted == sent
    assert health(card, "ssd0")["health_age_seconds"] > well["health_age_seconds"]

    watch = ssd.watch_health()
    next(watch)  # The minute until its next look.
    card.bridge.scheduler.spawn(watch)
    card.settles(lambda: ssd.health.critical_warning)
    worn = {"temperature_celsius": 75, "wear_ratio": 1.04, "spare_ratio": 0.05}
    warnings = {"spare_low": 1, "temperature": 1, "read_only": 0, "media_errors_total": 1}
    assert health(card, "ssd0").items() >= (limits | worn | warnings).items()


def test_an_ssd_out_of_service_has_no_readings_and_only_a_shutdown_is_maintenance(card):
    operation = card.bridge.operations.shut_down(card.bridge.ssds[1])
    card.settles(lambda: operation.outcome)
    card.fault("remove", 0)
    card.settles(lambda: card.bridge.ssds[0].problem)
    down = {"ready": 0, "resets_total": 0}
    assert health(card, "ssd0") == down | {"in_maintenance": 0}
    assert health(card, "ssd1") == down | {"in_maintenance": 1}
