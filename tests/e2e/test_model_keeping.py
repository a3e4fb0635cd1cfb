"""A conversation keeps what was said, through what goes wrong on the way."""

import re

from e2e.workshop import PDF, Chat, attachment
from harness import Raw, refuse, say


def talker(request):
    return say("SUMMARY" if request.is_for_a_summary else "Done.")


def question(number):
    return f"Question {number}. " + "Tell me more. " * 150


def test_every_short_message_reaches_the_summary_or_stays(lab):
    model = lab.model(then=talker)
    chat, sent = Chat(lab, model.config("ollama", "context_length = 2000")), 0
    while not (summaries := [request for request in model.seen if request.is_for_a_summary]):
        assert chat.send(f"fact {sent} ok").state == "completed"
        sent += 1
    assert {int(found) for found in re.findall(r"fact (\d+)", summaries[0].told + model.seen[-1].told)} == {
        *range(sent)
    }


def test_a_small_fallback_costs_the_main_model_nothing(lab):
    model, small = lab.model(then=talker), lab.model(then=talker, window=8192)
    fallback = f'providers.small = {{ api = "ollama", base_url = "{small.base_url("ollama")}" }}\n'
    chat = Chat(lab, model.config() + fallback + 'agent.fallback_model = "small:x"\n')
    for number in range(20):
        chat.send(question(number))
    model.script(then=Raw({"error": {"message": "down"}}, 503, {"x-should-retry": "false"}))
    assert (chat.send("Hello").text, small.refused) == ("Done.", [])
    model.script(then=talker)
    chat.send("Again")
    assert "Question 0." in model.seen[-1].told


def test_a_document_that_is_too_long_goes_before_the_history_does(lab):
    too_long = refuse(400, "prompt is too long: 250000 tokens > 200000 maximum")
    model = lab.model(then=lambda request: too_long if request.files else talker(request))
    chat = Chat(lab, model.config("anthropic"))
    for number in range(20):
        chat.send(question(number))
    book = attachment("book.pdf", "application/pdf", PDF.replace(b"trailer", b"%" + b"x" * 90_000 + b"\ntrailer"))
    assert "book.pdf" in chat.send("Read", book).text
    assert "Question 0." in model.seen[-1].told


def test_instructions_that_cannot_fit_are_not_sent_to_be_cut(lab):
    model = lab.model(then=talker)
    config = model.config("openai", "context_length = 2000") + f'agent.instructions = "{"Be kind. " * 2000}"\n'
    assert "shorten the instructions" in Chat(lab, config).send("Hello").status_text
    assert model.seen == []
