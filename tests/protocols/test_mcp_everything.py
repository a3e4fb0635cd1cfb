"""`server-everything`, directly and through the gateway."""

import base64
import gzip
import re

import mcp
import pytest
from mcp import types

from harness import NODE_BIN
from peers.mcp_wire import ERAS, OWN, SESSION
from protocols.mcp_clients import Heard, connect, text_of, until, wire

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]

TEXT_TEMPLATE = types.ResourceTemplateReference(type="ref/resource", uri="demo://resource/dynamic/text/{resourceId}")
TEAM = types.PromptReference(type="ref/prompt", name="completable-prompt")
CALLS = [
    ("echo", {"message": "héllo \U0001f30d"}),
    ("get-sum", {"a": 1.5, "b": 2}),
    ("get-tiny-image", {}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("get-resource-links", {"count": 4}),
    ("get-resource-reference", {"resourceType": "Text", "resourceId": 1}),
    ("get-resource-reference", {"resourceType": "Blob", "resourceId": 2}),
    ("get-resource-reference", {"resourceType": "Text", "resourceId": -1}),
    ("get-structured-content", {"location": "Chicago"}),
    ("trigger-sampling-request", {"prompt": "Say hi", "maxTokens": 20}),
    ("trigger-elicitation-request", {}),
    ("trigger-url-elicitation", {"url": "https://pay.example/42", "elicitationId": "42"}),
]
PROMPTS = [
    ("simple-prompt", None),
    ("args-prompt", {"city": "Oslo"}),
    ("resource-prompt", {"resourceType": "Text", "resourceId": "3"}),
]


@pytest.fixture(scope="module")
def gateway(module_lab):
    config = 'upstreams.all = { command = "${NODE_BIN}/mcp-server-everything", prefix = "", sampling = "caller" }'
    return module_lab.serve(config)


def comparable(value):
    """Without the time of day in the server's resources, a revision's envelope, and an error's naming of its source."""
    match value:
        case {"blob": blob}:
            return comparable({key: one for key, one in value.items() if key != "blob"}) | {
                "bytes": comparable(base64.b64decode(blob).decode())
            }
        case dict():
            envelope = ("resultType", "ttlMs", "cacheScope", "progressToken", "execution", "elicitationId")
            kept = {key: comparable(one) for key, one in value.items() if key not in envelope}
            kept = {key: one for key, one in kept.items() if not key.startswith((OWN, "sandgate/"))}
            defaults = (("_meta", {}), ("isError", False), ("mode", "form"))
            return {key: one for key, one in kept.items() if (key, one) not in defaults}
        case list():
            return [comparable(one) for one in value]
        case str():
            return re.sub(r"\d+:\d\d:\d\d", "TIME", value.removeprefix("upstream all: "))
    return value


async def tour(open_client) -> dict:
    seen = {"questions": [], "progress": []}

    async def answer(_context, question):
        seen["questions"].append(wire(question))
        if question.mode == "url":
            return types.ElicitResult(action="accept")
        # Each field is filled in, because the gateway would give an omitted one its default.
        fields = question.requested_schema["properties"]
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        return types.ElicitResult(action="accept", content=defaults | {"name": "Ann", "check": True})

    async def complete(_context, params):
        seen["questions"].append(wire(params))
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="Hi."), model="mine")

    async def on_progress(done, total, _message):
        seen["progress"].append([done, total])

    async with open_client(elicitation_callback=answer, sampling_callback=complete) as client:
        seen["calls"] = [wire(await client.call_tool(*call)) for call in CALLS]
        await client.call_tool("trigger-long-running-operation", {"duration": 0.3, "steps": 3}, None, on_progress)
        await until(lambda: len(seen["progress"]) == 3)
        seen["tools"] = {tool.name: wire(tool) for tool in (await client.list_tools()).tools}
        resources = [one for one in (await client.list_resources()).resources if "/session/" not in one.uri]
        seen["resources"] = {one.uri: wire(one) for one in resources}
        seen["templates"] = wire(await client.list_resource_templates())
        uris = [min(seen["resources"]), "demo://resource/dynamic/text/5", "demo://resource/dynamic/blob/6"]
        seen["reads"] = [wire(await client.read_resource(uri)) for uri in uris]
        seen["prompts"] = {one.name: wire(one) for one in (await client.list_prompts()).prompts}
        seen["messages"] = [wire(await client.get_prompt(*prompt)) for prompt in PROMPTS]
        seen["completions"] = [
            wire(await client.complete(TEAM, {"name": "name", "value": ""}, {"department": "Sales"})),
            wire(await client.complete(TEXT_TEMPLATE, {"name": "resourceId", "value": "7"})),
        ]
    return comparable(seen)


