"""Each WIT import, called by a real component against real peers. `http` is in the tests of grants."""

import time

import pytest

from harness import SDKS, eventually, say, use


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    config = """
        upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
        upstreams.travel.a2a = "${TRAVEL}"
        plugins.twin = { source = "${PROBE}", allow.kv = true }

        [plugins.probe]
        source = "${PROBE}"
        config = { team = "support", sizes = [1, 2] }
        allow = { tools = ["everything__*", "twin__*"], upstreams = ["everything", "travel"], llm = true, kv = true }
    """
    return module_lab.serve(model.config() + config, TRAVEL=SDKS["1.0"].agent(module_lab).url)


def test_tools_call_all_keeps_the_order_and_each_failure(gateway):
    calls = [
        {"name": "everything__get-sum", "arguments": {"a": 2, "b": 3}},
        {"name": "twin__echo", "arguments": {}},
        {"name": "twin__echo", "arguments": {"text": "last"}},
    ]
    first, second, third = gateway.call("probe__call_all", calls=calls).data
    assert "5" in first
    assert second.startswith("ERROR invalid")
    assert third == "last"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"op": "list-tools"}, "get-sum"),
        ({"op": "call-tool", "name": "echo", "arguments": {"message": "hi"}}, "Echo: hi"),
        ({"op": "list-resources"}, "demo://resource/static"),
        ({"op": "read-resource", "name": "demo://resource/dynamic/text/7"}, "Resource 7"),
        ({"op": "list-prompts"}, "args-prompt"),
        ({"op": "get-prompt", "name": "args-prompt", "arguments": {"city": "Oslo"}}, "weather in Oslo"),
    ],
    ids=lambda value: value["op"] if isinstance(value, dict) else "",
)
def test_mcp(gateway, arguments, expected):
    assert expected in str(gateway.call("probe__mcp", upstream="everything", **arguments).parts)


def test_a2a_reads_the_card_and_answers_a_question(gateway):
    def travel(op, **arguments):
        return gateway.call("probe__a2a", upstream="travel", op=op, **arguments).data

    assert travel("card")["name"] == "Travel agent"
    question = travel("send", text="ask")
    assert (question["state"], question["text"]) == ("input-required", "Which city?")
    answer = travel("send", text="Oslo", task_id=question["task_id"])
    assert (answer["state"], answer["text"]) == ("completed", "Booked Oslo")


def test_a2a_starts_watches_and_cancels_a_task(gateway):
    def travel(op, **arguments):
        return gateway.call("probe__a2a", upstream="travel", op=op, **arguments).data

    task = travel("start", text="hang")["task_id"]
    assert travel("get-task", task_id=task)["state"] == "working"
    assert travel("cancel-task", task_id=task)["state"] == "canceled"


def test_llm_complete_is_one_turn(gateway, model):
    model.script(say("Bon", "jour"))
    assert gateway.call("probe__complete", text="Hello in French", options={"temperature": 0.5}).text == "Bonjour"
    assert model.seen[0].texts("user") == ["Hello in French"]
    assert model.seen[0].http.json["temperature"] == 0.5


def test_llm_run_is_the_loop_over_the_named_tools(gateway, model):
    model.script(use("twin__echo", text="named") + use("twin__count"), say("done"))
    assert gateway.call("probe__run", text="Go", tools=["twin__echo"]).text == "done"
    assert list(model.seen[0].tools) == ["twin__echo"]
    named, unnamed = model.seen[1].results
    assert named == "named"
    assert "twin__count" in unnamed


def test_kv_is_private_to_its_plugin(gateway):
    def kv(op, key, plugin="probe", **arguments):
        return gateway.call(f"{plugin}__kv", op=op, key=key, **arguments).data["value"]

    for key in ("a/2", "a/1", "a_3", "b/1"):
        kv("set", key, value="old")
    assert kv("keys", "a/") == ["a/1", "a/2"]
    assert kv("keys", "a_") == ["a_3"]
    assert kv("swap", "a/1", expected="stale", value="new") is False
    assert kv("swap", "a/1", expected="old", value="new") is True
    assert kv("swap", "a/1", value="only if absent") is False
    assert kv("get", "a/1") == "new"
    assert kv("get", "a/1", plugin="twin") is None
    kv("remove", "a/1")
    assert kv("get", "a/1") is None


@pytest.mark.parametrize(("key", "value"), [(2000, 1), (1, 2**20 + 1)], ids=["key", "value"])
def test_kv_bounds_sizes(gateway, key, value):
    assert gateway.call("probe__kv", op="set", key="k" * key, value="v" * value).failed("over-limit")


def test_task_and_runtime_describe_the_call(gateway):
    task = gateway.a2a.send({}, skill="probe__whoami", metadata={"agent_id": "buyer-7"})
    seen = task.data
    assert (seen["id"], seen["agent_id"]) == ("anonymous", "buyer-7")
    assert (seen["task_id"], seen["context_id"]) == (task["id"], task["contextId"])
    assert seen["config"] == {"team": "support", "sizes": [1, 2]}
    assert seen["unix_millis"] / 1000 == pytest.approx(time.time(), abs=600)

    outside_a_task = gateway.call("probe__whoami").data
    assert outside_a_task["task_id"] is None
    assert outside_a_task["random"] != seen["random"]


def test_task_progress_and_emit_stream_to_the_peer(gateway):
    events = list(gateway.a2a.stream({"pieces": ["a", "b"]}, skill="probe__stream"))
    statuses = [event["statusUpdate"]["status"] for event in events if "statusUpdate" in event]
    chunks = [event["artifactUpdate"]["artifact"]["parts"] for event in events if "artifactUpdate" in event]
    assert sum("piece" in str(status.get("message")) for status in statuses) == 2
    assert [part["text"] for parts in chunks for part in parts if part["text"]] == ["a", "b", "end"]
    assert gateway.a2a.get(events[0]["task"]["id"]).text == "abend"
    assert gateway.call("probe__stream", pieces=["a", "b"]).text == "abend"


def test_task_ask_reaches_the_caller_even_when_the_model_called(gateway, model):
    model.script(use("probe__ask", text="Which size?"), lambda request: say(f"Size {request.results[0]}"))
    question = gateway.a2a.send("Order a shirt")
    assert question.state == "input-required"
    assert "Which size?" in question.status_text
    assert "probe" in str(question["status"]["message"])
    assert gateway.a2a.send("large", task=question["id"]).text == "Size large"


def test_task_ask_checks_the_answer_against_its_schema(gateway):
    schema = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
    task = gateway.a2a.send({"text": "How many?", "schema": schema}, skill="probe__ask")["id"]
    asked_again = gateway.a2a.send({"seats": "many"}, task=task)
    assert asked_again.state == "input-required"
    assert gateway.a2a.send({"seats": 2}, task=task).data == {"seats": 2}


def test_task_ask_can_time_out(gateway):
    task = gateway.a2a.send({"text": "Anyone?", "timeout_millis": 300}, skill="probe__ask")["id"]
    assert eventually(lambda: gateway.a2a.get(task).failed("timeout"))


def test_task_ask_has_nobody_to_ask_over_rest(gateway):
    assert gateway.call("probe__ask", text="Anyone?").failed("unavailable")
