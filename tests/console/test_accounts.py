"""The Accounts page, and tasks that wait for an account: each person connects their own."""

import re
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from console.browser import MARKUP, printed_link
from harness import Gateway, Task, eventually, say, use
from peers.mcp_hotel import hotel_server
from peers.mcp_oauth import Authority, Guard
from peers.mcp_wire import SESSION

UPSTREAM = 'upstreams.hotel = { mcp = "${HOTEL}", oauth = { per_caller = true } }\n'
CALLERS = """
    [callers]
    ada = { key = "ada-key", admin = true }
    ann = { key = "ann-key" }
    bob = { key = "bob-key" }
"""


@dataclass
class Team:
    authority: Authority
    gateway: Gateway

    def of(self, person: str) -> Gateway:
        return self.gateway.with_key(f"{person}-key")

    def is_connected(self, person: str) -> bool:
        [account] = self.of(person).get("/api/v1/accounts")["accounts"]
        return account["connected"]

    def park(self, person: str, **arguments: object) -> Task:
        task = self.of(person).a2a.send(arguments, skill="hotel__brochure")
        assert task.state == "auth-required", task
        return task

    def wait_for_result(self, person: str, task: Task) -> None:
        a2a = self.of(person).a2a
        eventually(lambda: a2a.get(task["id"]).state == "completed")


def serve(lab, config: str) -> Team:
    authority = Authority(lab)
    return Team(authority, lab.serve(config, HOTEL=Guard(lab, hotel_server(SESSION), authority).url))


@pytest.fixture
def team(lab, model):
    return serve(lab, model.config() + UPSTREAM + CALLERS)


def link_of(task: Task) -> str:
    return task["metadata"]["waiting"]["url"]


def connect(console) -> None:
    console.button("Connect").click()
    expect(console.page.get_by_text("hotel is connected.")).to_be_visible()


def test_an_account_is_connected_reconnected_and_disconnected(console, team):
    page = console.open(team.gateway, key="ann-key")
    console.go("Accounts")
    hotel = page.get_by_role("article", name="hotel")
    expect(hotel).to_contain_text("Not connected")
    connect(console)
    expect(console.fact("Scopes")).to_have_text("read")
    assert (team.is_connected("ann"), team.is_connected("bob")) == (True, False)

    with page.expect_event("load"):
        console.button("Reconnect").click()
    assert team.authority.kinds == ["authorization_code"] * 2

    console.button("Disconnect").dblclick(delay=150)
    expect(hotel).to_contain_text("Not connected")
    expect(page.get_by_text("hotel is connected.")).to_have_count(0)
    assert not team.is_connected("ann")
    assert len(team.authority.kinds) == 2


def test_a_link_outlasts_signing_in_shows_what_waits_and_needs_a_click(console, team):
    console.allow_failure(401)
    task, _ = team.park("ann", note=MARKUP), team.park("bob", note="not hers")
    page = console.page
    page.goto(link_of(task))
    console.sign_in("ann-key")
    card = page.get_by_role("article", name="hotel")
    expect(card).to_contain_text("You are signed in as ann.")
    waiting = card.get_by_role("list", name="Waiting calls").get_by_role("listitem")
    expect(waiting).to_have_text([re.compile("hotel__brochure")])
    console.shows_markup_as_text(waiting)
    assert team.authority.codes == {}

    connect(console)
    team.wait_for_result("ann", task)
    expect(page.get_by_role("list", name="Waiting calls")).to_have_count(0)


def test_a_link_for_someone_else_is_refused_until_they_sign_in(console, team):
    task = team.park("ann")
    page = console.open(team.gateway, key="ada-key")
    page.goto(link_of(task))
    expect(console.alert).to_contain_text("It was made for ann, and you are signed in as ada.")
    expect(console.button("Connect")).to_have_count(0)

    console.button("Switch user").click()
    console.sign_in("ann-key")
    connect(console)
    team.wait_for_result("ann", task)
    assert not team.is_connected("ada")


