"""The steps of `tools/demo.py --ipv6`, with the shorter fio jobs, and Linux as a neighbour."""

import json
import os
import signal

import pytest

import demo


def check_neighbours(guest):
    port, taken = json.loads(guest.bridgectl("port list --json"))[0], "2001:db8::77"
    guest.run(f"ping -c 1 -W 60 {port['link_local']}%eth0")
    mac = guest.run("cat /sys/class/net/eth0/address").strip()
    guest.run(f"ip address add {taken}/128 dev eth0 nodad")
    guest.run("ip neigh replace 2001:db8::78 lladdr 06:00:00:00:00:78 dev eth0 nud reachable")
    guest.bridgectl(f"port set 0 --ip 2001:db8::1/64 --ip {taken}/64 --ip 2001:db8::78/64")
    guest.run("ping -c 1 -W 60 2001:db8::1")  # Its frames come after the announcements.
    assert port["mac"] in guest.run("ip neigh show 2001:db8::78")
    assert f"{mac} also uses {taken}, an address of port 0" in guest.bridgectl("events")


def check_without_the_daemon(guest):
    for ssd, route in enumerate(guest.routes.values()):
        guest.route = route
        guest.connect(ssd)
        guest.device(ssd)
    pid = int((guest.folder / "bridged.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        for ssd, route in enumerate(guest.routes.values()):
            guest.run(f"ip -6 neigh flush dev eth{route.port}")
            guest.write_noise(ssd, 0, 4 * demo.KIB)
            assert "lladdr" in guest.run(f"ip neigh show {route.address}")
    finally:
        os.kill(pid, signal.SIGCONT)
    demo.kernel_log(guest)


@pytest.mark.soak
def test_every_step_passes_over_ipv6():
    with demo.running(print, ip_version=6) as guest:
        guest.fio_jobs = demo.fio_jobs(medium_mib=2, large_mib=2)
        for title, step in demo.STEPS.items():
            print(title)
            step(guest)
        check_without_the_daemon(guest)
        check_neighbours(guest)
