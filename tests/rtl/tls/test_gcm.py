"""The AES-GCM engine against `cryptography` and published vectors, and its cycle counts."""

import os
import random
from dataclasses import dataclass

import cocotb
import pytest
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from cocotb_runner import run
from streams import CLOCK_PERIOD_NS, Sink, Source, settle, start
from sv_types import package

JOB = package("gcm_pkg").job_t
BUILD_OF = {1: "tls", 4: "tls-4"}
LANES = int(os.environ.get("LANES", "1"))
DECRYPTS = os.environ.get("DECRYPTS") == "1"
ROW = 64
LONGEST = 16385


@pytest.mark.parametrize(
    ("lanes", "decrypts"),
    [
        (1, 0),
        pytest.param(4, 1, marks=pytest.mark.soak),
        pytest.param(1, 1, marks=pytest.mark.soak),
        pytest.param(4, 0, marks=pytest.mark.soak),
    ],
)
def test_gcm(lanes, decrypts):
    env = {"LANES": str(lanes), "DECRYPTS": str(decrypts)}
    run("gcm", __file__, {"Decrypts": f"1'b{decrypts}"}, build=BUILD_OF[lanes], env=env)


def little(data):
    return int.from_bytes(data, "little")


def element(block):
    """Return a block as a polynomial, whose bit i is the coefficient of x^i."""
    return int(f"{int.from_bytes(block):0128b}"[::-1], 2)


def multiply(a, b):
    product = 0
    for i in reversed(range(128)):
        product = product << 1 ^ (product >> 127) * (1 << 128 | 0x87) ^ (b >> i & 1) * a
    return product


@dataclass
class Secret:
    key: bytes
    iv: bytes

    @classmethod
    def random(cls, size=None):
        return cls(random.randbytes(size or random.choice((16, 32))), random.randbytes(12))

    @property
    def h(self):
        return Cipher(algorithms.AES(self.key), modes.ECB()).encryptor().update(bytes(16))

    def _above(self, rest, width):
        """Pack the members that secret_t and key_t start with. A short key ends in garbage."""
        key = little(self.key.ljust(32, b"\xa5"))
        return (((len(self.key) == 32) << 256 | key) << 96 | little(self.iv)) << width | rest

    def as_secret_t(self):
        return self._above(little(self.h), 128)

    def as_key_t(self):
        h = power = element(self.h)
        powers = 0
        for i in range(LANES):
            powers |= power << 128 * i
            power = multiply(multiply(power, h), h)
        return self._above(powers, 128 * LANES)

    def seal(self, number, plain):
        nonce = (int.from_bytes(self.iv) ^ number).to_bytes(12)
        header = b"\x17\x03\x03" + (len(plain) + 16).to_bytes(2)
        sealed = AESGCM(self.key).encrypt(nonce, plain, header)
        return sealed[:-16], sealed[-16:]


def rows_of(text):
    return [little(text[at : at + ROW]) for at in range(0, len(text), ROW)]


def now():
    return round(get_sim_time("ns") / CLOCK_PERIOD_NS)


