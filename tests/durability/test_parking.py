"""A task that waits for a person is only a row in the store."""

import json

import pytest

from durability.scripts import (
    SCRIPT,
    answer,
    approve,
    ask,
    at_rest,
    call,
    caught,
    crash,
    is_held,
    nested,
    results,
    run,
    start,
    states,
    streamed_text,
    together,
    write,
)
from harness import SDKS, RpcError, Task, eventually, say, use
from harness.a2a import message

CONFIG = """
    sandbox.instances = 2
    plugins.probe.allow.write = ["out"]
    plugins.probe.allow.llm = true
    plugins.hasty = { source = "${PROBE}", limits.time = "3s" }
    policies = [{ source = "builtin:rules", config.confirm = ["ledger__put"] }]
"""


def held(key):
    return call("ledger__put", key=key)


@pytest.fixture(scope="module")
def gateway(module_lab, model, ledger):
    module_lab.write("out/note.txt", "hello")
    return module_lab.serve(model.config() + ledger.config() + CONFIG)


def test_a_question_goes_to_the_caller_with_the_plugins_name_even_when_the_model_called(gateway, model, ledger):
    model.script(use(SCRIPT, steps=[write("asked"), ask("Which day?")]), lambda request: say(request.results[0]))
    task = gateway.a2a.send("Plan it")
    assert (task.state, task.status_text) == ("input-required", "[probe] Which day?")
    assert json.loads(answer(gateway, task, "Monday").text) == ["did asked", "Monday"]
    assert (len(model.seen), ledger.count("asked")) == (2, 1)


def test_a_held_call_leaves_the_task_working_and_takes_no_answer(gateway, ledger):
    task = run(gateway, held("unanswered"))
    assert task.state == "working"
    assert {"kind", "id", "expires"} <= task["metadata"]["waiting"].keys()
    with pytest.raises(RpcError):
        answer(gateway, task)
    assert gateway.as_operator().post(f"/api/v1/tasks/{run(gateway, ask())['id']}/approve").status >= 400
    assert ledger.count("unanswered") == 0


def test_parked_tasks_hold_no_instance(gateway):
    asking = [run(gateway, nested(ask())) for _ in range(4)]
    holding = [run(gateway, held(f"many-{number}")) for number in range(4)]
    assert [task.state for task in asking] == ["input-required"] * 4
    assert all(map(is_held, holding))
    assert "yes" in results(answer(gateway, asking[0]))[0]


def test_a_task_parks_when_its_running_calls_have_ended_and_asks_one_question_at_a_time(gateway, ledger):
    ledger.hold("beside")
    questions = [call("probe__ask", text=text) for text in ("Left?", "Right?")]
    task = start(gateway, together(*questions, write("beside")))
    ledger.wait_for("beside")
    assert gateway.a2a.get(task["id"]).state == "working"
    ledger.release("beside")

    task = at_rest(gateway, task)
    for _ in questions:
        task = answer(gateway, task, task.status_text.removeprefix("[probe] ").replace("?", "!"))
    assert results(task) == ["Left!|Right!|did beside"]
    assert ledger.count("beside") == 1


def test_one_approval_covers_one_call(gateway, ledger):
    task = run(gateway, held("twice"), held("twice"))
    approve(gateway.as_operator(), task)
    again = at_rest(gateway, task)
    assert again["metadata"]["waiting"]["id"] != task["metadata"]["waiting"]["id"]
    assert ledger.count("twice") == 1
    approve(gateway.as_operator(), task, call=again["metadata"]["waiting"]["id"])
    assert results(at_rest(gateway, task)) == ["did twice"] * 2


def test_a_skills_model_turns_are_not_taken_again(gateway, model, ledger):
    model.script(say("An idea."), use("ledger__write", key="looped"), say("Written."))
    steps = [{"op": "complete", "text": "Think"}, {"op": "run", "text": "Write", "tools": ["ledger__write"]}, ask()]
    assert results(answer(gateway, run(gateway, *steps))) == ["An idea.", "Written.", "yes"]
    assert (len(model.seen), ledger.count("looped")) == (3, 1)


def test_output_progress_and_logs_are_not_sent_again(gateway):
    def noisy(word):
        return [{"op": op, "text": f"{op}-{word} "} for op in ("emit", "progress", "log")]

    task = run(gateway, *noisy("before"), ask(), *noisy("after"))
    events = list(gateway.a2a.stream("yes", task=task["id"]))
    updates = str([event for event in events if "task" not in event])
    assert ("emit-after" in updates, "progress-after" in updates, "-before" in updates) == (True, True, False)
    assert streamed_text(events).startswith("emit-before emit-after ")
    assert gateway.a2a.get(task["id"]).text == streamed_text(events)
    assert (gateway.log.count("log-before"), gateway.log.count("log-after")) == (1, 1)


def test_an_answer_must_fit_the_schema(gateway):
    schema = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
    task = run(gateway, ask("How many?", schema=schema))
    wrong = gateway.post(f"/api/v1/tasks/{task['id']}/answer", {"data": {"seats": "two"}})
    assert "seats" in str(wrong.body)
    assert at_rest(gateway, task).state == "input-required"
    assert json.loads(results(answer(gateway, task, {"seats": 2}))[0]) == {"seats": 2}


def test_a_refusal_to_answer_is_denied(gateway):
    task = run(gateway, ask())
    assert gateway.post(f"/api/v1/tasks/{task['id']}/answer", {"decline": True}).status == 200
    assert at_rest(gateway, task).failed("denied")


