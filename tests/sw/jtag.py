"""An FPGA's test access port, served on loopback by the Xilinx Virtual Cable protocol."""

import socket
import socketserver
import struct

VU9P, VU9P_CFG_IN = 0x14B31093, 0b000101_100100_100100
IR_BITS, IR_CAPTURE = 18, 0b110101_110101_110101  # DONE and INIT_B of each die are high.

# IEEE 1149.1: the next state with TMS low, and with TMS high.
STATES = {"reset": ("idle", "reset"), "idle": ("idle", "select DR")}
for _r, _other in (("DR", "select IR"), ("IR", "reset")):
    STATES |= {
        f"select {_r}": (f"capture {_r}", _other),
        f"capture {_r}": (f"shift {_r}", f"exit1 {_r}"),
        f"shift {_r}": (f"shift {_r}", f"exit1 {_r}"),
        f"exit1 {_r}": (f"pause {_r}", f"update {_r}"),
        f"pause {_r}": (f"pause {_r}", f"exit2 {_r}"),
        f"exit2 {_r}": (f"shift {_r}", f"update {_r}"),
        f"update {_r}": ("idle", "select DR"),
    }


class Fpga(socketserver.TCPServer):
    """`configuration` collects the bits that are shifted in under CFG_IN."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Cable)
        self.idcode, self.configuration = VU9P, ""
        self._state, self._instruction, self._shifter = "reset", None, 0

    def clock(self, tms, tdi):
        state, tdo = self._state, self._shifter & 1
        if state == "reset":
            self._instruction = None
        elif state.startswith("capture"):
            self._shifter = IR_CAPTURE if state.endswith("IR") else self.idcode
        elif state.startswith("shift"):
            self._shifter = (
                self._shifter >> 1 | tdi << (IR_BITS if state.endswith("IR") else 32) - 1
            )
            if state == "shift DR" and self._instruction == VU9P_CFG_IN:
                self.configuration += str(tdi)
        elif state == "update IR":
            self._instruction = self._shifter
        self._state = STATES[state][tms]
        return tdo


class _Cable(socketserver.StreamRequestHandler):
    def handle(self):
        while command := b"".join(iter(lambda: self.rfile.read(1).strip(b":"), b"")):
            # The client sends in pieces, and would wait for each delayed ACK.
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if command == b"getinfo":
                self.wfile.write(b"xvcServer_v1.0:1024\n")
            elif command == b"settck":
                self.wfile.write(self.rfile.read(4))
            else:
                (bits,) = struct.unpack("<I", self.rfile.read(4))
                size = (bits + 7) // 8
                tms, tdi = (int.from_bytes(self.rfile.read(size), "little") for _ in range(2))
                tdo = sum(self.server.clock(tms >> n & 1, tdi >> n & 1) << n for n in range(bits))
                self.wfile.write(tdo.to_bytes(size, "little"))
