"""Stopping, pruning, backing up, and a store that fails."""

import asyncio
import contextlib
import functools
import resource
import sqlite3
import time
from collections import Counter

import httpx
import mcp
import pytest

from durability.scripts import (
    SCRIPT,
    answer,
    ask,
    at_rest,
    call,
    crash,
    results,
    run,
    start,
    states,
    steps_of,
    write,
)
from harness import SDKS, Response, RpcError, eventually, sandgate, say, use
from harness.a2a import message
from harness.mcp import Mcp
from harness.postgres import Postgres


def rows(gateway):
    """How many each table has, for those that have any."""
    with contextlib.closing(sqlite3.connect(gateway.directory / "sandgate.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return +Counter({table: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables})


def usage_of(tools):
    """The rows of one caller's usage counts, which are stored up to a second after the calls, and outlast tasks."""
    return Counter(usage=tools, usage_writers=1)


def ready(gateway):
    try:
        return gateway.http.get("/readyz").status_code == 200
    except httpx.TransportError:
        return False


def is_gone(gateway, task):
    return gateway.http.get(f"/api/v1/tasks/{task['id']}").status_code == 404


def test_a_plain_call_is_no_task_and_writes_only_its_labels_and_counts(lab, ledger):
    gateway = lab.serve(ledger.config())
    before = rows(gateway)
    assert gateway.call(SCRIPT, steps=[write("by-rest"), {"op": "now"}]).status == 200
    assert gateway.call(SCRIPT, steps=[ask()]).failed("unavailable")

    async def over_mcp():
        async with mcp.Client(f"{gateway.url}/mcp", mode="legacy") as client:
            return await client.call_tool(SCRIPT, {"steps": [write("by-mcp")]})

    assert "did by-mcp" in asyncio.run(over_mcp()).content[0].text
    assert gateway.as_operator().get("/api/v1/tasks")["tasks"] == []
    eventually(lambda: rows(gateway)["usage"] == 3)
    assert rows(gateway) - before == Counter(conversations=1) + usage_of(tools=3)


def test_sigterm_hands_back_what_does_not_end_in_time(lab, ledger, new_store):
    gateway = lab.serve(new_store() + ledger.config() + 'tasks.drain = "200ms"')
    key = lab.directory.name
    ledger.hold(f"{key}-stuck")
    running = start(gateway, write(f"{key}-done"), call("ledger__read", key=f"{key}-stuck"))
    parked = run(gateway, ask())
    ledger.wait_for(f"{key}-stuck")
    assert gateway.stop() == 0

    gateway = lab.serve()
    assert at_rest(gateway, running).state == "completed"
    assert ledger.counts(key) == {f"{key}-done": 1, f"{key}-stuck": 2}
    assert results(answer(gateway, parked)) == ["yes"]


def test_a_draining_gateway_lets_an_effect_end(lab, ledger):
    gateway = lab.serve(ledger.config() + 'tasks.drain = "80s"')
    ledger.hold("draining")
    task = start(gateway, write("draining"), ask())
    ledger.wait_for("draining")
    gateway.process.popen.terminate()
    eventually(lambda: not ready(gateway))
    ledger.release("draining")
    assert gateway.process.popen.wait(60) == 0
    assert results(answer(lab.serve(), task)) == ["did draining", "yes"]


def test_a_sleep_resumes_with_the_time_that_is_left(lab, ledger):
    gateway = lab.serve(ledger.config())
    task = start(gateway, {"op": "now"}, {"op": "sleep", "millis": 3000}, {"op": "now"})
    sleep = eventually(lambda: [step for step in steps_of(gateway, task) if step["name"] == "task.sleep"])[0]
    # A timeline also shows the steps that are not yet stored.
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
        eventually(lambda: database.execute("SELECT 1 FROM steps WHERE path = ?", [sleep["path"]]).fetchall())
    gateway.process.kill()
    eventually(lambda: time.time() > sleep["started"] / 1e6 + 3)
    # Too short for the whole sleep.
    gateway = lab.serve(ledger.config() + 'plugins.probe.limits.time = "2900ms"')
    began, _, ended = results(at_rest(gateway, task))
    assert int(ended) - int(began) >= 3000


def test_retention_deletes_what_has_ended_and_keeps_what_waits(lab, ledger, new_store):
    model = lab.model(say("Hello, Ann."), say("Who?"))
    gateway = lab.serve(new_store() + model.config() + ledger.config() + 'tasks.retention = "1s"')
    before = ledger.count("retained")
    parked = run(gateway, write("retained"), ask())
    gateway.call("probe__kv", op="set", key="colour", value="green")
    ended = gateway.a2a.send("I am Ann.")

    eventually(lambda: is_gone(gateway, ended))
    # A second sweep shows that the first is over.
    later = run(gateway)
    eventually(lambda: is_gone(gateway, later))
    gateway.a2a.send("Who am I?", context=ended["contextId"])
    assert model.seen[1].texts("user") == ["Who am I?"]
    assert results(answer(gateway, parked)) == ["did retained", "yes"]
    assert ledger.count("retained") == before + 1
    assert gateway.call("probe__kv", op="get", key="colour").data == {"value": "green"}


def test_retention_leaves_no_journal_behind(lab, ledger):
    gateway = lab.serve(ledger.config() + 'tasks.retention = "500ms"')
    empty = rows(gateway)
    answer(gateway, run(gateway, write("swept"), ask()))
    eventually(lambda: rows(gateway) - empty == Counter(components=1) + usage_of(tools=2))


def test_retention_keeps_a_sessions_context_at_an_agent_until_the_session_has_ended(lab, ledger):
    config = """
        upstreams.travel.a2a = "${AGENT}"
        callers.ann.key = "ann-key"
        tasks.retention = "500ms"
    """
    ann = lab.serve(ledger.config() + config, AGENT=SDKS["0.3"].agent(lab).url).with_key("ann-key")
    session = Mcp(ann.http)

    def talk(words):
        return session.request("tools/call", {"name": "travel__talk", "arguments": {"message": words}}).text

    assert "echo: tea" in talk("tea")
    # Each of these outlasts the retention and a sweep, while the session is idle.
    for _ in range(3):
        eventually(functools.partial(is_gone, ann, run(ann)))
    assert "tea | remember" in talk("remember")
    assert rows(ann)["links"] == 1

    ann.http.delete("/mcp", headers=session.headers).raise_for_status()
    eventually(lambda: rows(ann)["links"] == 0)


def test_deduplication_can_be_turned_off(lab, ledger):
    gateway = lab.serve(ledger.config() + "tasks.deduplicate = false")
    sent = {"message": message({"steps": [write("doubled")]}, skill=SCRIPT)}
    assert len({gateway.a2a.rpc("SendMessage", sent)["task"]["id"] for _ in range(2)}) == 2
    assert ledger.count("doubled") == 2


def outage(gateway, ledger, name, begin, end):
    """A task's effect ends while the store is away. Nothing is acknowledged or done until it is back."""
    ledger.hold(f"{name}-during")
    running = gateway.a2a.stream({"steps": [write(f"{name}-during"), write(f"{name}-after")]}, skill=SCRIPT)
    task = next(running)["task"]
    parked = run(gateway, ask())
    ledger.wait_for(f"{name}-during")

    begin()
    ledger.release(f"{name}-during")
    with pytest.raises(RpcError, match="store"):
        run(gateway, write(f"{name}-refused"))
    assert gateway.post(f"/api/v1/tasks/{parked['id']}/answer", {"text": "lost"}).failed("unavailable", "store")
    eventually(lambda: not ready(gateway))
    assert gateway.http.get("/healthz").status_code == 200
    assert ledger.counts(name) == {f"{name}-during": 1}

    end()
    eventually(lambda: ready(gateway))
    assert states(list(running))[-1] == "completed"
    assert results(at_rest(gateway, task)) == [f"did {name}-during", f"did {name}-after"]
    assert results(answer(gateway, parked)) == ["yes"]
    assert ledger.counts(name) == {f"{name}-during": 1, f"{name}-after": 1}


def test_a_full_disk_stops_tasks_until_there_is_room(lab, ledger):
    lab.write("sandgate.toml", ledger.config())
    # With the signal ignored, a write beyond the limit fails as one to a full disk does. That goes for the log too.
    process = lab.spawn("sandgate", ["sh", "-c", 'trap "" XFSZ; exec "$0" serve --listen 127.0.0.1:0', sandgate()])
    gateway = lab.ready(process)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit(size):
        return lambda: resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (size, hard))

    outage(gateway, ledger, "disk", limit(0), limit(soft))


def test_a_lost_database_stops_tasks_until_it_is_back(lab, ledger):
    postgres = lab.enter_context(Postgres())
    gateway = lab.serve(f'store = "{postgres.url()}"\n' + ledger.config())
    outage(gateway, ledger, "database", postgres.crash, postgres.start)
    assert postgres.password not in gateway.log


def execute(gateway, statement):
    with contextlib.closing(sqlite3.connect(gateway.directory / "sandgate.db", timeout=30)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize("table", ["steps", "turns"])
def test_a_write_that_the_store_will_never_take_fails_the_task(lab, ledger, table):
    key = f"refused-{table}"
    model = lab.model(use("ledger__write", key=key), say("Written."))
    gateway = lab.serve(model.config() + ledger.config())
    execute(gateway, f"CREATE TRIGGER refusal BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'never'); END")

    task = gateway.a2a.settled(gateway.a2a.start("Write it down.")["id"])
    assert task.state == "failed"
    assert "store" in task.status_text
    assert ledger.count(key) <= 1
    assert ready(gateway)

    execute(gateway, "DROP TRIGGER refusal")
    model.script(say("Hello."))
    assert gateway.a2a.send("Hello").text == "Hello."
    assert crash(lab, gateway).a2a.get(task["id"]).state == "failed"


def test_a_task_whose_end_the_store_refused_ends_once_the_store_takes_it(lab, ledger):
    gateway = lab.serve(ledger.config())
    refusal = "WHEN new.state <> 'working' BEGIN SELECT RAISE(ABORT, 'never'); END"
    execute(gateway, f"CREATE TRIGGER refusal BEFORE UPDATE ON tasks {refusal}")
    task = start(gateway, write("end-refused"))
    eventually(lambda: "could not be stored" in gateway.log)

    execute(gateway, "DROP TRIGGER refusal")
    assert gateway.a2a.settled(task["id"]).state == "completed"
    assert ledger.count("end-refused") == 1


def test_a_write_that_postgres_will_never_take_fails_the_task(lab, ledger, postgres):
    url = postgres.database()
    gateway = lab.serve(f'store = "{url}"\n' + ledger.config())
    postgres.sql("ALTER TABLE steps ADD CONSTRAINT refusal CHECK (false)", url)

    task = gateway.a2a.settled(start(gateway, write("refused-by-postgres"))["id"])
    assert task.state == "failed"
    assert "store" in task.status_text
    assert ledger.count("refused-by-postgres") <= 1


def test_a_locked_store_is_waited_for_beyond_one_attempt(lab, ledger):
    gateway = lab.serve(ledger.config())
    ledger.hold("locked")
    task = start(gateway, write("locked"), write("locked-after"))
    ledger.wait_for("locked")
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        ledger.release("locked")
        gateway.process.wait_for(lambda: "the task waits for it" in gateway.log)
    assert results(at_rest(gateway, task)) == ["did locked", "did locked-after"]
    assert ledger.counts("locked") == {"locked": 1, "locked-after": 1}


def test_two_processes_share_one_sqlite_file(lab, ledger):
    first = lab.serve(ledger.config() + 'tasks.lease = "3s"')
    ledger.hold("shared-slow", "shared-stuck")
    slow = start(first, write("shared-slow"), ask())
    stuck = start(first, write("shared-first"), call("ledger__read", key="shared-stuck"))
    ledger.wait_for("shared-slow", "shared-stuck")

    second = lab.serve()
    lab.cli("call", "probe__kv", '{"op": "set", "key": "by", "value": "the command"}').check_returncode()
    assert first.call("probe__kv", op="get", key="by").data == {"value": "the command"}
    ledger.release("shared-slow")
    assert results(answer(second, at_rest(second, slow))) == ["did shared-slow", "yes"]
    assert ledger.count("shared-stuck") == 1

    first.process.kill()
    assert results(at_rest(second, stuck)) == ["did shared-first", "did shared-stuck"]
    assert ledger.count("shared-first") == 1


def test_a_backup_of_a_running_gateway_resumes_its_tasks(lab, ledger):
    gateway = lab.serve(ledger.config())
    task = run(gateway, write("backed-up"), ask())
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
        database.execute("VACUUM INTO ?", (str(lab.directory / "backup.db"),))
    gateway = crash(lab, gateway, 'store = "sqlite:backup.db"\n' + ledger.config())
    assert results(answer(gateway, task)) == ["did backed-up", "yes"]
    assert ledger.count("backed-up") == 1


def test_a_task_whose_journal_is_full_goes_on_but_cannot_ask(lab, ledger):
    archive = lab.web(lambda _: Response(bytes(13 << 20), headers={"Content-Type": "application/octet-stream"}))
    upstream = f'upstreams.archive = {{ openapi = "{ledger.url}/openapi.json", base_url = "{archive.url}" }}\n'
    gateway = lab.serve(upstream + ledger.config())
    download = call("archive__read", key="all")
    assert run(gateway, download, download, write("unrecorded"), ask()).failed("unavailable", "journal")
    assert ledger.count("unrecorded") == 1


def test_time_spent_waiting_for_the_store_does_not_count_against_a_call(lab, ledger):
    gateway = lab.serve(ledger.config() + 'plugins.probe.limits.time = "3s"')
    ledger.hold("patient")
    task = start(gateway, write("patient"), write("patient-after"))
    ledger.wait_for("patient")
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        ledger.release("patient")
        time.sleep(3.1)
    assert results(at_rest(gateway, task)) == ["did patient", "did patient-after"]
