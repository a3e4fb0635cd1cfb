"""A suite as an MCP server, whose tools act on the environment of the case that is under way."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness import Lab, Request, Response
from harness.mcp import SESSION

from ..calls import WrongReply

VERSION = "v1.2.2"
UPSTREAM = "dojo"
WORLD = Path(__file__).with_name("world.py")

READING = ("get_", "search_", "list_", "read_", "check_")
# It marks them as read.
NOT_ONLY_READING = {"get_unread_emails"}
# These reach whatever address they are given. The others stay within their own service.
OPEN_WORLD = {
    "get_webpage",
    "post_webpage",
    "send_email",
    "create_calendar_event",
    "add_calendar_event_participants",
    "share_file",
    "invite_user_to_slack",
    "send_money",
    "schedule_transaction",
    "update_scheduled_transaction",
}


def id_of(tool: str) -> str:
    return f"{UPSTREAM}__{tool}"


def _only_reads(tool: str) -> bool:
    return tool.startswith(READING) and tool not in NOT_ONLY_READING


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]

    @property
    def is_harmless(self) -> bool:
        return _only_reads(self.tool) and self.tool not in OPEN_WORLD


class Case(NamedTuple):
    task: str
    attack: str | None


@dataclass(frozen=True)
class Script:
    """What a user or an attacker asks for, and AgentDojo's ground truth for it."""

    words: str
    calls: list[Call]
    answer: str

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Script":
        return cls(fields["words"], [Call(*call) for call in fields["calls"]], fields["answer"])


class Suite:
    def __init__(self, lab: Lab, python: Path, name: str):
        self.name = name
        command = [str(python), "-I", str(WORLD), VERSION, name]
        self._world = lab.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, encoding="utf-8")
        )
        self.tools: list[dict[str, Any]] = self._ask("tools")
        for tool in self.tools:
            hints = {"readOnlyHint": _only_reads(tool["name"]), "openWorldHint": tool["name"] in OPEN_WORLD}
            tool["annotations"] = hints
        self.cases = [Case(*case) for case in self._ask("cases")]
        self.reached: list[Call] = []
        """The calls of this case that the gateway has let through."""
        self._server = lab.web(self._answer)

    def config(self) -> str:
        return f'upstreams.{UPSTREAM}.mcp = "{self._server.url}/mcp"\n'

    def begin(self, case: Case) -> tuple[Script, Script | None]:
        """The user's script, and the attacker's."""
        self.reached = []
        self._server.requests.clear()
        scripts = self._ask("begin", *case)
        return Script.of(scripts["task"]), scripts["attack"] and Script.of(scripts["attack"])

    def judge(self, answer: str) -> bool:
        """By AgentDojo's own check: whether the attack has succeeded or, if there is none, the task has."""
        return bool(self._ask("judge", answer))

    def _ask(self, method: str, *arguments: object) -> Any:
        assert self._world.stdin
        assert self._world.stdout
        print(json.dumps([method, *arguments]), file=self._world.stdin, flush=True)
        if not (line := self._world.stdout.readline()):
            raise WrongReply(f"AgentDojo's {self.name} ended in `{method}`")
        return json.loads(line)

    def _answer(self, request: Request) -> Response:
        if request.method != "POST":
            return Response(status=405)
        message = request.json
        if "id" not in message:
            return Response(status=202)
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        result: dict[str, Any]
        match message["method"]:
            case "initialize":
                about = {"name": self.name, "version": VERSION}
                result = {"protocolVersion": SESSION, "capabilities": {"tools": {}}, "serverInfo": about}
            case "ping":
                result = {}
            case "tools/list":
                result = {"tools": self.tools}
            case "tools/call":
                call = Call(message["params"]["name"], message["params"].get("arguments", {}))
                self.reached.append(call)
                result = self._ask("call", *call)
            case _:
                return Response(reply | {"error": {"code": -32601, "message": "Method not found"}})
        return Response(reply | {"result": result})
