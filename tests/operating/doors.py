"""Every route and binding of a gateway, as a request that may be sent with any credentials."""

import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import grpc
import httpx
from a2a.types import a2a_pb2, a2a_pb2_grpc
from google.protobuf import json_format, message_factory

from harness.a2a import message, sse_data

AGENT = "office"


@dataclass
class Scene:
    """A gateway, and what one of its callers has there."""

    http: httpx.Client
    channel: grpc.Channel
    webhook: str
    task: str = ""
    """It waits for an answer, and has the push config `hook`."""
    held: str = ""
    session: str = ""
    sse_endpoint: str = ""


@dataclass
class Answer:
    verdict: str
    """`open`, `unauthenticated`, `forbidden`, `not-found`, or what else came."""
    text: str = field(compare=False, default="")


@dataclass
class Door:
    name: str
    right: str
    """Who gets through: any `caller`, the `owner` of the scene's things, their `approver`, or an `admin`."""
    knock: Callable[[Scene, dict[str, str]], Answer]


def over_http(scene: Scene, headers: dict, method: str, path: str, body: object = None, *, listen=True) -> Answer:
    """Of an event stream, this reads the first event, or none unless it is to `listen`."""
    with scene.http.stream(method, path, json=body, headers=headers) as response:
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            text = response.read().decode()
        else:
            data = (line for line in response.iter_lines() if line.strip() != "data:" and not line.startswith("id:"))
            text = json.dumps(next(sse_data(data))) if listen else ""
    refusals = {401: "unauthenticated", 403: "forbidden", 404: "not-found"}
    if response.status_code in refusals:
        return Answer(refusals[response.status_code], text)
    error = json.loads(text).get("error") if '"jsonrpc"' in text else None
    if error and (error["code"] == -32001 or "there is no task" in error["message"]):
        return Answer("not-found", text)
    return Answer("open" if response.is_success and not error else f"{response.status_code} {text}", text)


def rpc(method: str, params: dict) -> dict:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def rest(description: dict) -> Iterator[Door]:
    bodies = {"call_tool": {"text": "hi"}} | {name: {"text": "hi"} for name in ("chat", "send_message", "answer_task")}
    bodies["clear_labels"] = {"caller": "ann"}

    def knock(method, path, name, scene, headers):
        task = scene.held if name in ("approve_task", "reject_task") else scene.task
        named = "probe__echo" if name == "call_tool" else "crm" if "/accounts/" in path else "peer"
        path = path.format(id=task, name=named)
        return over_http(scene, headers, method, path, bodies.get(name), listen=name == "chat")

    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            name = operation["operationId"]
            # Only a gateway with no callers has these. `test_operator_key.py` tries them.
            if name in ("sign_in", "create_sign_in_link"):
                continue
            # These come before there is a key.
            if name in ("get_sign_in", "start_sign_in", "finish_sign_in"):
                continue
            right = "approver" if name in ("approve_task", "reject_task") else "owner" if "{id}" in path else "caller"
            right = "admin" if "admin" in operation["tags"] else right
            yield Door(f"{method.upper()} {path}", right, partial(knock, method, path, name))
    yield Door("GET /metrics", "admin", partial(knock, "GET", "/metrics", "metrics"))


def operations(scene: Scene) -> dict[str, tuple[str, str, dict]]:
    """Each operation of A2A 1.0: its HTTP+JSON method and path, and its parameters."""
    task, configs = f"/tasks/{scene.task}", f"/tasks/{scene.task}/pushNotificationConfigs"
    answer, hook = {"message": message("hi", task=scene.task)}, {"taskId": scene.task, "id": "hook"}
    return {
        "SendMessage": ("POST", "/message:send", answer),
        "SendStreamingMessage": ("POST", "/message:stream", answer),
        "GetTask": ("GET", task, {"id": scene.task}),
        "ListTasks": ("GET", "/tasks", {}),
        "CancelTask": ("POST", f"{task}:cancel", {"id": scene.task}),
        "SubscribeToTask": ("POST", f"{task}:subscribe", {"id": scene.task}),
        "CreateTaskPushNotificationConfig": ("POST", configs, hook | {"id": "more", "url": scene.webhook}),
        "GetTaskPushNotificationConfig": ("GET", f"{configs}/hook", hook),
        "ListTaskPushNotificationConfigs": ("GET", configs, {"taskId": scene.task}),
        "DeleteTaskPushNotificationConfig": ("DELETE", f"{configs}/hook", hook),
        "GetExtendedAgentCard": ("GET", "/extendedAgentCard", {}),
    }


def a2a() -> Iterator[Door]:
    version = {"A2A-Version": "1.0"}

    def json_rpc(name, base, scene, headers):
        return over_http(scene, headers | version, "POST", base, rpc(name, operations(scene)[name][2]))

    def http_json(name, base, scene, headers):
        method, path, params = operations(scene)[name]
        return over_http(scene, headers | version, method, base + path, params if method == "POST" else None)

    def over_grpc(method, tenant, scene, headers):
        request = message_factory.GetMessageClass(method.input_type)(tenant=tenant)
        json_format.ParseDict(operations(scene)[method.name][2], request)
        metadata = [(name.lower(), value) for name, value in (headers | version).items()]
        try:
            reply = getattr(a2a_pb2_grpc.A2AServiceStub(scene.channel), method.name)(request, metadata=metadata)
            return Answer("open", str(next(reply) if method.server_streaming else reply))
        except grpc.RpcError as error:
            return Answer(error.code().name.lower().replace("_", "-"), error.details())

    for method in a2a_pb2.DESCRIPTOR.services_by_name["A2AService"].methods:
        name = method.name
        right = "caller" if name in ("ListTasks", "GetExtendedAgentCard") else "owner"
        for base in ("/", f"/a2a/{AGENT}", f"/a2a/{AGENT}/jsonrpc"):
            yield Door(f"JSON-RPC {base} {name}", right, partial(json_rpc, name, base))
        for base in ("", f"/a2a/{AGENT}", f"/{AGENT}"):
            yield Door(f"HTTP+JSON {base}/ {name}", right, partial(http_json, name, base))
        for tenant in ("", AGENT):
            yield Door(f"gRPC {tenant}/ {name}", right, partial(over_grpc, method, tenant))


