"""The Overview and Plugins pages, and what all pages share: the key, the theme, the keyboard and a phone's width."""

import hashlib
import re

from playwright.sync_api import expect

from console.browser import MARKUP
from harness import CACHE, say, use

PAGES = ["Overview", "Playground", "Tasks", "Usage", "Approvals", "Plugins", "Upstreams"]


def test_the_overview_follows_the_traffic(console, gateway):
    page = console.open(gateway, key="ada-key")
    expect(page.get_by_text("Everything is up")).to_be_visible()
    expect(page.get_by_role("group", name="Agents")).to_contain_text("Front deskscripted:test")
    expect(page.get_by_role("group", name="Policies")).to_contain_text("house-rules")
    expect(console.panel("Last errors")).to_contain_text("No call has failed")

    for expression in ("1 + 1", "2 + 2", "1 / 0"):
        gateway.call("calc__evaluate", expression=expression)
    gateway.call("probe__echo", text="hello")
    calls, errors = (page.get_by_role("figure", name=name).locator("strong") for name in ("Calls", "Errors"))
    expect(calls).to_have_text("4")
    expect(errors).to_have_text("1")
    expect(page.get_by_role("group", name="Callers")).to_contain_text("clerkCaller4")
    expect(console.panel("Last errors")).to_contain_text(re.compile("calc__evaluate.*zero"))

    page.get_by_role("button", name="probe").click()
    expect(calls).to_have_text("1")
    expect(errors).to_have_text("0")
    page.get_by_role("img", name="Calls over time").press("ArrowRight")
    expect(page.get_by_role("figure", name="Calls")).to_contain_text(re.compile(r"0 at \d\d:\d\d:\d\d"))

    question = gateway.a2a.send({"text": "Tea?"}, skill="probe__ask")
    page.get_by_role("link", name="Need an answer 1").click()
    expect(page.locator("tbody tr")).to_contain_text(["Tea?"])
    gateway.a2a.cancel(question["id"])


def test_a_source_that_is_down_and_a_gateway_that_is_gone_are_told_of(console, lab):
    console.allow_failure("net::ERR_", 401)
    gateway = lab.serve('upstreams.crm.mcp = "${DEAD}"', DEAD=lab.dead_url())
    page = console.open_as_operator(gateway)
    expect(page.get_by_text("crm is down")).to_be_visible()
    expect(console.panel("Last errors")).to_contain_text(gateway.sources()["crm"]["error"])
    console.go("Plugins")
    expect(page.get_by_text("sandgate plugin add SOURCE")).to_be_visible()

    gateway.stop()
    expect(console.alert).to_contain_text("The gateway does not answer. Trying again")
    gateway = lab.serve('plugins.calc.source = "builtin:calc"', listen=gateway.url.removeprefix("http://"))
    expect(console.alert).to_contain_text("Your sign-in has ended")
    expect(page.get_by_role("main")).to_contain_text("sandgate console")
    console.open_as_operator(gateway, "plugins")
    expect(page.get_by_role("article", name="calc")).to_be_visible()
    expect(console.alert).to_have_count(0)


def test_a_filter_by_source_clears_on_request_and_when_that_source_is_removed(console, lab):
    calc = 'plugins.calc.source = "builtin:calc"\n'
    gateway = lab.serve(calc + 'plugins.spare.source = "builtin:calc"')
    gateway.call("calc__evaluate", expression="1 / 0")
    page = console.open_as_operator(gateway)
    traffic, errors = console.panel("Traffic"), console.panel("Last errors")
    for clear in (console.button("Show all").click, lambda: lab.write("sandgate.toml", calc)):
        page.get_by_role("button", name="spare").click()
        expect(traffic).to_contain_text("Only spare")
        expect(errors).to_contain_text("No call to spare has failed")
        clear()
        expect(traffic).to_contain_text("All sources")
        expect(errors).to_contain_text("calc__evaluate")


