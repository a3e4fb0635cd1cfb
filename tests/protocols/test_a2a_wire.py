"""What the official clients hide: the card, and each error's form on each binding."""

import json
import uuid

import grpc
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc
from google.protobuf.json_format import ParseDict
from google.rpc import error_details_pb2, status_pb2

from harness import ROOT, RpcError, Task
from harness.a2a import message, sse_data
from harness.guests import build_plugin

CONFIG = """
    store = "memory"
    push.enabled = false
    agent.chat = "tck__respond"
    agents.parrot.chat = "probe__echo"
    plugins = { probe.source = "${PROBE}", tck.source = "${TCK}" }
    callers.ann = { key = "ann-key", tools = ["*"] }
    callers.hasty = { key = "hasty-key", requests_per_minute = 1 }
"""
V1 = {"A2A-Version": "1.0"}

# The route of each method that is refused below, and its request's protobuf type.
METHODS = {
    "SendMessage": ("POST", "/message:send", a2a_pb2.SendMessageRequest),
    "GetTask": ("GET", "/tasks/{id}", a2a_pb2.GetTaskRequest),
    "ListTasks": ("GET", "/tasks", a2a_pb2.ListTasksRequest),
    "CancelTask": ("POST", "/tasks/{id}:cancel", a2a_pb2.CancelTaskRequest),
    "SubscribeToTask": ("GET", "/tasks/{id}:subscribe", a2a_pb2.SubscribeToTaskRequest),
    "ListTaskPushNotificationConfigs": (
        "GET",
        "/tasks/{taskId}/pushNotificationConfigs",
        a2a_pb2.ListTaskPushNotificationConfigsRequest,
    ),
}


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(CONFIG, TCK=build_plugin(ROOT / "tests" / "guests" / "tck")).with_key("ann-key")


@pytest.fixture(scope="module")
def stub(gateway):
    with grpc.insecure_channel(gateway.url.removeprefix("http://"), [("grpc.enable_http_proxy", 0)]) as channel:
        yield a2a_pb2_grpc.A2AServiceStub(channel)


@pytest.fixture(scope="module")
def ended(gateway):
    return gateway.a2a.send("hi", skill="probe__echo")["id"]


def grpc_refusal(stub, method: str, params: dict, headers: dict) -> grpc.RpcError:
    request = ParseDict(params, METHODS[method][2]())
    metadata = [(name.lower(), value) for name, value in headers.items()]
    try:
        list(getattr(stub, method)(request, metadata=metadata))
    except grpc.RpcError as error:
        return error
    pytest.fail(f"{method} was not refused")


def error_info(reason: str) -> dict:
    return {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}


@pytest.mark.parametrize(
    ("method", "params", "version", "reason", "code", "http", "status"),
    [
        ("GetTask", {"id": "unknown"}, "1.0", "TASK_NOT_FOUND", -32001, 404, "NOT_FOUND"),
        ("CancelTask", {"id": "ENDED"}, "1.0", "TASK_NOT_CANCELABLE", -32002, 400, "FAILED_PRECONDITION"),
        (
            "ListTaskPushNotificationConfigs",
            {"taskId": "ENDED"},
            "1.0",
            "PUSH_NOTIFICATION_NOT_SUPPORTED",
            -32003,
            400,
            "FAILED_PRECONDITION",
        ),
        ("SubscribeToTask", {"id": "ENDED"}, "1.0", "UNSUPPORTED_OPERATION", -32004, 400, "FAILED_PRECONDITION"),
        ("GetTask", {"id": "ENDED"}, "99.0", "VERSION_NOT_SUPPORTED", -32009, 400, "UNIMPLEMENTED"),
        ("SendMessage", {}, "1.0", "INVALID_PARAMS", -32602, 400, "INVALID_ARGUMENT"),
        ("GetTask", {"id": "ENDED", "historyLength": -1}, "1.0", "INVALID_PARAMS", -32602, 400, "INVALID_ARGUMENT"),
        ("ListTasks", {"pageSize": 101}, "1.0", "INVALID_PARAMS", -32602, 400, "INVALID_ARGUMENT"),
        ("ListTasks", {"pageToken": "größe %"}, "1.0", "INVALID_PARAMS", -32602, 400, "INVALID_ARGUMENT"),
    ],
)
def test_an_error_has_its_form_on_each_binding(
    gateway, stub, ended, method, params, version, reason, code, http, status
):
    params = {name: ended if value == "ENDED" else value for name, value in params.items()}
    headers = {"A2A-Version": version, "Authorization": "Bearer ann-key"}

    envelope = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    error = gateway.http.post("/", json=envelope, headers=headers).json()["error"]
    assert (error["code"], error["data"]) == (code, [error_info(reason)])

    verb, path, _ = METHODS[method]
    rest = {name: value for name, value in params.items() if f"{{{name}}}" not in path}
    carried = {"json": rest} if verb == "POST" else {"params": rest}
    reply = gateway.http.request(verb, path.format(**params), headers=headers, **carried)
    assert (reply.status_code, reply.headers["Content-Type"]) == (http, "application/json")
    assert reply.json()["error"] == {
        "code": http,
        "status": status,
        "message": error["message"],
        "details": error["data"],
    }

    refusal = grpc_refusal(stub, method, params, headers)
    assert (refusal.code().name, refusal.details()) == (status, error["message"])
    (detail,) = status_pb2.Status.FromString(dict(refusal.trailing_metadata())["grpc-status-details-bin"]).details
    assert error_details_pb2.ErrorInfo.FromString(detail.value).reason == reason


