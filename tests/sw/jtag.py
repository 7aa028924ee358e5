"""An FPGA's test access port and flash, served on loopback by the Xilinx Virtual Cable protocol."""

import socket
import socketserver
import struct

VU9P = 0x14B31093
USER1, CFG_IN = 0b000010_100100_100100, 0b000101_100100_100100
JPROGRAM, JSTART = 0b001011_001011_001011, 0b001100_001100_001100
IR_BITS, IR_CAPTURE = 18, 0b110101_110101_110101  # DONE and INIT_B of each die are high.
PROGRAM, READ, STATUS, WRITE_ENABLE, READ_ID = 0x02, 0x03, 0x05, 0x06, 0x9F
ERASE_BYTES = {0x20: 4 << 10, 0xD8: 64 << 10}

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


class Flash:
    """The start of an MT25QU01G that holds zeros, one bit at a time."""

    def __init__(self):
        self.content, self.bytes_read = bytearray(128 << 10), 0
        self._bits, self._enabled, self._out = "", False, 0

    def clock(self, mosi):
        miso, self._out = self._out >> 7 & 1, self._out << 1
        self._bits += str(mosi)
        if len(self._bits) % 8 == 0:
            self._out = self._answer(*self._command())
        return miso

    def deselect(self):
        opcode, address, sent = self._command()
        if opcode == PROGRAM and self._enabled:
            for at, byte in enumerate(sent[4:], address):
                self.content[at] &= byte
        elif (size := ERASE_BYTES.get(opcode)) and self._enabled:
            self.content[address : address + size] = b"\xff" * size
        if opcode != STATUS:
            self._enabled = opcode == WRITE_ENABLE
        self._bits = ""

    def _command(self):
        sent = bytes(int(self._bits[at : at + 8], 2) for at in range(0, len(self._bits) - 7, 8))
        return sent[0] if sent else None, int.from_bytes(sent[1:4], "big"), sent

    def _answer(self, opcode, address, sent):
        if opcode == READ_ID:
            return bytes.fromhex("20bb2110").ljust(len(sent), b"\0")[len(sent) - 1]
        if opcode == READ and len(sent) >= 4:
            self.bytes_read += 1
            return self.content[address + len(sent) - 4]
        return self._enabled << 1 if opcode == STATUS else 0


class Fpga(socketserver.TCPServer):
    """`configuration` collects the bits that are shifted in under CFG_IN.

    USER1 leads to the flash, one bit late, as in openFPGALoader's spiOverJtag design.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Cable)
        self.idcode, self.configuration = VU9P, ""
        self.flash, self.last_started = Flash(), None
        self._state, self._instruction, self._shifter = "reset", None, 0

    def clock(self, tms, tdi):
        state, tdo = self._state, self._shifter & 1
        if state == "reset":
            self._instruction = None
        elif self._instruction == USER1 and state == "shift DR":
            self._shifter = self.flash.clock(tdi)
        elif self._instruction == USER1 and state == "exit1 DR":
            self.flash.deselect()
        elif state.startswith("capture"):
            self._shifter = IR_CAPTURE if state.endswith("IR") else self.idcode
        elif state.startswith("shift"):
            self._shifter = (
                self._shifter >> 1 | tdi << (IR_BITS if state.endswith("IR") else 32) - 1
            )
            if state == "shift DR" and self._instruction == CFG_IN:
                self.configuration += str(tdi)
        elif state == "update IR":
            self._instruction = self._shifter
            starts = {JPROGRAM: "from the flash", JSTART: "over JTAG"}
            self.last_started = starts.get(self._instruction, self.last_started)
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
