"""The pools against a byte-level model, with all ports busy at once."""

import random
from collections import deque

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from chunks import word_sum
from cocotb_runner import run
from streams import Monitor, Source, settle, start
from sv_types import package

bridge, buffer, page = package("bridge_pkg"), package("buffer_pkg"), package("page_pkg")
ROWS_PER_PAGE = bridge.PageBytes // bridge.BeatBytes
WHOLE_ROW = (1 << bridge.BeatBytes) - 1


def bits_of(mask):
    return sum(0xFF << 8 * lane for lane in range(bridge.BeatBytes) if mask >> lane & 1)


async def allocate_to_net(dut, tag, pages):
    """The request is a pulse, but its fields must hold until it is done."""
    for valid in (1, 0):
        allocate = {"valid": valid, "tag": tag, "pages": pages}
        dut.target_req_i.value = page.buffer_req_t.pack(to_net={"allocate": allocate})
        await RisingEdge(dut.clk_i)
    await settle(dut)


class Pool:
    """Plays the target and the data path for one pool, a cycle at a time."""

    def __init__(self, dut, name):
        self.name = name
        self.port = lambda suffix: getattr(dut, f"{name}_{suffix}")
        self.port("write_valid_i").value = self.port("read_valid_i").value = 0
        self.request = {"allocate": {}, "free": {}, "access": {}}
        self.free_pages = self.least_free = bridge.PagesPerPool
        self.free_tags = deque(random.sample(range(bridge.Tags), 200))
        self.pages, self.rows = {}, {}  # By tag; rows holds those that have been written.
        self.allocating = self.accessing = None
        self.last_use, self.due = {}, {}
        self.lag = buffer.WriteLag if name == "to_net" else 0
        self.written_at = {}
        self.reads = self.side_reads = self.allocated_pages = 0

    def observe(self, cycle, response):
        data = int(self.port("data_o").value) if self.port("data_valid_o").value else None
        assert data == self.due.pop(cycle, None)
        if response.allocated:
            tag, self.pages[tag] = self.allocating
            self.rows[tag], self.last_use[tag], self.allocating = {}, cycle, None
        if response.accessed:
            tag, _, expected = self.accessing
            assert expected in (None, response.rdata)
            self.side_reads += expected is not None
            self.last_use[tag], self.accessing = cycle, None

    def drive(self, cycle, load):
        for part in self.request.values():
            part["valid"] = 0
        self._manage(cycle)
        read = self._pick(cycle, written=True) if random.random() < load else None
        write = self._pick(cycle, written=False) if random.random() < load else None
        self.port("read_valid_i").value = read is not None
        if read:
            self.port("read_i").value = buffer.buffer_addr_t.pack(tag=read[0], row=read[1])
            self.due[cycle + 1 + buffer.ReadLatency] = self.rows[read[0]][read[1]]
            self.reads += 1
        # The data path never writes a row that it is reading.
        if write and write[1] in self.rows[write[0]] and self.due:
            write = None if self.rows[write[0]][write[1]] in self.due.values() else write
        self.port("write_valid_i").value = write is not None
        if write:
            self._write(*write)
            self.written_at[write] = cycle
        if not self.accessing and (place := self._pick(cycle, written=True)):
            self._access(*place)

    def _manage(self, cycle):
        pages = min(random.choice([1, 1, 2, 7, 32, 32]), self.free_pages)
        if not self.allocating and pages and self.free_tags:
            self.allocating = (self.free_tags.pop(), pages)
            self.request["allocate"] = {"valid": 1, "tag": self.allocating[0], "pages": pages}
            self.free_pages -= pages
            self.allocated_pages += pages
            self.least_free = min(self.least_free, self.free_pages)
        elif self.pages and random.random() < (0.3 if self.free_pages < 8 else 0.02):
            tag = random.choice(list(self.pages))
            in_use = self.accessing and self.accessing[0] == tag
            if not in_use and self.last_use[tag] + buffer.ReadLatency < cycle:
                self.request["free"] = {"valid": 1, "tag": tag}
                self.free_pages += self.pages.pop(tag)
                self.free_tags.append(tag)

    def _pick(self, cycle, written):
        if not self.pages:
            return None
        tag = random.choice(list(self.pages))
        if not written:
            row = random.randrange(self.pages[tag]) * ROWS_PER_PAGE + random.choice([0, 37, 63])
        elif self.rows[tag]:
            row = random.choice(list(self.rows[tag]))
        else:
            return None
        if self.accessing and self.accessing[:2] == (tag, row):
            return None
        if written and cycle <= self.written_at.get((tag, row), -1) + self.lag:
            return None
        self.last_use[tag] = cycle
        return tag, row

    def _write(self, tag, row):
        mask = random.getrandbits(bridge.BeatBytes) if row in self.rows[tag] else WHOLE_ROW
        data, bits = random.getrandbits(8 * bridge.BeatBytes), bits_of(mask)
        self.rows[tag][row] = self.rows[tag].get(row, 0) & ~bits | data & bits
        self.port("write_i").value = buffer.buffer_write_t.pack(
            addr={"tag": tag, "row": row}, mask=mask, data=data
        )

    def _access(self, tag, row):
        word, wdata = random.randrange(bridge.BeatBytes // 4), random.getrandbits(32)
        old = self.rows[tag][row] >> 32 * word & 0xFFFFFFFF
        write = random.random() < 0.5 and self.rows[tag][row] not in self.due.values()
        if write:
            self.rows[tag][row] ^= (old ^ wdata) << 32 * word
        self.accessing = (tag, row, None if write else old)
        addr = row * bridge.BeatBytes // 4 + word
        self.request["access"] = {
            "valid": 1,
            "write": write,
            "tag": tag,
            "addr": addr,
            "wdata": wdata,
        }


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def pools_keep_every_tags_bytes_apart(dut):
    pools = [Pool(dut, "to_net"), Pool(dut, "to_ssd")]
    dut.target_req_i.value = dut.to_net_new_page_i.value = 0
    await start(dut)
    await settle(dut)
    for cycle in range(6000):
        response = page.buffer_rsp_t.unpack(dut.target_rsp_o.value)
        for pool in pools:
            pool.observe(cycle, response[pool.name])
            pool.drive(cycle, load=[0.3, 0.9, 1.0][cycle // 200 % 3])
        dut.target_req_i.value = page.buffer_req_t.pack({p.name: p.request for p in pools})
        await RisingEdge(dut.clk_i)

    for pool in pools:
        assert pool.least_free == 0
        assert pool.allocated_pages > 2 * bridge.PagesPerPool
        assert pool.reads > 3000
        assert pool.side_reads > 100
        pool.port("write_valid_i").value = pool.port("read_valid_i").value = 0
        for part in pool.request.values():
            part["valid"] = 0
    dut.target_req_i.value = page.buffer_req_t.pack({p.name: p.request for p in pools})
    await RisingEdge(dut.idle_o)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_sum_covers_only_whole_rows_written_in_order(dut):
    writes = Source(dut, "to_net_write", buffer.buffer_write_t)
    reads = Source(dut, "to_net_read", buffer.buffer_addr_t)
    sums = Monitor(dut, "to_net_data", buffer.payload_sum_t, data=dut.to_net_sum_o)
    dut.target_req_i.value = dut.to_ssd_write_valid_i.value = dut.to_ssd_read_valid_i.value = 0
    dut.to_net_new_page_i.value = 0
    await start(dut)
    await settle(dut)
    # By tag: the rows in the order of their writes, and how many of them the sum then covers.
    plans = [
        (range(128), 128),
        ([0], 1),
        ([0, 2, 1, 3], 0),
        ([1, 2], 0),
        ([0, 1, 2, 0, 1], 2),
        ([0, 1, 1], 0),
        ([0, 1, "half"], 0),
    ]
    for tag in range(len(plans)):
        await allocate_to_net(dut, tag, 2)
    waiting, stored = {tag: deque(rows) for tag, (rows, _) in enumerate(plans)}, {}
    while tags := [tag for tag, rows in waiting.items() if rows]:
        tag = random.choice(tags)
        row = waiting[tag].popleft()
        row, mask = (2, WHOLE_ROW >> 32) if row == "half" else (row, WHOLE_ROW)
        stored[tag, row] = random.choice([b"\xff" * 64, random.randbytes(64)])
        data = int.from_bytes(stored[tag, row], "little")
        writes.send(addr={"tag": tag, "row": row}, mask=mask, data=data)
    await writes.drain()
    await ClockCycles(dut.clk_i, buffer.WriteLag)
    for tag, (_, rows) in enumerate(plans):
        reads.send(tag=tag, row=0)
        found = await sums.recv()
        assert found.rows == rows
        if rows:
            assert found.sum % 0xFFFF == word_sum(b"".join(stored[tag, n] for n in range(rows)))


class MappedPool:
    """Writes to the pool to the network as `ssd` does, one row a cycle."""

    def __init__(self, dut):
        self.dut = dut
        self.reads = Source(dut, "to_net_read", buffer.buffer_addr_t)
        self.rows = Monitor(dut, "to_net_data", data=dut.to_net_data_o)
        dut.target_req_i.value = dut.to_net_write_valid_i.value = 0
        dut.to_ssd_write_valid_i.value = dut.to_ssd_read_valid_i.value = 0

    @classmethod
    async def create(cls, dut, tags, pages):
        self = cls(dut)
        await start(dut)
        await settle(dut)
        for tag in range(tags):
            await allocate_to_net(dut, tag, pages)
        return self

    async def command(self, writes):
        """Make (tag, row, mask) writes, check the rows, and return which writes filled one."""
        dut, begun, filled, rows = self.dut, set(), [], {}
        for write in [*writes, *[None] * buffer.FillLatency]:
            dut.to_net_write_valid_i.value = write is not None
            if write:
                tag, row, mask = write
                data, bits = random.getrandbits(8 * bridge.BeatBytes), bits_of(mask)
                rows[tag, row] = rows.get((tag, row), 0) & ~bits | data & bits
                dut.to_net_write_i.value = buffer.buffer_write_t.pack(
                    addr={"tag": tag, "row": row}, mask=mask, data=data
                )
                dut.to_net_new_page_i.value = (tag, row // ROWS_PER_PAGE) not in begun
                begun.add((tag, row // ROWS_PER_PAGE))
            await RisingEdge(dut.clk_i)
            filled.append(bool(dut.to_net_filled_o.value))
        self.reads.send(*({"tag": tag, "row": row} for tag, row in rows))
        assert await self.rows.recv_many(len(rows)) == list(rows.values())
        return filled[buffer.FillLatency :]


def some_lanes():
    first, last = sorted(random.choices([0, 63, *random.sample(range(64), 2)], k=2))
    return random.choice([WHOLE_ROW, *[(2 << last) - (1 << first)] * 5])


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_row_fills_once_and_keeps_nothing_of_an_earlier_command(dut):
    pool = await MappedPool.create(dut, tags=2, pages=2)
    for _ in range(20):
        rows = [(tag, row) for tag in range(2) for row in random.sample(range(128), 2)] + [(0, 5)]
        writes = [(*random.choice(rows), some_lanes()) for _ in range(25)]
        lanes, expected = dict.fromkeys(rows, 0), []
        for tag, row, mask in writes:
            expected.append(lanes[tag, row] != WHOLE_ROW == lanes[tag, row] | mask)
            lanes[tag, row] |= mask
        assert await pool.command(writes) == expected


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def rows_fill_once_and_holes_are_zeros_when_too_many_are_in_part(dut):
    pool = await MappedPool.create(dut, tags=2, pages=32)
    rows = [(tag, row) for tag in range(2) for row in range(7, 2048, ROWS_PER_PAGE)]
    quarters = [0xFFFF << 16 * quarter for quarter in range(4)]
    writes = [(*row, mask) for mask in quarters + quarters[:1] for row in rows]
    filled = await pool.command(writes)
    assert sorted(w[:2] for w, fills in zip(writes, filled, strict=True) if fills) == rows
    await pool.command([(*row, mask) for mask in quarters[:2] * 2 for row in rows])


def test_buffer():
    run("buffer", __file__)