def test_a_body_of_another_type_is_refused_as_such(gateway):
    text = {"Content-Type": "text/plain"} | V1
    assert gateway.http.post("/", content="hello", headers=text).json()["error"]["code"] == -32005
    reply = gateway.http.post("/message:send", content=json.dumps({"message": message("hi")}), headers=text)
    assert (reply.status_code, reply.json()["error"]["details"]) == (415, [error_info("CONTENT_TYPE_NOT_SUPPORTED")])
    for body in ["{", "[]", '"text"']:
        reply = gateway.http.post("/message:send", content=body, headers={"Content-Type": "application/json"})
        assert (reply.status_code, reply.json()["error"]["code"]) == (400, 400)


def test_grpc_takes_a_request_as_large_as_any_other(stub):
    def status(megabytes):
        # A field of no known number, which is read and passed over.
        padding = a2a_pb2.ListTasksRequest(page_token="x" * (megabytes << 20)).SerializeToString()
        request = a2a_pb2.GetTaskRequest.FromString(padding + a2a_pb2.GetTaskRequest(id="unknown").SerializeToString())
        with pytest.raises(grpc.RpcError) as refusal:
            stub.GetTask(request, metadata=[("x-api-key", "ann-key")])
        return refusal.value.code().name

    assert status(15) == "NOT_FOUND"
    assert status(17) in ("OUT_OF_RANGE", "RESOURCE_EXHAUSTED")


def test_a_missing_key_and_a_spent_rate_are_told_on_each_binding(gateway, stub):
    stranger, hasty = gateway.with_headers({}), gateway.with_key("hasty-key")
    for reply in [stranger.http.get("/tasks"), stranger.http.get("/extendedAgentCard"), stranger.http.post("/")]:
        assert reply.status_code == 401
        assert reply.headers["WWW-Authenticate"].startswith("Bearer")
    assert grpc_refusal(stub, "ListTasks", {}, {"X-API-Key": "wrong"}).code() == grpc.StatusCode.UNAUTHENTICATED
    assert [hasty.http.get("/tasks").status_code for _ in range(2)] == [200, 429]
    assert grpc_refusal(stub, "ListTasks", {}, {"X-API-Key": "hasty-key"}).code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_the_card_lists_each_binding_and_scheme_in_both_versions_forms(gateway):
    card = gateway.card()
    assert [
        (one["protocolBinding"], one["protocolVersion"], one["url"].rstrip("/")) for one in card["supportedInterfaces"]
    ] == [
        ("JSONRPC", "1.0", gateway.url),
        ("HTTP+JSON", "1.0", gateway.url),
        ("GRPC", "1.0", gateway.url.removeprefix("http://")),
        ("JSONRPC", "0.3", gateway.url),
    ]
    assert (card["capabilities"]["pushNotifications"], card["capabilities"]["extendedAgentCard"]) == (False, True)
    assert card["security"] == [{"bearer": []}, {"apiKey": []}]
    assert card["securitySchemes"]["apiKey"].items() >= {"type": "apiKey", "in": "header", "name": "X-API-Key"}.items()
    assert card["supportsAuthenticatedExtendedCard"]
    assert gateway.a2a.rpc("agent/getAuthenticatedExtendedCard", {})["url"] == card["url"]
    # This parser refuses any field that 1.0 does not have.
    pure = ParseDict(gateway.http.get("/.well-known/agent-card.json", headers=V1).json(), a2a_pb2.AgentCard())
    assert [list(requirement.schemes) for requirement in pure.security_requirements] == [["bearer"], ["apiKey"]]


