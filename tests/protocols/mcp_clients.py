"""What the MCP tests share: the hotel behind a gateway, and clients of it."""

import itertools
import json

import anyio
import mcp
from mcp.client.oauth import BearerAuth

from harness import Gateway, Lab, RpcError
from harness.a2a import sse_data
from peers.mcp_hotel import hotel_server
from peers.mcp_wire import NAMED_BY, OWN, SESSION, STATELESS, TASKS, McpServer


def open_hotel(lab: Lab, era: str) -> tuple[McpServer, str]:
    """A hotel of that era, and its URL."""
    hotel = hotel_server(era)
    return hotel, f"{lab.web(hotel).url}/mcp"


def connect(gateway: Gateway, era: str, **options) -> mcp.Client:
    """The official Python client, with the gateway's key if it has one."""
    key = gateway.http.headers.get("Authorization", "").removeprefix("Bearer ")
    options |= {"auth": BearerAuth(key)} if key else {}
    mode = "legacy" if era == SESSION else "auto"
    return mcp.Client(f"{gateway.url}/mcp", mode=mode, cache=None, read_timeout_seconds=60, **options)


def wire(model) -> dict:
    """One of the SDK's objects, as it was sent."""
    return model.model_dump(by_alias=True, mode="json", exclude_unset=True)


def text_of(result) -> str:
    assert not result.is_error, result
    return "".join(block.text for block in result.content)


async def until(check):
    """`eventually`, for a test whose client has to go on reading."""
    with anyio.fail_after(30):
        while not (value := check()):
            await anyio.sleep(0.02)
    return value


class Heard(list):
    """The method and URI of each notification. `note` is the message handler."""

    async def note(self, message):
        if not isinstance(message, Exception):
            self.append((message.method.removeprefix("notifications/"), getattr(message.params, "uri", None)))


class Person:
    """An elicitation callback that gives these answers in turn: a form's content, or an action."""

    def __init__(self, *answers: dict | str):
        self.answers = list(answers)
        self.asked: list[dict] = []

    async def __call__(self, _context, question):
        self.asked.append(wire(question))
        answer = self.answers.pop(0)
        if isinstance(answer, str):
            return mcp.types.ElicitResult(action=answer)
        return mcp.types.ElicitResult(action="accept", content=answer)


class Stateless:
    """A bare client of 2026-07-28, for tests that look at single rounds, and for tasks, which the SDKs lack."""

    ids = itertools.count(1)

    def __init__(self, gateway: Gateway, *, tasks: bool = False):
        self.http = gateway.http
        self.capabilities = {"elicitation": {}} | ({"extensions": {TASKS: {}}} if tasks else {})

    def rpc(self, method: str, **params) -> dict:
        meta = {OWN + "protocolVersion": STATELESS, OWN + "clientCapabilities": self.capabilities}
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": STATELESS}
        headers |= {"Mcp-Method": method} | ({"Mcp-Name": params[NAMED_BY[method]]} if method in NAMED_BY else {})
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params | {"_meta": meta}}
        response = self.http.post("/mcp", json=request, headers=headers)
        streamed = response.headers["content-type"].startswith("text/event-stream")
        reply = list(sse_data(response.iter_lines()))[-1] if streamed else json.loads(response.text)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def call(self, name: str, arguments: dict | None = None, **more) -> dict:
        return self.rpc("tools/call", name=name, arguments=arguments or {}, **more)


def accept(asking: dict, **content) -> dict:
    """The `inputResponses` for a result or a task that has one question."""
    (key,) = asking["inputRequests"]
    return {key: {"action": "accept", "content": content}}