def test_a_visitor_with_a_link_is_asked_to_sign_in_and_may_go_on_without(console, lab):
    team = serve(lab, "allow_anonymous = true\n" + UPSTREAM + CALLERS)
    page = console.open(team.gateway, "accounts?connect=hotel&for=ann")
    console.button("Go on without a key").click()
    expect(console.pages).to_have_text(["Playground"])

    page.goto(link_of(team.park("ann")))
    console.sign_in("ann-key")
    expect(console.button("Connect")).to_be_visible()


def test_an_address_cannot_make_the_page_say_or_do_what_is_not_so(console, team):
    page = console.open(team.gateway, "accounts?connected=hotel", "ann-key")
    expect(page.get_by_role("article", name="hotel")).to_contain_text("Not connected")
    expect(page.get_by_text("hotel is connected.")).to_have_count(0)

    console.open(team.gateway, "accounts?connect=../tasks&for=ann")
    expect(page.get_by_text("There is no such account")).to_be_visible()
    console.open(team.gateway, f"accounts?connect=hotel&for={quote(MARKUP)}")
    console.shows_markup_as_text(console.alert)

    console.open(team.gateway, "accounts")
    page.route("**/hotel/connect", lambda route: route.fulfill(json={"url": "javascript:window.ran = true"}))
    console.button("Connect").click()
    expect(console.alert).to_contain_text("not an http(s) URL")
    assert page.evaluate("window.ran") is None


def test_a_console_on_another_origin_connects_at_the_origin_of_the_link(console, team):
    console.allow_failure(401)
    page = console.page
    page.goto(f"{team.gateway.url.replace('127.0.0.1', 'localhost')}/ui/#/accounts")
    console.sign_in("ann-key")
    expect(page.get_by_text("Accounts are connected at 127.0.0.1")).to_be_visible()
    console.button("Connect").click()
    console.sign_in("ann-key")
    connect(console)


def test_an_admin_sees_and_disconnects_the_account_of_another_but_cannot_connect_it(console, team):
    page = console.open(team.gateway, "accounts", "ann-key")
    connect(console)
    expect(page.get_by_label("Caller")).to_have_count(0)
    task = team.park("bob")
    console.button("Sign out").click()
    console.sign_in("ada-key")

    console.open(team.gateway, f"tasks/{task['id']}")
    card = page.get_by_role("article", name="Credentials needed")
    expect(card).to_contain_text("The task waits for bob to connect hotel")
    expect(card.get_by_role("link")).to_have_count(0)
    console.go("Approvals")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()

    console.go("Accounts")
    expect(console.button("Connect")).to_be_visible()
    expect(page.get_by_role("list", name="Waiting calls")).to_have_count(0)
    page.get_by_label("Caller").fill("ann")
    console.button("Show").click()
    console.button("Disconnect").click()
    expect(page.get_by_role("article", name="hotel")).to_contain_text("Not connected")
    expect(console.button("Connect")).to_have_count(0)
    assert not team.is_connected("ann")


def test_the_operator_connects_for_the_keyless_callers_on_loopback(console, lab):
    gateway = serve(lab, UPSTREAM).gateway
    task = gateway.a2a.send({}, skill="hotel__brochure")
    page = console.page
    page.goto(link_of(task))
    expect(page.get_by_role("main")).to_contain_text("sandgate console")
    page.goto(printed_link(gateway))
    expect(page.get_by_text("You are signed in as local.")).to_be_visible()
    expect(page.get_by_role("list", name="Waiting calls")).to_contain_text("hotel__brochure")
    connect(console)
    eventually(lambda: gateway.a2a.get(task["id"]).state == "completed")


def test_a_waiting_task_shows_its_link_and_can_be_declined(console, team):
    task = team.park("ann")
    page = console.open(team.gateway, f"tasks/{task['id']}", "ann-key")
    expect(console.fact("State")).to_have_text("Needs credentials")
    expect(page.get_by_role("article")).to_have_text([re.compile(re.escape(link_of(task)))])
    expect(page.get_by_role("form", name="Question")).to_have_count(0)
    console.button("Decline").click()
    expect(console.fact("State")).to_have_text("Failed")


