"""Prompts keep their prefix from turn to turn, ask for the provider's cache, and count what it gave."""

import itertools

import pytest

from e2e.workshop import Chat, upstreams
from harness import say, use
from harness.providers import PROVIDERS, SERVICES, Usage

ECHO = use("shop__echo", text="pong")
INSTRUCTIONS = 'agent.instructions = "Be kind."\n'


@pytest.mark.parametrize("api", SERVICES)
def test_each_prompt_starts_with_the_whole_of_the_one_before(lab, api):
    model = lab.model(*[ECHO, say("Done.")] * 3, reasoning=True)
    chat = Chat.over(lab, model, api, more=INSTRUCTIONS)
    assert [chat.send(f"Question {number}").text for number in range(3)] == ["Done."] * 3
    for earlier, later in itertools.pairwise(model.seen):
        assert later.prompt.startswith(earlier.prompt)


@pytest.mark.parametrize("api", PROVIDERS)
def test_memory_and_knowledge_come_just_before_the_message_and_are_not_kept(lab, api):
    model = lab.model(say("One."), say("Two."))
    chat = Chat(lab, model.config(api) + upstreams(lab, mind=True) + INSTRUCTIONS)
    assert [chat.send("first").text, chat.send("second").text] == ["One.", "Two."]
    turns = model.seen[1].turns
    assert turns[:3] == [("system", "Be kind."), ("user", "first"), ("assistant", "One.")]
    assert {role for role, _ in turns[3:]} == {"user"}
    late = "\n".join(text for _, text in turns[3:])
    assert "Recalled for second" in late
    assert "Looked up second" in late
    assert late.endswith("\nsecond")


def marked_texts(messages, mark):
    blocks = (block for message in messages if isinstance(message.get("content"), list) for block in message["content"])
    return [block.get("text") for block in blocks if mark in block]


def test_anthropic_is_asked_to_cache_up_to_the_newest_block(lab):
    model = lab.model(say("One."), ECHO, say("Two."))
    chat = Chat.over(lab, model, "anthropic", more=INSTRUCTIONS)
    chat.send("first")
    assert chat.send("second").text == "Two."
    for request in model.seen:
        assert request.body["messages"][-1]["content"][-1]["cache_control"]["type"] == "ephemeral"
    assert model.refused == []


def test_anthropic_is_asked_to_cache_what_comes_before_the_memory(lab):
    """The next prompt differs from there on, so only an entry that ends before it can be read again."""
    model = lab.model(say("One."), say("Two."))
    chat = Chat(lab, model.config("anthropic") + upstreams(lab, mind=True))
    chat.send("first")
    chat.send("second")
    assert {"first", "One."} & set(marked_texts(model.seen[1].body["messages"], "cache_control"))


@pytest.mark.parametrize("api", ["openai", "openai-responses"])
def test_openais_own_breakpoint_is_left_on(lab, api):
    model = lab.model(say("One."), reasoning=True)
    assert Chat(lab, model.config(api, name="gpt-5.6")).send("first").text == "One."
    assert model.seen[0].body.get("prompt_cache_options", {}).get("mode") != "explicit"


@pytest.mark.parametrize(("name", "marked"), [("gpt-5.6", True), ("gpt-5.1", False)])
def test_responses_gets_a_breakpoint_before_the_memory_where_the_model_takes_one(lab, name, marked):
    model = lab.model(say("One."), say("Two."), reasoning=True)
    chat = Chat(lab, model.config("openai-responses", name=name) + upstreams(lab, mind=True))
    assert [chat.send("first").text, chat.send("second").text] == ["One.", "Two."]
    assert bool({"first", "One."} & set(marked_texts(model.seen[1].body["input"], "prompt_cache_breakpoint"))) == marked


@pytest.mark.parametrize("api", [api for api in PROVIDERS if api != "ollama"])
def test_cached_tokens_are_counted_apart(lab, api):
    model = lab.model(ECHO, say("Done."), usage=Usage(input=1000, output=5, cached=900))
    chat = Chat.over(lab, model, api)
    assert chat.send("Go")["metadata"]["usage"] == {"input": 2000, "output": 10, "cached": 1800}
    metrics = chat.gateway.as_operator().http.get("/metrics").text
    assert 'sandgate_cached_tokens_total{model="scripted:test"} 1800' in metrics

    model.script(say("Done."), usage=Usage(input=1000, output=5))
    assert chat.send("Again")["metadata"]["usage"] == {"input": 1000, "output": 5}
