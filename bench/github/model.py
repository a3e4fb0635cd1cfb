"""A scripted model for each way. It learns of tools and results only from the requests that the gateway sends it."""

import json
import re
import textwrap
from collections.abc import Generator
from typing import Any, TypeVar

from harness import ModelRequest, Turn, say

from ..calls import WrongReply
from .tasks import Need, Task

T = TypeVar("T")
Turns = Generator[Turn, ModelRequest, T]
"""Yields each turn of the model, and gets the request that follows it."""

CUT = re.compile(r'\n\[To read on, call read_result with id "(.+?)" and offset (\d+)\. .* it has (\d+) bytes\.\]$')
END = "\n[The text ends here.]"
# What `read_result` gives at once. The model knows it, and so asks for all the rest of a text in one turn.
PAGE = 90_000


def _name(operation: str) -> str:
    return f"github__{operation.replace('/', '_')}"


def _results(calls: list[tuple[str, dict[str, Any]]]) -> Turns[list[str]]:
    """Makes the calls in one turn."""
    request = yield Turn(calls=tuple(calls))
    if unoffered := {name for name, _ in calls} - set(request.tools):
        raise WrongReply(f"the model called {unoffered}, which it is not offered")
    return request.results[-len(calls) :]


def _whole(text: str) -> Turns[str]:
    if not (cut := CUT.search(text)):
        return text
    offsets = range(int(cut[2]), int(cut[3]), PAGE)
    pages = yield from _results([("read_result", {"id": cut[1], "offset": offset}) for offset in offsets])
    return "".join(CUT.sub("", page).removesuffix(END) for page in [text, *pages])


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise WrongReply(f"the model expected JSON, and was shown: {text[:500]}") from None


def with_search_tools(task: Task) -> Turns[None]:
    found = yield from _results([("search_tools", {"query": need.query}) for need in task.needs])
    for need, text in zip(task.needs, found, strict=True):
        if f"- {_name(need.operation)}:" not in text:
            raise WrongReply(f"`{need.query}` does not find {need.operation}")
    plan = task.plan()
    try:
        calls = next(plan)
        while True:
            results = []
            for text in (yield from _results([(_name(operation), arguments) for operation, arguments in calls])):
                results.append(_parsed((yield from _whole(text))))
            calls = plan.send(results)
    except StopIteration as end:
        yield say(json.dumps(end.value))


def _is_declared(need: Need, texts: list[str]) -> bool:
    results = re.findall(rf"^tools\W+{re.escape(_name(need.operation))}\W*\(.*\): Promise(.*)", "\n".join(texts), re.M)
    return any(all(re.search(rf"\b{field}\??: ", result) for field in need.fields) for result in results)


def with_programs(task: Task) -> Turns[None]:
    found = yield from _results([("code__search", {"query": need.query}) for need in task.needs])
    # A declaration may be cut short of a field. The search tool then advises a search for the name.
    if unclear := [need for need in task.needs if not _is_declared(need, found)]:
        found = yield from _results([("code__search", {"query": _name(need.operation)}) for need in unclear])
    for need in unclear:
        if not _is_declared(need, found):
            raise WrongReply(f"no search declares {need.operation} with {need.fields}")
    [result] = yield from _results([("code__run", {"code": textwrap.dedent(task.program).strip()})])
    yield say(json.dumps(_parsed(result)))
