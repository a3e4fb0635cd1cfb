"""A newcomer's slips each get a sentence that says what was meant."""

import pytest

from harness import RpcError, eventually

CONFIG = """
    agent.publish = ["calc__*", "probe__count"]
    plugins.calc.source = "builtin:calc"
    plugins.probe.source = "${PROBE}"
    callers.ann.key = "ann-key-0123456789"

    [[policies]]
    source = "builtin:rules"
    config.hide = "probe__trap"
    config.confirm = ["probe__count", "calc__evalute"]
    config.rules = [{ tools = "calc__x*", action = "deny" }]
"""
IDLE = [
    'policy rules: "calc__evalute" matches no tool; the nearest is calc__evaluate',
    'policy rules: "calc__x*" matches no tool; the nearest is calc__evaluate',
]


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(CONFIG).with_key("ann-key-0123456789")


def test_a_pattern_that_matches_no_tool_is_named_by_check_and_in_the_log(gateway, module_lab):
    notes = [line.split(maxsplit=1)[1] for line in module_lab.cli("check").stdout.splitlines() if "matches no" in line]
    assert notes == IDLE
    eventually(lambda: all(sentence in gateway.log for sentence in IDLE))


def test_a_forgotten_prefix_is_suggested_only_among_what_the_caller_may_see(gateway):
    assert gateway.call("evaluate").failed("not-found", "the nearest is calc__evaluate")
    with pytest.raises(RpcError, match="the nearest is calc__evaluate"):
        gateway.a2a.send("1", skill="evaluate")
    assert gateway.call("echo").body["detail"] == 'there is no tool named "echo"'


def test_an_mcp_client_at_the_root_is_sent_on(gateway):
    assert f"MCP at {gateway.url}/mcp" in gateway.log
    with pytest.raises(RpcError, match="MCP is at /mcp"):
        gateway.a2a.rpc("initialize", {})


def test_an_answer_to_a_held_call_is_told_to_decide_it(gateway):
    held = gateway.a2a.send({}, skill="probe__count")
    with pytest.raises(RpcError, match="approve or reject"):
        gateway.a2a.send("yes", task=held["id"])
