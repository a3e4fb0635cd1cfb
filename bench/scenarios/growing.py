"""How time and memory grow with the number of calls, the size of a message and the length of a conversation."""

import statistics
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

from harness import Gateway, Lab, say, use

from .. import calls, gateways, usage, wrk
from ..calls import COUNT, STATELESS, TEXT, Call, WrongReply
from ..compare import one_round
from ..gateways import TOOL, pid
from ..options import Options
from ..report import MEMORY_HEADER, mebibytes, memory_row, number
from ..results import Result, Table, Verdict

FACTOR = 10
# A smaller rise in memory is the allocator's chance, and counts as this much.
NOISE = usage.MIB


def million(lab: Lab, options: Options) -> Result:
    """memory over a million calls"""
    gateway = gateways.serve(lab, gateways.words())
    contender = wrk.contender("Sandgate", gateway.process, calls.rest(gateway.url, TOOL))
    total, made, rows, held = options.size(1_000_000, brief=10), 0, [], []
    for tenths in options.size((1, 2, 4, 6, 8, 10), brief=(1, 10)):
        # At least one round between two readings.
        goal = max(total * tenths // 10, made + 1)
        while made < goal:
            made += one_round(contender, 1, options.connections).calls
        rows.append(memory_row(f"after {made:,} calls", pid(gateway)))
        held.append(usage.anonymous(pid(gateway)))
    work, growth = f"Anonymous memory after {total:,} calls", (held[-1] / held[0] - 1) * 100
    verdict = Verdict(work, "that after a tenth of them", [growth], "under", 10, "% more")
    return Result([verdict], tables=[Table(MEMORY_HEADER, rows)])


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: float


def _cost(gateway: Gateway, work: Callable[[], object]) -> Cost:
    """Stops the gateway, because one that has grown would hide the next peak."""
    peak, cpu, began = usage.Peak(pid(gateway)), usage.cpu_seconds(pid(gateway)), time.monotonic()
    work()
    cost = Cost(time.monotonic() - began, usage.cpu_seconds(pid(gateway)) - cpu, peak.rise())
    gateway.stop()
    return cost


Sized = Callable[[int], Cost]


def _growth(cases: dict[str, Sized], small: int, label: Callable[[int], str], rounds: int) -> Result:
    verdicts, rows = [], []
    for case, measure in cases.items():
        pairs = [(measure(small), measure(small * FACTOR)) for _ in range(rounds)]
        for size, costs in zip((small, small * FACTOR), zip(*pairs, strict=True), strict=True):
            seconds, cpu, peak = map(statistics.median, zip(*map(astuple, costs), strict=True))
            rows.append([f"{label(size)} {case}", number(seconds * 1e3), number(cpu * 1e3), mebibytes(peak)])
        ratios = {
            "CPU time": [large.cpu_seconds / little.cpu_seconds for little, large in pairs],
            "Added memory": [max(large.peak_bytes, NOISE) / max(little.peak_bytes, NOISE) for little, large in pairs],
        }
        for figure, values in ratios.items():
            work = f"{figure} for {label(small * FACTOR)} {case}"
            verdicts.append(Verdict(work, label(small), values, "at most", FACTOR))
    return Result(verdicts, tables=[Table(["Work", "Wall time, ms", "CPU time, ms", "Added memory at the peak"], rows)])


def message(lab: Lab, options: Options) -> Result:
    """time and memory for a message of 10 MiB, beside one of 1 MiB"""

    def over(call_of: Callable[[str, str, str], Call]) -> Sized:
        def measure(size: int) -> Cost:
            gateway = gateways.serve(lab, gateways.words())
            call_of(gateway.url, TEXT, COUNT).verify()
            return _cost(gateway, call_of(gateway.url, "letters " * (size // 8), str(size // 8)).verify)

        return measure

    cases = {
        "over REST": over(lambda url, text, count: calls.rest(url, TOOL, {"text": text}, count)),
        "over MCP": over(
            lambda url, text, count: calls.mcp(f"{url}/mcp", TOOL, STATELESS, arguments={"text": text}, text=count)
        ),
        "over A2A": over(lambda url, text, count: calls.a2a_send(url, TOOL, text, count)),
    }
    small = options.size(usage.MIB, brief=usage.MIB // 100)
    return _growth(cases, small, lambda size: f"{size / usage.MIB:.2g} MiB", options.rounds)


def turns(lab: Lab, options: Options) -> Result:
    """time and memory for 1,000 turns of a scripted model, beside 100"""
    model = lab.model()

    def converse(messages: int, tool_calls: int) -> Cost:
        # A window that holds it all, so that no turn goes to a summary.
        provider = model.config("openai", "context_length = 1_000_000")
        gateway = gateways.serve(lab, f"{provider}agent.max_steps = {tool_calls + 2}\n{gateways.words()}")

        def send(messages: int, tool_calls: int, context: str) -> None:
            steps = [use(TOOL, text=TEXT)] * tool_calls
            model.script(*[*steps, say("Done.")] * messages)
            for _ in range(messages):
                if (task := gateway.a2a.send("Go on.", context=context)).state != "completed" or task.text != "Done.":
                    raise WrongReply(f"a task ended as {task['status']}")
            if len(model.seen) != messages * (tool_calls + 1) or set(model.seen[-1].results) - {COUNT}:
                raise WrongReply(f"the model took {len(model.seen)} turns, and saw {set(model.seen[-1].results)}")
            model.requests.clear()

        send(1, 1, "warm-up")
        return _cost(gateway, lambda: send(messages, tool_calls, "measured"))

    cases: dict[str, Sized] = {
        "in one context": lambda count: converse(count, 0),
        "in one task": lambda count: converse(1, count - 1),
    }
    return _growth(cases, options.size(100, brief=2), lambda count: f"{count:,} turns", 1)
