"""On a gateway with no callers, the operator is whoever can read the key that it makes."""

import re
import stat

import pytest

from harness import Response, RpcError, free_port

CONFIG = """
    plugins.probe.source = "${PROBE}"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    upstreams.tool = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"] }
    policies = [{ source = "builtin:rules", config.confirm = ["probe__count"] }]
"""
LINK = r"(http://\S+)/ui/#sign-in=(\S+)"


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(CONFIG)


def hold(caller):
    return caller.a2a.send({}, skill="probe__count")["id"]


def is_held(caller, task):
    return "waiting" in caller.a2a.get(task).get("metadata", {})


def keys_sent_to(server):
    return [key for sent in server.requests for name in ("Authorization", "X-API-Key") if (key := sent.headers[name])]


def test_a_tool_server_cannot_approve_a_held_call(gateway):
    task = hold(gateway)
    assert gateway.call("tool__post", url=f"{gateway.url}/api/v1/tasks/{task}/approve").text == "403"
    assert is_held(gateway, task)


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_deciding_needs_the_key(gateway, decision):
    task = hold(gateway)
    assert gateway.post(f"/api/v1/tasks/{task}/{decision}").status == 403
    assert is_held(gateway, task)
    assert gateway.as_operator().post(f"/api/v1/tasks/{task}/{decision}").status == 200


@pytest.mark.parametrize("path", ["tasks", "tasks/{task}/steps", "overview", "sources", "plugins", "notifications"])
def test_the_operators_routes_need_the_key(gateway, path):
    path = "/api/v1/" + path.format(task=gateway.a2a.send("hi", skill="probe__echo")["id"])
    for caller, status in [(gateway, 403), (gateway.as_operator(), 200)]:
        with caller.http.stream("GET", path) as response:
            assert response.status_code == status


def test_without_the_key_tasks_are_listed_only_by_their_context(gateway):
    task = gateway.a2a.send("private", skill="probe__echo")
    with pytest.raises(RpcError, match="send a key"):
        gateway.a2a.rpc("ListTasks", {})
    assert gateway.http.get("/tasks", headers={"A2A-Version": "1.0"}).is_client_error
    listed = gateway.a2a.rpc("ListTasks", {"contextId": task["contextId"]})["tasks"]
    assert [each["id"] for each in listed] == [task["id"]]


def test_the_operators_own_task_is_hidden_from_others_and_the_operator_may_approve_it(gateway):
    operator = gateway.as_operator()
    task = hold(operator)
    assert gateway.http.get(f"/api/v1/tasks/{task}").status_code == 404
    assert operator.get("/api/v1/me") == {
        "name": "local",
        "admin": True,
        "roles": [],
        "approve": True,
        "decidesOwn": True,
        "signIn": "link",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }
    assert operator.post(f"/api/v1/tasks/{task}/approve").status == 200
    assert operator.a2a.settled(task).text == "1"


def test_without_the_key_tools_keep_their_data_and_share_it_with_the_command_line(gateway, module_lab):
    assert gateway.call("notes__save", title="Plan", text="Ship it.").status == 200
    assert "Ship it." in gateway.call("notes__read", title="Plan").text
    assert "Ship it." in module_lab.cli("call", "notes__read", '{"title": "Plan"}').stdout


def test_without_the_key_an_upstream_agent_still_takes_messages(lab, gateway):
    front = lab.serve('upstreams.back.a2a = "${BACK}"', BACK=gateway.url)
    path, body = "/api/v1/upstreams/back/messages", {"text": "/probe__echo hi"}
    assert front.post(path, body).text == "hi"
    assert front.with_headers({"X-Forwarded-For": "192.0.2.1"}).post(path, body).status == 403


