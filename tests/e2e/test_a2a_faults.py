"""A2A agents that misbehave in the ways that real ones do."""

import pytest

from harness import Response
from harness.web import event

WORKING = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": "working"}}
DONE = WORKING | {
    "status": {"state": "completed"},
    "artifacts": [{"artifactId": "a1", "parts": [{"kind": "text", "text": "done"}]}],
}


def scripted_agent(lab, methods, *, card_path="/.well-known/agent-card.json", **card):
    """A 0.3 agent at /rpc. Each method gives its reply's members, or a list of those to stream."""

    def handle(request):
        if request.method == "GET":
            url = f"{server.url}/rpc"
            fields = {"name": "Scripted", "url": url, "protocolVersion": "0.3.0", "skills": []} | card
            return Response(fields) if request.path == card_path else Response(status=404)
        envelope = {"jsonrpc": "2.0", "id": request.json["id"]}
        reply = methods.get(request.json["method"], {"error": {"code": -32601, "message": "Method not found"}})
        if isinstance(reply, list):
            return Response.events(event(envelope | item) for item in reply)
        return Response(envelope | reply)

    server = lab.web(handle)
    return server


def gateway_for(lab, url):
    return lab.serve(f'upstreams.odd.a2a = "{url}"')


@pytest.mark.parametrize(
    "card_path", ["/team/.well-known/agent-card.json", "/.well-known/agent-card.json", "/team/.well-known/agent.json"]
)
def test_the_card_is_found(lab, card_path):
    agent = scripted_agent(lab, {"message/send": {"result": DONE}}, card_path=card_path)
    assert gateway_for(lab, f"{agent.url}/team").call("odd__chat", message="hi").text == "done"


def test_a_stream_that_closes_early_is_followed_up(lab):
    methods = {"message/stream": [{"result": WORKING}], "tasks/get": {"result": DONE}}
    agent = scripted_agent(lab, methods, capabilities={"streaming": True})
    assert gateway_for(lab, agent.url).call("odd__chat", message="hi").text == "done"
    assert sum(b"message/" in request.body for request in agent.requests) == 1


def test_a_card_with_the_wrong_version_is_forgiven_once_and_for_all(lab):
    agent = scripted_agent(lab, {"message/send": {"result": DONE}}, protocolVersion="1.0")
    gateway = gateway_for(lab, agent.url)
    assert gateway.call("odd__chat", message="hi").text == "done"
    agent.requests.clear()
    assert gateway.call("odd__chat", message="hi").text == "done"
    assert [request.json["method"] for request in agent.requests] == ["message/send"]


def test_no_bad_reply_passes_for_an_empty_answer(lab):
    methods = {}
    gateway = gateway_for(lab, scripted_agent(lab, methods).url)
    for reply, words in [
        ({"error": {"code": -32603, "message": "Out of paper"}}, ["Out of paper"]),
        ({"result": WORKING | {"status": {"state": "rejected"}}}, ["reject"]),
        ({"result": WORKING | {"status": {"state": "completed"}}}, []),
        ({"result": None}, []),
    ]:
        methods["message/send"] = reply
        body = gateway.call("odd__chat", message="hi").body
        assert all(word in body.get("detail", "") for word in ["odd", *words]), (reply, body)


def test_a_stream_may_open_with_the_task_as_it_was_before_the_answer(lab):
    ids = {"taskId": "t1", "contextId": "c1"}
    updates = [
        WORKING | {"status": {"state": "input-required"}},
        ids | {"kind": "artifact-update", "artifact": DONE["artifacts"][0]},
        ids | {"kind": "status-update", "status": DONE["status"], "final": True},
    ]
    methods = {"message/stream": [{"result": update} for update in updates]}
    gateway = gateway_for(lab, scripted_agent(lab, methods, capabilities={"streaming": True}).url)
    reply = gateway.post("/api/v1/upstreams/odd/messages", {"text": "Oslo", "taskId": "t1", "contextId": "c1"})
    assert reply.text == "done"
