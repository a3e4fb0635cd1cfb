"""A gateway with no callers: its visitors are anonymous, and its operator signs in by a link."""

import re

from playwright.sync_api import expect

from console.browser import printed_link

CONFIG = """
    plugins.calc.source = "builtin:calc"
    policies = [{ source = "builtin:rules", config = { confirm = ["notes__save"] } }]
    plugins.notes = { source = "builtin:notes", allow.kv = true }
"""


def test_the_printed_link_signs_in_once_and_leaves_no_code_behind(console, lab):
    console.allow_failure(401)
    gateway = lab.serve(CONFIG)
    page = console.open_as_operator(gateway)
    expect(console.title).to_have_text("Overview")
    expect(page.locator(".identity")).to_have_text("localAdmin")
    assert page.evaluate("navigation.entries().map((entry) => entry.url)") == [f"{gateway.url}/ui/#/overview"]
    page.reload()
    console.go("Plugins")

    page.goto(printed_link(gateway))
    expect(console.title).to_have_text("Overview")
    expect(console.alert).to_have_count(0)

    console.button("Sign out").click()
    expect(console.pages).to_have_text(["Playground"])
    page.goto(printed_link(gateway))
    expect(console.alert).to_contain_text("This link has been used or has expired. Run `sandgate console`")
    assert "sign-in" not in page.url
    console.button("Go on without signing in").click()
    expect(console.pages).to_have_text(["Playground"])


def test_a_visitor_uses_the_playground_and_is_told_how_to_become_the_operator(console, lab):
    gateway = lab.serve(CONFIG)
    page = console.open(gateway, "playground/tools/calc__evaluate")
    expect(console.pages).to_have_text(["Playground"])
    expect(page.get_by_text("You are anonymous.")).to_contain_text("run sandgate console")
    page.get_by_label("expression").fill("6 * 7")
    console.button("Call").click()
    expect(console.panel("Result")).to_contain_text("42")

    console.open(gateway, "approvals")
    expect(page.get_by_role("main")).to_contain_text(re.compile("Approvals needs more rights.*sandgate console"))
    console.button("Sign in").click()
    expect(console.title).to_have_text("Sign in to Sandgate")
    expect(page.get_by_role("main")).to_contain_text("sandgate console")

    page.evaluate("(link) => { window.sameDocument = true; location.href = link }", printed_link(gateway))
    expect(console.title).to_have_text("Overview")
    assert page.evaluate("window.sameDocument")


def test_the_operator_approves_a_call_made_in_the_playground(console, lab):
    page = console.open_as_operator(lab.serve(CONFIG), "playground/tools/notes__save")
    page.get_by_label("title").fill("lunch")
    page.get_by_label("text", exact=True).fill("Soup")
    console.button("Call").click()
    with page.expect_request("**/approve") as approval:
        console.button("Approve").click()
    assert approval.value.post_data_json["call"]
    expect(console.panel("Result")).to_contain_text("lunch")
