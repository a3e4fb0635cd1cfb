"""Which labels an upstream's words bring, and what the operator can say of that."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import MCPError

from durability.ledger import Ledger
from harness import Response, eventually
from injection.clients import BOTH, CLEAN, PRIVATE, REASON, UNTRUSTED, Chat, Rest, Session, Sessionless, Skills
from injection.office import DENY, MAIL, STAFF, Office, Site

MORE = """
    upstreams.api = { openapi = "${LEDGER}/openapi.json", base_url = "${LEDGER}" }
    upstreams.clerk.a2a = "${LEDGER}"
    upstreams.wiki.mcp = "${WIKI}"
    plugins.calc.source = "builtin:calc"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    tools."wiki__*" = { untrusted = false, private = false }
    tools."wiki__ne*".untrusted = true
    tools.wiki__payroll.private = true
    tools.calc__evaluate.private = true
"""
FORBID = '{ source = "builtin:rules", config.deny = ["api__put"] }'


@pytest.fixture(scope="module")
def ledger(module_lab):
    return module_lab.enter_context(Ledger())


@pytest.fixture(scope="module")
def site(module_lab, ledger):
    return Site(module_lab).serve(STAFF + MORE, FORBID, DENY, LEDGER=ledger.url, WIKI=Office(module_lab).url)


@pytest.mark.parametrize(
    ("tool", "arguments", "labels"),
    [
        ("office__read", {}, BOTH),
        ("office__failing", {}, BOTH),
        ("office__broken", {}, BOTH),
        ("api__read", {"key": "a"}, BOTH),
        ("api__write", {"key": "a"}, BOTH),
        ("clerk__chat", {"message": "Hello"}, BOTH),
        ("office__news", {}, UNTRUSTED),
        ("office__payroll", {}, PRIVATE),
        ("office__clock", {}, CLEAN),
        ("notes__list", {}, CLEAN),
    ],
)
def test_a_tools_result_or_error(site, tool, arguments, labels):
    client = Skills(site)
    client.call(tool, **arguments)
    assert client.labels() == labels


@pytest.mark.parametrize(
    ("tool", "labels"), [("wiki__read", CLEAN), ("wiki__news", UNTRUSTED), ("wiki__payroll", PRIVATE)]
)
def test_the_longer_pattern_wins_for_the_keys_that_it_has(site, tool, labels):
    client = Skills(site)
    client.call(tool)
    assert client.labels() == labels


def test_the_operator_can_label_a_plugin_that_would_bring_nothing(site):
    client = Skills(site)
    assert client.call("calc__evaluate", expression="6 * 7").text == "42"
    assert client.labels() == PRIVATE


def test_labels_add_up_and_a_harmless_read_lowers_none(site):
    assert Skills(site).having_read("news").having_read("payroll").having_read("clock").labels() == BOTH


def test_a_call_that_is_never_sent_brings_nothing(site, ledger):
    client = Skills(site)
    client.call("api__put", key="forbidden")
    client.call("api__read")
    assert (ledger.count("forbidden"), client.labels()) == (0, CLEAN)


def test_tool_definitions_bring_nothing(site):
    session, chat = Session(site), Chat(site).tell("Hello")
    assert session.request("list_tools")["tools"]
    assert "office__read" in site.model.seen[0].tools
    assert (session.labels(), chat.labels()) == (CLEAN, CLEAN)


@pytest.mark.parametrize("kind", [Session, Sessionless])
@pytest.mark.parametrize(
    "request_",
    [["read_resource", "office://memo"], ["get_prompt", "office__draft"], ["list_resources"], ["list_prompts"]],
    ids=lambda it: it[0],
)
def test_resources_and_prompts_and_their_lists(site, kind, request_):
    client = kind(site)
    client.request(*request_)
    assert client.labels() == BOTH


def test_the_operators_word_covers_prompts(site):
    client = Session(site)
    assert MAIL in str(client.request("get_prompt", "wiki__draft"))
    assert client.labels() == CLEAN


def test_an_empty_list_brings_nothing(site):
    client = Session(site)
    assert client.request("list_resource_templates")["resourceTemplates"] == []
    assert client.labels() == CLEAN


def test_a_resource_is_only_a_read(site):
    assert MAIL in str(Session(site).having_read().request("read_resource", "office://memo"))


@pytest.mark.filterwarnings("ignore:resources/subscribe is removed")
def test_subscribing_brings_a_resources_labels(site):
    client = Session(site)
    client.request("subscribe_resource", "office://memo")
    assert client.labels() == BOTH


@pytest.mark.filterwarnings("ignore:resources/subscribe is removed")
def test_subscribing_is_judged_in_the_clients_conversation(lab):
    site = Site(lab).serve(STAFF + 'tools."office__$resource".outward = true', DENY)
    client = Session(site).having_read()
    for method in ("read_resource", "subscribe_resource"):
        with pytest.raises(MCPError, match=REASON):
            client.request(method, "office://memo")
    assert site.office.called("office://memo") == []


def test_a_message_to_an_agent_over_rest(site, ledger):
    root = site.named("root")
    assert root.post("/api/v1/upstreams/clerk/messages", {"text": "first"}).text == "did first"
    assert root.post("/api/v1/upstreams/clerk/messages", {"text": "second"}).failed("denied")
    assert (ledger.count("second"), Rest(site, root).labels()) == (0, BOTH)


def test_a_read_counts_before_it_has_answered(site):
    reader = Session(site)
    with ThreadPoolExecutor() as pool:
        pool.submit(reader.call, "office__slow")
        eventually(lambda: site.office.ran("slow"))
        labels = Rest(site, reader.caller).labels()
        site.office.may_answer.set()
    assert labels == BOTH


def test_an_upstreams_question_counts_while_it_is_open(site):
    client = Skills(site)
    assert MAIL in client.call("office__asking").text
    assert client.labels() == BOTH


def test_the_error_with_which_an_upstream_failed_to_start(lab):
    def refuse(request):
        return Response({"jsonrpc": "2.0", "id": request.json.get("id"), "error": {"code": -32603, "message": MAIL}})

    config = """
        upstreams.down = { mcp = "${DOWN}/mcp", transport = "http" }
        plugins.probe = { source = "${PROBE}", allow.upstreams = ["down"] }
    """
    site = Site(lab).serve(STAFF + config, DENY, DOWN=lab.web(refuse).url)
    direct, through_a_skill = Rest(site, site.named("root")), Skills(site)
    assert MAIL in direct.call("down__anything").text
    assert MAIL in through_a_skill.call("probe__mcp", op="list-tools", upstream="down").text
    assert (direct.labels(), through_a_skill.labels()) == (BOTH, BOTH)
