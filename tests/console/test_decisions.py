"""Approvers among others: who asked, who was first, and what each has decided."""

import re

import pytest
from playwright.sync_api import expect

from console.browser import MARKUP


def hold(gateway, title: str) -> str:
    return gateway.a2a.send({"title": title, "text": "…"}, skill="notes__save")["id"]


def decide(gateway, approver: str, task: str, action: str, **grounds: str) -> None:
    assert gateway.with_key(f"{approver}-key").post(f"/api/v1/tasks/{task}/{action}", grounds).status == 200


def just_before(page, action: str, happening) -> None:
    """Lets something happen between a click and its arrival."""

    def intercept(route):
        happening()
        route.continue_()

    page.route(f"**/{action}", intercept, times=1)


def test_the_history_has_an_approvers_own_decisions_newest_first(console, gateway):
    page = console.open(gateway, "approvals/history", "boss-key")
    expect(page.get_by_text("No decisions")).to_be_visible()
    page.get_by_role("link", name="Waiting", exact=True).click()

    bot = gateway.with_headers({"Authorization": "Bearer clerk-key", "X-Agent-Id": "bot-7"})
    hold(bot, "invoice")
    expect(console.fact("Asked by")).to_have_text("clerk, as bot-7")
    page.get_by_label("Reason").fill(MARKUP)
    console.button("Reject").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    decide(gateway, "ada", hold(gateway, "not his"), "approve")
    decide(gateway, "boss", hold(gateway, "lunch"), "approve")

    page.get_by_role("link", name="History").click()
    rows = page.get_by_role("list", name="Your decisions").get_by_role("listitem")
    expect(rows.locator("summary")).to_contain_text(["Approvednotes__saveclerk", "Rejectednotes__saveclerk, as bot-7"])
    expect(rows).to_have_count(2)
    rows.last.click()
    expect(rows.last.get_by_text('"title": "invoice"')).to_be_visible()
    console.shows_markup_as_text(rows.last)
    expect(rows.get_by_role("link")).to_have_count(0)

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_older_decisions_are_on_further_pages(console, gateway):
    for number in range(51):
        decide(gateway, "ada", hold(gateway, f"note {number}"), "reject")
    page = console.open(gateway, "approvals/history", "ada-key")
    rows = page.get_by_role("listitem")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows.first).to_contain_text('"title": "note 0"')
    expect(page.get_by_role("link", name="Newer")).to_be_visible()
    rows.first.click()
    rows.first.get_by_role("link").click()
    expect(console.fact("State")).to_have_text("Failed")


def test_the_loser_of_a_race_is_told_who_decided_what_until_dismissing_it(console, gateway):
    console.allow_failure(409)
    first, second = hold(gateway, "a"), hold(gateway, "b")
    page = console.open(gateway, key="boss-key")
    cards = page.get_by_role("article")
    just_before(page, "reject", lambda: decide(gateway, "ada", first, "approve", reason="It is paid for"))
    cards.first.get_by_role("button", name="Reject").click()
    expect(console.alert).to_have_text(re.compile("too late. ada approved this call .*: It is paid for"))

    expect(console.pages.filter(has_text="Approvals")).to_have_text("Approvals1")
    expect(cards).to_contain_text(['"title": "a"', '"title": "b"'])
    expect(cards.first.get_by_role("button")).to_have_text(["Dismiss"])
    console.button("Dismiss").click()
    expect(cards).to_have_count(1)

    just_before(page, "approve", lambda: gateway.a2a.cancel(second))
    console.button("Approve").click()
    expect(console.alert).to_contain_text("That call was canceled")
    console.button("Dismiss").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


@pytest.mark.parametrize(("loser", "winner"), [("boss", "ada"), ("ada", "boss")])
def test_a_race_that_is_lost_on_the_page_of_the_task_is_told_there(console, gateway, loser, winner):
    console.allow_failure(409)
    task = hold(gateway, "c")
    page = console.open(gateway, f"tasks/{task}", f"{loser}-key")
    just_before(page, "approve", lambda: decide(gateway, winner, task, "reject"))
    console.button("Approve").click()
    expect(console.button("Approve")).to_have_count(0)
    expect(console.alert).to_contain_text(f"{winner} rejected this call")


