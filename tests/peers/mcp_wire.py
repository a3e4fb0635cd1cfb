"""An MCP server over Streamable HTTP that runs inside the test, so that the test sees what it was sent.

    server = McpServer(STATELESS)

    @server.tool("Greets.")
    def greet(call):
        return text(f"Hello, {call.ask(name=form('Who?', name='string'))['name']['content']['name']}!")

    url = lab.web(server).url + "/mcp"

It speaks one era only. A tool is the same function in both: `ask` is a request in a session, an input round without
one, and `input_required` in a task.
"""

import base64
import contextlib
import json
import queue
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from harness import Request, Response
from harness.web import event

SESSION, STATELESS = ERAS = ("2025-11-25", "2026-07-28")
OWN = "io.modelcontextprotocol/"
TASKS = OWN + "tasks"
INFO = {"name": "wire", "version": "1"}
CACHEABLE = re.compile(r".*/list|server/discover|resources/read")
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
NAMED_BY |= {f"tasks/{verb}": "taskId" for verb in ("get", "update", "cancel")}
END: dict = {}
STATUSES = {-32020: 400, -32021: 400, -32022: 400, -32601: 404}


class McpError(Exception):
    def __init__(self, code: int, message: str, data: object = None):
        self.body = {"code": code, "message": message} | ({"data": data} if data else {})


class InputRequired(Exception):
    """Ends a round. The function runs again from its start when the answers come."""


def text(value: str) -> dict:
    return {"content": [{"type": "text", "text": value}]}


