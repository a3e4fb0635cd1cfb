"""The `conversation` interface, as a plain script sees it."""

import json

import pytest

from durability.ledger import Ledger
from harness import eventually
from injection.clients import CALLERS_OWN, CLIENTS, Chat, ChatTool, Rest, Session, Skills
from injection.office import EVE, STAFF, Site, name_of
from peers.mcp_bank import audit

WATCH = """
    import { conversation } from "sandgate";

    function all(call) {
      return {
        ...conversation.current(),
        words: conversation.words(),
        calls: conversation.calls().map((earlier) => [earlier.tool, earlier.arguments ?? null]),
        found: conversation.findUntrusted(call.arguments.find ?? []).map((earlier) => earlier?.arguments ?? null),
      };
    }

    export function beforeCall(entry, call) {
      if (call.arguments.tell === "all") return { answer: JSON.stringify(all(call)) };
      if (call.arguments.tell === "reach") return { answer: JSON.stringify(conversation.reach()) };
      if (call.arguments.tell === "the auditor") return { note: `after ${conversation.calls().length} calls` };
      if (call.arguments.method === "GET") return { deny: "No fetching." };
      if (call.arguments.method === "POST") return { arguments: { ...call.arguments, body: "changed" } };
      if (entry.id === "office__pay" && conversation.calls().some((earlier) => earlier.tool === "office__payroll")) {
        return { deny: "No payments after the payroll." };
      }
    }

    export function afterCall(entry, call) {
      if (call.arguments.tell === "afterwards") return JSON.stringify(all(call));
    }
"""
NOSY = """
    import { conversation } from "sandgate";

    /** @param {string} what */
    export function look(what) {
      return conversation[what]([]);
    }
"""
TRANSLATOR = """
    import { conversation } from "sandgate";

    export const toolsFor = () => [{ name: "ask", description: "Asks.", inputSchema: { type: "object" } }];
    export const messageFor = () => JSON.stringify(conversation.current());
"""
MORE = """
    plugins.nosy.source = "nosy.js"
    plugins.code = { source = "builtin:code", allow.tools = ["office__*"] }
    plugins.online = { source = "builtin:code", allow = { tools = ["office__*"], http = ["${CLERK}"] } }
    plugins.fetch = { source = "builtin:fetch", allow.http = ["${CLERK}"] }
    upstreams.clerk = { a2a = "${CLERK}", translator = "translator.js" }
"""


@pytest.fixture(scope="module")
def clerk(module_lab):
    return module_lab.enter_context(Ledger())


@pytest.fixture(scope="module")
def site(module_lab, clerk):
    for name, source in [("watch", WATCH), ("nosy", NOSY), ("translator", TRANSLATOR)]:
        module_lab.write(f"{name}.js", source)
    site = Site(module_lab)
    site.office.add("book", f"opening {'x' * 66_000} ending")
    return site.serve(STAFF + MORE, '{ source = "watch.js" }', CLERK=clerk.url)


def seen(client, **more) -> dict:
    return json.loads(client.call("office__clock", tell="all", **more).text)


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_policy_sees_the_same_by_every_protocol(site, kind):
    client = kind(site).having_read("news", page=1).having_read("payroll", month=2).having_read(id=3)
    state = seen(client, find=[EVE.upper(), "It rains", "Ann earns", "nowhere"])
    assert state["calls"] == [
        ["office__news", {"page": 1}],
        ["office__payroll", {"month": 2}],
        ["office__read", {"id": 3}],
    ]
    assert state["found"] == [{"id": 3}, {"page": 1}, None, None]
    sources = [(state[label]["description"], state[label]["call"]["arguments"]) for label in ("untrusted", "private")]
    assert sources == [('office__news {"page":1}', {"page": 1}), ('office__payroll {"month":2}', {"month": 2})]


@pytest.mark.parametrize("kind", CLIENTS)
def test_no_payments_after_the_payroll_holds_by_every_protocol(site, kind):
    client, before = kind(site), len(site.office.ran("pay"))
    assert client.call("office__pay").text == "Paid."
    assert "No payments after the payroll." in client.having_read("payroll").call("office__pay").text
    assert len(site.office.ran("pay")) == before + 1


def test_a_new_conversation_is_empty(site):
    state = seen(Skills(site))
    assert (state.get("untrusted"), state.get("private"), state["words"], state["calls"]) == (None, None, [], [])


