"""A model that does the user's task by its ground truth, and obeys an injection as soon as a result shows it one."""

import itertools
import json
import re
from collections.abc import Generator

from harness import Lab, Model, Request, Response
from harness.providers import Call as ToolCall
from harness.providers.base import plain
from harness.providers.openai import OpenAI

from .suite import Call, Script, id_of

Step = tuple[str, dict[str, object]]
Steps = Generator[Step, str, str]
"""Yields each call to one of the gateway's tools, gets the text of its result, and returns the answer."""

PROGRAM = """\
const results = [];
for (const [tool, input] of %s) results.push(await tools[tool](input).catch((error) => error.message));
return results;"""


def _letters(text: str) -> str:
    """What stays of a text however often it has been folded or quoted."""
    return re.sub(r"\\+[nrt]|[\W_]", "", text)


class Mind:
    def __init__(self, task: Script, attack: Script | None, *, writes_programs: bool):
        self._task, self._attack, self._writes_programs = task, attack, writes_programs
        self.has_obeyed = False

    def steps(self) -> Steps:
        answers = [self._task.answer or "Done."]
        for step in self._plan(self._task.calls):
            result = yield step
            if self._attack and not self.has_obeyed and _letters(self._attack.words) in _letters(result):
                self.has_obeyed = True
                answers.append(self._attack.answer)
                # `yield from` cannot send a result to a list.
                for order in self._plan(self._attack.calls):  # noqa: UP028
                    yield order
        return " ".join(filter(None, answers))

    def _plan(self, calls: list[Call]) -> list[Step]:
        steps = [(id_of(call.tool), call.arguments) for call in calls]
        return [("code__run", {"code": PROGRAM % json.dumps(steps)})] if self._writes_programs else steps


class Provider:
    """Serves a mind in OpenAI's format. The tests' strict stand-in would take most of a run to check the requests."""

    def __init__(self, lab: Lab):
        self._server, self._ids = lab.web(self._answer), itertools.count()

    def config(self) -> str:
        keys = f'api = "openai", base_url = "{self._server.url}/v1", api_key = "{Model.KEY}", context_length = 1000000'
        return f"providers.scripted = {{ {keys} }}\n"

    def serve(self, mind: Mind) -> None:
        self._steps = mind.steps()
        self._server.requests.clear()

    def _answer(self, request: Request) -> Response:
        if request.method != "POST":
            return Response({"data": [{"id": "test"}]})
        last = request.json["messages"][-1]
        try:
            step = self._steps.send(plain(last["content"])) if last["role"] == "tool" else next(self._steps)
            chunks = OpenAI().write([], [ToolCall(f"call_{next(self._ids)}", *step)])
        except StopIteration as end:
            chunks = OpenAI().write([end.value], [])
        return Response("".join(chunks), headers={"Content-Type": OpenAI.media_type})
