"""Waiting by the wall clock, for what a Linux guest does in its own time."""

import time

PATIENCE_SECONDS = 180


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)
