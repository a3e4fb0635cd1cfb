"""Who called what, what failed and why, and how many tokens: over REST, at the command line and as CSV."""

import contextlib
import csv
import datetime
import json
import sqlite3

import pytest

from harness import eventually, say, use
from harness.postgres import Postgres

CONFIG = """
    plugins.calc.source = "builtin:calc"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    policies = [{ name = "house", source = "builtin:rules", config.deny = ["notes__delete"] }]
    allow_anonymous = true
    callers.root = { key = "root-key", admin = true }
    callers.ann.key = "ann-key"
    callers.bob.key = "bob-key"
"""


def rows(gateway, query, *columns):
    return [tuple(row[column] for column in columns) for row in gateway.get(f"/api/v1/usage?{query}")["rows"]]


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    gateway = module_lab.serve(model.config("anthropic") + CONFIG)
    ann, bob = gateway.with_key("ann-key"), gateway.with_key("bob-key")
    for expression in ("1 + 1", "2 + 2", "private-argument +"):
        ann.call("calc__evaluate", expression=expression)
    ann.call("notes__delete", title="private-argument")
    model.script(use("calc__evaluate", expression="6 * 7"), say("42"))
    gateway.task = bob.a2a.send("What is 6 * 7?")
    return gateway


def test_plain_calls_and_a_models_are_counted_with_their_failures_and_tokens(gateway):
    root = gateway.with_key("root-key")
    assert rows(root, "", "caller", "calls", "turns", "failures") == [("ann", 4, 0, 2), ("bob", 1, 2, 0)]
    assert rows(root, "by=tool,failure&caller=ann", "tool", "failure", "calls") == [
        ("calc__evaluate", None, 2),
        ("calc__evaluate", "invalid", 1),
        ("notes__delete", "denied by policy house", 1),
    ]
    spent = gateway.task["metadata"]["usage"]
    assert spent["input"] > 0
    assert rows(root, "by=", "inputTokens", "outputTokens") == [(spent["input"], spent["output"])]


def test_a_call_to_a_source_that_is_down_counts_once(lab):
    gateway = lab.serve(CONFIG + 'upstreams.gone.command = "false"').with_key("root-key")
    assert gateway.a2a.send("Hello", skill="gone__tool").failed("unavailable")
    assert rows(gateway, "by=tool", "tool", "calls", "failures") == [("gone__*", 1, 1)]


def test_no_argument_of_a_plain_call_is_stored(gateway):
    gateway.with_key("root-key").get("/api/v1/usage")
    with contextlib.closing(sqlite3.connect(gateway.directory / "sandgate.db")) as database:
        stored = str(database.execute("SELECT * FROM usage").fetchall())
    assert ("notes__delete" in stored, "private-argument" in stored) == (True, False)


def test_a_caller_sees_only_its_own(gateway):
    bob = gateway.with_key("bob-key")
    assert rows(bob, "", "caller") == [("bob",)]
    assert bob.http.get("/api/v1/usage?caller=ann").status_code == 403
    assert gateway.http.get("/api/v1/usage").status_code == 403


@pytest.mark.parametrize(
    "query", ["since=31/12/2026", "until=26-12-31", "since=2026-02-02&until=2026-02-01", "by=tool,tool", "format=xls"]
)
def test_a_wrong_query_names_its_parameter(gateway, query):
    reply = gateway.with_key("root-key").http.get(f"/api/v1/usage?{query}")
    assert (reply.status_code, f"`{query.split('=')[0]}`" in reply.json()["detail"]) == (400, True)


def test_the_command_gives_the_same_from_the_gateway_and_from_its_store(module_lab, gateway):
    root = gateway.with_key("root-key")
    report = root.get("/api/v1/usage?by=caller,tool")
    for target in ([], ["--server", gateway.url, "--key", "root-key"]):
        assert json.loads(module_lab.cli("usage", "--by", "caller,tool", "--json", *target).stdout) == report
    served = root.http.get("/api/v1/usage?format=csv")
    assert served.headers["Content-Type"].startswith("text/csv")
    assert module_lab.cli("usage", "--by", "caller", "--csv").stdout == served.text
    assert [(row["caller"], row["calls"]) for row in csv.DictReader(served.text.splitlines())] == [
        ("ann", "4"),
        ("bob", "1"),
    ]
    assert module_lab.cli("usage").stdout.splitlines()[1].split()[:5] == ["ann", "calc__evaluate", "3", "0", "1"]


def test_replicas_and_commands_add_to_one_count_that_outlives_them(lab):
    with Postgres() as postgres:
        config = f'store = "{postgres.database()}"\n{CONFIG}'
        for replica in [lab.serve(config), lab.serve(config)]:
            for _ in range(3):
                replica.with_key("ann-key").call("calc__evaluate", expression="1")
            replica.stop()
        assert lab.cli("call", "calc__evaluate", '{"expression": "1"}').returncode == 0
        report = json.loads(lab.cli("usage", "--json").stdout)
        assert [(row["caller"], row["calls"]) for row in report["rows"]] == [("ann", 6), ("local", 1)]


def test_days_beyond_the_retention_are_deleted(lab):
    lab.serve(CONFIG).stop()
    today = (datetime.datetime.now(datetime.UTC).date() - datetime.date(1970, 1, 1)).days
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database, database:
        for caller, age in [("old", 40), ("recent", 20)]:
            database.execute("INSERT INTO usage VALUES (?, ?, 'a__b', '', '', 1, 0, 0, 0, 0)", (today - age, caller))
    root = lab.serve('usage.retention = "30d"\n' + CONFIG).with_key("root-key")
    eventually(lambda: rows(root, "since=2000-01-01", "caller") == [("recent",)])
