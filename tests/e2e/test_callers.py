"""Who may connect, and what each caller may see and do."""

import pytest

from harness import RpcError, say, use


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    config = """
        public_url = "https://agent.example.com/office"
        agent.publish = ["probe__echo", "probe__whoami", "probe__call", "probe__count"]
        plugins.probe = { source = "${PROBE}", allow.tools = ["probe__whoami"] }
        roles.readers.tools = ["probe__echo"]
        callers.ann = { key = "ann-key", roles = ["readers"], tools = ["probe__whoami", "probe__call"] }
        callers.bob = { key = "bob-key", tools = ["*"] }
        callers.root = { key = "root-key", admin = true }
    """
    return module_lab.serve(model.config() + config)


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"X-API-Key": ""}, {"X-Agent-Id": "root"}])
@pytest.mark.parametrize("path", ["/", "/mcp", "/api/v1/tools/probe__echo"])
def test_a_call_needs_a_key(gateway, path, headers):
    response = gateway.http.post(path, json={}, headers=headers)
    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_the_card_is_public_and_says_that_a_key_is_needed(gateway):
    card = gateway.card()
    assert card["url"].rstrip("/") == "https://agent.example.com/office"
    assert card["securitySchemes"]
    assert gateway.get("/office/.well-known/agent-card.json") == card


@pytest.mark.parametrize("headers", [{"Authorization": "Bearer ann-key"}, {"X-API-Key": "ann-key"}])
def test_a_key_gives_an_identity_that_nested_calls_carry(gateway, headers):
    seen = gateway.with_headers(headers).call("probe__call", name="probe__whoami").data
    assert (seen["id"], seen["roles"]) == ("ann", ["readers"])


def test_a_caller_has_its_own_tools_and_its_roles(gateway):
    ann = gateway.with_key("ann-key")
    assert sorted(ann.tools()) == ["probe__call", "probe__echo", "probe__whoami"]
    assert ann.call("probe__count").status in (403, 404)


def test_a_callers_tools_bound_the_model_too(gateway, model):
    model.script(use("probe__count"), say("done"))
    gateway.with_key("ann-key").a2a.send("Count")
    assert sorted(model.seen[0].tools) == ["probe__call", "probe__echo", "probe__whoami"]
    assert "probe__count" in model.seen[1].results[0]


def test_only_an_admin_reaches_unpublished_tools_and_the_operators_routes(gateway):
    bob, root = gateway.with_key("bob-key"), gateway.with_key("root-key")
    assert bob.call("probe__env").status in (403, 404)
    with pytest.raises(RpcError, match="-32602"):
        bob.a2a.send({}, skill="probe__env")
    assert bob.http.get("/api/v1/sources").status_code == 403
    assert root.call("probe__env").data == {}
    assert root.sources()["probe"]["ready"]


def test_tasks_and_contexts_belong_to_their_caller(gateway, model):
    ann, bob = gateway.with_key("ann-key"), gateway.with_key("bob-key")
    model.script(say("Noted."))
    task = ann.a2a.send("My PIN is 4321")
    for reach in (bob.a2a.get, bob.a2a.cancel, lambda task_id: bob.a2a.send("hi", task=task_id)):
        with pytest.raises(RpcError, match="-32001"):
            reach(task["id"])
    assert bob.http.get(f"/api/v1/tasks/{task['id']}").status_code == 404
    assert task["id"] not in str(bob.a2a.rpc("ListTasks", {}))
    assert task["id"] in str(ann.a2a.rpc("ListTasks", {}))

    model.script(say("I do not know."))
    message = {"messageId": "m", "role": "ROLE_USER", "contextId": task["contextId"], "parts": [{"text": "PIN?"}]}
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    reply = bob.http.post("/", json=request, headers={"A2A-Version": "1.0"})
    assert "4321" not in reply.text + str([request.turns for request in model.seen])


@pytest.mark.parametrize("claim", ["../root", "-flag", "two words", "x" * 129])
def test_a_malformed_agent_id_is_refused(gateway, claim):
    with pytest.raises(RpcError, match="-32602"):
        gateway.with_key("bob-key").a2a.send({}, skill="probe__whoami", metadata={"agent_id": claim})


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"Host": "agent.example.com"}, True),
        ({"Host": "agent.example.com", "Origin": "https://agent.example.com"}, True),
        ({"Host": "localhost"}, True),
        ({"Host": "rebound.example"}, False),
        ({"Origin": "https://elsewhere.example"}, False),
        ({"Origin": "null"}, False),
    ],
    ids=str,
)
def test_host_and_origin_are_checked(gateway, headers, allowed):
    status = gateway.with_headers({"X-API-Key": "bob-key"} | headers).call("probe__count").status
    assert status == (200 if allowed else 403)


def test_a_public_listener_needs_callers_or_consent(lab):
    result = lab.cli("serve", "--listen", "0.0.0.0:0")
    assert result.returncode == 2
    assert "allow_anonymous" in result.stderr


def test_anonymous_peers_on_a_public_listener_are_strangers_to_each_other(lab):
    gateway = lab.serve('allow_anonymous = true\nplugins.calc.source = "builtin:calc"', listen="0.0.0.0:0")
    task = gateway.a2a.send("6 * 7", skill="calc__evaluate")
    assert gateway.a2a.get(task["id"]).text == "42"
    assert gateway.card()["url"].rstrip("/") == gateway.url

    listing = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}
    assert task["id"] not in gateway.http.post("/", json=listing, headers={"A2A-Version": "1.0"}).text
    assert task["id"] not in gateway.http.get("/api/v1/tasks").text
    assert gateway.http.get("/api/v1/sources").status_code in (401, 403)


def test_a_caller_with_no_tools_reaches_nothing_by_a_side_door(lab):
    config = """
        agent.chat = "probe__echo"
        plugins.probe.source = "${PROBE}"
        upstreams.down.a2a = "${DOWN}"
        callers.nobody = { key = "nobody-key", tools = [] }
        callers.bob.key = "bob-key"
    """
    gateway = lab.serve(config, DOWN=lab.dead_url())
    nobody = gateway.with_key("nobody-key")
    assert nobody.a2a.send("Hello").failed("denied")
    assert nobody.call("down__anything").failed("not-found")
    assert gateway.with_key("bob-key").post("/api/v1/upstreams/down/messages", {"text": "Hello"}).status == 403
