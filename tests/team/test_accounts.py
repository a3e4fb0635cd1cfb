"""With `per_caller`, each person consents once and then reaches an upstream as themselves."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import Task, eventually, say, use
from team.people import link_of, parked, reaches, who
from team.services import CLIENT_SECRET, KINDS, Service

CONFIG = """
log.level = "debug"
audit.file = "audit.jsonl"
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
def gateway(module_lab, issuer, model, services):
    upstreams = "".join(service.config() for service in services.values())
    return module_lab.serve(issuer.config() + model.config() + CONFIG + upstreams)


def test_a_first_call_waits_for_consent_and_then_goes_on_as_that_person(gateway, service, ann, bob):
    tasks = {person: parked(service.call(person.at(gateway), "first")) for person in (ann, bob)}
    waiting = tasks[ann]["metadata"]["waiting"]
    assert (waiting["kind"], waiting["account"]) == ("consent", service.account)
    assert waiting["url"] in tasks[ann].status_text

    ann.consent(link_of(tasks[ann]))
    assert who(reaches(ann.at(gateway), tasks[ann], "completed")) == ann.name
    assert bob.at(gateway).a2a.get(tasks[bob]["id"]).state == "auth-required"
    bob.consent(link_of(tasks[bob]))
    assert who(reaches(bob.at(gateway), tasks[bob], "completed")) == bob.name

    for person in (ann, bob):
        assert who(service.call(person.at(gateway), "second")) == person.name
        assert service.notes_of(person.name) == ["first", "second"]
        assert person.connected(gateway) == {service.account}
        assert person.token not in service.everything_sent()
    assert not service.lent


def test_calls_at_once_share_one_refresh(gateway, service, authority, ann):
    ann.connect(gateway, service.account)
    hers = ann.at(gateway)
    assert who(service.call(hers)) == ann.name
    authority.expire(ann.name)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: who(service.call(hers)), range(6))) == [ann.name] * 6
    assert [grant["person"] for grant in authority.spent.values()].count(ann.name) == 1
    assert authority.reused == []


def test_a_revoked_login_asks_for_consent_again(gateway, service, authority, ann):
    ann.connect(gateway, service.account)
    assert who(service.call(ann.at(gateway), "before")) == ann.name
    authority.revoke(ann.name)

    task = parked(service.call(ann.at(gateway), "after"))
    assert ann.connected(gateway) == set()
    ann.consent(link_of(task))

    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name
    assert service.notes_of(ann.name) == ["before", "after"]


def test_a_scope_that_a_call_lacks_is_asked_for_with_those_already_given(gateway, service, ann):
    ann.connect(gateway, service.account)
    task = parked(service.call(ann.at(gateway), "write"))
    assert who(service.call(ann.at(gateway))) == ann.name
    ann.consent(link_of(task))
    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name
    assert set(ann.accounts(gateway)[service.account]["scopes"]) == {"read", "write"}


def test_an_upstream_that_no_scope_satisfies_does_not_ask_for_ever(gateway, services, ann):
    service, hers = services["rest"], ann.at(gateway)
    task = parked(service.call(hers, "overwrite"))
    for _ in range(4):
        before = task["status"]
        ann.consent(link_of(task))
        eventually(lambda before=before, id=task["id"]: hers.a2a.get(id)["status"] != before)
        if (task := reaches(hers, task, "auth-required", "failed")).state == "failed":
            break
    assert task.state == "failed"


def test_disconnecting_revokes_one_persons_login_and_no_other(gateway, service, authority, ann, bob):
    for person in (ann, bob):
        person.connect(gateway, service.account)
        assert who(service.call(person.at(gateway))) == person.name
    assert ann.accounts(gateway)[service.account]["since"]

    reply = ann.at(gateway).post(f"/api/v1/accounts/{service.account}/disconnect")

    assert (reply.status, reply.body["connected"]) == (200, False)
    eventually(lambda: ann.name not in [grant["person"] for grant in list(authority.refresh.values())])
    parked(service.call(ann.at(gateway)))
    assert who(service.call(bob.at(gateway))) == bob.name


