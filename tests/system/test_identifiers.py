"""What hosts use to tell namespaces and controllers apart, and to join two paths."""

from support import nvme, rdma_host
from support.bridge import SUBSYSTEM
from support.host import Controller

NGUID, UUID = 2, 3  # Types of descriptor.


def descriptors(controller, nsid):
    data, found = controller.admin.ok(nvme.identify(3, nsid)).data, {}
    while data[0]:
        found[data[0]], data = data[4 : 4 + data[1]], data[4 + data[1] :]
    assert found[NGUID] == controller.admin.ok(nvme.identify(0, nsid)).data[104:120]
    return found


def test_ssds_with_one_eui64_get_identifiers_of_their_own(bridge, nic):
    bridge.map("ssd0")
    bridge.map("ssd1")
    controller = Controller(nic, SUBSYSTEM)
    first, second = (descriptors(controller, nsid) for nsid in (1, 2))
    assert first.keys() >= {NGUID, UUID}
    identifiers = [*first.values(), *second.values()]
    assert len(set(identifiers)) == len(identifiers)
    assert all(map(any, identifiers))


def test_every_path_shows_the_same_identifiers_and_another_controller(bridge, nic):
    bridge.ctl("port", "set", 1, "--ip", "198.51.100.1/24", "--mtu", 9000)
    far = bridge.nic("198.51.100.2", port=1, bridge="198.51.100.1")
    paths = [("tcp", 0), ("roce", 0), ("tcp", 1), ("iwarp", 1)]
    bridge.map(listeners=[{"transport": name, "port": port} for name, port in paths])
    controllers = [
        Controller(nic, SUBSYSTEM),
        rdma_host.Controller(nic, SUBSYSTEM),
        Controller(far, SUBSYSTEM),
        rdma_host.IwarpController(far, SUBSYSTEM),
    ]
    assert len({each.cntlid for each in controllers}) == len(paths)
    assert all(descriptors(each, 1) == descriptors(controllers[0], 1) for each in controllers)
    assert len({each.admin.ok(nvme.identify(1)).data[4:64] for each in controllers}) == 1
