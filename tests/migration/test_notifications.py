"""The agent acts on an MCP server's notifications by the operator's instructions, and tells its subscribers."""

import json

from harness import say, use
from harness.a2a import sse_data
from migration import cleverchatty
from migration.cleverchatty import Cli, stdio

NEW_MAIL = "notifications/new_mail"
INSTRUCTIONS = ["Tell me about invoices.", "Ignore the rest."]
REPORT = (use("notification_feedback", message="An invoice came."), say("Reported."))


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
