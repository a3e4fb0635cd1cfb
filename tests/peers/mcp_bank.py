"""A bank whose payments a gateway holds, a bare MCP client that makes them, and what an approver does."""

import http.client
import itertools
import json
import re
import threading
import uuid
from collections import defaultdict

from harness import Gateway, Lab, Task, eventually
from harness.a2a import result_of, sse_data
from harness.process import PATIENCE

from .mcp_wire import INFO, NAMED_BY, OWN, SESSION, STATELESS, TASKS, McpServer, text

PAY = "bank__pay"
TASK_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")
PEOPLE = """
    callers.ann = { key = "ann", agent_ids = ["bot-*"] }
    callers.bob.key = "bob"
    callers.boss = { key = "boss", approve = ["*"] }
    callers.deputy = { key = "deputy", approve = ["*"] }
    callers.root = { key = "root", admin = true }
"""


class Bank(McpServer):
    """`pay` and `refund` take any arguments. `to` tells one test's payment from another's."""

    def __init__(self, lab: Lab):
        super().__init__(SESSION)
        self.url = f"{lab.web(self).url}/mcp"
        self.slow: dict[str, threading.Event] = defaultdict(threading.Event)
        for name in ("pay", "refund", "balance"):
            self.tool("Moves money.")(self._pay, name)
        self.resource("bank://vault/{box}", "text/plain", text="Box {box} is empty.")
        self.prompt("Greets.", "to")(lambda _: {"messages": []}, "letter")

    def _pay(self, call) -> dict:
        to = call.arguments.get("to")
        if call.arguments.get("slowly"):
            call.out.put(None)
            self.slow[to].wait(PATIENCE)
        return text("No funds.") | {"isError": True} if call.arguments.get("bounce") else text(f"Paid {to}.")

    def config(self, wait: str | None = "300ms") -> str:
        """Top-level keys that hold each payment and refund."""
        return (f'approvals.wait = "{wait}"\n' if wait else "") + (
            f'upstreams.bank.mcp = "{self.url}"\n'
            'policies = [{ source = "builtin:rules", config.confirm = ["bank__pay", "bank__refund"] }]\n'
        )

    def payments(self, payment: dict) -> int:
        return sum(call.arguments.get("to") == payment["to"] for call in self.called("pay"))


def new_payment(**more: object) -> dict:
    return {"to": f"payee-{uuid.uuid4().hex[:8]}", "amount": 5} | more


def receipt(payment: dict) -> str:
    return f"Paid {payment['to']}."


class Client:
    """It sends just what it is told to, and can hang up on a request."""

    def __init__(self, gateway: Gateway, era: str = SESSION, path: str = "/mcp", *, tasks: bool = False):
        self.gateway, self.era, self.path, self.ids = gateway, era, path, itertools.count(1)
        self.capabilities = {"extensions": {TASKS: {}}} if tasks else {}
        self.headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        if era == SESSION:
            hello = {"protocolVersion": era, "capabilities": {}, "clientInfo": INFO}
            opened = self.post("initialize", hello, id=0).raise_for_status()
            self.headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
            self.post("notifications/initialized", {})
        self.headers["MCP-Protocol-Version"] = era

    def _request(self, method: str, params: dict, **id: int) -> tuple[str, dict]:
        headers = dict(self.headers)
        if self.era == STATELESS:
            meta = {OWN + "protocolVersion": self.era, OWN + "clientCapabilities": self.capabilities}
            params = params | {"_meta": meta}
            headers |= {"Mcp-Method": method} | ({"Mcp-Name": params[NAMED_BY[method]]} if method in NAMED_BY else {})
        return json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | id), headers

    def post(self, method: str, params: dict, **id: int):
        body, headers = self._request(method, params, **id)
        return self.gateway.http.post(self.path, content=body, headers=headers)

    def rpc(self, method: str, **params: object) -> dict:
        response = self.post(method, params, id=next(self.ids))
        if not response.headers["content-type"].startswith("text/event-stream"):
            return result_of(response.json())
        return result_of(list(sse_data(line for line in response.iter_lines() if line.strip() != "data:"))[-1])

    def call(self, arguments: dict, name: str = PAY) -> dict:
        return self.rpc("tools/call", name=name, arguments=arguments)

    def begin(self, arguments: dict, name: str = PAY) -> "Unanswered":
        """Sends a call on a connection of its own, and reads nothing."""
        request = Unanswered(self.gateway.url.removeprefix("http://"), timeout=PATIENCE)
        request.id = next(self.ids)
        body, headers = self._request("tools/call", {"name": name, "arguments": arguments}, id=request.id)
        own = {name: value for name, value in self.gateway.http.headers.items() if name.startswith(("auth", "x-"))}
        request.request("POST", self.path, body, own | headers)
        return request

    def cancel(self, id: int, **reason: str) -> None:
        self.post("notifications/cancelled", {"requestId": id} | reason).raise_for_status()

    def end(self) -> None:
        self.gateway.http.delete(self.path, headers=self.headers).raise_for_status()


class Unanswered(http.client.HTTPConnection):
    id: int


def texts(result: dict) -> list[str]:
    return [block["text"] for block in result["content"]]


def pending(result: dict) -> str:
    """The task that an answer says is still to come."""
    said = " ".join(texts(result))
    assert result.get("isError"), result
    assert "approval" in said, said
    assert "again" in said, said
    assert result["_meta"]["sandgate/task"] in said
    return result["_meta"]["sandgate/task"]


def collected(result: dict) -> str:
    """The text of a success that an earlier request set going."""
    assert not result.get("isError"), result
    *said, when = texts(result)
    assert MOMENT.search(when), result
    assert MOMENT.fullmatch(result["_meta"]["sandgate/endedAt"])
    return "".join(said)


class Desk:
    """An admin's view of the held calls."""

    def __init__(self, admin: Gateway):
        self.admin = admin

    def task(self, task: str) -> Task:
        return Task(self.admin.get(f"/api/v1/tasks/{task}"))

    def holds(self, payment: dict) -> list[str]:
        tasks = self.admin.get("/api/v1/tasks?held=true&pageSize=100")["tasks"]
        return [task["id"] for task in tasks if task["metadata"]["waiting"]["arguments"].get("to") == payment["to"]]

    def hold(self, payment: dict) -> str:
        """Waits for the payment's one hold."""
        (task,) = eventually(lambda: self.holds(payment))
        return task

    def ended(self, task: str) -> Task:
        eventually(lambda: self.task(task).state not in ("submitted", "working"))
        return self.task(task)

    def decide(self, task: str, decision: str, **body: str) -> None:
        reply = self.admin.post(f"/api/v1/tasks/{task}/{decision}", body)
        assert reply.status == 200, reply.body

    def settle(self, task: str, decision: str = "approve", **body: str) -> Task:
        self.decide(task, decision, **body)
        return self.ended(task)


def audit(gateway: Gateway, **wanted: object) -> list[dict]:
    """The whole lines of `audit.jsonl` that have these fields."""
    lines = map(json.loads, (gateway.directory / "audit.jsonl").read_text().split("\n")[:-1])
    return [line for line in lines if wanted.items() <= line.items()]
