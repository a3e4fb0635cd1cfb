"""Listing and clearing a caller's labels, by route and by command, and who may."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness import eventually, free_port
from injection.clients import BOTH, CLEAN, Chat, Rest, Session
from injection.office import DENY, HASTY, HOLD, STAFF, Site, caller, key_of, name_of
from peers.mcp_bank import audit

PROBE = 'plugins.probe = { source = "${PROBE}", allow.tools = ["office__*"] }\n'


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab).serve(STAFF + HASTY + PROBE + "allow_anonymous = true", HOLD)


def clear(by, name) -> int:
    return by.http.post("/api/v1/labels/clear", json={"caller": name}).status_code


def listed(by) -> dict[str, dict]:
    return {row["caller"]: row for row in by.get("/api/v1/labels")["labels"]}


def command(site, key, *words):
    return site.lab.cli("labels", "--server", site.gateway.url, "--key", key_of(key), *words)


def test_the_list_has_the_source_that_first_brought_each_label(site):
    client = Rest(site).having_read("news", page=1)
    name = name_of(client.caller)
    row = listed(site.admin)[name]
    assert (row["untrusted"]["description"], row["private"]) == ('office__news {"page":1}', None)
    assert datetime.fromisoformat(row["untrusted"]["at"]).tzinfo

    client.having_read(id=7).having_read("payroll")
    later = listed(site.admin)[name]
    assert (later["untrusted"], later["private"]["description"]) == (row["untrusted"], 'office__read {"id":7}')


def test_a_caller_sees_only_its_own_and_a_stranger_nothing(site):
    ann, bob, clean = Rest(site).having_read().caller, Rest(site).having_read().caller, site.newcomer()
    assert (list(listed(ann)), listed(clean), listed(site.named("boss"))) == ([name_of(ann)], {}, {})
    assert {name_of(ann), name_of(bob)} <= listed(site.admin).keys()
    assert site.gateway.http.get("/api/v1/labels").status_code in (401, 403)


def test_an_admin_clears_one_caller_for_sessions_that_are_open_too(site):
    session, other = Session(site).having_read(), Rest(site).having_read()
    name = name_of(session.caller)
    assert clear(site.admin, name) == 204
    assert name not in listed(site.admin)
    assert (session.labels(), other.labels()) == (CLEAN, BOTH)
    (line,) = eventually(lambda: audit(site.gateway, message="clear", caller=name))
    assert "root" in line.values()


def test_clearing_a_caller_leaves_its_conversations(site):
    chat = Chat(site).having_read()
    assert clear(site.admin, name_of(chat.caller)) == 204
    assert chat.labels() == BOTH


def test_nobody_else_may_clear(site):
    client, boss = Rest(site).having_read(), Rest(site, site.named("boss")).having_read()
    name = name_of(client.caller)
    assert [clear(by, name) for by in (client.caller, site.newcomer(), boss.caller)] == [403] * 3
    assert clear(site.gateway, name) in (401, 403)
    assert clear(boss.caller, "boss") == 403
    assert (client.labels(), boss.labels()) == (BOTH, BOTH)
    assert clear(site.admin, "boss") == 204


def test_an_admin_may_not_clear_their_own(site):
    root = Rest(site, site.admin).having_read()
    assert (clear(root.caller, "root"), root.labels()) == (403, BOTH)


def test_with_allow_self_whoever_decides_every_call_may_clear_their_own_and_no_others(lab):
    site = Site(lab).serve(STAFF + caller("clerk", 'approve = ["office__send"]') + "approvals.allow_self = true", DENY)
    clients = {name: Rest(site, site.named(name)).having_read() for name in ("root", "boss", "clerk", "user0")}
    assert clear(site.named("boss"), "user0") == 403
    outcomes = {name: (clear(client.caller, name), client.may_pay()) for name, client in clients.items()}
    assert outcomes == {"root": (204, True), "boss": (204, True), "clerk": (403, False), "user0": (403, False)}


@pytest.mark.parametrize(
    "body", [{}, {"caller": "user0", "memory": "mind"}, {"caler": "user0"}, {"caller": 7}], ids=str
)
def test_a_request_must_name_one_caller_or_one_memory(site, body):
    assert site.admin.post("/api/v1/labels/clear", body).failed("invalid")


def test_a_held_call_stays_held_and_brings_its_labels_back(site):
    client = Rest(site).having_read()
    task = client.call("office__pay", reference="parked").held
    assert clear(site.admin, name_of(client.caller)) == 204
    assert client.may_pay()
    assert {"reference": "parked"} not in site.office.ran("pay")

    assert site.settle(task).text == "Paid."
    assert client.labels() == BOTH


def test_work_that_is_under_way_keeps_its_labels_and_brings_them_back(site):
    client = Rest(site)
    steps = [{"op": "call", "name": "office__slow"}, {"op": "call", "name": "office__pay", "arguments": {"late": True}}]
    with ThreadPoolExecutor() as pool:
        working = pool.submit(client.call, "probe__script", steps=steps)
        eventually(lambda: site.office.ran("slow"))
        cleared = clear(site.admin, name_of(client.caller))
        site.office.may_answer.set()
    assert (cleared, bool(working.result().held)) == (204, True)
    assert {"late": True} not in site.office.ran("pay")
    assert client.labels() == BOTH


def test_the_commands_take_a_server_and_a_key(site):
    client = Rest(site).having_read(id=7)
    name = name_of(client.caller)
    printed = command(site, name, "list").stdout
    assert all(words in printed for words in (name, "untrusted", "private", 'office__read {"id":7}'))
    assert json.loads(command(site, name, "list", "--json").stdout) == client.caller.get("/api/v1/labels")

    refused = command(site, name, "clear", name)
    assert (refused.returncode, client.may_pay()) == (1, False)
    assert command(site, "root", "clear", name).returncode == 0
    assert client.labels() == CLEAN


def test_with_no_callers_only_the_operators_key_clears_and_the_command_has_it(lab):
    address = f"127.0.0.1:{free_port()}"
    site = Site(lab).serve(f'listen = "{address}"', DENY, listen=address)
    client = Session(site, site.gateway).having_read()
    assert (clear(site.gateway, "local"), client.may_pay()) == (403, False)
    assert site.gateway.http.get("/api/v1/labels").status_code == 403
    assert "office__read" in lab.cli("labels", "list").stdout

    assert lab.cli("labels", "clear").returncode == 0
    assert "office__read" not in lab.cli("labels", "list").stdout
    assert client.labels() == CLEAN
