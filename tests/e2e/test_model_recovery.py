"""No one message spoils the next, whether the provider refused it, it failed, or it was stopped."""

import threading

import pytest

from e2e.workshop import Chat, Workshop
from harness import Turn, refuse, say, use
from harness.providers import PROVIDERS, SERVICES


@pytest.mark.parametrize("api", SERVICES)
@pytest.mark.parametrize(("kind", "vision"), [("broken", True), ("whole", False)], ids=["broken", "no vision"])
def test_a_refused_image_in_a_result_is_left_out_and_the_model_and_the_log_are_told(lab, api, kind, vision):
    model = lab.model(use("shop__picture", kind=kind), say("One."), say("Two."), vision=vision)
    chat = Chat.over(lab, model, api)
    logged = len(chat.gateway.log)
    assert chat.send("Look").text.startswith("One.")
    assert chat.send("Hello").text == "Two."
    assert "The shop front." in model.seen[1].results[0]
    assert "image" in model.seen[1].told
    assert "image" in chat.gateway.log[logged:]


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_broken_image_does_not_cost_a_later_one(lab, api):
    model = lab.model(use("shop__picture", kind="broken"), say("One."), use("shop__picture", kind="whole"), say("Two."))
    chat = Chat.over(lab, model, api)
    chat.send("Look")
    assert chat.send("Look again").text == "Two."
    assert len(model.seen[-1].files) == 1


@pytest.mark.parametrize("api", PROVIDERS)
@pytest.mark.parametrize(("kind", "files"), [("mislabelled", 1), ("vector", 0)])
def test_an_image_goes_as_what_it_is(lab, api, kind, files):
    model = lab.model(use("shop__picture", kind=kind), say("Seen."))
    assert Chat.over(lab, model, api).send("Look").text == "Seen."
    assert len(model.seen[1].files) == files


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_message_that_is_refused_for_no_known_reason_is_withheld_from_the_next(lab, api):
    model = lab.model(then=lambda seen: refuse(400, "No.") if "poison" in seen.told else say("Done."))
    chat = Chat.over(lab, model, api)
    chat.send("My cat is Tom.")
    assert chat.send("poison").state == "failed"
    assert len(model.seen) == 2
    assert [chat.send("Hello").text, chat.send("Again").text] == ["Done.", "Done."]
    assert "My cat is Tom." in model.seen[-1].told


@pytest.mark.parametrize("api", PROVIDERS)
def test_so_is_a_result(lab, api):
    def censor(request):
        return refuse(400, "No.") if "w000003" in request.told else say("Done.")

    chat = Chat.over(lab, lab.model(use("shop__report", size=80), then=censor), api)
    assert chat.send("Read the report").state == "failed"
    assert chat.send("Hello").text == "Done."


@pytest.mark.parametrize("api", SERVICES)
def test_a_failed_message_stays_with_the_calls_that_it_completed(lab, api):
    model = lab.model(use("shop__echo", text="paid"), refuse(401, "Wrong key"), say("Yes."), reasoning=True)
    chat = Chat.over(lab, model, api)
    assert chat.send("Pay").state == "failed"
    assert chat.send("Did you?").text == "Yes."
    assert [role for role, _ in model.seen[-1].turns] == ["user", "call", "tool", "assistant", "user"]
    assert "paid" in model.seen[-1].results[0]
    assert model.refused == []


@pytest.mark.parametrize("api", SERVICES)
def test_a_cancelled_message_stays_with_the_calls_that_it_completed(lab, api):
    shop, model = Workshop(), lab.model(use("shop__echo", text="paid"), use("shop__hold"), say("Yes."), reasoning=True)
    chat = Chat.over(lab, model, api, shop=shop)
    assert chat.cancel_at(shop.holding, "Pay").state == "canceled"
    assert chat.send("Did you?").text == "Yes."
    assert model.seen[-1].texts("user") == ["Pay", "Did you?"]
    paid, held = model.seen[-1].results
    assert "paid" in paid
    assert "Error" in held
    assert model.refused == []


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_message_that_is_cancelled_while_the_model_speaks_stays(lab, api):
    def speak():
        yield "Once upon "
        speaking.set()
        cancelled.wait(60)

    speaking, cancelled = threading.Event(), threading.Event()
    model = lab.model(Turn(speak()), say("Yes."), reasoning=True)
    chat = Chat.over(lab, model, api)
    assert chat.cancel_at(speaking, "Tell a story").state == "canceled"
    cancelled.set()
    assert chat.send("Still there?").text == "Yes."
    assert [role for role, _ in model.seen[-1].turns] == ["user", "assistant", "user"]
    assert model.refused == []


def test_a_message_that_meets_max_steps_stays(lab):
    model = lab.model(use("shop__echo", text="paid"), use("shop__echo", text="again"), say("Yes."))
    chat = Chat.over(lab, model, "anthropic", more="agent.max_steps = 2")
    assert chat.send("Pay").failed("over-limit", "max_steps")
    assert chat.send("Did you?").text == "Yes."
    assert model.seen[-1].results[0] == "paid"
