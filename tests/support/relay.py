"""Cables between a guest and the virtual card that lose or mark packets, or turn on MPA's CRC."""

import random
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

TO_HOST, TO_BRIDGE = "to the host", "to the bridge"
MPA_REQUEST, MPA_REPLY, MPA_CRC = b"MPA ID Req Frame", b"MPA ID Rep Frame", 0x40
CONGESTED = 0b11
RDMAP_OPCODES = ("Write", "Read Request", "Read Response", "Send", "Send with Invalidate")


def _tcp_payload(frame):
    """Return the payload of an untagged TCP frame, or None."""
    if (frame[12:14], frame[23:24]) != (b"\x08\x00", b"\x06"):
        return None
    return frame[34 + 4 * (frame[46] >> 4) : 14 + int.from_bytes(frame[16:18], "big")]


def _kind(frame):
    """Return the opcode of a RoCEv2 frame, a name for how a TCP segment starts, or None."""
    if (frame[12:14], frame[23:24], frame[36:38]) == (b"\x08\x00", b"\x11", b"\x12\xb7"):
        return frame[42]
    if not (payload := _tcp_payload(frame)):
        return None if payload is None else "ACK"
    if len(payload) > 3 and payload[2] & 0x3F == 1 and 0 <= payload[3] - 0x40 < len(RDMAP_OPCODES):
        return RDMAP_OPCODES[payload[3] - 0x40]
    return "probe" if len(payload) == 1 else "mid-FPDU"


def _marked(frame):
    packet = Ether(frame)
    if packet[IP].tos & CONGESTED:
        packet[IP].tos |= CONGESTED
        del packet[IP].chksum
    return bytes(packet)


class Relay:
    def __init__(self):
        self.to_lose = set()  # Directions with kinds. Each is removed when it has been lost.
        self.loss = 0  # The chance of losing any TCP segment.
        self.marking = 0  # The chance of marking an ECN-capable TCP segment as congested.
        self.asks_for_crc = False  # siw has no setting to ask, but obeys the reply.
        self.crc_ports = set()  # The host's TCP ports to which a reply agreed to that.
        self.captured = None  # A list gets every frame.

    @contextmanager
    def before(self, folder):
        """Give a folder whose port sockets lead, for one guest, to those of `folder`."""
        front = folder / "relay"
        front.mkdir()
        with ExitStack() as stack:
            for name in "port0.sock", "port1.sock":
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                card = stack.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind(str(front / name))
                listener.listen()
                card.connect(str(folder / name))
                threading.Thread(target=self._serve, args=(listener, card), daemon=True).start()
            yield front

    def _serve(self, listener, card):
        with listener.accept()[0] as guest:
            threading.Thread(target=self._copy, args=(card, guest, TO_HOST), daemon=True).start()
            self._copy(guest, card, TO_BRIDGE)

    def _copy(self, source, sink, direction):
        chance = random.Random(direction)
        with suppress(OSError), source.makefile("rb") as frames:  # Until either end has gone.
            while prefix := frames.read(4):
                frame = frames.read(int.from_bytes(prefix, "big"))
                if (captured := self.captured) is not None:
                    captured.append(frame)
                if self.marking and _tcp_payload(frame) and chance.random() < self.marking:
                    frame = _marked(frame)
                if self.to_lose and (kind := (direction, _kind(frame))) in self.to_lose:
                    self.to_lose.remove(kind)
                elif not (_tcp_payload(frame) is not None and chance.random() < self.loss):
                    sink.sendall(prefix + (self._with_crc(frame) if self.asks_for_crc else frame))

    def _with_crc(self, frame):
        payload = _tcp_payload(frame) or b""
        if payload.startswith(MPA_REPLY) and payload[len(MPA_REPLY)] & MPA_CRC:
            self.crc_ports.add(Ether(frame)[TCP].dport)
        if not payload.startswith(MPA_REQUEST):
            return frame
        changed = bytearray(frame)
        changed[frame.index(payload) + len(MPA_REQUEST)] |= MPA_CRC
        packet = Ether(bytes(changed))
        del packet[TCP].chksum
        return bytes(packet)
