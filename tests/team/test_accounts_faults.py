"""Personal accounts, when consents cross, an issuer or an upstream fails, or a client or the gateway goes away."""

import contextlib
import subprocess
import threading
import time

import pytest

from harness import Response, eventually, say, use
from harness.process import PATIENCE
from peers.mcp_bank import Client, Desk, collected, pending, texts
from peers.mcp_oauth import Authority
from peers.mcp_wire import STATELESS
from team.people import link_of, parked, reaches, who
from team.services import PER_CALLER, Service

CONFIG = """
approvals.wait = "300ms"
callers.boss = { key = "boss-key", admin = true }
policies = [{ source = "builtin:rules", config.rules = [{ arguments.note = "note-held", action = "confirm" }] }]
"""
# More often than a task may ask for consent.
REPEATS = 7


class Keyed(Service):
    """It also takes an API key, and its description names that first."""

    def _description(self) -> dict:
        schemes = {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}, "own": {"type": "oauth2", "flows": {}}}
        return super()._description() | {
            "components": {"securitySchemes": schemes},
            "security": [{"key": []}, {"own": []}],
        }

    def _answer(self, request):
        return Response({"greeting": "Hello, operator"}) if request.headers["X-Key"] else super()._answer(request)


class Seated(Service):
    """It refuses the `unseated` person, whose token is good."""

    unseated = ""

    def _serve(self, request, person, greeting):
        if person == self.unseated:
            return Response({"error": "no seat"}, 403)
        return super()._serve(request, person, greeting)


class Slow(Service):
    """It acts on a call at once, and answers on `go`."""

    def __init__(self, *args):
        super().__init__(*args)
        self.go = threading.Event()

    def _serve(self, request, person, greeting):
        if "note-" in request.path:
            self.go.wait(PATIENCE)
        return super()._serve(request, person, greeting)


class SlowAuthority(Authority):
    """It spends a refresh token at once, and answers on `go`."""

    def __init__(self, lab):
        super().__init__(lab)
        self.go = threading.Event()

    def token(self, client, form):
        response = super().token(client, form)
        if form["grant_type"] == "refresh_token":
            self.go.wait(PATIENCE)
        return response


class Accepting(Client):
    """Its calls come back from a round whose link its user has agreed to open."""

    def __init__(self, gateway, round: dict):
        super().__init__(gateway, STATELESS)
        self.capabilities = {"elicitation": {"url": {}}}
        responses = {name: {"action": "accept"} for name in round["inputRequests"]}
        self.brought = {"requestState": round["requestState"], "inputResponses": responses}

    def _request(self, method, params, **id):
        return super()._request(method, params | self.brought, **id)


@pytest.fixture(scope="module")
def service(module_lab, authority):
    return Service(module_lab, authority, "rest", "desk")


@pytest.fixture(scope="module")
def other(module_lab):
    """It has an issuer of its own."""
    return Service(module_lab, Authority(module_lab), "rest", "other")


@pytest.fixture(scope="module")
def keyed(module_lab, authority):
    return Keyed(module_lab, authority, "rest", "keyed")


@pytest.fixture(scope="module")
def exchanged(module_lab, authority):
    return Service(module_lab, authority, "rest", "exchanged")


@pytest.fixture(scope="module")
def gateway(module_lab, issuer, model, service, other, keyed, exchanged):
    upstreams = service.config() + other.config() + keyed.config(PER_CALLER, 'secret = "operators-key"')
    upstreams += exchanged.config(exchanged.exchange())
    return module_lab.serve(issuer.config() + model.config() + CONFIG + upstreams)


def forget_client(authority, person):
    """The issuer drops the client that the gateway registered for that person's login."""
    for grant in list(authority.refresh.values()):
        if grant["person"] == person.name:
            authority.clients.pop(grant["client_id"], None)


def waits(result: dict) -> str:
    """The task that an answer says is waiting for its user."""
    assert "waits for the user" in texts(result)[0], result
    return result["_meta"]["sandgate/task"]


