"""TCP listeners on the server's own addresses."""

import errno
import logging
import socket
from contextlib import ExitStack
from ipaddress import IPv4Address, IPv6Address

IP_FREEBIND = 15  # Linux takes it for IPv6 too.

log = logging.getLogger(__name__)


def listen_at(address: IPv4Address | IPv6Address, port: int, waits: bool) -> socket.socket:
    """With `waits`, an address that the server lacks is served from when it comes.

    At boot the daemon starts before the server's network, which its hosts do not need.
    """
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        return socket.create_server((str(address), port), family=family)
    except OSError as error:
        if not waits or error.errno != errno.EADDRNOTAVAIL:
            raise
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(family))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_IP, IP_FREEBIND, 1)
        listener.bind((str(address), port))
        listener.listen()
        on_failure.pop_all()
    log.warning("this server has no address %s; its TCP port %d waits for that", address, port)
    return listener
