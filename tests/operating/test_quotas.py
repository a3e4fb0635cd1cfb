"""Requests per minute, concurrent tasks and tokens per day."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc

from harness import say, use
from harness.a2a import message

CONFIG = """
    allow_anonymous = true
    plugins.probe = { source = "${PROBE}", allow.llm = true, limits.time = "10m" }

    [roles]
    slow.requests_per_minute = 1
    brisk.requests_per_minute = 2
    single.concurrent_tasks = 1
    frugal.tokens_per_day = 20
    anonymous = { requests_per_minute = 2, tools = ["probe__echo"] }

    [callers]
    free.key = "free"
    hasty = { key = "hasty", requests_per_minute = 1 }
    slow = { key = "slow", roles = ["slow"] }
    also_slow = { key = "also_slow", roles = ["slow"] }
    both = { key = "both", roles = ["slow", "brisk"] }
    own = { key = "own", roles = ["brisk"], requests_per_minute = 1 }
    busy = { key = "busy", roles = ["single"] }
    asker = { key = "asker", roles = ["single"] }
    crowd = { key = "crowd", concurrent_tasks = 3 }
    talker = { key = "talker", roles = ["frugal"] }
    looper = { key = "looper", roles = ["frugal"] }
    author = { key = "author", tokens_per_day = 10 }
"""
LONG = {"millis": 500_000}


@pytest.fixture(scope="module")
def model(module_lab):
    """Each of its turns costs 15 tokens."""
    return module_lab.model()


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    return module_lab.serve(model.config("ollama") + CONFIG)


def start(caller):
    params = {"message": message(LONG, skill="probe__sleep"), "configuration": {"returnImmediately": True}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
    return caller.http.post("/", json=request, headers={"A2A-Version": "1.0"})


def test_a_caller_over_its_rate_is_told_when_to_come_back_on_every_binding(gateway):
    hasty = gateway.with_key("hasty")
    assert hasty.call("probe__echo", text="hi").text == "hi"
    for path in ("/api/v1/tools/probe__echo", "/", "/message:send", "/mcp"):
        refusal = hasty.http.post(path, json={})
        assert refusal.status_code == 429, path
        assert 1 <= int(refusal.headers["Retry-After"]) <= 60
    address = gateway.url.removeprefix("http://")
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as refused:
        a2a_pb2_grpc.A2AServiceStub(channel).ListTasks(a2a_pb2.ListTasksRequest(), metadata=[("x-api-key", "hasty")])
    assert refused.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert hasty.http.get("/healthz").status_code == 200
    assert gateway.with_key("free").call("probe__echo", text="hi").text == "hi"


@pytest.mark.parametrize(("key", "allowed"), [("slow", 1), ("also_slow", 1), ("both", 2), ("own", 1)])
def test_the_callers_own_rate_wins_or_else_the_highest_of_its_roles(gateway, key, allowed):
    caller = gateway.with_key(key)
    assert [caller.http.get("/api/v1/me").status_code for _ in range(allowed + 1)] == [200] * allowed + [429]


def test_anonymous_callers_share_one_role_whatever_they_claim(gateway):
    first, second, third = (gateway.with_headers({"X-Agent-Id": claim}) for claim in "abc")
    assert list(first.tools()) == ["probe__echo"]
    assert second.call("probe__count").failed("denied", "anonymous")
    assert third.call("probe__echo", text="hi").status == 429


def test_a_further_task_is_refused_until_one_ends(gateway):
    busy = gateway.with_key("busy")
    running = busy.a2a.start(LONG, skill="probe__sleep")
    over_rpc, over_rest = start(busy), busy.http.post("/api/v1/messages", json={"text": "Hello"})
    assert over_rpc.json()["error"]["code"] == -32603
    assert "concurrent_tasks" in over_rest.json()["detail"]
    for refusal in (over_rpc, over_rest):
        assert refusal.status_code == 429
        assert int(refusal.headers["Retry-After"]) >= 1
    assert [task["id"] for task in busy.get("/api/v1/tasks")["tasks"]] == [running["id"]]

    busy.a2a.cancel(running["id"])
    assert busy.a2a.send("again", skill="probe__echo").text == "again"


def test_a_parked_task_does_not_count(gateway):
    asker = gateway.with_key("asker")
    parked = asker.a2a.send("Which?", skill="probe__ask")
    assert parked.state == "input-required"
    assert asker.a2a.send("meanwhile", skill="probe__echo").text == "meanwhile"
    assert asker.a2a.send("This", task=parked["id"]).text == "This"


def test_tasks_that_arrive_together_do_not_pass_the_limit(gateway):
    crowd = gateway.with_key("crowd")
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(start, [crowd] * 10))
    for task in crowd.get("/api/v1/tasks")["tasks"]:
        crowd.a2a.cancel(task["id"])
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [429] * 7


def test_a_caller_out_of_tokens_reaches_no_model_but_still_its_tools(gateway, model):
    talker = gateway.with_key("talker")
    model.script(say("One."), say("Two."), say("Three."))
    assert [talker.a2a.send("Hello").text for _ in range(2)] == ["One.", "Two."]
    refused = talker.a2a.send("Hello")
    assert refused.failed("over-limit", "tokens_per_day")
    assert "retryAfter" in str(refused["status"]["message"])
    assert talker.call("probe__echo", text="hi").text == "hi"
    assert gateway.with_key("free").a2a.send("Hello").text == "Three."


def test_tokens_are_checked_before_each_turn_of_a_loop(gateway, model):
    model.script(*[use("probe__count")] * 5)
    assert gateway.with_key("looper").a2a.send("Go").failed("over-limit", "tokens_per_day")
    assert len(model.seen) == 2


def test_a_plugins_model_calls_count_against_its_caller(gateway, model):
    author = gateway.with_key("author")
    model.script(say("One."), say("Two."))
    assert author.call("probe__complete", text="Hello").text == "One."
    assert author.call("probe__complete", text="Hello").failed("over-limit", "tokens_per_day")
    assert len(model.seen) == 1


def test_a_restart_does_not_reset_the_days_tokens(lab):
    config = lab.model(say("One."), say("Two.")).config("ollama") + 'callers.ann = { key = "k", tokens_per_day = 10 }'
    first = lab.serve(config)
    assert first.with_key("k").a2a.send("Hello").text == "One."
    first.stop()
    assert lab.serve().with_key("k").a2a.send("Hello").failed("over-limit", "tokens_per_day")
