"""Browser origins, keys that are being rotated, each agent's MCP endpoint, and which agents a caller may use."""

import hashlib

import anyio
import grpc
import mcp
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc
from mcp.client.oauth import BearerAuth

from harness import A2A, RpcError
from harness.a2a import message
from operating.doors import ACCEPT, INITIALIZE, rpc
from operating.issuer import Issuer
from operating.reloads import rewrite
from peers.mcp_bank import Client, Desk, texts
from peers.mcp_wire import ERAS, STATELESS

APP = "https://app.example.com"
CONFIG = f"""
    store = "memory"
    cors.origins = ["{APP}", "http://localhost:5173"]
    plugins.calc.source = "builtin:calc"
    plugins.probe.source = "${{PROBE}}"
    agent = {{ model = "mock:mock", publish = ["calc__*", "probe__echo"] }}
    agents.sales = {{ model = "mock:mock", publish = ["calc__*"] }}
    agents.support = {{ chat = "probe__echo", publish = ["probe__echo", "probe__ask"] }}
    roles.seller.agents = ["sal*"]
    roles.idle = {{}}

    [callers]
    all = {{ key = "all", agents = ["*"] }}
    main = {{ key = "main", agents = ["sandgate"] }}
    seller = {{ key = "seller", roles = ["seller"] }}
    both = {{ key = "both", roles = ["seller"], agents = ["support"] }}
    idle = {{ key = "idle", roles = ["idle"] }}
    root = {{ key = "root", admin = true }}
"""
AGENTS = ["sales", "sandgate", "support"]
REFUSAL = "may not use the agent"
VERSION = {"A2A-Version": "1.0"}


@pytest.fixture(scope="module")
def issuer(module_lab):
    return module_lab.enter_context(Issuer())


@pytest.fixture(scope="module")
def gateway(module_lab, issuer):
    return module_lab.serve(issuer.config() + CONFIG)


def listed(header):
    return {name.strip().lower() for name in header.split(",")}


def preflight(gateway, path, origin=APP, method="POST", headers="authorization,content-type"):
    asked = {"Origin": origin, "Access-Control-Request-Method": method, "Access-Control-Request-Headers": headers}
    return gateway.http.options(path, headers=asked)


@pytest.mark.parametrize("path", ["/", "/mcp", "/mcp/sales", "/api/v1/tools/calc__evaluate", "/v1/chat/completions"])
def test_a_preflight_from_a_named_origin_needs_no_key(gateway, path):
    wanted = "authorization,content-type,mcp-session-id,mcp-protocol-version,a2a-version,x-api-key,x-stainless-lang"
    response = preflight(gateway, path, method="DELETE", headers=wanted)
    assert response.is_success
    assert response.headers["Access-Control-Allow-Origin"] == APP
    assert listed(wanted) <= listed(response.headers["Access-Control-Allow-Headers"])
    assert "delete" in listed(response.headers["Access-Control-Allow-Methods"])


@pytest.mark.parametrize("origin", [APP, "http://localhost:5173"])
def test_a_page_of_a_named_origin_can_read_its_session(gateway, origin):
    response = gateway.with_key("all").http.post("/mcp", json=INITIALIZE, headers=ACCEPT | {"Origin": origin})
    assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (200, origin)
    assert "mcp-session-id" in listed(response.headers["Access-Control-Expose-Headers"])
    assert "origin" in listed(response.headers["Vary"])
    assert "Access-Control-Allow-Credentials" not in response.headers


def test_a_named_origin_still_needs_a_key_and_can_read_where_to_get_one(gateway):
    response = gateway.http.post("/mcp", json=INITIALIZE, headers=ACCEPT | {"Origin": APP})
    assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (401, APP)
    assert "www-authenticate" in listed(response.headers["Access-Control-Expose-Headers"])
    for path in ("/.well-known/oauth-protected-resource", "/.well-known/agent-card.json"):
        assert gateway.http.get(path, headers={"Origin": APP}).headers["Access-Control-Allow-Origin"] == APP


@pytest.mark.parametrize(
    "origin", ["https://other.example.com", "http://app.example.com", f"{APP}:8443", f"{APP}.example.net", "null"]
)
def test_any_other_origin_is_refused(gateway, origin):
    response = gateway.with_key("all").http.get("/api/v1/tools", headers={"Origin": origin})
    assert response.status_code == 403
    for each in (response, preflight(gateway, "/mcp", origin)):
        assert "Access-Control-Allow-Origin" not in each.headers


def test_origins_change_with_a_reload(lab):
    def status():
        return gateway.http.get("/api/v1/tools", headers={"Origin": APP}).status_code

    gateway = lab.serve(config := 'plugins.calc.source = "builtin:calc"\n')
    assert status() == 403
    rewrite(gateway, config + f'cors.origins = ["{APP}"]')
    assert status() == 200
    rewrite(gateway, config)
    assert status() == 403


def refusal(lab, config):
    lab.write("sandgate.toml", config)
    result = lab.cli("tools")
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


