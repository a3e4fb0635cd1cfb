"""Puts an HTTP server under load with wrk."""

import json
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

from harness import Process

from .calls import Call, WrongReply, fresh_ids
from .compare import Contender, Timing

SCRIPT = Path(__file__).with_name("load.lua")
TIMEOUT = "30s"


def contender(name: str, process: Process | None, call: Call, *, pause_ms: int = 0) -> Contender:
    """Each connection waits `pause_ms` between a reply and its next request."""
    expected = call.verify()

    def load(seconds: int, connections: int) -> Timing:
        origin = "{0.scheme}://{0.netloc}".format(urllib.parse.urlsplit(call.url))
        options = ["-t", "1", "-c", str(connections), "-d", f"{seconds}s", "--timeout", TIMEOUT, "-s", str(SCRIPT)]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "request").write_bytes(call.request().encode())
            Path(scratch, "picks").write_text("".join(f"{pick}\n" for pick in call.picks))
            script = ["request", "picks", str(fresh_ids()), str(pause_ms), *expected]
            command = ["wrk", *options, origin, "--", *script]
            ran = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace", check=False)
        if ran.returncode != 0:
            raise WrongReply(f"wrk could not load {name}: {ran.stdout}{ran.stderr}")
        seen = json.loads(ran.stdout.splitlines()[-1])
        if seen["wrong"] or seen["broken"] or seen["late"]:
            faults = "{wrong} wrong replies of {calls}, {broken} socket errors and {late} timeouts".format_map(seen)
            raise WrongReply(f"{name} had {faults}. {ran.stderr}")
        return Timing(seen["calls"], seen["micros"] / 1e6, seen["p50"] / 1e3, seen["p99"] / 1e3)

    return Contender(name, process.popen.pid if process else None, load)
