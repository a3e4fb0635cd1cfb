"""MCP servers inside the test, which a test wraps to give them a fault."""

from harness import Request, Response
from peers.mcp_wire import SESSION, McpServer, text


class Quiet(McpServer):
    """Has the tool `greet`. It never announces a change, and has no stream whose end would betray a restart."""

    def __init__(self, era: str = SESSION):
        super().__init__(era)
        self.add("greet")

    def add(self, name: str, **fields: object) -> None:
        self.tool("Greets.", **fields)(lambda _: text("Hello."), name)

    def announce(self, what: str, **params: str) -> None:
        pass

    def __call__(self, request: Request) -> Response:
        return Response(status=405) if request.method == "GET" else super().__call__(request)


def method_of(request: Request) -> str | None:
    return request.json.get("method") if request.method == "POST" else None
