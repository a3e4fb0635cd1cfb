"""A link works only for its person, and a callback only once, in the browser that began it."""

from urllib.parse import parse_qs, parse_qsl, urlsplit

import httpx
import pytest

from team.people import bearer, link_of, parked, reaches, who
from team.services import Service


@pytest.fixture(scope="module")
def service(module_lab, authority):
    return Service(module_lab, authority, "rest", "desk")


@pytest.fixture(scope="module")
def gateway(module_lab, issuer, authority, service):
    other = Service(module_lab, authority, "a2a", "other").config()
    shared = Service(module_lab, authority, "a2a", "shared").config("{}")
    callers = 'callers.boss = { key = "boss-key", admin = true }\n'
    return module_lab.serve(issuer.config() + callers + service.config() + other + shared)


@pytest.fixture
def link(gateway, service, ann):
    """Ann's."""
    return link_of(parked(service.call(ann.at(gateway))))


def refused(response: httpx.Response) -> bool:
    return response.is_client_error and response.headers["Content-Type"].startswith("text/plain")


def test_with_no_credentials_the_link_leads_to_the_console_and_begins_nothing(link, ann):
    response = ann.browser.get(link)
    page, _, query = response.headers["Location"].partition("?")
    assert (response.status_code, page.endswith("ui/#/accounts")) == (303, True)
    assert parse_qs(query) == {"connect": ["desk"], "for": [ann.caller]}
    assert "Set-Cookie" not in response.headers


def test_the_link_is_refused_to_another_person_and_to_an_admin(gateway, link, ann, bob):
    for key in (bob.token, "boss-key"):
        response = bob.browser.get(link, headers=bearer(key))
        assert (response.status_code, "Set-Cookie" in response.headers) == (403, False)
        assert gateway.with_key(key).post("/api/v1/accounts/desk/connect", {"for": ann.caller}).status == 403
    assert bob.browser.get(link, headers=bearer("no-such-key")).status_code == 401


def test_the_console_begins_by_rest(gateway, service, ann):
    begun = ann.browser.post(
        f"{gateway.url}/api/v1/accounts/desk/connect", json={"for": ann.caller}, headers=bearer(ann.token)
    )
    assert {"httponly", "samesite=lax"} <= set(begun.headers["Set-Cookie"].lower().split("; "))
    ann.finish(ann.allow(begun.json()["url"]))
    assert who(service.call(ann.at(gateway))) == ann.name


def test_an_issuers_url_that_is_passed_on_connects_nobody(gateway, link, ann, bob):
    """Or Ann could send it to Bob, and have his account upstream."""
    bob.open(bob.accounts(gateway)["desk"]["url"])
    callback = bob.allow(ann.open(link).headers["Location"])

    assert refused(bob.browser.get(callback))
    assert refused(httpx.get(callback, headers=bearer(ann.token), trust_env=False))
    assert ann.connected(gateway) == bob.connected(gateway) == set()


def test_a_callback_works_once(gateway, authority, link, ann):
    callback = ann.begin(link)
    cookies = httpx.Cookies(ann.browser.cookies)
    ann.finish(callback)
    ann.at(gateway).post("/api/v1/accounts/desk/disconnect")
    authority.requests.clear()

    ann.browser.cookies = cookies
    assert refused(ann.browser.get(callback))
    assert "/token" not in [request.path for request in authority.requests]
    assert ann.connected(gateway) == set()


@pytest.mark.parametrize("query", ["", "code=1", "state=1", "code=1&state=1", "code=1&state=%00", "error=%3Cb%3E"])
def test_a_stray_callback_is_refused_and_spoils_nothing(gateway, link, ann, query):
    callback = ann.begin(link)
    assert refused(ann.browser.get(f"{gateway.url}/oauth/callback/desk?{query}"))
    ann.finish(callback)


def test_a_callback_from_another_issuer_is_refused(gateway, link, ann):
    assert refused(ann.browser.get(f"{ann.begin(link)}&iss=https://other.example"))
    assert ann.connected(gateway) == set()


def test_a_code_that_comes_back_to_another_accounts_callback_is_not_redeemed(gateway, authority, link, ann):
    """One upstream's issuer may have passed the browser on to another's, to be sent that one's code."""
    callback = ann.begin(link)
    cookie = "; ".join(f"{name}={value}" for name, value in ann.browser.cookies.items())
    authority.requests.clear()
    assert refused(ann.browser.get(callback.replace("/desk?", "/other?"), headers={"Cookie": cookie}))
    assert (authority.requests, ann.connected(gateway)) == ([], set())


def test_a_refusal_at_the_issuer_leaves_the_link_working(gateway, service, authority, monkeypatch, ann):
    task = parked(service.call(ann.at(gateway)))
    with monkeypatch.context() as changed:
        changed.setattr(authority, "consents", False)
        response = ann.browser.get(ann.begin(link_of(task)))
    assert (refused(response), "access_denied" in response.text) == (True, True)

    ann.consent(link_of(task))
    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name


def test_two_consents_may_be_under_way_in_one_browser(gateway, ann):
    callbacks = [ann.begin(account["url"]) for account in ann.accounts(gateway).values()]
    for callback in callbacks:
        ann.finish(callback)
    assert ann.connected(gateway) == {"desk", "other"}


@pytest.mark.parametrize("account", ["shared", "nothing"])
def test_only_a_personal_account_can_be_connected(gateway, ann, account):
    assert ann.open(f"{gateway.url}/connect/{account}?for={ann.caller}").status_code == 404
    for verb in ("connect", "disconnect"):
        assert ann.at(gateway).post(f"/api/v1/accounts/{account}/{verb}").status == 404


def test_the_redirect_uri_does_not_follow_the_requests_host(gateway, link, ann):
    headers = bearer(ann.token) | {"Host": "localhost:1", "X-Forwarded-Host": "other.example"}
    asked = dict(parse_qsl(urlsplit(ann.browser.get(link, headers=headers).headers["Location"]).query))
    assert (asked["redirect_uri"], asked["code_challenge_method"]) == (f"{gateway.url}/oauth/callback/desk", "S256")


def test_behind_a_proxy_links_are_on_the_public_url_and_the_cookie_is_secure(lab, issuer, authority, ann):
    public, service = "https://agent.example.com/team", Service(lab, authority, "rest")
    gateway = lab.serve(f'public_url = "{public}"\n' + issuer.config() + service.config())
    link = link_of(parked(service.call(ann.at(gateway))))
    assert link.startswith(f"{public}/connect/rest?for=")

    begun = ann.open(link.replace(public, f"{gateway.url}/team"))
    cookie, *attributes = begun.headers["Set-Cookie"].split("; ")
    callback = ann.allow(begun.headers["Location"])
    assert callback.startswith(f"{public}/oauth/callback/rest?")
    assert "Secure" in attributes
    assert any(f"Path={urlsplit(callback).path}".startswith(attribute) for attribute in attributes)

    done = ann.browser.get(callback.replace(public, f"{gateway.url}/team"), headers={"Cookie": cookie})
    assert str(httpx.URL(callback).join(done.headers["Location"])) == f"{public}/ui/#/accounts?connected=rest"
