"""The Playground's chat: its calls and their marks, its agents, and what outlasts a reload."""

import threading

import pytest
from playwright.sync_api import expect

from console.conftest import CONFIG
from harness import Turn, refuse, say, use
from harness.process import PATIENCE

NAP = use("probe__sleep", millis=50_000)


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    poet = 'agents.poet = { name = "Poet", model = "scripted:test", instructions = "Answer in verse." }\n'
    return module_lab.serve(model.config("anthropic") + poet + CONFIG).with_key("clerk-key")


def mark(console, name):
    return console.page.get_by_role("log").get_by_role("img", name=name, exact=True)


def task_id(console):
    return console.page.get_by_role("link", name="Open task").last.get_attribute("href").removeprefix("#/tasks/")


def test_the_chat_shows_tool_calls_and_streams_the_answer(console, gateway, model):
    seen = threading.Event()

    def pieces():
        yield "It is "
        seen.wait(PATIENCE)
        yield "42."

    calls = say("Let me see.") + use("calc__evaluate", expression="6 * 7") + use("notes__delete", title="sums")
    model.script(calls, Turn(pieces()), say("You are welcome."))
    page = console.open(gateway, "playground", "ada-key")
    log = page.get_by_role("log")
    console.say("What is six times seven?")

    expect(log.get_by_text("It is", exact=True)).to_be_visible()
    expect(log).to_contain_text("Let me see.")
    allowed, denied = log.locator("details").all()
    expect(allowed.locator("summary")).to_have_text('calc__evaluate{"expression":"6 * 7"}')
    expect(allowed.get_by_role("img", name="Done")).to_be_visible()
    expect(denied.get_by_role("img", name="Failed")).to_be_visible()
    expect(denied).to_contain_text("house-rules")
    seen.set()
    expect(log.get_by_text("It is 42.", exact=True)).to_be_visible()
    expect(log).to_contain_text("Tokens: 20 in · 10 out")

    console.go("Tasks")
    console.go("Playground")
    console.say("Thanks")
    expect(log).to_contain_text("You are welcome.")
    assert "six times seven" in repr(model.seen[-1])

    model.script(refuse(400, "no such model"))
    console.button("New chat").click()
    console.say("Hello")
    expect(log).to_contain_text("no such model")
    assert "six times seven" not in repr(model.seen[-1])


def test_the_chat_takes_answers_waits_for_an_approver_and_can_be_stopped(console, gateway, model):
    model.script(
        use("probe__ask", text="Which city?"),
        lambda request: use("notes__save", title="trip", text=request.results[-1]),
        say("Noted."),
        NAP,
    )
    page = console.open(gateway, "playground", "clerk-key")
    log = page.get_by_role("log")
    console.say("Plan a trip")
    expect(page.get_by_role("form", name="Question")).to_contain_text("[probe] Which city?")
    expect(page.get_by_label("Answer")).to_be_focused()
    expect(mark(console, "Waiting")).to_be_visible()
    page.keyboard.type("Lisbon\n")

    held = page.get_by_role("article", name="Held call to notes__save")
    expect(held).to_contain_text('"text": "Lisbon"')
    expect(held).to_contain_text("This call waits for an approver.")
    expect(mark(console, "Done")).to_have_count(1)
    expect(mark(console, "Waiting")).to_have_count(1)
    boss = gateway.with_key("boss-key")
    [task] = boss.get("/api/v1/tasks?held=true")["tasks"]
    assert boss.post(f"/api/v1/tasks/{task['id']}/approve").status == 200
    expect(log).to_contain_text("Noted.")
    expect(held).to_have_count(0)
    expect(mark(console, "Done")).to_have_count(2)

    console.say("Take a nap")
    expect(mark(console, "Running")).to_be_visible()
    console.button("Stop").click()
    expect(log).to_contain_text("Canceled")
    expect(log.locator("details").last).to_contain_text("Stopped; it may have taken effect")
    expect(mark(console, "Running")).to_have_count(0)
    expect(console.button("Send")).to_be_visible()


