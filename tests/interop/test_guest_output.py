"""`sim guest` passes on all that its script prints, and nothing else."""

import fcntl
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from guest_shell import BRIDGECTL

LINES = 2500  # More than the pipe and the guest's console hold together.


@pytest.mark.soak
def test_a_slow_reader_gets_the_last_line():
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script")
        script.write_text(f"seq {LINES}; exit 3")
        subprocess.run([BRIDGECTL, "sim", "up", "--dir", folder, "--ssds", "1"], check=True)
        try:
            command = [BRIDGECTL, "sim", "guest", "--dir", folder, "--script", script]
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "bufsize": 0}
            with subprocess.Popen(command, **pipes) as guest:
                fcntl.fcntl(guest.stdout, fcntl.F_SETPIPE_SZ, 4096)
                output = b""
                while more := guest.stdout.read(256):
                    output += more
                    time.sleep(0.2)
        finally:
            subprocess.run([BRIDGECTL, "sim", "down", "--dir", folder], check=True)
    assert output.decode().splitlines() == [str(n + 1) for n in range(LINES)]
    assert guest.returncode == 3
