"""One walk over every route and binding, as no caller, the wrong caller, a non-admin, and the right one."""

import grpc
import pytest

from harness import Lab, Response
from operating.doors import ACCEPT, AGENT, INITIALIZE, Scene, all_doors, rpc
from operating.issuer import Issuer

SECRET = "only-for-ann"
CONFIG = f"""
    store = "memory"
    agent.id = "{AGENT}"
    plugins.probe.source = "${{PROBE}}"
    upstreams.peer.a2a = "${{PEER}}"
    push.allow = ["${{WEBHOOK}}"]
    policies = [{{ source = "builtin:rules", config.confirm = ["probe__kv"] }}]
    callers.ann.key = "ann"
    callers.bob = {{ key = "bob", approve = ["other__*"], agent_ids = ["ann"] }}
    callers.boss = {{ key = "boss", approve = ["probe__*"] }}
    callers.root = {{ key = "root", admin = true }}

    [upstreams.crm]
    a2a = "${{PEER}}"
    oauth = {{ per_caller = true, client_id = "c", authorization_url = "${{PEER}}/in", token_url = "${{PEER}}/token" }}
"""


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def issuer(module_lab):
    return module_lab.enter_context(Issuer())


@pytest.fixture(scope="module")
def webhook(module_lab):
    return module_lab.web(lambda _: Response())


@pytest.fixture(scope="module")
def gateway(module_lab, issuer, webhook):
    peer = module_lab.serve('store = "memory"\nagent.model = "mock:mock"')
    lab = module_lab.enter_context(Lab(module_lab.directory / "front"))
    gateway = lab.serve(issuer.config() + CONFIG, PEER=peer.url, WEBHOOK=webhook.url)
    module_lab.processes += lab.processes
    return gateway


@pytest.fixture(scope="module")
def doors(gateway):
    return all_doors(gateway.get("/openapi.json"))


@pytest.fixture
def scene(lab, gateway, webhook):
    channel = lab.enter_context(grpc.insecure_channel(gateway.url.removeprefix("http://")))
    scene, ann = Scene(gateway.http, channel, webhook.url), gateway.with_key("ann")
    stream = lab.enter_context(ann.http.stream("GET", "/mcp/sse", headers={"Accept": "text/event-stream"}))
    lines = stream.iter_lines()
    lab.callback(lines.close)
    scene.sse_endpoint = next(line for line in lines if line.startswith("data:")).removeprefix("data:").strip()
    give_task(scene, ann)
    give_held_call(scene, ann)
    give_session(scene, ann)
    return scene


def give_task(scene, ann):
    scene.task = ann.a2a.send(SECRET, skill="probe__ask")["id"]
    hook = {"taskId": scene.task, "id": "hook", "url": scene.webhook, "token": SECRET}
    ann.a2a.rpc("CreateTaskPushNotificationConfig", hook)


def give_held_call(scene, ann):
    scene.held = ann.a2a.send({"op": "get", "key": SECRET}, skill="probe__kv")["id"]


def give_session(scene, ann):
    scene.session = ann.http.post("/mcp", json=INITIALIZE, headers=ACCEPT).headers["Mcp-Session-Id"]
    initialized = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    ann.http.post("/mcp", json=initialized, headers=ACCEPT | {"Mcp-Session-Id": scene.session})


def belongings(gateway, scene):
    ann = gateway.with_key("ann")
    listing = ann.http.post("/mcp", json=rpc("ping", {}), headers=ACCEPT | {"Mcp-Session-Id": scene.session})
    hooks = ann.a2a.rpc("ListTaskPushNotificationConfigs", {"taskId": scene.task})
    return ann.a2a.get(scene.task), ann.a2a.get(scene.held), hooks, listing.status_code


def walk(gateway, doors, scene, headers, expected):
    """Knocks at every door, which must leave Ann's things unseen and unchanged."""
    before = belongings(gateway, scene)
    answers = {door.name: door.knock(scene, headers) for door in doors}
    surprises = {door.name: answers[door.name] for door in doors if answers[door.name].verdict != expected[door.right]}
    assert not surprises
    assert not [name for name, answer in answers.items() if SECRET in answer.text]
    assert belongings(gateway, scene) == before


@pytest.mark.parametrize("who", ["no key", "a wrong key", "a claimed id", "an expired token"])
def test_no_caller_gets_through_any_door(gateway, doors, scene, issuer, who):
    headers = {
        "no key": {},
        "a wrong key": {"X-API-Key": "wrong"},
        "a claimed id": {"X-Agent-Id": "root"},
        "an expired token": bearer(issuer.token(exp=1)),
    }[who]
    walk(gateway, doors, scene, headers, dict.fromkeys(["caller", "owner", "approver", "admin"], "unauthenticated"))


@pytest.mark.parametrize("who", ["a key", "a token"])
def test_another_caller_finds_nothing_of_anns_and_is_no_admin(gateway, doors, scene, issuer, who):
    headers = bearer("bob") | {"X-Agent-Id": "ann"} if who == "a key" else bearer(issuer.token(sub="ann"))
    walk(
        gateway,
        doors,
        scene,
        headers,
        {"caller": "open", "owner": "not-found", "approver": "not-found", "admin": "forbidden"},
    )


def test_neither_owning_a_task_nor_approving_it_makes_an_admin(doors, scene):
    for key in ("ann", "boss"):
        assert {door.knock(scene, bearer(key)).verdict for door in doors if door.right == "admin"} == {"forbidden"}
    assert {door.knock(scene, bearer("ann")).verdict for door in doors if door.right == "approver"} == {"forbidden"}


def test_an_approver_can_neither_answer_nor_cancel(gateway, scene):
    boss = gateway.with_key("boss")
    assert boss.get(f"/api/v1/tasks/{scene.held}")["owner"] == "ann"
    assert boss.post(f"/api/v1/tasks/{scene.held}/cancel").status == 403
    assert boss.post(f"/api/v1/tasks/{scene.held}/answer", {"text": "yes"}).status == 403
    assert boss.http.get(f"/api/v1/tasks/{scene.task}").status_code == 404


def test_every_door_opens_to_the_right_caller(gateway, doors, scene):
    """So the refusals above are for who knocked, not for how."""
    ann, shut = gateway.with_key("ann"), {}
    keys = {"caller": "ann", "owner": "ann", "approver": "boss", "admin": "root"}
    for door in doors:
        if (answer := door.knock(scene, bearer(keys[door.right]))).verdict != "open":
            shut[door.name] = answer
        if door.right == "approver":
            give_held_call(scene, ann)
        elif "session" in door.name:
            give_session(scene, ann)
        elif door.right == "owner":
            give_task(scene, ann)
    assert not shut


def test_what_needs_no_key(gateway):
    cards = [f"{base}/.well-known/{name}.json" for base in ("", f"/a2a/{AGENT}") for name in ("agent-card", "agent")]
    paths = [*cards, "/.well-known/oauth-protected-resource", "/healthz", "/readyz", "/openapi.json", "/docs/", "/ui/"]
    paths.append("/api/v1/sign-in")
    assert {path: gateway.http.get(path).status_code for path in paths} == dict.fromkeys(paths, 200)
