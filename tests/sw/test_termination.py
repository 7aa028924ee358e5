"""A host's termination request races with the end of its connection."""

from fakes import CONN
from nvbridge.hw.registers.tcp import EventHeadKind as TcpEvent
from nvbridge.net.engine import Fault
from test_network import Bench


def test_a_request_that_is_parsed_after_the_reset_is_still_logged(caplog):
    bench = Bench()
    bench.offloaded()
    bench.engine.events.return_value = iter([(CONN, TcpEvent.RESET)])
    bench.engine.is_parsed.return_value = False
    bench.transport.poll()
    bench.clock.run(100)
    bench.engine.close.assert_called_once()

    request = bytes.fromhex("020018001c000000 0200 00000000") + bytes(10) + b"\x07\x04\x18\x18"
    bench.engine.faults.return_value = iter([Fault(CONN, 0, 0, request.ljust(76, b"\xee"))])
    bench.engine.is_parsed.return_value = True
    bench.clock.run(100_000)
    assert caplog.messages[-1].endswith("request: PDU_SEQUENCE_ERROR, FEI 0x0, header 07041818")
    bench.fabric.detach.assert_called_once_with(CONN)
