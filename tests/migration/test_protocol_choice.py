"""One upstream on MCP, A2A and REST: a default protocol, a choice for each call, and natural language."""

import json

import pytest

from harness import ROOT
from harness.environment import required

SELLER = """
    [upstreams.seller]
    mcp = "${SELLER}/mcp/sse"
    a2a = "${SELLER}/a2a/buyer/jsonrpc"
    openapi = "builtin:opendirect"
    base_url = "${SELLER}/api/v2.1"
    translator = "builtin:iab"
"""
PROBE = """
    [plugins.probe]
    source = "${PROBE}"
    allow.tools = ["seller__*"]
"""
DAYTIME = {"id": "ctv-day", "name": "Daytime connected TV", "channel": "ctv", "cpm": 30}
REQUESTS = {
    "mcp": "MCP: get_product ctv-day",
    "a2a": "A2A: Get product with ID ctv-day",
    "rest": "REST: get_product ctv-day",
}


@pytest.fixture(scope="module")
def gateway(module_lab, seller):
    return module_lab.serve(SELLER + PROBE, SELLER=seller.url)


def last_request(seller) -> str:
    return [line for line in seller.log.splitlines() if line.startswith(("MCP:", "A2A:", "REST:"))][-1]


@pytest.mark.parametrize("protocol", REQUESTS)
def test_rest_chooses_and_the_result_has_one_shape(gateway, seller, protocol):
    assert gateway.call(f"seller__get_product?protocol={protocol}", id="ctv-day").data == DAYTIME
    assert last_request(seller) == REQUESTS[protocol]


@pytest.mark.parametrize("protocol", REQUESTS)
def test_a_plugin_chooses(gateway, seller, protocol):
    reply = gateway.call("probe__call", name="seller__get_product", arguments={"id": "ctv-day"}, protocol=protocol)

    assert "Daytime connected TV" in json.dumps(reply.parts)
    assert last_request(seller) == REQUESTS[protocol]


@pytest.mark.parametrize("protocol", REQUESTS)
def test_the_command_line_chooses(lab, seller, protocol):
    lab.write("sandgate.toml", SELLER)

    result = lab.cli("call", "seller__get_product", '{"id": "ctv-day"}', "--protocol", protocol, SELLER=seller.url)

    assert json.loads(result.stdout) == DAYTIME
    assert last_request(seller) == REQUESTS[protocol]


def test_a_rust_program_chooses(lab, seller):
    program = required(ROOT / "target" / "debug" / "examples" / "unified_client", "run `cargo build --examples`")

    result = lab.run([program, lab.write("sandgate.toml", SELLER)], SELLER=seller.url)

    assert result.returncode == 0, result.stderr
    printed = dict(line.split(": ", 1) for line in result.stdout.splitlines())
    assert all(DAYTIME in json.loads(printed[protocol])["products"] for protocol in REQUESTS)
    assert printed["in one context"] == "true"
    assert seller.log.splitlines()[-5:-2] == [
        "MCP: list_products",
        "A2A: List all available advertising products",
        "REST: list_products",
    ]


def test_a_policy_overrules_the_caller(lab, seller):
    policy = """
        [[policies]]
        source = "${PROBE_POLICY}"
        config.before = { protocol = "a2a" }
    """
    gateway = lab.serve(SELLER + policy, SELLER=seller.url)

    assert gateway.call("seller__get_product?protocol=mcp", id="ctv-day").data == DAYTIME
    assert last_request(seller) == REQUESTS["a2a"]


def test_the_default_is_mcp_unless_the_config_names_another(lab, gateway, seller):
    gateway.call("seller__get_product", id="ctv-day")
    assert last_request(seller) == REQUESTS["mcp"]

    lab.serve(SELLER + 'default_protocol = "rest"', SELLER=seller.url).call("seller__get_product", id="ctv-day")
    assert last_request(seller) == REQUESTS["rest"]


def test_a_tool_that_only_mcp_lists_goes_over_a2a_as_the_fallback_sentence(gateway, seller):
    reply = gateway.call("seller__list_channels?protocol=a2a", country="PT")

    assert last_request(seller) == "A2A: Execute list_channels with country=PT"
    assert "I cannot help with this" in reply.body["detail"]


def test_a_protocol_that_lacks_the_tool_is_not_swapped_for_another(gateway, seller):
    before = seller.log

    reply = gateway.call("seller__list_channels?protocol=rest", country="PT")

    assert reply.status in (400, 404)
    assert "rest" in reply.body["detail"].lower()
    assert seller.log == before


def test_the_rest_route_sends_natural_language_and_answers_a_question(gateway):
    route = "/api/v1/upstreams/seller/messages"
    counter = gateway.post(route, {"text": "I offer $20 CPM for ctv-day"})
    assert counter.text == "The best I can do is $27.00 CPM."
    ids = {name: counter.body[name] for name in ("contextId", "taskId")}

    deal = gateway.post(route, {"text": "I offer $27 CPM for ctv-day"} | ids)

    assert deal.data == {"productId": "ctv-day", "cpm": 27}
    assert deal.body["taskId"] == ids["taskId"]


def test_ask_continues_a_context_from_one_run_to_the_next(lab):
    lab.write("sandgate.toml", f'upstreams.travel.a2a = "{lab.peer("agent_v1.py").url}"')
    context = json.loads(lab.cli("ask", "travel", "hello", "--json").stdout)["contextId"]

    assert lab.cli("ask", "travel", "remember", "--context", context).stdout == "hello | remember\n"
    assert lab.cli("ask", "travel", "remember").stdout == "remember\n"
