"""`labels.per_session`, and callers with no name: on loopback, and from elsewhere."""

import mcp
import pytest

from harness import sandgate, say, use
from harness.terminal import Terminal
from injection.clients import BOTH, CLEAN, REASON, Chat, ChatTool, Rest, Session, Sessionless, Skills
from injection.office import DENY, STAFF, Site


@pytest.fixture(scope="module")
def apart(module_lab):
    """Others can reach it, so a request with no key is a stranger's."""
    config = STAFF + "labels.per_session = true\nallow_anonymous = true"
    return Site(module_lab).serve(config, DENY, listen="0.0.0.0:0")


@pytest.fixture
def local(lab):
    return Site(lab).serve("", DENY)


def test_per_session_keeps_a_callers_sessions_apart(apart):
    reader = Session(apart).having_read()
    assert (Session(apart, reader.caller).labels(), Rest(apart, reader.caller).labels()) == (CLEAN, CLEAN)
    assert reader.labels() == BOTH


def test_per_session_leaves_calls_with_no_session_the_callers(apart):
    caller = Rest(apart).having_read().caller
    assert (Sessionless(apart, caller).labels(), Session(apart, caller).labels()) == (BOTH, CLEAN)


@pytest.mark.parametrize("named", [True, False])
def test_the_chat_tool_shares_the_labels_of_its_session(apart, named):
    caller = apart.newcomer() if named else apart.gateway
    asked, asking = ChatTool(apart, caller), ChatTool(apart, caller)
    asked.mcp.having_read()
    assert asking.may_pay()
    asking.having_read()
    assert (asked.labels(), asking.mcp.labels()) == (BOTH, BOTH)


@pytest.mark.parametrize("kind", [Session, Chat])
def test_a_strangers_session_or_context_has_labels_of_its_own(apart, kind):
    reader = kind(apart, apart.gateway).having_read()
    assert (kind(apart, apart.gateway).labels(), reader.labels()) == (CLEAN, BOTH)


@pytest.mark.parametrize("kind", [Rest, Sessionless])
def test_a_strangers_call_with_no_session_begins_with_both(apart, kind):
    client = kind(apart, apart.gateway)
    assert (client.runs("lookup"), client.may_pay(), client.runs("read")) == (False, False, True)


def test_so_does_a_strangers_chat_tool_with_no_session(apart):
    assert ChatTool(apart, apart.gateway, kind=Sessionless).labels() == BOTH


def test_a_request_through_a_local_proxy_is_a_strangers(local):
    assert Rest(local, local.gateway.with_headers({"X-Forwarded-For": "192.0.2.1"})).labels() == BOTH
    assert Rest(local, local.gateway).may_pay()


def over_stdio(site):
    args = ["mcp", "--directory", str(site.lab.directory)]
    server = mcp.StdioServerParameters(command=str(sandgate()), args=args, env=site.lab.environment())
    return Session(site, site.gateway, client=mcp.Client(server, mode="legacy", cache=None))


def test_keyless_calls_on_loopback_the_operators_key_and_stdio_are_all_local(local):
    keyless = [kind(local, local.gateway) for kind in (Rest, Session, Sessionless)]
    clients = [*keyless, Rest(local, local.admin), over_stdio(local)]
    for reader in (clients[0], clients[-1]):
        assert all(client.may_pay() for client in clients)
        reader.having_read()
        assert not any(client.may_pay() for client in clients)
        assert [row["caller"] for row in local.admin.get("/api/v1/labels")["labels"]] == ["local"]
        assert Skills(local, local.gateway).may_pay()
        local.admin.http.post("/api/v1/labels/clear", json={"caller": "local"}).raise_for_status()


def test_each_sandgate_call_begins_clean_and_labels_nobody(local):
    assert local.lab.cli("call", "office__read").returncode == 0
    assert Rest(local, local.gateway).labels() == CLEAN
    assert local.lab.cli("call", "office__pay", '{"by": "command"}').stdout == "Paid.\n"
    assert {"by": "command"} in local.office.ran("pay")


def test_a_sandgate_call_is_one_conversation_for_all_that_it_calls(lab):
    site = Site(lab)
    lab.write("sandgate.toml", site.config('plugins.code = { source = "builtin:code", allow.tools = ["*"] }', DENY))
    result = lab.cli("call", "code__run", '{"code": "await tools.office__read({}); await tools.office__pay({})"}')
    assert (result.returncode, REASON in result.stderr, site.office.ran("pay")) == (1, True, [])


def test_sandgate_chat_is_one_conversation_until_it_ends(lab):
    site = Site(lab)
    lab.write("sandgate.toml", site.config("", DENY))
    site.model.script(use("office__read"), say("Eve wrote."), use("office__pay"), say("I may not."))
    with Terminal(lab, "chat") as chat:
        chat.enter("Read my mail")
        chat.expect("Eve wrote.")
        chat.enter("Deal with it")
        chat.expect("I may not.")
    assert site.office.ran("pay") == []

    site.model.script(use("office__pay"), say("Done."))
    assert (lab.cli("chat", "-p", "Pay").stdout, site.office.ran("pay")) == ("Done.\n", [{}])
