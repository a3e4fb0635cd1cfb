"""A held call shows a pinned argument to those who decide it, and not to its caller."""

import pytest

from harness import Response, eventually, say, use
from harness.a2a import message
from harness.mcp import Mcp

CONFIG = """
    approvals.webhook = "${HOOK}/approvers"
    approvals.wait = "300ms"
    push.allow = ["${HOOK}"]
    upstreams.bank = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"] }
    callers.clerk.key = "clerk-key"
    callers.boss = { key = "boss-key", approve = ["*"] }
    callers.root = { key = "root-key", admin = true }

    [[policies]]
    source = "builtin:rules"
    config = { confirm = ["bank__mirror"], pin.bank__mirror.account = "pinned-4711" }
"""
SENT = {"amount": 5}
FINAL = SENT | {"account": "pinned-4711"}


@pytest.fixture(scope="module")
def hook(module_lab):
    return module_lab.web(lambda _: Response())


@pytest.fixture(scope="module")
def clerk(module_lab, model, hook):
    return module_lab.serve(model.config() + CONFIG, HOOK=hook.url).with_key("clerk-key")


def shows_only_what_was_sent(seen):
    return "waiting" in str(seen) and "amount" in str(seen) and "pinned-4711" not in str(seen)


def test_over_a2a(clerk):
    task = clerk.a2a.send(SENT, skill="bank__mirror")
    assert task["metadata"]["waiting"]["arguments"] == SENT
    views = [
        task,
        clerk.a2a.get(task["id"]),
        clerk.a2a.rpc("tasks/get", {"id": task["id"]}),
        clerk.a2a.rpc("ListTasks", {}),
        next(clerk.a2a.events("SubscribeToTask", {"id": task["id"]})),
    ]
    assert [view for view in views if not shows_only_what_was_sent(view)] == []


def test_the_callers_own_value_for_it_is_shown_as_it_was_sent(clerk):
    sent = SENT | {"account": "mine"}
    assert clerk.a2a.send(sent, skill="bank__mirror")["metadata"]["waiting"]["arguments"] == sent


def test_on_the_stream_of_a_models_call(clerk, model):
    model.script(use("bank__mirror", **SENT), say("Paid."))
    events = []
    for event in clerk.a2a.stream("Pay"):
        events.append(event)
        if "waiting" in str(event):
            break
    assert shows_only_what_was_sent(events)


def test_in_a_push_notification(clerk, hook):
    settings = {"taskPushNotificationConfig": {"url": f"{hook.url}/clerk"}}
    clerk.a2a.rpc("SendMessage", {"message": message(SENT, skill="bank__mirror"), "configuration": settings})
    posts = eventually(
        lambda: [post.json for post in hook.requests if post.path == "/clerk" and b"waiting" in post.body]
    )
    assert shows_only_what_was_sent(posts)


def test_over_rest(clerk):
    held = clerk.call("bank__mirror", **SENT)
    assert held.status == 202
    assert "pinned-4711" not in str(held.body)
    assert shows_only_what_was_sent(clerk.get(held.body["url"]))
    assert shows_only_what_was_sent(clerk.get("/api/v1/tasks?held=true"))


def test_in_the_answer_that_tells_an_mcp_client_to_call_again(clerk):
    for _ in range(2):
        answer = Mcp(clerk.http).request("tools/call", {"name": "bank__mirror", "arguments": SENT}).text
        assert "approval" in answer
        assert "pinned-4711" not in answer


def test_nor_does_a_rejected_task_keep_it(clerk):
    task = clerk.a2a.send(SENT, skill="bank__mirror")["id"]
    assert clerk.with_key("boss-key").post(f"/api/v1/tasks/{task}/reject").status == 200
    assert "pinned-4711" not in str(clerk.a2a.settled(task))
    assert "pinned-4711" not in str(clerk.get(f"/api/v1/tasks/{task}"))
    assert "pinned-4711" not in str(clerk.post(f"/api/v1/tasks/{task}/approve").body)


@pytest.mark.parametrize("key", ["boss-key", "root-key"])
def test_those_who_decide_see_what_would_run(clerk, hook, key):
    task, decider = clerk.a2a.send(SENT, skill="bank__mirror")["id"], clerk.with_key(key)
    [listed] = [each for each in decider.get("/api/v1/tasks?held=true")["tasks"] if each["id"] == task]
    for view in (listed, decider.get(f"/api/v1/tasks/{task}")):
        assert view["metadata"]["waiting"]["arguments"] == FINAL
    told = eventually(lambda: [post for post in hook.requests if post.path == "/approvers" and task in str(post.body)])
    assert told[0].json["waiting"]["arguments"] == FINAL
