"""A provider that is busy is asked again as it asks, and then the fallback model takes the turn."""

import re

import pytest

from harness import A2A, Raw, refuse, say, use
from harness.providers import PROVIDERS, OpenAI
from harness.web import event

NOW = {"Retry-After": "0"}


def busy(status=429, headers=NOW, **error):
    return Raw({"error": {"message": "Slow down"} | error}, status, headers)


@pytest.fixture(scope="module")
def spare(module_lab):
    return module_lab.model()


@pytest.fixture(scope="module")
def gateway(module_lab, model, spare):
    """For each API, one agent without a fallback and one with Anthropic's as its fallback."""
    config = """
        store = "memory"
        plugins.probe.source = "${PROBE}"
        providers.spare = { api = "anthropic", base_url = "${SPARE}" }
        providers.down.base_url = "${DOWN}"
        agents.down_or_spare = { model = "down:test", fallback_model = "spare:small" }
    """
    for api in PROVIDERS:
        config += f"""
            providers.{api} = {{ api = "{api}", base_url = "{model.base_url(api)}", api_key = "k" }}
            agents.{api}.model = "{api}:test"
            agents.{api}_or_spare = {{ model = "{api}:test", fallback_model = "spare:small" }}
        """
    return module_lab.serve(config, SPARE=spare.url, DOWN=module_lab.dead_url())


def ask(gateway, agent):
    return A2A(gateway.http, f"/a2a/{agent}").send("Hello")


@pytest.mark.parametrize("api", PROVIDERS)
@pytest.mark.parametrize("statuses", [(408, 429, 500), (503, 504, 529)], ids=str)
def test_a_passing_fault_is_retried(gateway, model, api, statuses):
    model.script(*map(busy, statuses), say("At last."))
    assert ask(gateway, api).text == "At last."


@pytest.mark.parametrize(
    "refusal",
    [
        busy(400),
        busy(401),
        busy(404),
        busy(429, code="insufficient_quota"),
        busy(500, NOW | {"x-should-retry": "false"}),
    ],
    ids=["400", "401", "404", "out of credit", "told not to"],
)
def test_a_lasting_fault_is_not(gateway, model, refusal):
    model.script(refusal, say("Too eager."))
    assert ask(gateway, "openai").state == "failed"
    assert len(model.seen) == 1


RETRY_INFO = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3600s"}]


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("anthropic", busy(headers={"Retry-After": "3600"})),
        ("openai", busy(headers={"Retry-After": "3600.5"})),
        ("openai", busy(headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})),
        ("openai", busy(headers={"retry-after-ms": "3600000"})),
        ("google", busy(headers={}, details=RETRY_INFO)),
    ],
    ids=["seconds", "a fraction", "a date", "milliseconds", "RetryInfo"],
)
def test_a_long_wait_is_understood_in_each_form_and_not_sat_out(gateway, model, api, refusal):
    model.script(refusal, say("Too eager."))
    assert ask(gateway, api).failed("unavailable", "Slow down")
    assert len(model.seen) == 1


@pytest.mark.parametrize(
    ("api", "frame"),
    [
        ("anthropic", event({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}, "error")),
        ("anthropic", event({"type": "error", "error": {"type": "api_error", "message": "Oops"}}, "error")),
        ("google", event({"error": {"code": 503, "message": "Busy", "status": "UNAVAILABLE"}})),
        ("openai", event({"error": {"type": "server_error", "message": "Oops"}})),
        ("openai", OpenAI.chunk({"role": "assistant"})),
        ("openai-responses", event({"type": "error", "code": "server_error", "message": "Oops"}, "error")),
    ],
    ids=["overloaded_error", "api_error", "Gemini", "server_error", "cut off", "Responses"],
)
def test_a_stream_that_fails_before_any_text_is_retried(gateway, model, api, frame):
    model.script(Raw.events([frame]), say("At last."))
    assert ask(gateway, api).text == "At last."


def test_text_that_has_been_streamed_is_never_doubled(gateway, model, spare):
    broken = [OpenAI.chunk({"content": "The answer "}), event({"error": {"type": "server_error", "message": "Oops"}})]
    model.script(Raw.events(broken), say("The answer is 42."))
    spare.script(say("The answer is 42."))
    task = ask(gateway, "openai_or_spare")
    assert task.state == "failed" or task.text == "The answer is 42."


def test_the_fallback_takes_one_turn_after_the_retries(gateway, model, spare):
    model.script(*[busy()] * 4, lambda request: say(f"It said {request.results[0]}."))
    spare.script(use("probe__echo", text="pong"))
    assert ask(gateway, "openai_or_spare").text == "It said pong."
    assert [request.http.json["model"] for request in spare.seen] == ["small"]


def test_the_fallback_stands_in_for_a_model_that_is_unreachable_or_out_of_credit(gateway, model, spare):
    model.script(busy(code="insufficient_quota"))
    spare.script(say("One."), say("Two."))
    assert [ask(gateway, agent).text for agent in ("down_or_spare", "openai_or_spare")] == ["One.", "Two."]


def test_the_fallback_does_not_hide_a_wrong_key(gateway, model, spare):
    model.script(refuse(401, "Wrong key"))
    spare.script(say("Hidden."))
    assert ask(gateway, "openai_or_spare").failed("denied", "Wrong key")
    assert spare.seen == []


def test_when_both_fail_the_error_names_both(gateway, model, spare):
    model.script(*[busy()] * 4)
    spare.script(*[busy(529)] * 4)
    assert ask(gateway, "openai_or_spare").failed("unavailable", "openai:test", "spare:small")


def test_the_fallback_gets_a_history_that_its_provider_accepts(gateway, model, spare):
    model.script(say("\n\n") + use("probe__count"), use("probe__count"), *[busy()] * 4)
    spare.script(say("Done."))
    assert ask(gateway, "google_or_spare").text == "Done."
    sent = [message["content"] for message in spare.seen[0].http.json["messages"]]
    blocks = [block for content in sent if isinstance(content, list) for block in content]
    ids = {block["id"] for block in blocks if block["type"] == "tool_use"}
    assert len(ids) == 2
    assert all(re.fullmatch(r"[\w-]{1,40}", call_id) for call_id in ids)
    assert {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"} == ids
    assert all(block["text"].strip() for block in blocks if block["type"] == "text")
