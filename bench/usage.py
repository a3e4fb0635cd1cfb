"""The CPU time and memory of a program with its workers, from Linux's /proc."""

import contextlib
import ctypes
import os
import re
import time
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
KIB, MIB = 1 << 10, 1 << 20
_LIBC = ctypes.CDLL(None)


def family(leader: int) -> list[int]:
    """Every process in the session that `leader` began."""
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == leader:
                members.append(pid)
    return members


def _clocked(pids: list[int]) -> float:
    """By each process's CPU clock, because /proc counts only in hundredths of a second."""
    clock, total = ctypes.c_int(), 0.0
    for pid in pids:
        if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
            # It may have ended since.
            with contextlib.suppress(OSError):
                total += time.clock_gettime(clock.value)
    return total


def cpu_seconds(leader: int) -> float:
    return _clocked(family(leader))


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the program's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds_with_children(parent: int) -> float:
    """For a server whose workers each begin a session of their own. Those that have ended count too."""
    children = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if int(_stat(pid)[1]) == parent:
                children.append(pid)
    ended = sum(map(int, _stat(parent)[13:15])) / os.sysconf("SC_CLK_TCK")
    return _clocked([parent, *children]) + ended


def _bytes(leader: int, field: str) -> int:
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in family(leader))
    return sum(map(int, re.findall(rf"{field}:\s*(\d+) kB", statuses))) * KIB


def resident(leader: int) -> int:
    return _bytes(leader, "VmRSS")


def anonymous(leader: int) -> int:
    """Leaves out the program's own pages, which the system takes and gives back as it likes."""
    return _bytes(leader, "RssAnon")


class Peak:
    """How far resident memory has risen since this was made."""

    def __init__(self, pid: int):
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        self._pid, self._start = pid, resident(pid)

    def top(self) -> int:
        return _bytes(self._pid, "VmHWM")

    def rise(self) -> int:
        return self.top() - self._start


def wait_until_quiet(leader: int, pause: float = 0.05) -> None:
    """Until the program has been all but idle for `pause` seconds, or else for half a minute."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        before = cpu_seconds(leader)
        time.sleep(pause)
        if cpu_seconds(leader) - before < pause / 10:
            return
