"""What any release has stored opens whole. Never edit a fixture; `stored/record.py` adds those of a new format."""

import contextlib
import fcntl
import gzip
import sqlite3
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from durability.ledger import Ledger
from e2e.stored.record import CALLERS, WAITS, travel
from harness import ROOT, Response, Task, eventually, sandgate, say, use
from harness.guests import build_plugin, custom_section
from harness.postgres import Postgres

FOLDER = Path(__file__).with_name("stored")
STORED = sorted(FOLDER.glob("format-*"))
WITH_JOURNALS = [dump for dump in STORED if dump.name != "format-1.sql"]
WITH_WAITS = sorted(FOLDER.glob("waits-*"))
assert WITH_JOURNALS
assert WITH_WAITS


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


@pytest.fixture
def orders(lab):
    """Another digest than any in a fixture, so a task must run on the build that the store has kept."""
    built = build_plugin(ROOT / "tests" / "guests" / "orders")
    return lab.write("orders.wasm", built.read_bytes() + custom_section("new", b""))


@pytest.fixture
def ledger(lab):
    return lab.enter_context(Ledger())


@pytest.fixture(params=WITH_WAITS, ids=lambda dump: dump.name)
def serve_waits(request, lab, restore, orders, ledger, model):
    """Starts a gateway on a store that `fill_waits` has filled."""
    config = restore(request.param) + model.config() + ledger.config() + WAITS
    return lambda callers="": lab.serve(config + callers, ORDERS=orders, LEDGER=ledger.url, TRAVEL=lab.web(travel).url)


def held_with(gateway, key):
    tasks = gateway.get("/api/v1/tasks?held=true")["tasks"]
    [task] = (task for task in tasks if task["metadata"]["waiting"]["arguments"] == {"key": key})
    return task


def assert_replays(lab, gateway, task):
    replay = lab.cli("tasks", "replay", task["id"], **gateway.process.env)
    assert (replay.returncode, replay.stdout[:18]) == (0, "The replay matches"), replay.stdout + replay.stderr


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
    assert [task["id"] for task in gateway.as_operator().get("/api/v1/tasks?q=NOTES__save")["tasks"]] == [saved["id"]]

    assert gateway.a2a.send("milk", skill="notes__read", context="kept").text == "2 litres"
    gateway.a2a.send("And again?", context="kept")
    assert [turn[0] for turn in model.seen[0].turns] == ["user", "call", "tool", "assistant", "user"]


@pytest.mark.parametrize("dump", WITH_JOURNALS, ids=lambda dump: dump.name)
def test_tasks_that_an_earlier_release_parked_go_on_to_their_end(lab, restore, orders, ledger, dump):
    model = lab.model(lambda request: say(request.results[0]))
    config = """
        plugins.orders = { source = "${ORDERS}", allow.tools = ["ledger__write"] }
        policies = [{ source = "builtin:rules", config.confirm = ["ledger__put"] }]
    """
    gateway = lab.serve(restore(dump) + model.config() + ledger.config() + config, ORDERS=orders)

    held, asking = tasks_in(gateway, "parked")
    assert gateway.a2a.send("Yes", task=asking["id"]).text == "Yes: shipped"
    assert gateway.as_operator().post(f"/api/v1/tasks/{held['id']}/approve").status == 200
    assert gateway.a2a.settled(held["id"]).text == "did held"
    assert_replays(lab, gateway, asking)
    assert ledger.counts() == {"stored-shipped": 1, "held": 1}


def test_what_the_released_version_parked_on_sqlite_goes_on_in_a_copy_on_postgres(
    lab, restore, postgres, orders, ledger, model
):
    config, url = model.config() + ledger.config() + WAITS, postgres.database()
    variables = {"ORDERS": orders, "LEDGER": ledger.url, "TRAVEL": lab.web(travel).url}
    lab.write("sandgate.toml", restore(FOLDER / "waits-2.sql.gz") + config)
    copied = lab.cli("store", "copy", url, **variables)
    assert copied.returncode == 0, copied.stderr
    gateway = lab.serve(f'store = "{url}"\n{config}', **variables)
    [asking] = tasks_in(gateway, "skill")
    assert gateway.a2a.send("Yes", task=asking["id"]).text == "Yes: shipped"
    assert ledger.counts() == {"direct-shipped": 1}


def test_a_skill_that_had_an_effect_and_asked_goes_on_and_replays(lab, serve_waits, ledger):
    gateway = serve_waits()
    [asking] = tasks_in(gateway, "skill")
    assert (asking.state, "Ship ticket" in asking.status_text) == ("input-required", True)
    assert_replays(lab, gateway, asking)
    assert gateway.a2a.send("Yes", task=asking["id"]).text == "Yes: shipped"
    assert_replays(lab, gateway, asking)
    assert ledger.counts() == {"direct-shipped": 1}


@pytest.mark.parametrize("key", ["keyless", "unpublished"])
def test_a_held_rest_call_runs_once_it_is_approved(serve_waits, ledger, key):
    operator = serve_waits().as_operator()
    url = f"/api/v1/tasks/{held_with(operator, key)['id']}"
    assert not ledger.counts()
    assert operator.post(f"{url}/approve").status == 200
    eventually(lambda: Task(operator.get(url)).state != "working")
    assert Task(operator.get(url)).text == f"did {key}"
    assert ledger.counts() == {key: 1}


def test_a_held_mcp_call_outlives_its_session_and_is_still_its_callers(serve_waits, ledger):
    clerk = serve_waits(CALLERS).with_key("clerk-key")
    task = held_with(clerk, "session")
    assert clerk.with_key("boss-key").post(f"/api/v1/tasks/{task['id']}/approve").status == 200
    assert clerk.a2a.settled(task["id"]).text == "did session"
    assert ledger.counts() == {"session": 1}


