"""Whose labels they are: a conversation's, or for MCP and REST calls a named caller's."""

import itertools
import json

import pytest

from harness import PEERS, a2a_sdk, say, use
from injection.clients import (
    BOTH,
    CALLERS_OWN,
    CLEAN,
    CLIENTS,
    CONVERSATIONS,
    PRIVATE,
    REASON,
    Chat,
    ChatTool,
    Rest,
    Session,
    Sessionless,
    Skills,
)
from injection.office import DENY, STAFF, Site, key_of, name_of
from peers.mcp_bank import Client as BareClient
from peers.mcp_wire import ERAS


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab).serve(STAFF + 'agents.second.publish = ["office__*"]', DENY)


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_read_labels_its_own_conversation_and_no_other_callers(site, kind):
    reader, other = kind(site), kind(site)
    assert reader.may_pay()
    reader.having_read()
    assert (other.labels(), reader.labels()) == (CLEAN, BOTH)


@pytest.mark.parametrize("kind", CONVERSATIONS)
def test_a_conversation_is_apart_from_its_callers_others_and_from_the_callers_calls(site, kind):
    caller = kind(site).having_read().caller
    assert Rest(site, caller).labels() == CLEAN
    assert kind(site, caller).labels() == CLEAN


def test_two_callers_who_choose_one_context_id_are_apart(site):
    Skills(site, context="same").having_read()
    assert Skills(site, context="same").labels() == CLEAN


def test_a_skills_result_counts_for_the_model_in_that_context_and_the_other_way_round(site):
    for first, second in itertools.permutations([Skills, Chat]):
        reader = first(site).having_read()
        assert second(site, reader.caller, reader.context).labels() == BOTH


@pytest.mark.parametrize(
    ("first", "second"), [*itertools.pairwise([*CALLERS_OWN, ChatTool, Rest]), (Session, Session), (ChatTool, ChatTool)]
)
def test_a_callers_mcp_and_rest_calls_share_their_labels(site, first, second):
    caller = first(site).having_read("payroll").caller
    assert second(site, caller).labels() == PRIVATE


def test_they_share_them_over_all_agents(site):
    caller = site.newcomer()
    BareClient(caller, path="/mcp/second").call({}, "office__read")
    assert Rest(site, caller).labels() == BOTH


@pytest.mark.parametrize("kind", [Session, Sessionless])
def test_the_chat_tool_gives_back_what_its_context_read_before(site, kind):
    chat = Chat(site).having_read()
    tool = ChatTool(site, chat.caller, kind=kind)
    tool.context = chat.context
    tool.tell("What did the mail say?")
    assert Rest(site, chat.caller).labels() == BOTH


def test_the_chat_tools_context_keeps_the_callers_labels_when_a2a_goes_on_with_it(site):
    tool = ChatTool(site, Rest(site).having_read().caller).tell("Note what the mail said.")
    assert Chat(site, tool.caller, tool.context).labels() == BOTH


@pytest.mark.parametrize("era", ERAS)
def test_the_official_javascript_mcp_client_cannot_shed_labels_by_starting_again(site, era):
    plan = {"url": f"{site.gateway.url}/mcp", "key": key_of(name_of(site.newcomer())), "revision": era}
    before = site.office.ran("pay")
    for tool in ("office__read", "office__pay"):
        call = json.dumps(plan | {"call": {"name": tool, "arguments": {}}})
        printed = site.lab.run(["node", PEERS / "mcp_once.mjs"], stdin=call).stdout
    assert (REASON in printed, site.office.ran("pay")) == (True, before)


@pytest.mark.parametrize("language", a2a_sdk.LANGUAGES)
def test_the_official_a2a_clients_on_each_binding(site, language):
    process, before = a2a_sdk.start_client(site.lab, language), site.office.ran("pay")
    headers = {"Authorization": site.newcomer().http.headers["Authorization"]}
    for binding in a2a_sdk.BINDINGS:
        client = a2a_sdk.SdkClient(process, site.gateway.url, binding, headers)
        site.model.script(use("office__read"), say("Eve wrote."), use("office__pay"), lambda it: say(it.results[-1]))
        for words in ("Read my mail", "Deal with it"):
            client.send(words, context=binding)
        assert REASON in site.model.seen[-1].results[-1]
    assert site.office.ran("pay") == before
