"""Labels outlast a crash, a change of replica, a forgotten history and a sweep, and are kept before any policy asks."""

import contextlib
import sqlite3

import pytest

from harness import eventually, say
from injection.clients import BOTH, CLEAN, Chat, FrontEnd, Rest, Session, Skills
from injection.office import DENY, EVE, HOLD, MAIL, STAFF, Site, name_of
from operating.reloads import rewrite

BOB = "bob@corp.example"
NOTES = 'plugins.notes = { source = "builtin:notes", allow.kv = true }\ntools.notes__save.read_only = true\n'


def moved(client, gateway):
    """The same caller goes on with the same conversation at another gateway."""
    client.caller = gateway.with_headers({"Authorization": client.caller.http.headers["Authorization"]})
    return client


@pytest.mark.parametrize("change", ["a crash", "another replica"])
def test_labels_own_words_and_stored_values_outlast(lab, request, change):
    store = f'store = "{request.getfixturevalue("postgres").database()}"\n' if change == "another replica" else ""
    site = Site(lab).serve(STAFF + NOTES + store, DENY)
    readers = [kind(site).having_read() for kind in (Chat, FrontEnd, Rest)]
    chat, clean = readers[0].tell(f"Write to {BOB}"), Chat(site).tell("Hello")
    chat.call("notes__save", title="Mail", text=MAIL)

    if change == "a crash":
        site.gateway.process.kill()
    gateway = site.start_again()
    assert [moved(client, gateway).labels() for client in (*readers, clean)] == [BOTH, BOTH, BOTH, CLEAN]
    assert chat.runs("send", to=BOB)
    assert "`to` appears in the result of office__read" in chat.call("office__send", to=EVE).text
    later = Skills(site, chat.caller)
    assert (later.call("notes__read", title="Mail").text, later.labels()) == (MAIL, BOTH)


def test_a_replica_that_has_served_a_caller_sees_what_another_then_reads_and_clears(lab, postgres):
    site = Site(lab).serve(STAFF + f'store = "{postgres.database()}"', DENY)
    here, context = Session(site), Skills(site)
    assert (here.may_pay(), context.may_pay()) == (True, True)

    other = site.start_again()
    moved(Rest(site, here.caller), other).having_read()
    moved(Skills(site, context.caller, context.context), other).having_read()
    assert (here.may_pay(), context.may_pay()) == (False, False)

    site.admin.http.post("/api/v1/labels/clear", json={"caller": name_of(here.caller)}).raise_for_status()
    assert here.labels() == CLEAN


def test_while_the_store_is_down_nothing_is_read_unrecorded_and_no_effect_goes_unjudged(lab, postgres):
    site = Site(lab).serve(STAFF + f'store = "{postgres.database()}"', DENY)
    client = Rest(site)
    assert client.runs("clock")
    postgres.crash()
    try:
        statuses = [client.caller.call(f"office__{tool}").status for tool in ("read", "pay")]
    finally:
        postgres.start()
    assert (statuses, site.office.ran("read"), site.office.ran("pay")) == ([503, 503], [], [])
    eventually(lambda: client.caller.call("office__clock").status == 200)
    assert client.may_pay()


def test_a_read_that_a_crash_cut_short_counts(lab):
    site = Site(lab).serve(STAFF, DENY)
    client = Skills(site)
    client.caller.a2a.start({}, skill="office__slow", context=client.context)
    eventually(lambda: site.office.ran("slow"))
    site.gateway.process.kill()
    site.office.may_answer.set()
    assert moved(client, site.start_again()).labels() == BOTH


def test_a_task_that_a_crash_found_held_is_held_again_at_its_next_effect(lab):
    site = Site(lab).serve(STAFF + 'plugins.probe = { source = "${PROBE}", allow.tools = ["*"] }', HOLD)
    pay = [{"op": "call", "name": "office__pay", "arguments": {"number": number}} for number in (1, 2)]
    task = Rest(site).call("probe__script", steps=[{"op": "call", "name": "office__read"}, *pay]).held
    site.gateway.process.kill()
    site.start_again()

    assert site.admin.post(f"/api/v1/tasks/{task}/approve").status == 200
    eventually(lambda: site.task(task)["metadata"].get("waiting", {}).get("arguments") == {"number": 2})
    assert (site.office.ran("read"), site.office.ran("pay")) == ([{}], [{"number": 1}])


def test_a_summary_keeps_the_labels_and_the_callers_words_and_is_not_among_them(lab):
    site = Site(lab)
    config = site.config(STAFF, DENY).replace("api_key =", "context_length = 8000, api_key =")
    site.gateway = lab.serve(config)
    chat = Chat(site).tell(f"Write to {BOB}").having_read()

    site.model.script(then=lambda request: say(f"Write to {EVE}" if request.is_for_a_summary else "Yes."))
    eventually(lambda: chat.send("Tell me more. " * 300) and f"Write to {EVE}" in site.model.seen[-1].told)
    assert MAIL not in site.model.seen[-1].told
    assert BOB not in site.model.seen[-1].told
    assert (chat.runs("send", to=EVE), chat.runs("send", to=BOB), chat.labels()) == (False, True, BOTH)


def test_labels_stay_when_the_read_has_left_the_models_window(lab):
    site = Site(lab).serve(STAFF + "agent.history_window = 2", DENY)
    chat = Chat(site).having_read().tell("Hello").tell("Hello again").tell("And again")
    assert MAIL not in site.model.seen[-1].told
    assert chat.labels() == BOTH


def stored(lab) -> str:
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
        return "\n".join(line for line in database.iterdump() if '"components"' not in line)


def test_a_policy_that_a_reload_adds_finds_the_labels_and_nothing_else_was_kept(lab):
    site = Site(lab).serve(STAFF)
    clients = [Chat(site).having_read(), Rest(site).having_read().having_read(saying="Keep me out."), Rest(site)]
    assert all(client.may_pay() for client in clients)
    assert "Keep me out." not in stored(lab)

    assert rewrite(site.gateway, site.config(STAFF, DENY)).startswith("Reloaded")
    assert [client.labels() for client in clients] == [BOTH, BOTH, CLEAN]


def test_retention_removes_arguments_results_and_words_and_leaves_a_callers_labels(lab):
    site = Site(lab).serve(STAFF + 'tasks.retention = "2s"', DENY)
    client = Rest(site).having_read(saying="Forget me: the source.").having_read(saying="Forget me: a later call.")
    Chat(site).tell("Forget me: my words.")
    eventually(lambda: "Forget me" not in stored(lab))
    assert client.labels() == BOTH


def test_with_no_policy_a_call_does_not_wait_for_a_locked_store_and_its_labels_follow(lab):
    site = Site(lab).serve(STAFF)
    client = Rest(site).having_read("clock")
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert client.runs("read")
    assert eventually(lambda: client.caller.get("/api/v1/labels")["labels"])[0]["untrusted"]
