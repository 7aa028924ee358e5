"""A cable between a guest and a port of the virtual card that loses chosen RoCEv2 packets."""

import socket
import threading
from contextlib import contextmanager, suppress

TO_HOST, TO_BRIDGE = "to the host", "to the bridge"


def _opcode(frame):
    """Return the opcode of an untagged RoCEv2 frame, or None."""
    is_roce = (frame[12:14], frame[23:24], frame[36:38]) == (b"\x08\x00", b"\x11", b"\x12\xb7")
    return frame[42] if is_roce else None


class Relay:
    def __init__(self):
        self.to_lose = set()  # Directions with opcodes. Each is removed when it has been lost.

    @contextmanager
    def before(self, folder):
        """Give a folder whose port0.sock leads, for one guest, to that of `folder`."""
        front = folder / "relay"
        front.mkdir()
        (front / "port1.sock").symlink_to(folder / "port1.sock")
        with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as card:
            listener.bind(str(front / "port0.sock"))
            listener.listen()
            card.connect(str(folder / "port0.sock"))
            threading.Thread(target=self._serve, args=(listener, card), daemon=True).start()
            yield front

    def _serve(self, listener, card):
        with listener.accept()[0] as guest:
            threading.Thread(target=self._copy, args=(card, guest, TO_HOST), daemon=True).start()
            self._copy(guest, card, TO_BRIDGE)

    def _copy(self, source, sink, direction):
        with suppress(OSError), source.makefile("rb") as frames:  # Until either end has gone.
            while prefix := frames.read(4):
                frame = frames.read(int.from_bytes(prefix, "big"))
                kind = direction, _opcode(frame)
                if kind in self.to_lose:
                    self.to_lose.remove(kind)
                else:
                    sink.sendall(prefix + frame)
