"""The steps of `tools/demo.py --all`, and the short tour of `make demo`.

The simulated card moves half a megabyte a second. So `make test` has a shorter form of some fio
steps, and `make soak` has all at their full length.
"""

import subprocess
import sys

import pytest

import demo

FIO_STEPS = [step for step in demo.STEPS if ": fio " in step]
QUICK_FIO_STEPS = [
    "tcp: fio at MTU 1500 with digests",
    "roce: fio verifies 512 B to 1 MiB at MTU 9000",
    "iwarp: fio verifies 512 B to 1 MiB at MTU 1500",
]


@pytest.mark.parametrize("group", [*demo.TRANSPORTS, "all"])
def test_the_steps_that_build_on_each_other(guest, group):
    steps = [x for x in demo.STEPS if x.startswith(f"{group}: ") and x not in FIO_STEPS]
    assert steps
    for step in steps:
        print(step)
        demo.STEPS[step](guest)


@pytest.mark.parametrize("step", QUICK_FIO_STEPS)
def test_fio_step(guest, step):
    guest.fio_jobs = demo.fio_jobs(medium_mib=2, large_mib=2)
    demo.STEPS[step](guest)


@pytest.mark.soak
@pytest.mark.parametrize("step", FIO_STEPS)
def test_fio_step_at_full_length(guest, step):
    demo.STEPS[step](guest)


@pytest.mark.soak
def test_the_tour_passes_as_make_demo_runs_it():
    said = subprocess.run([sys.executable, demo.__file__], stdout=subprocess.PIPE, text=True).stdout
    print(said)
    assert said.splitlines()[-len(demo.TOUR) :] == [f"  passed   {title}" for title in demo.TOUR]
