"""A task that ends with both a status message and artifacts."""

import pytest

from peers.a2a_scripted import WORKING, scripted_agent

IDS = {"taskId": WORKING["id"], "contextId": WORKING["contextId"]}
ROWS = {"kind": "data", "data": {"failing": ["web-1"]}}


def words(text):
    return {"kind": "text", "text": text}


@pytest.fixture(scope="module")
def methods():
    return {}


@pytest.fixture(scope="module")
def gateway(module_lab, methods):
    config = 'upstreams.streamed.a2a = "${AGENT}"\nupstreams.whole = { a2a = "${AGENT}", streaming = false }'
    return module_lab.serve(config, AGENT=scripted_agent(module_lab, methods, capabilities={"streaming": True}).url)


@pytest.fixture(params=["whole", "streamed", "streamed as a task"])
def answer(request, gateway, methods):
    """What the gateway's caller gets for a task with this conclusion and this artifact."""

    def answer(conclusion, *parts):
        message = {"kind": "message", "role": "agent", "messageId": "m1", "parts": [words(conclusion)]}
        status, artifact = {"state": "completed", "message": message}, {"artifactId": "a1", "parts": parts}
        methods["message/send"] = {"result": WORKING | {"status": status, "artifacts": [artifact]}}
        methods["message/stream"] = [
            {"result": WORKING},
            {"result": IDS | {"kind": "artifact-update", "artifact": artifact}},
            {"result": IDS | {"kind": "status-update", "status": status, "final": True}},
        ]
        tool = f"{request.param.split()[0]}__chat"
        return gateway.a2a.send("hi", skill=tool) if "task" in request.param else gateway.call(tool, message="hi")

    return answer


def test_the_conclusion_comes_with_the_data(answer):
    reply = answer("One pod is failing.", ROWS)
    assert (reply.text.strip(), reply.data) == ("One pod is failing.", ROWS["data"])


def test_the_conclusion_comes_with_other_text(answer):
    text = answer("One pod is failing.", words("web-1: CrashLoopBackOff")).text
    assert (text.count("One pod is failing."), text.count("web-1: CrashLoopBackOff")) == (1, 1)


def test_a_conclusion_that_repeats_the_artifact_comes_once(answer):
    reply = answer("One pod is failing.", words("One pod "), words("is failing."), ROWS)
    assert (reply.text, reply.data) == ("One pod is failing.", ROWS["data"])
