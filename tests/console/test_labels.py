"""Why `builtin:flow` holds a call, and the labels that an admin clears."""

import pytest
from playwright.sync_api import expect

from console.browser import MARKUP
from e2e.workshop import upstreams
from harness import say, use

CONFIG = """
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    policies = [{ source = "builtin:flow" }]
    tools.shop__echo.read_only = true
    tools.mind__recall.read_only = true
    tools.mind__knowledge_search.read_only = true

    [callers]
    ada = { key = "ada-key", admin = true }
    boss = { key = "boss-key", approve = ["notes__*"] }
    clerk = { key = "clerk-key" }
"""


@pytest.fixture
def clerk(lab, model):
    return lab.serve(model.config("anthropic") + upstreams(lab, mind=True) + CONFIG).with_key("clerk-key")


def save(clerk, text="Milk"):
    return clerk.call("notes__save", title="List", text=text)


def test_each_reason_for_a_hold_has_a_line_of_text(console, clerk):
    clerk.call("shop__echo", text=MARKUP)
    assert save(clerk, MARKUP).status == 202
    page = console.open(clerk, "approvals", "boss-key")
    reasons = page.get_by_role("list", name="Why it is held").get_by_role("listitem")
    expect(reasons).to_contain_text(["notes__save has an effect", "`text` appears in the result of shop__echo"])
    expect(reasons.first).to_contain_text("<script>window.ran = true</script>")
    console.shows_markup_as_text(page.get_by_role("article"))
    shown = reasons.all_text_contents()

    console.button("Reject").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    expect(page.get_by_role("navigation", name="Approvals").get_by_role("link")).to_have_text(["Waiting", "History"])
    page.get_by_role("link", name="History").click()
    page.locator("summary").click()
    expect(reasons).to_have_text(shown)


def test_an_admin_clears_a_callers_labels_only_after_a_warning(console, clerk):
    page = console.open(clerk, "approvals", "ada-key")
    page.get_by_role("link", name="Labels").click()
    expect(page.get_by_text("No caller or memory has labels")).to_be_visible()

    clerk.call("shop__echo", text="<b>bold</b>" + "unbroken" * 40)
    card = page.get_by_role("article", name="Caller clerk")
    expect(card.get_by_role("term")).to_have_text(["Untrusted", "Private"])
    expect(card.get_by_role("definition").first).to_contain_text('shop__echo {"text":"<b>bold</b>')

    expect(console.button("Clear…")).to_be_enabled()
    console.button("Clear…").press("Enter")
    expect(console.alert).to_contain_text("safe only once each of its clients has begun a new conversation")
    expect(console.button("Keep them")).to_be_focused()
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.keyboard.press("Enter")
    expect(console.alert).to_have_count(0)
    assert [each["caller"] for each in clerk.get("/api/v1/labels")["labels"]] == ["clerk"]

    console.button("Clear…").click()
    console.button("Clear labels").click()
    expect(page.get_by_role("status")).to_have_text("Cleared the labels of clerk")
    expect(card).to_have_count(0)
    assert save(clerk).status == 200


def test_an_admin_clears_a_memorys_labels(console, clerk, model):
    model.script(use("shop__echo", text="Hello"), say("It says hello."))
    assert clerk.a2a.send("What does the shop say?").text == "It says hello."

    page = console.open(clerk, "approvals/labels", "ada-key")
    card = page.get_by_role("article", name="Memory mind")
    card.get_by_role("button", name="Clear…").click()
    expect(console.alert).to_contain_text("safe only once you have emptied the memory")
    console.button("Clear labels").click()
    expect(page.get_by_text("No caller or memory has labels")).to_be_visible()
