"""A host's reliable-connection queue pair, which refuses all that the specification forbids.

PSNs count from each direction's first, so they never wrap here.
"""

from roce_packets import (
    CNP_BODY,
    IETH,
    PSNS,
    RETH,
    RNR_DELAY_US,
    RNR_TIMER_BITS,
    Op,
    Packet,
    Syndrome,
    aeth,
    split,
)

TIMEOUT_US = 200
SENDS = (Op.SEND_ONLY, Op.SEND_ONLY_WITH_INVALIDATE)


class _Half:
    def __init__(self, first_psn, mtu, transmit):
        self.first_psn, self.mtu, self.transmit = first_psn, mtu, transmit

    def psn(self, index):
        return (self.first_psn + index) % PSNS

    def index(self, psn):
        return (psn - self.first_psn + PSNS // 2) % PSNS - PSNS // 2


class Requester(_Half):
    """Sends messages, and goes back after a NAK or a time-out."""

    def __init__(self, *args):
        super().__init__(*args)
        self.packets = []
        self.acknowledged = 0
        self.fatal_nak = None
        self._waited_us = 0
        self._rnr_delay_us = None

    @property
    def done(self):
        return self.acknowledged == len(self.packets)

    def send(self, message):
        for opcode, payload in split("SEND", message, self.mtu):
            self.send_packet(opcode, payload)

    def send_packet(self, opcode, body):
        ends = opcode not in (Op.SEND_FIRST, Op.SEND_MIDDLE)
        self.packets.append(Packet(opcode, self.psn(len(self.packets)), body, ends))
        if self._rnr_delay_us is None:
            self.transmit(self.packets[-1])

    def audit(self, packet):
        """Check an acknowledgement as it leaves the bridge."""
        taken = self._taken(packet)
        assert len(packet.body) == len(aeth(0, 0)) and not packet.ackreq, packet
        assert self.index(packet.psn) < len(self.packets), f"{packet} answers nothing that was sent"
        assert taken >= self.acknowledged, f"{packet} takes back an acknowledgement"
        messages = sum(sent.ackreq for sent in self.packets[:taken])
        assert packet.msn == messages, f"{packet} follows {messages} messages"

    def receive(self, packet):
        taken = self._taken(packet)
        if taken < self.acknowledged:
            return
        if taken > self.acknowledged:
            self.acknowledged, self._waited_us = taken, 0
        if packet.kind == "RNR_NAK":
            self._rnr_delay_us, self._waited_us = RNR_DELAY_US[packet.syndrome & RNR_TIMER_BITS], 0
        elif packet.kind == "SEQUENCE_NAK":
            self.go_back()
        elif packet.kind != "ACK":
            self.fatal_nak = packet

    def pass_time(self, us):
        self._waited_us = 0 if self.done else self._waited_us + us
        if self._waited_us >= (self._rnr_delay_us or TIMEOUT_US) and not self.fatal_nak:
            self.go_back()

    def go_back(self):
        self._rnr_delay_us, self._waited_us = None, 0
        for packet in self.packets[self.acknowledged :]:
            self.transmit(packet)

    def _taken(self, packet):
        return self.index(packet.psn) + (packet.kind == "ACK")


class Responder(_Half):
    """Executes the bridge's requests on `memory`, which has read, write and receive methods."""

    def __init__(self, *args, memory, read_depth):
        super().__init__(*args)
        self.acknowledges = True  # While false, only acknowledge() does.
        self.refusals = 0  # How many more Sends get an RNR NAK.
        self.rnr_timer = 1
        self.expected = 0
        self.most_reads = 0
        self._memory, self._read_depth = memory, read_depth
        self._msn = 0
        self._nak_sent = False
        self._writing = None  # The address, key and length that remain.
        self._first_sent = []  # For each PSN, the packet that may be sent with it.
        self._open_reads = set()  # The PSN of each one's last response.

    def audit(self, packet):
        """Check a request as it leaves the bridge."""
        index = self.index(packet.psn)
        assert 0 <= index <= len(self._first_sent), f"{packet} skips a PSN"
        assert packet.ackreq or packet.opcode not in SENDS, f"{packet} asks for no ACK"
        if index < len(self._first_sent):
            assert (packet.opcode, packet.body) == self._first_sent[index], f"{packet} has changed"
        elif packet.opcode == Op.READ_REQUEST:
            address, key, length = RETH.unpack(packet.body)
            for at in range(0, length, self.mtu):
                self._first_sent.append((packet.opcode, RETH.pack(address + at, key, length - at)))
            self._open_reads.add(self.psn(len(self._first_sent) - 1))
            self.most_reads = max(self.most_reads, len(self._open_reads))
            assert self.most_reads <= self._read_depth, f"{packet} exceeds the Read depth"
        else:
            self._first_sent.append((packet.opcode, packet.body))

    def note_delivery(self, packet):
        """Learn that a packet of ours has reached the bridge."""
        if packet.opcode in (Op.READ_RESPONSE_LAST, Op.READ_RESPONSE_ONLY):
            self._open_reads.discard(packet.psn)

    def receive(self, packet):
        index = self.index(packet.psn)
        if index == self.expected:
            self._nak_sent = False
            self._execute(packet)
        elif index > self.expected:
            if not self._nak_sent:
                self.nak(Syndrome.SEQUENCE_NAK)
        elif packet.opcode == Op.READ_REQUEST:
            self._answer_read(packet)
        elif packet.ackreq and self.acknowledges:
            self.acknowledge()

    def acknowledge(self, index=None):
        psn = self.psn(self.expected - 1 if index is None else index)
        self.transmit(Packet(Op.ACKNOWLEDGE, psn, aeth(Syndrome.ACK, self._msn)))

    def nak(self, syndrome):
        self._nak_sent = True
        self.transmit(Packet(Op.ACKNOWLEDGE, self.psn(self.expected), aeth(syndrome, self._msn)))

    def _execute(self, packet):
        continues = packet.opcode in (Op.WRITE_MIDDLE, Op.WRITE_LAST)
        assert continues == bool(self._writing), f"{packet} is out of order"
        if packet.opcode == Op.READ_REQUEST:
            self._msn += 1
            self.expected += self._answer_read(packet)
            return
        if packet.opcode not in SENDS:
            self._write(packet)
        elif self.refusals:
            self.refusals -= 1
            self.nak(Syndrome.RNR_NAK + self.rnr_timer)
            return
        elif packet.opcode == Op.SEND_ONLY:
            self._memory.receive(packet.body, None)
        else:
            self._memory.receive(packet.body[IETH.size :], *IETH.unpack_from(packet.body))
        self.expected += 1
        self._msn += not self._writing
        if packet.ackreq and self.acknowledges:
            self.acknowledge()

    def _write(self, packet):
        payload = packet.body
        if packet.opcode in (Op.WRITE_FIRST, Op.WRITE_ONLY):
            self._writing, payload = RETH.unpack_from(payload), payload[RETH.size :]
        assert self._writing, f"{packet} is no request that a target sends"
        address, key, length = self._writing
        ends = packet.opcode in (Op.WRITE_LAST, Op.WRITE_ONLY)
        assert ends == (length <= self.mtu), f"{packet} has the wrong opcode for {length} bytes"
        assert len(payload) == min(length, self.mtu), f"{packet} has the wrong size"
        self._memory.write(address, key, payload)
        self._writing = None if ends else (address + self.mtu, key, length - self.mtu)

    def _answer_read(self, request):
        responses = split("READ_RESPONSE", self._memory.read(*RETH.unpack(request.body)), self.mtu)
        for count, (opcode, payload) in enumerate(responses):
            header = b"" if opcode == Op.READ_RESPONSE_MIDDLE else aeth(Syndrome.ACK, self._msn)
            self.transmit(Packet(opcode, (request.psn + count) % PSNS, header + payload))
        return len(responses)


class Wire:
    """One direction of a queue pair's link. `fault` maps each packet to those that arrive."""

    def __init__(self, deliver):
        self.log = []
        self.fault = None
        self._deliver = deliver

    def carry(self, packet):
        self.log.append(packet)
        for arriving in self.fault(packet) if self.fault else [packet]:
            self._deliver(arriving)

    def take(self, *kinds):
        """Return the packets, or those of these kinds, that were sent since the last call."""
        packets, self.log = self.log, []
        return [packet for packet in packets if not kinds or packet.kind in kinds]

    def lose(self, *kinds):
        """From now on lose every packet, or those of these kinds."""
        self.fault = lambda packet: [packet] if kinds and packet.kind not in kinds else []

    def once(self, action, kind, skip=0):
        """Drop, duplicate or reorder one packet of this kind. `fault` is None again afterwards."""

        def overtaken(late):
            def fault(packet):
                self.fault = None
                return [packet, late]

            return fault

        def fault(packet):
            nonlocal skip
            skip -= packet.kind == kind
            if skip >= 0:
                return [packet]
            self.fault = overtaken(packet) if action == "reorder" else None
            return {"drop": [], "reorder": [], "duplicate": [packet, packet]}[action]

        self.fault = fault


class QueuePair:
    def __init__(self, inject, memory, *, mtu, host_psn, bridge_psn, read_depth):
        self.to_bridge, self.from_bridge = Wire(self._deliver), Wire(self._receive)
        self.requester = Requester(host_psn, mtu, self.to_bridge.carry)
        self.responder = Responder(
            bridge_psn, mtu, self.to_bridge.carry, memory=memory, read_depth=read_depth
        )
        self._inject = inject

    def take_from_bridge(self, packet):
        """Audit a packet before the wire can spoil it, so that no fault excuses the bridge."""
        if packet.opcode == Op.CNP:
            assert packet == Packet(Op.CNP, 0, CNP_BODY)
        else:
            self._half_for(packet).audit(packet)
        self.from_bridge.carry(packet)

    def _half_for(self, packet):
        return self.requester if packet.opcode == Op.ACKNOWLEDGE else self.responder

    def _receive(self, packet):
        if packet.opcode != Op.CNP:
            self._half_for(packet).receive(packet)

    def _deliver(self, packet):
        self.responder.note_delivery(packet)
        self._inject(packet)