def test_only_an_admin_sees_and_disconnects_anothers_accounts(gateway, ann, bob):
    ann.connect(gateway, "rest")
    listing, disconnect = f"/api/v1/accounts?owner={ann.caller}", "/api/v1/accounts/rest/disconnect"
    assert bob.at(gateway).http.get(listing).status_code == 403
    assert bob.at(gateway).post(disconnect, {"owner": ann.caller}).status == 403

    boss = gateway.with_key("boss-key")
    assert [account["name"] for account in boss.get(listing)["accounts"] if account["connected"]] == ["rest"]
    assert boss.post(disconnect, {"owner": ann.caller}).status == 200
    assert ann.connected(gateway) == set()


def test_connecting_and_disconnecting_are_on_record(gateway, ann):
    def on_record():
        lines = (gateway.directory / "audit.jsonl").read_text().split("\n")[:-1]
        return [(line["message"], line["account"]) for line in map(json.loads, lines) if ann.caller in line.values()]

    ann.connect(gateway, "rest")
    ann.at(gateway).post("/api/v1/accounts/rest/disconnect")
    eventually(lambda: on_record() == [("connected", "rest"), ("disconnected", "rest")])


def test_no_token_is_in_a_result_a_timeline_a_log_or_the_store(gateway, service, authority, ann):
    task = parked(service.call(ann.at(gateway)))
    ann.consent(link_of(task))
    shown = [reaches(ann.at(gateway), task, "completed").parts]
    authority.expire(ann.name)
    shown.append(service.call(ann.at(gateway)).parts)
    assert all("[redacted]" in json.dumps(parts) for parts in shown)
    shown += [ann.accounts(gateway), gateway.with_key("boss-key").get(f"/api/v1/tasks/{task['id']}/steps")]

    files = [*gateway.directory.glob("sandgate.db*"), gateway.directory / "audit.jsonl"]
    places = {file.name: file.read_bytes().decode("latin-1") for file in files}
    places |= {"log": gateway.log, "answers": json.dumps(shown)}
    secrets = [*authority.issued, ann.token]
    assert [name for name, content in places.items() if any(secret in content for secret in secrets)] == []


def test_an_anonymous_caller_has_no_account(gateway, service, ann):
    ann.connect(gateway, service.account)
    assert who(service.call(ann.at(gateway))) == ann.name
    assert service.call(gateway, "stranger").failed("denied")
    assert "note-stranger" not in service.everything_sent()
    assert gateway.post(f"/api/v1/accounts/{service.account}/connect").status in (401, 403)


def test_a_message_tries_again_and_a_decline_fails_the_task(gateway, services, ann):
    service, hers = services["a2a"], ann.at(gateway)
    task = hers.a2a.send(service.arguments("declined"), skill=service.tool)
    assert task.state == "auth-required"
    again = hers.a2a.send("I have done it.", task=task["id"])
    assert (again.state, link_of(again)) == ("auth-required", link_of(task))

    assert hers.a2a.send("No.", task=task["id"], metadata={"decline": True}).failed("denied", "declined")
    ann.consent(link_of(task))
    assert who(service.call(hers, "later")) == ann.name
    assert service.notes_of(ann.name) == ["later"]


def test_one_consent_wakes_each_call_that_was_not_cancelled(gateway, services, ann):
    service, hers = services["rest"], ann.at(gateway)
    first, cancelled, last = (parked(service.call(hers, note)) for note in ("first", "cancelled", "last"))
    elsewhere = parked(services["a2a"].call(hers))
    assert hers.a2a.cancel(cancelled["id"]).state == "canceled"
    ann.consent(link_of(first))
    assert [who(reaches(hers, task, "completed")) for task in (first, last)] == [ann.name] * 2
    assert sorted(service.notes_of(ann.name)) == ["first", "last"]
    reaches(hers, elsewhere, "auth-required")


def test_a_models_call_waits_for_the_person_who_sent_the_message(gateway, services, model, ann):
    service = services["rest"]
    model.script(use(service.tool, **service.arguments()), lambda request: say(request.results[-1]))
    task = ann.at(gateway).a2a.send("Who am I?")
    assert task.state == "auth-required"
    ann.consent(link_of(task))
    assert who(reaches(ann.at(gateway), task, "completed")) == ann.name
    assert len(model.seen) == 2


