"""A task that wakes is judged by today's rules and by all that it did before."""

import pytest

from durability.scripts import answer, approve, ask, at_rest, caught, crash, is_held, results, run, write
from harness import eventually, say, use
from peers.mcp_wire import SESSION, McpServer, text

DENY_SCRIPT = 'policies = [{ source = "builtin:rules", config.deny = ["probe__script"] }]\n'


@pytest.mark.parametrize(("change", "refusal"), [("denied", "denied"), ("removed", "invalid")])
def test_a_skill_that_is_gone_after_its_effect_does_not_fail_as_if_it_did_nothing(lab, ledger, change, refusal):
    gateway = lab.serve(ledger.config())
    acted, idle = run(gateway, write(change), ask()), run(gateway, ask())
    later = ledger.config() + DENY_SCRIPT if change == "denied" else 'plugins.calc.source = "builtin:calc"'
    gateway = crash(lab, gateway, later)
    assert answer(gateway, acted).failed("outcome-unknown", "may have taken effect")
    assert answer(gateway, idle).failed(refusal, "probe__script")
    assert ledger.count(change) == 1


def test_the_calls_of_a_recalled_loop_still_count_against_the_limit(lab, ledger):
    model = lab.model(use("ledger__write", key="limit-looped"), say("Written."))
    # The loop's two turns and its call leave room for one more.
    limits = "plugins.probe.allow.llm = true\nplugins.probe.limits.calls = 4\n"
    gateway = lab.serve(model.config() + ledger.config() + limits)
    loop = {"op": "run", "text": "Write it", "tools": ["ledger__write"]}
    task = run(gateway, loop, write("limit-last"), caught(write("limit-before")), ask(), caught(write("limit-after")))
    assert ledger.counts("limit-") == {"limit-looped": 1, "limit-last": 1}

    looped, last, before, answered, after = results(answer(crash(lab, gateway), task))
    assert (looped, last, answered) == ("Written.", "did limit-last", "yes")
    assert before == after == "ERROR over-limit: one call may make at most 4 others (limits.calls)"
    assert ledger.counts("limit-") == {"limit-looped": 1, "limit-last": 1}
    assert len(model.seen) == 2


def test_a_held_call_is_judged_again_when_its_tool_is_no_longer_read_only(lab):
    shop = McpServer(SESSION)

    def offer(name, *, read_only):
        shop.tool("Looks at the stock.", annotations={"readOnlyHint": read_only})(lambda _: text("Seen."), name)

    offer("changing", read_only=True)
    offer("steady", read_only=True)
    config = """
        upstreams.shop.mcp = "${SHOP}"
        callers.clerk.key = "clerk-key"
        callers.boss = { key = "boss-key", approve = ["*"] }

        [[policies]]
        source = "builtin:rules"
        config.rules = [{ read_only = false, action = "deny", reason = "Only look." }]
        config.default = "confirm"
    """
    gateway = lab.serve(config, SHOP=f"{lab.web(shop).url}/mcp")
    clerk, boss = gateway.with_key("clerk-key"), gateway.with_key("boss-key")
    changing, steady = (clerk.a2a.send({}, skill=f"shop__{name}") for name in ("changing", "steady"))
    assert is_held(changing)
    assert is_held(steady)

    eventually(lambda: shop.listeners)
    offer("changing", read_only=False)
    eventually(lambda: clerk.tools()["shop__changing"]["annotations"]["readOnlyHint"] is False)
    approve(boss, changing)
    approve(boss, steady)
    assert at_rest(clerk, changing).failed("denied", "Only look.")
    assert at_rest(clerk, steady).text == "Seen."
    assert shop.called("changing") == []
