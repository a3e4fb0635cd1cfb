"""What any release has stored opens whole."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from harness import say
from harness.a2a import Task

STORED = sorted(Path(__file__).with_name("stored").glob("format-*.sql"))
assert STORED


@pytest.mark.parametrize("dump", STORED, ids=lambda dump: dump.stem)
def test_tasks_conversations_and_notes_of_an_earlier_release_are_all_there(lab, dump):
    with contextlib.closing(sqlite3.connect(lab.directory / "old.db")) as database:
        database.executescript(dump.read_text())
    model = lab.model(say("Again 42."))
    notes = 'store = "sqlite:old.db"\nplugins.notes = { source = "builtin:notes", allow.kv = true }\n'
    gateway = lab.serve(notes + model.config())

    failed, saved, answered = map(Task, gateway.get("/api/v1/tasks")["tasks"])
    assert failed.failed("invalid", "division by zero")
    assert saved["history"][0]["parts"][1]["raw"] == "AAEC"
    assert answered.text == "FAKE_ANALYSED_RESPONSE:42"

    assert gateway.a2a.send("milk", skill="notes__read", context="kept").text == "2 litres"
    gateway.a2a.send("And again?", context="kept")
    assert [turn[0] for turn in model.seen[0].turns] == ["user", "call", "tool", "assistant", "user"]
