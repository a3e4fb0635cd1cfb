"""Puts an MCP server on stdio under load, with a fixed number of calls in flight."""

import json
import os
import select
import subprocess
import time
from collections.abc import Sequence

from harness import Lab
from harness.environment import environment
from harness.process import PATIENCE

from .calls import ARGUMENTS, COUNT, ID, INITIALIZE, INITIALIZED, WrongReply, compact, fresh_ids, read_tool_result, rpc
from .compare import Contender, Timing


class Server:
    def __init__(self, lab: Lab, name: str, command: Sequence[object], tool: str, **env: object):
        self._name, self._unread = name, b""
        self._request = (rpc("tools/call", {"name": tool, "arguments": ARGUMENTS}).replace(ID, "%d") + "\n").encode()
        self._process = lab.enter_context(
            subprocess.Popen(
                [str(word) for word in command],
                cwd=lab.directory,
                env=environment(**env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        )
        lab.callback(self._process.kill)
        self._write(f"{rpc('initialize', INITIALIZE).replace(ID, '0')}\n".encode())
        self._read()
        self._write(f"{compact(INITIALIZED)}\n".encode())

    def contender(self) -> Contender:
        self._load(0, 1)
        return Contender(self._name, self._process.pid, self._load)

    def _load(self, seconds: int, in_flight: int) -> Timing:
        sent: dict[int, float] = {}
        latencies: list[float] = []
        next_id, began = fresh_ids(), time.monotonic()
        now = began
        while (is_sending := now <= began + seconds) or sent:
            if is_sending:
                ids = range(next_id, next_id + in_flight - len(sent))
                next_id = ids.stop
                sent |= dict.fromkeys(ids, time.monotonic())
                self._write(b"".join(self._request % one for one in ids))
            lines = self._read()
            now = time.monotonic()
            for reply in map(json.loads, lines):
                if "method" in reply:
                    continue
                if reply.get("id") not in sent or "result" not in reply or read_tool_result(reply) != {"text": COUNT}:
                    raise WrongReply(f"{self._name} gave {reply}")
                latencies.append((now - sent.pop(reply["id"])) * 1e3)
        latencies.sort()
        calls = len(latencies)
        return Timing(calls, now - began, latencies[calls // 2], latencies[calls * 99 // 100])

    def _write(self, lines: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(lines)
        self._process.stdin.flush()

    def _read(self) -> list[bytes]:
        """Every whole line that has come, and at least one."""
        assert self._process.stdout
        while b"\n" not in self._unread:
            is_ready = select.select([self._process.stdout], [], [], PATIENCE)[0]
            if not is_ready or not (more := os.read(self._process.stdout.fileno(), 1 << 16)):
                raise WrongReply(f"{self._name} stopped answering")
            self._unread += more
        *lines, self._unread = self._unread.split(b"\n")
        return lines