class Bench:
    def __init__(self, dut):
        self.dut = dut
        self.loads = Source(dut, "load", data=dut.load_key_i)
        self.jobs = Source(dut, "job", JOB)
        self.rows_in = Source(dut, "in")
        self.rows_out = Sink(dut, "out")
        self.tags = Sink(dut, "tag")
        self.secrets = {}
        self.wanted_rows, self.wanted_tags = [], []

    @classmethod
    async def started(cls, dut):
        """Return a bench whose connections 0 and 1023 have AES-128, and 1 and 512 AES-256."""
        bench = cls(dut)
        await start(dut)
        for conn, size in {0: 16, 1023: 16, 1: 32, 512: 32}.items():
            await bench.load(conn, Secret.random(size))
        return bench

    async def load(self, conn, secret):
        await self.jobs.drain()
        self.secrets[conn] = secret
        self.dut.load_conn_i.value = conn
        self.loads.send(secret.as_key_t())
        await self.loads.drain()

    def submit(self, conn, number, plain, cipher, tag, span=None):
        """Queue a job and note what it must give. Return its input, with garbage at the end."""
        given, wanted = (cipher, plain) if DECRYPTS else (plain, cipher)
        first, last = span or (0, (len(plain) - 1) // ROW)
        job = {"conn": conn, "number": number, "bytes": len(plain), "first": first, "last": last}
        self.jobs.send(job | {"hashed": tag is not None})
        self.wanted_rows += rows_of(wanted)[first : last + 1]
        self.wanted_tags += [] if tag is None else [little(tag)]
        return rows_of(given + random.randbytes(-len(given) % ROW))[first : last + 1]

    def random_job(self, size, partial=False, conn=None):
        conn = random.choice([*self.secrets]) if conn is None else conn
        number, plain = random.getrandbits(48), random.randbytes(size)
        cipher, tag = self.secrets[conn].seal(number, plain)
        if not partial:
            return self.submit(conn, number, plain, cipher, tag)
        span = sorted(random.choices(range((size - 1) // ROW + 1), k=2))
        return self.submit(conn, number, plain, cipher, None, span)

    async def check(self):
        await settle(self.dut, self.jobs, self.rows_in)
        assert self.rows_out.take() == self.wanted_rows
        assert self.tags.take() == self.wanted_tags
        self.wanted_rows, self.wanted_tags = [], []


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def the_ciphertext_is_that_of_the_gcm_specification(dut):
    """McGrew and Viega's test cases 2, 3 and 15. Their tags are over other additional data."""
    key, iv = "feffe9928665731c6d6a8f9467308308", "cafebabefacedbaddecaf888"
    plain = (
        "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
        "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b391aafd255"
    )
    with_128 = (
        "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
        "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091473f5985"
    )
    with_256 = (
        "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
        "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662898015ad"
    )
    bench = await Bench.started(dut)
    for case in (
        ("00" * 16, "00" * 12, "00" * 16, "0388dace60b6a392f328c2b971b2fe78"),
        (key, iv, plain, with_128),
        (key * 2, iv, plain, with_256),
    ):
        parts = [bytes.fromhex(each) for each in case]
        await bench.load(5, Secret(*parts[:2]))
        bench.rows_in.send(*bench.submit(5, 0, *parts[2:], tag=None))
    await bench.check()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def the_records_are_those_of_rfc_8448(dut):
    """Section 3: the client's application data, and then its alert."""
    key, iv = "17422dda596ed5d9acd890e3c63f5051", "5b78923dee08579033e523d9"
    data = (
        "a23f7054b62c94d0affafe8228ba55cbefacea42f914aa66bcab3f2b9819a8a5b46b"
        "395bd54a9a20441e2b62974e1f5a6292a2977014bd1e3deae63aeebb21694915e4"
    )
    alert = "c9872760655666b74d7ff1153efd6db6d0b0e3"
    bench = await Bench.started(dut)
    await bench.load(5, Secret(bytes.fromhex(key), bytes.fromhex(iv)))
    records = (bytes(range(50)) + b"\x17", data), (b"\x01\x00\x15", alert)
    for number, (plain, record) in enumerate(records):
        sealed = bytes.fromhex(record)
        bench.rows_in.send(*bench.submit(5, number, plain, sealed[:-16], sealed[-16:]))
    await bench.check()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def lengths_near_every_border_work_with_both_key_sizes(dut):
    bench = await Bench.started(dut)
    sizes = [*range(1, 18), *(at + by for at in range(32, 273, 16) for by in (-1, 0, 1))]
    jobs = [(size, conn) for size in sizes for conn in (0, 1)]
    jobs += [(240, 0), (4080, 1), (8192, 0), (LONGEST - 1, 0), (LONGEST, 1)]
    for size, conn in random.sample(jobs, len(jobs)):
        bench.rows_in.send(*bench.random_job(size, conn=conn))
    await bench.check()


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def stalls_partial_jobs_and_loads_mix(dut):
    bench = await Bench.started(dut)
    for _ in range(12):
        for stream in (bench.jobs, bench.rows_in, bench.rows_out, bench.tags):
            stream.stall = random.choice((0, 0, 0.3, 0.9))
        for _ in range(16):
            if random.random() < 0.2:
                await bench.load(random.choice([*bench.secrets]), Secret.random())
            size = random.randint(1, random.choice((40, 200, 1200)))
            bench.rows_in.send(*bench.random_job(size, partial=random.random() < 0.3))
        await bench.rows_in.drain()
    for row in (63, 64, 255, 256):
        plain = random.randbytes(LONGEST)
        cipher, _ = bench.secrets[1].seal(row, plain)
        bench.rows_in.send(*bench.submit(1, row, plain, cipher, None, (row, row)))
    await bench.check()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_load_neither_waits_for_queued_jobs_nor_changes_them(dut):
    bench = await Bench.started(dut)
    rows = []
    for _ in range(12):
        rows += bench.random_job(600, conn=0)
        await bench.load(0, Secret.random())
    bench.rows_in.send(*rows)
    await bench.check()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def rows_pass_while_tags_wait_until_jobs_are_refused(dut):
    bench = await Bench.started(dut)
    bench.tags.stall = 1
    for _ in range(40):
        bench.rows_in.send(*bench.random_job(20))
    await ClockCycles(dut.clk_i, 700)
    assert bench.rows_out.take() == bench.wanted_rows[:32]
    assert not dut.idle_o.value
    del bench.wanted_rows[:32]
    bench.tags.stall = 0
    await bench.check()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def jobs_follow_each_other_closely(dut):
    bench = await Bench.started(dut)
    for size, cycles in {4147: {1: 263, 4: 68}[LANES], 75: 15}.items():
        for _ in range(6):
            bench.rows_in.send(*bench.random_job(size))
        times = []
        for tag in bench.wanted_tags:
            assert await bench.tags.recv() == tag
            times.append(now())
        assert times[-1] - times[1] == 4 * cycles
        bench.wanted_tags = []
        await bench.check()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_row_and_its_tag_come_soon(dut):
    bench = await Bench.started(dut)
    rows = bench.random_job(ROW)
    await bench.jobs.drain()
    accepted = now()
    bench.rows_in.send(*rows)
    await bench.rows_in.drain()
    taken = now()
    assert await bench.rows_out.recv() == bench.wanted_rows[0]
    given = now()
    assert await bench.tags.recv() == bench.wanted_tags[0]
    assert (taken - accepted, given - taken, now() - taken) == ({1: 27, 4: 24}[LANES], 3, 8)
