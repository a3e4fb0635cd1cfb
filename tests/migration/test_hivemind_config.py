"""The gateway in the place of HiveMind's plugin: its config, and what the user hears when the agent fails."""

import json

import pytest

from harness import Response, eventually, free_port
from migration import a2a_v01

PLUGIN = "hivemind-a2a-agent-plugin"
LAYOUTS = {
    "ovos": lambda settings: {"lang": "en-us", "hivemind": {"agent_protocol": PLUGIN, "a2a_agent": settings}},
    "hub": lambda settings: {"binarize": False, "agent_protocol": {"module": PLUGIN, PLUGIN: settings}},
    "bare": lambda settings: settings,
}


def serve(lab, layout="ovos", **settings):
    return lab.serve(None, "--config", lab.write("hivemind.conf", json.dumps(LAYOUTS[layout](settings))))


def posts(agent):
    return [request for request in agent.web.requests if request.method == "POST"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_messages_pass_to_the_agent_with_its_header(lab, layout):
    agent = a2a_v01.Agent(lab)
    gateway = serve(lab, layout, agent_url=agent.url + "/", auth_header="Bearer hive-token", timeout=30)

    assert gateway.a2a.send("hello").text == "echo: hello"
    assert {request.headers["Authorization"] for request in agent.web.requests} == {"Bearer hive-token"}
    assert posts(agent)[-1].json["method"] == "tasks/send"


def test_streaming_passes_each_chunk_on(lab):
    gateway = serve(lab, agent_url=a2a_v01.Agent(lab).url, streaming=True)

    [answer] = a2a_v01.run_client(gateway.a2a, [{"op": "stream", "text": "chunks"}])

    assert answer["chunks"] == ["one ", "two ", "three"]


def test_the_agent_owns_the_history(lab):
    agent = a2a_v01.Agent(lab)
    gateway = serve(lab, agent_url=agent.url)
    context = gateway.a2a.send("hello")["contextId"]

    assert gateway.a2a.send("remember", context=context).text == "hello | remember"
    assert posts(agent)[-1].json["params"]["message"]["parts"] == [{"type": "text", "text": "remember"}]
    assert gateway.a2a.send("remember").text == "remember"


def test_the_timeout_ends_a_wait(lab):
    gateway = serve(lab, agent_url=a2a_v01.Agent(lab).url, timeout=0.5)

    assert gateway.a2a.send("hang").failed("timeout", "agent")


def test_an_unreachable_agent_is_named_and_is_used_once_it_is_up(lab):
    port = free_port()
    gateway = serve(lab, agent_url=f"http://127.0.0.1:{port}")
    assert gateway.a2a.send("hello").failed("unavailable", "agent")

    lab.peer("agent_v1.py", port=port)

    eventually(lambda: gateway.a2a.send("hello").state == "completed")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"result": {"id": "t", "status": {"state": "completed"}, "artifacts": []}}, "empty"),
        ({"error": {"code": -32000, "message": "The oracle is asleep."}}, "The oracle is asleep."),
    ],
    ids=["empty", "error"],
)
def test_a_useless_reply_becomes_a_sentence(lab, reply, words):
    def answer(request):
        if request.method == "GET":
            return Response({"name": "Oracle"}) if request.path.endswith("/agent.json") else Response(status=404)
        known = request.json["method"] == "tasks/send"
        body = reply if known else {"error": {"code": -32601, "message": "Method not found"}}
        return Response({"jsonrpc": "2.0", "id": request.json["id"]} | body)

    gateway = serve(lab, agent_url=lab.web(answer).url)

    assert gateway.a2a.send("hello").failed("failed", "agent", words)
