"""Checks that pages, tags, entries and connections are back in their pools."""

import time

from .network import PATIENCE_SECONDS


def lacking(rows, connected):
    """Return how much each pool lacks. With `connected`, hosts may keep their queues."""
    return {
        row["pool"]: row["at_rest"] - row["free"]
        for row in rows
        if row["free"] != row["at_rest"] and not (connected and row["held_by"] == "hosts")
    }


def lent(bridge, *, connected=False):
    return lacking(bridge.call("pool_list"), connected)


def wait_until_back(bridge, *, connected=False):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while missing := lent(bridge, connected=connected):
        assert time.monotonic() < deadline, f"never given back: {missing}"
        time.sleep(0.05)
