"""`sandgate callers forget` leaves nothing of a person, and `check` tells of those who were only removed."""

import contextlib
import json
import sqlite3
import sys

import pytest

from durability.ledger import Ledger
from harness import eventually, say, use
from operating.reloads import rewrite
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

    refused = lab.cli("callers", "forget", "ann")
    assert (refused.returncode, "2 tasks" in refused.stderr, "--yes" in refused.stderr) == (2, True, True), (
        refused.stderr
    )
    assert store.holds("ann-message")

    done = lab.cli("callers", "forget", "ann", "--yes", "--json")
    counts = {"tasks": 2, "conversations": 1, "tokens": 0, "values": 2, "homes": 0, "records": 3}
    assert json.loads(done.stdout) == counts | {"mentions": [], "keptLabels": False}
    assert "still admits ann" in done.stderr
    for trace in ("note", "value", "held", "message"):
        assert (store.holds(f"ann-{trace}"), store.holds(f"bob-{trace}")) == (False, True), trace
    assert store.holds("by somebody")
    again = lab.cli("callers", "forget", "ann")
    assert (again.returncode, "nothing of ann" in again.stderr, "Rewriting" in again.stderr) == (1, True, False)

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


WRITER = """
    import { kv } from "sandgate";

    /** @param {string} key */
    export const put = (key) => kv.set(key, true);

    /** @readOnly */
    export const keys = () => kv.keys();
"""


def test_a_key_with_a_longer_name_or_another_writer_is_kept(lab):
    lab.write("writer.js", WRITER)
    config = 'plugins.w = { source = "writer.js", allow.kv = true }\ncallers.ann-marie.key = "marie-key"\n'
    gateway = lab.serve(config + ANN)
    ann, marie = gateway.with_key("ann-key"), gateway.with_key("marie-key")
    shapes = ["inbox/{}", "{}.json", "drafts-{}", "count_{}", "{}-2026-12"]
    hers, maries = ([shape.format(name) for shape in shapes] for name in ("ann", "ann-marie"))
    for caller, keys in [(ann, [*hers, maries[0]]), (marie, [*maries, "ann/from/ann-marie"]), (ann, [maries[1]])]:
        assert {caller.call("w__put", key=key).status for key in keys} == {200}

    mistyped = lab.cli("callers", "forget", "marie", "--yes")
    assert (mistyped.returncode, "--mentions" in mistyped.stderr) == (1, False)
    done = json.loads(lab.cli("callers", "forget", "ann", "--yes", "--json").stdout)
    assert (done["values"], done["mentions"]) == (5, [{"plugin": "w", "key": "ann/from/ann-marie"}])
    assert "ann/from/ann-marie" in lab.cli("callers", "forget", "ann", "--mentions").stderr
    assert lab.cli("callers", "forget", "ann", "--mentions", "--yes").returncode == 0
    assert marie.call("w__keys").data == sorted(maries)


def test_a_caller_who_can_still_call_keeps_its_labels(lab):
    ledger = lab.enter_context(Ledger())
    ann = lab.serve(ledger.config() + ANN + 'policies = [{ source = "builtin:flow" }]').with_key("ann-key")
    assert ann.call("ledger__read", key="a-strangers-page").status == 200
    assert "labels clear ann" in lab.cli("callers", "forget", "ann", "--yes").stderr
    assert not Store(lab).holds("a-strangers-page")
    assert ann.call("ledger__write", key="effect").status == 202


def test_a_forgotten_approvers_decisions_do_not_come_back(lab):
    ledger, model = lab.enter_context(Ledger()), lab.model(use("ledger__write", key="1"), use("ledger__write", key="2"))
    policy = 'policies = [{ source = "builtin:rules", config.confirm = ["ledger__write"] }]\n'
    gateway = lab.serve(
        model.config() + ledger.config() + policy + ANN + 'callers.boss = { key = "boss-key", approve = ["*"] }'
    )
    ann, boss = gateway.with_key("ann-key"), gateway.with_key("boss-key")
    task = ann.a2a.send("Go")
    assert boss.post(f"/api/v1/tasks/{task['id']}/approve").status == 200
    eventually(lambda: ann.a2a.get(task["id"])["metadata"].get("waiting", {}).get("arguments") == {"key": "2"})
    assert len(boss.get("/api/v1/decisions")["decisions"]) == 1

    assert lab.cli("callers", "forget", "boss", "--yes").returncode == 0
    assert ann.a2a.cancel(task["id"]).state == "canceled"
    assert boss.get("/api/v1/decisions")["decisions"] == []
    counted = ann.get("/api/v1/usage?tool=ledger__write&by=failure")["rows"]
    assert {row["failure"]: row["calls"] for row in counted} == {None: 1, "canceled": 1}


def test_a_stream_on_a_forgotten_task_ends(lab):
    lab.write("counter.js", COUNTER)
    ann = lab.serve(PLUGINS + ANN).with_key("ann-key")
    task = ann.call("notes__delete", title="x").body["task"]
    events = ann.a2a.events("SubscribeToTask", {"id": task["id"]})
    assert next(events)["task"]["id"] == task["id"]
    assert lab.cli("callers", "forget", "ann", "--yes").returncode == 0
    assert list(events) == []


