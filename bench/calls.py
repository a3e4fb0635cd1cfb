"""The request that is timed, in each protocol, and what its reply must hold.

In a request, `ID` becomes a new number each time, and `PICK` becomes each of `picks` in turn.
"""

import http.client
import itertools
import json
import re
import urllib.parse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.a2a import sse_data
from harness.process import PATIENCE

ID, PICK = "@ID@", "@PICK@"
SESSIONS, STATELESS = REVISIONS = ("2025-11-25", "2026-07-28")
TEXT, COUNT = "one two three", "3"
ARGUMENTS: dict[str, object] = {"text": TEXT}
CLIENT = {"name": "bench", "version": "1"}
INITIALIZE = {"protocolVersion": SESSIONS, "capabilities": {}, "clientInfo": CLIENT}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
COMPLETED = "TASK_STATE_COMPLETED"

_blocks = itertools.count(1)


class WrongReply(Exception):
    """A contender gave a wrong reply, or none. Its figures would mean nothing, so this ends the run."""


def fresh_ids() -> int:
    """The first of ten million numbers that no request has had."""
    return next(_blocks) * 10_000_000


@dataclass(frozen=True)
class Call:
    url: str
    body: str
    read: Callable[[Any], dict[str, str]]
    """Takes from a parsed reply the fields that `expected` names."""
    expected: dict[str, str]
    headers: dict[str, str] = field(default_factory=dict)
    picks: Sequence[str] = ("",)

    def request(self) -> str:
        """As it goes on the wire, but with no Content-Length."""
        url = urllib.parse.urlsplit(self.url)
        headers = {"Host": url.netloc, "Content-Type": "application/json"} | self.headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {_target(url)} HTTP/1.1\r\n{lines}\r\n{self.body}"

    def connect(self) -> http.client.HTTPConnection:
        url = urllib.parse.urlsplit(self.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        return kind(url.netloc, timeout=PATIENCE)

    def send(self, kept: http.client.HTTPConnection | None = None) -> tuple[http.client.HTTPResponse, str]:
        """On a connection that is `kept` open, or else on one of its own."""
        number = str(fresh_ids())

        def fill(text: str) -> str:
            return text.replace(ID, number).replace(PICK, self.picks[0])

        url = urllib.parse.urlsplit(fill(self.url))
        headers = {"Content-Type": "application/json"} | {name: fill(value) for name, value in self.headers.items()}
        connection = kept or self.connect()
        try:
            connection.request("POST", _target(url), fill(self.body).encode(), headers)
            response = connection.getresponse()
            return response, response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise WrongReply(f"{self.url} gave no reply: {error}") from error
        finally:
            if not kept:
                connection.close()

    def verify(self, kept: http.client.HTTPConnection | None = None) -> list[str]:
        """Makes the call once and parses the reply in full. Returns the expected fields as this server spells them."""
        response, reply = self.send(kept)
        try:
            is_stream = response.getheader("Content-Type", "").startswith("text/event-stream")
            found = self.read(_last_event(reply) if is_stream else json.loads(reply))
        except (ValueError, LookupError, TypeError):
            found = None
        if response.status != 200 or found != self.expected:
            raise WrongReply(f"{self.url} should give {self.expected}, but gave {response.status} {reply[:500]}")
        return [_spelling(name, value, reply) for name, value in self.expected.items()]


def _target(url: urllib.parse.SplitResult) -> str:
    return (url.path or "/") + (f"?{url.query}" if url.query else "")


def _last_event(reply: str) -> Any:
    # A stream may open with an event that has no data.
    return list(sse_data(line for line in reply.splitlines() if line.strip() != "data:"))[-1]


def _spelling(name: str, value: str, reply: str) -> str:
    spellings = (match for match in re.finditer(rf'"{name}"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")', reply))
    return next(match[0] for match in spellings if json.loads(match[1]) == value)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def rpc(method: str, params: object) -> str:
    return f'{{"jsonrpc":"2.0","id":{ID},"method":"{method}","params":{compact(params)}}}'


def echo(url: str) -> Call:
    return Call(url, compact(ARGUMENTS), lambda reply: dict(reply), {"text": TEXT})


def rest(url: str, tool: str, arguments: object = ARGUMENTS, text: str = COUNT, picks: Sequence[str] = ("",)) -> Call:
    def read(reply: Any) -> dict[str, str]:
        return {"text": reply["parts"][0]["text"]}

    return Call(f"{url}/api/v1/tools/{tool}", compact(arguments), read, {"text": text}, picks=picks)


def read_tool_result(reply: Any) -> dict[str, str]:
    return {} if reply["result"].get("isError") else {"text": reply["result"]["content"][0]["text"]}


def mcp(
    url: str, tool: str, revision: str, *, sessions: int = 1, arguments: object = ARGUMENTS, text: str = COUNT
) -> Call:
    """In the revision that has sessions, this opens that many, and the calls take them in turn."""
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    params = {"name": tool, "arguments": arguments}
    if revision == STATELESS:
        meta = {"protocolVersion": revision, "clientCapabilities": {}, "clientInfo": CLIENT}
        params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": tool}
    call = Call(url, rpc("tools/call", params), read_tool_result, {"text": text}, headers)
    opened = [] if revision == STATELESS else list(filter(None, (_open_session(call) for _ in range(sessions))))
    return _in_sessions(call, opened) if opened else call


def _in_sessions(call: Call, sessions: list[str]) -> Call:
    return replace(call, headers=call.headers | {"Mcp-Session-Id": PICK}, picks=sessions)


def _open_session(call: Call) -> str | None:
    """A server may do without one."""
    response, reply = replace(call, body=rpc("initialize", INITIALIZE)).send()
    if response.status != 200:
        raise WrongReply(f"{call.url} refused `initialize` with {response.status} {reply[:500]}")
    session = response.getheader("Mcp-Session-Id")
    replace(_in_sessions(call, [session]) if session else call, body=compact(INITIALIZED)).send()
    return session


def read_task(task: Any) -> dict[str, str]:
    return {"state": task["status"]["state"], "text": task["artifacts"][0]["parts"][0]["text"]}


def a2a(url: str, method: str, params: object, read: Callable[[Any], dict[str, str]], **expected: str) -> Call:
    return Call(url, rpc(method, params), lambda reply: read(reply["result"]), expected, {"A2A-Version": "1.0"})


def a2a_message(text: str, **fields: object) -> dict[str, object]:
    # The id is long enough for the gateway to store it against repeats, as it does with a UUID.
    return {
        "message": {"messageId": f"benchmark-message-{ID}", "role": "ROLE_USER", "parts": [{"text": text}]} | fields
    }


def a2a_task(url: str, params: object, text: str = COUNT) -> Call:
    """A message whose task completes with this text."""
    return a2a(url, "SendMessage", params, lambda result: read_task(result["task"]), state=COMPLETED, text=text)


def a2a_send(url: str, skill: str, sent: str = TEXT, text: str = COUNT) -> Call:
    return a2a_task(url, a2a_message(sent, metadata={"skill": skill}), text)
