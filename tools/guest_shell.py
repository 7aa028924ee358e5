"""One boot of `bridgectl sim guest` that runs shell commands as they are given."""

import base64
import os
import select
import subprocess
import sys
import time
from pathlib import Path

BRIDGECTL = Path(sys.executable).with_name("bridgectl")
PATIENCE_SECONDS = 900  # Covers building the guest's image on first use.
END = b"--- status "

# A command arrives as one line of base64, so that the terminal has nothing to interpret.
COMMAND_LOOP = f"""
status=0
while echo "{END.decode()}$status" && read -r line; do
  bash -e -o pipefail -c "$(echo "$line" | base64 -d)" </dev/null 2>&1 | cat
  status=${{PIPESTATUS[0]}}
done
"""


class CommandError(Exception):
    """A command in the guest failed; the message holds its output."""


class GuestShell:
    def __init__(self, folder: Path, *options: str) -> None:
        script = folder / "command-loop.sh"
        script.write_text(COMMAND_LOOP)
        self._process = subprocess.Popen(
            [BRIDGECTL, "sim", "guest", "--dir", folder, "--script", script, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._booted = False

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate()

    def run(self, command: str) -> str:
        """Run a command under `bash -e` and return its output."""
        assert self._process.stdin
        if not self._booted:
            self._result("boot")
            self._booted = True
        self._process.stdin.write(base64.b64encode(command.encode()) + b"\n")
        return self._result(command)

    def _result(self, command: str) -> str:
        assert self._process.stdout
        output, deadline = b"", time.monotonic() + PATIENCE_SECONDS
        while END not in output or not output.endswith(b"\n"):
            patience = max(0, deadline - time.monotonic())
            ready, _, _ = select.select([self._process.stdout], [], [], patience)
            if not ready or not (more := os.read(self._process.stdout.fileno(), 65536)):
                said = output.decode(errors="replace")
                raise CommandError(f"the guest stopped answering during: {command}\n{said}")
            output += more
        raw, _, status = output.rpartition(END)
        text = raw.decode(errors="replace")
        if int(status):
            raise CommandError(f"status {int(status)} from: {command}\n{text}")
        return text
