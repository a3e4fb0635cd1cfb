"""A bare MCP client with a session, since the SDKs keep to the rules and hide the streams."""

import contextlib
import itertools
import json
from collections.abc import Iterator

import httpx

from harness import Gateway
from harness.a2a import result_of
from peers.mcp_wire import INFO, SESSION


class Session:
    def __init__(self, gateway: Gateway, **capabilities):
        self.http, self.ids = gateway.http, itertools.count(1)
        self.headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": SESSION}
        hello = {"protocolVersion": SESSION, "capabilities": capabilities, "clientInfo": INFO}
        self.headers["Mcp-Session-Id"] = self.post(id=0, method="initialize", params=hello).headers["Mcp-Session-Id"]
        self.post(method="notifications/initialized")

    def at(self, gateway: Gateway) -> "Session":
        """Its further requests go to this replica."""
        self.http = gateway.http
        return self

    def post(self, **message) -> httpx.Response:
        return self.http.post("/mcp", json={"jsonrpc": "2.0"} | message, headers=self.headers).raise_for_status()

    def status(self, path: str = "/mcp") -> int:
        """That of a ping."""
        return self.http.post(
            path, json={"jsonrpc": "2.0", "id": 1, "method": "ping"}, headers=self.headers
        ).status_code

    def rpc(self, method: str, **params) -> dict:
        response = self.post(id=next(self.ids), method=method, params=params)
        streamed = response.headers["content-type"].startswith("text/event-stream")
        return result_of(list(Events(response))[-1] if streamed else response.json())

    @contextlib.contextmanager
    def call(self, id: int | str, name: str, meta: dict | None = None, **arguments) -> Iterator["Events"]:
        """For a call that is answered with a stream."""
        params = {"name": name, "arguments": arguments, "_meta": meta or {}}
        request = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
        with self.http.stream("POST", "/mcp", json=request, headers=self.headers) as response:
            yield Events(response)

    @contextlib.contextmanager
    def listen(self, after: str | None = None) -> Iterator["Events"]:
        headers = self.headers | ({"Last-Event-ID": after} if after else {})
        with self.http.stream("GET", "/mcp", headers=headers) as response:
            yield Events(response)


class Events:
    """The messages of a stream. `last_id` is that of the last event that was read."""

    def __init__(self, response: httpx.Response):
        assert response.headers["content-type"].startswith("text/event-stream"), response.read()
        self.lines, self.last_id = response.iter_lines(), None

    def __iter__(self):
        return self

    def __next__(self) -> dict:
        while True:
            name, _, value = next(self.lines).partition(":")
            if name == "id":
                self.last_id = value.strip()
            elif name == "data" and value.strip():
                return json.loads(value)

    def opening_id(self) -> str:
        """That of the empty event that opens it."""
        self.last_id = next(line for line in self.lines if line.startswith("id:")).removeprefix("id:").strip()
        return self.last_id