@pytest.fixture(scope="module")
async def direct():
    server = mcp.StdioServerParameters(command=str(NODE_BIN / "mcp-server-everything"))
    return await tour(lambda **options: mcp.Client(server, mode="legacy", **options))


@pytest.fixture(scope="module", params=ERAS)
async def relayed(request, gateway):
    seen = await tour(lambda **options: connect(gateway, request.param, **options))
    if request.param == "2026-07-28":
        # In an input round, `rmcp` writes it with a 32-bit float's error.
        seen["questions"][0]["temperature"] = round(seen["questions"][0]["temperature"], 6)
    return seen


@pytest.mark.parametrize(
    "what",
    ["calls", "questions", "progress", "resources", "templates", "reads", "prompts", "messages", "completions"],
)
async def test_nothing_is_lost(direct, relayed, what):
    assert direct[what]
    assert relayed[what] == direct[what]


async def test_each_tool_is_described_as_the_server_describes_it(direct, relayed):
    assert len(direct["tools"]) > 12
    assert {name: relayed["tools"].get(name) for name in direct["tools"]} == direct["tools"]


async def test_a_resource_that_a_call_makes_can_be_read_at_once(gateway):
    async with connect(gateway, SESSION) as client:
        await client.list_resources()
        made = await client.call_tool("gzip-file-as-resource", {"name": "hi.gz", "data": "data:text/plain,hello"})
        (packed,) = (await client.read_resource(made.content[0].uri)).contents
    assert gzip.decompress(base64.b64decode(packed.blob)) == b"hello"


async def test_a_page_that_must_be_visited_first_stays_a_protocol_error(gateway):
    async def answer(_context, _question):
        return types.ElicitResult(action="accept")

    arguments = {"url": "https://pay.example/43", "errorPath": True}
    async with connect(gateway, SESSION, elicitation_callback=answer) as client:
        with pytest.raises(mcp.MCPError) as raised:
            await client.call_tool("trigger-url-elicitation", arguments)
    assert raised.value.code == -32042
    assert [page["mode"] for page in raised.value.data["elicitations"]] == ["url"]


async def test_the_servers_updates_reach_a_subscriber(gateway):
    uri, heard = "demo://resource/dynamic/text/9", Heard()
    async with connect(gateway, SESSION, message_handler=heard.note) as client:
        await client.subscribe_resource(uri)
        assert "Started" in text_of(await client.call_tool("toggle-subscriber-updates"))
        await until(lambda: ("resources/updated", uri) in heard)


def test_a_question_on_a_pipe_that_two_callers_share_goes_to_neither(lab):
    config = """
        upstreams.all = { command = "${NODE_BIN}/mcp-server-everything", prefix = "" }
        callers.ann.key = "ann-key"
        callers.bob.key = "bob-key"
    """
    gateway = lab.serve(config)
    ann, bob = (gateway.with_key(f"{name}-key").a2a for name in ("ann", "bob"))
    events = ann.stream({"duration": 600, "steps": 6000}, skill="trigger-long-running-operation")
    running = next(events)["task"]["id"]
    next(event for event in events if "message" in event.get("statusUpdate", {}).get("status", {}))
    assert bob.send({}, skill="trigger-elicitation-request").failed("failed", "whose call")
    assert ann.get(running).state == "working"
    ann.cancel(running)
    # The server may still be at work on the call that was given up.
    assert bob.send({}, skill="trigger-elicitation-request").failed("failed", "whose call")
    assert ann.send({}, skill="trigger-elicitation-request").state == "input-required"
