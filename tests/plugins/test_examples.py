"""Each project in `guest-examples/`, built from source and put to its use."""

import json

import pytest

from harness import ROOT, SDKS, Response, eventually, say, use
from harness.guests import BUILD_TIMEOUT, build_plugin

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)

CARD = "4242 4242 4242 4242"


def example(path):
    return build_plugin(ROOT / "guest-examples" / path)


def test_the_librarian_answers_from_its_folder_and_from_what_it_collects(lab):
    lab.write("library/office/hours.md", "# Hours\n\nThe office opens at nine.\n\nLunch is at noon.")
    model = lab.model(use("librarian__search", query="office opens"), lambda request: say(request.results[-1]))
    config = """
        upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
        plugins.ungranted.source = "${GUEST}"
        [plugins.librarian]
        source = "${GUEST}"
        allow = { write = ["library"], llm = true, tools = ["librarian__search"], upstreams = ["everything"] }
    """
    gateway = lab.serve(model.config() + config, GUEST=example("python/librarian"))

    answer = gateway.call("librarian__ask", question="When can I come?").text
    assert json.loads(answer) == {"passages": [{"file": "office/hours.md", "text": "The office opens at nine."}]}

    copied = gateway.call("librarian__collect", upstream="everything").text
    assert copied == f"Copied {len(list(lab.directory.glob('library/*.txt')))} resources from everything."
    [passage] = gateway.call("librarian__search", query="architecture", limit=1).data["passages"]
    assert passage["file"].startswith("everything-")

    assert gateway.call("ungranted__search", query="office").failed("denied", "allow.write")


def test_the_quota_counts_each_caller_alone(lab):
    config = """
        plugins.calc.source = "builtin:calc"
        callers = { ann.key = "ann-key", bob.key = "bob-key", eve = { key = "eve-key", roles = ["staff"] } }
        roles.staff = {}
        policies = [{ source = "${GUEST}", allow.kv = true, config = { calls = 2, exempt_roles = ["staff"] } }]
    """
    gateway = lab.serve(config, GUEST=example("python/quota"))
    ann, bob, eve = (gateway.with_key(f"{name}-key") for name in ("ann", "bob", "eve"))

    assert ann.tools()["calc__evaluate"]["description"].endswith("a quota of 2 calls a day.")
    assert [ann.call("calc__evaluate", expression="1").text for _ in range(2)] == ["1", "1"]
    assert ann.call("calc__evaluate", expression="1").failed("denied", "ann has used today's 2 calls")
    assert bob.call("calc__evaluate", expression="1").text == "1"
    assert [eve.call("calc__evaluate", expression="1").text for _ in range(3)] == ["1", "1", "1"]


def test_a_policy_that_raises_denies(lab):
    config = 'plugins.calc.source = "builtin:calc"\npolicies = [{ source = "${GUEST}" }]'
    gateway = lab.serve(config, GUEST=example("python/quota"))
    assert gateway.call("calc__evaluate", expression="1").failed("denied", "allow.kv")


def test_an_errand_passes_questions_on_and_tells_the_webhook(lab):
    travel, webhook = SDKS["1.0"].agent(lab), lab.web(lambda request: Response("ok"))
    config = """
        upstreams.travel.a2a = "${TRAVEL}"
        [plugins.errands]
        source = "${GUEST}"
        config.webhook = "${HOOK}/done"
        allow = { upstreams = ["travel"], http = ["${HOOK}"] }
        [plugins.offline]
        source = "${GUEST}"
        config.webhook = "${HOOK}/done"
        allow.upstreams = ["travel"]
    """
    gateway = lab.serve(config, GUEST=example("javascript/errands"), TRAVEL=travel.url, HOOK=webhook.url)

    task = gateway.a2a.send({"agent": "travel", "request": "ask"}, skill="errands__run")
    assert task.status_text == "[errands] Travel agent asks: Which city?"
    assert gateway.a2a.send("Oslo", task=task["id"]).text == "Booked Oslo"
    assert gateway.call("offline__run", agent="travel", request="hi").text == "echo: hi"
    assert eventually(lambda: "The webhook was not told" in gateway.log)
    assert [request.json for request in webhook.requests] == [
        {"text": 'Travel agent, asked "ask" by anonymous: Booked Oslo'}
    ]

    assert gateway.call("errands__run", agent="travel", request="fail").failed("failed", "The kitchen is closed.")


def test_redact_masks_results_and_refuses_card_numbers(lab):
    page = lab.web(lambda request: Response(f"ann@example.com paid with {CARD} for order 1234567890123"))
    config = """
        plugins.probe = { source = "${PROBE}", allow.http = ["${PAGE}"] }
        plugins.notes = { source = "builtin:notes", allow.kv = true }
        policies = [{ source = "${GUEST}" }]
    """
    gateway = lab.serve(config, GUEST=example("javascript/redact"), PAGE=page.url)

    assert gateway.call("probe__echo", text="Write to ann@example.com").text == "Write to [email]"
    assert gateway.call("probe__http", url=page.url).data["body"] == "[email] paid with [card] for order 1234567890123"
    assert gateway.call("notes__read", title="ann@example.com").failed("not-found", "[email]")
    assert gateway.call("probe__echo", text=CARD).failed("denied", "A card number may not be sent to probe__echo.")


def test_watch_notices_a_change(lab):
    pages = iter([Response("one"), Response("one"), Response("three"), Response(status=404)])
    site = lab.web(lambda request: next(pages))
    config = """
        callers.ann.key = "ann-key"
        plugins.watch = { source = "${GUEST}", allow = { http = ["${SITE}"], kv = true } }
    """
    gateway = lab.serve(config, GUEST=example("c/watch"), SITE=site.url).with_key("ann-key")

    assert [gateway.call("watch__check", url=site.url).data for _ in range(3)] == [
        {"state": "new", "bytes": 3},
        {"state": "unchanged", "bytes": 3},
        {"state": "changed", "bytes": 5},
    ]
    assert gateway.call("watch__check", url=site.url).failed("unavailable", "404")


def test_research_uses_read_only_tools_within_its_budget(lab):
    calls = use("calc__evaluate", expression="6 * 7") + use("notes__save", title="a", text="b")
    model = lab.model(calls, lambda request: say(f"It is {request.results[0]}."))
    config = """
        plugins.calc.source = "builtin:calc"
        plugins.notes = { source = "builtin:notes", allow.kv = true }
        plugins.research = { source = "${GUEST}", allow = { llm = true, tools = ["*"] } }
    """
    gateway = lab.serve(model.config() + config, GUEST=example("rust/research"))

    answer = gateway.call("research__investigate", question="What is 6 * 7?", budget=2).text
    assert answer == 'It is 42.\n\nSources:\n- calc__evaluate {"expression":"6 * 7"}'
    first, last = model.seen
    assert ("calc__evaluate" in first.tools, "notes__save" in first.tools) == (True, False)
    assert "not on offer" in last.results[1]
    assert last.tools == {}


def test_briefing_words_the_request_and_cuts_the_answer(lab):
    travel = SDKS["1.0"].agent(lab)
    config = 'upstreams.travel = { a2a = "${TRAVEL}", translator = "${GUEST}" }'
    gateway = lab.serve(config, GUEST=example("rust/briefing"), TRAVEL=travel.url)

    reply = gateway.call("travel__delegate", goal="Plan a trip", constraints=["by train"], max_words=3)
    assert reply.text == "echo: Plan a […]"
    assert "Plan a trip\n- by train\nAnswer in at most 3 words." in travel.log