def test_a_card_that_has_not_changed_is_not_sent_again(gateway):
    path = "/.well-known/agent-card.json"
    headers = gateway.http.get(path).headers
    assert headers["Last-Modified"].endswith("GMT")
    assert gateway.http.get(path, headers={"If-None-Match": headers["ETag"]}).status_code == 304
    assert gateway.http.get(path, headers={"If-None-Match": headers["ETag"]} | V1).status_code == 200


def test_behind_a_proxy_the_card_has_the_addresses_that_the_peer_used(gateway):
    forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "agents.invalid", "X-Forwarded-Prefix": "/office"}
    card = gateway.with_headers(forwarded).get("/a2a/parrot/.well-known/agent-card.json")
    assert {(one["url"], one.get("tenant")) for one in card["supportedInterfaces"]} == {
        ("https://agents.invalid/office/a2a/parrot", None),
        ("agents.invalid:443", "parrot"),
    }


@pytest.mark.parametrize("base", ["/a2a/parrot", "/parrot"])
def test_http_json_answers_in_the_type_that_was_asked_for(gateway, base):
    own_type = {"Content-Type": "application/a2a+json"}
    reply = gateway.http.post(f"{base}/message:send", json={"message": message("Ahoy")}, headers=own_type)
    assert (reply.headers["Content-Type"], Task(reply.json()["task"]).text) == ("application/a2a+json", "Ahoy")
    fetched = gateway.http.get(f"{base}/tasks/{reply.json()['task']['id']}")
    assert (fetched.headers["Content-Type"], fetched.json()) == ("application/json", reply.json()["task"])


@pytest.mark.parametrize("verb", ["GET", "POST"])
def test_http_json_subscribes_by_either_verb(gateway, verb):
    task = gateway.a2a.send("Size?", skill="probe__ask")
    with gateway.http.stream(verb, f"/tasks/{task['id']}:subscribe") as stream:
        events = sse_data(stream.iter_lines())
        assert next(events) == {"task": gateway.a2a.get(task["id"])}
        assert Task(gateway.http.post(f"/tasks/{task['id']}:cancel").json()).state == "canceled"
        assert [event["statusUpdate"]["status"]["state"] for event in events] == ["TASK_STATE_CANCELED"]


def test_protobufs_own_field_names_are_read_but_data_keeps_its_keys(gateway):
    task = gateway.a2a.send("Size?", skill="probe__ask")["id"]
    parts = [{"raw": "AA==", "media_type": "x/y"}, {"data": {"shoe_size": 42}}]
    answer = {"message_id": str(uuid.uuid4()), "task_id": task, "role": "ROLE_USER", "parts": parts}
    done = Task(gateway.a2a.rpc("SendMessage", {"message": answer, "configuration": {"history_length": 1}})["task"])
    assert done.parts == [{"raw": "AA==", "mediaType": "x/y"}, {"data": {"shoe_size": 42}}]
    assert [turn["messageId"] for turn in done["history"]] == [answer["message_id"]]


@pytest.mark.parametrize("missing", ["messageId", "role", "parts"])
def test_a_message_of_0_3_needs_its_required_fields(gateway, missing):
    whole = {"kind": "message", "messageId": "m1", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    with pytest.raises(RpcError, match=f"-32602.*{missing}"):
        gateway.a2a.rpc("message/send", {"message": {name: whole[name] for name in whole if name != missing}})


def test_a_skill_sees_the_messages_id_and_may_answer_with_a_message(gateway):
    sent = message("hi", context="c1") | {"messageId": "tck-message-response-1"}
    reply = gateway.a2a.rpc("SendMessage", {"message": sent})["message"]
    assert (reply["role"], reply["contextId"]) == ("ROLE_AGENT", "c1")
    assert (reply["parts"], reply.get("metadata")) == ([{"text": "Direct message response"}], None)
    sent = {"messageId": "tck-message-response-2", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    assert gateway.a2a.rpc("message/send", {"message": sent})["kind"] == "message"
