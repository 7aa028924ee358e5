"""Linux with one namespace through two cores, as one multipath device."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from demo import FIO
from guest_shell import GuestShell
from support.bridge import SUBSYSTEM, Bridge
from support.forked import bridgectl

PORTS = {0: "192.0.2", 2: "198.18.1"}


@pytest.mark.soak
def test_fio_survives_the_loss_of_each_core_in_turn():
    cables = [x for port, net in PORTS.items() for x in (f"--port={port}", f"--ip={net}.2/24")]
    with (
        Bridge("--ssds", 1, "--ssd-size", "16M", "--attach", "peer", "--cores", 2) as bridge,
        closing(GuestShell(bridge.folder, *cables)) as guest,
        ThreadPoolExecutor(1) as pool,
    ):
        bridge.ctl("port", "set", 2, "--ip", "198.18.1.1/24", "--mtu", 9000)
        bridge.map(nqn=SUBSYSTEM, listeners=[{"port": port} for port in PORTS])
        for net in PORTS.values():
            options = "--keep-alive-tmo 20 --reconnect-delay 2"
            guest.run(f"nvme connect -t tcp -a {net}.1 -s 4420 -n {SUBSYSTEM} {options}")
        guest.run("until [ $(ls -d /sys/block/nvme*c*n1 | wc -l) = 2 ]; do sleep 0.5; done")
        guest.run("echo round-robin >/sys/class/nvme-subsystem/nvme-subsys0/iopolicy")
        assert guest.run("ls /dev/nvme*n*").split() == ["/dev/nvme0n1"]

        def writes(core):
            rows = bridge.call("io_stats")["cores"]
            return sum(row["write"]["commands"] for row in rows if row["core"] == core)

        for core in range(2):
            before = writes(core)
            job = "--name=both --filename=/dev/nvme0n1 --bs=16k --size=12m --output-format=json"
            fio = pool.submit(guest.run, f"{FIO} {job}")
            bridge.settles(lambda core=core, before=before: writes(core) > before + 20)
            bridgectl("sim", "core", "--dir", bridge.folder, core, "--down")
            assert not fio.done()
            output = fio.result()
            (result,) = json.loads(output[output.index("{") :])["jobs"]
            assert (result["error"], result["read"]["io_bytes"]) == (0, 12 << 20)
            bridgectl("sim", "core", "--dir", bridge.folder, core, "--up")
            guest.run(
                "until [ $(cat /sys/class/nvme/*/state | grep -c live) = 2 ]; do sleep 1; done"
            )
