"""A task outlives the build that it began with, and its journal can be run against another."""

import contextlib
import re
import shutil
import sqlite3
import tempfile
from pathlib import Path

import pytest

from durability.scripts import answer, ask, call, crash, http, kv, nested, results, run, steps_of, write
from harness import ROOT, eventually, say, use
from harness.guests import BUILD_TIMEOUT, build_plugin, build_sdk_guest

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)

SOURCE = ROOT / "tests" / "guests" / "orders"
ORDERS = 'plugins.orders = { source = "orders.wasm", allow.tools = ["ledger__*"] }\n'


@pytest.fixture(scope="module")
def newer_orders():
    """Writes "posted" where the first build writes "shipped"."""
    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copytree(SOURCE, Path(scratch) / "orders") / "plugin.c"
        source.write_text(source.read_text().replace("shipped", "posted"))
        return build_plugin(source.parent)


@pytest.fixture(scope="module")
def gateway(module_lab, ledger, model):
    shutil.copy(build_plugin(SOURCE), module_lab.directory / "orders.wasm")
    policy = 'policies = [{ source = "builtin:rules", tools = ["ledger__*"] }]\n'
    return module_lab.serve(model.config() + ledger.config() + ORDERS + policy)


def place(gateway, order):
    return gateway.a2a.send({"order": order}, skill="orders__place")


@pytest.mark.parametrize(("language", "newer"), [("python", "typescript"), ("typescript", "python")])
def test_a_skill_ends_on_the_build_that_asked_with_the_same_clocks_and_random_numbers(lab, ledger, language, newer):
    """The newer build is the same skill in the other language, which the SDKs' tests have compiled already."""
    component = lab.write("skill.wasm", build_sdk_guest(language).read_bytes())
    gateway = lab.serve(f'plugins.skill = {{ source = "skill.wasm", allow.http = ["{ledger.url}"] }}')
    task = gateway.a2a.send({"url": ledger.at(language)}, skill="skill__use_journal")
    assert task.status_text == "[skill] Go on?"

    gateway.process.kill()
    component.write_bytes(build_sdk_guest(newer).read_bytes())
    gateway = lab.serve()
    done = answer(gateway, task).data
    [before], [after] = (ledger.seen(f"{language}/{when}") for when in ("before", "after"))
    assert done == {"build": language, "before": before.json, "answer": "yes", "after": after.json}
    assert all(float(early) < float(late) for early, late in zip(before.json[:3], after.json[:3], strict=True))
    assert not set(before.json[3:]) & set(after.json[3:])

    fresh = gateway.a2a.send({"url": ledger.at("fresh")}, skill="skill__use_journal")
    assert answer(gateway, fresh).data["build"] == newer


def test_a_rust_skill_sees_the_same_clocks_and_random_numbers_again(gateway, ledger):
    draws = [{"op": op} for op in ("now", "wasi_now", "random", "wasi_random")]
    steps = [*draws, http("POST", ledger.at("drawn"), "$0 $1 $2 $3"), ask(), *draws]
    first, second = (results(answer(gateway, run(gateway, *steps))) for _ in range(2))
    assert [request.body.decode() for request in ledger.seen("drawn")] == [" ".join(first[:4]), " ".join(second[:4])]
    assert int(first[0]) < int(first[6])
    assert len({*first[2:4], *first[8:], *second[2:4]}) == 6


def test_a_nan_has_the_same_bits_on_every_processor(gateway):
    assert gateway.a2a.send({}, skill="orders__nan_bits").text == "7ff8000000000000"


def test_a_reload_leaves_a_parked_task_on_its_build(lab, ledger, newer_orders):
    component = lab.write("orders.wasm", build_plugin(SOURCE).read_bytes())
    gateway = lab.serve(ledger.config() + ORDERS)
    early = place(gateway, "early")
    lab.write("next.wasm", newer_orders.read_bytes()).rename(component)
    eventually(lambda: "Reloaded" in gateway.log)
    late = place(gateway, "late")
    assert (answer(gateway, early).text, answer(gateway, late).text) == ("yes: shipped", "yes: posted")