def test_one_consent_serves_all_the_calls_of_a_turn(gateway, service, model, ann):
    a, b, c = (use(service.tool, **service.arguments(note)) for note in "abc")
    model.script(a + b + c, say("Done."))
    task = ann.at(gateway).a2a.send("Go")

    ann.consent(link_of(task))

    assert reaches(ann.at(gateway), task, "completed").text == "Done."
    assert sorted(service.notes_of(ann.name)) == ["a", "b", "c"]


def test_an_account_that_was_connected_meanwhile_is_not_asked_for(gateway, service, other, model, ann):
    model.script(use(service.tool, **service.arguments()) + use(other.tool, **other.arguments()), say("Done."))
    task = ann.at(gateway).a2a.send("Go")
    (unasked,) = {service.account, other.account} - {task["metadata"]["waiting"]["account"]}

    ann.connect(gateway, unasked)
    ann.consent(link_of(task))

    assert reaches(ann.at(gateway), task, "completed").text == "Done."
    assert service.notes_of(ann.name) == other.notes_of(ann.name) == ["hi"]


def test_calling_again_and_again_on_a_laptop_before_the_consent_does_not_fail_the_task(lab, authority, ann):
    """There, each repeat has to look for a login made at the command line."""
    service = Service(lab, authority, "rest")
    gateway = lab.serve(service.config() + 'approvals.wait = "300ms"')
    client = Client(gateway)
    (task,) = {waits(client.call(service.arguments(), service.tool)) for _ in range(REPEATS)}

    ann.log_in(lab, "rest")

    client.call(service.arguments(), service.tool)
    assert who(reaches(gateway.as_operator(), {"id": task}, "completed")) == ann.name
    assert service.notes_of(ann.name) == ["hi"]


def test_calling_again_and_again_from_another_client_does_not_fail_an_exchange(gateway, exchanged, issuer, ann):
    def call(token):
        return Client(gateway.with_key(token), STATELESS).call(exchanged.arguments("held"), exchanged.tool)

    boss, expiry = gateway.with_key("boss-key"), int(time.time()) + 2
    task = pending(call(issuer.token(sub=ann.name, azp="editor", exp=expiry)))
    eventually(lambda: time.time() > expiry + 1)
    Desk(boss).decide(task, "approve")
    reaches(boss, {"id": task}, "auth-required")

    phone = issuer.token(sub=ann.name, azp="phone")
    assert {waits(call(phone)) for _ in range(REPEATS)} == {task}
    assert exchanged.notes_of(ann.name) == []

    gateway.with_key(issuer.token(sub=ann.name, azp="editor")).get("/api/v1/me")
    assert who(reaches(boss, {"id": task}, "completed")) == ann.name
    assert exchanged.notes_of(ann.name) == ["held"]


def test_one_tenants_token_is_not_used_for_the_same_subject_in_another(gateway, exchanged, issuer, authority, ann):
    tokens = [issuer.token(sub=ann.name, org_id=tenant) for tenant in ("acme", "globex")]
    shown = []
    for token in tokens * 2:
        assert who(exchanged.call(gateway.with_key(token))) == ann.name
        shown.append(exchanged.requests[-1].headers["Authorization"])
    assert [form["subject_token"] for form in authority.exchanged if form["person"] == ann.name] == tokens
    assert shown[0] != shown[1]
    assert shown[:2] == shown[2:]


def test_the_operators_secret_does_not_stand_in_for_a_persons_account(gateway, keyed, ann):
    task = parked(keyed.call(ann.at(gateway)))
    ann.consent(link_of(task))
    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name
    assert "operators-key" not in keyed.everything_sent()


def test_a_login_whose_client_the_issuer_has_forgotten_gets_a_new_link(gateway, service, authority, ann):
    ann.connect(gateway, service.account)
    forget_client(authority, ann)
    authority.expire(ann.name)

    task = parked(service.call(ann.at(gateway)))
    assert ann.connected(gateway) == set()
    ann.consent(link_of(task))
    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name


