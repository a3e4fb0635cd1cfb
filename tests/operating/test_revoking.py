"""What a caller has already started feels a change of its rights at the next step."""

import contextlib
import threading
import time

import httpx
import pytest

from harness import Response, Task, eventually, say, use
from harness.a2a import message
from harness.mcp import Mcp
from operating.issuer import Issuer
from operating.reloads import rewrite

DESCRIPTION = '{"openapi": "3.1.0", "paths": {"/step": {"post": {"operationId": "step"}}}}'
ANN = 'callers.ann = { key = "ann-key", tools = ["*"] }'
NARROWED = 'callers.ann = { key = "ann-key", tools = ["probe__echo"] }'
STEPS = {"steps": [{"op": "call", "name": "work__step"}] * 3}


class Office:
    """A gateway whose tool `work__step` does not answer until ann's entry has been changed."""

    def __init__(self, lab, model):
        self.changed = threading.Event()
        lab.callback(self.changed.set)
        self.work = lab.web(lambda _: Response("done" if self.changed.wait(90) else "never released"))
        self.hook = lab.web(lambda _: Response())
        lab.write("work.json", DESCRIPTION)
        self.config = f"""{model.config()}
            push.allow = ["{self.hook.url}"]
            upstreams.work = {{ openapi = "work.json", base_url = "{self.work.url}" }}
            plugins.probe = {{ source = "${{PROBE}}", allow.tools = ["work__step"] }}
            callers.root = {{ key = "root-key", admin = true }}
        """
        gateway = lab.serve(self.config + ANN)
        self.ann, self.root = gateway.with_key("ann-key"), gateway.with_key("root-key")

    def change_ann(self, entry: str) -> None:
        assert "Reloaded" in rewrite(self.root, self.config + entry)
        self.changed.set()

    def ended(self, task: Task) -> Task:
        def look():
            seen = Task(self.root.get(f"/api/v1/tasks/{task['id']}"))
            return seen.state not in ("submitted", "working") and seen

        return eventually(look)


@pytest.fixture
def office(lab, model):
    return Office(lab, model)


def ends(response: httpx.Response, seconds: float = 15) -> bool:
    """Reads a stream. One that stays open is given up at its first keep-alive after that time."""
    assert response.status_code == 200
    deadline = time.monotonic() + seconds
    with contextlib.suppress(httpx.RemoteProtocolError):
        for _ in response.iter_lines():
            if time.monotonic() > deadline:
                return False
    return True


@pytest.mark.parametrize("entry", ["", NARROWED], ids=["removed", "narrowed"])
def test_a_running_skill_is_denied_its_next_call(office, entry):
    task = office.ann.a2a.start(STEPS, skill="probe__script")
    eventually(lambda: office.work.requests)
    office.change_ann(entry)
    ended = office.ended(task)
    assert len(office.work.requests) == 1
    assert ended.failed("denied")


def test_a_skill_that_its_caller_may_still_call_runs_on(office):
    task = office.ann.a2a.start(STEPS, skill="probe__script")
    eventually(lambda: office.work.requests)
    office.change_ann(NARROWED.replace("probe__echo", "probe__script"))
    assert office.ended(task).state == "completed"
    assert len(office.work.requests) == 3


def test_a_removed_callers_loop_takes_no_further_turn(office, model):
    model.script(use("work__step"), use("work__step"), say("Done."))
    task = office.ann.a2a.start("Work")
    eventually(lambda: office.work.requests)
    office.change_ann("")
    ended = office.ended(task)
    assert (len(office.work.requests), len(model.seen)) == (1, 1)
    assert ended.failed("denied")


def test_a_narrowed_callers_loop_is_denied_the_tool_that_it_has_lost(office, model):
    model.script(use("work__step"), use("work__step"), say("Done."))
    task = office.ann.a2a.start("Work")
    eventually(lambda: office.work.requests)
    office.change_ann(NARROWED)
    office.ended(task)
    assert len(office.work.requests) == 1


@pytest.mark.parametrize("kind", ["A2A", "MCP session", "MCP HTTP+SSE"])
def test_a_removed_callers_stream_ends(office, kind):
    http = office.ann.http
    if kind == "A2A":
        task = office.ann.a2a.send("Well?", skill="probe__ask")["id"]
        opening = http.stream("POST", f"/tasks/{task}:subscribe", json={}, headers={"A2A-Version": "1.0"})
    elif kind == "MCP session":
        opening = http.stream("GET", "/mcp", headers=Mcp(http).headers)
    else:
        opening = http.stream("GET", "/mcp/sse", headers={"Accept": "text/event-stream"})
    with opening as stream:
        office.change_ann("")
        assert ends(stream)


def test_another_callers_stream_goes_on(office):
    task = office.root.a2a.send("Well?", skill="probe__ask")["id"]
    events = office.root.a2a.events("SubscribeToTask", {"id": task})
    next(events)
    office.change_ann("")
    office.root.a2a.send("Yes.", task=task)
    assert "TASK_STATE_COMPLETED" in str(list(events))


def test_a_removed_callers_webhook_gets_no_more(office):
    def ask(caller, path):
        settings = {"taskPushNotificationConfig": {"url": office.hook.url + path}}
        params = {"message": message("Well?", skill="probe__ask"), "configuration": settings}
        task = caller.a2a.rpc("SendMessage", params)["task"]["id"]
        eventually(lambda: told(path, b"INPUT_REQUIRED"))
        return task

    def told(path, word):
        return [post for post in office.hook.requests if post.path == path and word in post.body]

    tasks = [ask(office.ann, "/ann"), ask(office.root, "/root")]
    office.change_ann("")
    for task in tasks:
        assert office.root.post(f"/api/v1/tasks/{task}/cancel").status == 200
    eventually(lambda: told("/root", b"CANCELED"))
    time.sleep(0.5)
    assert told("/ann", b"CANCELED") == []


def test_a_stream_that_only_listens_ends_with_its_token(lab):
    issuer = lab.enter_context(Issuer())
    gateway = lab.serve(issuer.config() + "roles.operators.admin = true")
    assert gateway.with_key(issuer.token()).get("/api/v1/me")
    # Clocks may differ by 60 s, so this is good for five more.
    listener = gateway.with_key(issuer.token(roles=["operators"], exp=int(time.time()) - 55))
    with listener.http.stream("GET", "/api/v1/notifications") as stream:
        assert ends(stream, 20)
