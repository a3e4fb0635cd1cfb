"""Finding a task: search, filters, pages, and rows that stay where they are."""

import re

from playwright.sync_api import expect

from harness import say, use

ASK = {"steps": [{"op": "ask", "text": "Where to?"}]}


def search(console, text: str) -> None:
    console.page.get_by_label("Search").fill(text)
    console.page.keyboard.press("Enter")


def test_tasks_of_one_minute_show_ids_that_differ_and_that_the_search_finds(console, gateway):
    tasks = [gateway.a2a.send(f"{number} + 1000", skill="calc__evaluate") for number in range(3)]
    page = console.open(gateway, f"tasks/{tasks[1]['id']}", "clerk-key")
    expect(console.fact("Task")).to_have_text(tasks[1]["id"][-8:])
    expect(console.fact("Context")).to_have_text(tasks[1]["contextId"][-8:])

    console.fact("Context").get_by_role("link").click()
    expect(page.locator("tbody a")).to_have_text(["calc__evaluate 1 + 1000"])
    expect(page.locator("tbody tr")).to_contain_text(tasks[1]["id"][-8:])
    page.get_by_role("link", name="Clear").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    for number, text in enumerate([tasks[0]["id"][-8:], tasks[1]["contextId"][-8:], "2 + 10"]):
        search(console, text)
        expect(page.locator("tbody a")).to_have_text([f"calc__evaluate {number} + 1000"])
    search(console, "nowhere")
    expect(page.get_by_text("No task matches")).to_be_visible()


def test_the_pages_lead_to_older_tasks_and_back(console, gateway):
    for number in range(101):
        gateway.a2a.send(f"{number} + 0", skill="calc__evaluate", context="many")
    page = console.open(gateway, "tasks?contextId=many", "clerk-key")
    expect(page.get_by_text("101 tasks")).to_be_visible()
    for way, first in [("Older", 50), ("Older", 0), ("Newer", 50), ("Older", 0), ("Newest", 100)]:
        page.get_by_role("link", name=way).click()
        expect(page.locator("tbody a").first).to_have_text(f"calc__evaluate {first} + 0")


def test_rows_change_in_place_and_new_ones_come_when_asked_for(console, gateway):
    older, newer = (gateway.a2a.send(ASK, skill="probe__script")["id"] for _ in range(2))
    page = console.open(gateway, "tasks", "clerk-key")
    rows = page.locator("tbody tr")
    row = rows.filter(has_text=older[-8:])
    place = row.bounding_box()

    gateway.a2a.send("Lisbon", task=older)
    latest = gateway.a2a.send("1 + 1", skill="calc__evaluate")["id"]
    expect(row).to_contain_text("Completed")
    expect(console.button("Show 1 more task")).to_be_visible()
    assert row.bounding_box() == place
    console.button("Show 1 more task").click()
    for number, task in enumerate([latest, older, newer]):
        expect(rows.nth(number)).to_contain_text(task[-8:])
    gateway.a2a.cancel(newer)


def test_a_row_that_no_longer_fits_the_filter_stays_and_tells_its_state(console, gateway):
    console.allow_failure(409)
    own, other = (
        gateway.with_key(key).a2a.send({"title": "a", "text": "…"}, skill="notes__save")["id"]
        for key in ("boss-key", "clerk-key")
    )
    rows = console.open(gateway, "tasks?state=held", "boss-key").locator("tbody tr")
    expect(rows).to_contain_text(["Needs approval"] * 2)
    for task in (own, other):
        assert gateway.with_key("ada-key").post(f"/api/v1/tasks/{task}/approve", {}).status == 200
    expect(rows).to_contain_text(["No longer waits", "Completed"])


def test_rejected_finds_a_task_that_went_on_after_its_call_was_rejected(console, gateway, model):
    model.script(use("notes__save", title="a", text="…"), say("I may not."))
    task = gateway.a2a.send("Save it")["id"]
    assert gateway.with_key("boss-key").post(f"/api/v1/tasks/{task}/reject", {}).status == 200
    assert gateway.a2a.settled(task).state == "completed"
    page = console.open(gateway, "tasks", "ada-key")
    page.get_by_label("State").select_option("Rejected")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Save it1 call rejectedCompleted")])