def test_calls_are_followed_after_a_form_is_sent_and_after_a_question_is_declined(console, gateway, model):
    nights = {"type": "object", "properties": {"nights": {"type": "integer"}}}
    model.script(use("probe__ask", text="How long?", schema=nights), use("probe__ask", text="Why?"), say("Booked."))
    page = console.open(gateway, "playground", "clerk-key")
    console.say("Book a room")
    page.get_by_label("nights").fill("3")
    console.button("Send answer").click()
    expect(page.get_by_role("form", name="Question")).to_contain_text("Why?")
    console.button("Decline").click()
    expect(page.get_by_role("log")).to_contain_text("Booked.")
    expect(mark(console, "Done")).to_have_count(1)
    expect(mark(console, "Failed")).to_have_count(1)
    said = ["Book a room", '{"nights":3}', "Declined"]
    expect(page.locator(".said")).to_have_text(said)
    page.reload()
    expect(page.locator(".said")).to_have_text(said)


def test_an_answer_that_comes_second_is_refused_and_not_shown_as_said(console, gateway, model):
    console.allow_failure(409)
    model.script(use("probe__ask", text="Which city?"), use("probe__ask", text="Which day?"))
    page = console.open(gateway, "playground", "clerk-key")
    console.say("Plan a trip")
    page.get_by_label("Answer").fill("Lisbon")

    def answer_first(route):
        gateway.post(f"/api/v1/tasks/{task}/answer", {"text": "Porto"})
        route.continue_()

    task = task_id(console)
    page.route("**/messages", answer_first)
    console.button("Send answer").click()
    console.button("Show it").click()
    expect(page.get_by_role("form", name="Question")).to_contain_text("Which day?")
    expect(console.alert).to_contain_text("This answer was not taken")
    expect(page.locator(".said")).to_have_text(["Plan a trip"])


def test_a_question_does_not_take_the_rest_of_a_message_that_is_being_typed(console, gateway, model):
    typing = threading.Event()
    model.script(lambda _: typing.wait(PATIENCE) and use("probe__ask", text="Sell the house?"))
    page = console.open(gateway, "playground", "clerk-key")
    console.say("Tidy up")
    page.get_by_label("Message").press_sequentially("Tea? ")
    typing.set()
    expect(page.get_by_role("form", name="Question")).to_be_visible()
    page.keyboard.type("Yes\n")
    expect(page.get_by_label("Message")).to_have_value("Tea? Yes")
    expect(page.get_by_label("Answer")).to_be_empty()


def test_a_call_whose_end_is_not_streamed_does_not_stay_running(console, gateway, model):
    model.script(use("probe__ask", text="Which city?"), NAP)
    page = console.open(gateway, "playground", "clerk-key")
    console.say("Plan a trip")
    expect(mark(console, "Waiting")).to_be_visible()
    gateway.post(f"/api/v1/tasks/{task_id(console)}/answer", {"text": "Porto"})
    expect(mark(console, "Outcome not seen")).to_be_visible()
    console.button("Stop").click()
    expect(page.get_by_role("log")).to_contain_text("Canceled")


def test_a_stream_that_breaks_during_a_call_still_ends_with_the_answer(console, gateway, model):
    model.script(use("calc__evaluate", expression="6 * 7"), say("It is 42."))
    page = console.open(gateway, "playground", "clerk-key")

    def break_before_the_result(route):
        before, result, _ = route.fetch().text().partition('"tool-result"')
        assert result
        route.fulfill(content_type="text/event-stream", body=before)

    page.route("**/messages", break_before_the_result)
    console.say("What is six times seven?")
    expect(page.locator(".reply.ended")).to_contain_text("It is 42.")
    expect(mark(console, "Outcome not seen")).to_be_visible()


