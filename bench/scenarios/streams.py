"""The memory that a gateway holds for each open stream."""

import contextlib
import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

from harness import Gateway, Lab
from harness.a2a import message
from harness.process import PATIENCE

from .. import gateways, usage
from ..calls import WrongReply
from ..options import Options
from ..report import mebibytes
from ..results import Result, Table, Verdict

CLIENTS = 16
LAST_CHUNK = b"\r\n0\r\n\r\n"
# A task that waits for an approver is parked. One that sleeps, or queues for an instance to sleep in, is in memory.
KINDS: dict[str, tuple[str, dict[str, object]]] = {
    "held": ("probe__echo", {"text": "May I?"}),
    "running": ("probe__sleep", {"millis": 900_000}),
}


def _open(gateway: Gateway, skill: str, arguments: dict[str, object]) -> tuple[socket.socket, bytes]:
    """Starts a task, and returns its stream with what has been read of it."""
    params = {"message": message(arguments, skill=skill)}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": params})
    address = gateway.url.removeprefix("http://")
    head = f"Host: {address}\r\nA2A-Version: 1.0\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    stream = socket.create_connection(("127.0.0.1", int(address.partition(":")[2])), PATIENCE)
    stream.sendall(f"POST / HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    read = b""
    while b'"task"' not in read:
        if b'"error"' in read or not (more := stream.recv(1 << 16)):
            raise WrongReply(f"a stream did not open with its task: {read!r}")
        read += more
    return stream, read


def _check_still_open(stream: socket.socket, read: bytes) -> None:
    stream.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while more := stream.recv(1 << 16):
            read += more
        read += LAST_CHUNK
    if read.endswith(LAST_CHUNK):
        raise WrongReply(f"a stream ended early: {read[-500:]!r}")


def _resident_around(lab: Lab, count: int, skill: str, arguments: dict[str, object]) -> tuple[int, int]:
    gateway = gateways.serve(lab, gateways.probe_that_holds_echo())
    pid = gateways.pid(gateway)
    opened = [_open(gateway, skill, arguments)]
    before = usage.resident(pid)
    with ThreadPoolExecutor(CLIENTS) as pool:
        opened += pool.map(lambda _: _open(gateway, skill, arguments), range(count))
    usage.wait_until_quiet(pid)
    after = usage.resident(pid)
    for stream, read in opened:
        _check_still_open(stream, read)
    gateway.process.kill()
    for stream, _ in opened:
        stream.close()
    return before, after


def streams(lab: Lab, options: Options) -> Result:
    """resident memory for each of 10,000 open streams"""
    count = options.size(10_000, brief=20)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    verdicts, rows = [], []
    for kind, call in KINDS.items():
        before, after = _resident_around(lab, count, *call)
        rows.append([kind, mebibytes(before), mebibytes(after)])
        work = f"Memory for each of {count:,} open streams, of {kind} tasks"
        verdicts.append(Verdict(work, "", [(after - before) / count / usage.KIB], "under", 50, "KiB"))
    return Result(verdicts, tables=[Table(["Tasks", "Resident with one stream", f"With {count:,} more"], rows)])
