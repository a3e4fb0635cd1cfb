"""Measures what the skill template costs in each language, and prints the table in docs/plugin-reference.md.

Usage: SANDGATE_BIN=target/release/sandgate PYTHONPATH=tests .cache/venvs/main/bin/python bench/plugin_costs.py [LANG…]
"""

import json
import os
import re
import resource
import sys
import tempfile
from pathlib import Path

from harness import Lab, sandgate
from harness.guests import run_toolchain

LANGUAGES = ["rust", "c", "javascript", "python"]
CALLS = 300
ARGUMENTS = {"text": "one two three"}


def cpu_seconds(command: list[object], folder: Path) -> float:
    """CPU time rather than wall time, because other work on the machine changes it less."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    run_toolchain(command, folder)
    return used() - before


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(language: str, lab: Lab) -> str:
    run_toolchain([sandgate(), "plugin", "new", "words", "--lang", language], lab.directory)
    build = cpu_seconds([sandgate(), "plugin", "build", "words"], lab.directory)
    component = lab.directory / "words" / "words.wasm"

    lab.write("sandgate.toml", 'store = "memory"\nsandbox.cache = "cache"\nplugins.words.source = "words/words.wasm"')
    compile_ = cpu_seconds([sandgate(), "tools"], lab.directory)

    gateway = lab.serve()
    before = cpu_seconds_of(gateway.process.popen.pid)
    for _ in range(CALLS):
        assert gateway.call("words__count_words", **ARGUMENTS).text == "3"
    call = (cpu_seconds_of(gateway.process.popen.pid) - before) / CALLS * 1000
    gateway.stop()

    run = ["plugin", "run", component, "count_words", json.dumps(ARGUMENTS)]
    report = lab.cli(*run, SANDGATE_CACHE=lab.directory / "cache").stderr
    memory = re.findall(r"[\d.]+ ?[KM]iB", report)[-1]
    size = component.stat().st_size / 1e6
    return f"| {language} | {size:.2f} MB | {build:.0f} s | {compile_:.1f} s | {call:.1f} ms | {memory} |"


if __name__ == "__main__":
    print("| Language | Size | Build | First compile | Call | Memory |\n|---|---|---|---|---|---|")
    for language in sys.argv[1:] or LANGUAGES:
        with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
            print(measure(language, lab), flush=True)
