"""npm's `oidc-provider`, the official MCP SDKs at both ends, and people in Chromium."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from console.browser import Console, chromium
from harness import CACHE, PEERS, free_port
from harness.mcp import SESSION, STATELESS
from peers.mcp_oauth import EXCHANGE

SECRET = "gateway-s3cret"
KEY = {"SANDGATE_STORE_KEY": "the replicas' store key"}


@pytest.fixture(scope="module")
def provider(module_lab):
    node, port = shutil.which("node", path=CACHE / "node22" / "bin") or "node", free_port()
    return module_lab.spawn("provider", [node, PEERS / "oidc_provider.mjs", port], port=port, GATEWAY_SECRET=SECRET)


@pytest.fixture(scope="module")
def tickets(module_lab, provider):
    return module_lab.peer("mcp_whoami.py", provider.url)


@pytest.fixture(scope="module")
def browser():
    with chromium() as context:
        yield context.browser


def events(provider) -> list[dict]:
    return httpx.get(f"{provider.url}/events", trust_env=False).json()


def config(provider, tickets, address, oauth="{ per_caller = true }") -> str:
    return f"""
        public_url = "http://{address}"
        jwt = {{ issuer = "{provider.url}", scopes = ["agents"] }}
        roles.staff.tools = ["tickets__*"]
        approvals.wait = "5m"
        upstreams.tickets = {{ mcp = "{tickets.url}/mcp", oauth = {oauth} }}
    """


class Colleague:
    """A person with a browser of their own."""

    def __init__(self, lab, browser, provider, name):
        self.lab, self.name, self.issuer_host = lab, name, urlsplit(provider.url).netloc
        self.console = Console(lab.enter_context(browser.new_context()))
        self.console.allow_failure(401)
        self.page = self.console.page
        self.opened: list[str] = []

    def log_in(self):
        self.page.get_by_label("Name").fill(self.name)
        self.console.button("Log in").click()

    def allow(self, resource):
        expect(self.page.locator("#resource")).to_have_text(resource)
        self.console.button("Allow").click()

    def sign_in_to_console(self):
        self.console.button(f"Sign in with {self.issuer_host}").click()

    def connect_account(self, tickets):
        self.console.button("Connect").click()
        self.allow(f"{tickets.url}/mcp")
        expect(self.console.button("Disconnect")).to_be_visible()

    def start_client(self, gateway, era):
        command = ["node", PEERS / "mcp_signing_in.mjs", f"{gateway.url}/mcp", era]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.client = self.lab.enter_context(subprocess.Popen(command, env=self.lab.environment(), **pipes))
        self.lab.callback(self.client.kill)
        self.resource = f"{gateway.url}/mcp"

    def whoami(self, tickets) -> str:
        """Calls that tool with the official client, and does in the browser what the client asks for."""
        print("tickets__whoami", file=self.client.stdin, flush=True)
        while "result" not in (line := json.loads(self.client.stdout.readline())):
            [(purpose, url)] = line.items()
            self.opened.append(purpose)
            self.page.goto(url)
            if purpose == "signIn":
                self.log_in()
                self.allow(self.resource)
                expect(self.page.get_by_text("The client is signed in.")).to_be_visible()
            else:
                self.sign_in_to_console()
                self.allow(self.resource)
                self.connect_account(tickets)
        self.token = line["token"]
        assert not line["result"].get("isError"), line["result"]
        return line["result"]["content"][0]["text"]


def test_two_people_are_themselves_through_a_restart_and_a_refresh_on_two_replicas(
    lab, postgres, provider, tickets, browser
):
    address = f"127.0.0.1:{free_port()}"
    shared = f'store = "{postgres.database()}"\n' + config(provider, tickets, address)
    gateway = lab.serve(shared, listen=address, **KEY)
    people = [Colleague(lab, browser, provider, name) for name in ("ann", "bob")]
    for person, era in zip(people, (SESSION, STATELESS), strict=True):
        person.start_client(gateway, era)
        assert person.whoami(tickets) == person.name

    gateway.process.kill()
    replicas = [lab.serve(listen=address, **KEY), lab.serve(**KEY)]
    for person in people:
        assert person.whoami(tickets) == person.name
        assert person.opened == ["signIn", "elicited"]

    callers = [replica.with_key(person.token) for person in people for replica in replicas for _ in range(2)]
    # The second round needs the refresh tokens that the first has stored.
    for _ in range(2):
        before = len(events(provider))
        httpx.post(f"{tickets.url}/expire", trust_env=False).raise_for_status()
        with ThreadPoolExecutor(len(callers)) as pool:
            names = list(pool.map(lambda caller: caller.call("tickets__whoami").text, callers))
        assert names == ["ann"] * 4 + ["bob"] * 4
        since = sorted((event["event"], event.get("person", "")) for event in events(provider)[before:])
        assert since == [("refresh_token", "ann"), ("refresh_token", "bob")]
    assert [fault for person in people for fault in person.console.faults] == []


def test_the_console_signs_in_at_the_issuer_and_connects_and_disconnects(lab, provider, tickets, browser):
    address = f"127.0.0.1:{free_port()}"
    gateway = lab.serve(config(provider, tickets, address), listen=address)
    cy = Colleague(lab, browser, provider, "cy")
    cy.page.goto(f"{gateway.url}/ui/")
    cy.sign_in_to_console()
    cy.log_in()
    cy.allow(f"{gateway.url}/mcp")
    expect(cy.page.locator(".identity")).to_contain_text("cy")
    assert "code=" not in cy.page.url

    cy.console.go("Accounts")
    cy.connect_account(tickets)
    before = len(events(provider))
    cy.console.button("Disconnect").click()
    expect(cy.console.button("Connect")).to_be_visible()
    assert {"event": "revoked"} in events(provider)[before:]
    assert cy.console.faults == []


def test_the_issuer_exchanges_a_clients_token_for_one_that_the_server_takes(lab, provider, tickets, browser):
    address = f"127.0.0.1:{free_port()}"
    client = f'token_url = "{provider.url}/token", client_id = "gateway", client_secret = "{SECRET}"'
    oauth = f'{{ grant = "token_exchange", {client}, audience = "{tickets.url}/mcp", scope = "tickets" }}'
    gateway = lab.serve(config(provider, tickets, address, oauth), listen=address)
    di = Colleague(lab, browser, provider, "di")
    di.start_client(gateway, STATELESS)

    assert (di.whoami(tickets), di.opened) == ("di", ["signIn"])
    assert {"event": EXCHANGE, "person": "di", "audience": f"{tickets.url}/mcp"} in events(provider)
