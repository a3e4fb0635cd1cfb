"""Each way in which an MCP server says that it has forgotten a session."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Response
from peers.mcp_wire import McpError, text
from upstreams.servers import Quiet, method_of


def error(id, code, message):
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


REFUSALS = {
    "http_404": lambda _: Response("Not found", 404),
    "http_404_as_json": lambda _: Response(error("server-error", -32600, "Session not found"), 404),
    "http_400_with_no_id": lambda _: Response(
        {"jsonrpc": "2.0", "error": {"code": -32000, "message": "Bad Request: No valid session ID provided"}}, 400
    ),
    "http_400_with_a_null_id": lambda _: Response(error(None, -32000, "Bad Request: Server not initialized"), 400),
    "http_400_as_text": lambda _: Response("Bad Request: No valid session ID provided", 400),
    "http_401": lambda _: Response("Unauthorized: Session not found", 401),
    "http_410": lambda _: Response("The session has expired", 410),
    "http_500": lambda _: Response({"message": "Unknown session"}, 500),
    "http_200_with_an_error": lambda id: Response(error(id, -32001, "Session not found")),
}


class Forgetful(Quiet):
    """With `always`, it takes no call in any session."""

    def __init__(self, refusal):
        super().__init__()
        self.refusal, self.always, self.attempts = refusal, False, 0

    def __call__(self, request):
        if method_of(request) == "tools/call":
            self.attempts += 1
            if self.always:
                self.sessions.clear()
        if request.method == "POST" and request.headers["Mcp-Session-Id"] not in (None, *self.sessions):
            return self.refusal(request.json.get("id"))
        return super().__call__(request)


@pytest.fixture(scope="module")
def servers():
    names = {name: name for name in REFUSALS} | {
        "crowded": "http_400_with_no_id",
        "hopeless": "http_404",
        "shop": "http_404",
    }
    return {name: Forgetful(REFUSALS[way]) for name, way in names.items()}


@pytest.fixture(scope="module")
def gateway(module_lab, servers):
    """It never probes, so that a call is the first to meet the loss."""
    servers["shop"].add("book")
    return module_lab.serve(
        "".join(
            f'upstreams.{name} = {{ mcp = "{module_lab.web(server).url}", timeout = "10s", probe_interval = "1h" }}\n'
            for name, server in servers.items()
        )
    )


@pytest.mark.parametrize("way", REFUSALS)
def test_the_refused_call_is_sent_again_in_a_new_session(gateway, servers, way):
    server = servers[way]
    server.sessions.clear()
    assert gateway.call(f"{way}__greet").text == "Hello."
    assert (len(server.called("greet")), server.attempts) == (1, 2)

    # This loss may be met first by the listing that follows a new session.
    server.sessions.clear()
    assert gateway.call(f"{way}__greet").text == "Hello."
    assert len(server.called("greet")) == 2


def test_calls_at_once_share_one_new_session(gateway, servers):
    server = servers["crowded"]
    server.sessions.clear()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: gateway.call("crowded__greet").text, range(8))) == ["Hello."] * 8
    assert len(server.called("greet")) == 8
    assert sum(call.method == "initialize" for call in server.calls) == 2


def test_a_call_is_sent_again_only_once(gateway, servers):
    server = servers["hopeless"]
    server.always = True
    assert "hopeless" in gateway.call("hopeless__greet").body["detail"]
    assert server.attempts == 2


def raises(_):
    raise McpError(-32001, "Session not found")


@pytest.mark.parametrize(
    "tool", [raises, lambda _: text("Session not found") | {"isError": True}], ids=["as an error", "as a result"]
)
def test_a_tools_own_word_of_a_session_is_passed_on(gateway, servers, tool):
    server = servers["shop"]
    server.tool("Books a session at the gym.")(tool, "book")
    attempts, sessions = server.attempts, set(server.sessions)
    assert "Session not found" in gateway.call("shop__book").body["detail"]
    assert (server.attempts, set(server.sessions)) == (attempts + 1, sessions)


def test_a_500_after_the_tool_ran_is_not_taken_for_a_lost_session(lab):
    server = Quiet()

    def fails_afterwards(request):
        response = server(request)
        return Response("The database session has expired", 500) if method_of(request) == "tools/call" else response

    gateway = lab.serve(f'upstreams.shop.mcp = "{lab.web(fails_afterwards).url}"')
    assert "500" in gateway.call("shop__greet").body["detail"]
    assert len(server.called("greet")) == 1
