"""A provider's settings on the wire: its address, its key, and the parameters that a model may refuse."""

import functools
import json
import operator

import pytest

from e2e.workshop import Chat, Workshop, takes
from harness import say, use
from harness.providers import PROVIDERS
from peers.mcp_wire import sample, text


def at(body, path):
    return functools.reduce(operator.getitem, path.split("."), body)


@pytest.mark.parametrize(
    ("api", "path"),
    [
        ("openai", "reasoning_effort"),
        ("openai-responses", "reasoning.effort"),
        ("anthropic", "output_config.effort"),
        ("google", "generationConfig.thinkingConfig.thinkingLevel"),
        ("ollama", "think"),
    ],
)
def test_reasoning_effort_goes_where_each_api_takes_it(lab, api, path):
    model = lab.model(say("Hello."), reasoning=True)
    assert Chat(lab, model.config(api, 'reasoning_effort = "high"')).send("Hi").text == "Hello."
    assert at(model.seen[0].body, path).lower() == "high"
    if api == "anthropic":
        assert model.seen[0].body["thinking"]["type"] == "adaptive"


@pytest.mark.parametrize("api", PROVIDERS)
def test_headers_are_sent(lab, api):
    model = lab.model(say("Hello."))
    Chat(lab, model.config(api, 'headers.X-Title = "Front desk"')).send("Hi")
    assert model.seen[0].http.headers["X-Title"] == "Front desk"


@pytest.mark.parametrize(
    ("api", "added", "value", "kept"),
    [
        ("openai", "stream_options.include_obfuscation", False, "stream_options.include_usage"),
        ("openai-responses", "reasoning.summary", "auto", "reasoning.effort"),
        ("anthropic", "thinking.display", "omitted", "thinking.type"),
        ("google", "generationConfig.topK", 7, "generationConfig.thinkingConfig"),
        ("ollama", "options.top_k", 7, "options.num_ctx"),
    ],
)
def test_extra_body_is_merged_into_what_is_there(lab, api, added, value, kept):
    model = lab.model(say("Hello."), reasoning=True)
    Chat(lab, model.config(api, 'reasoning_effort = "low"', f"extra_body.{added} = {json.dumps(value)}")).send("Hi")
    assert at(model.seen[0].body, added) == value
    assert at(model.seen[0].body, kept)


@pytest.mark.parametrize("key", ["stream", "messages", "input", "contents", "tools"])
def test_extra_body_cannot_replace_the_prompt(lab, key):
    model = lab.model(then=say("Hello."))
    lab.write("sandgate.toml", model.config("openai", f"extra_body.{key} = []"))
    result = lab.cli("check")
    assert result.returncode != 0
    assert all(word in result.stdout + result.stderr for word in ("extra_body", key))
    assert model.requests == []


def test_gpt_5_6_calls_tools_through_the_responses_api(lab):
    model = lab.model(use("calc__evaluate", expression="6 * 7"), lambda seen: say(seen.results[0]), reasoning=True)
    chat = Chat(lab, model.config("openai-responses", name="gpt-5.6") + 'plugins.calc.source = "builtin:calc"')
    assert chat.send("Go").text == "42"
    assert model.refused == []


@pytest.mark.parametrize(("base", "asked"), [("/v1", "/v1/chat/completions"), ("/v1/responses", "/v1/responses")])
def test_another_address_than_openais_gets_chat_completions_unless_it_says_otherwise(lab, base, asked):
    model = lab.model(say("Hello."))
    chat = Chat(lab, f'agent.model = "openai:test"\nproviders.openai.base_url = "{model.url}{base}"')
    assert chat.send("Hi").text == "Hello."
    assert [request.path for request in model.requests] == [asked]


DEPLOYMENT, VERSION = "/openai/deployments/prod-chat", "?api-version=2025-04-01-preview"


@pytest.mark.parametrize(
    ("base", "asked", "limit"),
    [
        (DEPLOYMENT + VERSION, f"{DEPLOYMENT}/chat/completions{VERSION}", "max_completion_tokens"),
        (f"{DEPLOYMENT}/chat/completions{VERSION}", f"{DEPLOYMENT}/chat/completions{VERSION}", "max_completion_tokens"),
        (f"/openai/v1{VERSION}", f"/openai/v1/chat/completions{VERSION}", "max_completion_tokens"),
        (f"/openai/responses{VERSION}", f"/openai/responses{VERSION}", "max_output_tokens"),
    ],
    ids=["deployment", "the portal's whole URL", "v1", "Responses"],
)
def test_azure_gets_what_its_sdk_sends(lab, base, asked, limit):
    model = lab.model(say("Hello."), reasoning=True)
    provider = f'providers.azure = {{ base_url = "{model.url}{base}", api_key = "azure-key", max_tokens = 500 }}'
    assert Chat(lab, f'agent.model = "azure:prod-chat"\n{provider}').send("Hi").text == "Hello."
    (request,) = model.requests
    assert (request.path, request.json[limit]) == (asked, 500)
    assert (request.headers["api-key"], request.headers["Authorization"]) == ("azure-key", None)


@pytest.mark.parametrize("api", ["openai", "openai-responses", "anthropic"])
@pytest.mark.parametrize("reasoning", [False, True])
def test_temperature_is_left_out_only_where_it_is_refused(lab, api, reasoning):
    model = lab.model(say("Hello."), reasoning=reasoning)
    assert Chat(lab, model.config(api, "temperature = 0.5")).send("Hi").text == "Hello."
    assert model.seen[0].body.get("temperature") == (None if reasoning else 0.5)


def test_a_reasoning_model_of_any_name_keeps_its_limit(lab):
    model = lab.model(say("Hello."), reasoning=True)
    assert Chat(lab, model.config("openai", "max_tokens = 500", name="prod-chat")).send("Hi").text == "Hello."
    assert model.seen[0].body["max_completion_tokens"] == 500


@pytest.mark.parametrize("api", ["openai", "openai-responses", "anthropic"])
def test_a_servers_sampling_temperature_is_left_out_for_a_model_that_refuses_one(lab, api):
    shop, model = Workshop(), lab.model(say("The best."), reasoning=True)
    praise = sample("Praise the shop.", temperature=0.2)
    shop.add("slogan", takes(), lambda call: text(call.ask(slogan=praise)["slogan"]["content"]["text"]))
    chat = Chat.over(lab, model, api, shop=shop, more='upstreams.shop.sampling = "model"')
    assert chat.gateway.call("shop__slogan").text == "The best."
    assert "temperature" not in model.seen[0].body
