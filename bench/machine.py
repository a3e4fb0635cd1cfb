"""What a result was measured on."""

import os
import platform
import re
from pathlib import Path

from .options import Options
from .usage import CORES


def conditions(options: Options, own: dict[str, str]) -> dict[str, str]:
    """`own` are those that the scenario states, which may include its rounds."""
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    kernel = ".".join(platform.release().split(".")[:2])
    rounds = own.get("Rounds", options.describe_rounds())
    return {
        "Processor": f"{CORES} cores of {models[0] if models else platform.machine()}",
        "Memory": f"{memory:.0f} GiB",
        "System": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {kernel}",
        "Python": platform.python_version(),
        **own,
        "Rounds": rounds + (", brief" if options.brief else ""),
    }
