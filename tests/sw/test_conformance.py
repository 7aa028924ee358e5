"""What NVMe 1.4 and NVMe over Fabrics 1.1 demand of the admin side, by the fields' offsets."""

import re
import struct
from pathlib import Path

import pytest

from fakes import MIB, NQN, mapped, with_port
from nvbridge.base.timing import BOARD
from nvbridge.config import ana
from nvbridge.hw.meter import Counts
from nvbridge.journal.records import AtomicSizes
from nvbridge.ssd import identity
from nvbridge.ssd.quirks import Quirk
from support import nvme
from test_controllers import Bench, Link

ARBITRATION, POWER, TEMPERATURE, ERROR_RECOVERY, ATOMICITY, EVENTS = 1, 2, 4, 5, 0x0A, 0x0B
HOST_ID, SMART, CHANGED = 0x81, 0x02, 0x04
ATOMIC = 0b10  # In NSFEAT, where 0x10 is for the preferred sizes.
UNDER, ALL_SENSORS = 1 << 20, 0xF << 16
PORT = with_port(ips=["192.0.2.1/24"])
ROOT = Path(__file__).parents[2]


@pytest.fixture
def bench():
    return Bench()


def serve(bench, config):
    bench.apply(config)
    bench.clock.run(1000)


def get(admin, *feature, **where):
    return admin.ok(nvme.get_feature(*feature, **where)).result


def test_the_properties(bench):
    admin = Link(bench)
    admin.ok(nvme.connect(NQN))
    offsets = nvme.CAP, nvme.VS, nvme.CC, nvme.CSTS
    cap = 1 << 37 | 60 << 24 | 1 << 16 | 127  # The NVM command set, TO, CQR and MQES.
    assert [admin.ok(nvme.property_get(at)).result for at in offsets] == [cap, 0x10400, 0, 0]
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
    assert [admin.ok(nvme.property_get(at)).result for at in offsets[2:]] == [nvme.CC_ENABLE, 1]
    narrow_cap = nvme.Request(nvme.FABRICS, 0x04, (0, nvme.CAP))
    for request in narrow_cap, nvme.property_get(0x24), nvme.property_set(nvme.VS, 0):
        assert admin.run(request).status == nvme.INVALID_FIELD
    admin.ok(nvme.property_set(nvme.CC, 0))
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE | 1 << 7))  # A page size that CAP lacks.
    assert admin.ok(nvme.property_get(nvme.CSTS)).result == 0b10


def test_identify_controller(bench):
    data = (admin := bench.controller()).ok(nvme.identify(1)).data
    serial = bench.associations.config.subsystems[0].serial
    assert data[4:64] == f"{serial:20}{'nvmeof-bridge':40}".encode()
    assert re.fullmatch(rb"[!-~]+ *", data[64:72])
    assert data[:4] + data[72:76] == bytes(8)  # VID, SSVID, RAB and IEEE.
    assert struct.unpack_from("<HI8xII", data, 78) == (
        admin.cntlid,
        0x10400,
        0x900,
        1,
    )  # To CTRATT.
    assert data[111] == 1
    assert struct.unpack_from("<H8B2H", data, 256) == (
        0,
        3,
        3,
        3,
        6,
        0,
        0,
        0,
        0,
        343,
        358,
    )  # OACS on.
    assert struct.unpack_from("<H", data, 320) == (10,)  # KAS.
    assert struct.unpack_from("<BBHI", data, 512) == (0x66, 0x44, 128, 1024)  # SQES to NN.
    assert struct.unpack_from("<BBHH2xH6xI", data, 524) == (0, 7, 0, 0, 0, 4)  # FNA to MNAN.
    assert data[768:1024] == NQN.encode().ljust(256, b"\0")
    assert data[2048:2080] == bytes(32)


def test_identify_of_discovery_and_what_it_lacks(bench):
    data = (admin := bench.controller(nvme.DISCOVERY)).ok(nvme.identify(1)).data
    assert (data[111], data[261], struct.unpack_from("<I", data, 92)) == (2, 4, (1 << 31,))
    assert data[768:1024].rstrip(b"\0").decode() == nvme.DISCOVERY
    for request in nvme.identify(0, 1), nvme.get_feature(ARBITRATION), nvme.set_queue_count(1):
        assert admin.run(request).status == nvme.INVALID_FIELD
    assert admin.run(nvme.get_log(SMART, 512)).status == nvme.INVALID_LOG_PAGE


def test_identify_namespaces(bench):
    admin, volume = bench.controller(), bench.associations.config.volumes[0]
    data = admin.ok(nvme.identify(0, 1)).data
    assert struct.unpack_from("<3Q8B", data) == (*[131072] * 3, 0, 0, 0, 0, 0, 0, 1, 0xFF)
    assert (data[104:120].hex(), data[128:132]) == (volume.nguid, bytes([0, 0, 9, 0]))
    descriptors = b"\2\x10\0\0" + bytes.fromhex(volume.nguid) + b"\3\x10\0\0" + volume.uuid.bytes
    assert admin.ok(nvme.identify(3, 1)).data == descriptors.ljust(4096, b"\0")
    assert [nvme.namespace_ids(admin.ok(nvme.identify(2, n)).data) for n in (0, 1)] == [[1], []]
    assert admin.ok(nvme.identify(0, 2)).data == bytes(4096)
    for cns, nsid in (0, 0), (0, 1025), (0, nvme.ALL_NAMESPACES), (2, 0xFFFF_FFFE), (3, 2):
        assert admin.run(nvme.identify(cns, nsid)).status == nvme.INVALID_NAMESPACE
    assert admin.run(nvme.identify(0x10)).status == nvme.INVALID_FIELD


