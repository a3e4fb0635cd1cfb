"""Requests that look alike, or that cross. A repeat finds its own task, and nobody finds another's."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Lab, eventually, say, use
from harness.process import PATIENCE
from peers.mcp_bank import PAY, PEOPLE, Bank, Client, Desk, collected, new_payment, pending, receipt, texts
from peers.mcp_wire import ERAS
from team.people import reaches

BALANCE = "bank__balance"
MORE = """
    plugins.probe.source = "${PROBE}"
    callers.busy = { key = "busy", concurrent_tasks = 1 }
"""


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, issuer, bank, model):
    return module_lab.serve(issuer.config() + model.config() + bank.config() + PEOPLE + MORE)


@pytest.fixture(scope="module", params=ERAS)
def front(request, module_lab, gateway):
    """Another gateway, whose callers all reach the first with one key."""
    own = module_lab.enter_context(Lab(module_lab.directory / f"front-{request.param}"))
    front = own.serve(f"""
        callers = {{ eve.key = "eve", fay.key = "fay" }}
        [upstreams.back]
        mcp = "{gateway.url}/mcp"
        mcp_version = "{request.param}"
        prefix = ""
        headers.Authorization = "Bearer ann"
    """)
    module_lab.processes += own.processes
    return front


@pytest.fixture(scope="module")
def desk(gateway):
    return Desk(gateway.with_key("root"))


@pytest.fixture
def caller(gateway, ann):
    return ann.at(gateway)


@pytest.fixture
def payment():
    return new_payment()


def once(go: threading.Event, turn):
    """A step of the model's that waits to be let go."""

    def step(_request):
        go.wait(PATIENCE)
        return turn

    return step


def chat(client: Client, message: str) -> dict:
    return client.call({"message": message}, "chat")


def post(caller, *said: str):
    """Sends a history to `/v1`. The user and the assistant speak in turn."""
    messages = [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(said)]
    return caller.post("/v1/chat/completions", {"model": "sandgate", "messages": messages})


def answer(caller, *said: str) -> str:
    reply = post(caller, *said)
    assert reply.status == 200, reply.body
    return reply.body["choices"][0]["message"]["content"]


def hold_for_each(front, desk, payment) -> list[tuple]:
    """Eve and then Fay make the same call. Gives each one's view of the front, task there, and hold at the back."""
    made, known = [], set()
    for key in ("eve", "fay"):
        person = front.with_key(key)
        task = person.a2a.start(payment, skill=PAY)["id"]
        (hold,) = eventually(lambda: set(desk.holds(payment)) - known)
        known.add(hold)
        made.append((person, task, hold))
    return made


@pytest.mark.parametrize("held_first", ["original", "retry"])
def test_a_chat_that_is_sent_again_before_its_call_is_held_pays_once(
    lab, caller, bank, desk, model, payment, held_first
):
    go = {"original": threading.Event(), "retry": threading.Event()}
    model.script(*(once(event, use(PAY, **payment)) for event in go.values()), then=say("Paid."))
    original = Client(caller).begin({"message": "Pay"}, "chat")
    eventually(lambda: model.seen)
    original.close()
    lab.callback(Client(caller).begin({"message": "Pay"}, "chat").close)
    eventually(lambda: len(model.seen) == 2)

    go.pop(held_first).set()
    task = desk.hold(payment)
    go.popitem()[1].set()

    (twin,) = (other for other in caller.get("/api/v1/tasks")["tasks"] if other["id"] != task)
    reaches(caller, twin, "canceled")
    assert desk.holds(payment) == [task]
    assert (desk.settle(task).state, bank.payments(payment)) == ("completed", 1)


def test_a_session_with_its_own_conversation_does_not_collect_anothers_outcome(caller, bank, desk, model, payment):
    model.script(say("Shall I pay?"), say("Shall I book?"), use(PAY, **payment), say("Paid."), say("Booked."))
    paying, booking = Client(caller), Client(caller)
    chat(paying, "The invoice")
    chat(booking, "The room")
    desk.settle(pending(chat(paying, "Yes")))

    assert texts(chat(booking, "Yes")) == ["Booked."]
    assert (collected(chat(paying, "Yes")), bank.payments(payment)) == ("Paid.", 1)


