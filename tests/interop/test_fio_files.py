"""The benchmark reads a job file as the guest's own fio does."""

import json

from nvbridge_tools.sim.fio_file import read_job_file

FILE_BYTES = 1 << 20
JOBS = """\
[global]
ioengine=psync
directory=/tmp/fio
bs=64k,32k
filename=x

[lines]
filename=y
filename=z
size=768k
offset=128k

[global-too]
rw=write

[beside]
numjobs=2
offset=10%
offset_increment=25%
size=20%

[after]
stonewall
rw=randread
bs=,8k
offset=768k
"""


def test_phases_files_regions_and_blocks_are_fios(guest, tmp_path):
    logged = JOBS
    for name in ("lines", "beside", "after"):
        logged = logged.replace(f"[{name}]\n", f"[{name}]\nwrite_iolog={name}.log\n")
    guest.run(f"mkdir /tmp/fio && cd /tmp/fio && truncate -s {FILE_BYTES} x y z")
    guest.run(f"printf '%b' {json.dumps(logged)} >/tmp/fio/job.fio")
    report = guest.run("cd /tmp/fio && fio --output-format=json job.fio")
    groups = {job["jobname"]: job["groupid"] for job in json.loads(report)["jobs"]}

    (tmp_path / "job.fio").write_text(JOBS)
    phases = read_job_file(tmp_path / "job.fio").phases
    assert {job.name: phase for phase, jobs in enumerate(phases) for job in jobs} == groups
    for job in (job for jobs in phases for job in jobs):
        lines = (line.split() for line in guest.run(f"cat /tmp/fio/{job.name}.log").splitlines())
        done = [words[-4:] for words in lines if words[-3:-2] in (["read"], ["write"])]
        regions = [job.region(thread, FILE_BYTES) for thread in range(job.threads)]
        assert sorted(done) == sorted(
            [f"/tmp/fio/{'xyz'[ssd]}", job.rw.removeprefix("rand"), str(offset), str(job.bs)]
            for ssd in job.ssds
            for region in regions
            for offset in range(region.start, region.stop - job.bs + 1, job.bs)
        )
    guest.run("rm -r /tmp/fio")
