"""Sandgate as the client of agents built on the official SDKs of 1.0 and 0.3."""

import json

import pytest

from harness import SDKS, Response, eventually, say, use
from peers.agent_behaviour import SKILLS


@pytest.fixture(scope="module", params=SDKS)
def agent(request, module_lab):
    return SDKS[request.param].agent(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, model, agent):
    config = """
        store = "memory"
        upstreams.travel = { a2a = "${AGENT}", metadata = { on_behalf_of = "{CLIENT_AGENT_ID}" } }
        upstreams.blocking = { a2a = "${AGENT}/.well-known/agent-card.json", streaming = false }
        upstreams.hasty = { a2a = "${AGENT}", timeout = "1s" }

        [upstreams.templated]
        a2a = "${AGENT}"
        translator.source = "builtin:templates"
        translator.config.tools.book = { template = "Book {seats} seats to {city}", defaults = { seats = 1 } }
    """
    return module_lab.serve(model.config() + config, AGENT=agent.url)


def test_each_skill_is_a_tool_with_one_argument(gateway):
    tools = {name: tool for name, tool in gateway.tools().items() if name.startswith("travel__")}
    assert sorted(tools) == ["travel__book", "travel__talk"]
    assert "Books a trip." in tools["travel__book"]["description"]
    assert list(tools["travel__book"]["inputSchema"]["properties"]) == ["message"]


@pytest.mark.parametrize("upstream", ["travel", "blocking"])
def test_chunks_are_joined_once_and_a_failed_task_is_an_error(gateway, upstream):
    assert gateway.call(f"{upstream}__talk", message="chunks").text == "one two three"
    assert gateway.call(f"{upstream}__talk", message="fail").failed("failed", upstream, "The kitchen is closed.")


def test_the_answer_streams_through(gateway):
    events = gateway.a2a.stream("chunks", skill="travel__talk")
    chunks = [event["artifactUpdate"]["artifact"]["parts"] for event in events if "artifactUpdate" in event]
    assert [part["text"] for parts in chunks for part in parts if part["text"]] == ["one ", "two ", "three"]


def test_a_message_carries_its_skill_the_metadata_and_a_hop_count(gateway):
    task = gateway.a2a.send("metadata", skill="travel__book", metadata={"agent_id": "ann", "sandgate.hops": 2})
    assert json.loads(task.text) == {"skill": "book", "on_behalf_of": "ann", "sandgate.hops": 3}


def test_each_context_continues_its_own_conversation(gateway):
    first = gateway.a2a.send("tea", skill="travel__talk")
    assert gateway.a2a.send("remember", skill="travel__talk").text == "remember"
    assert gateway.a2a.send("remember", skill="travel__talk", context=first["contextId"]).text == "tea | remember"


def test_a_question_passes_to_our_caller_when_there_is_no_model_behind_the_call(gateway):
    question = gateway.a2a.send("ask", skill="travel__book")
    assert question.state == "input-required"
    assert "Which city?" in question.status_text
    assert gateway.a2a.send("Oslo", task=question["id"]).text == "Booked Oslo"


def test_the_model_is_told_of_a_question_and_its_next_call_answers_it(gateway, model):
    model.script(use("travel__book", message="ask"), use("travel__book", message="Oslo"), say("Done."))
    assert gateway.a2a.send("Book a trip").text == "Done."
    question, answer = model.seen[2].results
    assert "Which city?" in question
    assert answer == "Booked Oslo"


def test_a_call_to_another_skill_is_no_answer_to_an_open_question(gateway, model):
    model.script(
        use("travel__book", message="ask"),
        use("travel__talk", message="remember"),
        use("travel__book", message="Oslo"),
        say("Done."),
    )
    assert gateway.a2a.send("Book a trip").text == "Done."
    question, aside, answer = model.seen[3].results
    assert "Which city?" in question
    assert (aside, answer) == ("ask | remember", "Booked Oslo")


@pytest.mark.parametrize("asked", ["in turn", "at once"])
def test_two_open_questions_are_each_answered_by_a_call_to_their_own_skill(lab, asked):
    def travel(request):
        """Each task is named after its skill."""
        if request.method == "GET":
            return Response({"name": "Travel", "url": f"{agent.url}/rpc", "protocolVersion": "0.3.0", "skills": SKILLS})
        sent = request.json["params"]["message"]
        task = {"kind": "task", "id": sent.get("taskId") or sent["metadata"]["skill"], "contextId": "c1"}
        if sent.get("taskId"):
            parts = [{"kind": "text", "text": f"{task['id']} was told {sent['parts'][0]['text']}"}]
            task |= {"status": {"state": "completed"}, "artifacts": [{"artifactId": "a1", "parts": parts}]}
        else:
            parts = [{"kind": "text", "text": "Which city?"}]
            question = {"kind": "message", "role": "agent", "messageId": task["id"], "parts": parts}
            task["status"] = {"state": "input-required", "message": question}
        return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": task})

    agent = lab.web(travel)
    book, talk = use("travel__book", message="A trip"), use("travel__talk", message="The weather")
    questions = [book, talk] if asked == "in turn" else [book + talk]
    answers = [use("travel__book", message="Oslo"), use("travel__talk", message="Rome")]
    model = lab.model(*questions, *answers, say("Done."))
    gateway = lab.serve(model.config() + 'upstreams.travel.a2a = "${AGENT}"', AGENT=agent.url)

    assert gateway.a2a.send("Book a trip").text == "Done."
    results = model.seen[-1].results
    assert all("Which city?" in result for result in results[:2]), results
    assert results[2:] == ["book was told Oslo", "talk was told Rome"]


def test_cancelling_reaches_the_agent(gateway, agent):
    cancelled = agent.log.count("cancelled")
    stream = gateway.a2a.stream("hang on", skill="travel__talk")
    task = next(stream)["task"]["id"]
    eventually(lambda: "received hang on" in agent.log)
    # A whole round trip to the agent, by which time it has told the gateway the id of the first task.
    gateway.call("travel__talk", message="hello")
    gateway.a2a.cancel(task)
    stream.close()
    assert eventually(lambda: agent.log.count("cancelled") > cancelled)


def test_an_agent_that_never_answers_times_out(gateway):
    assert gateway.call("hasty__talk", message="hang").failed("timeout", "hasty")


def test_another_translator_makes_other_tools(gateway):
    assert gateway.call("templated__book", city="Oslo").text == "echo: Book 1 seats to Oslo"


@pytest.mark.usefixtures("gateway")
def test_the_commands_ask_and_chat_reach_an_agent(module_lab, agent):
    assert module_lab.cli("ask", "travel", "hello", AGENT=agent.url).stdout.strip() == "echo: hello"
    assert module_lab.cli("chat", "--server", agent.url, "-p", "chunks", AGENT="").stdout.strip() == "one two three"
