"""The Tasks and Approvals pages: see what a task did, and steer one that waits."""

import re

from playwright.sync_api import expect

from harness import say, use


def test_a_task_is_found_by_filters_and_opens_as_a_waterfall(console, gateway, model):
    page = console.open(gateway, "tasks", "ada-key")
    expect(page.get_by_text("No tasks yet")).to_be_visible()

    steps = [
        {"op": "log", "text": "Adding up"},
        {"op": "call", "name": "calc__evaluate", "arguments": {"expression": "6 * 7"}},
    ]
    model.script(use("probe__script", steps=steps), use("notes__delete", title="sums"), say("It is 42."))
    gateway.a2a.send("Do the sums")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(1)
    gateway.with_key("boss-key").a2a.send({}, skill="probe__trap")
    console.button("Show 1 more task").click()
    expect(rows).to_have_text([re.compile("probe__trapFailedboss"), re.compile("Do the sumsCompletedclerk.*45")])

    page.get_by_label("State").select_option("Failed")
    expect(rows).to_have_text([re.compile("probe__trap")])
    page.get_by_label("Caller").fill("clerk")
    console.button("Filter").click()
    expect(page.get_by_text("No task matches")).to_be_visible()
    page.get_by_label("State").select_option("Any state")
    expect(rows).to_have_text([re.compile("Do the sums")])

    rows.click()
    expect(console.title).to_have_text("Do the sums")
    expect(console.fact("Tokens")).to_have_text("30 in · 15 out")
    expect(console.panel("Messages")).to_contain_text("It is 42.")
    timeline = console.panel("Timeline")
    expect(timeline.locator("[data-kind=model] summary")).to_have_text([re.compile(r"10 in · 5 out[\d.]+ m?s")] * 3)
    calls = timeline.locator("[data-kind=call]")
    expect(calls.locator("summary")).to_contain_text(["probe__script", "calc__evaluate", "notes__deletedenied"])
    expect(timeline.locator("[data-kind=policy] summary").first).to_contain_text("house-rulesallow")
    expect(timeline.locator(".log")).to_have_text("infoAdding up")

    outer, inner, later = (bar.bounding_box() for bar in calls.locator(".bar").all())
    assert outer["x"] <= inner["x"] <= later["x"]
    assert outer["width"] >= inner["width"]
    calls.nth(1).click()
    expect(calls.nth(1).get_by_text('"expression": "6 * 7"')).to_be_visible()


def test_a_question_is_answered_in_the_form_of_its_schema_or_declined(console, gateway):
    schema = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
    steps = [
        {"op": "ask", "text": "How many?", "schema": schema},
        {"op": "ask", "text": "Where to?"},
        {"op": "ask", "text": "Any insurance?", "catch": True},
    ]
    task = gateway.a2a.send({"steps": steps}, skill="probe__script")
    page = console.open(gateway, f"tasks/{task['id']}", "ada-key")
    question = page.get_by_role("form", name="Question")
    expect(console.fact("State")).to_have_text("Needs an answer")
    question.get_by_label("seats").fill("2")
    console.button("Send answer").click()
    question.get_by_label("Answer").fill("Lisbon")
    console.button("Send answer").click()
    expect(question).to_contain_text("Any insurance?")
    console.button("Decline").click()

    expect(console.fact("State")).to_have_text("Completed")
    expect(console.panel("Timeline").locator("[data-kind=question]")).to_have_count(3)
    expect(console.panel("Messages").get_by_role("term")).to_have_text(["clerk", *["Question", "ada"] * 3, "Answer"])
    expect(console.panel("Messages").get_by_role("definition").nth(6)).to_have_text("Declined")
    assert gateway.a2a.get(task["id"]).data == ['{"seats":2}', "Lisbon", "ERROR denied: the caller declined to answer"]


def test_an_answer_of_spaces_is_not_sent(console, gateway):
    task = gateway.a2a.send({"steps": [{"op": "ask", "text": "Where to?"}]}, skill="probe__script")
    page = console.open(gateway, f"tasks/{task['id']}", "clerk-key")
    answer = page.get_by_label("Answer")
    answer.fill("   ")
    console.button("Send answer").click()
    expect(answer).to_be_focused()
    expect(answer).to_have_js_property("validationMessage", "Write an answer, or decline.")
    answer.fill("Lisbon")
    answer.press("Enter")
    expect(console.fact("State")).to_have_text("Completed")
    assert gateway.a2a.get(task["id"]).data == ["Lisbon"]


def test_an_open_page_does_not_use_up_a_callers_requests(console, lab):
    config = 'plugins.probe.source = "${PROBE}"\ncallers.clerk = { key = "clerk-key", requests_per_minute = 5 }'
    gateway = lab.serve(config).with_key("clerk-key")
    task = gateway.a2a.send({"steps": [{"op": "ask", "text": "Where to?"}]}, skill="probe__script")
    page = console.open(gateway, f"tasks/{task['id']}", "clerk-key")
    for _ in range(6):
        with page.expect_response(f"**/tasks/{task['id']}") as polled:
            pass
        assert polled.value.ok
    page.get_by_label("Answer").fill("Lisbon")
    console.button("Send answer").click()
    expect(console.fact("State")).to_have_text("Completed")


def test_an_approver_approves_one_call_and_rejects_another(console, gateway):
    page = console.open(gateway, key="boss-key")
    expect(console.title).to_have_text("Approvals")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()

    unwise = gateway.a2a.send({"title": "invoice", "text": "Pay \u202e001"}, skill="notes__save")
    first, second = page.get_by_role("article").nth(0), page.get_by_role("article").nth(1)
    expect(first).to_contain_text(r'"text": "Pay \u202e001"')
    expect(console.fact("Asked by")).to_have_text("clerk")
    first.get_by_label("Reason").fill("Not on a Friday.")

    wise = gateway.a2a.send({"title": "lunch", "text": "Soup"}, skill="notes__save")
    expect(console.pages.filter(has_text="Approvals")).to_have_text("Approvals2")
    expect(second).to_contain_text('"title": "lunch"')
    expect(first.get_by_label("Reason")).to_be_focused()

    second.get_by_role("button", name="Approve").click()
    assert gateway.a2a.settled(wise["id"]).state == "completed"
    assert gateway.call("notes__read", title="lunch").text == "Soup"
    first.get_by_role("button", name="Reject").click()
    assert gateway.a2a.settled(unwise["id"]).failed("denied", "Not on a Friday.")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_an_admin_approves_from_the_task_and_sees_the_wait_in_its_timeline(console, gateway):
    task = gateway.a2a.send({"title": "dinner", "text": "Stew"}, skill="notes__save")
    page = console.open(gateway, "tasks?state=held", "ada-key")
    page.locator("tbody tr").click()
    expect(console.fact("State")).to_have_text("Needs approval")
    console.button("Approve").click()
    expect(console.fact("State")).to_have_text("Completed")
    expect(console.panel("Messages")).to_contain_text("adaApproved notes__save")
    expect(console.panel("Timeline").locator("[data-kind=policy] summary").first).to_contain_text("confirm")
    expect(console.panel("Timeline").locator("[data-kind=approval]")).to_contain_text("approved by ada")
    assert gateway.a2a.get(task["id"]).state == "completed"
