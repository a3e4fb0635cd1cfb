"""`sandgate callers forget` leaves nothing of a person, and `check` tells of those who were only removed."""

import json

import pytest

from durability.ledger import Ledger
from harness import say
from team.people import parked, who
from team.services import Service
from team.test_store_key import KEY, Store

COUNTER = """
    import { kv, task } from "sandgate";

    /** Keeps a text for its caller, and one for everybody. @param {string} text */
    export function keep(text) {
      kv.set(`last/${task.caller().scope}`, text);
      kv.set("seen", "by somebody");
    }
"""
PLUGINS = """
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    plugins.counter = { source = "counter.js", allow.kv = true }
    policies = [{ source = "builtin:rules", config.confirm = ["notes__delete"] }]
    callers.bob.key = "bob-key"
"""
ANN = 'callers.ann.key = "ann-key"\n'


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, lab):
    if request.param == "sqlite":
        return Store(lab)
    postgres = request.getfixturevalue("postgres")
    return Store(lab, postgres, postgres.database())


def leave_traces(caller, name):
    assert caller.call("notes__save", title="ann", text=f"{name}-note").status == 200
    assert caller.call("counter__keep", text=f"{name}-value").status == 200
    assert caller.call("notes__delete", title=f"{name}-held").status == 202
    assert caller.a2a.send(f"{name}-message", context="shared-id").text == "Noted."


def test_a_new_caller_with_a_forgotten_name_finds_nothing_and_others_lose_nothing(lab, store):
    model = lab.model(*[say("Noted.")] * 3)
    lab.write("counter.js", COUNTER)
    config = store.config + model.config() + PLUGINS
    gateway = lab.serve(config + ANN)
    for name in ("ann", "bob"):
        leave_traces(gateway.with_key(f"{name}-key"), name)
    gateway.with_key("ann-key").get("/api/v1/usage")

    refused = lab.cli("callers", "forget", "ann")
    assert (refused.returncode, "2 tasks" in refused.stderr, "--yes" in refused.stderr) == (2, True, True), (
        refused.stderr
    )
    assert store.holds("ann-message")

    done = lab.cli("callers", "forget", "ann", "--yes", "--json")
    assert json.loads(done.stdout) == {"tasks": 2, "conversations": 1, "tokens": 0, "values": 2, "mentions": []}
    assert "still admits ann" in done.stderr
    for trace in ("note", "value", "held", "message"):
        assert (store.holds(f"ann-{trace}"), store.holds(f"bob-{trace}")) == (False, True), trace
    assert store.holds("by somebody")
    assert "nothing of ann" in lab.cli("callers", "forget", "ann").stderr

    new = gateway.with_key("ann-key")
    assert (new.get("/api/v1/tasks")["tasks"], new.get("/api/v1/usage")["rows"]) == ([], [])
    assert new.call("notes__read", title="ann").failed("not-found")
    new.a2a.send("Hello", context="shared-id")
    assert len(model.seen[-1].turns) == 1
    assert gateway.with_key("bob-key").call("notes__read", title="ann").text == "bob-note"


def test_check_warns_of_a_caller_that_is_gone_until_it_is_forgotten(lab):
    lab.write("counter.js", COUNTER)
    gateway = lab.serve(PLUGINS + ANN)
    for name in ("ann", "bob"):
        gateway.with_key(f"{name}-key").call("counter__keep", text="a plain call makes no task")
    gateway.stop()
    assert "callers forget" not in lab.cli("check").stdout

    lab.write("sandgate.toml", PLUGINS)
    checked = lab.cli("check")
    assert (checked.returncode, "does not: ann." in checked.stdout) == (0, True), checked.stdout
    assert lab.cli("callers", "forget", "ann", "--yes").returncode == 0
    assert "callers forget" not in lab.cli("check").stdout


def test_a_persons_logins_are_deleted_and_revoked(lab, store, issuer, authority, ann, bob):
    service = Service(lab, authority, "session")
    gateway = lab.serve(store.config + issuer.config() + service.config(), **KEY)
    for person in (ann, bob):
        person.connect(gateway, service.account)
        assert who(service.call(person.at(gateway))) == person.name

    done = lab.cli("callers", "forget", ann.caller, "--yes", **KEY)
    assert (done.returncode, "1 token" in done.stderr) == (0, True), done.stderr
    assert {grant["person"] for grant in list(authority.refresh.values())} & {ann.name, bob.name} == {bob.name}
    parked(service.call(ann.at(gateway)))
    assert who(service.call(bob.at(gateway))) == bob.name


def test_a_caller_with_a_running_task_is_not_forgotten(lab):
    ledger = lab.enter_context(Ledger())
    ann = lab.serve(ledger.config() + ANN).with_key("ann-key")
    ledger.hold("slow")
    task = ann.a2a.start({"key": "slow"}, skill="ledger__write")
    ledger.wait_for("slow")
    refused = lab.cli("callers", "forget", "ann", "--yes")
    assert (refused.returncode, "1 task running" in refused.stderr) == (1, True), refused.stderr
    ledger.release("slow")
    assert ann.a2a.settled(task["id"]).text == "did slow"
