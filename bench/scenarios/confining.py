"""What confinement adds to an MCP server on stdio."""

import contextlib
import http.client
import json
import statistics
import time
from collections.abc import Callable

from harness import Lab, python
from harness.process import PATIENCE

from .. import calls, gateways, rivals
from ..calls import WrongReply
from ..gateways import TOOL
from ..options import Options
from ..report import spread
from ..results import Result, Table, Verdict
from .starting import seconds_to_first_reply

FREE = "`confine = false`"
MODES = {FREE: "confine = false", "`allow`": "allow = {}", "no `allow`": ""}
BESIDE = "the same server, not confined"
Timer = Callable[[], float]


def _config(mode: str) -> str:
    return f'[upstreams.words]\ncommand = "{python()}"\nargs = ["{rivals.APPS / "stdio_tool.py"}"]\n{MODES[mode]}\n'


def _start(lab: Lab, mode: str) -> Timer:
    own = gateways.corner(lab)
    gateways.configure(own, _config(mode))
    return lambda: seconds_to_first_reply(own)


def _call(lab: Lab, mode: str) -> Timer:
    url = gateways.serve(lab, _config(mode)).url
    call = calls.rest(url, TOOL)
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)
    lab.enter_context(contextlib.closing(connection))

    def seconds() -> float:
        began = time.perf_counter()
        connection.request("POST", call.url.removeprefix(url), call.body.encode())
        response = connection.getresponse()
        reply = response.read()
        took = time.perf_counter() - began
        if response.status != 200 or call.read(json.loads(reply)) != call.expected:
            raise WrongReply(f"the server with {mode} gave {response.status} {reply[:500]!r}")
        return took

    return seconds


def _medians_ms(timers: dict[str, Timer], options: Options) -> dict[str, list[float]]:
    """For each round. They take turns one by one, as a machine's speed drifts by more than 5% within a second."""
    order = list(timers)
    for timer in timers.values():
        timer()
    medians: dict[str, list[float]] = {mode: [] for mode in timers}
    for _ in range(options.rounds):
        taken: dict[str, list[float]] = {mode: [] for mode in timers}
        end = time.monotonic() + options.seconds * options.size(len(timers), brief=1)
        while time.monotonic() < end:
            for mode in order:
                taken[mode].append(timers[mode]() * 1e3)
            order.append(order.pop(0))
        for mode in timers:
            medians[mode].append(statistics.median(taken[mode]))
    return medians


def confinement(lab: Lab, options: Options) -> Result:
    """a call to a confined MCP server and its start, beside the same server unconfined"""
    starts = _medians_ms({mode: _start(lab, mode) for mode in MODES}, options)
    latencies = _medians_ms({mode: _call(lab, mode) for mode in MODES}, options)
    rows = [[mode, spread(latencies[mode]), spread(starts[mode])] for mode in MODES]
    result = Result(tables=[Table(["A server with", "A call, ms", "Start to ready and one reply, ms"], rows)])
    for mode in (mode for mode in MODES if mode != FREE):
        slower = [(ours / theirs - 1) * 100 for ours, theirs in zip(latencies[mode], latencies[FREE], strict=True)]
        later = [ours - theirs for ours, theirs in zip(starts[mode], starts[FREE], strict=True)]
        result.verdicts += [
            Verdict(f"A call to a server with {mode}", BESIDE, slower, "at most", 5, "% longer"),
            Verdict(f"The start of a server with {mode}", BESIDE, later, "at most", 100, "ms longer"),
        ]
    return result