def older_methods(task: str, webhook: str) -> dict[str, tuple[str, dict]]:
    """Each method of A2A 0.3 and 0.1: who may call it, and its parameters."""
    said = {"role": "user", "parts": [{"kind": "text", "type": "text", "text": "hi"}]}
    answer = {"message": said | {"kind": "message", "messageId": str(uuid.uuid4()), "taskId": task}}
    fresh = {"id": str(uuid.uuid4()), "message": said}
    hook, push = {"id": task, "pushNotificationConfigId": "hook"}, {"pushNotificationConfig": {"url": webhook}}
    return {
        "message/send": ("owner", answer),
        "message/stream": ("owner", answer),
        "tasks/get": ("owner", {"id": task}),
        "tasks/cancel": ("owner", {"id": task}),
        "tasks/resubscribe": ("owner", {"id": task}),
        "tasks/pushNotificationConfig/set": ("owner", {"taskId": task} | push),
        "tasks/pushNotificationConfig/get": ("owner", hook),
        "tasks/pushNotificationConfig/list": ("owner", {"id": task}),
        "tasks/pushNotificationConfig/delete": ("owner", hook),
        "agent/getAuthenticatedExtendedCard": ("caller", {}),
        "tasks/send": ("caller", fresh),
        "tasks/sendSubscribe": ("caller", fresh),
        "tasks/pushNotification/set": ("owner", {"id": task} | push),
        "tasks/pushNotification/get": ("owner", {"id": task}),
    }


def older_a2a() -> Iterator[Door]:
    def knock(name, scene, headers):
        return over_http(scene, headers, "POST", "/", rpc(name, older_methods(scene.task, scene.webhook)[name][1]))

    for name, (right, _) in older_methods("", "").items():
        yield Door(f"JSON-RPC / {name}", right, partial(knock, name))


ACCEPT = {"Accept": "application/json, text/event-stream"}
CLIENT = {"name": "test", "version": "1"}
INITIALIZE = rpc("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT})


def mcp() -> Iterator[Door]:
    def initialize(path, scene, headers):
        return over_http(scene, headers | ACCEPT, "POST", path, INITIALIZE)

    def in_session(method, path, scene, headers):
        session = {"Mcp-Session-Id": scene.session, "MCP-Protocol-Version": "2025-11-25"}
        body = rpc("tools/list", {}) if method == "POST" else None
        return over_http(scene, headers | ACCEPT | session, method, path, body, listen=method == "POST")

    def stateless(method, scene, headers):
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": CLIENT,
            "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
        }
        routing = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method}
        params = {"_meta": meta}
        if method.startswith("tasks/"):
            routing["Mcp-Name"] = params["taskId"] = scene.task
        if method == "tasks/update":
            params["inputResponses"] = {}
        return over_http(scene, headers | ACCEPT | routing, "POST", "/mcp", rpc(method, params))

    def open_sse(scene, headers):
        return over_http(scene, headers | {"Accept": "text/event-stream"}, "GET", "/mcp/sse", listen=False)

    def post_to_sse(scene, headers):
        return over_http(scene, headers, "POST", scene.sse_endpoint, INITIALIZE)

    yield Door(f"MCP /mcp/{AGENT} initialize", "caller", partial(initialize, f"/mcp/{AGENT}"))
    for path in ("/mcp", "/mcp/sse"):
        yield Door(f"MCP {path} initialize", "caller", partial(initialize, path))
        for method in ("POST", "GET", "DELETE"):
            yield Door(f"MCP {path} {method} in a session", "owner", partial(in_session, method, path))
    for method in ("server/discover", "tools/list", "tasks/get", "tasks/update", "tasks/cancel"):
        yield Door(f"MCP stateless {method}", "owner" if "tasks" in method else "caller", partial(stateless, method))
    yield Door("MCP HTTP+SSE stream", "caller", open_sse)
    yield Door("MCP HTTP+SSE message", "owner", post_to_sse)


def completions() -> Iterator[Door]:
    def knock(method, path, body, scene, headers):
        return over_http(scene, headers, method, path, body)

    chat = {"model": AGENT, "messages": [{"role": "user", "content": "hi"}]}
    for path in ("/v1/models", f"/v1/models/{AGENT}"):
        yield Door(f"GET {path}", "caller", partial(knock, "GET", path, None))
    yield Door("POST /v1/chat/completions", "caller", partial(knock, "POST", "/v1/chat/completions", chat))


def all_doors(description: dict) -> list[Door]:
    """The REST routes are those of the OpenAPI description."""
    return [*rest(description), *a2a(), *older_a2a(), *mcp(), *completions()]