@pytest.mark.parametrize("origin", ["*", "https://*.example.com", "app.example.com", f"{APP}/chat", "null"])
def test_what_is_no_exact_origin_is_a_config_error(lab, origin):
    assert "origin" in refusal(lab, f'cors.origins = ["{origin}"]')


@pytest.mark.parametrize("field", ["key", "key_sha256"])
def test_a_key_is_rotated_with_no_moment_at_which_its_caller_is_shut_out(lab, field):
    def config(*keys):
        values = [key if field == "key" else hashlib.sha256(key.encode()).hexdigest() for key in keys]
        return f'plugins.probe.source = "${{PROBE}}"\ncallers.ann.{field} = {values}'

    def statuses():
        return [caller.http.get("/api/v1/me").status_code for caller in (old, new)]

    gateway = lab.serve(config("old"))
    old, new = gateway.with_key("old"), gateway.with_key("new")
    task = old.a2a.send("Which?", skill="probe__ask")["id"]
    assert statuses() == [200, 401]
    rewrite(gateway, config("old", "new"))
    assert statuses() == [200, 200]
    rewrite(gateway, config("new"))
    assert statuses() == [401, 200]
    assert new.a2a.send("This one.", task=task).text == "This one."


def test_an_empty_place_in_the_list_is_no_key(lab):
    gateway = lab.serve('callers.ann.key = ["new", "${OLD_KEY:-}"]')
    assert [gateway.http.get("/api/v1/me", headers={"X-API-Key": key}).status_code for key in ("new", "")] == [200, 401]


def test_both_keys_draw_on_one_quota(lab):
    gateway = lab.serve('callers.ann = { key = ["old", "new"], requests_per_minute = 1 }')
    assert [gateway.with_key(key).http.get("/api/v1/tools").status_code for key in ("old", "new")] == [200, 429]


@pytest.mark.parametrize(
    "callers",
    ["ann.key = []", 'ann.key = [""]', 'ann.key = ["one", "two"], bob.key = "two"', 'ann.key_sha256 = ["abc"]'],
    ids=["no key", "an empty key", "another's key", "no digest"],
)
def test_a_bad_list_of_keys_is_a_config_error(lab, callers):
    assert "ann" in refusal(lab, f"callers = {{ {callers} }}")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_each_agent_is_an_mcp_server_of_its_own(gateway, mode):
    async def visit(path):
        async with mcp.Client(gateway.url + path, mode=mode, auth=BearerAuth("all")) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            return tools, (await client.call_tool("chat", {"message": "Hi"})).content[0].text

    main = ({"calc__evaluate", "probe__echo", "chat"}, "FAKE_RESPONSE:Hi")
    assert anyio.run(visit, "/mcp") == anyio.run(visit, "/mcp/sandgate") == main
    assert anyio.run(visit, "/mcp/sales") == ({"calc__evaluate", "chat"}, "FAKE_RESPONSE:Hi")
    assert anyio.run(visit, "/mcp/support") == ({"probe__echo", "probe__ask", "chat"}, "Hi")


@pytest.mark.parametrize("era", ERAS)
def test_an_agents_endpoint_calls_only_what_that_agent_publishes(gateway, era):
    sales = Client(gateway.with_key("all"), era, "/mcp/sales")
    assert texts(sales.call({"expression": "6 * 7"}, "calc__evaluate")) == ["42"]
    with pytest.raises(RpcError, match="probe__echo"):
        sales.call({"text": "hi"}, "probe__echo")


def test_an_unknown_agent_has_no_endpoint(gateway):
    assert gateway.with_key("all").http.post("/mcp/nobody", json=INITIALIZE, headers=ACCEPT).status_code == 404
    assert gateway.http.post("/mcp/sales", json=INITIALIZE, headers=ACCEPT).status_code == 401


def test_a_session_does_not_carry_a_caller_to_another_agent(gateway):
    client = Client(gateway.with_key("seller"), path="/mcp/sales")
    for client.path in ("/mcp", "/mcp/support"):
        assert client.post("tools/list", {}, id=1).status_code in (403, 404)


def test_an_agent_that_a_reload_adds_or_removes_gains_or_loses_its_endpoint(lab):
    def status():
        return gateway.http.post("/mcp/late", json=INITIALIZE, headers=ACCEPT).status_code

    gateway = lab.serve(config := 'plugins.calc.source = "builtin:calc"\n')
    assert status() == 404
    rewrite(gateway, config + 'agents.late.publish = ["calc__*"]')
    assert status() == 200
    rewrite(gateway, config)
    assert status() == 404


