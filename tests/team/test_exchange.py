"""With `token_exchange`, a caller's JWT is traded for a token that is made out to the upstream."""

import json
import time

import pytest

from harness import Task, eventually
from peers.mcp_oauth import ACCESS_TOKEN, EXCHANGE
from team.people import LINK, reaches, who
from team.services import CLIENT_SECRET, KINDS, Service

CONFIG = """
log.level = "debug"
allow_anonymous = true
callers.boss = { key = "boss-key", admin = true }
policies = [{ source = "builtin:rules", config.rules = [{ arguments.note = "note-held", action = "confirm" }] }]
"""


@pytest.fixture(scope="module")
def services(module_lab, authority):
    return {kind: Service(module_lab, authority, kind) for kind in KINDS}


@pytest.fixture(params=KINDS)
def service(request, services):
    return services[request.param]


@pytest.fixture(scope="module")
def gateway(module_lab, issuer, services):
    upstreams = "".join(service.config(service.exchange()) for service in services.values())
    return module_lab.serve(issuer.config() + CONFIG + upstreams)


def exchanges_of(authority, person, audience="rest"):
    return [form for form in authority.exchanged if (form["person"], form["audience"]) == (person.name, audience)]


def hold(service, gateway) -> Task:
    reply = service.call(gateway, "held")
    assert reply.status == 202, reply.body
    return Task(reply.body["task"])


def approve(gateway, task):
    assert gateway.with_key("boss-key").post(f"/api/v1/tasks/{task['id']}/approve").status == 200


def test_each_person_is_themselves_and_their_jwt_stays_away_from_the_upstream(gateway, service, authority, ann, bob):
    for person in (ann, bob, ann, bob):
        assert who(service.call(person.at(gateway))) == person.name

    for person in (ann, bob):
        [form] = exchanges_of(authority, person, service.name)
        asked = [form[name] for name in ("grant_type", "subject_token", "subject_token_type", "scope")]
        assert asked == [EXCHANGE, person.token, ACCESS_TOKEN, "read"]
        assert person.token not in service.everything_sent()
    assert not service.lent
    assert ann.accounts(gateway) == {}


def test_a_token_that_is_refused_is_exchanged_anew_and_none_is_shown(gateway, service, authority, ann):
    replies = [service.call(ann.at(gateway), "before")]
    authority.expire(ann.name)
    replies.append(service.call(ann.at(gateway), "after"))
    assert [who(reply) for reply in replies] == [ann.name] * 2
    assert service.notes_of(ann.name) == ["before", "after"]

    places = {file.name: file.read_bytes().decode("latin-1") for file in gateway.directory.glob("sandgate.db*")}
    places |= {"log": gateway.log, "answers": json.dumps([reply.body for reply in replies])}
    secrets = [*authority.issued, ann.token, CLIENT_SECRET]
    assert [name for name, content in places.items() if any(secret in content for secret in secrets)] == []


def test_a_caller_with_no_jwt_is_denied(gateway, service, ann):
    assert who(service.call(ann.at(gateway))) == ann.name
    for caller in (gateway, gateway.with_key("boss-key")):
        assert service.call(caller, "stranger").failed("denied")
    assert "note-stranger" not in service.everything_sent()


def test_when_the_issuer_refuses_nothing_is_sent(gateway, services, authority, monkeypatch, ann):
    service = services["rest"]
    with monkeypatch.context() as changed:
        changed.setattr(authority, "subject_of", lambda _: None)
        reply = service.call(ann.at(gateway), "refused")
    assert reply.status >= 400
    assert "invalid_request" in reply.body["detail"]
    assert "note-refused" not in service.everything_sent()
    assert who(service.call(ann.at(gateway))) == ann.name


def test_one_clients_token_is_not_used_for_another_client_of_the_same_person(gateway, services, issuer, authority, ann):
    claims = [{"azp": "editor"}, {"azp": "phone"}, {"azp": "phone", "scope": "more"}]
    tokens = [issuer.token(sub=ann.name, **more) for more in claims]
    for token in tokens:
        assert who(services["rest"].call(gateway.with_key(token))) == ann.name
    assert [form["subject_token"] for form in exchanges_of(authority, ann)] == tokens


def test_an_approved_call_is_exchanged_for_its_caller_after_a_crash(lab, issuer, authority, ann):
    service = Service(lab, authority, "rest")
    first = lab.serve(issuer.config() + CONFIG + service.config(service.exchange()))
    task = hold(service, ann.at(first))
    first.process.kill()

    second = lab.serve()
    approve(second, task)

    assert who(reaches(second.with_key("boss-key"), task, "completed")) == ann.name
    assert [form["subject_token"] for form in exchanges_of(authority, ann)] == [ann.token]


def test_a_call_that_outlives_its_jwt_goes_on_when_that_client_is_back(gateway, services, issuer, authority, ann):
    service, boss, expiry = services["rest"], gateway.with_key("boss-key"), int(time.time()) + 2
    task = hold(service, gateway.with_key(issuer.token(sub=ann.name, azp="editor", exp=expiry)))
    eventually(lambda: time.time() > expiry + 1)

    approve(gateway, task)
    assert not LINK.search(json.dumps(reaches(boss, task, "auth-required")))

    gateway.with_key(issuer.token(sub=ann.name, azp="phone")).get("/api/v1/me")
    fresh = issuer.token(sub=ann.name, azp="editor")
    gateway.with_key(fresh).get("/api/v1/me")
    assert who(reaches(boss, task, "completed")) == ann.name
    assert [form["subject_token"] for form in exchanges_of(authority, ann)] == [fresh]
    assert service.notes_of(ann.name) == ["held"]


@pytest.mark.parametrize("lacking", ["jwt", "token_url"])
def test_a_config_that_cannot_exchange_says_what_it_lacks(lab, issuer, lacking):
    token_url = "" if lacking == "token_url" else f'token_url = "{lab.dead_url()}", '
    oauth = f'{{ grant = "token_exchange", {token_url}client_id = "a", client_secret = "b", audience = "c" }}'
    doors = "" if lacking == "jwt" else issuer.config()
    lab.write("sandgate.toml", f'{doors}upstreams.desk = {{ a2a = "{lab.dead_url()}", oauth = {oauth} }}')
    result = lab.cli("check")
    assert (result.returncode, lacking in result.stderr) == (2, True), result.stdout + result.stderr
