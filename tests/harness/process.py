"""Child processes, and waiting for what they do."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Generous, because it only bounds a failure: a debug build on a busy machine is slow.
PATIENCE = 90


def eventually(check: Callable[[], T], timeout: float = 30) -> T:
    """Polls until `check` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.05)
    return value


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program in the background, with its stdout and stderr in one log. `url` is set if it is a server."""

    url: str

    def __init__(self, command: Sequence[object], *, cwd: Path, env: dict[str, str], log: Path):
        self.name = log.stem
        self.env = env
        self._log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for(self, check: Callable[[], T]) -> T:
        """Like `eventually`, but fails at once if the process has ended."""

        def while_alive() -> T:
            assert self.popen.poll() is None, f"{self.name} exited with {self.popen.returncode}:\n{self.log}"
            return check()

        return eventually(while_alive, PATIENCE)

    def stop(self, grace: float = 30) -> int:
        """Sends SIGTERM, and returns the exit status."""
        self.popen.terminate()
        try:
            return self.popen.wait(grace)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        """Ends the process and its group with no warning, as a crash would."""
        if self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        return self.popen.wait()
