"""Instructions and allocations for a call, from callgrind. Unlike times, they hardly vary with the machine's load."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import Lab, sandgate
from harness.process import PATIENCE

from .. import calls, gateways
from ..calls import SESSIONS, STATELESS, Call
from ..gateways import TOOL
from ..options import Options
from ..results import Result, Verdict
from . import proxying

CALLGRIND = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--compress-strings=no", "--fair-sched=yes"]
# In a function's part of a dump: how often it called one of mimalloc's functions that allocate.
ALLOCATING = re.compile(r"^cfn=mi_\w*alloc.*\ncalls=(\d+)", re.MULTILINE)


def _repeat(call: Call, count: int) -> None:
    """One after another, on one connection."""
    with contextlib.closing(call.connect()) as connection:
        for _ in range(count):
            call.verify(connection)


def _count(lab: Lab, config: str, make_call: Callable[[str], Call], count: int) -> tuple[float, float]:
    """The instructions and the allocations for one call."""
    gateways.configure(lab, config)
    command = [*CALLGRIND, "--callgrind-out-file=counts", sandgate(), "serve", "--listen", "127.0.0.1:0"]
    gateway = lab.ready(lab.spawn("sandgate", command, TMPDIR=lab.directory))

    def control(option: str) -> None:
        command = ["callgrind_control", option, str(gateways.pid(gateway))]
        subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE, env=gateway.process.env)

    call = make_call(gateway.url)
    control("--instr=on")
    _repeat(call, count // 2)
    control("--zero")
    _repeat(call, count)
    control("--dump")
    gateway.process.kill()
    instructions, allocations = _totals(lab.directory / "counts.1")
    return instructions / count, allocations / count


def _totals(dump: Path) -> tuple[int, int]:
    text = dump.read_text(errors="replace")
    callers = (function for function in text.split("\nfn=") if not function.startswith(("mi_", "_mi_")))
    allocations = sum(int(times) for function in callers for times in ALLOCATING.findall(function))
    if not allocations:
        sys.exit("bench: counting allocations needs symbols; build with CARGO_PROFILE_RELEASE_STRIP=false")
    return int(re.findall(r"^totals: (\d+)", text, re.MULTILINE)[0]), allocations


def counts(lab: Lab, options: Options) -> Result:
    """the instructions and allocations for a call"""

    def mcp(revision: str) -> Callable[[str], Call]:
        return lambda url: calls.mcp(f"{url}/mcp", TOOL, revision)

    words = gateways.words()
    rows = [
        ("Rust skill over REST", words, lambda url: calls.rest(url, TOOL)),
        ("The same over stateless MCP", words, mcp(STATELESS)),
        ("The same in an MCP session", words, mcp(SESSIONS)),
        ("The same as an A2A task", words, lambda url: calls.a2a_send(url, TOOL)),
        *(
            (f"Stateless MCP, proxied with {name}", proxying.config(lab, STATELESS, policies), mcp(STATELESS))
            for policies, name in enumerate(proxying.POLICIES)
        ),
    ]
    result, count = Result(), options.size(500, brief=2)
    for work, config, make_call in options.size(rows, brief=rows[:1]):
        instructions, allocations = _count(gateways.corner(lab), config, make_call, count)
        result.verdicts += [
            Verdict(work, "", [instructions / 1000], unit="thousand instructions"),
            Verdict(work, "", [allocations], unit="allocations"),
        ]
    return result
