"""A number reaches a tool, and comes back from it, with every digit. Where it cannot, the call is refused."""

import json
import re
from decimal import Decimal

import grpc
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc
from google.protobuf import json_format

from harness import Raw, Response, eventually, say
from harness.a2a import message
from harness.a2a_sdk import start_agent
from harness.mcp import Mcp
from harness.providers import PROVIDERS, Call
from peers.mcp_wire import ERAS, SESSION, STATELESS, McpServer

BIG, FINE = "25000000000000000001", "0.1234567890123456789012"
NUMBERS = f'{{"wei": {BIG}, "rate": {FINE}, "debts": [-{BIG}]}}'
EXACT = {"wei": int(BIG), "rate": Decimal(FINE), "debts": [-int(BIG)]}
# Python's `json` cannot write such a fraction, so this stands for the numbers until a message is text.
MARK = {"numbers": "here"}
JSON = {"Content-Type": "application/json"}
OPERATION = {"operationId": "mirror", "requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}
CONFIG = """
    callers.clerk.key = "clerk-key"
    callers.boss = { key = "boss-key", approve = ["*"] }

    [upstreams]
    stdio = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"], env.RESULT = "${NUMBERS}" }
    pinned = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"], env.RESULT = "${NUMBERS}" }
    held = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"], env.RESULT = "${NUMBERS}" }
    session.mcp = "${SESSION}/mcp"
    stateless.mcp = "${STATELESS}/mcp"
    rest = { openapi = "rest.json", base_url = "${REST}" }
    agent.a2a = "${AGENT}"

    [[policies]]
    source = "builtin:rules"
    tools = ["pinned__*", "held__*"]
    config = { pin.pinned__mirror.account = "main", confirm = ["held__mirror"] }
"""


def filled(text):
    return text.replace(json.dumps(MARK), NUMBERS)


def dumps(value):
    return filled(json.dumps(value))


def loads(text):
    return json.loads(text, parse_float=Decimal)


def body_of(response):
    """Of an event stream, the last event."""
    if not response.headers["content-type"].startswith("text/event-stream"):
        return loads(response.text)
    return loads(re.findall(r"^data: ?(.+)", response.text, re.MULTILINE)[-1])


def is_mirrored(parts):
    """Whether the tool got the numbers, which its text shows, and they came back as its data."""
    [request] = [loads(part["text"]) for part in parts if "text" in part]
    [data] = [part["data"] for part in parts if "data" in part]
    arguments = request["params"]["arguments"]
    assert ({name: arguments[name] for name in EXACT}, data) == (EXACT, EXACT)
    return True


def mcp_server(era):
    server = McpServer(era)
    server.tool("Mirrors.")(None, "mirror")

    def serve(request):
        if b'"tools/call"' not in request.body:
            return server(request)
        result = {"content": [{"type": "text", "text": request.body.decode()}], "structuredContent": MARK}
        result |= {"resultType": "complete"} if era == STATELESS else {}
        return Response(dumps({"jsonrpc": "2.0", "id": request.json["id"], "result": result}), headers=JSON)

    return serve


def a2a_agent(request):
    if request.method == "GET":
        return Response({"name": "Teller", "url": f"http://{request.headers['Host']}", "protocolVersion": "0.3.0"})
    result = {"kind": "message", "role": "agent", "messageId": "m1", "parts": [{"kind": "data", "data": MARK}]}
    return Response(dumps({"jsonrpc": "2.0", "id": request.json["id"], "result": result}), headers=JSON)


@pytest.fixture(scope="module")
def rest(module_lab):
    module_lab.write("rest.json", json.dumps({"openapi": "3.1.0", "paths": {"/mirror": {"post": OPERATION}}}))
    return module_lab.web(lambda _: Response(NUMBERS, headers=JSON))


@pytest.fixture(scope="module")
def env(module_lab, rest):
    servers = {"SESSION": mcp_server(SESSION), "STATELESS": mcp_server(STATELESS), "AGENT": a2a_agent}
    return {name: module_lab.web(server).url for name, server in servers.items()} | {
        "NUMBERS": NUMBERS,
        "REST": rest.url,
    }


@pytest.fixture(scope="module")
def gateway(module_lab, model, env):
    providers = "".join(
        f'providers.{api} = {{ api = "{api}", base_url = "{model.base_url(api)}", api_key = "{model.KEY}" }}\n'
        f'agents.{api}.model = "{api}:test"\n'
        for api in PROVIDERS
    )
    return module_lab.serve(providers + CONFIG, **env).with_key("clerk-key")


def call(gateway, tool, arguments=NUMBERS):
    return gateway.http.post(f"/api/v1/tools/{tool}", content=arguments, headers=JSON)


def rpc(gateway, method, params, path="/"):
    request = dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return body_of(gateway.http.post(path, content=request, headers=JSON | {"A2A-Version": "1.0"}))["result"]


@pytest.mark.parametrize("upstream", ["stdio", "session", "stateless", "pinned"])
def test_over_rest(gateway, upstream):
    assert is_mirrored(body_of(call(gateway, f"{upstream}__mirror"))["parts"])


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("upstream", ["stdio", "session", "stateless"])
def test_over_mcp(gateway, upstream, era):
    response = Mcp(gateway.http, era).request("tools/call", {"name": f"{upstream}__mirror", "arguments": MARK}, dumps)
    result = body_of(response)["result"]
    assert is_mirrored([result["content"][0], {"data": result["structuredContent"]}])


def test_over_a2a_and_from_the_store(gateway):
    task = rpc(gateway, "SendMessage", {"message": message(MARK, skill="stdio__mirror")})["task"]
    assert is_mirrored(task["artifacts"][0]["parts"])
    assert is_mirrored(rpc(gateway, "GetTask", {"id": task["id"]})["artifacts"][0]["parts"])


def test_on_the_command_line(gateway, module_lab, env):
    assert is_mirrored(loads(module_lab.cli("call", "stdio__mirror", NUMBERS, "--json", **env).stdout)["parts"])


@pytest.mark.parametrize("api", PROVIDERS)
def test_in_a_models_call_and_its_result(gateway, model, api):
    class ExactCall(Call):
        def halves(self):
            return NUMBERS[:20], NUMBERS[20:]

    provider = PROVIDERS[api]
    turn = map(filled, provider.write((), [ExactCall("call_1", "stdio__mirror", MARK)]))
    model.script(Raw(turn, headers={"Content-Type": provider.media_type}), say("Paid."))
    rpc(gateway, "SendMessage", {"message": message("Pay")}, f"/a2a/{api}")
    [result] = model.seen[1].results
    assert result.count(FINE) >= 1
    assert result.count(BIG) == 2 * result.count(FINE)
    assert not re.search(r"2\.5e|0\.12345678901234568", model.seen[1].http.body.decode())


def test_to_and_from_a_rest_upstream(gateway, rest):
    [part] = body_of(call(gateway, "rest__mirror", f'{{"body": {NUMBERS}}}'))["parts"]
    assert (loads(rest.requests[-1].body), part["data"]) == (EXACT, EXACT)


def test_from_an_a2a_upstream(gateway):
    assert body_of(call(gateway, "agent__chat", '{"message": "Balance?"}'))["parts"][0]["data"] == EXACT


def test_the_approver_sees_the_numbers_that_then_run(gateway):
    url, boss = call(gateway, "held__mirror").json()["url"], gateway.with_key("boss-key")
    assert body_of(boss.http.get(url))["metadata"]["waiting"]["arguments"] == EXACT
    assert boss.post(f"{url}/approve").status == 200
    eventually(lambda: "COMPLETED" in gateway.get(url)["status"]["state"])
    assert is_mirrored(body_of(gateway.http.get(url))["artifacts"][0]["parts"])


def test_grpc_gets_as_text_what_its_doubles_cannot_hold(gateway):
    request = json_format.ParseDict({"message": message({}, skill="stdio__mirror")}, a2a_pb2.SendMessageRequest())
    with grpc.insecure_channel(gateway.url.removeprefix("http://")) as channel:
        reply = a2a_pb2_grpc.A2AServiceStub(channel).SendMessage(request, metadata=[("x-api-key", "clerk-key")])
    part = reply.task.artifacts[0].parts[-1]
    assert part.WhichOneof("content") == "text"
    assert loads(part.text) == EXACT


def test_a_grpc_upstream_is_sent_no_number_that_it_would_round(lab):
    agent = start_agent(lab, "python")
    gateway = lab.serve(f'upstreams.travel = {{ a2a = "{agent.url}", binding = "grpc" }}')
    asked = gateway.a2a.send("ask", skill="travel__book")
    assert gateway.a2a.send({"wei": int(BIG)}, task=asked["id"]).failed("invalid", "wei")
    assert agent.log.count("received") == 1


@pytest.mark.parametrize("number", ["1" * 101, "0." + "1" * 101, "1e401", "1e-401"], ids=lambda number: number[:6])
def test_an_outlandish_argument_is_refused_by_its_name(gateway, number):
    problem = call(gateway, "stdio__mirror", f'{{"amount": {number}}}').json()
    assert problem.get("kind") == "invalid"
    assert "amount" in problem["detail"]


def test_the_longest_argument_passes(gateway):
    assert "9" * 100 in call(gateway, "stdio__mirror", f'{{"amount": {"9" * 100}}}').text
