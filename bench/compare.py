"""Runs contenders in turns, so that a change in the machine's speed falls on all of them."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from . import usage
from .calls import WrongReply
from .install import say
from .options import Options
from .results import Round, Series

CALLS_FOR_A_CONNECTION = 20


@dataclass(frozen=True)
class Timing:
    calls: int
    seconds: float
    p50_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Contender:
    name: str
    pid: int | None
    """None for a server that someone else runs."""
    load: Callable[[int, int], Timing]
    """Takes the seconds, and the number of calls to keep in flight."""
    during: Callable[[], AbstractContextManager[object]] = nullcontext
    """What else goes on in each of its rounds."""


def one_round(contender: Contender, seconds: int, connections: int) -> Round:
    pid = contender.pid
    with contender.during():
        before = usage.cpu_seconds(pid) if pid else 0
        timing = contender.load(seconds, connections)
        cpu, resident = (usage.cpu_seconds(pid) - before, usage.resident(pid)) if pid else (None, None)
    if pid:
        # Calls that the round left in flight must not take the processor from the next contender.
        usage.wait_until_quiet(pid)
    return Round(timing.calls, timing.seconds, timing.p50_ms, timing.p99_ms, cpu, resident)


def compare(contenders: Sequence[Contender], options: Options) -> list[Series]:
    say(f"{options.rounds} x {options.seconds} s each: {'; '.join(contender.name for contender in contenders)}")
    lengths = [options.seconds if options.brief else _warm_up(contender, options) for contender in contenders]
    measured = [Series(contender.name, []) for contender in contenders]
    for _ in range(options.rounds):
        for contender, seconds, series in zip(contenders, lengths, measured, strict=True):
            series.rounds.append(_answered_round(contender, seconds, options.connections))
    return measured


def _warm_up(contender: Contender, options: Options) -> int:
    """Returns the seconds for its rounds. The calls in flight at a round's end are lost, so a slow one gets more."""
    rate = _answered_round(contender, 1, options.connections).rate
    wanted = math.ceil(CALLS_FOR_A_CONNECTION * options.connections / rate)
    return max(options.seconds, min(wanted, options.seconds * 4))


def _answered_round(contender: Contender, seconds: int, connections: int) -> Round:
    for length in (seconds, seconds * 4, seconds * 16):
        if (measured := one_round(contender, length, connections)).calls:
            return measured
    raise WrongReply(f"{contender.name} answered no call in {length} s")