def doors(caller, agent):
    """Whether each way of saying something to the agent lets the caller through."""

    def post(path, body, headers=VERSION):
        response = caller.http.post(path, json=body, headers=headers)
        refused = REFUSAL in response.text
        assert refused or (response.is_success and '"error"' not in response.text), (path, response.text)
        return not refused

    def over_grpc():
        said = a2a_pb2.Message(message_id=message("")["messageId"], role="ROLE_USER", parts=[{"text": "Hi"}])
        with grpc.insecure_channel(caller.url.removeprefix("http://")) as channel:
            metadata = [("authorization", caller.http.headers["Authorization"]), ("a2a-version", "1.0")]
            request = a2a_pb2.SendMessageRequest(tenant=agent, message=said)
            try:
                return bool(a2a_pb2_grpc.A2AServiceStub(channel).SendMessage(request, metadata=metadata))
            except grpc.RpcError as error:
                if REFUSAL not in error.details():
                    raise
                return False

    def send(**more):
        return {"message": message("Hi")} | more

    older = {"kind": "message", "role": "user", "messageId": message("")["messageId"]}
    older |= {"parts": [{"kind": "text", "text": "Hi"}]}
    chat = {"model": agent, "messages": [{"role": "user", "content": "Hi"}]}
    stateless = Client(caller, STATELESS, f"/mcp/{agent}").post("tools/list", {}, id=1)
    found = {
        "JSON-RPC": post(f"/a2a/{agent}", rpc("SendMessage", send())),
        "JSON-RPC tenant": post("/", rpc("SendMessage", send(tenant=agent))),
        "JSON-RPC stream": post(f"/a2a/{agent}", rpc("SendStreamingMessage", send())),
        "JSON-RPC 0.3": post(f"/a2a/{agent}", rpc("message/send", {"message": older}), {}),
        "extended card": "__" in caller.http.get(f"/a2a/{agent}/extendedAgentCard", headers=VERSION).text,
        "HTTP+JSON": post(f"/a2a/{agent}/message:send", send()),
        "HTTP+JSON tenant": post(f"/{agent}/message:send", send()),
        "gRPC": over_grpc(),
        "MCP session": post(f"/mcp/{agent}", INITIALIZE, ACCEPT),
        "MCP stateless": {200: True, 403: False}[stateless.status_code],
        "/v1/models": agent in [model["id"] for model in caller.get("/v1/models")["data"]],
        "/v1/models/ID": caller.http.get(f"/v1/models/{agent}").is_success,
        "/v1/chat/completions": caller.http.post("/v1/chat/completions", json=chat).is_success,
    }
    if agent == "sandgate":
        with caller.http.stream("GET", "/mcp/sse") as events:
            found["MCP HTTP+SSE"] = {200: True, 403: False}[events.status_code]
        found |= {
            "JSON-RPC /": post("/", rpc("SendMessage", send())),
            "HTTP+JSON /": post("/message:send", send()),
            "MCP /mcp": post("/mcp", INITIALIZE, ACCEPT),
            "REST message": post("/api/v1/messages", {"text": "Hi"}),
            "REST call": post("/api/v1/tools/calc__evaluate", {"expression": "1"}),
            "REST list": "calc__evaluate" in caller.http.get("/api/v1/tools").text,
        }
    return found


@pytest.mark.parametrize(
    ("who", "allowed"),
    [
        ("all", AGENTS),
        ("root", AGENTS),
        ("main", ["sandgate"]),
        ("seller", ["sales"]),
        ("both", ["sales", "support"]),
        ("idle", []),
        ("a token with the role", ["sales"]),
        ("a token with no role", []),
    ],
)
def test_agents_bounds_a_caller_at_every_door(gateway, issuer, who, allowed):
    tokens = {"a token with the role": issuer.token(roles=["seller"]), "a token with no role": issuer.token()}
    caller = gateway.with_key(tokens.get(who, who))
    wrong = [
        (agent, door) for agent in AGENTS for door, open in doors(caller, agent).items() if open != (agent in allowed)
    ]
    assert wrong == []


def test_until_a_role_has_agents_a_caller_with_none_listed_may_use_all(lab):
    gateway = lab.serve("""
        plugins.calc.source = "builtin:calc"
        agents.sales.model = "mock:mock"
        callers = { free.key = "free", bound = { key = "bound", agents = ["sales"] } }
    """)
    assert all(doors(gateway.with_key("free"), "sales").values())
    assert gateway.with_key("bound").post("/api/v1/messages", {"text": "Hi"}).status == 403


def test_a_reload_takes_an_agent_from_a_parked_task_and_an_open_session(lab):
    config = """
        plugins.probe.source = "${PROBE}"
        policies = [{ source = "builtin:rules", config.confirm = ["probe__echo"] }]
        agents.sales = {}
        callers.ann = { key = "ann", agents = ["sales"] }
        callers.root = { key = "root", admin = true }
    """
    ann = lab.serve(config).with_key("ann")
    task = A2A(ann.http, "/a2a/sales").send("hi", skill="probe__echo")["id"]
    session = Client(ann, path="/mcp/sales")
    rewrite(ann, config.replace('["sales"]', '["sandgate"]'))

    assert session.post("tools/list", {}, id=1).status_code == 403
    assert Desk(ann.with_key("root")).settle(task).failed("denied", "sales")


@pytest.mark.parametrize("table", ['callers.ann = { key = "ann", agents = ["slaes"] }', 'roles.a.agents = ["slaes"]'])
def test_a_pattern_that_fits_no_agent_is_a_config_error(lab, table):
    assert "slaes" in refusal(lab, f"agents.sales = {{}}\n{table}")
