"""The processes of a simulation, and the folder that holds their files."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nvbridge.api import rpc
from nvbridge.base.errors import BridgeError

from .card_program import card_program

MAX_SOCKET_PATH_BYTES = 106  # The card binds each name with one more character, and renames it.
START_SECONDS, STOP_SECONDS, ENDING_SECONDS, POLL_SECONDS = 120, 10, 0.5, 0.05
LOG_LINES_SHOWN = 15


class Background:
    """A program that outlives the command that starts it, with NAME.pid and NAME.log.

    It inherits a lock on its pid file, so a stale file never names another process.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._pid_file = folder / f"{name}.pid"
        self._log = folder / f"{name}.log"
        self._child: subprocess.Popen[bytes] | None = None

    def pid(self) -> int | None:
        """Return the process's ID, if it is running."""
        with suppress(FileNotFoundError), self._pid_file.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read())
        return None

    def start(self, command: Sequence[object], is_ready: Callable[[], bool], detach: bool) -> None:
        """Start the program and wait until it is ready. Detached, it ignores the terminal."""
        with self._pid_file.open("w") as pid_file, self._log.open("a") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=detach,
            )
            pid_file.write(f"{self._child.pid}\n")
        _wait(lambda: is_ready() or not self.pid(), START_SECONDS)
        if not is_ready():
            self.stop()
            raise BridgeError(f"{self._name} did not start. {self.last_words()}")

    def stop(self) -> None:
        """End the program, by force if it takes too long."""
        for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
            if pid := self.pid():
                with suppress(ProcessLookupError):
                    for number in signals:
                        os.kill(pid, number)
                _wait(lambda: not self.pid(), STOP_SECONDS)
        if self._child:
            self._child.wait()
        self._pid_file.unlink(missing_ok=True)

    def has_ended(self) -> bool:
        """Say whether the program has ended, allowing a moment for one that is about to."""
        _wait(lambda: not self.pid(), ENDING_SECONDS)
        return not self.pid()

    def last_words(self) -> str:
        """Return the end of the log."""
        lines = self._log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        return "\n".join([f"{self._log} ends with:", *lines])


class Simulation:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.card = Background(self.folder, "card")
        self.daemon = Background(self.folder, "bridged")
        self.card_socket = self.folder / "card.sock"
        self.daemon_socket = self.folder / "bridged.sock"
        self.vfio_socket = self.folder / "vfio-user.sock"
        if len(bytes(self.vfio_socket)) > MAX_SOCKET_PATH_BYTES:
            raise BridgeError(f"{self.folder} is too long a path for unix sockets; use a shorter")

    def port_socket(self, port: int) -> Path:
        return self.folder / f"port{port}.sock"

    def start_card(
        self, *, detach: bool = True, build: str | None = None, **options: object
    ) -> None:
        """Start the virtual card. An option that is True is a flag; None or False is left out."""
        command: list[object] = [card_program(build), "--dir", self.folder]
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, value in options.items():
            if value is not None and value is not False:
                command += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
        self.card.start(command, lambda: rpc.is_listening(self.card_socket), detach)

    def start_daemon(self, ssd_timeout: int | None = None) -> None:
        command: list[object] = [sys.executable, "-m", "nvbridge_tools.bridged"]
        command += ["--virtual-card", self.card_socket, "--socket", self.daemon_socket]
        command += ["--config", self.folder / "config.json"]
        command += ["--ssd-timeout", ssd_timeout] if ssd_timeout else []
        self.daemon.start(command, self._daemon_answers, detach=True)

    def stop(self) -> None:
        self.daemon.stop()
        self.card.stop()

    @contextmanager
    def ending_on_failure(self) -> Iterator[None]:
        """Leave no card behind, and add its last words to the error if it stopped by itself."""
        try:
            yield
        except BaseException as error:
            crashed = self.card.has_ended()
            self.stop()
            if crashed and isinstance(error, BridgeError):
                raise BridgeError(f"{error}\n{self.card.last_words()}") from error
            raise

    def _daemon_answers(self) -> bool:
        try:
            rpc.call(self.daemon_socket, "ssd_list")
        except BridgeError:
            return False
        return True


def _wait(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