def test_a_held_call_asks_for_consent_once_approved_and_runs_as_its_caller(gateway, services, ann):
    service, hers = services["rest"], ann.at(gateway)
    task = Task(service.call(hers, "held").body["task"])
    assert (task.state, task["metadata"]["waiting"]["tool"]) == ("working", service.tool)
    assert gateway.with_key("boss-key").post(f"/api/v1/tasks/{task['id']}/approve").status == 200
    ann.consent(link_of(reaches(hers, task, "auth-required")))
    assert who(reaches(hers, task, "completed")) == ann.name
    assert service.notes_of(ann.name) == ["held"]


def test_a_plugins_own_http_client_gets_the_persons_token_too(gateway, services, ann):
    service = services["plugin"]
    ann.connect(gateway, service.account)
    reply = ann.at(gateway).call("plugin__wasi_http", **service.arguments())
    assert (who(reply), "access-" in json.dumps(reply.body)) == (ann.name, False)


def test_a_call_waits_for_consent_through_a_crash(lab, issuer, authority, ann):
    service = Service(lab, authority, "rest")
    first = lab.serve(issuer.config() + service.config())
    task = parked(service.call(ann.at(first)))
    callback = ann.begin(link_of(task))
    first.process.kill()

    second = lab.serve(listen=urlsplit(first.url).netloc)
    ann.finish(callback)
    assert who(reaches(ann.at(second), task, "completed")) == ann.name


def test_a_registered_client_and_given_endpoints_need_no_discovery(lab, issuer, authority, ann):
    service = Service(lab, authority, "rest")
    endpoints = f'authorization_url = "{authority.url}/authorization", token_url = "{authority.url}/token"'
    client = f'client_id = "gateway", client_secret = "{CLIENT_SECRET}", scope = "read write", audience = "rest"'
    gateway = lab.serve(issuer.config() + service.config(f"{{ per_caller = true, {endpoints}, {client} }}"))
    authority.requests.clear()

    ann.connect(gateway, "rest")

    assert who(service.call(ann.at(gateway), "write")) == ann.name
    assert [urlsplit(request.path).path for request in authority.requests] == ["/authorization", "/token"]
    asked = dict(parse_qsl(urlsplit(authority.requests[0].path).query))
    assert (asked["client_id"], asked["redirect_uri"]) == ("gateway", f"{gateway.url}/oauth/callback/rest")
    assert CLIENT_SECRET not in authority.requests[0].path


def test_a_token_does_not_follow_an_upstreams_name_to_another_server(lab, issuer, authority, ann):
    service, other = Service(lab, authority, "rest"), Service(lab, authority, "rest")
    gateway = lab.serve(issuer.config() + service.config())
    ann.connect(gateway, "rest")
    gateway.stop()

    parked(other.call(ann.at(lab.serve(issuer.config() + other.config()))))
    assert "access-" not in other.everything_sent()


@pytest.mark.parametrize("kind", ["a2a", "rest", "plugin"])
def test_without_per_caller_the_operators_login_serves_everyone(lab, issuer, authority, ann, bob, kind):
    service = Service(lab, authority, kind)
    gateway = lab.serve(issuer.config() + service.config("{}"))
    assert f"sandgate login {service.account}" in service.call(bob.at(gateway)).body["detail"]
    ann.log_in(lab, service.account)
    assert who(service.call(bob.at(gateway))) == ann.name
    assert bob.accounts(gateway) == {}


def test_on_a_laptop_a_caller_with_no_key_has_the_operators_account_unless_it_shows_a_proxy(lab, authority, ann):
    service = Service(lab, authority, "rest")
    gateway = lab.serve(service.config())
    task = parked(service.call(gateway))
    ann.token = gateway.operator_key()
    ann.consent(link_of(task))
    assert who(reaches(gateway, task, "completed")) == ann.name
    assert service.call(gateway.with_headers({"X-Forwarded-For": "127.0.0.1"})).failed("denied")


@pytest.mark.parametrize(
    "keys", ['command = "true"', 'reverse.token = "a-long-enough-token"', 'mcp = "${URL}", headers.Authorization = "a"']
)
def test_an_upstream_that_would_not_send_a_persons_token_is_a_config_error(lab, keys):
    lab.write("sandgate.toml", f"upstreams.desk = {{ {keys}, oauth.per_caller = true }}")
    result = lab.cli("check", URL=lab.dead_url())
    assert (result.returncode, "oauth" in result.stderr) == (2, True), result.stdout + result.stderr
