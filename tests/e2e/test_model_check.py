"""`sandgate check` tries each agent's model as a real message would."""

import pytest

from e2e.workshop import Workshop, upstreams
from harness import refuse, say, use
from harness.providers import SERVICES


@pytest.mark.parametrize("api", SERVICES)
@pytest.mark.parametrize("first", [say("Hello."), use("shop__echo", text="hi")], ids=["answers", "calls"])
def test_one_turn_has_the_real_tools_and_a_second_has_a_result(lab, api, first):
    shop, model = Workshop(), lab.model(first, say("Done."), reasoning=True)
    lab.write("sandgate.toml", model.config(api) + upstreams(lab, shop))
    result = lab.cli("check")
    assert result.returncode == 0, result.stdout + result.stderr
    offered, answered = model.seen
    assert offered.tools.keys() >= {"shop__echo", "shop__report"}
    assert (len(offered.results), len(answered.results)) == (0, 1)
    assert [call for call in shop.calls if call.method == "tools/call"] == []


def test_each_agent_is_tried_with_its_own_tools(lab):
    model = lab.model(then=say("Hello."))
    agents = 'agent.tools = ["shop__echo"]\nagents.clerk = { model = "scripted:test", tools = ["shop__report"] }'
    lab.write("sandgate.toml", model.config() + upstreams(lab) + agents)
    assert lab.cli("check").returncode == 0
    assert {tuple(request.tools) for request in model.seen} == {("shop__echo",), ("shop__report",)}


def test_a_model_that_refuses_tools_fails_the_check(lab):
    lab.write("sandgate.toml", lab.model(then=say("Hello.")).config(name="gpt-5.6") + upstreams(lab))
    result = lab.cli("check")
    assert result.returncode == 1
    assert "/v1/responses" in result.stdout + result.stderr


def test_a_model_that_refuses_a_result_fails_the_check(lab):
    model = lab.model(then=lambda seen: refuse(400, "Roles must alternate.") if seen.results else say("Hello."))
    lab.write("sandgate.toml", model.config() + upstreams(lab))
    result = lab.cli("check")
    assert result.returncode == 1
    assert "Roles must alternate." in result.stdout + result.stderr