def test_the_store_keeps_a_tasks_component_when_file_and_cache_are_gone(lab, ledger, newer_orders, new_store):
    component = lab.write("orders.wasm", build_plugin(SOURCE).read_bytes())
    upstream = ledger.config().partition("plugins.probe")[0]
    config = new_store() + upstream + ORDERS
    task = place(gateway := lab.serve(config), lab.directory.name)
    component.write_bytes(newer_orders.read_bytes())
    gateway = crash(lab, gateway, config + 'sandbox.cache = "empty"')
    assert answer(gateway, task).text == "yes: shipped"
    assert ledger.count(f"{lab.directory.name}-reserved") == 1


def test_a_task_that_departs_from_its_journal_fails_and_says_where(gateway, ledger):
    task = run(gateway, write("diverged"), ask(), write("never"))
    path = next(step["path"] for step in steps_of(gateway, task) if step["name"] == "ledger__write")
    with contextlib.closing(sqlite3.connect(gateway.directory / "sandgate.db")) as database, database:
        another_request = "UPDATE steps SET body = json_set(body, '$.hash', 'other') WHERE task = ? AND path = ?"
        assert database.execute(another_request, (task["id"], path)).rowcount == 1
    assert answer(gateway, task).failed("failed", path)
    assert (ledger.count("diverged"), ledger.count("never")) == (1, 0)


def test_the_timeline_shows_each_step_in_order(gateway, module_lab, model):
    model.script(use("probe__script", steps=[kv("set", "k", "v"), write("timed"), ask("Well?")]), say("Done."))
    task = answer(gateway, gateway.a2a.send("Go"))
    expected = ["model", "probe__script", "kv.set", "ledger__write", "rules", "question", "model"]

    steps = steps_of(gateway, task)
    labels = [step["name"] if step["name"] in expected else step["kind"] for step in steps]
    assert [label for label in dict.fromkeys(labels) if label in expected] == expected[:-1]
    assert labels.count("model") == 2
    assert all(step["started"] <= step["ended"] for step in steps)

    shown = module_lab.cli("tasks", "show", task["id"], "--server", gateway.url).stdout
    for word in ("probe__script", "kv.set", "ledger__write", "did timed", "rules", "Well?"):
        assert word in shown
    assert re.search(r"^caller +anonymous$", shown, re.MULTILINE)
    assert re.search(r"^message +Go$", shown, re.MULTILINE)
    assert "scripted:test → probe__script" in shown


def test_a_replay_has_no_outside_effect(gateway, module_lab, ledger, model):
    steps = [{"op": "wasi_random"}, kv("set", "replayed", "old"), http("POST", ledger.at("posted"), "$0"), ask()]
    model.script(use("probe__script", steps=[*steps, nested(call("ledger__read", key="read"))]), say("Done."))
    task = answer(gateway, gateway.a2a.send("Go"))
    gateway.call("probe__kv", op="set", key="replayed", value="new")
    before = ledger.counts()

    replay = module_lab.cli("tasks", "replay", task["id"])
    assert (replay.returncode, replay.stdout[:18]) == (0, "The replay matches"), replay.stdout + replay.stderr
    assert (ledger.counts(), len(model.seen)) == (before, 2)
    assert gateway.call("probe__kv", op="get", key="replayed").data == {"value": "new"}
    assert gateway.a2a.get(task["id"]) == task


def test_a_replay_of_a_parked_task_leaves_it_parked(gateway, module_lab):
    task = place(gateway, "parked")
    assert module_lab.cli("tasks", "replay", task["id"]).returncode == 0
    assert answer(gateway, task).text == "yes: shipped"


@pytest.mark.parametrize("name", ["", "orders="])
def test_a_replay_shows_where_another_build_differs(gateway, module_lab, ledger, newer_orders, name):
    task = answer(gateway, place(gateway, "differs"))
    path = [step["path"] for step in steps_of(gateway, task) if step["kind"] == "call"][-1]
    replay = module_lab.cli("tasks", "replay", task["id"], "--plugin", f"{name}{newer_orders}")
    assert replay.returncode == 1
    for word in (path, "differs-shipped", "differs-posted"):
        assert word in replay.stdout + replay.stderr
    assert ledger.count("differs-posted") == 0


def test_a_replay_of_an_unknown_task_says_so(gateway, module_lab):
    replay = module_lab.cli("tasks", "replay", "no-such-task")
    assert (replay.returncode, "no-such-task" in replay.stderr) == (1, True)