def test_a_plugin_shows_its_grants_and_the_line_that_would_end_a_denial(console, gateway):
    assert gateway.call("probe__kv", op="get", key="count").failed("denied")
    page = console.open(gateway, "plugins", "ada-key")
    probe = page.get_by_role("article", name="probe")
    expect(probe).to_contain_text(hashlib.sha256((CACHE / "guests" / "probe.wasm").read_bytes()).hexdigest()[:16])
    expect(probe.get_by_role("row", name="plugin/tools")).to_contain_text('allow.tools = ["calc__*","notes__*"]Granted')
    expect(probe.get_by_role("row", name="plugin/kv")).to_contain_text("allow.kvNot granted")
    expect(page.get_by_role("article", name="notes").get_by_role("row", name="plugin/kv")).to_contain_text(
        "trueGranted"
    )

    expect(probe).to_contain_text("To allow it, add this to [plugins.probe]:")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    probe.get_by_role("button", name="Copy the config line").click()
    expect(page.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").endswith("allow.kv = true")
    probe.get_by_role("link", name="probe__echo").click()
    expect(page.get_by_role("form", name="probe__echo")).to_be_visible()


def test_it_asks_for_a_key_and_shows_a_caller_only_its_own_pages(console, gateway):
    console.allow_failure(401, 404)
    page = console.open(gateway, "plugins")
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.type("guess\n")
    expect(console.alert).to_contain_text("that key is not valid")

    console.sign_in("clerk-key")
    expect(page.get_by_text("Plugins needs more rights")).to_be_visible()
    page.reload()
    expect(console.pages).to_have_text(["Playground", "Tasks", "Usage"])
    console.open(gateway, "tasks/unknown")
    expect(console.alert).to_contain_text("there is no task")

    console.button("Sign out").click()
    expect(console.title).to_have_text("Sign in to Sandgate")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_behind_a_path_it_works_without_a_key_until_one_is_needed(console, lab):
    console.allow_failure(401)
    config = 'public_url = "https://example.com/agents/desk"\nallow_anonymous = true\ncallers.ada = { admin = true, '
    gateway = lab.serve(config + 'key = "old" }')
    page = console.page
    response = page.goto(f"{gateway.url}/agents/desk/ui")
    assert "script-src 'self';" in response.headers["content-security-policy"]
    expect(console.pages).to_have_text(["Playground"])
    assert page.url == f"{gateway.url}/agents/desk/ui/#/playground"

    console.button("Sign in").click()
    console.sign_in("old")
    console.go("Overview")
    lab.write("sandgate.toml", config + 'key = "new" }')
    expect(console.alert).to_have_text("The gateway no longer accepts your key.")


def test_the_theme_follows_the_system_until_it_is_switched(console, gateway):
    light, dark = "rgb(248, 247, 244)", "rgb(19, 20, 19)"
    page = console.open(gateway, key="ada-key")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    console.button("Switch theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
    console.button("Switch theme").click()
    page.emulate_media(color_scheme="light")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_call_is_found_and_approved_with_the_keyboard_alone(console, gateway):
    task = gateway.a2a.send({"title": "keys", "text": "No mouse"}, skill="notes__save")
    page = console.open(gateway, key="ada-key")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Go to Approvals")
    page.keyboard.press("Escape")
    for key, name in zip(
        "ulpoat", ["Upstreams", "Plugins", "Playground", "Overview", "Approvals", "Tasks"], strict=True
    ):
        page.keyboard.type(f"g{key}")
        expect(console.title).to_have_text(name)

    page.keyboard.type("/notes__save\n")
    expect(page.get_by_role("link", name="Clear")).to_be_visible()
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.locator("tbody tr").first).to_contain_text("No mouse")
    page.keyboard.press("Escape")
    page.keyboard.type("j\n")
    expect(console.fact("State")).to_have_text("Needs approval")

    page.keyboard.type("ga")
    expect(console.title).to_have_text("Approvals")
    expect(page.get_by_role("article")).to_be_visible()
    for key in ("j", "Tab", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(console.button("Approve")).to_be_focused()
    page.keyboard.press("Enter")
    assert gateway.a2a.settled(task["id"]).state == "completed"


def test_every_page_fits_a_phone(console, gateway, model):
    long = "unbroken" * 40 + MARKUP
    model.script(use("probe__echo", text=long), use("notes__save", title="long", text=long), say("Saved."))
    console.page.set_viewport_size({"width": 360, "height": 740})
    page = console.open(gateway, "playground", "ada-key")
    console.say(long)
    expect(page.get_by_role("article")).to_be_visible()
    task = page.get_by_role("link", name="Open task").get_attribute("href")

    landmarks = {
        "#/overview": ".plot",
        "#/playground": "[role=log] article",
        "#/playground/tools/probe__http": ".tool-actions",
        "#/tasks": "tbody tr",
        task: ".step",
        "#/approvals": "article",
        "#/plugins": ".grants",
    }
    for address, landmark in landmarks.items():
        console.open(gateway, address.removeprefix("#/"))
        expect(page.locator(landmark).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
        expect(console.pages).to_contain_text(PAGES)
        expect(console.pages.last).to_be_in_viewport(ratio=1)
    gateway.with_key("ada-key").post(f"/api/v1/tasks/{task.removeprefix('#/tasks/')}/cancel")
