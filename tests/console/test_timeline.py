"""A task's timeline marks what went wrong, what was cut off, and how long the work took."""

import re

import pytest
from playwright.sync_api import expect

from e2e.workshop import Workshop
from harness import Raw, say, use
from harness.providers import OpenAI

CONFIG = """
    agent.max_steps = 2
    plugins.probe.source = "${PROBE}"
    upstreams.shop.mcp = "${SHOP}"

    [callers]
    ada = { key = "ada-key", admin = true }
    clerk = { key = "clerk-key" }
"""


@pytest.fixture(scope="module")
def shop():
    return Workshop()


@pytest.fixture(scope="module")
def gateway(module_lab, model, shop):
    return module_lab.serve(model.config() + CONFIG, SHOP=f"{module_lab.web(shop).url}/mcp").with_key("clerk-key")


def test_a_cancel_during_a_write_says_who_canceled_and_that_it_may_have_taken_effect(console, gateway, shop):
    task = gateway.a2a.start({}, skill="shop__hold")["id"]
    assert shop.holding.wait(30)
    page = console.open(gateway, f"tasks/{task}", "ada-key")
    expect(console.panel("Timeline").locator(".running").first).to_contain_text("shop__hold")
    console.button("Cancel task").click()
    expect(console.fact("State")).to_have_text("Canceled")
    expect(console.button("Cancel task")).to_have_count(0)
    expect(console.alert).to_have_text(re.compile("ada canceled this task.* may have taken effect: shop__hold"))
    steps = console.panel("Timeline").locator(".step.cut-off summary")
    expect(steps).to_contain_text(["callshop__holdcut off", "upstreamshop__holdmay have taken effect"])

    console.button("Sign out").click()
    console.sign_in("clerk-key")
    console.open(gateway, f"tasks/{task}")
    expect(page.get_by_text("ada canceled this task. If a call was under way, it may have taken")).to_be_visible()


def test_a_cancel_that_cuts_off_no_effect_warns_of_none(console, gateway):
    task = gateway.a2a.send({"steps": [{"op": "ask", "text": "Tea?"}]}, skill="probe__script")["id"]
    gateway.a2a.cancel(task)
    page = console.open(gateway, f"tasks/{task}", "ada-key")
    expect(page.get_by_text("clerk canceled this task.")).to_be_visible()
    expect(console.panel("Timeline").locator("[data-kind=question]")).to_contain_text("cut off")
    expect(page.get_by_text("may have taken effect")).to_have_count(0)


def test_a_task_that_fails_at_max_steps_has_a_marked_step(console, gateway, model):
    model.script(*[use("shop__echo", text="again")] * 2)
    console.open(gateway, f"tasks/{gateway.a2a.send('Go')['id']}", "ada-key")
    last = console.panel("Timeline").locator(".step").last
    expect(last).to_contain_class("failed")
    expect(last.locator("summary")).to_contain_text("over-limit")
    last.click()
    expect(last.get_by_text("max_steps")).to_be_visible()


def test_a_call_whose_arguments_do_not_parse_has_a_marked_step(console, gateway, model):
    call = {"id": "x", "index": 0, "type": "function", "function": {"name": "shop__echo", "arguments": '{"text": "a'}}
    chunks = [OpenAI.chunk({"tool_calls": [call]}), OpenAI.chunk({}, "tool_calls"), "data: [DONE]\n\n"]
    model.script(Raw.events(chunks), say("That went wrong."))
    console.open(gateway, f"tasks/{gateway.a2a.send('Go')['id']}", "ada-key")
    expect(console.panel("Timeline").locator(".failed summary")).to_contain_text(["callshop__echoinvalid"])


def test_the_axis_repeats_no_figure_after_a_long_wait(console, gateway):
    steps = [{"op": "ask", "text": "Tea?"}, {"op": "sleep", "millis": 50}]
    task = gateway.a2a.send({"steps": steps}, skill="probe__script")["id"]
    gateway.a2a.send("Yes", task=task)

    def with_an_hours_wait(route):
        timeline = route.fetch().json()
        [answered] = [step["ended"] for step in timeline["steps"] if step["kind"] == "question"]
        for step in timeline["steps"]:
            step |= {end: step[end] + 3_600_000_000 for end in ("started", "ended") if step[end] >= answered}
        route.fulfill(json=timeline)

    console.page.route("**/steps", with_an_hours_wait)
    console.open(gateway, f"tasks/{task}", "ada-key")
    timeline = console.panel("Timeline")
    expect(timeline).to_contain_text("the axis leaves them out")
    expect(timeline.locator("[data-kind=question] .took")).to_have_text("1 h")
    figures = timeline.locator(".axis .track > span").all_text_contents()
    assert len(set(figures)) == len(figures) >= 4
