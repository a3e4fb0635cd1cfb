"""The agent acts on an MCP server's notifications by the operator's instructions, and tells its subscribers."""

import itertools
import json
import time

import pytest

from harness import say, use
from harness.a2a import sse_data
from harness.process import PATIENCE
from migration import cleverchatty
from migration.cleverchatty import Cli, stdio

NEW_MAIL = "notifications/new_mail"
INSTRUCTIONS = ["Tell me about invoices.", "Ignore the rest."]
REPORT = (use("notification_feedback", message="An invoice came."), say("Reported."))
WHOAMI = use("probe__whoami")
OFFICE = f"""
    agent.share_notifications = true
    plugins.probe.source = "${{PROBE}}"
    callers.ann = {{ key = "ann-key", secrets.team = "anns-s3cret", tools = ["desk__*", "probe__whoami"] }}
    callers.bob = {{ key = "bob-key", secrets.team = "bobs-s3cret" }}
    callers.cy = {{ key = "cy-key", secrets.team = "cys-s3cret", tokens_per_day = 20 }}
    callers.root = {{ key = "root-key", admin = true }}

    [upstreams.desk]
    command = "${{PYTHON}}"
    args = ["${{PEERS}}/mcp_desk.py"]
    notifications = [{{ method = "{NEW_MAIL}", instructions = {json.dumps(INSTRUCTIONS)} }}]
"""
FOR_EACH_CALLER = 'env.DESK_USER = "{caller.secrets.team}"'


def test_the_cli_hears_of_each_notification_and_of_the_report_on_a_monitored_one(lab):
    model = lab.model(*REPORT)
    desk = stdio("mcp_desk.py", notification_instructions=[{"method": NEW_MAIL, "instructions": INSTRUCTIONS}])
    settings = {"enabled": True, "agent_id_required": True}
    gateway = cleverchatty.serve(lab, model, tools_servers={"desk": desk}, a2a_settings=settings)
    events = (status.texts for status in Cli(gateway, agent_id="").stream("__subscribe_notifications__"))
    events = (texts for texts in events if texts[0] != "keepalive")
    assert next(events)[0] == "notification_subscribed"

    gateway.as_operator().call("desk__notify", method="notifications/doorbell", subject="A parcel")
    code, server, method, _, monitored, _, params = next(events)
    assert (code, server, method, monitored) == ("mcp_notification", "desk", "notifications/doorbell", "")
    assert "A parcel" in params

    gateway.as_operator().call("desk__notify", method=NEW_MAIL, subject="Invoice 7")
    assert next(events)[4:6] == ["monitored", "pending"]
    assert next(events) == ["agent_message", "An invoice came."]

    told = "\n".join(text for _, text in model.seen[0].turns)
    assert all(words in told for words in [*INSTRUCTIONS, "Invoice 7"])
    assert "desk__echo" in model.seen[0].tools


def test_native_keys_report_on_the_rest_route(lab):
    model = lab.model(*REPORT)
    config = f"""
        [upstreams.desk]
        command = "${{PYTHON}}"
        args = ["${{PEERS}}/mcp_desk.py"]
        notifications = [{{ method = "{NEW_MAIL}", instructions = {json.dumps(INSTRUCTIONS)} }}]
    """
    gateway = lab.serve(model.config() + config)

    with gateway.as_operator().http.stream("GET", "/api/v1/notifications") as response:
        gateway.call("desk__notify", method=NEW_MAIL, subject="Invoice 7")
        events = map(json.dumps, sse_data(response.iter_lines()))

        assert "Invoice 7" in next(events)
        assert "An invoice came." in next(events)


@pytest.fixture(scope="module")
def office(module_lab, model):
    """Each caller has a connection of its own to the desk. Each of the model's turns costs 15 tokens."""
    return module_lab.serve(model.config("ollama") + OFFICE + FOR_EACH_CALLER)


def mail(caller, subject="Invoice 7"):
    """Has the caller's connection tell of new mail, and waits for the model's report."""
    deadline = time.monotonic() + PATIENCE
    with caller.with_key("root-key").http.stream("GET", "/api/v1/notifications") as response:
        assert caller.call("desk__notify", method=NEW_MAIL, subject=subject).text == "sent"
        lines = itertools.takewhile(lambda _: time.monotonic() < deadline, response.raise_for_status().iter_lines())
        assert any("An invoice came." in line for line in lines)


def test_a_report_enters_the_conversation_of_the_caller_whose_connection_it_came_on(office, model):
    ann, bob = office.with_key("ann-key"), office.with_key("bob-key")
    model.script(say("Hello, Ann."), say("Hello, Bob."), *REPORT)
    anns, bobs = (caller.a2a.send("Hello")["contextId"] for caller in (ann, bob))
    mail(ann)

    model.script(say("Yes."), say("No."))
    ann.a2a.send("Any news?", context=anns)
    bob.a2a.send("Any news?", context=bobs)
    told_for_ann, told_for_bob = ("\n".join(seen.texts("assistant")) for seen in model.seen)
    assert "An invoice came." in told_for_ann
    assert told_for_bob == "Hello, Bob."


def test_the_model_acts_as_the_caller_whose_connection_it_came_on(office, model):
    model.script(WHOAMI + use("probe__echo", text="out of her reach"), *REPORT)
    mail(office.with_key("ann-key"))

    tools = {"desk__echo", "desk__notify", "desk__whoami", "probe__whoami", "notification_feedback"}
    assert set(model.seen[0].tools) == tools
    whoami, echo = model.seen[1].results
    assert json.loads(whoami)["id"] == "ann"
    assert "out of her reach" not in echo


def test_a_notification_spends_the_tokens_of_the_caller_whose_connection_it_came_on(office, model):
    cy = office.with_key("cy-key")
    model.script(*REPORT, say("Hello."))
    mail(cy)
    assert cy.a2a.send("Hello").failed("over-limit", "tokens_per_day")

    model.script(*REPORT)
    assert cy.call("desk__notify", method=NEW_MAIL, subject="Beyond the limit").text == "sent"
    mail(office.with_key("bob-key"))
    assert not any("Beyond the limit" in str(seen.turns) for seen in model.seen)


def test_on_a_shared_connection_the_model_acts_as_the_caller_notifications(lab):
    model = lab.model(WHOAMI, *REPORT, say("Hello."))
    cy = lab.serve(model.config("ollama") + OFFICE).with_key("cy-key")
    mail(cy)

    assert json.loads(model.seen[1].results[0])["id"] == "notifications"
    assert cy.a2a.send("Hello").text == "Hello."


def test_on_a_connection_that_several_callers_claim_the_model_has_only_what_all_of_them_have(lab):
    model = lab.model(*REPORT)
    config = OFFICE.replace("admin = true", 'admin = true, agent_ids = ["ann"]') + 'env.DESK_USER = "{CLIENT_AGENT_ID}"'
    gateway = lab.serve(model.config("ollama") + config)
    opening = gateway.with_key("root-key").a2a.send({}, skill="desk__whoami", metadata={"agent_id": "ann"})
    assert opening.state == "completed"
    mail(gateway.with_key("ann-key"))

    assert {tool for tool in model.seen[0].tools if tool.startswith("probe__")} == {"probe__whoami"}
