"""A policy holds a call until someone with the right decides it."""

import threading

import pytest

from harness import Response, eventually, say, use


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    module_lab.write("out/.keep", "")
    config = """
        plugins.probe = { source = "${PROBE}", allow.write = ["out"] }
        callers.clerk = { key = "clerk-key", approve = ["*"] }
        callers.boss = { key = "boss-key", approve = ["probe__*"] }
        callers.guest = { key = "guest-key", approve = ["other__*"] }

        [[policies]]
        source = "${PROBE_POLICY}"
        tools = ["probe__write_file", "probe__echo", "probe__count"]
        config.before.confirm = "Is this wise?"

        [[policies]]
        source = "builtin:rules"
        config = { deny = ["probe__count"], pin = { probe__write_file = { text = "final" } } }
    """
    return module_lab.serve(model.config() + config).with_key("clerk-key")


def decide(gateway, key, task, decision, **body):
    return gateway.with_key(key).post(f"/api/v1/tasks/{task['id']}/{decision}", body)


def test_a_held_call_runs_only_after_approval_and_only_once(gateway):
    file = gateway.directory / "out" / "approved.txt"
    task = gateway.a2a.send({"path": "out/approved.txt", "text": "draft"}, skill="probe__write_file")
    waiting = task["metadata"]["waiting"]
    assert task.state == "working"
    assert (waiting["tool"], waiting["summary"]) == ("probe__write_file", "Is this wise?")
    assert waiting["arguments"] == {"path": "out/approved.txt", "text": "draft"}
    to_decide = gateway.with_key("boss-key").get(f"/api/v1/tasks/{task['id']}")["metadata"]["waiting"]
    assert to_decide["arguments"] == {"path": "out/approved.txt", "text": "final"}
    assert not file.exists()

    assert decide(gateway, "boss-key", task, "approve").status == 200
    done = gateway.a2a.settled(task["id"])
    assert done.state == "completed"
    assert "waiting" not in done.get("metadata", {})
    assert file.read_text() == "final"
    assert decide(gateway, "boss-key", task, "approve").status >= 400


def test_a_rejection_reaches_the_model_with_its_reason(gateway, model):
    model.script(use("probe__write_file", path="out/rejected.txt"), lambda request: say(request.results[0]))
    task = gateway.a2a.send("Write it")
    assert decide(gateway, "boss-key", task, "reject", reason="Not on a Friday.").status == 200
    assert "Not on a Friday." in gateway.a2a.settled(task["id"]).text
    assert not (gateway.directory / "out" / "rejected.txt").exists()


@pytest.mark.parametrize("key", ["clerk-key", "guest-key"], ids=["its own caller", "an approver of other tools"])
def test_who_may_not_approve(gateway, key):
    task = gateway.a2a.send("hi", skill="probe__echo")
    assert decide(gateway, key, task, "approve").status in (403, 404)
    assert "waiting" in gateway.a2a.get(task["id"])["metadata"]


def test_a_held_rest_call_becomes_a_task(gateway):
    held = gateway.call("probe__echo", text="later")
    assert held.status == 202
    task = gateway.get(held.body["url"])
    decide(gateway, "boss-key", task, "approve")
    assert gateway.a2a.settled(task["id"]).text == "later"


def test_a_later_denial_wins_over_a_confirmation(gateway):
    assert gateway.call("probe__count").failed("denied")


def test_a_canceled_call_cannot_be_approved(gateway):
    task = gateway.a2a.send({"path": "out/canceled.txt"}, skill="probe__write_file")
    assert gateway.a2a.cancel(task["id"]).state == "canceled"
    assert decide(gateway, "boss-key", task, "approve").status >= 400
    assert not (gateway.directory / "out" / "canceled.txt").exists()


def test_the_tasks_command_shows_and_decides(gateway, module_lab):
    def tasks(key, *args):
        result = module_lab.cli("tasks", *args, "--server", gateway.url, SANDGATE_KEY=key)
        assert result.returncode == 0, result.stderr
        return result.stdout

    approved, rejected, canceled = (gateway.a2a.send("hi", skill="probe__echo")["id"] for _ in range(3))
    assert approved in tasks("boss-key", "list")
    assert "Is this wise?" in tasks("boss-key", "show", approved)
    tasks("boss-key", "approve", approved)
    tasks("boss-key", "reject", rejected, "--reason", "Too dear.")
    tasks("clerk-key", "cancel", canceled)
    assert gateway.a2a.settled(approved).text == "hi"
    assert gateway.a2a.settled(rejected).failed("denied", "Too dear.")
    assert gateway.a2a.settled(canceled).state == "canceled"


def test_the_tasks_command_lists_only_what_is_held(gateway, module_lab):
    held, ended = (gateway.a2a.send("hi", skill="probe__echo")["id"] for _ in range(2))
    gateway.a2a.cancel(ended)
    listing = ("tasks", "list", "--server", gateway.url, "--key", "clerk-key")
    assert ended in module_lab.cli(*listing).stdout
    only_held = module_lab.cli(*listing, "--held").stdout
    assert held in only_held
    assert ended not in only_held


@pytest.mark.parametrize("command", [("tasks", "list"), ("chat", "--prompt", "Hi")], ids=["tasks", "chat"])
def test_a_command_says_how_to_give_it_a_key(gateway, module_lab, command):
    result = module_lab.cli(*command, "--server", gateway.url)
    assert result.returncode == 1
    assert "--key, or in SANDGATE_KEY" in result.stderr