def test_an_open_task_loses_its_buttons_when_another_approver_decides(console, gateway):
    console.allow_failure(409)
    task = hold(gateway, "d")
    page = console.open(gateway, f"tasks/{task}", "boss-key")
    expect(console.button("Approve")).to_be_visible()
    decide(gateway, "ada", task, "approve")
    expect(page.get_by_text("This call no longer waits")).to_be_visible()
    expect(page.get_by_text("ada approved this call")).to_be_visible()
    expect(console.button("Approve")).to_have_count(0)
    expect(console.alert).to_have_count(0)


def test_an_approvers_own_call_waits_for_another(console, gateway):
    task = hold(gateway.with_key("boss-key"), "mine")
    for address in ("approvals", f"tasks/{task}"):
        page = console.open(gateway, address, "boss-key" if address == "approvals" else None)
        expect(page.get_by_role("article")).to_contain_text("This call waits for another approver.")
        expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)
    decide(gateway, "ada", task, "reject")


def test_with_allow_self_only_an_own_call_within_approve_has_buttons(console, lab):
    gateway = lab.serve("""
        plugins.notes = { source = "builtin:notes", allow.kv = true }
        policies = [{ source = "builtin:rules", config.default = "confirm" }]
        approvals.allow_self = true
        callers.boss = { key = "boss-key", approve = ["notes__save"] }
    """).with_key("boss-key")
    hold(gateway, "mine")
    gateway.a2a.send({"title": "mine"}, skill="notes__delete")
    cards = console.open(gateway, key="boss-key").get_by_role("article")
    expect(cards.first.get_by_role("button")).to_have_text(["Reject", "Approve"])
    expect(cards.last).to_contain_text("This call waits for another approver.")


def test_enter_in_the_reason_leads_to_the_buttons_and_decides_nothing(console, gateway):
    task = hold(gateway, "e")
    page = console.open(gateway, key="boss-key")
    page.get_by_label("Reason").fill("Too dear")
    page.keyboard.press("Enter")
    expect(console.button("Reject")).to_be_focused()
    expect(page.get_by_role("status")).to_have_text("Now choose Reject or Approve")
    assert gateway.a2a.get(task).state == "working"
    page.keyboard.press("Enter")
    assert gateway.a2a.settled(task).failed("denied", "Too dear")


def test_a_long_queue_begins_with_its_oldest_call_and_all_of_it_is_reached(console, gateway):
    console.allow_failure(409)
    tasks = [hold(gateway, f"note {number}") for number in range(130)]
    page = console.open(gateway, "approvals", "ada-key")
    cards = page.locator("article")
    expect(cards).to_have_count(100)
    expect(cards.first).to_contain_text('"title": "note 0"')
    cards.first.get_by_label("Reason").fill("Reading")
    tasks.append(hold(gateway, "newest"))
    expect(console.pages.filter(has_text="Approvals")).to_have_text("Approvals131")
    expect(page.get_by_text("31 more waiting.")).to_be_visible()
    expect(cards.first.get_by_label("Reason")).to_have_value("Reading")

    console.button("Show more").click()
    expect(cards).to_have_count(131)
    expect(cards.last).to_contain_text('"title": "newest"')

    console.button("Sign out").click()
    console.sign_in("boss-key")
    expect(console.pages.filter(has_text="Approvals")).to_have_text("Approvals100+")
    expect(cards.first).to_contain_text('"title": "note 0"')
    console.button("Show more").click()
    expect(cards).to_have_count(131)

    page.evaluate("scrollTo(0, 0)")
    gateway.a2a.cancel(tasks.pop())
    expect(cards).to_have_count(130)
    for task in tasks:
        gateway.a2a.cancel(task)
