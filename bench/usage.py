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


def cpu_seconds(leader: int) -> float:
    """By each process's CPU clock, because /proc counts only in hundredths of a second."""
    clock, total = ctypes.c_int(), 0.0
    for pid in family(leader):
        if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
            total += time.clock_gettime(clock.value)
    return total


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

    def rise(self) -> int:
        return _bytes(self._pid, "VmHWM") - self._start


def wait_until_quiet(leader: int, pause: float = 0.05) -> None:
    """Until the program has been all but idle for `pause` seconds, or else for half a minute."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        before = cpu_seconds(leader)
        time.sleep(pause)
        if cpu_seconds(leader) - before < pause / 10:
            return
