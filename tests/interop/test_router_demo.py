"""The steps of `tools/demo.py --router`, with the shorter fio jobs."""

import pytest

import demo


@pytest.mark.soak
@pytest.mark.parametrize("version", [4, 6])
def test_every_step_passes_through_a_router_with_a_narrow_far_side(version):
    with demo.running(print, ip_version=version, router=True) as guest:
        guest.fio_jobs = demo.fio_jobs(medium_mib=1, large_mib=1)
        for title, step in demo.STEPS.items():
            print(title)
            step(guest)
        log = (guest.folder / "bridged.log").read_text()
        for far in demo.FAR_NETWORKS[version]:
            assert f"to {far[2]}, a router carries packets of {demo.FAR_MTU} bytes at most" in log
        assert "vanish" not in log
