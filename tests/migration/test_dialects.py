"""`chat` as a bridge: a client of each A2A version reaches an agent of each version."""

import json
import uuid

import pytest

from harness import A2A, eventually
from migration import a2a_v01

AGENTS = ["v1", "v03", "v02", "v01"]
SDK_CLIENTS = {"v1": ("client_v1.py", "main"), "v03": ("client_v03.py", "a2a03")}


@pytest.fixture(scope="module")
def agents(module_lab):
    return {
        "v1": module_lab.peer("agent_v1.py"),
        "v03": module_lab.peer("agent_v03.py", venv="a2a03"),
        # The server API is the same in both releases, so this is the 0.3 agent speaking 0.2.
        "v02": module_lab.peer("agent_v03.py", venv="a2a02"),
        "v01": a2a_v01.Agent(module_lab),
    }


@pytest.fixture(scope="module")
def gateway(module_lab, agents):
    """Bridges to each agent at /a2a/NAME. It is told no version, only an address."""
    bridges = (
        f'upstreams.{name}.a2a = "{agent.url}"\nagents.{name}.chat = "{name}__$message"\n'
        for name, agent in agents.items()
    )
    return module_lab.serve('agent.chat = "v01__talk"\n' + "".join(bridges))


@pytest.fixture(params=["v1", "v03", "v01"], ids="client_{}".format)
def client(request, module_lab, gateway):
    def run(agent: str, *steps: dict) -> list[dict]:
        if request.param == "v01":
            return a2a_v01.run_client(A2A(gateway.http, f"/a2a/{agent}"), list(steps))
        script, venv = SDK_CLIENTS[request.param]
        return json.loads(module_lab.run_peer(script, f"{gateway.url}/a2a/{agent}", venv=venv, stdin=json.dumps(steps)))

    return run


def conversation(op: str) -> list[dict]:
    return [
        {"op": op, "text": "chunks"},
        {"op": op, "text": "remember", "same": "context"},
        {"op": op, "text": "ask"},
        {"op": op, "text": "Oslo", "same": "task"},
        {"op": "get"},
        {"op": op, "text": "fail"},
    ]


@pytest.mark.parametrize("agent", AGENTS, ids="agent_{}".format)
def test_answers_context_questions_and_failures_cross_the_bridge_blocking_and_streaming(client, agent):
    results = client(agent, *conversation("send"), *conversation("stream"))
    blocking, streaming = results[:6], results[6:]

    for answer, remembered, question, booked, fetched, failure in (blocking, streaming):
        assert (answer["state"], answer["text"]) == ("completed", "one two three")
        assert remembered["text"] == "chunks | remember"
        assert (question["state"], question["status"]) == ("input-required", "Which city?")
        assert (booked["id"], booked["state"], booked["text"]) == (question["id"], "completed", "Booked Oslo")
        assert (fetched["state"], fetched["text"]) == ("completed", "Booked Oslo")
        assert failure["state"] == "failed"
        assert "The kitchen is closed." in failure["status"]
    assert streaming[0]["chunks"] == ["one ", "two ", "three"]


@pytest.mark.parametrize("agent", AGENTS, ids="agent_{}".format)
def test_cancelling_reaches_the_agent(client, agents, agent):
    text, cancelled_before = f"hang {uuid.uuid4()}", agents[agent].log.count("cancelled")
    [started] = client(agent, {"op": "start", "text": text})
    eventually(lambda: f"received {text}" in agents[agent].log)

    cancelled, fetched = client(agent, {"op": "cancel", "id": started["id"]}, {"op": "get"})

    assert cancelled["state"] == fetched["state"] == "canceled"
    eventually(lambda: agents[agent].log.count("cancelled") == cancelled_before + 1)


def test_a_skill_can_be_the_bridge(gateway):
    question = gateway.a2a.send("ask")
    assert (question.state, question.status_text) == ("input-required", "Which city?")

    assert gateway.a2a.send("Oslo", task=question["id"], context=question["contextId"]).text == "Booked Oslo"


def test_a_client_of_the_first_version_finds_the_card_and_keeps_its_own_ids(gateway):
    card = gateway.get("/.well-known/agent.json")
    params = {"id": "my-task", "sessionId": "my-session", "message": a2a_v01.message("user", "hello")}

    task = gateway.a2a.rpc("tasks/send", params)

    assert (card["url"].rstrip("/"), card["capabilities"]["streaming"]) == (gateway.url, True)
    assert (task["id"], task["sessionId"]) == ("my-task", "my-session")
    assert task["artifacts"][0]["parts"] == [{"type": "text", "text": "echo: hello"}]
