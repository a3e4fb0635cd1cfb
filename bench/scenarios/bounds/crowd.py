"""One caller's calls through a policy, while another's skills wait on a slow site."""

import statistics
import threading
import time
from dataclasses import replace

from harness import Gateway, Lab, Request, Response, eventually

from ... import calls, gateways, guests, usage
from ...calls import WrongReply
from ...options import Options
from ...results import Round, Series, Verdict
from .finding import Finding

CONFIG = """
callers.ann.key = "ann-key"
callers.bob.key = "bob-key"
policies = [{{ source = "builtin:rules", config.deny = ["probe__trap"] }}]
plugins.probe = {{ source = "{probe}", allow.http = ["{site}"], limits.time = "10m" }}
"""
AT_LAST = "at last"


def _time_calls(name: str, gateway: Gateway, seconds: int) -> tuple[Series, list[float]]:
    """Bob's, one after another. Also returns the milliseconds of each."""
    call = calls.rest(gateway.url, "probe__echo", text=calls.TEXT)
    call, pid = replace(call, headers={"Authorization": "Bearer bob-key"}), gateways.pid(gateway)
    millis: list[float] = []
    cpu, began = usage.cpu_seconds(pid), time.monotonic()
    while (sent := time.monotonic()) < began + seconds:
        call.verify()
        millis.append((time.monotonic() - sent) * 1e3)
    p50, p99 = statistics.median(millis), sorted(millis)[len(millis) * 99 // 100]
    measured = Round(len(millis), sent - began, p50, p99, usage.cpu_seconds(pid) - cpu, usage.resident(pid))
    return Series(name, [measured]), millis


def crowd(lab: Lab, options: Options) -> Finding:
    count, opened = options.size(128, brief=4), threading.Event()

    def answer(_: Request) -> Response:
        opened.wait()
        return Response(AT_LAST)

    site = lab.web(answer)
    lab.callback(opened.set)
    gateway = gateways.serve(lab, CONFIG.format(probe=guests.probe(), site=site.url))
    ann, bob = (gateway.with_key(f"{name}-key") for name in ("ann", "bob"))
    if not bob.call("probe__trap").failed("denied"):
        raise WrongReply("the policy does not see B's calls")
    alone, _ = _time_calls("B alone, one call at a time", gateway, 1)

    # Tasks, since a plain call beyond A's share of the instances would be refused, and wait no longer.
    tasks = [ann.a2a.start({"url": site.url}, skill="probe__http")["id"] for _ in range(count)]
    eventually(lambda: site.requests)
    usage.wait_until_quiet(gateways.pid(gateway), 0.2)
    reached = len(site.requests)
    crowded, millis = _time_calls(f"B, while A has {count} skills waiting", gateway, options.seconds)

    if early := {ann.a2a.get(task).state for task in tasks} - {"submitted", "working"}:
        raise WrongReply(f"A's skills should wait through B's calls, but some are {early}")
    opened.set()
    for task in map(ann.a2a.settled, tasks):
        if task.state != "completed" or AT_LAST not in str(task.parts):
            raise WrongReply(f"a skill that waited ended as {task['status']}")
    work = f"B's call through a policy, while A has {count} skills waiting on a slow site"
    figures = {"median": statistics.median(millis), "worst": max(millis)}
    verdicts = [Verdict(f"{work}: {name}", "", [value], "under", 50, "ms") for name, value in figures.items()]
    notes = {f"A's {count} skills": f"{reached} at the site, and {count - reached} in the queue for an instance"}
    return Finding(verdicts, notes, [alone, crowded])
