"""MCP's tasks extension and input rounds, with Sandgate as the server and as the client."""

import json

import pytest

from harness import RpcError, eventually, say
from peers.mcp_hotel import BROCHURE
from peers.mcp_wire import STATELESS
from protocols.mcp_clients import Stateless, accept, open_hotel

SEATS = {"text": "How many?", "schema": {"type": "object", "properties": {"seats": {"type": "integer"}}}}


@pytest.fixture(scope="module")
def served(module_lab, model):
    hotel, url = open_hotel(module_lab, STATELESS)
    config = """
        upstreams.hotel.mcp = "${HOTEL}"
        plugins.probe.source = "${PROBE}"
        policies = [{ source = "builtin:rules", config.confirm = ["probe__echo"] }]
        callers.ann.key = "ann-key"
        callers.boss = { key = "boss-key", approve = ["*"] }
    """
    return hotel, module_lab.serve(model.config() + config, HOTEL=url).with_key("ann-key")


@pytest.fixture
def client(gateway):
    return Stateless(gateway, tasks=True)


def settled(client, handle):
    assert handle["resultType"] == "task"
    eventually(lambda: client.rpc("tasks/get", taskId=handle["taskId"])["status"] != "working")
    return client.rpc("tasks/get", taskId=handle["taskId"])


def said(result):
    assert not result.get("isError"), result
    return "".join(block["text"] for block in result["content"])


def test_chat_gives_a_handle_to_the_same_task_that_a2a_sees(gateway, client, model):
    model.script(say("Good ", "morning."))
    task = settled(client, client.call("chat", {"message": "Hello"}))
    assert (task["status"], said(task["result"])) == ("completed", "Good morning.")
    assert gateway.a2a.get(task["taskId"]).text == "Good morning."


def test_a_slow_call_becomes_a_task_whose_cancel_reaches_the_server(client, hotel):
    handle = client.call("hotel__wait")
    assert (handle["resultType"], handle["status"]) == ("task", "working")
    (call,) = eventually(lambda: hotel.called("wait"))
    assert not call.cancelled.is_set()
    client.rpc("tasks/cancel", taskId=handle["taskId"])
    assert settled(client, handle)["status"] == "cancelled"
    eventually(call.cancelled.is_set)


def test_a_held_call_is_a_task_until_it_is_approved(gateway, client):
    handle = client.call("probe__echo", {"text": "at last"})
    assert handle["status"] == "working"
    boss = gateway.with_key("boss-key")
    eventually(lambda: boss.post(f"/api/v1/tasks/{handle['taskId']}/approve").status == 200)
    assert said(settled(client, handle)["result"]) == "at last"


def test_a_skills_question_is_answered_by_an_update(client):
    handle = client.call("probe__ask", SEATS)
    asking = settled(client, handle)
    (question,) = asking["inputRequests"].values()
    assert (asking["status"], question["method"]) == ("input_required", "elicitation/create")
    assert question["params"]["requestedSchema"] == SEATS["schema"]
    client.rpc("tasks/update", taskId=handle["taskId"], inputResponses={"another": {"action": "decline"}})
    assert settled(client, handle)["status"] == "input_required"
    client.rpc("tasks/update", taskId=handle["taskId"], inputResponses=accept(asking, seats=2))
    done = eventually(lambda: settled(client, handle).get("result"))
    assert done["structuredContent"] == {"seats": 2}


def test_a_task_and_a_round_belong_to_their_caller(gateway, client):
    handle = client.call("probe__ask", SEATS)
    responses = accept(settled(client, handle), seats=9)
    other = Stateless(gateway.with_key("boss-key"), tasks=True)
    for method, more in (("get", {}), ("update", {"inputResponses": responses}), ("cancel", {})):
        with pytest.raises(RpcError) as refused:
            other.rpc(f"tasks/{method}", taskId=handle["taskId"], **more)
        assert refused.value.code == -32602
    assert settled(client, handle)["status"] == "input_required"

    asking = Stateless(gateway).call("probe__ask", SEATS)
    retry = {"inputResponses": accept(asking, seats=9), "requestState": asking["requestState"]}
    with pytest.raises(RpcError):
        Stateless(gateway.with_key("boss-key")).call("probe__ask", SEATS, **retry)
    assert Stateless(gateway).call("probe__ask", SEATS, **retry)["structuredContent"] == {"seats": 9}


def test_a_round_and_a_task_outlive_the_gateway(lab):
    first = lab.serve('plugins.probe.source = "${PROBE}"')
    asking = Stateless(first).call("probe__ask", SEATS)
    client = Stateless(first, tasks=True)
    handle = client.call("probe__ask", SEATS)
    responses = accept(settled(client, handle), seats=5)
    first.process.kill()

    second = lab.serve()
    retry = {"inputResponses": accept(asking, seats=4), "requestState": asking["requestState"]}
    assert Stateless(second).call("probe__ask", SEATS, **retry)["structuredContent"] == {"seats": 4}
    client = Stateless(second, tasks=True)
    client.rpc("tasks/update", taskId=handle["taskId"], inputResponses=responses)
    assert eventually(lambda: settled(client, handle).get("result"))["structuredContent"] == {"seats": 5}


def test_an_upstreams_task_is_followed_for_a_caller_that_knows_no_tasks(gateway, hotel):
    result = Stateless(gateway).call("hotel__later", {"then": "brochure"})
    assert (result["resultType"], result["content"]) == ("complete", BROCHURE["content"])
    assert gateway.call("hotel__later", then="clean").text == "Clean."
    assert gateway.call("hotel__later", then="broken").failed("failed", "hotel", "The lift is stuck")
    assert hotel.called("later")[-1].task["status"] == "failed"


def test_an_upstreams_task_asks_an_a2a_peer(gateway, hotel):
    task = gateway.a2a.send({"then": "check_in"}, skill="hotel__later")
    assert "Your name?" in task.status_text
    assert "Which floor, Ann?" in gateway.a2a.send({"name": "Ann"}, task=task["id"]).status_text
    assert gateway.a2a.send({"floor": 3}, task=task["id"]).text == "Ann is on floor 3."
    assert len(hotel.called("later")) == 1


def test_cancelling_reaches_an_upstreams_task(gateway, hotel):
    task = gateway.a2a.start({"then": "wait"}, skill="hotel__later")
    eventually(lambda: any(call.method == "tasks/get" for call in hotel.calls))
    gateway.a2a.cancel(task["id"])
    eventually(lambda: hotel.called("later")[0].task["status"] == "cancelled")


def test_a_task_stands_for_an_upstreams_task(client):
    handle = client.call("hotel__later", {"then": "book"})
    answer = {"guest": "Ann", "nights": 1}
    client.rpc("tasks/update", taskId=handle["taskId"], inputResponses=accept(settled(client, handle), **answer))
    assert json.loads(said(eventually(lambda: settled(client, handle).get("result"))))["content"] == answer

    sold_out = settled(client, client.call("hotel__later", {"then": "sold_out"}))
    assert (sold_out["status"], sold_out["result"]["isError"]) == ("completed", True)
    assert sold_out["result"]["content"] == BROCHURE["content"]
    broken = settled(client, client.call("hotel__later", {"then": "broken"}))
    assert (broken["status"], broken["error"]["code"]) == ("failed", -32603)
    assert "The lift is stuck" in broken["error"]["message"]
