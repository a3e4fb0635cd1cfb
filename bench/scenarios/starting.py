"""A gateway that has just started: how long that took, and what it holds."""

import contextlib
import http.client
import time

from harness import Lab, free_port, sandgate
from harness.guests import BUILD_TIMEOUT

from .. import calls, gateways, usage
from ..calls import WrongReply
from ..gateways import TOOL
from ..guests import LANGUAGES
from ..options import Options
from ..report import MEMORY_HEADER, memory_row, spread
from ..results import Result, Table, Verdict

EVERY_BUNDLED_PLUGIN = """
plugins.calc.source = "builtin:calc"
plugins.notes = { source = "builtin:notes", allow.kv = true }
plugins.fetch.source = "builtin:fetch"
policies = [{ source = "builtin:rules" }]
"""


def seconds_to_first_reply(lab: Lab) -> float:
    port = free_port()
    began = time.monotonic()
    process = lab.spawn("sandgate", [sandgate(), "serve", "--listen", f"127.0.0.1:{port}"])
    # The harness polls too seldom for a start that takes milliseconds.
    while not _is_ready(port):
        if process.popen.poll() is not None or time.monotonic() - began > BUILD_TIMEOUT:
            raise WrongReply(f"the gateway did not get ready: {process.log}")
        time.sleep(max(0.002, (time.monotonic() - began) / 100))
    calls.rest(f"http://127.0.0.1:{port}", TOOL).verify()
    seconds = time.monotonic() - began
    process.stop()
    return seconds


def _is_ready(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except ConnectionError:
            return False


def start(lab: Lab, options: Options) -> Result:
    """start to ready with a cached Python component, beside the first start"""
    language = "python" if "python" in options.contenders else "rust"
    gateways.configure(lab, f'sandbox.cache = "cache"\n{gateways.words(language)}')
    first = seconds_to_first_reply(lab)
    cached = [seconds_to_first_reply(lab) for _ in range(options.rounds)]
    work = f"Start to ready with a cached {LANGUAGES[language]} component"
    target = 20 if language == "python" else None
    verdict = Verdict(work, "the first start", [first / one for one in cached], target=target, unit="times faster")
    rows = [["The first", spread([first])], ["With the component cached", spread(cached)]]
    return Result([verdict], tables=[Table(["Start", "Seconds to ready and one reply"], rows)])


def idle(lab: Lab, options: Options) -> Result:
    """resident memory at rest, with the bundled plugins"""
    gateways.configure(lab, f'sandbox.cache = "cache"\n{EVERY_BUNDLED_PLUGIN}')
    rows, resident = [], 0
    for when in ("after its first start, which compiles them", "after a later start"):
        gateway = lab.serve()
        calls.rest(gateway.url, "calc__evaluate", {"expression": "6 * 7"}, "42").verify()
        if failed := [source for source in gateway.sources().values() if not source["ready"]]:
            raise WrongReply(f"a bundled plugin did not load: {failed}")
        # The allocator gives freed memory back after a few seconds.
        time.sleep(options.size(12, brief=0))
        resident = usage.resident(gateways.pid(gateway))
        rows.append(memory_row(when, gateways.pid(gateway)))
        gateway.stop()
    verdict = Verdict("Memory when idle, with the bundled plugins", "", [resident / usage.MIB], "under", 40, "MiB")
    return Result([verdict], tables=[Table(MEMORY_HEADER, rows)])