@pytest.mark.parametrize("key", ["ada-key", "clerk-key"])
def test_a_calls_result_is_shown_to_an_admin_only(console, gateway, model, key):
    nested = use("probe__call", name="calc__evaluate", arguments={"expression": "6 * 7"})
    sums = use("calc__evaluate", expression="2 ^ 10") + use("calc__evaluate", expression="6 * 7")
    model.script(nested + sums, say("There."))
    page = console.open(gateway, "playground", key)
    console.say("Do some sums")
    expect(page.locator(".reply.ended")).to_contain_text("There.")
    calls = page.get_by_role("log").locator("details").all()
    for call, result in zip(calls, ["42", "1024", "42"], strict=True):
        call.locator("summary").click()
        expect(call).to_contain_text(f"Result{result}" if key == "ada-key" else "Only an admin sees")


def test_each_agent_has_a_conversation_of_its_own(console, gateway, model):
    model.script(say("Good day."), say("Roses are red."))
    page = console.open(gateway, "playground", "clerk-key")
    log, agent = page.get_by_role("log"), page.get_by_label("Agent")
    console.say("Hello, desk")
    expect(log).to_contain_text("Good day.")
    agent.select_option(label="Poet")
    console.say("Hello, poet")
    expect(log).to_contain_text("Roses are red.")
    assert ["in verse" in repr(request) for request in model.seen] == [False, True]

    page.reload()
    expect(agent).to_have_value("poet")
    expect(log.locator(".said")).to_have_text(["Hello, poet"])
    agent.select_option(label="Front desk")
    expect(log.locator(".said")).to_have_text(["Hello, desk"])


def test_a_conversation_goes_on_after_a_reload_and_ends_with_signing_out(console, gateway, model):
    model.script(say("Hello, **you**."), use("probe__ask", text="Which city?"), say("Booked."), say("Welcome."))
    page = console.open(gateway, "playground", "clerk-key")
    log = page.get_by_role("log")
    console.say("Hello")
    console.say("Plan a trip")
    expect(page.get_by_label("Answer")).to_be_visible()

    page.reload()
    expect(log.locator(".markdown strong")).to_have_text("you")
    page.get_by_label("Answer").press_sequentially("Lisbon\n")
    expect(log).to_contain_text("Booked.")
    page.reload()
    console.say("Thanks")
    expect(log).to_contain_text("Welcome.")
    expect(log.locator(".said")).to_have_text(["Hello", "Plan a trip", "Lisbon", "Thanks"])
    assert "Plan a trip" in repr(model.seen[-1])

    console.button("Sign out").click()
    console.sign_in("clerk-key")
    expect(log).to_contain_text("Talk to the agent")


def test_an_anonymous_visitor_keeps_a_conversation_too(console, lab):
    page = console.open(lab.serve('plugins.probe.source = "${PROBE}"'), "playground")
    console.say('/probe__echo {"text": "# *as it is*"}')
    expect(page.locator(".reply.ended")).to_be_visible()
    page.reload()
    expect(page.get_by_role("log").get_by_text("# *as it is*", exact=True)).to_be_visible()


def test_a_task_can_still_be_stopped_after_new_chat(console, gateway, model):
    model.script(NAP)
    page = console.open(gateway, "playground", "clerk-key")
    console.say("Take a nap")
    expect(mark(console, "Running")).to_be_visible()
    task = task_id(console)
    console.button("New chat").click()
    expect(page.get_by_role("log")).to_contain_text("Talk to the agent")
    notice = page.get_by_text("Still at work: Take a nap")
    expect(notice).to_be_visible()
    console.button("Stop it").click()
    expect(notice).to_have_count(0)
    assert gateway.a2a.settled(task).state == "canceled"


def test_stop_waits_for_a_message_that_is_still_on_its_way(console, gateway, model):
    model.script(NAP)
    page = console.open(gateway, "playground", "clerk-key")

    def stop_first(route):
        console.button("Stop").click()
        route.continue_()

    page.route("**/messages", stop_first)
    console.say("Take a nap")
    expect(page.get_by_role("log")).to_contain_text("Canceled")
