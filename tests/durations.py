"""A pytest plug-in that starts long files first, so that no worker is left alone with one.

`pytest --record-durations` updates durations.json for the files that it runs.
"""

import json
from collections import Counter
from pathlib import Path

import pytest
from xdist.scheduler import LoadFileScheduling

FILE = Path(__file__).with_suffix(".json")

SHARE_A_GUEST = "tests/interop/"

_measured = Counter()


def group_of(name):
    """Return what runs in one piece on one worker: a file, or all the files that share a guest."""
    return SHARE_A_GUEST if name.startswith(SHARE_A_GUEST) else file_of(name)


class _Scheduling(LoadFileScheduling):
    _split_scope = staticmethod(group_of)


def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log)


def pytest_addoption(parser):
    parser.addoption("--record-durations", action="store_true", help=f"update {FILE.name}")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A file without a record may be long. Within a file the order stays."""
    seconds = Counter()
    for name, recorded in json.loads(FILE.read_text()).items():
        seconds[group_of(name)] += recorded
    items.sort(key=lambda item: -seconds.get(group_of(item.nodeid), float("inf")))


def pytest_runtest_logreport(report):
    _measured[file_of(report.nodeid)] += report.duration


def pytest_sessionfinish(session):
    config = session.config
    if config.getoption("record_durations") and not hasattr(config, "workerinput"):
        seconds = json.loads(FILE.read_text()) | {k: round(v) for k, v in _measured.items()}
        kept = {
            name: seconds[name] for name in sorted(seconds) if (config.rootpath / name).exists()
        }
        FILE.write_text(json.dumps(kept, indent=2) + "\n")


def file_of(nodeid):
    return nodeid.partition("::")[0]