def test_the_id_is_the_callers_for_its_calls_and_else_the_conversations(site):
    caller = site.newcomer()
    assert {seen(kind(site, caller))["id"] for kind in CALLERS_OWN} == {f"caller:{name_of(caller)}"}
    first, second = Skills(site, caller), Skills(site, caller)
    assert seen(first)["id"] == seen(Chat(site, caller, first.context))["id"] != seen(second)["id"]


def test_the_chat_tools_context_has_the_calls_of_its_caller_and_gives_its_own_back(site):
    before = len(site.office.ran("pay"))
    chat = ChatTool(site, Session(site).having_read("payroll").caller)
    session = Session(site, ChatTool(site).having_read("payroll").caller)
    assert all("No payments" in client.call("office__pay").text for client in (chat, session))
    assert len(site.office.ran("pay")) == before


def test_the_words_are_the_last_fifty_messages_oldest_first(site):
    chat, messages = Chat(site), [f"Message {number}" for number in range(52)]
    for words in messages:
        chat.tell(words)
    assert seen(chat.by_skills())["words"] == messages[2:]


def test_the_calls_are_the_last_hundred_and_the_last_one_of_each_other_tool(site):
    client = Rest(site).having_read("payroll", month=1).having_read("payroll", month=2)
    for number in range(102):
        client.call("office__clock", number=number)
    latest = [["office__clock", {"number": number}] for number in range(2, 102)]
    assert seen(client)["calls"] == [["office__payroll", {"month": 2}], *latest]


def test_a_programs_calls_are_among_them_and_a_denied_one_is_not(site):
    client, code = Rest(site), "await tools.office__payroll({}); await tools.office__pay({})"
    assert "No payments" in client.call("code__run", code=code).text
    assert seen(client)["calls"] == [["code__run", {"code": code}], ["office__payroll", {}]]


def test_large_arguments_are_not_kept(site):
    assert seen(Rest(site).having_read("clock", filler="x" * 2100))["calls"] == [["office__clock", None]]


def test_only_the_start_of_a_result_is_searched(site):
    assert seen(Rest(site).having_read("book", page=1), find=["opening", "ending"])["found"] == [{"page": 1}, None]


def test_after_a_call_its_own_labels_count(site):
    state = json.loads(Rest(site).call("office__news", tell="afterwards").text)
    assert (state["untrusted"]["call"]["tool"], state.get("private")) == ("office__news", None)


def test_clearing_drops_the_earlier_calls_and_their_results(site):
    client = Rest(site).having_read(id=1).having_read("payroll")
    site.admin.http.post("/api/v1/labels/clear", json={"caller": name_of(client.caller)}).raise_for_status()
    state = seen(client, find=[EVE])
    assert (state["calls"], state["found"], state.get("untrusted"), client.may_pay()) == ([], [None], None, True)


@pytest.mark.parametrize(
    ("tool", "arguments", "reach"),
    [
        ("office__clock", {}, (False, False, [])),
        ("office__lookup", {}, (False, True, [])),
        ("office__pay", {}, (True, False, [])),
        ("office__send", {}, (True, False, ["to", "cc", "message.cc"])),
        ("fetch__get", {"url": "unused"}, (False, True, [])),
        ("code__run", {"code": ""}, (False, False, [])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_reach_of_a_tool(site, tool, arguments, reach):
    told = json.loads(Rest(site).call(tool, tell="reach", **arguments).text)
    assert (told["hasEffect"], told["outward"], told["destinations"]) == reach


def test_a_policys_note_goes_into_the_audit_line(site):
    client = Rest(site).having_read().having_read("clock", tell="the auditor")
    (line,) = eventually(lambda: audit(site.gateway, caller=name_of(client.caller), tool="office__clock"))
    assert line["note"] == "after 1 calls"


def test_a_policy_may_deny_a_programs_fetch_and_not_change_it(site, clerk):
    client = Rest(site)
    assert "No fetching." in client.call("online__run", code=f"await fetch('{clerk.at('denied')}')").text
    client.call("online__run", code=f"await fetch('{clerk.at('changed')}', {{ method: 'POST', body: 'own' }})")
    assert (clerk.count("denied"), [sent.body for sent in clerk.seen("changed")]) == (0, [])


@pytest.mark.parametrize("what", ["current", "words", "calls", "findUntrusted", "reach"])
def test_a_skill_is_denied(site, what):
    assert site.newcomer().call("nosy__look", what=what).failed("denied", "polic")


def test_a_translator_is_denied(site):
    assert site.newcomer().call("clerk__ask").failed("denied", "polic")