def test_the_error_firmware_and_effects_logs(bench):
    admin = bench.controller()
    assert admin.ok(nvme.get_log(1, 64)).data == bytes(64)
    firmware = admin.ok(nvme.get_log(3, 512)).data
    assert (firmware[0], firmware[8:16]) == (1, admin.ok(nvme.identify(1)).data[64:72])
    effects = struct.unpack_from("<512I", admin.ok(nvme.get_log(5, 4096)).data)
    assert [at for at in range(256) if effects[at]] == [2, 6, 8, 9, 0x0A, 0x0C, 0x18]
    assert (effects[256:259], effects[256 + nvme.COMPARE]) == ((1, 3, 1), 0)
    assert admin.run(nvme.get_log(6, 512)).status == nvme.INVALID_LOG_PAGE


@pytest.mark.parametrize(("count", "listed"), [(1024, [*range(1, 1025)]), (1025, [0xFFFF_FFFF])])
def test_the_list_of_changed_namespaces_overflows_and_is_emptied(bench, count, listed):
    admin = bench.controller()
    (controller,) = bench.associations.controllers.values()
    controller.changed_nsids = set(range(1, count + 1))
    for rae, nsids in (True, listed), (False, listed), (False, []):
        assert nvme.namespace_ids(admin.ok(nvme.get_log(CHANGED, 4096, rae=rae)).data) == nsids


@pytest.mark.parametrize(
    ("fid", "default", "value", "kept"),
    [
        (ARBITRATION, 7, 0x030201FA, 0x03020102),
        (POWER, 0, 0x40, 0x40),
        (TEMPERATURE, 343, ALL_SENSORS | 350, 350),
        (ERROR_RECOVERY, 0, 70, 70),
        (ATOMICITY, 0, 3, 1),
    ],
)
def test_a_feature_is_one_controllers_own_until_a_reset(bench, fid, default, value, kept):
    admin, other = bench.controller(), bench.controller()
    admin.ok(nvme.set_feature(fid, value))
    assert (get(admin, fid), get(other, fid)) == (kept, default)
    for cc in 0, nvme.CC_ENABLE:
        admin.ok(nvme.property_set(nvme.CC, cc))
    assert get(admin, fid) == default


def test_a_value_that_identify_does_not_offer_is_refused(bench):
    admin = bench.controller()
    for request in (
        *(nvme.set_feature(POWER, 1), nvme.set_feature(ERROR_RECOVERY, 1 << 16)),
        *(nvme.set_feature(TEMPERATURE, 1 << 16), nvme.set_feature(TEMPERATURE, 2 << 20)),
        *(nvme.get_feature(TEMPERATURE, ALL_SENSORS), nvme.get_feature(1 << 8 | ARBITRATION)),
    ):
        assert admin.run(request).status == nvme.INVALID_FIELD


def test_error_recovery_is_a_namespaces_and_needs_a_path_to_it(bench):
    serve(bench, config := mapped(mapped(PORT, size=MIB), offset=MIB))
    admin = bench.controller()
    admin.ok(nvme.set_feature(ERROR_RECOVERY, 5, nvme.ALL_NAMESPACES))
    admin.ok(nvme.set_feature(ERROR_RECOVERY, 9, nsid=2))
    assert [get(admin, ERROR_RECOVERY, nsid=nsid) for nsid in (1, 2)] == [5, 9]
    assert admin.run(nvme.get_feature(ERROR_RECOVERY, nsid=3)).status == nvme.INVALID_NAMESPACE
    bench.apply(ana.set_drained(config, ana.PortName(port=0), True))
    for fid in ERROR_RECOVERY, 0x82, 0x83:
        for request in nvme.get_feature(fid, nsid=1), nvme.set_feature(fid, 0, nsid=1):
            assert admin.run(request).status_field == nvme.ANA_INACCESSIBLE


def test_the_host_identifier_is_that_of_connect(bench):
    admin = bench.controller()
    assert admin.ok(nvme.get_feature(HOST_ID, 1, length=16)).data == nvme.host_id(nvme.HOST)
    assert admin.run(nvme.get_feature(HOST_ID, 0, length=8)).status == nvme.INVALID_FIELD
    setting = nvme.set_feature(HOST_ID, 1)._replace(data=bytes(16))
    assert admin.run(setting).status == nvme.SEQUENCE_ERROR


