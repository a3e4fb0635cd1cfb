"""The official MCP clients accept a REST API's tools and results, even where the API strays from its description."""

import json

import pytest
from jsonschema import Draft202012Validator

from harness import PEERS, Response
from peers.mcp_wire import SESSION, STATELESS
from protocols.mcp_clients import connect, wire
from protocols.openapi_apis import (
    BINARY,
    INTEGER,
    JSON,
    MULTIPART,
    Api,
    description,
    giving,
    list_of,
    operation,
    parameter,
    query_of,
    record,
    ref,
    taking,
)

PET = record(
    "id",
    "name",
    id={"type": "integer", "format": "int64", "minimum": 0, "exclusiveMinimum": True},
    name={"type": "string", "pattern": r"^\p{L}[\w\_]*$", "description": "What it answers to."},
    born={"type": "string", "format": "date-time"},
    kind={"type": "string", "enum": ["cat", "dog"]},
    mother={"nullable": True, "allOf": [ref("Pet")]},
) | {"additionalProperties": False}
CASE = parameter("case", "query")
PATHS = {
    "/pet": {"get": giving("pet", ref("Pet"), CASE), "put": taking("save", {JSON: ref("Pet")})},
    "/pets": {"get": giving("pets", list_of(ref("Pet")), CASE)},
    "/count": {"get": giving("count", INTEGER, CASE)},
    "/photo": {"get": operation("photo"), "post": taking("upload", {MULTIPART: record(file=BINARY)})},
}
TOM = {"id": 1, "name": "Tom"}
# The tool, the API's reply, and something of it that the client must get.
CASES = {
    "right": ("pet", Response(TOM), "Tom"),
    "right_list": ("pets", Response([TOM]), "Tom"),
    "right_number": ("count", Response("4711", headers={"Content-Type": JSON}), "4711"),
    "paged": ("pets", Response([TOM], headers={"Link": '</pets?page=2>; rel="next"'}), "page=2"),
    "field_missing": ("pet", Response({"name": "Tom"}), "Tom"),
    "field_added": ("pet", Response(TOM | {"colour": "grey"}), "grey"),
    "null_field": ("pet", Response(TOM | {"born": None}), "Tom"),
    "wrong_type": ("pet", Response(TOM | {"id": "one"}), "one"),
    "wrong_format": ("pet", Response(TOM | {"born": "in May"}), "in May"),
    "new_case": ("pet", Response(TOM | {"kind": "ferret"}), "ferret"),
    "wrong_inside": ("pet", Response(TOM | {"mother": {"id": ["deep"]}}), "deep"),
    "wrong_item": ("pets", Response([TOM, "stray"]), "stray"),
    "list_for_object": ("pet", Response([TOM]), "Tom"),
    "object_for_list": ("pets", Response({"result": "Tom"}), "Tom"),
    "null": ("pet", Response("null", headers={"Content-Type": JSON}), "null"),
    "text": ("pet", Response("Back soon.", headers={"Content-Type": "text/html"}), "Back soon."),
    "torn_json": ("pet", Response('{"name": "To', headers={"Content-Type": JSON}), "To"),
    "file": ("pet", Response(b"\xff\xfe\xfd", headers={"Content-Type": "image/png"}), "//79"),
    "empty": ("pets", Response(status=204), "204"),
}
ERAS = [SESSION, STATELESS]


@pytest.fixture(scope="module")
def gateway(module_lab):
    api = Api(module_lab)
    api.reply = lambda request: CASES[dict(query_of(request))["case"]][1]
    return module_lab.serve(api.upstream("api", description(PATHS, components={"schemas": {"Pet": PET}})))


@pytest.fixture(scope="module", params=ERAS)
def javascript(request, module_lab, gateway):
    calls = {case: {"name": f"api__{tool}", "arguments": {"case": case}} for case, (tool, _, _) in CASES.items()}
    plan = {"url": f"{gateway.url}/mcp", "revision": request.param, "calls": calls}
    result = module_lab.run(["node", PEERS / "mcp_caller.mjs"], stdin=json.dumps(plan))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def assert_delivered(result: dict, case: str):
    assert "content" in result, result
    assert not result.get("isError"), result
    assert CASES[case][2] in json.dumps(result["content"])


@pytest.mark.parametrize("case", CASES)
def test_the_javascript_client_gets_the_reply(javascript, case):
    assert_delivered(javascript["results"][case], case)


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("case", CASES)
async def test_the_python_client_gets_the_reply(gateway, era, case):
    async with connect(gateway, era) as client:
        await client.list_tools()
        assert_delivered(wire(await client.call_tool(f"api__{CASES[case][0]}", {"case": case})), case)


def test_every_tool_is_listed_with_sound_schemas(javascript):
    tools = javascript["tools"]
    assert set(tools) >= {f"api__{name}" for name in ("pet", "save", "pets", "count", "photo", "upload")}
    for schema in (tool[key] for tool in tools.values() for key in ("inputSchema", "outputSchema") if key in tool):
        Draft202012Validator.check_schema(schema, format_checker=None)
        assert schema["type"] == "object"


def test_an_operation_that_gives_json_has_an_output_schema(javascript):
    tools = javascript["tools"]
    assert set(tools["api__pet"]["outputSchema"]["properties"]) == set(PET["properties"])
    assert set(tools["api__pets"]["outputSchema"]["properties"]) == {"result"}
    assert "What it answers to." in json.dumps(tools["api__pets"]["outputSchema"])
    assert "outputSchema" not in tools["api__photo"]


@pytest.mark.parametrize(
    ("case", "structured"),
    [
        ("right", TOM),
        ("right_list", {"result": [TOM]}),
        ("paged", {"result": [TOM]}),
    ],
)
def test_a_reply_is_structured_as_its_schema_says(javascript, case, structured):
    assert javascript["results"][case]["structuredContent"] == structured
