"""The world outside the gateway: a server that counts each effect by its key, however it arrives."""

import threading
from collections import Counter, defaultdict

from harness import Request, Response, WebServer, eventually
from harness.process import PATIENCE

KEY = {"name": "key", "in": "path", "required": True, "schema": {"type": "string"}}
OPERATIONS = {"post": "write", "get": "read", "put": "put"}
DESCRIPTION = {
    "openapi": "3.1.0",
    "info": {"title": "Ledger", "version": "1"},
    "paths": {
        "/effects/{key}": {method: {"operationId": name, "parameters": [KEY]} for method, name in OPERATIONS.items()}
    },
}


class Ledger(WebServer):
    """Answers "did KEY" to any request for `/effects/KEY`, and to an A2A message whose text is KEY."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: dict[str, list[Request]] = defaultdict(list)
        self._gates: dict[str, threading.Event] = {}
        super().__init__(self._answer)

    def __exit__(self, *_) -> None:
        self.release(*self._gates)
        super().__exit__()

    def config(self) -> str:
        """The tools `ledger__write`, `ledger__read` and `ledger__put`, and a probe that may use everything."""
        return f"""
            upstreams.ledger = {{ openapi = "{self.url}/openapi.json", base_url = "{self.url}" }}
            plugins.probe.source = "${{PROBE}}"
            plugins.probe.allow.tools = ["*"]
            plugins.probe.allow.http = ["{self.url}"]
            plugins.probe.allow.kv = true
        """

    def at(self, key: str) -> str:
        return f"{self.url}/effects/{key}"

    def seen(self, key: str) -> list[Request]:
        with self._lock:
            return list(self._seen.get(key, []))

    def count(self, key: str) -> int:
        return len(self.seen(key))

    def counts(self, prefix: str = "") -> Counter[str]:
        with self._lock:
            return Counter({key: len(seen) for key, seen in self._seen.items() if key.startswith(prefix)})

    def hold(self, *keys: str) -> None:
        """The first request for each key takes effect, but gets no answer until it is released."""
        self._gates |= {key: threading.Event() for key in keys}

    def release(self, *keys: str) -> None:
        for key in keys:
            self._gates[key].set()

    def wait_for(self, *keys: str) -> None:
        eventually(lambda: all(map(self.count, keys)), PATIENCE)

    def _record(self, key: str, request: Request) -> str:
        with self._lock:
            self._seen[key].append(request)
            first = len(self._seen[key]) == 1
        if first and key in self._gates:
            self._gates[key].wait()
        return f"did {key}"

    def _answer(self, request: Request) -> Response:
        if request.path.startswith("/effects/"):
            text = self._record(request.path.removeprefix("/effects/"), request)
            return Response(text, headers={"Content-Type": "text/plain"})
        if request.path == "/rpc":
            parts = [
                {"kind": "text", "text": self._record(request.json["params"]["message"]["parts"][0]["text"], request)}
            ]
            reply = {"kind": "message", "role": "agent", "messageId": "reply", "parts": parts}
            return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": reply})
        if request.path == "/.well-known/agent-card.json":
            return Response({"name": "Clerk", "url": f"{self.url}/rpc", "protocolVersion": "0.3.0", "skills": []})
        return Response(DESCRIPTION) if request.path == "/openapi.json" else Response(status=404)
