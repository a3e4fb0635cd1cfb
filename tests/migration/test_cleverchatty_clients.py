"""CleverChatty's CLI and its server, as clients of the gateway."""

import pytest

from harness import RpcError, refuse, say, use
from migration import a2a_v01, cleverchatty
from migration.cleverchatty import Cli, stdio


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    return cleverchatty.serve(
        module_lab,
        model,
        tools_servers={"desk": stdio("mcp_desk.py")},
        a2a_settings={"enabled": True, "agent_id_required": True, "title": "Secretary"},
    )


def test_the_card_passes_the_check_of_the_cli(gateway):
    card = gateway.get("/.well-known/agent.json")

    assert (card["name"], card["capabilities"]["streaming"]) == ("Secretary", True)
    assert [skill["id"] for skill in card["skills"]] == ["ai_chat"]


def test_a_session_runs_from_hello_to_bye(gateway, model):
    model.script(say("Hello, ", "Ada."), say("You are Ada."), say("No idea."))
    cli = Cli(gateway)

    assert cli.send("/hello") == "hello!"
    assert cli.prompt("I am Ada.") == "Hello, Ada."
    assert cli.prompt("Who am I?") == "You are Ada."
    assert cli.send("/bye") == "Bye!"
    assert cli.prompt("And now?") == "No idea."
    assert [seen.texts("user") for seen in model.seen] == [["I am Ada."], ["I am Ada.", "Who am I?"], ["And now?"]]


def test_progress_comes_in_three_parts(gateway, model):
    model.script(use("desk__echo", argument="hi"), use("desk__echo"), say("Done."))

    *progress, last = Cli(gateway).stream("Go")

    assert {(status.state, len(status.texts), status.final) for status in progress} == {("working", 3, False)}
    steps = [status.texts for status in progress]
    assert steps[0] == ["prompt_accepted", "Go", ""]
    assert ["thinking", "Thinking...", ""] in steps
    assert steps.count(["tool_calling", "Using tool: desk__echo", "desk__echo"]) == 2
    assert [tool for code, _, tool in steps if code == "tool_error"] == ["desk__echo"]
    assert steps[-1] == ["response_received", "Done.", ""]
    assert last == ("completed", ["Done."], True)


def test_slash_commands_report_without_the_model(gateway, model):
    model.script(say("Noted."))
    cli = Cli(gateway)
    cli.prompt("The key is under the mat.")

    assert "whoami" in cli.prompt("/tools")
    assert "desk" in cli.prompt("/SERVERS")
    assert "The key is under the mat." in cli.prompt("/history")
    assert len(model.seen) == 1


def test_a_failure_ends_the_stream_with_one_sentence(gateway, model):
    model.script(refuse(400, "The credit is used up."))

    *_, (state, [sentence], final) = Cli(gateway).stream("Hello")

    assert (state, final) == ("failed", True)
    assert "The credit is used up." in sentence


def test_a_missing_agent_id_is_refused_in_a_way_that_the_cli_shows(gateway):
    nameless = Cli(gateway, agent_id="")

    with pytest.raises(RpcError, match=r"(?i)agent.id"):
        nameless.send("/hello")
    *_, last = nameless.stream("Hello")
    assert last.state == "failed"
    assert "agent" in last.texts[0]


def test_a_cleverchatty_server_gets_a_message_back(gateway, model):
    model.script(say("Sunny."), refuse(400, "The credit is used up."))
    server = Cli(gateway)
    server.fields = {"metadata": {"skill": "ai_chat", "agent_name": "Reception", "agent_id": "reception"}}

    assert server.send("Weather?") == "Sunny."
    with pytest.raises(RpcError, match="The credit is used up"):
        server.send("And tomorrow?")


def test_other_clients_get_a_task_and_no_progress_text(gateway, model):
    model.script(say("Sunny."))
    message = {"kind": "message", "messageId": "m1", "role": "user", "parts": [{"kind": "text", "text": "Weather?"}]}

    events = list(gateway.a2a.events("message/stream", {"message": message | {"metadata": {"agent_id": "ada"}}}))

    assert events[0]["kind"] == "task"
    assert "artifact-update" in {event["kind"] for event in events}
    assert not [event for event in events if "message" in event.get("status", {})]


def test_the_cli_sees_a_question_and_can_answer_it(lab):
    config = 'upstreams.travel.a2a = "${TRAVEL}"\nagent.chat = "travel__$message"'
    cli = Cli(lab.serve(config, TRAVEL=a2a_v01.Agent(lab).url), agent_id="")

    assert cli.prompt("ask") == "Which city?"
    assert cli.prompt("Oslo") == "Booked Oslo"