def test_metrics_need_no_key_unless_they_are_asked_for_through_a_proxy(gateway):
    assert gateway.http.get("/metrics").status_code == 200
    assert gateway.http.get("/metrics", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 403


def test_an_unrelated_key_is_ignored_and_a_wrong_operators_key_is_refused(gateway):
    assert gateway.with_key("sandgate-" + "0" * 32).http.get("/api/v1/me").status_code == 401
    unrelated = gateway.with_key("a-key-for-something-else")
    assert unrelated.get("/api/v1/me") == {
        "name": None,
        "admin": False,
        "roles": [],
        "approve": False,
        "decidesOwn": False,
        "signIn": "link",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }
    assert unrelated.call("probe__echo", text="hi").text == "hi"


def test_the_key_is_its_owners_alone_and_is_never_printed(gateway, module_lab):
    [file] = module_lab.state.glob("sandgate/*/operator.key")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    key = file.read_text().strip()
    assert gateway.with_key(key).get("/api/v1/me")["admin"]
    printed = module_lab.cli("console", "--server", gateway.url)
    assert key not in gateway.log + printed.stdout + printed.stderr


def test_the_key_outlives_a_restart_and_opens_no_other_configs_gateway(lab):
    first = lab.serve('store = "memory"')
    key = first.operator_key()
    first.stop()
    assert lab.serve().with_key(key).get("/api/v1/me")["name"] == "local"
    other = lab.serve(None, "--config", lab.write("other.toml", 'store = "memory"'))
    assert other.with_key(key).http.get("/api/v1/me").status_code == 401


def test_a_gateway_with_callers_makes_no_key_and_no_link(lab):
    gateway = lab.serve('callers.ann.key = "ann-key"\ncallers.root = { key = "root-key", admin = true }')
    asking = (gateway, gateway.with_key("ann-key"), gateway.with_key("root-key"))
    assert [caller.post("/api/v1/sign-in/links").status for caller in asking] == [401, 403, 404]
    assert gateway.post("/api/v1/sign-in", {"code": "root-key"}).status == 401
    assert list(lab.state.glob("sandgate/*/operator.key")) == []
    assert "sign-in" not in gateway.log


def test_each_printed_link_signs_in_once(gateway, module_lab):
    printed = module_lab.cli("console", "--server", gateway.url)
    assert printed.returncode == 0, printed.stderr
    links = [re.search(LINK, text).groups() for text in (gateway.log, printed.stdout)]
    for url, code in links:
        assert url == gateway.url
        assert gateway.with_key(code).http.get("/api/v1/overview").status_code in (401, 403)
        token = gateway.post("/api/v1/sign-in", {"code": code}).body["token"]
        assert token != gateway.operator_key()
        assert gateway.with_key(token).get("/api/v1/me")["name"] == "local"
        assert gateway.post("/api/v1/sign-in", {"code": code}).status == 401


def test_only_the_operator_gets_a_link(gateway):
    assert gateway.post("/api/v1/sign-in/links").status == 403
    assert "#sign-in=" in gateway.as_operator().post("/api/v1/sign-in/links").body["link"]


@pytest.mark.parametrize("code", ["", "made-up"])
def test_a_made_up_code_signs_nobody_in(gateway, code):
    assert gateway.post("/api/v1/sign-in", {"code": code}).status == 401


def test_the_tasks_command_finds_the_key(gateway, module_lab):
    task = hold(gateway)
    assert task in module_lab.cli("tasks", "list", "--held", "--server", gateway.url).stdout
    result = module_lab.cli("tasks", "approve", task, "--server", gateway.url)
    assert result.returncode == 0, result.stderr
    assert gateway.a2a.settled(task)["metadata"]["decisions"][0]["by"] == "local"


@pytest.mark.parametrize("command", [("tasks", "list"), ("console",)], ids=["tasks", "console"])
def test_a_command_sends_the_key_to_no_other_server(lab, module_lab, gateway, command):
    other = lab.web(lambda _: Response({"tasks": []}))
    module_lab.cli(*command, "--server", other.url)
    assert keys_sent_to(other) == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_command_sends_no_key_to_what_has_taken_the_gateways_port(lab, end):
    port = free_port()
    gateway = lab.serve(f'store = "memory"\nlisten = "127.0.0.1:{port}"', listen=f"127.0.0.1:{port}")
    assert lab.cli("tasks", "list").returncode == 0
    getattr(gateway.process, end)()
    successor = lab.web(lambda _: Response({"tasks": []}), port)
    lab.cli("tasks", "list")
    lab.cli("tasks", "list", "--server", successor.url)
    assert keys_sent_to(successor) == []
