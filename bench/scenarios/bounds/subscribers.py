"""The memory that subscribers hold when they do not read a large answer."""

import http.client
import socket
from dataclasses import dataclass

from harness import Gateway, Lab
from harness.a2a import result_of, sse_data
from harness.process import PATIENCE

from ... import calls, gateways, usage
from ...calls import ID, WrongReply
from ...models import HeldAnswer
from ...options import Options
from ...report import mebibytes
from ...results import Verdict
from .answers import Reader
from .finding import Finding

RECEIVE_BUFFER = 4096
PIECE = 8000


@dataclass(frozen=True)
class Case:
    name: str
    is_early: bool


CASES = (Case("before it is streamed", is_early=True), Case("once it is there", is_early=False))


def _subscribe(lab: Lab, gateway: Gateway, task: str) -> http.client.HTTPResponse:
    """Reads no more than the head of the response."""
    line = http.client.HTTPConnection(gateway.url.removeprefix("http://"))
    lab.callback(line.close)
    line.sock = socket.socket()
    line.sock.settimeout(PATIENCE)
    line.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
    line.sock.connect((line.host, line.port))
    body = calls.rpc("SubscribeToTask", {"id": task}).replace(ID, "1")
    line.request("POST", "/", body, {"A2A-Version": "1.0", "Content-Type": "application/json"})
    response = line.getresponse()
    if response.status != 200 or not response.getheader("Content-Type", "").startswith("text/event-stream"):
        raise WrongReply(f"a subscription gave {response.status} {response.read(500)!r}")
    return response


def _rise(lab: Lab, size: int, count: int, case: Case) -> int:
    """The task's sender reads its own stream, which shows when the whole answer is there."""
    answer = HeldAnswer(lab, size, PIECE)
    gateway = gateways.serve(lab, answer.config)
    pid = gateways.pid(gateway)
    sender = Reader(gateway.a2a.stream("Go on."), answer.text)
    usage.wait_until_quiet(pid)
    before = usage.resident(pid)

    stalled = [_subscribe(lab, gateway, sender.task_id) for _ in range(count if case.is_early else 0)]
    answer.begin.set()
    sender.read_answer()
    stalled += [_subscribe(lab, gateway, sender.task_id) for _ in range(count - len(stalled))]
    usage.wait_until_quiet(pid, 0.2)
    rise = usage.resident(pid) - before

    answer.end.set()
    sender.read_to_the_end()
    # Memory is not to be saved by dropping what they have yet to read.
    for response in {stalled[0], stalled[-1]}:
        lines = (line.decode().rstrip("\r\n") for line in response)
        Reader(map(result_of, sse_data(lines)), answer.text).read_to_the_end()
    gateway.process.kill()
    return rise


def subscribers(lab: Lab, options: Options) -> Finding:
    count, size = options.size((100, 8_000_000), brief=(3, 80_000))
    verdicts, notes = [], {}
    for case in CASES:
        one, many = (_rise(lab, size, number, case) for number in (1, count))
        work = f"{count} subscribers that do not read an answer of {size / 1e6:g} MB, and come {case.name}"
        verdicts.append(Verdict(f"Memory for {work}", "one", [(many - one) / usage.MIB], "under", 16, "MiB more"))
        notes[work] = f"A rise of {mebibytes(many)}, and of {mebibytes(one)} with one"
    return Finding(verdicts, notes)
