"""Signing in to the console through the issuer of `[jwt]`."""

import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from harness import Lab, Request, Response
from operating.issuer import AUDIENCE, Issuer
from peers.mcp_hotel import hotel_server
from peers.mcp_oauth import Authority, Guard
from peers.mcp_wire import SESSION


class Login(Authority):
    """An authority whose tokens are JWTs with `claims`. `asked` holds each request to sign someone in."""

    def __init__(self, lab: Lab):
        super().__init__(lab)
        self.signer = lab.enter_context(Issuer())
        self.claims: dict = {"sub": "17", "email": "zoë@example.com"}
        self.asked: list[dict] = []
        self.button = f"Sign in with {urlsplit(self.url).netloc}"

    def config(self) -> str:
        return f'jwt = {{ issuer = "{self.url}", audience = "{AUDIENCE}", jwks_url = "{self.signer.url}/keys" }}\n'

    def answer(self, request: Request) -> Response:
        url = urlsplit(request.path)
        if url.path == "/authorization":
            self.asked.append(dict(parse_qsl(url.query)))
        return super().answer(request)

    def token(self, request: Request, form: dict) -> Response:
        response = super().token(request, form)
        if response.status == 200:
            response.body["access_token"] = self.signer.token(iss=self.url, **self.claims)
        return response


@pytest.fixture
def login(lab, console):
    console.allow_failure(401)
    return Login(lab)


@pytest.fixture
def gateway(lab, login):
    hotel = Guard(lab, hotel_server(SESSION), Authority(lab))
    upstream = f'upstreams.hotel = {{ mcp = "{hotel.url}", oauth = {{ per_caller = true }} }}\n'
    return lab.serve(login.config() + upstream + 'callers.ada = { key = "ada-key", admin = true }')


def test_it_comes_back_to_the_same_address_and_leaves_no_code_behind(console, gateway, login):
    page = console.open(gateway, "tasks?state=failed")
    expect(console.button(login.button)).to_be_focused()
    console.button(login.button).click()
    expect(console.title).to_have_text("Tasks")
    expect(page.locator(".identity")).to_have_text("zoë@example.comCaller · jwt:17")
    assert page.url == f"{gateway.url}/ui/#/tasks?state=failed"
    assert page.evaluate("Object.keys(sessionStorage)") == ["sandgate.key"]

    console.button("Sign out").click()
    console.sign_in("ada-key")
    expect(console.title).to_have_text("Overview")


def test_a_link_is_followed_through_the_issuer_which_asks_again_after_a_switch(console, gateway, login):
    page = console.page
    page.goto(f"{gateway.url}/connect/hotel?for=jwt:18")
    console.button(login.button).click()
    expect(console.alert).to_contain_text("It was made for jwt:18, and you are signed in as zoë@example.com (jwt:17).")

    login.claims = {"sub": "18"}
    console.button("Switch user").click()
    console.button(login.button).click()
    expect(page.get_by_text("You are signed in as jwt:18.")).to_be_visible()
    assert [asked.get("prompt") == "login" for asked in login.asked] == [False, True]
    console.button("Connect").click()
    expect(page.get_by_text("hotel is connected.")).to_be_visible()


def test_a_refusal_by_the_issuer_or_of_its_token_is_told_and_can_be_tried_again(console, gateway, login):
    login.consents = False
    page = console.open(gateway, "tasks")
    console.button(login.button).click()
    expect(console.alert).to_contain_text("The issuer did not sign you in: access_denied")
    assert page.url == f"{gateway.url}/ui/#/tasks"

    login.consents, login.claims = True, {"aud": "https://other.example.com"}
    console.button(login.button).click()
    expect(console.alert).to_contain_text("it is for another audience")
    assert page.evaluate("sessionStorage.length") == 0

    login.claims = {}
    console.button(login.button).click()
    expect(console.title).to_have_text("Tasks")


def test_an_answer_that_this_tab_did_not_ask_for_signs_nobody_in(console, gateway, login):
    page = console.page
    page.goto(f"{gateway.url}/ui/?error=Call+this+number&state=guess")
    expect(console.alert).to_contain_text("That sign-in was not started in this tab")
    assert page.url == f"{gateway.url}/ui/#/"

    def with_another_state(route):
        route.fulfill(json=route.fetch().json() | {"state": "another"})

    page.route("**/sign-in/start", with_another_state)
    with page.expect_event("load"):
        console.button(login.button).click()
    expect(console.alert).to_contain_text("That sign-in was not started in this tab")
    assert (len(login.asked), login.grants) == (1, [])

    console.sign_in("ada-key")
    page.goto(f"{gateway.url}/ui/?code=planted&state=guess")
    expect(page.locator(".identity")).to_have_text("adaAdmin")


def test_an_expired_token_leads_to_the_prompt_and_back(console, gateway, login):
    page = console.open(gateway, "tasks")
    console.button(login.button).click()
    expect(console.title).to_have_text("Tasks")
    expired = login.signer.token(iss=login.url, exp=int(time.time()) - 600)
    page.evaluate("(token) => sessionStorage.setItem('sandgate.key', token)", expired)
    expect(console.alert).to_contain_text("Your sign-in has expired.")
    console.button(login.button).click()
    expect(console.title).to_have_text("Tasks")


def test_a_console_on_another_origin_signs_in_where_the_issuer_comes_back(console, gateway, login):
    page = console.page
    page.goto(f"{gateway.url.replace('127.0.0.1', 'localhost')}/ui/#/tasks")
    console.button(login.button).click()
    expect(console.title).to_have_text("Tasks")
    assert page.url == f"{gateway.url}/ui/#/tasks"


def test_an_issuer_that_is_down_leaves_the_key(console, lab):
    console.allow_failure(401, 502, 503)
    issuer = lab.dead_url()
    gateway = lab.serve(f'jwt = {{ issuer = "{issuer}", audience = "{AUDIENCE}" }}\ncallers.ann.key = "ann-key"')
    console.open(gateway)
    console.button(f"Sign in with {urlsplit(issuer).netloc}").click()
    expect(console.alert).to_be_visible()
    console.sign_in("ann-key")
