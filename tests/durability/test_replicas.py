"""Replicas share PostgreSQL and nothing else."""

import signal

import pytest

from durability.fleet import at_once, replica, three
from durability.scripts import (
    SCRIPT,
    answer,
    ask,
    at_rest,
    call,
    caught,
    kv,
    results,
    run,
    start,
    states,
    steps_of,
    streamed_text,
    write,
)
from harness import eventually, say
from harness.a2a import message

POLICY = 'policies = [{ source = "builtin:rules", config.confirm = ["ledger__put"] }]\n'


def emit(text):
    return {"op": "emit", "text": text}


def subscribe(gateway, task):
    """The first event, and the stream of the rest."""
    stream = gateway.a2a.events("SubscribeToTask", {"id": task["id"]})
    return next(stream), stream


@pytest.fixture(scope="module")
def replicas(postgres, module_lab, ledger, model):
    return three(module_lab, f'store = "{postgres.database()}"\n' + model.config() + ledger.config() + POLICY)


@pytest.fixture
def short_lease(postgres, ledger):
    return f'store = "{postgres.database()}"\ntasks.lease = "3s"\n' + ledger.config()


def test_a_task_is_begun_on_one_streamed_from_another_and_answered_on_the_third(replicas, ledger):
    first, second, third = replicas
    ledger.hold("begun", "answered")
    # Longer than a PostgreSQL notification may be.
    long = "x" * 10_000
    task = start(
        first, emit("one "), write("begun"), emit(long), ask(), emit(" three "), write("answered"), emit("end")
    )
    ledger.wait_for("begun")
    opening, stream = subscribe(second, task)
    ledger.release("begun")
    events = [opening]
    while states(events)[-1] != "input-required":
        events.append(next(stream))
    assert streamed_text(events) == f"one {long}"

    third.a2a.start("yes", task=task["id"])
    ledger.wait_for("answered")
    opening, stream = subscribe(second, task)
    ledger.release("answered")
    events = [opening, *stream]
    assert states(events)[-1] == "completed"
    assert streamed_text(events).startswith(f"one {long} three end")
    assert first.a2a.get(task["id"]).text == streamed_text(events)
    assert (ledger.count("begun"), ledger.count("answered")) == (1, 1)


def test_a_cancel_reaches_the_replica_that_runs_the_task(replicas, ledger):
    first, second, _ = replicas
    ledger.hold("canceled")
    stream = first.a2a.stream({"steps": [write("canceled"), write("after-cancel")]}, skill=SCRIPT)
    task = next(stream)["task"]
    ledger.wait_for("canceled")
    assert second.a2a.cancel(task["id"]).state == "canceled"
    assert states(list(stream))[-1] == "canceled"
    ledger.release("canceled")
    assert run(first, write("next"), context=task["contextId"]).state == "completed"
    assert ledger.count("after-cancel") == 0


def test_messages_in_one_context_run_in_order_across_replicas(replicas, ledger):
    ledger.hold("turn-0")
    tasks = [start(gateway, write(f"turn-{number}"), context="in-order") for number, gateway in enumerate(replicas)]
    ledger.wait_for("turn-0")
    assert run(replicas[1], write("elsewhere")).state == "completed"
    assert list(ledger.counts("turn-")) == ["turn-0"]
    ledger.release("turn-0")
    assert at_rest(replicas[0], tasks[2]).state == "completed"
    assert list(ledger.counts("turn-")) == ["turn-0", "turn-1", "turn-2"]


def test_a_conversation_goes_on_at_any_replica(replicas, model):
    model.script(say("Hello, Ann."), say("Ann."))
    context = replicas[0].a2a.send("I am Ann.\0")["contextId"]
    replicas[1].a2a.send("Who am I?", context=context)
    assert model.seen[1].texts("user") == ["I am Ann.\0", "Who am I?"]


def test_one_message_sent_to_all_makes_one_task(replicas, ledger):
    sent = {"message": message({"steps": [write("raced")]}, skill=SCRIPT)}
    tasks = at_once(lambda gateway: gateway.a2a.rpc("SendMessage", sent)["task"], replicas)
    assert tasks[0] == tasks[1] == tasks[2]
    assert ledger.count("raced") == 1


