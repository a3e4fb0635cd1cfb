"""What a gateway allows when its config says little, and how it keeps anonymous callers apart."""

import json
import uuid

import pytest

from harness import Response, RpcError, say
from harness.a2a import message

OPERATORS = ["/api/v1/sources", "/api/v1/overview", "/api/v1/plugins", "/metrics"]
ANN = "a-long-key-for-ann"
PROBE = 'plugins.probe.source = "${PROBE}"\n'


@pytest.fixture(scope="module")
def local(module_lab):
    return module_lab.serve('store = "memory"\n' + PROBE)


@pytest.fixture(scope="module")
def public(module_lab, model):
    config = """
        store = "memory"
        allow_anonymous = true
        callers.ann.key = "${ANN}"
        policies = [{ source = "builtin:rules", config.confirm = ["probe__count"] }]
    """
    file = module_lab.write("public.toml", model.config() + PROBE + config)
    return module_lab.serve(None, "--config", file, listen="0.0.0.0:0", ANN=ANN)


def test_it_listens_on_loopback_and_admits_no_strangers(lab):
    defaults = json.loads(lab.cli("config", "schema").stdout)["properties"]
    assert defaults["listen"]["default"] == "127.0.0.1:8080"
    assert defaults["allow_anonymous"]["default"] is False


def test_on_loopback_with_no_callers_the_user_who_has_the_key_is_the_operator(local):
    assert local.get("/api/v1/me") == {
        "name": None,
        "admin": False,
        "roles": [],
        "approve": False,
        "decidesOwn": False,
        "signIn": "link",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }
    operator = local.as_operator()
    assert operator.get("/api/v1/me") == {
        "name": "local",
        "admin": True,
        "roles": [],
        "approve": True,
        "decidesOwn": True,
        "signIn": "link",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }
    assert [operator.http.get(path).status_code for path in OPERATORS] == [200] * len(OPERATORS)


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP"])
def test_a_request_through_a_local_proxy_is_not_the_operators(local, header):
    proxied = local.with_headers({header: "example"})
    assert [proxied.http.get(path).status_code for path in OPERATORS] == [403] * len(OPERATORS)
    assert proxied.call("probe__echo", text="hi").text == "hi"


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://elsewhere.example"}, {"Host": "rebound.example"}],
    ids=lambda fields: next(iter(fields)),
)
def test_another_sites_page_reaches_no_route(local, headers):
    page = local.with_headers(headers)
    paths = [*OPERATORS, "/", "/message:send", "/mcp", "/mcp/sse", "/ws", "/ui/", "/lf.a2a.v1.A2AService/GetTask"]
    assert {path: page.http.post(path).status_code for path in paths} == dict.fromkeys(paths, 403)


def test_a_peers_webhook_cannot_be_a_private_address(lab, local):
    hook = lab.web(lambda _: Response())
    for url in (hook.url, hook.url.replace("127.0.0.1", "localhost")):
        configuration = {"taskPushNotificationConfig": {"url": url}}
        with pytest.raises(RpcError, match="-32602"):
            local.a2a.rpc(
                "SendMessage", {"message": message("hi", skill="probe__echo"), "configuration": configuration}
            )
    assert hook.requests == []


def test_a_foreign_config_on_a_public_address_publishes_only_chat_and_warns(lab):
    server = {"command": "${PYTHON}", "args": ["${PEERS}/mcp_faulty.py"]}
    lab.write("cleverchatty_config.json", json.dumps({"model": "mock:mock", "tools_servers": {"faulty": server}}))
    gateway = lab.serve(listen="0.0.0.0:0")
    assert [skill["id"] for skill in gateway.card()["skills"]] == ["ai_chat"]
    assert gateway.call("faulty__data").failed("not-found")
    assert any("WARN" in line and "key" in line for line in gateway.log.splitlines())


def test_an_anonymous_caller_is_no_operator_and_no_approver(public):
    assert public.get("/api/v1/me") == {
        "name": None,
        "admin": False,
        "roles": [],
        "approve": False,
        "decidesOwn": False,
        "signIn": "key",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }
    assert [public.http.get(path).status_code for path in OPERATORS] == [403] * len(OPERATORS)
    held = public.a2a.send({}, skill="probe__count")
    assert public.post(f"/api/v1/tasks/{held['id']}/approve").status == 403


def test_an_anonymous_caller_reaches_a_task_only_by_its_random_id(public):
    task = public.a2a.send("private", skill="probe__echo")
    assert uuid.UUID(task["id"]).version in (4, 7)
    assert public.a2a.get(task["id"]).text == "private"
    for path in ("/tasks", "/api/v1/tasks", "/api/v1/tasks?owner=anonymous"):
        assert task["id"] not in public.http.get(path, headers={"A2A-Version": "1.0"}).text
    assert public.with_key(ANN).http.get(f"/api/v1/tasks/{task['id']}").status_code == 404


def test_anonymous_callers_have_per_caller_data_per_context(public):
    def whoami(**fields):
        return public.a2a.send({}, skill="probe__whoami", metadata={"agent_id": "visitor"}, **fields).data

    first, second = whoami(), whoami()
    assert first["id"] == "anonymous"
    assert whoami(context=first["context_id"])["scope"] == first["scope"] != second["scope"]
    assert public.call("probe__whoami").data["scope"] != public.call("probe__whoami").data["scope"]


def test_two_strangers_with_the_same_short_message_id_get_a_task_each(public):
    params = {"message": message("hi", skill="probe__echo") | {"messageId": "1"}}
    assert public.a2a.rpc("SendMessage", params)["task"]["id"] != public.a2a.rpc("SendMessage", params)["task"]["id"]


def test_a_claimed_id_opens_neither_that_callers_tasks_nor_its_conversation(public, model):
    model.script(say("Noted."), say("I do not know."))
    task = public.with_key(ANN).a2a.send("My PIN is 4321")
    posing = public.with_headers({"X-Agent-Id": "ann"})
    assert posing.http.get(f"/api/v1/tasks/{task['id']}").status_code in (403, 404)
    public.with_headers({"X-Agent-Id": "visitor"}).a2a.send("PIN?", context=task["contextId"])
    assert model.seen[1].texts("user") == ["PIN?"]


def test_a_wrong_key_is_refused_even_where_none_is_needed(public):
    assert public.with_key("mistyped").http.get("/api/v1/me").status_code == 401


@pytest.mark.parametrize("right", ["admin = true", 'approve = ["*"]'])
def test_the_anonymous_role_cannot_make_an_operator(lab, right):
    lab.write("sandgate.toml", f"allow_anonymous = true\nroles.anonymous.{right}")
    result = lab.cli("check")
    assert result.returncode == 2
    assert "anonymous" in result.stderr
