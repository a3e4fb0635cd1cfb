"""One upstream's odd tool never makes an official client reject the gateway's list."""

import json

import pytest

from harness import PEERS
from peers.mcp_wire import ERAS
from protocols.mcp_clients import connect, text_of
from upstreams.servers import Quiet


def having(**properties):
    return {"type": "object", "properties": properties}


SCHEMAS = {
    "true_property": having(anything=True),
    "false_property": having(nothing=False),
    "nested_true": having(list={"type": "array", "items": True}),
    "text_property": having(city="string"),
    "null_property": having(city=None),
    "null_properties": {"type": "object", "properties": None},
    "listed_properties": {"type": "object", "properties": []},
    "no_type": {"properties": {"city": {"type": "string"}}},
    "array_type": {"type": "array", "items": {"type": "string"}},
    "two_types": {"type": ["object", "null"]},
    "unknown_type": having(count={"type": "int"}),
    "required_flag": having(city={"type": "string", "required": True}) | {"required": True},
    "required_numbers": {"type": "object", "required": [1]},
    "bad_pattern": having(code={"type": "string", "pattern": "(["}),
    "python_pattern": having(code={"type": "string", "pattern": r"(?i)^(?P<code>\w+)\Z"}),
    "needless_escape": having(code={"type": "string", "pattern": r"^\d+\-\d+$"}),
    "dangling_ref": having(city={"$ref": "#/$defs/Lost"}),
    "relative_ref": having(city={"$ref": "city.json"}),
    "empty_enum": having(city={"enum": []}),
    "draft_4": having(count={"type": "number", "minimum": 0, "exclusiveMinimum": True}) | {"id": "counted"},
    "nullable_alone": having(city={"nullable": True}),
    "numeric_dialect": {"type": "object", "$schema": 7},
    "boolean": True,
    "null": None,
}
ODD = {f"{side}_{name}": {f"{side}Schema": schema} for side in ("input", "output") for name, schema in SCHEMAS.items()}
ODD |= {
    "text_hint": {"annotations": {"readOnlyHint": "yes"}},
    "null_hint": {"annotations": {"title": None, "destructiveHint": None}},
    "numeric_title": {"title": 7, "annotations": {"title": 7}},
    "listed_annotations": {"annotations": []},
    "icon_with_no_source": {"icons": [{"sizes": "48x48"}]},
    "icon_with_an_odd_theme": {"icons": [{"src": "data:,", "theme": "sepia"}]},
    "unknown_execution": {"execution": {"taskSupport": "sometimes"}},
    "listed_meta": {"_meta": []},
}
# These are right by JSON Schema, so their tools must be offered.
VALID = ("true_property", "false_property", "nested_true", "no_type")
OFFERED = {"odd__greet", *(f"odd__{name}" for name in ODD if name.endswith(VALID))}


@pytest.fixture(scope="module")
def server():
    server = Quiet()
    for name, fields in ODD.items():
        server.add(name, **fields)
    return server


@pytest.fixture(scope="module")
def gateway(module_lab, server):
    return module_lab.serve(f'upstreams.odd.mcp = "{module_lab.web(server).url}"')


def test_the_typescript_clients_take_the_list(module_lab, gateway):
    result = module_lab.run(["node", PEERS / "mcp_list_client.mjs", f"{gateway.url}/mcp"])
    assert result.returncode == 0, result.stderr
    assert [OFFERED - set(names) for names in json.loads(result.stdout)] == [set()] * 3


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_the_python_client_takes_the_list(gateway, era):
    async with connect(gateway, era) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} >= OFFERED


@pytest.mark.anyio
async def test_a_property_whose_schema_is_true_still_takes_anything(gateway, server):
    async with connect(gateway, ERAS[0]) as client:
        assert text_of(await client.call_tool("odd__input_true_property", {"anything": [1, None]})) == "Hello."
    assert server.called("input_true_property")[0].arguments == {"anything": [1, None]}


def test_a_property_whose_schema_is_false_still_takes_nothing(gateway):
    assert gateway.call("odd__input_false_property").text == "Hello."
    assert gateway.call("odd__input_false_property", nothing=1).failed("invalid", "nothing")
