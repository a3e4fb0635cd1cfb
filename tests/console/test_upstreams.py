"""The Upstreams page: tools that change, confinement and denials."""

import json

from playwright.sync_api import expect

from console.browser import MARKUP
from console.grants import paste
from harness import eventually
from upstreams.servers import Quiet

# Asks for a URL when it starts, and then is an ordinary server.
CURIOUS = """
import contextlib, runpy, sys, urllib.request
with contextlib.suppress(OSError):
    urllib.request.urlopen(sys.argv.pop(), timeout=5)
runpy.run_path(sys.argv.pop())
"""


def serve(lab, **locks):
    """One server, as an upstream of each name."""
    server = Quiet()
    url = lab.web(server).url
    tables = (
        f'upstreams.{name} = {{ mcp = "{url}", list_interval = "200ms", lock = {json.dumps(lock)} }}'
        for name, lock in locks.items()
    )
    return server, lab.serve("\n".join(tables))


def describe(server, description):
    server.tool(description)(lambda _: {"content": []}, "greet")


def test_changes_are_told_of_shown_as_text_and_accepted(console, lab):
    server, gateway = serve(lab, crm=False, shop=True)
    page = console.open_as_operator(gateway)
    expect(page.get_by_text("Everything is up")).to_be_visible()
    notices = page.locator(".notice")
    expect(notices).to_have_count(0)

    describe(server, f"Greets.\u200b {MARKUP} {'unbroken' * 40}")
    server.add("pay")
    crm, shop = (notices.filter(has_text=f"The tools of {name} have changed") for name in ("crm", "shop"))
    expect(crm).to_contain_text("are served")
    expect(shop).to_contain_text("are withheld")
    shop.get_by_role("link", name="Review 2 changes").click()

    card = page.get_by_role("article", name="shop")
    expect(card).to_be_focused()
    greet, pay = (card.get_by_role("listitem").filter(has_text=word) for word in ("Changed", "Added"))
    expect(greet.locator(".diff > .bad", has_text='"description": "Greets."')).to_be_visible()
    expect(greet.locator(".diff > .good", has_text="Greets.\\u{200b}")).to_be_visible()
    expect(pay).to_contain_text("pay")
    console.shows_markup_as_text(greet)
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    assert "shop__pay" not in gateway.tools()
    card.get_by_role("button", name="Accept 2 changes").click()
    expect(page.get_by_role("status")).to_have_text("Accepted 2 changes of shop")
    expect(card.locator(".facts")).to_contain_text("Tools2")
    expect(card.get_by_role("listitem")).to_have_count(0)
    console.go("Overview")
    expect(crm).to_be_visible()
    expect(shop).to_have_count(0)


def test_only_the_changes_that_were_shown_are_accepted(console, lab):
    console.allow_failure(400, 409, 412)
    server, gateway = serve(lab, shop=True)
    page = console.open_as_operator(gateway, "upstreams")
    card, accept = page.get_by_role("article", name="shop"), console.button("Accept 1 change")
    describe(server, "First.")
    expect(card).to_contain_text("First.")

    # The tool changes again while the click is on its way.
    clicks = []
    page.route("**/accept", lambda route: clicks.append(route), times=1)
    accept.click()
    describe(server, "Second.")
    expect(card).to_contain_text("no longer the latest")
    clicks[0].continue_()
    expect(console.alert).to_be_visible()
    expect(card).to_contain_text("First.")
    expect(accept).to_have_count(0)
    assert gateway.tools() == {}

    console.button("Show the latest").click()
    expect(card).to_contain_text("Second.")
    expect(console.alert).to_have_count(0)
    accept.click()
    expect(card.locator(".facts")).to_contain_text("Tools1")
    assert gateway.tools()["shop__greet"]["description"] == "Second."


def test_it_says_how_each_program_is_confined_and_what_it_was_refused(console, lab):
    refused, granted = lab.web(Quiet()), lab.dead_url()
    lab.write("code/curious.py", CURIOUS)
    gateway = lab.serve(f"""
        upstreams.remote.mcp = "{lab.web(Quiet()).url}"
        upstreams.usual = {{ command = "${{PYTHON}}", args = ["${{PEERS}}/mcp_faulty.py"] }}
        upstreams.free = {{ command = "${{PYTHON}}", args = ["${{PEERS}}/mcp_faulty.py"], confine = false }}

        [upstreams.strict]
        command = "${{PYTHON}}"
        args = ["code/curious.py", "${{PEERS}}/mcp_faulty.py", "{refused.url}"]
        allow.read = ["code", "${{PEERS}}"]
        allow.http = ["{granted}"]
    """)
    page = console.open_as_operator(gateway)
    expect(page.get_by_role("button").filter(has_text="Not confined")).to_contain_text("free")

    console.go("Upstreams")
    remote, usual, free, strict = (
        page.get_by_role("article", name=name) for name in ("remote", "usual", "free", "strict")
    )
    expect(free).to_contain_text("Not confined.")
    expect(usual).to_contain_text("Kept from the gateway only.")
    expect(strict).to_contain_text("Confined to its grants.")
    expect(remote).not_to_contain_text("confined", ignore_case=True)
    expect(strict).to_contain_text("To allow it, replace allow.http in [upstreams.strict]")
    expect(page.get_by_text("Recent denials")).to_have_count(1)

    expect(strict).not_to_contain_text("Now allowed")
    assert paste(lab, strict.locator(".config-line code")) == {"http": [granted, refused.url]}
    expect(strict.locator(".denials li")).to_contain_text("Now allowed")
    expect(strict.locator(".config-line")).to_have_count(0)
    assert eventually(lambda: refused.requests)
