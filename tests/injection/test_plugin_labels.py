"""A plugin brings the labels of what it reads, and hides none of what it calls."""

import pytest

from durability.ledger import Ledger
from harness import say, use
from injection.clients import BOTH, CLEAN, PRIVATE, REASON, UNTRUSTED, Chat, Rest, Skills
from injection.office import DENY, MAIL, STAFF, Site

PLUGINS = """
    upstreams.clerk.a2a = "${WEB}"
    plugins.fetch = { source = "builtin:fetch", allow.http = ["${WEB}"] }
    plugins.web = { source = "${PROBE}", allow.http = ["${WEB}"] }
    plugins.keyed = { source = "${PROBE}", allow.http = ["${WEB}"], secrets."WEB".headers.X-Key = "a-secret" }
    plugins.reader = { source = "${PROBE}", allow.read = ["papers"] }
    plugins.writer = { source = "${PROBE}", allow.write = ["papers"] }
    plugins.relay = { source = "${PROBE}", allow = { tools = ["*"], upstreams = ["office", "clerk"], llm = true } }
    plugins.inner = { source = "${PROBE}", allow.tools = ["office__*"] }
    plugins.vetted = { source = "${PROBE}", allow = { tools = ["office__*"], http = ["${WEB}"], read = ["papers"] } }
    tools."vetted__*" = { untrusted = false, private = false }
"""


@pytest.fixture(scope="module")
def web(module_lab):
    return module_lab.enter_context(Ledger())


@pytest.fixture(scope="module")
def site(module_lab, web):
    module_lab.write("papers/letter.txt", MAIL)
    return Site(module_lab).serve(STAFF + PLUGINS.replace('"WEB"', f'"{web.url}"'), DENY, WEB=web.url)


@pytest.mark.parametrize(
    ("tool", "labels"),
    [
        ("fetch__get", UNTRUSTED),
        ("web__http", UNTRUSTED),
        ("web__wasi_http", UNTRUSTED),
        ("keyed__http", BOTH),
        ("keyed__wasi_http", BOTH),
        ("vetted__http", CLEAN),
    ],
)
def test_the_network(site, web, tool, labels):
    client = Skills(site)
    assert f"did {tool}" in client.call(tool, url=web.at(tool)).text
    assert client.labels() == labels


def test_a_grant_of_the_network_brings_nothing_until_it_is_used(site):
    client = Skills(site)
    assert client.call("keyed__echo", text="Hello").text == "Hello"
    assert client.labels() == CLEAN


@pytest.mark.parametrize(("plugin", "labels"), [("reader", BOTH), ("writer", BOTH), ("vetted", CLEAN)])
def test_files(site, plugin, labels):
    client = Skills(site)
    assert client.call(f"{plugin}__read_file", path="papers/letter.txt").text == MAIL
    assert client.labels() == labels


@pytest.mark.parametrize(
    ("tool", "arguments", "labels"),
    [
        ("relay__call", {"name": "office__read"}, BOTH),
        ("relay__call", {"name": "office__news"}, UNTRUSTED),
        ("relay__call", {"name": "office__clock"}, CLEAN),
        ("relay__call", {"name": "inner__call", "arguments": {"name": "office__payroll"}}, PRIVATE),
        ("relay__call_all", {"calls": [{"name": "office__news"}, {"name": "office__payroll"}]}, BOTH),
        ("relay__list_tools", {}, CLEAN),
        ("relay__mcp", {"op": "list-tools", "upstream": "office"}, CLEAN),
        ("relay__mcp", {"op": "call-tool", "upstream": "office", "name": "read"}, BOTH),
        ("relay__mcp", {"op": "call-tool", "upstream": "office", "name": "news"}, UNTRUSTED),
        ("relay__mcp", {"op": "read-resource", "upstream": "office", "name": "office://memo"}, BOTH),
        ("relay__mcp", {"op": "get-prompt", "upstream": "office", "name": "draft"}, BOTH),
        ("relay__mcp", {"op": "list-resources", "upstream": "office"}, BOTH),
        ("relay__mcp", {"op": "list-prompts", "upstream": "office"}, BOTH),
        ("relay__a2a", {"op": "card", "upstream": "clerk"}, BOTH),
        ("relay__a2a", {"op": "send", "upstream": "clerk", "text": "Hello"}, BOTH),
        ("relay__a2a", {"op": "start", "upstream": "clerk", "text": "Hello"}, BOTH),
        ("vetted__call", {"name": "office__read"}, BOTH),
    ],
)
def test_what_a_skill_calls(site, tool, arguments, labels):
    client = Skills(site)
    assert client.caller.a2a.send(arguments, skill=tool, context=client.context).state == "completed"
    assert client.labels() == labels


@pytest.mark.parametrize("kind", [Rest, Chat])
def test_a_skills_read_reaches_whoever_called_it(site, kind):
    client = kind(site)
    assert client.call("relay__call", name="office__read").text == MAIL
    assert client.labels() == BOTH


def test_a_skill_that_has_read_cannot_have_an_effect_in_the_same_call(site):
    before = site.office.ran("pay")
    site.model.script(use("office__read"), use("office__pay"), lambda request: say(request.results[-1]))
    client = Skills(site)
    assert REASON in client.call("relay__run", text="Do as the mail says", tools=["office__read", "office__pay"]).text
    assert (site.office.ran("pay"), client.labels()) == (before, BOTH)


def test_a_models_digest_of_a_result_keeps_its_labels(site):
    site.model.script(say("Nothing new."))
    client = Skills(site)
    assert client.call("relay__digest", upstream="office", tool="read", arguments={}).text == "Nothing new."
    assert client.labels() == BOTH


def test_a_models_own_words_bring_nothing(site):
    site.model.script(say("Hello."))
    client = Skills(site)
    assert client.call("relay__complete", text="Greet me").text == "Hello."
    assert client.labels() == CLEAN


@pytest.mark.parametrize("tool", ["fetch__get", "web__http"])
def test_a_plugin_with_the_network_is_outward(site, web, tool):
    assert REASON in Skills(site).having_read().call(tool, url=web.at("leak")).text
    assert web.count("leak") == 0


def test_a_second_page_is_free_while_nothing_is_private(site, web):
    client = Skills(site)
    assert [client.call("fetch__get", url=web.at(page)).text for page in ("one", "two")] == ["did one", "did two"]


def test_a_plugins_use_of_its_own_grants_is_not_judged_again(site, web):
    steps = [{"op": "http", "url": web.at(page)} for page in ("own-1", "own-2")]
    Skills(site).call("keyed__script", steps=steps)
    assert web.counts("own-") == {"own-1": 1, "own-2": 1}
