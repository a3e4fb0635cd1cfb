"""What the skill template costs to build, compile and call in each language, for docs/benchmarks.md."""

import json
import re
import resource
from pathlib import Path

from harness import Lab, sandgate
from harness.guests import run_toolchain

from .. import calls, gateways, guests, usage
from ..options import Options
from ..report import number
from ..results import Result, Table


def _cpu_seconds(command: list[object], folder: Path) -> float:
    """CPU time rather than wall time, because other work on the machine changes it less."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime

    before = used()
    run_toolchain(command, folder)
    return used() - before


def _row(lab: Lab, language: str, count: int) -> list[str]:
    with guests.template(language) as project:
        build = _cpu_seconds(guests.build_command(language), project)
        component = lab.write("words.wasm", (project / "words.wasm").read_bytes())

    gateways.configure(lab, f'store = "memory"\nsandbox.cache = "cache"\n{gateways.plugin("words", component)}')
    compile_ = _cpu_seconds([sandgate(), "tools"], lab.directory)

    gateway = lab.serve()
    before = usage.cpu_seconds(gateways.pid(gateway))
    for _ in range(count):
        if (text := gateway.call(gateways.TOOL, **calls.ARGUMENTS).text) != calls.COUNT:
            raise calls.WrongReply(f"the skill in {language} gave {text!r}")
    call = (usage.cpu_seconds(gateways.pid(gateway)) - before) / count * 1000
    gateway.stop()

    run = ["plugin", "run", component, "count_words", json.dumps(calls.ARGUMENTS)]
    memory = re.findall(r"[\d.]+ ?[KM]iB", lab.cli(*run, SANDGATE_CACHE=lab.directory / "cache").stderr)[-1]
    size = f"{component.stat().st_size / 1e6:.2f} MB"
    return [guests.LANGUAGES[language], size, f"{build:.0f} s", f"{compile_:.1f} s", f"{number(call)} ms", memory]


def plugin_costs(lab: Lab, options: Options) -> Result:
    """the size, build, first compile, call and memory of the skill in each language"""
    count = options.size(300, brief=3)
    rows = [_row(gateways.corner(lab), language, count) for language in guests.chosen_languages(options)]
    return Result(tables=[Table(["Language", "Size", "Build", "First compile", "Call", "Memory"], rows)])
