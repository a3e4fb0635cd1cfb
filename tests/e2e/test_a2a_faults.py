"""A2A agents that misbehave in the ways that real ones do."""

import threading

import pytest

from harness import Response, eventually
from peers.a2a_scripted import DONE, WORKING, scripted_agent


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
    assert [request.json["method"] for request in agent.requests if request.method == "POST"] == ["message/send"]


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


def test_a_stream_that_closes_early_is_subscribed_to_again_and_nothing_comes_twice(lab):
    def chunk(text):
        return {"artifactId": "a1", "parts": [{"kind": "text", "text": text}]}

    update = {"taskId": "t1", "contextId": "c1", "kind": "artifact-update"}
    methods = {
        "message/stream": [{"result": WORKING}, {"result": update | {"artifact": chunk("one ")}}],
        "tasks/resubscribe": [
            {"result": WORKING | {"artifacts": [chunk("one two ")]}},
            {"result": update | {"artifact": chunk("three"), "append": True}},
            {"result": update | {"kind": "status-update", "status": DONE["status"], "final": True}},
        ],
    }
    gateway = gateway_for(lab, scripted_agent(lab, methods, capabilities={"streaming": True}).url)
    assert gateway.call("odd__chat", message="hi").text == "one two three"


def test_a_result_that_arrives_after_a_cancel_changes_nothing(lab):
    canceled, answered = threading.Event(), threading.Event()

    def late():
        yield {"result": WORKING}
        canceled.wait(60)
        answered.set()
        yield {"result": DONE}

    methods = {"message/stream": late(), "tasks/cancel": {"result": DONE}}
    agent = scripted_agent(lab, methods, capabilities={"streaming": True})
    gateway = gateway_for(lab, agent.url)
    task = gateway.a2a.start("hi", skill="odd__chat")["id"]
    eventually(lambda: any(b"message/stream" in request.body for request in agent.requests))
    assert gateway.a2a.cancel(task).state == "canceled"
    canceled.set()
    assert answered.wait(60)
    gateway.stop()
    stored = lab.serve().a2a.get(task)
    assert (stored.state, stored.get("artifacts")) == ("canceled", None)


def test_a_binding_that_the_card_lacks_is_named(lab):
    gateway = lab.serve(f'upstreams.odd = {{ a2a = "{scripted_agent(lab, {}).url}", binding = "grpc" }}')
    assert "grpc" in gateway.sources()["odd"]["error"].lower()


@pytest.mark.parametrize(
    ("status", "reason", "kind"),
    [
        (409, "TASK_NOT_CANCELABLE", "invalid"),
        (415, "CONTENT_TYPE_NOT_SUPPORTED", "invalid"),
        (502, "INVALID_AGENT_RESPONSE", "failed"),
    ],
)
def test_an_http_json_error_is_read_by_its_reason_whatever_its_status(lab, status, reason, kind):
    def handle(request):
        if request.method == "GET":
            interface = {"url": agent.url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"}
            return Response({"name": "Scripted", "supportedInterfaces": [interface]})
        details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}]
        return Response({"error": {"code": status, "message": "Out of paper", "details": details}}, status)

    agent = lab.web(handle)
    reply = gateway_for(lab, agent.url).call("odd__chat", message="hi")
    assert reply.failed(kind, "odd", "Out of paper")
    assert [request.path for request in agent.requests if request.method == "POST"] == ["/message:send"]
