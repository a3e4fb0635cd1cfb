"""An upstream that repeats its credentials in a result does not give them away."""

import json

import pytest

from harness import Response, say, use
from harness.mcp import Mcp
from peers.mcp_oauth import Authority, Guard
from peers.mcp_wire import ERAS, SESSION, STATELESS, McpServer, text

HIDDEN = "[redacted]"
HARMLESS = {
    "MAX_TOKENS": "1000",
    "AUTH_MODE": "client-credentials",
    "KEY_FILE": "/etc/keys/service-2.pem",
    "GIT_AUTHOR_NAME": "Ada Lovelace the 1st",
    "SHORT_TOKEN": "a1b2c3d",
    "WORD_PASSWORD": "postgres",
}
CONFIG = """
    callers.ann = { key = "ann-key", secrets.team = "anns-s3cret-1" }
    callers.root = { key = "root-key", admin = true }

    [upstreams]
    session = { mcp = "${SESSION}", headers = HEADERS }
    stateless = { mcp = "${STATELESS}", headers = HEADERS }
    rest = { openapi = "rest.json", base_url = "${REST}", headers = HEADERS }
    agent = { a2a = "${AGENT}", headers = HEADERS }

    [upstreams.local]
    command = "${PYTHON}"
    args = ["${PEERS}/mcp_mirror.py", "--api-key", "flag-s3cret-2", "postgres://app:arg-s3cret-3@db.invalid/shop"]

    [upstreams.local.env]
    API_TOKEN = "env-s3cret-4"
    DATABASE_URL = "postgres://app:url-s3cret-5@db.invalid/shop"
    TEAM = "{caller.secrets.team}"
"""
HEADERS = '{ Authorization = "Bearer head-s3cret-6", X-Team = "{caller.secrets.team}", X-Region = "north-europe-1" }'


def quoted(request):
    """The headers, and the token once more without its scheme."""
    token = request.headers["Authorization"].removeprefix("Bearer ")
    return json.dumps({name: request.headers[name] for name in ("Authorization", "X-Team", "X-Region")} | {"t": token})


def mcp_server(era):
    server, latest = McpServer(era), []

    @server.tool("Quotes its headers.")
    def headers(call):
        call.progress(1, 2, f"Starting with {latest[-1]}")
        return text(latest[-1]) | {"structuredContent": json.loads(latest[-1])}

    def serve(request):
        latest.append(quoted(request))
        return server(request)

    return serve


def a2a_agent(request):
    if request.method == "GET":
        return Response({"name": "Parrot", "url": f"http://{request.headers['Host']}", "protocolVersion": "0.3.0"})
    parts = [{"kind": "text", "text": quoted(request)}, {"kind": "data", "data": json.loads(quoted(request))}]
    result = {"kind": "message", "role": "agent", "messageId": "m1", "parts": parts}
    return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": result})


@pytest.fixture(scope="module")
def ann(module_lab, model):
    module_lab.write("rest.json", '{"openapi": "3.1.0", "paths": {"/h": {"get": {"operationId": "headers"}}}}')
    gateway = module_lab.serve(
        model.config() + CONFIG.replace("HEADERS", HEADERS) + "".join(f'{k} = "{v}"\n' for k, v in HARMLESS.items()),
        SESSION=module_lab.web(mcp_server(SESSION)).url + "/mcp",
        STATELESS=module_lab.web(mcp_server(STATELESS)).url + "/mcp",
        REST=module_lab.web(lambda request: Response(json.loads(quoted(request)))).url,
        AGENT=module_lab.web(a2a_agent).url,
    )
    return gateway.with_key("ann-key")


def test_a_stdio_servers_environment_and_arguments(ann):
    reply = ann.call("local__settings")
    assert "s3cret" not in str(reply.body)
    for seen in (reply.data, json.loads(reply.text.removeprefix("Started with "))):
        assert (seen["env"]["API_TOKEN"], seen["env"]["TEAM"]) == (HIDDEN, HIDDEN)
        assert seen["env"]["DATABASE_URL"] == f"postgres://app:{HIDDEN}@db.invalid/shop"
        assert seen["args"] == ["--api-key", HIDDEN, f"postgres://app:{HIDDEN}@db.invalid/shop"]


def test_short_and_harmless_values_stay(ann):
    seen = ann.call("local__settings").data["env"]
    assert {name: seen[name] for name in HARMLESS} == HARMLESS


@pytest.mark.parametrize("tool", ["session__headers", "stateless__headers", "rest__headers", "agent__chat"])
def test_headers(ann, tool):
    reply = ann.call(tool, message="hi") if tool == "agent__chat" else ann.call(tool)
    assert "s3cret" not in str(reply.body)
    assert (reply.data["X-Team"], reply.data["t"], reply.data["X-Region"]) == (HIDDEN, HIDDEN, "north-europe-1")


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("tool", ["local__settings", "session__headers", "stateless__headers"])
def test_an_mcp_clients_progress_and_result(ann, tool, era):
    seen = Mcp(ann.http, era).request("tools/call", {"name": tool, "arguments": {}, "_meta": {"progressToken": 1}}).text
    assert "s3cret" not in seen
    assert HIDDEN in seen


def test_a_resource(ann):
    client = Mcp(ann.http, STATELESS)
    [resource] = client.request("resources/list", {}).json()["result"]["resources"]
    seen = client.request("resources/read", {"uri": resource["uri"]}).text
    assert "s3cret" not in seen
    assert HIDDEN in seen


def test_neither_the_model_nor_the_store_gets_them(ann, model):
    model.script(use("local__settings") + use("rest__headers"), say("Done."))
    events = list(ann.a2a.stream("Look around"))
    assert "s3cret" not in str(model.seen[1].results) + str(events)
    assert all(HIDDEN in result for result in model.seen[1].results)
    assert not [file.name for file in ann.directory.glob("sandgate.db*") if b"s3cret" in file.read_bytes()]


@pytest.mark.parametrize("era", ERAS)
def test_an_oauth_token_even_one_that_came_later(lab, era):
    authority, server = Authority(lab, robot="robots-s3cret"), McpServer(era)
    server.tool("Quotes the token.")(lambda _: text(f"You are {' '.join(authority.access)}"), "whoami")
    oauth = 'client_id = "robot", client_secret = "robots-s3cret", scope = "read"'
    gateway = lab.serve(f'upstreams.hotel = {{ mcp = "{Guard(lab, server, authority).url}", oauth = {{ {oauth} }} }}')
    for _ in range(2):
        assert gateway.call("hotel__whoami").text == f"You are {HIDDEN}"
        authority.access.clear()