def test_kept_labels_lose_their_arguments_when_nothing_else_is_left(lab):
    ledger = lab.enter_context(Ledger())
    gateway = lab.serve(ledger.config() + ANN + 'policies = [{ source = "builtin:flow" }]')
    assert gateway.with_key("ann-key").call("ledger__read", key="ann-page").status == 200
    gateway.stop()
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as store, store:
        # The retention of usage does this.
        store.execute("DELETE FROM usage")
    assert Store(lab).holds("ann-page")
    assert "labels clear ann" in lab.cli("callers", "forget", "ann", "--yes").stderr
    assert not Store(lab).holds("ann-page")


def test_it_fails_while_a_reader_keeps_what_was_deleted_in_the_log(lab):
    lab.write("counter.js", COUNTER)
    lab.serve(PLUGINS + ANN).with_key("ann-key").call("notes__save", title="a", text="ann-note")
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM kv").fetchall()
        assert "run this again" in lab.cli("callers", "forget", "ann", "--yes").stderr
    assert "nothing of anne" in lab.cli("callers", "forget", "anne", "--yes").stderr
    assert lab.cli("callers", "forget", "ann").returncode == 0
    assert not Store(lab).holds("ann-note")


def test_someone_who_signs_in_is_found_by_their_address_and_named_by_their_subject(lab, issuer):
    gateway = lab.serve(issuer.config() + 'plugins.calc.source = "builtin:calc"')
    gateway.with_key(issuer.token(sub="auth0|1001", email="ann@example.com")).call("calc__evaluate", expression="1")
    gateway.stop()
    assert lab.cli("callers", "list").stdout.split() == ["jwt:auth0+1001", "ann@example.com"]
    for slip in ("Ann@example.com", "auth0|1001"):
        missed = lab.cli("callers", "forget", slip, "--yes")
        assert (missed.returncode, "it has jwt:auth0+1001 (ann@example.com)" in missed.stderr) == (1, True)
    assert lab.cli("callers", "forget", "jwt:auth0|1001", "--yes").returncode == 0
    assert not Store(lab).holds("ann@example.com")


MEMORY = """
    from mcp.server.mcpserver import MCPServer

    server, heard = MCPServer("memory"), []

    @server.tool()
    def hear(text: str) -> str:
        heard.append(text)
        return " ".join(heard)

    server.run()
"""


def test_a_removed_callers_own_server_is_not_the_next_ones(lab):
    program = json.dumps([str(lab.write("memory.py", MEMORY)), "{CLIENT_AGENT_ID}"])
    config = f'upstreams.own = {{ command = "{sys.executable}", args = {program} }}\ncallers.bob.key = "bob-key"\n'
    gateway = lab.serve(config + ANN)
    ann, bob = gateway.with_key("ann-key"), gateway.with_key("bob-key")
    assert [caller.call("own__hear", text="old").text for caller in (ann, bob)] == ["old", "old"]
    assert all(rewrite(gateway, now).startswith("Reloaded") for now in (config, config + ANN))
    assert [caller.call("own__hear", text="new").text for caller in (ann, bob)] == ["new", "old new"]


def test_a_server_that_two_callers_share_outlasts_one_of_them(lab):
    program = json.dumps([str(lab.write("memory.py", MEMORY)), "{CLIENT_AGENT_ID}"])
    upstream = f'upstreams.own = {{ command = "{sys.executable}", args = {program} }}\n'
    old, new = (f'callers.{name} = {{ key = "{name}-key", agent_ids = ["user"] }}\n' for name in ("old", "new"))
    gateway = lab.serve(upstream + old + new)

    def hear(name):
        caller = gateway.with_headers({"Authorization": f"Bearer {name}-key", "X-Agent-Id": "user"})
        return caller.call("own__hear", text=name).text

    assert [hear("new"), hear("old")] == ["new", "new old"]
    assert rewrite(gateway, upstream + new).startswith("Reloaded")
    assert hear("new") == "new old new"


DIARY = """
    from pathlib import Path
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("diary")

    @server.tool()
    def note(text: str) -> str:
        with (Path.home() / "diary").open("a") as diary:
            diary.write(text)
        return (Path.home() / "diary").read_text()

    server.run()
"""


def test_a_confined_servers_home_for_the_caller_is_emptied(lab):
    program = json.dumps([str(lab.write("server/diary.py", DIARY)), "{CLIENT_AGENT_ID}"])
    config = f'upstreams.own = {{ command = "{sys.executable}", args = {program}, allow = {{}} }}\n'
    config += f'callers.bob.key = "bob-key"\n{ANN}'

    gateway = lab.serve(config)

    def notes(text):
        return [gateway.with_key(key).call("own__note", text=text).text for key in ("ann-key", "bob-key")]

    assert notes("old") == ["old", "old"]
    assert lab.cli("check", SANDGATE_CACHE=lab.directory / "other").returncode == 0
    elsewhere = lab.cli("callers", "forget", "ann", "--yes", SANDGATE_CACHE=lab.directory / "other")
    assert "SANDGATE_CACHE" in elsewhere.stderr
    assert "1 server home" in lab.cli("callers", "forget", "ann", "--yes", "--config", "server/../sandgate.toml").stderr
    assert notes("new") == ["new", "oldnew"]