def test_a_second_held_call_must_be_named_and_runs_with_its_pin(serve_waits, ledger, model):
    model.script(lambda request: say(", ".join(request.results)))
    boss = serve_waits(CALLERS).with_key("boss-key")
    task = held_with(boss, "pinned")
    url = f"/api/v1/tasks/{task['id']}"
    assert [boss.post(f"{url}/{decision}").status for decision in ("approve", "reject")] == [409, 409]
    assert (held_with(boss, "pinned"), ledger.counts()) == (task, {})

    assert boss.post(f"{url}/approve", {"call": task["metadata"]["waiting"]["id"]}).status == 200
    done = boss.with_key("clerk-key").a2a.settled(task["id"])
    assert done.text == "did first, did pinned"
    decisions = [(each["tool"], each["approved"], each["by"]) for each in done["metadata"]["decisions"]]
    assert decisions == [("ledger__put", True, "boss"), ("audit__put", True, "boss")]
    assert (ledger.counts(), len(model.seen)) == ({"pinned": 1}, 1)


def test_the_models_next_call_answers_the_question_that_an_agent_left_open(serve_waits, model):
    model.script(use("travel__book", message="Oslo"), use("travel__book", message="Another trip"), say("Done."))
    assert serve_waits().a2a.send("To Oslo", context="travel").text == "Done."
    question, answer, new_question = model.seen[-1].results
    assert "Which city?" in question
    assert answer == "trip in journey was told Oslo"
    assert "Which city?" in new_question


@pytest.mark.parametrize("name", ["format-2.sql.gz", "format-2-postgres.sql.gz"])
def test_commands_that_only_look_leave_an_earlier_releases_store_to_that_release(lab, restore, name):
    lab.write("sandgate.toml", restore(FOLDER / name))
    for _ in range(2):
        checked = lab.cli("check")
        assert (checked.returncode, "an earlier release's" in checked.stdout) == (0, True), checked.stderr
        assert "an earlier release's" in lab.cli("usage").stderr
    lab.serve().stop()
    assert "an earlier release's" not in lab.cli("check").stdout


def assert_not_migrated_by_any_command(lab):
    for command in (["serve", "--listen", "127.0.0.1:0"], ["mcp"], ["forget-tokens"]):
        refused = lab.cli(*command)
        assert (refused.returncode, "is using this store" in refused.stderr) == (2, True), refused.stderr
    assert "an earlier release's" in lab.cli("check").stdout


def test_a_file_is_not_migrated_while_an_earlier_release_has_it_open(lab, restore):
    lab.write("sandgate.toml", restore(FOLDER / "format-2.sql.gz"))
    # Each process of 0.1.0 holds this lock for as long as it lives.
    with (lab.directory / "old.db-lock").open("a") as presence:
        fcntl.flock(presence, fcntl.LOCK_SH)
        assert_not_migrated_by_any_command(lab)
    assert tasks_in(lab.serve(), "kept")


def test_postgres_is_not_migrated_while_an_earlier_release_renews_its_lease(lab, restore, postgres):
    config = restore(FOLDER / "format-2-postgres.sql.gz")
    lab.write("sandgate.toml", config)
    url, has_stopped = tomllib.loads(config)["store"], threading.Event()

    def lease_for(seconds):
        postgres.sql(f"UPDATE runners SET expires = (extract(epoch FROM now()) + {seconds}) * 1e6", url)

    def renew():
        while not has_stopped.wait(0.2):
            lease_for(600)

    lease_for(600)
    with ThreadPoolExecutor() as background:
        renewing = background.submit(renew)
        try:
            assert_not_migrated_by_any_command(lab)
        finally:
            has_stopped.set()
        renewing.result()
    # The lease outlasts its process, and the start waits for that.
    lease_for(1)
    assert tasks_in(lab.serve(), "kept")


@pytest.mark.parametrize("command", [["serve", "--listen", "127.0.0.1:0"], ["call", "any__tool"]], ids=lambda c: c[0])
def test_a_start_that_waits_to_migrate_says_so_and_can_be_stopped(lab, restore, command):
    lease = "UPDATE public.runners SET expires = (extract(epoch FROM now()) + 600) * 1e6;"
    lab.write("sandgate.toml", restore(FOLDER / "format-2-postgres.sql.gz", lease))
    process = lab.spawn("waiting", [sandgate(), *command])
    process.wait_for(lambda: "waiting for another gateway's lease" in process.log)
    assert process.stop() >= 0
    assert "an earlier release's" in lab.cli("check").stdout


def test_a_copy_into_an_earlier_releases_store_leaves_it_to_that_release(lab, restore):
    old = restore(FOLDER / "format-2.sql.gz")
    lab.serve('store = "sqlite:source.db"').stop()
    assert "an earlier release's" in lab.cli("store", "copy", "sqlite:old.db").stderr
    lab.write("sandgate.toml", old)
    assert "an earlier release's" in lab.cli("check").stdout


def test_check_asks_for_no_login_that_would_migrate_the_store(lab, restore):
    server = lab.web(lambda _: Response("", status=401, headers={"WWW-Authenticate": "Bearer"}))
    upstream = f'upstreams.desk = {{ mcp = "{server.url}", oauth = {{}} }}'
    lab.write("sandgate.toml", restore(FOLDER / "format-2.sql.gz") + upstream)
    checked = lab.cli("check")
    assert (checked.returncode, "sandgate login" in checked.stdout) == (0, False), checked.stdout
    assert "an earlier release's" in lab.cli("upstream", "diff", "desk").stderr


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