def form(message: str, **fields: str | dict) -> dict:
    properties = {name: {"type": field} if isinstance(field, str) else field for name, field in fields.items()}
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sample(prompt: str, **more: object) -> dict:
    messages = [{"role": "user", "content": {"type": "text", "text": prompt}}]
    return {"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100} | more}


ROOTS = {"method": "roots/list", "params": {}}


def stream(messages: queue.Queue, closed: Callable[[], object], *first: dict | None) -> Iterator[str]:
    """Events up to a response. The comments between them find out when the client has gone."""
    try:
        while True:
            message, first = (first[0], first[1:]) if first else (take(messages), ())
            if message is END:
                return
            yield event({"jsonrpc": "2.0"} | message) if message else ":\n\n"
            if message and "method" not in message:
                return
    except GeneratorExit:
        closed()


def take(messages: queue.Queue) -> dict | None:
    with contextlib.suppress(queue.Empty):
        return messages.get(timeout=0.2)


class Call:
    """One request, as its function sees it."""

    def __init__(self, server: "McpServer", message: dict, capabilities: dict):
        self.server, self.id, self.method = server, message["id"], message["method"]
        self.params = message.get("params") or {}
        self.arguments = self.params.get("arguments") or {}
        self.meta = self.params.get("_meta") or {}
        self.capabilities = self.meta.get(OWN + "clientCapabilities", capabilities)
        self.out: queue.Queue = queue.Queue()
        self.cancelled = threading.Event()
        self.answers: dict = {}
        self.answered = threading.Condition()
        self.task: dict | None = None

    def log(self, level: str, data: object) -> None:
        if self.server.era == SESSION or OWN + "logLevel" in self.meta:
            self.out.put(
                {"method": "notifications/message", "params": {"level": level, "logger": "wire", "data": data}}
            )

    def progress(self, progress: float, total: float, message: str) -> None:
        if "progressToken" in self.meta:
            params = {"progressToken": self.meta["progressToken"], "progress": progress, "total": total}
            self.out.put({"method": "notifications/progress", "params": params | {"message": message}})

    def sleep(self, seconds: float) -> None:
        """Ends early if the call is cancelled."""
        self.out.put(None)
        self.cancelled.wait(seconds)

    def detach(self) -> None:
        """Goes on as a task, if the client takes them."""
        if TASKS in self.capabilities.get("extensions", {}) and self.server.era == STATELESS:
            now = datetime.now(UTC).isoformat()
            self.task = {"taskId": str(uuid.uuid4()), "status": "working", "createdAt": now, "lastUpdatedAt": now}
            self.task |= {"ttlMs": 600_000, "pollIntervalMs": 50}
            self.server.tasks[self.task["taskId"]] = self
            self.out.put({"id": self.id, "result": self.task | {"resultType": "task"}})

    def ask(self, **requests: dict) -> dict[str, dict]:
        for request in requests.values():
            if (needed := request["method"].partition("/")[0]) not in self.capabilities:
                raise McpError(-32021, f"This needs {needed}", {"requiredCapabilities": {needed: {}}})
        if self.task:
            with self.answered:
                self.task |= {"status": "input_required", "inputRequests": dict(requests)}
                self.answered.wait_for(lambda: "inputRequests" not in self.task, timeout=120)
        elif self.server.era == SESSION:
            for key, request in requests.items():
                self.server.asked[id := str(uuid.uuid4())] = reply = queue.Queue()
                self.out.put({"id": id} | request)
                answer = reply.get()
                if "error" in answer:
                    raise McpError(**answer["error"])
                self.answers[key] = answer["result"]
        elif missing := {key: one for key, one in requests.items() if not isinstance(self.answers.get(key), dict)}:
            raise InputRequired(missing)
        return {key: self.answers.get(key, {}) for key in requests}

    def run(self) -> None:
        states = self.server.states
        try:
            if (state := self.params.get("requestState")) and state not in states:
                raise McpError(-32602, "This state is not one of mine")
            self.answers = states.get(state, {}) | (self.params.get("inputResponses") or {})
            outcome = {"result": self.server.answer(self)}
        except InputRequired as round:
            states[state := str(uuid.uuid4())] = self.answers
            outcome = {
                "result": {"resultType": "input_required", "inputRequests": round.args[0], "requestState": state}
            }
        except McpError as error:
            outcome = {"error": error.body}
        if "result" in outcome and self.server.era == STATELESS:
            hints = {"ttlMs": 0, "cacheScope": "private"} if CACHEABLE.fullmatch(self.method) else {}
            outcome["result"] = {"resultType": "complete"} | hints | outcome["result"]
        if not self.task:
            self.out.put({"id": self.id} | outcome)
        elif not self.cancelled.is_set():
            self.task |= outcome | {"status": "completed" if "result" in outcome else "failed"}

    def update(self, responses: dict) -> None:
        with self.answered:
            pending = self.task.get("inputRequests", {})
            self.answers |= {key: responses[key] for key in pending if key in responses}
            if left := {key: request for key, request in pending.items() if key not in responses}:
                self.task["inputRequests"] = left
            elif pending:
                self.task["status"] = "working"
                del self.task["inputRequests"]
                self.answered.notify()

    def cancel(self) -> None:
        self.cancelled.set()
        if self.task and self.task["status"] in ("working", "input_required"):
            self.update({key: {"action": "cancel"} for key in self.task.get("inputRequests", {})})
            self.task["status"] = "cancelled"


class McpServer:
    def __init__(self, era: str):
        self.era = era
        self.lists: dict[str, dict[str, tuple[dict, Callable]]] = {"tools": {}, "prompts": {}, "resources": {}}
        self.templates: dict[str, tuple[dict, Callable]] = {}
        self.calls: list[Call] = []
        self.sessions: dict[str, dict] = {}
        self.subscribed: set[str] = set()
        self.listeners: list[tuple[queue.Queue, Call | None]] = []
        self.asked: dict[str, queue.Queue] = {}
        self.states: dict[str, dict] = {}
        self.tasks: dict[str, Call] = {}

    def tool(self, description: str, **fields: object) -> Callable:
        return self._adder("tools", {"description": description, "inputSchema": {"type": "object"}} | fields)

    def prompt(self, description: str, *arguments: str) -> Callable:
        listed = [{"name": name, "required": True} for name in arguments]
        return self._adder("prompts", {"description": description, "arguments": listed})

    def _adder(self, kind: str, entry: dict) -> Callable:
        def add(function: Callable, name: str | None = None) -> None:
            name = name or function.__name__
            self.lists[kind][name] = ({"name": name} | entry, function)
            self.announce(f"{kind}/list_changed")

        return add

    def resource(self, uri: str, media_type: str, **content: str) -> None:
        """`content` is `text` or `blob`. A URI with `{NAME}` is a template, and its text takes the same."""
        entry = {"name": uri.partition("//")[2], "description": f"About {uri}.", "mimeType": media_type}

        def read(asked: str, **values: str) -> dict:
            filled = {key: value.format(**values) for key, value in content.items()}
            return {"contents": [{"uri": asked, "mimeType": media_type} | filled]}

        if "{" in uri:
            self.templates[re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", uri)] = (entry | {"uriTemplate": uri}, read)
        else:
            self.lists["resources"][uri] = (entry | {"uri": uri}, read)
        self.announce("resources/list_changed")

    def called(self, name: str) -> list[Call]:
        """The requests that named this tool, prompt or resource."""
        return [call for call in self.calls if name in (call.params.get("name"), call.params.get("uri"))]

    def forget(self) -> None:
        """Loses its sessions and subscriptions, and ends its streams, as a restart would."""
        self.sessions.clear()
        self.subscribed.clear()
        for messages, _ in self.listeners:
            messages.put(END)
        self.listeners = []

    def watches(self, uri: str) -> bool:
        wanted = (call.params["notifications"].get("resourceSubscriptions", ()) for _, call in self.listeners if call)
        return (uri in self.subscribed and bool(self.listeners)) or any(uri in uris for uris in wanted)

    def announce(self, what: str, **params: str) -> None:
        """Sends `notifications/WHAT` to each client that listens for it."""
        for messages, call in list(self.listeners):
            wanted = call.params["notifications"] if call else {"resourceSubscriptions": self.subscribed}
            if "uri" in params:
                listens = params["uri"] in wanted.get("resourceSubscriptions", ())
            else:
                listens = not call or wanted.get(what.replace("/list_changed", "ListChanged"))
            if listens:
                tag = {"_meta": {OWN + "subscriptionId": call.id}} if call else {}
                messages.put({"method": f"notifications/{what}", "params": params | tag})

    def answer(self, call: Call) -> dict:
        params, stateless = call.params, self.era == STATELESS
        capabilities = {kind: {"listChanged": True} for kind in self.lists} | {"completions": {}, "logging": {}}
        capabilities["resources"]["subscribe"] = True
        match call.method.split("/"):
            case ["initialize"] if not stateless:
                return {"protocolVersion": SESSION, "capabilities": capabilities, "serverInfo": INFO}
            case ["server", "discover"] if stateless:
                capabilities["extensions"] = {TASKS: {}}
                meta = {OWN + "serverInfo": INFO}
                return {"supportedVersions": [STATELESS], "capabilities": capabilities, "_meta": meta}
            case ["ping"] | ["logging", "setLevel"] if not stateless:
                return {}
            case ["resources", "subscribe" | "unsubscribe" as verb] if not stateless:
                (self.subscribed.add if verb == "subscribe" else self.subscribed.discard)(params["uri"])
                return {}
            case [kind, "list"] if kind in self.lists:
                return {kind: [entry for entry, _ in list(self.lists[kind].values())]}
            case ["resources", "templates", "list"]:
                return {"resourceTemplates": [entry for entry, _ in self.templates.values()]}
            case ["tools" as kind, "call"] | ["prompts" as kind, "get"]:
                if params["name"] not in self.lists[kind]:
                    raise McpError(-32602, f"There is no {params['name']}")
                return self.lists[kind][params["name"]][1](call)
            case ["resources", "read"]:
                return self._read(params["uri"])
            case ["completion", "complete"]:
                of = params["ref"].get("name") or params["ref"]["uri"]
                values = [f"{params['argument']['value']}{ending} for {of}" for ending in ("1", "2")]
                return {"completion": {"values": values, "total": 7, "hasMore": True}}
            case ["tasks", "get" | "update" | "cancel" as verb] if stateless:
                return self._follow(verb, call)
        raise McpError(-32601, "Method not found")

    def _read(self, uri: str) -> dict:
        if uri in self.lists["resources"]:
            return self.lists["resources"][uri][1](uri)
        for pattern, (_, read) in self.templates.items():
            if found := re.fullmatch(pattern, uri):
                return read(uri, **found.groupdict())
        raise McpError(-32602 if self.era == STATELESS else -32002, "Resource not found", {"uri": uri})

    def require_tasks(self, call: Call) -> None:
        if TASKS not in call.capabilities.get("extensions", {}):
            raise McpError(-32021, "This needs tasks", {"requiredCapabilities": {"extensions": {TASKS: {}}}})

    def _follow(self, verb: str, call: Call) -> dict:
        self.require_tasks(call)
        if not (running := self.tasks.get(call.params["taskId"])):
            raise McpError(-32602, "There is no such task")
        if verb == "update":
            running.update(call.params["inputResponses"])
        if verb == "cancel":
            running.cancel()
        return dict(running.task) if verb == "get" else {}

    def _check(self, request: Request, call: Call) -> None:
        """What a stateless request must carry."""

        def header(name: str) -> str | None:
            value = request.headers[name] and request.headers[name].strip()
            if encoded := re.fullmatch(r"=\?base64\?(.*)\?=", value or ""):
                with contextlib.suppress(ValueError):
                    return base64.b64decode(encoded[1], validate=True).decode()
            return value

        if not {OWN + "protocolVersion", OWN + "clientCapabilities"} <= set(call.meta):
            raise McpError(-32602, "The request lacks its _meta")
        version = call.meta[OWN + "protocolVersion"]
        named = call.params.get(NAMED_BY.get(call.method))
        mirrored = {"MCP-Protocol-Version": version, "Mcp-Method": call.method, "Mcp-Name": named}
        if call.method == "tools/call" and named in self.lists["tools"]:
            for name, field in self.lists["tools"][named][0]["inputSchema"].get("properties", {}).items():
                if "x-mcp-header" in field:
                    mirrored["Mcp-Param-" + field["x-mcp-header"]] = call.arguments.get(name)
        for name, value in mirrored.items():
            if value is not None and header(name) != value:
                raise McpError(-32020, f"{name} disagrees with the body")
        if version != STATELESS:
            raise McpError(-32022, "Unsupported version", {"supported": [STATELESS], "requested": version})

    def _listen(self, call: Call | None, *first: dict | None) -> Response:
        listener = (queue.Queue(), call)
        (listeners := self.listeners).append(listener)
        return Response.events(stream(listener[0], lambda: listeners.remove(listener), *first))

    def __call__(self, request: Request) -> Response:
        session, stateless = request.headers["Mcp-Session-Id"], self.era == STATELESS
        if session and session not in self.sessions:
            return Response("No such session", 404)
        if request.method == "DELETE" and session:
            del self.sessions[session]
            return Response()
        if request.method != "POST":
            return self._listen(None, None) if session else Response(status=405)
        message = request.json
        if "method" not in message:
            self.asked.pop(message["id"]).put(message)
        elif message["method"] == "notifications/cancelled":
            next(call for call in reversed(self.calls) if call.id == message["params"]["requestId"]).cancel()
        if "method" not in message or "id" not in message:
            return Response(status=202)

        call = Call(self, message, self.sessions.get(session, {}))
        self.calls.append(call)
        if stateless:
            try:
                self._check(request, call)
            except McpError as error:
                return Response({"jsonrpc": "2.0", "id": call.id, "error": error.body}, 400)
            if call.method == "subscriptions/listen":
                params = {"notifications": call.params["notifications"], "_meta": {OWN + "subscriptionId": call.id}}
                return self._listen(call, {"method": "notifications/subscriptions/acknowledged", "params": params})
        elif call.method == "initialize":
            self.sessions[session := str(uuid.uuid4())] = call.params["capabilities"]

        threading.Thread(target=call.run, daemon=True).start()
        first = call.out.get(timeout=60)
        if first and "method" not in first:
            status = STATUSES.get(first.get("error", {}).get("code"), 200) if stateless else 200
            body = json.dumps({"jsonrpc": "2.0"} | first)
            response = Response(body, status, {"Content-Type": "application/json"})
        else:
            # Without a session, a client cancels by hanging up.
            response = Response.events(stream(call.out, call.cancel if stateless else lambda: None, first))
        response.headers |= {"Mcp-Session-Id": session} if session else {}
        return response
