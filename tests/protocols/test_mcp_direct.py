"""A stateless `tools/call` that needs no stream takes a short way through the server, and must end the same."""

import json

import pytest

from harness import eventually
from harness.a2a import sse_data
from peers.mcp_wire import STATELESS, McpError, McpServer

OWN = "io.modelcontextprotocol/"
META = {f"{OWN}protocolVersion": "2026-07-28", f"{OWN}clientCapabilities": {}}


@pytest.fixture(scope="module")
def gateway(module_lab):
    upstream = McpServer(STATELESS)

    @upstream.tool("Fails with a code.")
    def fail(call):
        raise McpError(call.arguments["code"], "As you asked.")

    config = """
        plugins.probe.source = "${PROBE}"
        upstreams.odd.mcp = "${ODD}"
        policies = [{ source = "builtin:rules", config = { deny = "probe__flood", confirm = "probe__count" } }]
    """
    return module_lab.serve(config, ODD=module_lab.web(upstream).url + "/mcp")


def request(tool, arguments, *, meta=META, headers=None):
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    own = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": tool,
    }
    body = {"jsonrpc": "2.0", "id": "one", "method": "tools/call", "params": params}
    return {"json": body, "headers": own | (headers or {})}


def message_of(response):
    is_stream = response.headers["content-type"].startswith("text/event-stream")
    return list(sse_data(response.text.splitlines()))[-1] if is_stream else response.json()


@pytest.mark.parametrize(
    ("tool", "arguments", "word"),
    [
        ("probe__echo", {"text": "hello"}, "hello"),
        ("probe__echo", {"text": 1}, "are wrong"),
        ("probe__flood", {"bytes": 1}, "denied"),
        ("probe__trap", {}, "trapped"),
        *[("odd__fail", {"code": code}, "As you asked") for code in (-32002, -32020, -32021, -32022, -32601, -32603)],
    ],
)
def test_the_reply_is_the_one_that_a_client_with_a_stream_gets(gateway, tool, arguments, word):
    direct = gateway.http.post("/mcp", **request(tool, arguments))
    streamed = gateway.http.post("/mcp", **request(tool, arguments, meta=META | {"progressToken": 1}))
    assert (direct.status_code, message_of(direct)) == (streamed.status_code, message_of(streamed))
    assert word in json.dumps(message_of(direct))


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"headers": {"Mcp-Name": "probe__trap"}}, 400),
        ({"headers": {"Mcp-Method": "tools/list"}}, 400),
        ({"headers": {"Accept": "application/json"}}, 406),
        ({"headers": {"Mcp-Session-Id": "made-up"}}, 404),
        ({"meta": {f"{OWN}protocolVersion": "2026-07-28"}}, 400),
        ({"meta": META | {f"{OWN}protocolVersion": "2025-11-25"}}, 400),
    ],
)
def test_a_request_that_is_not_plainly_valid_is_still_refused(gateway, fault, status):
    assert gateway.http.post("/mcp", **request("probe__echo", {"text": "hello"}, **fault)).status_code == status


def test_a_slow_result_comes_on_a_stream_and_a_client_that_goes_for_good_cancels_its_call(gateway):
    def held():
        return gateway.as_operator().get("/api/v1/tasks?held=true")["tasks"]

    with gateway.http.stream("POST", "/mcp", **request("probe__count", {})) as response:
        assert response.headers["content-type"] == "text/event-stream"
        [task] = eventually(held)
        assert gateway.as_operator().post(f"/api/v1/tasks/{task['id']}/approve").status == 200
        assert next(sse_data(response.iter_lines()))["result"]["content"] == [{"type": "text", "text": "1"}]

    # Behind a proxy, an anonymous client could not come back for its call.
    with gateway.http.stream("POST", "/mcp", **request("probe__count", {}, headers={"X-Forwarded-For": "192.0.2.1"})):
        [task] = eventually(held)
    eventually(lambda: gateway.a2a.get(task["id"]).state == "canceled")
