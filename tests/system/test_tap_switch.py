"""This kernel's bridge as a switch that snoops MLD, between its own stack and a port.

The test runs this file as a program, in a network namespace of its own.
"""

import json
import os
import socket
import subprocess
import sys

import pytest
from test_tap import IC_REQ, PATIENCE_SECONDS, TAP, ip

from support.bridge import Bridge

SWITCH, ADDRESS, GROUP = "switch0", "2001:db8::12:3456", "ff02::1:ff12:3456"


@pytest.mark.soak
@pytest.mark.parametrize("mld_version", ["1", "2"])
def test_a_switch_that_floods_nothing_learns_the_ports_group(mld_version):
    command = ["unshare", "--map-root-user", "--net", sys.executable, __file__, mld_version]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr


def has_group():
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    (table,) = json.loads(subprocess.check_output(["bridge", "-json", "mdb"], env=path))
    return (TAP, GROUP) in {(each["port"], each["grp"]) for each in table["mdb"]}


def in_the_namespace(mld_version):
    with Bridge("--ssds=0", "--tap", TAP) as bridge:
        bridge.call("port_set", port=0, ips=[f"{ADDRESS}/64"])
        bridge.map("null")
        querier = f"mcast_querier 1 mcast_mld_version {mld_version} mcast_query_interval 100"
        times = "mcast_startup_query_interval 100 mcast_query_response_interval 50"
        ip("link", "add", SWITCH, "type", "bridge", *querier.split(), *times.split())
        ip("link", "set", TAP, "master", SWITCH, "up")
        ip("link", "set", TAP, "type", "bridge_slave", "mcast_flood", "off")
        ip("link", "set", SWITCH, "up")
        ip("address", "add", "2001:db8::2/64", "dev", SWITCH, "nodad")
        bridge.settles(has_group)
        for _ in range(3):  # The port reports only twice without being asked.
            ip("link", "set", TAP, "down")
            assert not has_group()
            ip("link", "set", TAP, "up")
            bridge.settles(has_group)

        ip("neighbour", "flush", "all")
        with socket.create_connection((ADDRESS, 4420), PATIENCE_SECONDS) as connection:
            connection.sendall(IC_REQ)
            assert connection.recv(1) == b"\1"

        bridge.call("port_set", port=0, ips=["2001:db8::1/64"])
        bridge.settles(lambda: not has_group())


if __name__ == "__main__":
    in_the_namespace(sys.argv[1])
