"""`bridgectl sim fault` on the wall clock, and how its faults show."""

import pytest

from support import nvme, pools
from support.bridge import SUBSYSTEM
from support.forked import bridgectl
from support.host import Controller

CARD = ("--ssd-timeout", 2)


def fault(bridge, *arguments, check=True):
    return bridgectl("sim", "fault", "--dir", bridge.folder, *arguments, check=check)


@pytest.mark.soak
def test_a_lost_command_ends_in_a_reset_that_the_operator_sees(bridge, nic):
    bridge.map("ssd1")
    io = Controller(nic, SUBSYSTEM).io_queue()
    fault(bridge, "lost-command", "ssd1")
    assert io.run(nvme.read(0, 512)).status == nvme.INTERNAL_ERROR
    bridge.settles(lambda: bridge.call("ssd_show", ssd="ssd1")["resets"])
    assert "ssd1 will be reset: 1 of its commands timed out" in bridge.log()
    fault(bridge, "unknown-completion", "ssd1", "--count", 3)
    for _ in range(4):
        io.run(nvme.read(0, 512))
    assert bridge.call("stats")["drops"]["ssd"]["unknown_completion"] == 6
    bridge.unplug()
    pools.wait_until_back(bridge)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fatal ssd7", "there is no ssd7"),
        ("fatal disk", "not an SSD's name"),
        ("fatal ssd0 --count 2", "--count is for lost-command"),
        ("media-error ssd0 --lba 32767 --blocks 2", "blocks must be from 1 to 1"),
        ("insert ssd0", "already in its slot"),
        ("replace ssd0", "needs --serial"),
        ("replace ssd0 --serial 123456789012345678901", "1 to 20 ASCII characters"),
    ],
)
def test_a_fault_that_cannot_be_is_refused(bridge, arguments, message):
    done = fault(bridge, *arguments.split(), check=False)
    assert done.returncode == 1 and message in " ".join(done.stderr.split())
    assert not list(bridge.folder.glob("*.replaced-*"))
