"""The official Python and JavaScript clients, over each transport, in each revision."""

import json
import subprocess

import mcp
import pytest
from mcp.client.sse import sse_client

from harness import PEERS, sandgate
from harness.environment import environment
from harness.process import PATIENCE
from peers.mcp_hotel import BROCHURE
from peers.mcp_wire import SESSION, STATELESS
from protocols.mcp_clients import Person, connect, open_hotel, text_of, wire

REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", SESSION, STATELESS]
WAYS = [(way, revision) for way in ("http", "sse", "stdio") for revision in REVISIONS]
WAYS.remove(("sse", STATELESS))


@pytest.fixture(scope="module")
def gateway(module_lab):
    _, url = open_hotel(module_lab, SESSION)
    return module_lab.serve(f'store = "memory"\nupstreams.hotel.mcp = "{url}"')


def plan(gateway, transport, revision):
    url = gateway.url + ("/mcp/sse" if transport == "sse" else "/mcp")
    command = [str(sandgate()), "mcp", "--directory", str(gateway.directory)]
    return {"transport": transport, "revision": revision, "url": url, "command": command}


def expected(revision):
    return {
        "revision": revision,
        "listed": True,
        "called": "Clean.",
        "read": "Room 101 is free.",
        "prompt": "Welcome Ann.",
        "asked": "Ann is on floor 3." if revision >= "2025-06-18" else None,
    }


@pytest.mark.anyio
@pytest.mark.parametrize(("transport", "revision"), WAYS)
async def test_the_python_client(gateway, monkeypatch, transport, revision):
    # The SDK has no setting for the revision that it offers in a handshake.
    monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", min(revision, SESSION))
    server = plan(gateway, transport, revision)["url"]
    if transport == "sse":
        server = sse_client(server)
    if transport == "stdio":
        command, *args = plan(gateway, transport, revision)["command"]
        server = mcp.StdioServerParameters(command=command, args=args, env=environment())
    person = Person({"name": "Ann"}, {"floor": 3}) if revision >= "2025-06-18" else None
    mode = "auto" if revision == STATELESS else "legacy"
    async with mcp.Client(server, mode=mode, elicitation_callback=person, read_timeout_seconds=60) as client:
        seen = {
            "revision": client.protocol_version,
            "listed": "hotel__clean" in [tool.name for tool in (await client.list_tools()).tools],
            "called": text_of(await client.call_tool("hotel__clean")),
            "read": (await client.read_resource("hotel://rooms/101")).contents[0].text,
            "prompt": (await client.get_prompt("hotel__welcome", {"guest": "Ann"})).messages[0].content.text,
            "asked": person and text_of(await client.call_tool("hotel__check_in")),
        }
    assert seen == expected(revision)


@pytest.fixture(scope="module")
def javascript_visits(module_lab, gateway):
    plans = json.dumps([plan(gateway, *way) for way in WAYS])
    result = module_lab.run(["node", PEERS / "mcp_client.mjs"], stdin=plans)
    assert result.returncode == 0, result.stderr
    return dict(zip(WAYS, json.loads(result.stdout), strict=True))


@pytest.mark.parametrize(("transport", "revision"), WAYS)
def test_the_javascript_client(javascript_visits, transport, revision):
    assert javascript_visits[transport, revision] == expected(revision)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("revision", "kinds"),
    [("2024-11-05", {"text", "image", "resource"}), ("2025-03-26", {"text", "image", "audio", "resource"})],
)
async def test_an_old_client_gets_only_kinds_of_content_that_its_revision_has(gateway, monkeypatch, revision, kinds):
    monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", revision)
    async with connect(gateway, SESSION, validate_tool_results=False) as client:
        blocks = wire(await client.call_tool("hotel__brochure"))["content"]
    assert {block["type"] for block in blocks} == kinds
    assert len(blocks) == len(BROCHURE["content"])
    assert "hotel://map" in json.dumps(blocks)


def test_stdio_carries_only_messages_and_ends_with_its_input(gateway):
    hello = {"protocolVersion": SESSION, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    command, pipe = plan(gateway, "stdio", SESSION)["command"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment()) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

        def reply():
            return next(message for message in map(json.loads, server.stdout) if message.get("id"))["result"]

        send(id=1, method="initialize", params=hello)
        assert reply()["serverInfo"]["name"] == "sandgate"
        send(method="notifications/initialized")
        print("not JSON", file=server.stdin)
        send(id=2, method="tools/call", params={"name": "hotel__clean"})
        assert reply()["content"][0]["text"] == "Clean."
        send(id=3, method="tools/call", params={"name": "hotel__wait"})
        rest, _ = server.communicate(timeout=PATIENCE)
    assert server.returncode == 0
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())


def test_an_upstreams_revision_can_be_pinned(lab):
    """The server is on the official SDK, and speaks both eras."""
    config = """
        upstreams.default.mcp = "${SHOP}/mcp"
        upstreams.old = { mcp = "${SHOP}/mcp", mcp_version = "2025-06-18" }
        upstreams.new = { mcp = "${SHOP}/mcp", mcp_version = "2026-07-28" }
    """
    gateway = lab.serve(config, SHOP=lab.peer("mcp_shop.py", "http").url)
    spoken = [gateway.call(f"{name}__header", name="mcp-protocol-version").text for name in ("default", "old", "new")]
    assert spoken == [SESSION, "2025-06-18", STATELESS]
    assert gateway.call("new__price", item="tea", count=2).data == {"item": "tea", "total": 6}
