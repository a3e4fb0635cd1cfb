"""The official A2A SDKs for Python and JavaScript, as clients and as agents on each binding of 1.0.

A client is one process for many calls. It reads a line `{"url", "binding", "headers", "method", "params"}` for each
call, with the method's name and parameters as JSON-RPC has them. It prints a line `{"result"}` for the result or for
each event, and then `{}` or `{"error": "CLASS: MESSAGE"}`.
"""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .a2a import A2A
from .environment import NODE_BIN, PEERS, environment, python
from .lab import Lab
from .process import Process, free_port

LANGUAGES = ["python", "javascript"]
BINDINGS = ["JSONRPC", "HTTP+JSON", "GRPC"]


def command(language: str, peer: str) -> list[object]:
    return [python(), PEERS / f"{peer}.py"] if language == "python" else ["node", PEERS / f"{peer}.cjs"]


def start_agent(lab: Lab, language: str) -> Process:
    """Starts the agent that `peers/a2a_agent.py` describes."""
    port = free_port()
    return lab.spawn(f"{language}-agent", [*command(language, "a2a_agent"), port], port=port, NODE_PATH=NODE_BIN.parent)


def start_client(lab: Lab, language: str) -> subprocess.Popen[str]:
    env = environment(NODE_PATH=NODE_BIN.parent)
    words = map(str, command(language, "a2a_client"))
    process = lab.enter_context(
        subprocess.Popen([*words], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )
    lab.callback(process.kill)
    return process


class SdkError(Exception):
    """What an SDK raised."""


@dataclass
class SdkClient(A2A):
    """Has the bare client's methods. Each stream must be read to its end before the next call."""

    process: subprocess.Popen[str]
    url: str
    binding: str
    headers: dict[str, str] = field(default_factory=dict)

    def at(self, url: str, **headers: str) -> "SdkClient":
        return replace(self, url=url, headers=headers)

    def rpc(self, method: str, params: dict) -> dict:
        (result,) = self.events(method, params)
        return result

    def events(self, method: str, params: dict) -> Iterator[dict]:
        call = {"url": self.url, "binding": self.binding, "headers": self.headers, "method": method, "params": params}
        print(json.dumps(call), file=self.process.stdin, flush=True)
        while "result" in (line := json.loads(self.process.stdout.readline())):
            yield line["result"]
        if "error" in line:
            raise SdkError(line["error"])
