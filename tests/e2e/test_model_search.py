"""With hundreds of tools, the model gets a search tool instead of every schema."""

import json

import pytest

from harness import Response, say, use

SPECIAL = {
    "refund_invoice": "Pays money back to a customer.",
    "getWeatherForecast": "Tells what the sky will do.",
    "purge_invoices": "Deletes every invoice.",
}
OPERATIONS = {f"report_{number}": f"Gives figures of kind{number // 10}." for number in range(300)} | SPECIAL


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    paths = {f"/{name}": {"get": {"operationId": name, "summary": summary}} for name, summary in OPERATIONS.items()}
    module_lab.write("api.json", json.dumps({"openapi": "3.1.0", "paths": paths}))
    config = """
        upstreams.api = { openapi = "api.json", base_url = "${API}" }
        policies = [{ source = "builtin:rules", config.hide = ["api__purge_*"] }]
        callers.all.key = "all"
        callers.few = { key = "few", tools = ["api__report_?"] }
        callers.many = { key = "many", tools = ["api__report_*"] }
    """
    api = module_lab.web(lambda request: Response(f"ran {request.path}"))
    return module_lab.serve(model.config() + config, API=api.url).with_key("all")


def search(query):
    return use("search_tools", query=query)


def test_what_a_search_finds_is_offered_for_the_rest_of_the_conversation(gateway, model):
    model.script(search("money back"), use("api__refund_invoice"), say("Refunded."), say("Welcome."), say("Hello."))
    task = gateway.a2a.send("Refund it")
    gateway.a2a.send("Thanks", context=task["contextId"])
    gateway.a2a.send("Hello")
    found = ["api__refund_invoice", "search_tools"]
    assert [sorted(request.tools) for request in model.seen] == [["search_tools"], *[found] * 3, ["search_tools"]]
    assert model.seen[2].results[-1] == "ran /refund_invoice"


@pytest.mark.parametrize(
    ("query", "tool"),
    [
        ("WEATHER", "getWeatherForecast"),
        ("a tool to refund an invoice", "refund_invoice"),
        ("report 123", "report_123"),
    ],
)
def test_names_are_searched_too_and_the_best_hit_is_kept(gateway, model, query, tool):
    model.script(search(query), say("Found."))
    gateway.a2a.send("Go")
    assert f"api__{tool}" in model.seen[1].tools
    assert len(model.seen[1].tools) <= 11


def test_a_search_finds_nothing_that_is_hidden_or_beyond_the_caller(gateway, model):
    model.script(search("invoice"), say("Nothing."))
    gateway.with_key("many").a2a.send("Go")
    assert list(model.seen[1].tools) == ["search_tools"]
    assert "api__" not in model.seen[1].results[0]

    model.script(search("purge invoice"), say("One."))
    gateway.a2a.send("Go")
    assert sorted(model.seen[1].tools) == ["api__refund_invoice", "search_tools"]


def test_many_searches_never_offer_more_than_a_provider_takes(gateway, model):
    model.script(sum((search(f"kind{number}") for number in range(10, 30)), say()), say("Found."))
    gateway.a2a.send("Go")
    assert 100 <= len(model.seen[1].tools) <= 128


def test_a_caller_with_few_tools_needs_no_search(gateway, model):
    model.script(say("Hello."))
    gateway.with_key("few").a2a.send("Hello")
    assert sorted(model.seen[0].tools) == [f"api__report_{number}" for number in range(10)]
