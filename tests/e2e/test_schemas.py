"""Arguments are checked against every valid schema, and a tool whose schema cannot be checked is not called."""

import re
from pathlib import Path

import pytest

from harness import Response
from peers.mcp_wire import STATELESS, McpServer, text

COUNT = {"type": "integer"}
NODE = {"$ref": "#/$defs/filter"}


def taking(count, **rest):
    return {"type": "object", "properties": {"count": count}} | rest


def having(name, value):
    return {"type": "object", "properties": {name: value}, "required": [name]}


def joining(operator):
    properties = {"op": {"const": operator}, "of": {"type": "array", "items": NODE}}
    return {"type": "object", "properties": properties, "required": ["op", "of"]}


CHECKED = {
    "id": taking(COUNT, **{"$id": "https://schemas.example/order"}),
    "inner_id": taking({"$ref": "urn:example:n"}, **{"$defs": {"n": COUNT | {"$id": "urn:example:n"}}}),
    "anchor": taking({"$ref": "#n"}, **{"$defs": {"n": COUNT | {"$anchor": "n"}}}),
    "dynamic": taking({"$dynamicRef": "#n"}, **{"$defs": {"n": COUNT | {"$dynamicAnchor": "n"}}}),
}
SEARCH = having("filter", NODE) | {
    "$defs": {"filter": {"anyOf": [*map(joining, ("and", "or", "not")), having("equals", {"type": "string"})]}}
}
UNCHECKED = ["invalid", "external"]


@pytest.fixture(scope="module")
def elsewhere(module_lab):
    return module_lab.web(lambda _: Response(COUNT))


@pytest.fixture(scope="module")
def server(elsewhere):
    server = McpServer(STATELESS)
    unchecked = {"invalid": taking({"type": "whole"}), "external": taking({"$ref": f"{elsewhere.url}/count.json"})}
    for name, schema in (CHECKED | unchecked | {"search": SEARCH}).items():
        server.tool("Runs.", inputSchema=schema)(lambda _: text("ran"), name)
    return server


@pytest.fixture(scope="module")
def url(module_lab, server):
    return module_lab.web(server).url + "/mcp"


@pytest.fixture(scope="module")
def gateway(module_lab, url):
    return module_lab.serve(f'upstreams.odd.mcp = "{url}"')


def nested(depth, leaf):
    return {"equals": leaf} if depth == 0 else {"op": "and", "of": [nested(depth - 1, leaf)]}


def peak_mebibytes(gateway):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{gateway.process.popen.pid}/status").read_text())[1]) // 1024


@pytest.mark.parametrize("tool", CHECKED)
def test_a_schema_with_identifiers_is_checked(gateway, tool):
    assert gateway.call(f"odd__{tool}", count="many").failed("invalid", "count")
    assert gateway.call(f"odd__{tool}", count=3).text == "ran"


def test_a_wrong_leaf_deep_in_a_recursive_schema_costs_little(gateway):
    before = peak_mebibytes(gateway)
    # The shallow ones come first, so that a cost that grows with each level fails here before it fills the machine.
    for depth in (8, 9, 10, 11, 12, 14, 40):
        assert gateway.call("odd__search", filter=nested(depth, 7)).failed("invalid")
        assert peak_mebibytes(gateway) - before < 64, depth
        assert gateway.call("odd__search", filter=nested(depth, "seven")).text == "ran"


@pytest.mark.parametrize("tool", UNCHECKED)
def test_a_tool_whose_schema_cannot_be_checked_is_not_called(gateway, server, elsewhere, tool):
    before = len(server.called(tool))
    assert gateway.call(f"odd__{tool}", count="many").failed("unavailable", "check_arguments")
    assert len(server.called(tool)) == before
    assert elsewhere.requests == []


def test_check_notes_such_a_tool(gateway, module_lab):
    report = module_lab.cli("check").stdout
    assert [tool for tool in [*CHECKED, *UNCHECKED] if f"odd__{tool}" in report] == UNCHECKED


def test_the_operator_may_let_its_calls_through(lab, url):
    gateway = lab.serve(f'upstreams.odd.mcp = "{url}"\ntools."odd__ext*".check_arguments = false')
    assert gateway.call("odd__external", count="many").text == "ran"
    assert gateway.call("odd__invalid", count="many").failed("unavailable")