def test_a_held_call_expires(lab):
    gateway = lab.serve("""
        approvals.timeout = "300ms"
        plugins.probe.source = "${PROBE}"
        policies = [{ source = "builtin:rules", config.default = "confirm" }]
    """)
    task = gateway.a2a.settled(gateway.a2a.send("hi", skill="probe__echo")["id"])
    assert task.state == "failed"
    assert "approvals.timeout" in task.status_text


def test_an_approval_for_another_call_is_refused(gateway):
    task = gateway.a2a.send("hi", skill="probe__echo")
    assert decide(gateway, "boss-key", task, "approve", call="an-earlier-call").status >= 400
    assert decide(gateway, "boss-key", task, "approve", call=task["metadata"]["waiting"]["id"]).status == 200
    assert gateway.a2a.settled(task["id"]).text == "hi"


def test_skills_that_must_wait_in_memory_leave_half_the_instances_free(lab):
    lab.write("in/note.txt", "A skill that has read a file cannot be resumed, so it keeps its instance.")
    gateway = lab.serve("""
        sandbox.instances = 4
        plugins.probe = { source = "${PROBE}", allow.tools = ["probe__count"], allow.read = ["in"] }
        policies = [{ source = "builtin:rules", config.confirm = ["probe__count"] }]
    """)
    steps = [{"op": "read_file", "path": "in/note.txt"}, {"op": "call", "name": "probe__count"}]
    tasks = [gateway.a2a.send({"steps": steps}, skill="probe__script") for _ in range(4)]
    assert [task.state for task in tasks] == ["working", "working", "failed", "failed"]
    assert tasks[-1].failed("over-limit", "sandbox.instances")
    assert gateway.call("probe__echo", text="meanwhile").text == "meanwhile"

    gateway.process.kill()
    assert lab.serve().a2a.settled(tasks[0]["id"]).failed("outcome-unknown", "file")


def test_an_approval_does_not_outlive_a_change_of_policy(lab):
    config = 'plugins.probe.source = "${PROBE}"\npolicies = [{ source = "builtin:rules", config.default = "confirm" }]'
    gateway = lab.serve(config)
    task = gateway.a2a.send("hi", skill="probe__echo")["id"]
    lab.write("sandgate.toml", config.replace("confirm", "deny"))
    eventually(lambda: "Reloaded" in gateway.log)
    gateway.as_operator().post(f"/api/v1/tasks/{task}/approve")
    assert gateway.a2a.settled(task).failed("denied")


def test_a_decision_is_recorded_with_its_author(gateway):
    task = gateway.a2a.send("hi", skill="probe__echo")
    decide(gateway, "boss-key", task, "approve", reason="Just this once.")
    [decision] = gateway.a2a.settled(task["id"])["metadata"]["decisions"]
    expected = {"tool": "probe__echo", "approved": True, "by": "boss", "reason": "Just this once."}
    assert expected.items() <= decision.items()


def test_the_operator_may_let_a_caller_approve_its_own_call(lab):
    gateway = lab.serve("""
        approvals.allow_self = true
        callers.clerk = { key = "clerk-key", approve = ["*"] }
        plugins.probe.source = "${PROBE}"
        policies = [{ source = "builtin:rules", config.default = "confirm" }]
    """).with_key("clerk-key")
    task = gateway.a2a.send("hi", skill="probe__echo")
    assert decide(gateway, "clerk-key", task, "approve").status == 200
    assert gateway.a2a.settled(task["id"]).text == "hi"


def test_a_webhook_is_told_of_each_held_call_until_it_listens(lab):
    listening = threading.Event()
    heard = []

    def hook(request):
        if not listening.is_set():
            return Response(status=503)
        heard.append(request.json)
        return Response()

    approvers = lab.web(hook)
    config = """
        approvals.webhook = "${HOOK}/held"
        callers.clerk.key = "clerk-key"
        plugins.probe.source = "${PROBE}"
        policies = [{ source = "builtin:rules", config.confirm = ["probe__echo"] }]
    """
    gateway = lab.serve(config, HOOK=approvers.url).with_key("clerk-key")
    gateway.a2a.send({"text": "A question is not for approvers."}, skill="probe__ask")
    task = gateway.a2a.send("hi", skill="probe__echo")
    eventually(lambda: len(approvers.requests) > 1)
    gateway.process.kill()

    listening.set()
    lab.serve(HOOK=approvers.url)
    expected = {"type": "call.held", "task": task["id"], "caller": "clerk", "waiting": task["metadata"]["waiting"]}
    assert expected.items() <= eventually(lambda: heard, 90)[0].items()
    assert {request.json["task"] for request in approvers.requests} == {task["id"]}


def test_a_policy_cannot_park(lab):
    gateway = lab.serve("""
        plugins.probe.source = "${PROBE}"

        [[policies]]
        source = "${PROBE_POLICY}"
        tools = ["probe__echo"]
        config.before.call = "probe__count"
        allow.tools = ["probe__count"]

        [[policies]]
        source = "builtin:rules"
        config.confirm = ["probe__count"]
    """)
    assert gateway.a2a.send("hi", skill="probe__echo").failed("denied", "probe__count")
