"""A gateway in front of a recording server, and the verdict on each operation."""

import json
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import httpx

from harness import Gateway, Lab, Request, Response
from harness.web import Handler

from . import decoder, validator
from .arguments import arguments_for
from .calls import Call, Planner
from .credentials import secrets_for
from .description import Description, Operation
from .documents import Json
from .styles import Wrong
from .values import Unsatisfied

PREFIX = "api__"


class EveryMethod(Handler):
    do_HEAD = do_OPTIONS = do_TRACE = Handler.answer


class Outcome(StrEnum):
    RIGHT = "right"
    NOT_OFFERED = "not offered"
    REFUSED = "refused"
    SENT_WRONG = "sent wrong"
    NO_ARGUMENTS = "no valid arguments could be made"


@dataclass
class Verdict:
    operation: Operation
    outcome: Outcome
    reason: str = ""
    # The arguments and the request of a call that failed.
    evidence: str = ""
    calls: int = 0
    # Whether openapi-core could read all of each request.
    is_wholly_validated: bool = True


class Trial:
    def __init__(self, lab: Lab, description: Description, seed: int):
        self.lab, self.description, self.seed = lab, description, seed
        self.api = lab.web(lambda _: Response(status=204))
        self.api.RequestHandlerClass = EveryMethod
        lab.write("sandgate.toml", self._config())
        self.gateway: Gateway | None = None
        self.tools: dict[str, Json] = {}
        try:
            self.gateway = lab.serve()
            self.tools = self.gateway.tools()
        except AssertionError as error:
            self.notes = [" ".join(str(error).split())]

    def _config(self) -> str:
        secrets = [
            f"{json.dumps(name)} = {json.dumps(it)}" for name, it in secrets_for(self.description.schemes).items()
        ]
        lines = [
            "[upstreams.api]",
            f"openapi = {json.dumps(str(self.description.file), ensure_ascii=False)}",
            f'base_url = "{self.api.url}{decoder.BASE}"',
            f"secret = {{ {', '.join(secrets)} }}" if secrets else "",
        ]
        return "\n".join(lines)

    @cached_property
    def notes(self) -> list[str]:
        result = self.lab.cli("check")
        return [line.strip() for line in (result.stdout + result.stderr).splitlines()]

    def judge(self, operation: Operation, name: str) -> Verdict:
        tool = self.tools.get(PREFIX + name)
        if tool is None:
            route = f"{operation.method} {operation.path}"
            about = [note for note in self.notes if not self.tools or f"{route} " in note or f"{name} " in note]
            return Verdict(operation, Outcome.NOT_OFFERED, " ".join(about) or f"there is no tool {PREFIX}{name}")
        if operation.unreadable:
            return Verdict(operation, Outcome.NO_ARGUMENTS, operation.unreadable)
        verdict = Verdict(operation, Outcome.RIGHT)
        try:
            for call in Planner(self.description.schemas, operation, self.seed).calls():
                self._try(call, tool, verdict)
                if verdict.outcome != Outcome.RIGHT:
                    break
        except Unsatisfied as error:
            return Verdict(operation, Outcome.NO_ARGUMENTS, str(error))
        return verdict

    def _try(self, call: Call, tool: Json, verdict: Verdict) -> None:
        assert self.gateway
        operation, requests = verdict.operation, self.api.requests
        arguments = arguments_for(call, operation, tool, self.description.schemas)
        requests.clear()
        verdict.calls += 1
        try:
            reply = self.gateway.post(f"/api/v1/tools/{tool['name']}", arguments)
            refusal = None if reply.status == 200 else str(reply.body.get("detail", reply.body))
        except httpx.TransportError as error:
            refusal = f"the gateway did not answer: {error!r}"
        # After a failure, the gateway asks whether the API is still there.
        requests = [request for request in requests if (request.method, request.path) != ("HEAD", decoder.BASE)]
        verdict.evidence = "\n".join([f"arguments: {json.dumps(arguments)}", *map(shown, requests)])
        if refusal:
            verdict.outcome, verdict.reason = Outcome.REFUSED, refusal
            return
        try:
            if len(requests) != 1:
                raise Wrong(f"{len(requests)} requests arrived")
            verdict.is_wholly_validated &= validator.validate(requests[0], operation, self.description)
            decoder.check(requests[0], operation, call, self.description.schemes)
        except Wrong as error:
            verdict.outcome, verdict.reason = Outcome.SENT_WRONG, str(error)


def shown(request: Request) -> str:
    return f"request: {request.method} {request.path} {dict(request.headers.items())} {request.body!r}"
