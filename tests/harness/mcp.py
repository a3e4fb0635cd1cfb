"""A bare MCP client, for tests that look at the wire."""

import json

import httpx

OWN = "io.modelcontextprotocol/"
SESSION, STATELESS = ERAS = ("2025-11-25", "2026-07-28")


class Mcp:
    """Opens a session, if its era has them. `headers` are those that each request needs."""

    def __init__(self, http: httpx.Client, era: str = SESSION):
        self.http, self.era = http, era
        self.headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        if era == SESSION:
            hello = {"protocolVersion": era, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
            self.headers["Mcp-Session-Id"] = self.request("initialize", hello).headers["Mcp-Session-Id"]
            http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=self.headers)
        self.headers["MCP-Protocol-Version"] = era

    def request(self, method: str, params: dict, dumps=json.dumps) -> httpx.Response:
        """The whole response, which is JSON or events."""
        headers = dict(self.headers)
        if self.era == STATELESS:
            meta = {f"{OWN}protocolVersion": self.era, f"{OWN}clientCapabilities": {}}
            params = params | {"_meta": meta | params.get("_meta", {})}
            headers["Mcp-Method"] = method
            if name := params.get("name") or params.get("uri"):
                headers["Mcp-Name"] = name
        body = dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return self.http.post("/mcp", content=body, headers=headers)
