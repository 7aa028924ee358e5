"""How long a path's MTU is kept."""

from ipaddress import ip_address

from fakes import Clock
from nvbridge.base.timing import SECOND
from nvbridge.net.ip import Route
from nvbridge.net.path_mtu import PathMtus

NARROW, OTHER = (Route(0, 0, ip_address("192.0.2.1"), ip_address(f"203.0.113.{n}")) for n in (1, 2))


def test_new_connections_try_the_ports_mtu_again_after_ten_minutes():
    clock = Clock()
    paths = PathMtus(clock.scheduler)
    paths.note(NARROW, 1400)
    paths.note(NARROW, 1500)
    clock.run(599 * SECOND)
    limits = paths.limit(NARROW, 9000), paths.limit(NARROW, 1300), paths.limit(OTHER, 9000)
    assert limits == (1400, 1300, 9000)
    clock.run(2 * SECOND)
    assert paths.limit(NARROW, 9000) == 9000