def test_data_units_are_thousands_of_sectors_rounded_up(bench):
    counts = {"read": Counts(7, 1_024_000), "write": Counts(9, 1_024_512)}
    bench.tables.meter.read.return_value = counts
    log = bench.controller().ok(nvme.get_log(SMART, 512)).data
    assert struct.unpack_from("<32xQ8xQ8xQ8xQ", log) == (2, 3, 7, 9)


@pytest.mark.parametrize(("threshold", "safe"), [(310, 311), (UNDER | 310, UNDER | 309)])
def test_a_temperature_at_a_threshold_warns_the_host_that_set_it(bench, threshold, safe):
    def warning(controller):
        return controller.ok(nvme.get_log(SMART, 512)).data[0]

    bench.drive.health.composite_temperature, bench.drive.hot_kelvins = 310, (340, 350)
    admin, other = bench.controller(), bench.controller()
    assert struct.unpack_from("<HH", admin.ok(nvme.identify(1)).data, 266) == (340, 350)
    admin.ok(nvme.set_feature(EVENTS, 0b10))
    for _ in range(2):
        admin.ok(nvme.set_feature(TEMPERATURE, safe))
        assert (warning(admin), get(admin, TEMPERATURE, safe & UNDER)) == (0, safe)
        admin.ok(nvme.set_feature(TEMPERATURE, threshold))
        assert admin.ok(nvme.Request(nvme.ASYNC_EVENT)).result == 0x020101
        assert (warning(admin), warning(other)) == (0b10, 0)


@pytest.mark.parametrize(
    ("health", "event"),
    [
        ({"composite_temperature": 343}, 1),
        ({"critical_warning": 1}, 2),
        ({"critical_warning": 8}, 0),
    ],
)
def test_an_ssd_that_gets_worse_raises_one_event(bench, health, event):
    admin, deaf = bench.controller(), bench.controller()
    admin.ok(nvme.set_feature(EVENTS, 0xFF))
    for each in admin, admin, deaf:
        each.run(nvme.Request(nvme.ASYNC_EVENT))
    bench.clock.run(2 * BOARD.watch_us)
    bench.drive.health = type(bench.drive.health)(**health)
    for _ in range(2):
        bench.clock.run(2 * BOARD.watch_us)
        admin.ok(nvme.get_log(SMART, 512))
    ((conn, _, reply),) = (call.args for call in bench.mailbox.answer.call_args_list)
    assert (conn, reply.result) == (admin.conn, 0x020001 | event << 8)


@pytest.mark.parametrize(
    ("first", "ssd", "shown"),
    [
        # NSFEAT; NAWUN, NAWUPF, NABSN, NABO and NABSPF; NPWG, NPWA, NPDG, NPDA and NOWS.
        (0, (0, 9, 9, 9, 0, 9, 7, 7, 7, 7, 7), (ATOMIC, 15, 1, *[0] * 8)),
        (8, (0x12, 0, 7, 0, 0, 0, 7, 7, 31, 31, 1023), (0x12, 15, 7, 0, 0, 0, 7, 7, 0, 0, 63)),
        (32, (0x10, *[0] * 5, 23, 7, 31, 31, 95), (0x12, 15, 1, 0, 0, 0, 23, 7, 31, 31, 47)),
        (1, (0x12, 0xFFFF, 127, 0, 0, 0, *[7] * 5), (ATOMIC, 63, 63, *[0] * 8)),
        (0, (0x10, *[0] * 5, *[127] * 5), (ATOMIC, 15, 1, *[0] * 8)),
        (64, (ATOMIC, 31, 7, 31, 0, 7, *[0] * 5), (ATOMIC, 31, 7, 31, 0, 7, *[0] * 5)),
        (8, (ATOMIC, 31, 31, 31, 4, 31, *[0] * 5), (ATOMIC, 31, 31, 31, 28, 31, *[0] * 5)),
        (8, (ATOMIC, 31, 7, 31, 0, 7, *[0] * 5), (0,) * 11),
    ],
)
def test_write_sizes_hold_for_the_slice_and_for_one_transfer(bench, first, ssd, shown):
    """The SSD's controller has units of 16 and 2 blocks, and a transfer has 64."""

    def reader(data):
        return lambda length, offset: data.ljust(4096, b"\0")[offset:][:length]

    layout, quirks = struct.Struct("<24xB9xHH2x3H18x5H"), Quirk(0)
    atomic = identity.read_controller(reader(struct.pack("<526xHH", 15, 1)), quirks).atomic
    assert atomic == AtomicSizes(normal=16, power_fail=2)
    facts = identity.read_namespace(reader(layout.pack(*ssd)), quirks, atomic)
    bench.drive.atomic, bench.drive.preferred = facts.atomic, facts.preferred
    serve(bench, mapped(PORT, offset=first * 512, size=MIB))
    assert layout.unpack_from(bench.controller().ok(nvme.identify(0, 1)).data) == shown


def test_every_test_that_the_table_names_exists():
    named = re.findall(
        r"`(\w+/\w+\.py)::(\w+)`", (ROOT / "docs/reference/conformance.md").read_text()
    )
    assert len(named) > 40
    for file, name in named:
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(), name
