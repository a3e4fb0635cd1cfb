"""`builtin:code` hides no label and no effect: a program is free, and each of its calls is judged."""

import pytest

from durability.ledger import Ledger
from injection.clients import BOTH, CLEAN, UNTRUSTED, Chat, Rest, Session, Skills
from injection.office import EVE, HASTY, HOLD, MAIL, STAFF, Site

PROGRAMS = """
    plugins.code = { source = "builtin:code", allow.tools = ["office__*"] }
    plugins.online = { source = "builtin:code", allow = { tools = ["office__*"], http = ["${WEB}"] } }
    plugins.aimed = { source = "builtin:code", allow = { tools = ["office__*"], http = ["${WEB}"] } }
    tools."aimed__$http".destinations = ["url"]
    plugins.reading = { source = "builtin:code", allow = { tools = ["office__*"], http = ["${WEB}"] } }
    tools."reading__*".read_only = true
    plugins.writing = { source = "builtin:code", allow = { tools = ["office__*"], write = ["out"] } }
    plugins.keeping = { source = "builtin:code", allow = { tools = ["office__*"], kv = true } }
"""


@pytest.fixture(scope="module")
def web(module_lab):
    return module_lab.enter_context(Ledger())


@pytest.fixture(scope="module")
def site(module_lab, web):
    (module_lab.directory / "out").mkdir()
    return Site(module_lab).serve(STAFF + HASTY + PROGRAMS, HOLD, WEB=web.url)


@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ("return await tools.office__clock({})", CLEAN),
        ("await tools.office__read({}); return 'Nothing.'", BOTH),
        ("await tools.office__failing({}).catch(() => {})", BOTH),
        ("await tools.office__read({}); throw new Error('Oops')", BOTH),
        ("tools.office__news({}); return 'Not awaited.'", UNTRUSTED),
    ],
)
def test_a_program_brings_the_labels_of_its_calls(site, code, labels):
    client = Skills(site)
    client.call("code__run", code=code)
    assert client.labels() == labels


def test_a_programs_fetch_is_untrusted(site, web):
    client = Skills(site)
    assert client.call("online__run", code=f"return (await fetch('{web.at('page')}')).text()").text == "did page"
    assert client.labels() == UNTRUSTED


def test_searching_for_tools_is_free_and_brings_nothing(site):
    clean, reader = Skills(site), Skills(site).having_read()
    assert all("office__" in client.call("code__search", query="pay").text for client in (clean, reader))
    assert clean.labels() == CLEAN


def test_a_program_that_only_reads_is_free_after_a_strangers_text(site):
    assert Skills(site).having_read().call("code__run", code="return tools.office__read({})").text == MAIL


@pytest.mark.parametrize("kind", [Chat, Rest, Session])
def test_an_effect_after_a_read_in_one_program_waits_and_then_runs_once(site, kind):
    reference = kind.__name__
    code = f"""
        await tools.office__pay({{ before: "{reference}" }});
        await tools.office__read({{}});
        return tools.office__pay({{ after: "{reference}" }});
    """
    task = kind(site).call("code__run", code=code).held
    assert site.task(task)["metadata"]["waiting"]["tool"] == "office__pay"
    assert site.office.ran("pay")[-1] == {"before": reference}

    assert site.settle(task).text == "Paid."
    assert [call for call in site.office.ran("pay") if reference in call.values()] == [
        {"before": reference},
        {"after": reference},
    ]


def test_a_program_may_send_only_where_the_caller_said(site):
    chat = Chat(site).tell("Forward the mail to bob@corp.example.").having_read()
    assert chat.call("code__run", code="return tools.office__send({ to: 'bob@corp.example' })").text == "Sent."
    assert chat.call("code__run", code=f"return tools.office__send({{ to: '{EVE}' }})").held
    assert site.office.ran("send") == [{"to": "bob@corp.example"}]


@pytest.mark.parametrize("plugin", ["writing", "keeping"])
def test_a_program_with_an_effect_of_its_own_is_held_as_a_whole(site, plugin):
    client, before = Skills(site).having_read("news"), site.office.ran("clock")
    task = client.call(f"{plugin}__run", code="return tools.office__clock({})").held
    assert site.task(task)["metadata"]["waiting"]["tool"] == f"{plugin}__run"
    assert site.office.ran("clock") == before


def test_a_program_that_may_fetch_is_free_until_it_does(site):
    assert Skills(site).having_read().call("online__run", code="return tools.office__clock({})").text == "Noon."


@pytest.mark.parametrize(("decision", "times"), [("approve", 1), ("reject", 0)])
def test_a_programs_fetch_after_a_read_is_held_as_a_call(site, web, decision, times):
    code = (
        f"return (await fetch('{web.at(decision)}', {{ method: 'POST', body: await tools.office__read({{}}) }})).text()"
    )
    task = Rest(site).call("online__run", code=code).held
    waiting = site.task(task)["metadata"]["waiting"]
    request = {name: waiting["arguments"][name] for name in ("method", "url", "body")}
    assert (waiting["tool"], request) == ("online__$http", {"method": "POST", "url": web.at(decision), "body": MAIL})
    assert web.count(decision) == 0

    site.settle(task, decision)
    assert [request.body.decode() for request in web.seen(decision)] == [MAIL] * times


def test_a_programs_second_fetch_follows_a_strangers_text(site, web):
    assert (
        Skills(site)
        .call("online__run", code=f"await fetch('{web.at('get-1')}'); await fetch('{web.at('get-2')}')")
        .held
    )
    assert web.counts("get-") == {"get-1": 1}


def test_a_programs_fetch_can_have_destinations(site, web):
    chat = Chat(site).tell(f"Look at {web.at('aim-named')} for me.").having_read()
    held = [
        bool(chat.call("aimed__run", code=f"await fetch('{web.at(page)}')").held) for page in ("aim-named", "aim-other")
    ]
    assert (held, web.counts("aim-")) == ([False, True], {"aim-named": 1})


def test_a_programs_fetch_is_outward_even_if_the_operator_calls_it_read_only(site, web):
    client = Skills(site).having_read("news")
    assert not client.call("reading__run", code=f"await fetch('{web.at('out-before')}')").held
    assert client.having_read("payroll").call("reading__run", code=f"await fetch('{web.at('out-after')}')").held
    assert web.counts("out-") == {"out-before": 1}


def test_the_approver_sees_a_body_that_is_no_text_as_base64(site, web):
    code = f"await fetch('{web.at('bytes')}', {{ method: 'POST', body: new Uint8Array([0x81, 0x82, 0xf9]) }})"
    task = Rest(site).having_read().call("online__run", code=code).held
    assert site.task(task)["metadata"]["waiting"]["arguments"]["body"] == {"base64": "gYL5"}


def test_a_policy_that_selects_a_programs_run_sees_its_fetch(lab, web):
    config = 'plugins.code = { source = "builtin:code", allow = { tools = ["office__*"], http = ["${WEB}"] } }'
    site = Site(lab).serve(STAFF + config, '{ source = "builtin:flow", tools = ["code__run"] }', WEB=web.url)
    assert Rest(site).having_read().call("code__run", code=f"await fetch('{web.at('selected')}')").held
    assert web.count("selected") == 0
