"""Reasoning goes back as each provider wants it, also after the history, the instructions or the tools have changed."""

import pytest

from e2e.workshop import Chat, upstreams
from harness import Raw, refuse, say, use
from harness.providers import SERVICES, Google

# Chat Completions gives out no reasoning at OpenAI itself.
THINKERS = [api for api in SERVICES if api != "openai"]
ECHO = use("shop__echo", text="pong")


def thought(api, number):
    return Google.SIGNATURE if api == "google" else f"Thought {number}."


@pytest.mark.parametrize("api", THINKERS)
def test_every_thought_comes_back_and_none_reaches_the_caller(lab, api):
    model = lab.model(ECHO, ECHO, say("One."), say("Two."), reasoning=True)
    chat = Chat.over(lab, model, api)
    assert [chat.send("Go").text, chat.send("Again").text] == ["One.", "Two."]
    assert model.seen[2].thoughts == [thought(api, 1), thought(api, 2)]
    assert model.seen[3].thoughts[:2] == model.seen[2].thoughts
    assert model.refused == []


def test_deepseek_gets_the_reasoning_of_a_turn_that_made_no_call(lab):
    model = lab.model(say("One."), say("Two."), reasoning=True)
    chat = Chat.over(lab, model, "deepseek")
    assert [chat.send("Go").text, chat.send("Again").text] == ["One.", "Two."]
    assert model.seen[1].thoughts == ["Thought 1."]


def test_a_server_that_gave_no_reasoning_gets_no_field_for_it(lab):
    model = lab.model(ECHO, say("One."))
    Chat.over(lab, model, "openai").send("Go")
    assert b"reasoning" not in model.seen[1].http.body


def test_responses_keeps_nothing_at_openai(lab):
    model = lab.model(say("One."))
    Chat.over(lab, model, "openai-responses").send("Go")
    assert model.seen[0].body["store"] is False


@pytest.mark.parametrize("api", THINKERS)
@pytest.mark.parametrize("change", ["memory and knowledge", "history_window"])
def test_a_history_that_changes_is_still_answered(lab, api, change):
    model = lab.model(*[ECHO, say("Done.")] * 5, reasoning=True)
    more = upstreams(lab) + "agent.history_window = 6" if change == "history_window" else upstreams(lab, mind=True)
    chat = Chat(lab, model.config(api) + more)
    assert [chat.send(f"Question {number}").text for number in range(5)] == ["Done."] * 5
    assert model.seen[-1].thoughts[-1] == thought(api, 9)


@pytest.mark.parametrize("api", THINKERS)
def test_a_search_that_changes_the_tools_is_still_answered(lab, api):
    model = lab.model(use("search_tools", query="echo"), ECHO, say("One."), say("Two."), reasoning=True)
    chat = Chat.over(lab, model, api, more="agent.max_tools = 3")
    assert [chat.send("Go").text, chat.send("Again").text] == ["One.", "Two."]
    assert model.seen[0].tools != model.seen[1].tools
    assert model.seen[2].thoughts[-1] == thought(api, 2)


@pytest.mark.parametrize("api", THINKERS)
def test_new_instructions_are_still_answered(lab, api):
    model = lab.model(*[ECHO, say("Done.")] * 2, reasoning=True)
    config = model.config(api) + upstreams(lab)
    chat = Chat(lab, config + 'agent.instructions = "Be kind."')
    chat.send("Go")
    chat.restart(config + 'agent.instructions = "Be brief."')
    assert chat.send("Again").text == "Done."
    assert model.seen[-1].texts("user") == ["Go", "Again"]
    assert model.seen[-1].thoughts[-1] == thought(api, 3)


def test_claude_answers_thirty_messages(lab):
    model = lab.model(then=say("Done."), reasoning=True)
    chat = Chat.over(lab, model, "anthropic")
    assert {chat.send(f"Question {number}").text for number in range(30)} == {"Done."}
    assert len(model.seen[-1].thoughts) == 29


def test_a_conversation_goes_from_each_provider_to_the_next(lab):
    model, tools = lab.model(*[ECHO, say("Done.")] * (len(SERVICES) + 1), reasoning=True), upstreams(lab)
    chat = Chat(lab, model.config("ollama") + tools)
    chat.send("Go")
    for api in SERVICES:
        chat.restart(model.config(api) + tools)
        assert chat.send(f"Over to {api}").text == "Done."
    assert model.seen[-1].texts("user") == ["Go", *(f"Over to {api}" for api in SERVICES)]


@pytest.mark.parametrize("api", ["google", "deepseek", "anthropic", "openai-responses"])
def test_a_fallback_takes_over_between_a_call_and_its_answer(lab, api):
    busy = Raw({"error": {"message": "Slow down"}}, 429, {"Retry-After": "3600"})
    model, spare = lab.model(ECHO, then=busy), lab.model(say("Done."), reasoning=True)
    more = f'providers.spare = {{ api = "{SERVICES[api].api}", base_url = "{spare.base_url(api)}" }}\n'
    chat = Chat.over(lab, model, "openai", more=more + 'agent.fallback_model = "spare:test"')
    assert chat.send("Go").text == "Done."
    assert "pong" in spare.seen[0].results[0]


@pytest.mark.parametrize(
    ("api", "message"),
    [
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ("openai-responses", "The encrypted content for item rs_r1 could not be verified."),
        ("google", "Invalid thought signature."),
    ],
)
def test_a_thought_that_is_refused_is_left_out(lab, api, message):
    def refuses_the_first_thought(request):
        return refuse(400, message) if thought(api, 1) in request.thoughts else say("Done.")

    model = lab.model(ECHO, then=refuses_the_first_thought, reasoning=True)
    assert Chat.over(lab, model, api).send("Go").text == "Done."
    assert "pong" in model.seen[-1].results[0]


def test_openrouters_cause_is_shown(lab):
    metadata = {"raw": '{"error": {"message": "This region is not served."}}', "provider_name": "Google"}
    model = lab.model(Raw({"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}}, 400))
    task = Chat.over(lab, model, "openrouter").send("Go")
    assert task.state == "failed"
    assert "This region is not served." in task.status_text
