"""fio job files, as `bridgectl sim bench` reads them."""

from itertools import product

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge_tools.sim.fio_file import read_job_file
from nvbridge_tools.sim.workload import Dealer, Job, spread

MIB = 1 << 20

SAMPLE = """\
; Reads on two SSDs, and a mix on a third.
[global]
ioengine=libaio
time_based
bs = 16k  # For all.
iodepth=33

[readers]
rw=randread
filename=/dev/nvme0n1:/dev/nvme1n1
numjobs=4

[global]
blocksize=512,512
[mixed]
readwrite=readwrite
rwmixwrite=30
runtime=60
"""


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "job.fio"
    path.write_bytes(text.encode(encoding))
    return read_job_file(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_sections_inherit_and_files_share_their_jobs_depth(tmp_path, encoding):
    job_file = read(tmp_path, SAMPLE.replace("\n", "\r\n"), encoding)
    assert job_file.phases == [
        [
            Job("readers", (0, 1), "randread", 50, 16384, 33, 4),
            Job("mixed", (2,), "rw", 70, 512, 33),
        ]
    ]
    assert (job_file.ignored, job_file.notes) == (["time_based", "runtime"], [])


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(BridgeError, match="is not UTF-8 text"):
        read(tmp_path, SAMPLE, "utf-16")


def test_defaults_includes_and_variables_are_fios(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPTH", "7")
    (tmp_path / "more.fio").write_text("iodepth=${DEPTH}\nfilename=pci-0000\\:01\\:00.0\n")
    job_file = read(tmp_path, "[a]\n[b]\ninclude more.fio\n")
    assert job_file.phases == [
        [Job("a", (0,), "read", 50, 4096, 1), Job("b", (1,), "read", 50, 4096, 7)]
    ]
    assert "taking ioengine=libaio" in job_file.notes[0]


@pytest.mark.parametrize(
    ("text", "ssds"),
    [
        ("[a]\nfilename=x\nfilename=y:z", [[(0, 1, 2)]]),
        ("[global]\nfilename=x\n[a]\n[b]\nfilename=y", [[(0,), (0, 1)]]),
        ("[global2]\nfilename=x\n[a]\n[b]\ndirectory=/mnt", [[(0,), (0,)]]),
        (
            "[a]\nfilename=/d/x\n[b]\nfilename=x\ndirectory=/d/\n[c]\nfilename=x",
            [[(0,), (0,), (1,)]],
        ),
        ("[global]\nname=t\n[a]\n[b]", [[(0,), (1,)]]),
        ("[a]\n[b]\n[a]", [[(0,), (1,), (0,)]]),
        ("[a]\nstonewall\n[b]\n[c]\nwait_for_previous\n[d]\nstonewall=0", [[(0,), (1,)]] * 2),
        ("[global]\nstonewall=1\n[a]\nnumjobs=2\n[b]", [[(0,)], [(0,)]]),
    ],
)
def test_files_become_ssds_and_stonewalls_phases(tmp_path, text, ssds):
    assert [[job.ssds for job in jobs] for jobs in read(tmp_path, text).phases] == ssds


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ("bs=8k,\nrw=read", 8192),
        ("bs=8k,\nrw=write", 4096),
        ("bs=,1M\nrw=write", MIB),
        ("bs=1M\nbs=,8k\nrw=read", MIB),
        ("bs=1M\nbs=8k,\nrw=write", MIB),
    ],
)
def test_a_job_takes_the_block_size_of_its_direction(tmp_path, options, size):
    assert read(tmp_path, f"[a]\n{options}").phases[0][0].bs == size


def test_a_synchronous_engine_has_one_io_outstanding(tmp_path):
    job_file = read(tmp_path, "[a]\nioengine=psync\niodepth=32")
    assert job_file.phases[0][0].iodepth == 1 and "psync keeps one" in job_file.notes[0]


def test_a_file_as_spdks_scripts_write_it_reaches_every_ssd(tmp_path):
    tuning = "thread=1 group_reporting=1 direct=1 percentile_list=50:99 norandommap=1 rate_iops=0"
    tuning += " ioengine=/spdk/build/fio/spdk_bdev spdk_json_conf=bdev.conf cpus_allowed=1,2"
    section = "[filename0] filename=Nvme0n1 filename=Nvme1n1 iodepth=384 offset_increment=50%"
    text = f"[global] {tuning} numjobs=2 {section}".replace(" ", "\n")
    (jobs,) = read(tmp_path, text).phases
    threads = list(Dealer([[0], [0]], 1, 127, 1024 * MIB, False).threads(jobs))
    assert [
        [(x["subsystem"], x["offset"], x["size"], len(x["connections"])) for x in each["files"]]
        for each in threads
    ] == [
        [(0, 0, 1024 * MIB, 2), (1, 0, 1024 * MIB, 2)],
        [(0, 512 * MIB, 512 * MIB, 2), (1, 512 * MIB, 512 * MIB, 2)],
    ]


@pytest.mark.parametrize(("ssds", "cores"), [(14, 4), (28, 6), (1, 2), (3, 8)])
def test_every_ssd_is_reached_through_every_core(ssds, cores):
    jobs = spread(Job("job", (), "read", 50, 4096, 1), ssds * cores, ssds)
    threads = Dealer([range(cores)] * ssds, 1, 127, MIB, False).threads(jobs)
    files = [each["files"][0] for each in threads]
    pairs = {(file["subsystem"], file["connections"][0]["port"]) for file in files}
    assert pairs == set(product(range(ssds), range(cores)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[global]\nbs=4k", "has no job"),
        ("bs=4k\n[a]", "job.fio:1: bs comes before any"),
        ("[a]\nrw=trim", "job.fio:2: rw: 'trim' is not one of"),
        ("[a]\nRW=randwrite", "job.fio:2: RW: .* in lower case"),
        ("[a]\nrw=randrw\nbs=4k,8k", "one size"),
        ("[a]\nbs=4KiB", "fio takes 4KiB for 4000 bytes"),
        ("[a]\nfilename=${NOT_SET}", "filename: it is empty"),
        ("[global]\nfilename=x:y\n[a]\nnrfiles=1", "job.fio:3: nrfiles"),
        ("[a]\ninclude a\0b", "has a NUL byte"),
        ("[a]\nrw=read:4k", "is not one of"),
        ("[a]\nioengine=mmap", "'mmap' is not one of"),
        ("[a]\nrate_iops=1000", "job.fio:2: rate_iops: .* only rate_iops=0"),
        ("[a]\ndirect=0", "only direct=1"),
        ("[a]\nfsync", "only fsync=0"),
        ("[a]\nverify=crc32c", "only verify=0"),
        ("[a]\nbssplit=4k/50:8k/50", "bssplit: the benchmark cannot follow"),
        ("[a]\niodpeth=4", "iodpeth: the benchmark cannot follow"),
        ("[a]\nsize=101%", "from 0 to 100"),
        ("[a]\nsize=1p", "over 128T"),
        ("[a]\nbs=large", "'large' is not a size"),
        ("[a]\niodepth=0", "'0' is not a number from 1"),
        ("[a]\nrwmixread=101", "from 0 to 100"),
        ("[a\nrw=read", "job.fio:1: '.a' is neither"),
        ("\n".join(f"[job{n}]" for n in range(33)), "job.fio:33: .* 32 SSDs at most"),
        ("[a]\ninclude job.fio", "includes itself"),
        ("[a]\ninclude none.fio", "cannot read .*none.fio"),
    ],
)
def test_bad_input_names_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(BridgeError, match=cause):
        read(tmp_path, text)
