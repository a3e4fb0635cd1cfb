"""A turn that the provider has accepted counts against `tokens_per_day`, however it ends."""

import threading

import pytest

from harness import A2A, Turn, eventually, refuse, say
from harness.providers import PROVIDERS

# About 1,000 tokens, of the 100 that each caller has.
SPEECH = "word " * 800
CALLERS = [f"{name}-{api}" for name in ("canceller", "unlucky", "refused") for api in PROVIDERS] + ["uncounted-openai"]


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    lines = [f'callers.{name} = {{ key = "{name}", tokens_per_day = 100 }}' for name in CALLERS]
    for api in PROVIDERS:
        lines.append(f'providers.{api} = {{ api = "{api}", base_url = "{model.base_url(api)}", api_key = "k" }}')
        lines.append(f'agents.{api}.model = "{api}:test"')
    return module_lab.serve("\n".join(lines))


def agent(gateway, name, api):
    return A2A(gateway.with_key(f"{name}-{api}").http, f"/a2a/{api}")


def runs_out(caller, model):
    """With no turn left, the model refuses each of these, so that they cost nothing themselves."""
    model.script()
    return eventually(lambda: caller.send("Hello").failed("over-limit", "tokens_per_day"), 5)


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_cancelled_turn_counts(gateway, model, api):
    def speak():
        yield from (SPEECH, "and ")
        cancelled.wait(60)

    cancelled, caller = threading.Event(), agent(gateway, "canceller", api)
    model.script(Turn(speak()))
    stream = caller.stream("Go on")
    task = next(stream)["task"]["id"]
    next(event for event in stream if "artifactUpdate" in event)
    assert caller.cancel(task).state == "canceled"
    cancelled.set()
    assert runs_out(caller, model)


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_turn_that_breaks_off_counts(gateway, model, api):
    def speak():
        yield from (SPEECH, "and ")
        raise ConnectionError

    caller = agent(gateway, "unlucky", api)
    model.script(Turn(speak()))
    assert caller.send("Go on").state == "failed"
    assert runs_out(caller, model)


def test_a_provider_that_reports_no_usage_is_estimated(gateway, model):
    caller = agent(gateway, "uncounted", "openai")
    model.script(say(SPEECH))
    assert caller.send("Go on").text == SPEECH
    assert runs_out(caller, model)


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_turn_that_the_provider_refuses_is_free(gateway, model, api):
    caller = agent(gateway, "refused", api)
    model.script(refuse(400, "Not today."), say("Hello."))
    assert caller.send(SPEECH).state == "failed"
    assert caller.send("Hello").text == "Hello."
