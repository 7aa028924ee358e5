"""The daemon as a systemd service: its unit, and its reports to the service manager."""

import logging
import os
import socket
import sys
from pathlib import Path

UNIT = Path(__file__).with_name("bridged.service")

log = logging.getLogger(__name__)


def unit() -> str:
    """Return the unit that runs this installation."""
    return UNIT.read_text().replace("@PYTHON@", sys.executable.replace("%", "%%"))


def notify(**state: object) -> None:
    """Send assignments such as READY=1 to the service manager, if one started this process."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    message = "\n".join(f"{name}={' '.join(str(value).split())}" for name, value in state.items())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        try:
            manager.sendto(message.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
        except OSError as error:
            log.warning("cannot notify the service manager at %s: %s", address, error)
