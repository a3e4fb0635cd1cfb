"""What each verdict of a policy component does, and that a broken policy fails closed."""

import pytest

from durability.ledger import Ledger
from harness import SDKS

# Each plugin is watched by one policy with this config.
WATCHED = {
    "denied": 'before = "deny"',
    "spun": 'before = "spin"',
    "answered": 'before.answer = "from the policy"',
    "rewritten": 'before.arguments.text = "rewritten"',
    "checked": 'before.call = "checked__count"',
    "replaced": 'after.replace = "redacted"',
    "failed": 'after = "fail"',
    "trapped": 'after = "trap"',
    "stalled": 'after = "spin"',
    "unmapped": 'map = "trap"',
}
BROKEN_REVIEW = """
    upstreams.ledger = { openapi = "${LEDGER}/openapi.json", base_url = "${BASE}", timeout = "2s" }
    policies = [{ source = "${PROBE_POLICY}", name = "reviewer", config.after = "trap" }]
"""


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(
        "".join(
            f"""
            [plugins.{name}]
            source = "${{PROBE}}"

            [[policies]]
            source = "${{PROBE_POLICY}}"
            name = "watch-{name}"
            tools = ["{name}__*"]
            allow.tools = ["{name}__*"]
            limits.cpu = "300ms"
            config = {{ {config} }}
            """
            for name, config in WATCHED.items()
        )
    )


@pytest.mark.parametrize(
    ("plugin", "text"),
    [("answered", "from the policy"), ("rewritten", "rewritten"), ("replaced", "redacted")],
)
def test_a_policy_changes_the_result(gateway, plugin, text):
    assert gateway.call(f"{plugin}__echo", text="original").text == text


@pytest.mark.parametrize(("plugin", "words"), [("denied", []), ("spun", ["limits.cpu"])])
def test_a_policy_that_denies_or_breaks_before_the_call_gives_denied(gateway, plugin, words):
    assert gateway.call(f"{plugin}__echo", text="original").failed("denied", *words)


@pytest.mark.parametrize("plugin", ["trapped", "stalled"])
def test_a_policy_that_breaks_after_the_call_withholds_the_result_and_says_that_the_call_ran(gateway, plugin):
    reply = gateway.call(f"{plugin}__echo", text="original")
    assert reply.failed("failed", "ran, and its result is withheld", f"watch-{plugin}")
    assert "original" not in str(reply.body)


def test_a_policy_that_breaks_after_a_call_that_may_have_run_gives_outcome_unknown(lab):
    ledger = lab.enter_context(Ledger())
    ledger.hold("unanswered")
    gateway = lab.serve(BROKEN_REVIEW, LEDGER=ledger.url, BASE=ledger.url)
    assert gateway.call("ledger__write", key="unanswered").failed("outcome-unknown", "reviewer")
    assert ledger.count("unanswered") == 1


def test_a_policy_that_breaks_after_a_call_that_did_nothing_gives_denied(lab):
    gateway = lab.serve(BROKEN_REVIEW, LEDGER=lab.enter_context(Ledger()).url, BASE=lab.dead_url())
    reply = gateway.call("ledger__write", key="unsent")
    assert reply.failed("denied", "reviewer")
    assert "ran, and" not in reply.body["detail"]


def test_a_policy_can_fail_a_result(gateway):
    reply = gateway.call("failed__echo", text="original")
    assert reply.status >= 400
    assert "original" not in str(reply.body)


def test_a_policys_own_call_does_not_pass_through_itself(gateway):
    assert gateway.call("checked__echo", text="original").text == "original"


def test_streamed_parts_are_held_back_for_review(gateway):
    events = list(gateway.a2a.stream({"pieces": ["confidential"]}, skill="replaced__stream"))
    updates = str([event for event in events if "task" not in event])
    assert "redacted" in updates
    assert "confidential" not in updates


def test_a_policy_that_cannot_map_its_tools_puts_them_out_of_reach(gateway):
    assert gateway.call("unmapped__echo", text="original").status in (403, 404)


def test_a_policy_that_cannot_load_lets_nothing_through(lab):
    lab.write("policy.wasm", "not a component")
    lab.write("sandgate.toml", 'plugins.probe.source = "${PROBE}"\npolicies = [{ source = "policy.wasm" }]')
    result = lab.cli("call", "probe__echo", '{"text": "through"}')
    assert result.returncode != 0
    assert "through" not in result.stdout
    assert "policy.wasm" in result.stderr


def test_resources_prompts_and_raw_messages_pass_the_policies(lab):
    agent = SDKS["0.3"].agent(lab)
    config = """
        upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
        upstreams.travel.a2a = "${TRAVEL}"
        plugins.probe = { source = "${PROBE}", allow = { tools = ["*"], upstreams = ["everything", "travel"] } }
        policies = [{ source = "builtin:rules", config = { deny = ["everything__*", "travel__*"] } }]
    """
    gateway = lab.serve(config, TRAVEL=agent.url)
    for op, name in [("call-tool", "echo"), ("read-resource", "demo://resource/dynamic/text/1"), ("get-prompt", "x")]:
        assert gateway.call("probe__mcp", upstream="everything", op=op, name=name, arguments={}).failed("denied")
    assert gateway.call("probe__a2a", upstream="travel", op="send", text="hello").failed("denied")
    assert gateway.post("/api/v1/upstreams/travel/messages", {"text": "hello"}).failed("denied")
    assert "received" not in agent.log
