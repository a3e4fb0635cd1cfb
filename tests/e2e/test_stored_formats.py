"""What any release has stored opens whole. Never edit a fixture; `stored/record.py` adds those of a new format."""

import contextlib
import gzip
import sqlite3
from pathlib import Path

import pytest

from durability.ledger import Ledger
from harness import ROOT, Task, say
from harness.guests import build_plugin, custom_section
from harness.postgres import Postgres

FOLDER = Path(__file__).with_name("stored")
STORED = sorted(FOLDER.glob("format-*"))
WITH_JOURNALS = [dump for dump in STORED if dump.name != "format-1.sql"]
assert WITH_JOURNALS


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def restore(lab, postgres):
    """Loads a dump and then any further statements, and gives the config of that store."""

    def restore(dump, then=""):
        script = (gzip.decompress(dump.read_bytes()) if dump.suffix == ".gz" else dump.read_bytes()).decode() + then
        if "postgres" in dump.name:
            postgres.sql(script, url := postgres.database())
            return f'store = "{url}"\n'
        with contextlib.closing(sqlite3.connect(lab.directory / "old.db")) as database:
            database.executescript(script)
        return 'store = "sqlite:old.db"\n'

    return restore


def tasks_in(gateway, context):
    return [Task(task) for task in gateway.as_operator().get(f"/api/v1/tasks?contextId={context}")["tasks"]]


@pytest.mark.parametrize("dump", STORED, ids=lambda dump: dump.name)
def test_tasks_conversations_and_notes_of_an_earlier_release_are_all_there(lab, restore, dump):
    model = lab.model(say("Again 42."))
    notes = 'plugins.notes = { source = "builtin:notes", allow.kv = true }\n'
    gateway = lab.serve(restore(dump) + notes + model.config())

    failed, saved, answered = tasks_in(gateway, "kept")
    assert failed.failed("invalid", "division by zero")
    assert saved["history"][0]["parts"][1]["raw"] == "AAEC"
    assert answered.text == "FAKE_ANALYSED_RESPONSE:42"

    assert gateway.a2a.send("milk", skill="notes__read", context="kept").text == "2 litres"
    gateway.a2a.send("And again?", context="kept")
    assert [turn[0] for turn in model.seen[0].turns] == ["user", "call", "tool", "assistant", "user"]


@pytest.mark.parametrize("dump", WITH_JOURNALS, ids=lambda dump: dump.name)
def test_tasks_that_an_earlier_release_parked_go_on_to_their_end(lab, restore, dump):
    ledger = lab.enter_context(Ledger())
    model = lab.model(lambda request: say(request.results[0]))
    # Another digest than any in a fixture, so the task must run on the build that the store has kept.
    lab.write(
        "orders.wasm", build_plugin(ROOT / "tests" / "guests" / "orders").read_bytes() + custom_section("new", b"")
    )
    config = """
        plugins.orders = { source = "orders.wasm", allow.tools = ["ledger__write"] }
        policies = [{ source = "builtin:rules", config.confirm = ["ledger__put"] }]
    """
    gateway = lab.serve(restore(dump) + model.config() + ledger.config() + config)

    held, asking = tasks_in(gateway, "parked")
    assert gateway.a2a.send("Yes", task=asking["id"]).text == "Yes: shipped"
    assert gateway.as_operator().post(f"/api/v1/tasks/{held['id']}/approve").status == 200
    assert gateway.a2a.settled(held["id"]).text == "did held"
    assert ledger.counts() == {"stored-shipped": 1, "held": 1}


def test_an_unfinished_task_of_format_1_fails_because_it_has_no_journal(lab, restore):
    interrupt = """
        UPDATE tasks SET state = 'working', runner = 'gone', body = json_set(body, '$.status.state', 'working')
        WHERE body LIKE '%notes__save%';
    """
    gateway = lab.serve(restore(FOLDER / "format-1.sql", interrupt))
    [task] = (task for task in tasks_in(gateway, "kept") if "notes__save" in str(task))
    assert gateway.a2a.settled(task["id"]).failed("outcome-unknown")


@pytest.mark.parametrize(
    ("name", "bump"),
    [
        ("format-2.sql.gz", "PRAGMA user_version = 99;"),
        ("format-2-postgres.sql.gz", "UPDATE public.sandgate_format SET version = 99;"),
    ],
)
def test_a_newer_format_is_refused(lab, restore, name, bump):
    lab.write("sandgate.toml", restore(FOLDER / name, bump))
    result = lab.cli("serve", "--listen", "127.0.0.1:0")
    assert (result.returncode != 0, "format 99" in result.stderr) == (True, True), result.stderr