def test_of_three_approvals_at_once_one_counts(replicas, ledger):
    task = run(replicas[0], call("ledger__put", key="approved"))
    operators = [replica.as_operator() for replica in replicas]
    replies = at_once(lambda gateway: gateway.post(f"/api/v1/tasks/{task['id']}/approve"), operators)
    assert [reply.status for reply in replies].count(200) == 1
    assert results(at_rest(replicas[0], task)) == ["did approved"]
    assert ledger.count("approved") == 1


def test_of_three_swaps_at_once_one_wins(replicas):
    outcomes = at_once(lambda gateway: results(run(gateway, kv("swap", "lock", "mine")))[0], replicas)
    assert sorted(outcomes) == ["false", "false", "true"]


def test_the_tasks_of_a_killed_replica_move(lab, ledger, short_lease):
    first, second, third = three(lab, short_lease)
    ledger.hold("killed-read", "killed-write")
    safe = start(first, emit("one "), write("killed-done"), call("ledger__read", key="killed-read"), emit("two"))
    unsafe = start(first, write("killed-write"))
    ledger.wait_for("killed-read", "killed-write")
    opening, stream = subscribe(second, safe)

    first.process.kill()
    events = [opening, *stream]
    assert (states(events)[-1], streamed_text(events)[:7]) == ("completed", "one two")
    assert at_rest(third, unsafe).failed("outcome-unknown")
    assert ledger.counts("killed-") == {"killed-done": 1, "killed-read": 2, "killed-write": 1}


def test_a_paused_replica_loses_its_tasks_and_cannot_write_when_it_wakes(lab, ledger, short_lease):
    first, second, third = three(lab, short_lease)
    ledger.hold("paused-in")
    steps = [caught(write("paused-in")), kv("set", "by", "$0"), write("paused-next")]
    stream = first.a2a.stream({"steps": steps}, skill=SCRIPT)
    task = next(stream)["task"]
    ledger.wait_for("paused-in")

    first.process.popen.send_signal(signal.SIGSTOP)
    moved = at_rest(second, task)
    timeline = steps_of(third, task)
    assert results(moved)[0].startswith("ERROR outcome-unknown")

    ledger.release("paused-in")
    first.process.popen.send_signal(signal.SIGCONT)
    assert states(list(stream))[-1] == "completed"
    assert results(run(first, write("paused-fresh"))) == ["did paused-fresh"]
    assert first.a2a.get(task["id"]) == moved
    assert first.stop() == 0
    assert (third.a2a.get(task["id"]), steps_of(third, task)) == (moved, timeline)
    assert third.call("probe__kv", op="get", key="by").data == {"value": results(moved)[0]}
    assert ledger.counts("paused-") == {"paused-in": 1, "paused-next": 1, "paused-fresh": 1}


def test_a_replica_that_stops_hands_its_tasks_over_without_waiting_for_the_lease(lab, postgres, ledger):
    config = f'store = "{postgres.database()}"\ntasks = {{ lease = "10m", drain = "100ms" }}\n' + ledger.config()
    first, second = replica(lab, config), replica(lab, config)
    ledger.hold("handed")
    task = start(first, call("ledger__read", key="handed"))
    ledger.wait_for("handed")
    assert first.stop() == 0
    assert results(at_rest(second, task)) == ["did handed"]


def test_a_restart_of_postgresql_loses_nothing(replicas, postgres, ledger):
    first, second, third = replicas
    ended, parked = run(first, write("restart-ended")), run(first, ask())
    ledger.hold("restart-during")
    running = start(first, write("restart-during"), emit("after"))
    ledger.wait_for("restart-during")
    opening, stream = subscribe(second, running)

    postgres.crash()
    ledger.release("restart-during")
    postgres.start()
    events = [opening, *stream]
    assert (states(events)[-1], streamed_text(events)[:5]) == ("completed", "after")
    eventually(lambda: third.http.get(f"/api/v1/tasks/{ended['id']}").status_code == 200)
    assert third.a2a.get(ended["id"]) == ended
    opening, stream = subscribe(second, parked)
    assert results(answer(third, parked)) == ["yes"]
    assert ledger.counts("restart-") == {"restart-ended": 1, "restart-during": 1}