@pytest.mark.parametrize("account", ["other", "nothing"])
def test_a_callback_at_another_accounts_path_reaches_neither_issuer(gateway, service, other, ann, account):
    task = parked(service.call(ann.at(gateway)))
    callback = ann.begin(link_of(task))
    astray = callback.replace("/oauth/callback/desk?", f"/oauth/callback/{account}?")
    # Sent whatever its path, so that the refusal is not for the lack of it.
    cookie = "; ".join(f"{name}={value}" for name, value in ann.browser.cookies.items())
    service.authority.requests.clear()
    other.authority.requests.clear()

    assert ann.browser.get(astray, headers={"Cookie": cookie}).is_client_error
    assert (service.authority.requests, other.authority.requests, ann.connected(gateway)) == ([], [], set())

    ann.consent(link_of(task))
    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name


def test_a_client_that_hangs_up_after_the_consent_does_not_make_its_call_twice(lab, issuer, authority, ann):
    service, tool = Slow(lab, authority, "rest"), "rest__introduce"
    gateway = lab.serve(issuer.config() + service.config())
    client = Client(ann.at(gateway), STATELESS)
    client.capabilities = {"elicitation": {"url": {}}}
    request = Accepting(client.gateway, client.call(service.arguments(), tool)).begin(service.arguments(), tool)
    # Nothing shows that the gateway has taken up the request, or that it has seen the hang-up.
    time.sleep(0.5)
    ann.connect(gateway, "rest")
    eventually(lambda: service.calls)
    request.close()
    time.sleep(1.5)
    service.go.set()

    result = client.call(service.arguments(), tool)
    assert [sent.method for sent in service.requests if "note-" in sent.path] == ["POST"]
    assert ann.name in collected(result)


def test_a_login_survives_a_stop_in_the_middle_of_its_refresh(lab, issuer, ann):
    authority = SlowAuthority(lab)
    service = Service(lab, authority, "rest")
    first = lab.serve(issuer.config() + service.config())
    ann.connect(first, "rest")
    authority.expire(ann.name)
    request = Client(ann.at(first), STATELESS).begin(service.arguments(), service.tool)
    eventually(lambda: authority.spent)
    request.close()

    first.process.popen.terminate()
    eventually(lambda: "Stopping" in first.log)
    # Its chance to leave without the new token.
    with contextlib.suppress(subprocess.TimeoutExpired):
        first.process.popen.wait(1)
    authority.go.set()
    assert first.process.popen.wait(PATIENCE) == 0

    assert who(service.call(ann.at(lab.serve()))) == ann.name
    assert authority.reused == []


@pytest.mark.parametrize("fault", ["no seat", "no client"])
def test_listing_moves_on_when_its_persons_account_stops_working(lab, issuer, authority, ann, bob, fault):
    service = Seated(lab, authority, "stateless")
    gateway = lab.serve(issuer.config() + service.config(PER_CALLER, 'list_interval = "1s"'))
    for person in (ann, bob):
        person.connect(gateway, "stateless")
    # The first may have begun before the last consent.
    lists = len(service.listed_as)
    eventually(lambda: len(service.listed_as) >= lists + 2)
    lister, heir = (ann, bob) if service.listed_as[-1] == ann.name else (bob, ann)

    if fault == "no seat":
        service.unseated = lister.name
    else:
        forget_client(authority, lister)
        authority.expire(lister.name)

    eventually(lambda: service.listed_as[-1] == heir.name)
    assert who(service.call(heir.at(gateway))) == heir.name
    gateway.stop()
    again = heir.at(lab.serve())
    eventually(lambda: service.tool in again.tools())
    assert who(service.call(again)) == heir.name


@pytest.mark.parametrize("broken", [0, 1], ids=["first", "second"])
def test_after_a_restart_a_login_that_cannot_be_refreshed_does_not_stop_the_listing(lab, issuer, ann, bob, broken):
    authority, people = Authority(lab), [ann, bob]
    authority.lifetime = 1
    service = Service(lab, authority, "stateless")
    first = lab.serve(issuer.config() + service.config())
    for person in people:
        person.connect(first, "stateless")
    first.stop()
    expiry = time.time() + authority.lifetime
    forget_client(authority, people.pop(broken))
    eventually(lambda: time.time() > expiry)

    [heir] = people
    second = heir.at(lab.serve())
    eventually(lambda: service.tool in second.tools())
    assert (service.listed_as[-1], who(service.call(second))) == (heir.name, heir.name)