@pytest.mark.parametrize("word", ["Yes", "By post"])
def test_the_word_that_led_to_a_hold_can_answer_a_later_question(caller, desk, model, payment, word):
    model.script(use(PAY, **payment), use("probe__ask", text="A receipt?"), say("Done."), say("Anew."))
    client = Client(caller)
    desk.decide(task := pending(chat(client, "Yes")), "approve")
    reaches(caller, {"id": task}, "input-required")
    assert "A receipt?" in texts(chat(client, "Yes"))[0]

    assert texts(chat(client, word)) == ["Done."]
    assert model.seen[-1].results == [receipt(payment), word]
    assert texts(chat(client, "Yes")) == ["Anew."]


def test_two_people_behind_another_gateway_have_a_hold_and_a_payment_each(front, bank, desk, payment):
    for count, (person, task, hold) in enumerate(hold_for_each(front, desk, payment), 1):
        desk.settle(hold)
        assert (person.a2a.settled(task).text, bank.payments(payment)) == (receipt(payment), count)


@pytest.mark.parametrize("leaver", [0, 1], ids=["first", "second"])
def test_a_cancel_behind_another_gateway_drops_only_that_persons_hold(front, bank, desk, payment, leaver):
    made = hold_for_each(front, desk, payment)
    person, task, hold = made.pop(leaver)
    person.a2a.cancel(task)
    assert desk.ended(hold).state == "canceled"

    [(person, task, hold)] = made
    assert desk.holds(payment) == [hold]
    desk.settle(hold)
    assert (person.a2a.settled(task).text, bank.payments(payment)) == (receipt(payment), 1)


def test_an_approved_call_is_collected_after_its_policy_is_removed(lab, bank, payment):
    first = lab.serve(bank.config() + PEOPLE)
    Desk(first.with_key("root")).settle(pending(Client(first.with_key("ann")).call(payment)))
    first.stop()

    second = lab.serve(f'upstreams.bank.mcp = "{bank.url}"\n{PEOPLE}')
    result = Client(second.with_key("ann")).call(payment)
    assert bank.payments(payment) == 1
    assert collected(result) == receipt(payment)


def test_a_follow_up_to_a_held_completion_is_told_to_wait_and_the_chat_goes_on(caller, desk, model, payment):
    model.script(use(PAY, **payment), say("Paid."), say("It went through."))
    held = answer(caller, "Pay")
    history = ["Pay", held, "How did it go?"]
    assert desk.hold(payment) in held
    assert answer(caller, *history) == held

    desk.settle(desk.hold(payment))
    assert answer(caller, *history, held, "And now?") == "It went through."
    assert model.seen[-1].results == [receipt(payment)]


def test_a_follow_up_to_a_held_completion_does_not_let_the_model_pay_again(caller, bank, desk, model, payment):
    model.script(then=lambda request: say("Paid.") if receipt(payment) in request.results else use(PAY, **payment))
    held = answer(caller, "Pay")
    assert answer(caller, "Pay", held, "Try again") == held
    desk.settle(desk.hold(payment))
    assert (desk.holds(payment), bank.payments(payment)) == ([], 1)


def test_two_completions_that_open_alike_do_not_see_each_others_tool_results(caller, model):
    model.script(use(BALANCE, to="first"), say("Done."), use(BALANCE, to="second"), then=say("Done."))
    assert [answer(caller, "Look") for _ in range(2)] == ["Done."] * 2

    # Nothing tells the gateway which chat is which.
    for question in ("Which?", "Whose?"):
        answer(caller, "Look", "Done.", question)
    assert [request.results for request in model.seen[4:]] == [[], []]


def test_a_completion_that_was_refused_for_a_limit_keeps_its_tool_results(gateway, model, payment):
    busy, go = gateway.with_key("busy"), threading.Event()
    model.script(use(BALANCE, **payment), say("Done."), once(go, say("At last.")), say("More."))
    history = ["Look", answer(busy, "Look"), "Go on"]
    with ThreadPoolExecutor() as pool:
        other = pool.submit(answer, busy, "Something else")
        eventually(lambda: len(model.seen) == 3)
        refused = post(busy, *history)
        go.set()
    assert (refused.status, other.result()) == (429, "At last.")

    assert answer(busy, *history) == "More."
    assert model.seen[-1].results == [receipt(payment)]
