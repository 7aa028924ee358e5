"""The steps of `make demo`. They share one boot and run in this order.

The simulated card moves half a megabyte a second. So the fio steps are shorter here, and have their
full length in `make soak`.
"""

import pytest

import demo

FIO_STEPS = [step for step in demo.STEPS if ": fio " in step]
SHORT_JOBS = demo.fio_jobs(medium_mib=2, large_mib=2)


@pytest.fixture(scope="module")
def booted():
    with demo.running(print) as running:
        yield running


@pytest.mark.parametrize("step", demo.STEPS)
def test_demo_step(booted, step):
    booted.fio_jobs = SHORT_JOBS
    demo.STEPS[step](booted)


@pytest.mark.soak
@pytest.mark.parametrize("step", FIO_STEPS)
def test_fio_step_at_full_length(booted, step):
    booted.fio_jobs = demo.fio_jobs()
    demo.STEPS[step](booted)
    demo.kernel_log(booted)
