"""Where a card's and its SSDs' descriptors stay open while no daemon runs."""

import os
import socket
import sys
from contextlib import closing
from typing import Protocol

from ...base.errors import BridgeError
from . import holder, slots
from .slots import Slot


class Keeper(Protocol):
    inherited: dict[str, int]  # The caller closes these.

    def keep(self, descriptors: dict[str, int]) -> None:
        """Keep just these from now on. The others are being closed when this returns."""

    def close(self) -> None:
        """Leave them to the next daemon."""


class NoKeeper:
    """For a short look at a function."""

    def __init__(self) -> None:
        self.inherited: dict[str, int] = {}

    def keep(self, descriptors: dict[str, int]) -> None:
        assert not descriptors

    def close(self) -> None:
        pass


class Holder:
    """The Keeper for a daemon that systemd does not run. Its process starts when first needed.

    The cards in peer mode of one PCI domain share their SSDs, and so one holder: any of them leads
    to it, whichever others are missing.
    """

    def __init__(self, card: Slot) -> None:
        self.inherited: dict[str, int] = {}
        scope = card.address if card.is_in_root_mode() else f"{card.domain:04x}"
        self._address = f"\0nvmeof-bridge-holder-{scope}-{slots.PCI_BUS.stat().st_ino}"
        self._process: socket.socket | None = None
        try:
            process = self._process = self._connect()
        except ConnectionRefusedError:
            return
        try:
            # Anyone may listen there, and would be given the SSDs.
            if (user := holder.user_of(process)) not in (0, os.geteuid(), card.group_owner):
                raise BridgeError(f"a process of user {user} poses as the holder of {card.address}")
            self.inherited = holder.receive(process)
        except (BridgeError, ConnectionError) as error:
            self.close()
            raise error if isinstance(error, BridgeError) else card.in_use() from None

    def keep(self, descriptors: dict[str, int]) -> None:
        if self._process:
            try:
                holder.send(self._process, descriptors)
                holder.receive(self._process)
                return
            except ConnectionError:  # It was killed.
                self.close()
        if descriptors:
            self._process = self._start()
            holder.receive(self._process)
            holder.send(self._process, descriptors)
            holder.receive(self._process)

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _connect(self) -> socket.socket:
        process = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            process.connect(self._address)
        except OSError:
            process.close()
            raise
        return process

    def _start(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(self._address)
            listener.listen()
            process = self._connect()
            streams = [
                (os.POSIX_SPAWN_DUP2, listener.fileno(), 0),
                *((os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_WRONLY, 0) for each in (1, 2)),
            ]
            command = [sys.executable, "-I", "-S", holder.__file__]
            os.posix_spawn(command[0], command, os.environ, file_actions=streams, setsid=True)
        return process


def release(card: Slot) -> None:
    """End what a holder keeps for a card and its peers, which have no daemon. That resets SSDs."""
    with closing(Holder(card)) as kept:
        for descriptor in kept.inherited.values():
            os.close(descriptor)
        kept.keep({})
