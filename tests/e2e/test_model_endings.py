"""An answer that was cut off, or that ended in an error, is not `completed`."""

import pytest

from e2e.workshop import Chat, Workshop, text_so_far
from harness import say, use
from harness.providers import PROVIDERS

SPOILED = use("shop__echo", text="spoiled").ended_by("error")


@pytest.mark.parametrize("api", PROVIDERS)
def test_an_answer_that_meets_the_token_limit_fails_and_keeps_its_text(lab, api):
    model = lab.model(say("The answer ", "is").ended_by("length"), say("42."))
    chat = Chat.over(lab, model, api)
    task = chat.send("What is it?")
    assert task.failed("over-limit")
    assert text_so_far(chat.gateway.a2a.get(task["id"])) == "The answer is"
    assert chat.send("Go on").text == "42."
    assert "The answer is" in model.seen[1].told


@pytest.mark.parametrize("api", PROVIDERS)
def test_an_answer_that_ends_in_an_error_fails_and_keeps_its_text(lab, api):
    chat = Chat.over(lab, lab.model(then=say("The answer ", "is").ended_by("error")), api)
    task = chat.send("What is it?")
    assert task.state == "failed"
    assert text_so_far(chat.gateway.a2a.get(task["id"])) == "The answer is"


@pytest.mark.parametrize("api", PROVIDERS)
def test_the_calls_of_a_turn_that_ends_in_an_error_never_run_and_the_turn_is_tried_again(lab, api):
    shop, model = Workshop(), lab.model(SPOILED, SPOILED, use("shop__echo", text="sound"), say("Done."))
    assert Chat.over(lab, model, api, shop=shop).send("Go").text == "Done."
    assert [call.arguments for call in shop.called("echo")] == [{"text": "sound"}]


@pytest.mark.parametrize("api", PROVIDERS)
def test_after_three_such_turns_the_message_fails_and_the_next_is_answered(lab, api):
    shop, model = Workshop(), lab.model(then=SPOILED)
    chat = Chat.over(lab, model, api, shop=shop)
    assert chat.send("Go").state == "failed"
    # Responses reports it as the server's fault, which has one try more.
    assert (len(model.seen), shop.called("echo")) == (4 if api == "openai-responses" else 3, [])
    model.script(say("Hello."))
    assert chat.send("Hello").text == "Hello."
