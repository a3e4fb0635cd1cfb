"""Tasks belong to the gateway: their order, their life without a client, and their life after a restart."""

import threading

import pytest

from harness import Turn, eventually, say, use

PROBE = 'plugins.probe = { source = "${PROBE}", allow.kv = true }\n'


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    return module_lab.serve(model.config() + PROBE)


def held(release, before, after):
    """A model's turn that stops between two pieces until the test releases it."""
    yield before
    release.wait(60)
    yield after


def test_messages_in_one_context_run_in_order(gateway, model):
    release = threading.Event()
    model.script(Turn(held(release, "one", "!")), say("two"))
    first = gateway.a2a.start("first")
    second = gateway.a2a.start("second", context=first["contextId"])
    assert gateway.a2a.send("elsewhere", skill="probe__echo").text == "elsewhere"
    release.set()
    assert gateway.a2a.settled(second["id"]).text == "two"
    assert model.seen[1].turns == [("user", "first"), ("assistant", "one!"), ("user", "second")]


def test_a_task_that_waits_for_a_person_lets_the_next_go_ahead(gateway):
    question = gateway.a2a.send({"text": "Well?"}, skill="probe__ask")
    assert gateway.a2a.send("next", skill="probe__echo", context=question["contextId"]).text == "next"
    assert gateway.a2a.send("yes", task=question["id"]).text == "yes"


def test_text_streams_before_the_model_ends_and_the_task_outlives_its_client(gateway, model):
    release = threading.Event()
    model.script(Turn(held(release, "before ", "after")))
    stream = gateway.a2a.stream("Go")
    task = next(stream)["task"]["id"]
    chunk = next(event for event in stream if "artifactUpdate" in event)
    assert chunk["artifactUpdate"]["artifact"]["parts"][0]["text"] == "before "
    stream.close()
    release.set()
    assert gateway.a2a.settled(task).text == "before after"


def test_a_quiet_stream_is_kept_open_by_comments(gateway):
    task = gateway.a2a.start({"millis": 55_000}, skill="probe__sleep")["id"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tasks/resubscribe", "params": {"id": task}}
    with gateway.http.stream("POST", "/", json=request) as stream:
        assert any(line.startswith(":") for line in stream.iter_lines())
    gateway.a2a.cancel(task)


def test_cancelling_hangs_up_on_the_model(gateway, model):
    hung_up = threading.Event()

    def babble():
        try:
            while not hung_up.wait(0.05):
                yield "and "
        finally:
            hung_up.set()

    model.script(lambda _: Turn(babble()))
    task = gateway.a2a.start("Go on")["id"]
    eventually(lambda: model.seen)
    assert gateway.a2a.cancel(task).state == "canceled"
    assert hung_up.wait(30)
    assert gateway.a2a.get(task).state == "canceled"


def test_a_cancel_leaves_no_open_call_in_the_history(gateway, model):
    model.script(use("probe__sleep", millis=50_000), say("Awake."))
    stream = gateway.a2a.stream("Sleep")
    task = next(stream)["task"]
    next(event for event in stream if "tool-call" in str(event))
    gateway.a2a.cancel(task["id"])
    assert list(stream)[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_CANCELED"
    assert gateway.a2a.send("Wake up", context=task["contextId"]).text == "Awake."
    assert len(model.seen[1].texts("call")) == len(model.seen[1].results)


def test_tasks_conversations_and_kv_survive_a_crash(lab):
    model = lab.model(say("Hello, Ann."), say("Ann."))
    gateway = lab.serve(model.config() + PROBE)
    task = gateway.a2a.send("I am Ann.")
    gateway.call("probe__kv", op="set", key="colour", value="green")
    interrupted = gateway.a2a.start({"millis": 2000}, skill="probe__wasi_sleep")
    gateway.process.kill()

    gateway = lab.serve()
    assert gateway.a2a.get(task["id"]) == task
    assert gateway.call("probe__kv", op="get", key="colour").data == {"value": "green"}
    gateway.a2a.send("Who am I?", context=task["contextId"])
    assert model.seen[1].texts("user") == ["I am Ann.", "Who am I?"]
    assert gateway.a2a.settled(interrupted["id"]).text == "awake"


def test_a_memory_store_writes_no_file(lab):
    gateway = lab.serve('store = "memory"\n' + PROBE)
    assert gateway.a2a.get(gateway.a2a.send("hi", skill="probe__echo")["id"]).text == "hi"
    assert list(lab.directory.glob("*.db*")) == []


def test_sigterm_lets_a_running_task_end_and_closes_the_other_streams(lab):
    gateway = lab.serve(PROBE)
    parked = gateway.a2a.send({"text": "Well?"}, skill="probe__ask")["id"]
    idle = gateway.a2a.events("SubscribeToTask", {"id": parked})
    running = gateway.a2a.stream({"pieces": ["a", "b"], "millis": 500}, skill="probe__stream")
    next(idle), next(running)
    assert gateway.stop() == 0
    assert list(running)[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"
    assert "TASK_STATE_COMPLETED" not in str(list(idle))