def connect_in_new_tab(console) -> None:
    """The tab is signed in as the one that opened it is, and by the end can no longer reach that one."""
    with console.page.expect_popup() as opened:
        console.page.get_by_role("link", name="Connect hotel").click()
    tab = opened.value
    tab.get_by_role("button", name="Connect", exact=True).click()
    expect(tab.get_by_text("hotel is connected.")).to_be_visible()
    assert tab.evaluate("window.opener") is None
    tab.close()


def test_the_chat_and_a_tool_form_go_on_once_the_account_is_connected(console, team, model):
    page = console.open(team.gateway, "accounts", "ann-key")
    connect(console)
    bob = team.of("bob")
    eventually(lambda: "hotel__brochure" in bob.tools())
    console.button("Sign out").click()
    console.sign_in("bob-key")

    model.script(use("hotel__brochure"), say("It has four stars."))
    console.say("How good is the hotel?")
    log = page.get_by_role("log")
    expect(log.get_by_role("article")).to_have_text([re.compile("The task needs your hotel account")])
    connect_in_new_tab(console)
    expect(log).to_contain_text("It has four stars.")
    expect(log.get_by_role("article")).to_have_count(0)
    expect(log.get_by_role("img", name="Running")).to_have_count(0)

    assert bob.post("/api/v1/accounts/hotel/disconnect").status == 200
    console.open(team.gateway, "playground/tools/hotel__brochure")
    console.button("Call").click()
    connect_in_new_tab(console)
    expect(console.panel("Result")).to_contain_text("Welcome.")


def test_a_task_with_no_link_says_what_it_waits_for(console, team):
    task = team.park("ann")

    def without_link(route):
        shown = route.fetch().json()
        del shown["metadata"]["waiting"]["url"]
        shown["status"]["message"]["parts"] = [{"text": "Your token has expired."}]
        route.fulfill(json=shown)

    console.page.route(f"**/api/v1/tasks/{task['id']}", without_link)
    page = console.open(team.gateway, f"tasks/{task['id']}", "ann-key")
    card = page.get_by_role("article", name="Credentials needed")
    expect(card).to_contain_text("Your token has expired.")
    expect(card.get_by_role("link")).to_have_count(0)
    page.unroute_all(behavior="wait")


def test_the_pages_of_an_account_fit_a_phone(console, team):
    task = team.park("ada", note="unbroken" * 40)
    console.page.set_viewport_size({"width": 360, "height": 740})
    page = console.open(team.gateway, key="ada-key")
    long_name = "unbroken" * 20
    for address in (
        "accounts",
        f"tasks/{task['id']}",
        "accounts?connect=hotel&for=ada",
        f"accounts?connect=hotel&for={long_name}",
    ):
        console.open(team.gateway, address)
        expect(page.get_by_role("article")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
        expect(console.pages.last).to_be_in_viewport(ratio=1)
        assert console.pages.last.bounding_box()["height"] < 60, "a page's name is broken over two lines"


def test_the_overview_counts_the_calls_that_wait_for_an_account(console, team):
    team.park("ann")
    page = console.open(team.gateway, key="ada-key")
    page.get_by_role("link", name="Need credentials 1").click()
    expect(page.locator("tbody tr")).to_contain_text(["hotel__brochure"])


def test_an_upstream_that_only_waits_for_an_account_is_not_down(console, team):
    page = console.open(team.gateway, key="ada-key")
    expect(page.get_by_text("hotel needs an account")).to_be_visible()
    expect(console.panel("Map").get_by_role("button", name="hotel")).to_contain_text("Needs an account")
    expect(page.get_by_role("main").get_by_text(re.compile(r"\bdown\b", re.IGNORECASE))).to_have_count(0)

    console.go("Upstreams")
    hotel = page.get_by_role("article", name="hotel")
    expect(hotel.locator(".badge")).to_have_text("Needs an account")
    expect(hotel.locator(".bad")).to_have_count(0)
    hotel.get_by_role("link", name="Open Accounts").click()
    connect(console)
    console.go("Overview")
    expect(page.get_by_text("Everything is up")).to_be_visible()
