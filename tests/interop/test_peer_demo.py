"""The steps of `tools/demo.py --all` in peer mode, with the shorter fio jobs."""

import pytest

import demo


@pytest.mark.soak
def test_every_step_passes_in_peer_mode():
    with demo.running(print, attach="peer") as guest:
        guest.fio_jobs = demo.fio_jobs(medium_mib=2, large_mib=2)
        for title, step in demo.STEPS.items():
            print(title)
            step(guest)