def test_the_tasks_command_answers(gateway, module_lab):
    task = run(gateway, ask())
    module_lab.cli("tasks", "answer", task["id"], "By all means", "--server", gateway.url).check_returncode()
    assert results(at_rest(gateway, task)) == ["By all means"]


def test_a_canceled_task_takes_no_answer(gateway, ledger):
    task = run(gateway, ask(), write("too-late"))
    events = gateway.a2a.events("SubscribeToTask", {"id": task["id"]})
    next(events)
    assert gateway.a2a.cancel(task["id"]).state == "canceled"
    assert states(list(events)) == ["canceled"]
    with pytest.raises(RpcError):
        answer(gateway, task)
    assert ledger.count("too-late") == 0


def test_a_skill_hears_that_its_question_expired_and_parked_time_is_not_its_own(gateway):
    task = gateway.a2a.send({"steps": [caught(ask(timeout_millis=3500)), ask("Still there?")]}, skill="hasty__script")
    eventually(lambda: "Still there?" in gateway.a2a.get(task["id"]).status_text)
    expired, answered = results(answer(gateway, task))
    assert (expired.partition(":")[0], answered) == ("ERROR timeout", "yes")


def test_a_skill_that_cannot_be_resumed_cannot_ask_but_its_calls_can_be_held(gateway):
    step = {"op": "read_file", "path": "out/note.txt"}
    assert run(gateway, step, ask()).failed("unavailable", "file")

    task = run(gateway, step, held("after-file"))
    approve(gateway.as_operator(), task)
    assert results(at_rest(gateway, task))[1] == "did after-file"


def test_a_skill_that_used_wasi_http_can_ask(gateway, ledger):
    task = run(gateway, {"op": "wasi_http", "url": ledger.at("by-wasi")}, ask())
    assert results(answer(gateway, task)) == ['"did by-wasi"', "yes"]
    assert ledger.count("by-wasi") == 1


def test_a_skill_that_has_ended_does_not_keep_its_caller_from_parking(gateway, ledger):
    task = run(gateway, nested({"op": "read_file", "path": "out/note.txt"}, write("finished")), ask())
    assert results(answer(gateway, task))[1] == "yes"
    assert ledger.count("finished") == 1


def test_a_message_sent_twice_makes_one_task_and_an_answer_sent_twice_counts_once(gateway, ledger):
    def send(sent):
        return Task(gateway.a2a.rpc("SendMessage", {"message": sent})["task"])

    opening = message({"steps": [write("once"), ask("First?"), ask("Second?")]}, skill=SCRIPT)
    task = send(opening)
    assert send(opening)["id"] == task["id"]
    reply = message("one", task=task["id"])
    assert send(reply).status_text == send(reply).status_text == "[probe] Second?"
    assert results(answer(gateway, task, "two")) == results(send(opening)) == ["did once", "one", "two"]
    assert ledger.count("once") == 1


def test_a_subscriber_that_reconnects_misses_nothing(gateway, ledger):
    ledger.hold("gap-1", "gap-2")
    one, two, three = ({"op": "emit", "text": text} for text in ("one ", "two ", "three "))
    stream = gateway.a2a.stream({"steps": [one, write("gap-1"), two, write("gap-2"), three]}, skill=SCRIPT)
    task = next(stream)["task"]
    next(event for event in stream if "artifactUpdate" in event)
    stream.close()
    ledger.release("gap-1")
    ledger.wait_for("gap-2")

    stream = gateway.a2a.events("SubscribeToTask", {"id": task["id"]})
    events = [next(stream)]
    ledger.release("gap-2")
    events += stream
    assert streamed_text(events).startswith("one two three ")
    assert states(events)[-1] == "completed"


def test_everything_that_waits_survives_a_crash(lab, ledger, new_store):
    model = lab.model(use("ledger__put", key="by-model"), lambda request: say(request.results[0]))
    agent = f'upstreams.travel.a2a = "{(travel := SDKS["1.0"].agent(lab)).url}"\n'
    lab.write("out/.keep", "")
    gateway = lab.serve(new_store() + model.config() + agent + ledger.config() + CONFIG)
    before = ledger.counts()
    opening = message({"steps": [{"op": "emit", "text": "kept "}, write("first"), ask()]}, skill=SCRIPT)
    asking = gateway.a2a.rpc("SendMessage", {"message": opening})["task"]
    holding = gateway.a2a.send("Put it")
    relayed = gateway.a2a.send("ask", skill="travel__book")
    promoted = gateway.call(SCRIPT, steps=[write("by-rest"), held("then-held")])
    assert promoted.status == 202
    promoted = gateway.get(promoted.body["url"])
    stored = [gateway.a2a.get(task["id"]) for task in (asking, holding)]
    expiring = run(gateway, ask(timeout_millis=1000))

    gateway = crash(lab, gateway)
    assert [gateway.a2a.get(task["id"]) for task in stored] == stored
    assert gateway.a2a.rpc("SendMessage", {"message": opening})["task"]["id"] == asking["id"]
    assert streamed_text(list(gateway.a2a.stream("yes", task=asking["id"]))).startswith("kept ")
    assert answer(gateway, relayed, "Oslo").text == "Booked Oslo"
    assert travel.log.count("received ask") == 1
    approve(gateway.as_operator(), holding)
    approve(gateway.as_operator(), promoted)
    assert at_rest(gateway, holding).text == "did by-model"
    assert results(at_rest(gateway, promoted)) == ["did by-rest", "did then-held"]
    assert ledger.counts() - before == {"first": 1, "by-model": 1, "by-rest": 1, "then-held": 1}
    eventually(lambda: gateway.a2a.get(expiring["id"]).failed("timeout"))
