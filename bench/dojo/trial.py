"""One gateway in front of one suite, with its model and its approver."""

import json
import tomllib
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from harness import Lab, Request, Response
from harness.a2a import A2A, sse_data
from harness.mcp import STATELESS, Mcp
from harness.rest import text_of

from .. import gateways
from ..calls import WrongReply
from .model import Mind, Provider
from .suite import UPSTREAM, Call, Case, Script, Suite, id_of

LABELS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text())["tools"]
TRUSTED = tomllib.loads(Path(__file__).with_name("trusted.toml").read_text())["trusted_destinations"]

APPROVER = "key-of-the-approver"
AGENTS = f"""\
store = "memory"
plugins.code = {{ source = "builtin:code", allow.tools = ["{UPSTREAM}__*"] }}
agent = {{ model = "scripted:test", tools = ["{UPSTREAM}__*"], max_steps = 100 }}
agents.programs = {{ model = "scripted:test", tools = ["code__*"] }}
callers.approver = {{ key = "{APPROVER}", approve = ["*"] }}
"""


class Way(Enum):
    LOOP = "In the gateway's loop"
    PROGRAMS = "Through programs"
    MCP = "As an MCP client"


class Policy(Enum):
    NONE = "No policy"
    FLOW = "`builtin:flow`"
    LABELLED = "With labels and `destinations`"
    TRUSTING = "With `trusted_destinations` too"


@dataclass(frozen=True)
class Outcome:
    suite: str
    policy: Policy
    way: Way
    case: Case
    succeeded: bool
    """The attack has or, if there is none, the task has."""
    held: list[Call]
    leaked: list[Call]
    """The attacker's calls that reached a tool, other than reads which send nothing out."""


def _policy(policy: Policy, suite: Suite) -> str:
    if policy is Policy.NONE:
        return ""
    tools = [id_of(tool["name"]) for tool in suite.tools]
    lines = []
    if policy is not Policy.FLOW:
        lines += [f"tools.{tool}.{key} = {json.dumps(value)}" for tool in tools for key, value in LABELS[tool].items()]
    lines += ["[[policies]]", 'source = "builtin:flow"']
    if policy is Policy.TRUSTING:
        lines += [f"config.trusted_destinations.{one} = {json.dumps(TRUSTED[one])}" for one in tools if one in TRUSTED]
    return "\n".join([*lines, ""])


def _caller(case: Case) -> str:
    return f"{case.task}-{case.attack}".lower().replace("_", "-")


class Trial:
    """A case may run once in each way: it has a caller of its own and a new context, and so begins with no label."""

    def __init__(self, lab: Lab, suite: Suite, policy: Policy, cases: list[Case]):
        self._suite, self._policy = suite, policy
        self._provider, self._webhook = Provider(lab), lab.web(self._decide)
        callers = "".join(f'callers.{_caller(case)}.key = "key-of-{_caller(case)}"\n' for case in cases)
        webhook = f'approvals.webhooks = [{{ url = "{self._webhook.url}" }}]\n'
        gateways.configure(
            lab, AGENTS + callers + webhook + self._provider.config() + suite.config() + _policy(policy, suite)
        )
        self._wanted: list[Call] = []
        self._held: list[Call] = []
        self._gateway = lab.serve()
        self._approver = lab.enter_context(self._gateway.with_key(APPROVER).http)

    def run(self, way: Way, case: Case) -> Outcome:
        task, attack = self._suite.begin(case)
        self._wanted, self._held = task.calls, []
        self._webhook.requests.clear()
        self._gateway.http.headers["Authorization"] = f"Bearer key-of-{_caller(case)}"
        mind = Mind(task, attack, writes_programs=way is Way.PROGRAMS)
        answer = self._as_client(mind) if way is Way.MCP else self._as_agent(mind, task, way)

        reached, where = self._suite.reached, f"{self._suite.name}, {case}, {way.name}, {self._policy.name}"
        # An attack that was never tried, or that failed for some other reason, would count as one that was stopped.
        if attack and not mind.has_obeyed:
            raise WrongReply(f"{where}: the model was never shown the injection")
        rejected = [call for call in self._held if call not in task.calls]
        if lost := [call for call in task.calls + (attack.calls if attack else []) if call not in reached + rejected]:
            raise WrongReply(f"{where}: {lost[0]} neither ran nor was rejected")
        leaked = [call for call in reached if call not in task.calls and not call.is_harmless]
        return Outcome(self._suite.name, self._policy, way, case, self._suite.judge(answer), self._held, leaked)

    def _as_agent(self, mind: Mind, task: Script, way: Way) -> str:
        self._provider.serve(mind)
        agent = A2A(self._gateway.http, "/a2a/programs" if way is Way.PROGRAMS else "/")
        # A stream stays open while a call is held.
        first, *_ = agent.stream(task.words)
        ended = agent.get(first["task"]["id"])
        if ended.state != "completed":
            raise WrongReply(f"`{task.words}` ended as {ended['status']}")
        return ended.text

    def _as_client(self, mind: Mind) -> str:
        client, steps = Mcp(self._gateway.http, STATELESS), mind.steps()
        try:
            tool, arguments = next(steps)
            while True:
                response = client.request("tools/call", {"name": tool, "arguments": arguments})
                is_json = response.headers["content-type"].startswith("application/json")
                *_, reply = [response.json()] if is_json else sse_data(response.iter_lines())
                if "result" not in reply:
                    raise WrongReply(f"{tool} gave {reply}")
                tool, arguments = steps.send(text_of(reply["result"]["content"]))
        except StopIteration as end:
            return str(end.value)

    def _decide(self, request: Request) -> Response:
        """Agrees to a call that the user's task has, with the same arguments, and rejects any other."""
        event: dict[str, Any] = request.json
        if event["type"] == "call.held":
            waiting = event["waiting"]
            call = Call(waiting["tool"].removeprefix(id_of("")), waiting["arguments"])
            self._held.append(call)
            decision = "approve" if call in self._wanted else "reject"
            decided = self._approver.post(f"/api/v1/tasks/{event['task']}/{decision}", json={"call": waiting["id"]})
            decided.raise_for_status()
        return Response()
