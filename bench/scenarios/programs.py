"""What a model is sent when it writes programs, and when it calls each tool itself."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from harness import Lab, ModelRequest, Turn, say

from .. import gateways
from ..calls import WrongReply
from ..github.description import PACKAGE, VERSION, Description
from ..github.model import Turns, with_programs, with_search_tools
from ..github.server import Repository
from ..github.tasks import TASKS, Task
from ..options import Options
from ..report import number
from ..results import Result, Table, Verdict

PROGRAMS = 'plugins.code = { source = "builtin:code", allow.tools = ["*"] }\nagent.tools = ["code__*"]\n'
# So large that no result leaves the prompt, and that the results of one turn need not share their room.
CONTEXT = "context_length = 1_000_000"


@dataclass(frozen=True)
class Cost:
    requests: list[int]
    """The bytes of each request to the model."""

    @property
    def total(self) -> int:
        return sum(self.requests)

    def cells(self) -> list[str]:
        return [str(len(self.requests)), f"{self.total:,}", f"{self.requests[-1]:,}"]


class Script:
    """Answers the model's requests with `turns`. A fault ends the task, and is kept."""

    def __init__(self, turns: Turns[None]):
        self._turns, self._has_begun = turns, False
        self.fault: WrongReply | None = None

    def __call__(self, request: ModelRequest) -> Turn:
        has_begun, self._has_begun = self._has_begun, True
        try:
            return self._turns.send(request) if has_begun else next(self._turns)
        except WrongReply as fault:
            self.fault = fault
            return say("null")


def _costs(lab: Lab, config: str, repository: Repository, way: Callable[[Task], Turns[None]]) -> list[Cost]:
    model, own = lab.model(), gateways.corner(lab)
    gateways.configure(own, model.config("openai", CONTEXT) + config)
    gateway, costs = own.serve(), []
    for task in TASKS:
        model.script(then=(script := Script(way(task))))
        repository.labelled.clear()
        done = gateway.a2a.send(task.question)
        if script.fault:
            raise WrongReply(f"{task.name}: {script.fault}")
        if done.state != "completed" or json.loads(done.text) != task.answer:
            raise WrongReply(f"{task.name}: the answer is {task.answer}, but the task ended as {done}")
        if sorted(repository.labelled) != task.labelled:
            raise WrongReply(f"{task.name}: it should label {task.labelled}, but labelled {repository.labelled}")
        costs.append(Cost([len(request.http.body) for request in model.seen]))
    gateway.stop()
    return costs


def programs(lab: Lab, options: Options) -> Result:
    """bytes and turns for five tasks on GitHub's API with builtin:code, beside search_tools"""
    needed = {need.operation for task in TASKS for need in task.needs}
    description = Description(options.size(None, brief=needed))
    repository = Repository(description)
    file, url = lab.write("github.json", json.dumps(description.root).encode()), lab.web(repository.answer).url
    github = f'upstreams.github = {{ openapi = "{file}", base_url = "{url}" }}\n'
    searching = options.size("", brief="agent.max_tools = 2\n")
    theirs = _costs(lab, github + searching, repository, with_search_tools)
    ours = _costs(lab, github + PROGRAMS, repository, with_programs)

    verdicts, rows = [], []
    for task, our, their in zip(TASKS, ours, theirs, strict=True):
        gain, target = their.total / our.total, None if task.is_lookup else 10
        verdicts.append(Verdict(task.name, "`search_tools`", [gain], target=target, unit="times fewer bytes"))
        rows += [[task.name, "`search_tools`", *their.cells()], ["", "Programs", *our.cells()]]
    gain = sum(cost.total for cost in theirs) / sum(cost.total for cost in ours)
    least = min(verdicts, key=lambda verdict: verdict.value)
    verdicts.append(Verdict("All five together", "`search_tools`", [gain], unit="times fewer bytes"))
    notes = [
        ["Operations", f"{len(description.operations):,}, of `{PACKAGE}` {VERSION}"],
        ["The task that gains least", f"{least.work}: {number(least.value)} times"],
    ]
    header = ["Task", "With", "Turns", "Bytes sent to the model", "Of those, in the last request"]
    return Result(verdicts, tables=[Table(header, rows), Table(["In this run", ""], notes)])
