"""Shutting a card's SSDs down from outside its daemon."""

from nvbridge.base.timing import BOARD
from nvbridge.hw.bus import slots, vfio
from nvbridge.hw.bus.vfio_server import VfioServer
from nvbridge.hw.function import Reach
from nvbridge.hw.functions import Functions
from nvbridge.ssd.shutdown import shut_down_ssds


def without_daemon(slot: slots.Slot, devices: vfio.Devices) -> dict[str, str | None]:
    """Return the SSDs that were in use, each with what kept it from shutting down, or None."""
    server = VfioServer(slot, devices)
    with vfio.open_card(slot, devices) as bus:
        functions = Functions(bus, [Reach(bus, server)])
        functions.open_all()
        if server.has_lost_ssds or not functions.live[0].registers.mgmt.status.read().ready:
            return {}
        return shut_down_ssds(functions, BOARD)
