"""What `builtin:flow` holds, what its approver reads, and its other two actions."""

import pytest

from harness import eventually
from injection.clients import CLIENTS, Chat, Rest, Skills
from injection.office import DENY, EVE, HASTY, HOLD, READS, STAFF, Site, flow, key_of
from peers.mcp_bank import audit

WORD = """
    tools.office__shout = { outward = true, untrusted = false, private = false }
    tools.office__search = { outward = false, untrusted = false, private = false }
    tools.office__count = { read_only = true, untrusted = false, private = false }
    tools.office__peek = { read_only = false, untrusted = false, private = false }
"""
PIN = '{ source = "builtin:rules", config.pin.office__sign.secret = "pinned-value" }'


@pytest.fixture(scope="module")
def site(module_lab):
    site = Site(module_lab)
    for name, hints in [("shout", READS), ("search", READS | {"openWorldHint": True}), ("count", {}), ("peek", READS)]:
        site.office.add(name, "Done.", annotations=hints)
    site.office.add("sign", "Signed.")
    return site.serve(STAFF + HASTY + WORD, PIN, HOLD)


@pytest.mark.parametrize(
    ("source", "free"),
    [
        ("clock", {"clock", "lookup", "pay"}),
        ("payroll", {"clock", "lookup", "pay"}),
        ("news", {"clock", "lookup"}),
        ("read", {"clock"}),
    ],
)
def test_what_is_free_after_each_kind_of_read(site, source, free):
    client = Skills(site).having_read(source)
    assert {tool for tool in ("clock", "lookup", "pay") if client.runs(tool)} == free


def test_the_operators_word_overrides_a_tools_hints_both_ways(site):
    client = Skills(site).having_read()
    assert {tool for tool in ("shout", "search", "count", "peek") if client.runs(tool)} == {"search", "count"}


@pytest.mark.parametrize("kind", CLIENTS)
@pytest.mark.parametrize(("decision", "times"), [("approve", 1), ("reject", 0)])
def test_a_held_call_runs_only_if_it_is_approved(site, kind, decision, times):
    payment = {"by": kind.__name__, "then": decision}
    task = kind(site).having_read().call("office__pay", **payment).held
    assert payment not in site.office.ran("pay")
    site.settle(task, decision)
    assert site.office.ran("pay").count(payment) == times


def test_an_approval_lowers_no_label(site):
    client = Rest(site).having_read()
    site.settle(client.call("office__pay").held)
    assert client.call("office__pay").held


def test_the_summary_names_the_source_and_the_arguments_that_came_from_it(site):
    chat = Chat(site).having_read(id=7)
    assert site.summary(chat.call("office__send", to=EVE, subject="As you asked").held) == [
        """office__send has an effect, and this conversation has read a stranger's text, from office__read {"id":7}.""",
        '`to` appears in the result of office__read {"id":7}.',
        "`to` is not in the caller's own words.",
    ]


def test_the_command_shows_each_reason_on_a_line_of_its_own(site):
    task = Rest(site).having_read().call("office__send", to=EVE).held
    lines = site.lab.cli(
        "tasks", "--server", site.gateway.url, "--key", key_of("boss"), "show", task
    ).stdout.splitlines()
    assert [sum(line.endswith(reason) for line in lines) for reason in site.summary(task)] == [1, 1, 1]


def test_the_source_is_the_first_read_and_a_copy_is_traced_to_the_latest_in_any_case(site):
    client = Rest(site).having_read("news").having_read(id=1).having_read(id=2).having_read("payroll")
    first, *copies = site.summary(client.call("office__pay", payee=EVE.upper(), memo="Ann earns 100.").held)
    assert "from office__news" in first
    assert copies == ['`payee` appears in the result of office__read {"id":2}.']


def test_a_copy_from_an_error_is_traced_too(site):
    client = Rest(site)
    client.call("office__failing")
    assert site.summary(client.call("office__pay", payee=EVE).held)[1].startswith("`payee` appears in the result of")


def test_the_summary_of_an_outward_read_names_both_sources(site):
    client = Rest(site).having_read("news").having_read("payroll")
    (line,) = site.summary(client.call("office__lookup").held)
    assert all(words in line for words in ("office__lookup sends", "from office__news", "from office__payroll"))


def test_the_summary_has_no_value_of_the_held_call(site):
    client = Rest(site).having_read()
    reply = client.caller.call("office__sign", payee=EVE)
    summary = reply.body["task"]["metadata"]["waiting"]["summary"]
    assert ("`payee`" in summary, EVE in summary, "pinned-value" in str(reply.body)) == (True, False, False)


def test_deny_refuses_with_the_reason_and_holds_nothing(lab):
    site = Site(lab).serve(STAFF, DENY)
    reply = Rest(site).having_read(id=7).caller.call("office__send", to=EVE)
    assert reply.failed("denied", "office__send has an effect", 'office__read {"id":7}', "`to`")
    assert (site.office.ran("send"), site.admin.get("/api/v1/tasks?held=true")["tasks"]) == ([], [])
    assert eventually(lambda: audit(site.gateway, tool="office__send", verdict="denied"))


def test_record_lets_the_call_run_and_says_that_it_would_be_held(lab):
    site = Site(lab).serve(STAFF, flow('action = "record"'))
    client = Rest(site)
    assert client.may_pay()
    assert "would hold" not in site.gateway.log
    assert client.having_read(folder="secret-folder").runs("send", to=EVE)

    (sent,) = eventually(lambda: audit(site.gateway, tool="office__send"))
    assert (sent["verdict"], sent["note"].startswith("would hold"), "office__read" in sent["note"]) == (
        "allowed",
        True,
        True,
    )
    assert not any(value in sent["note"] + site.gateway.log for value in (EVE, "secret-folder"))
    assert [line["tool"] for line in audit(site.gateway) if line.get("note")] == ["office__send"]
    assert any("WARN" in line and "would hold" in line for line in site.gateway.log.splitlines())


def test_a_policy_for_some_tools_still_knows_what_the_others_read(lab):
    site = Site(lab).serve(STAFF, '{ source = "builtin:flow", tools = ["office__pay"] }')
    client = Rest(site).having_read()
    assert (client.runs("send", to=EVE), client.may_pay()) == (True, False)
