"""The call in progress and whoever made it. Needs no grant."""

from dataclasses import dataclass
from typing import Any, TypeVar, overload

from wit_world.imports import task as wit

from ._json import dump, load_object
from ._shapes import shape_of
from ._values import Content, Failure, Json
from ._wire import host, lift_content, lower_content, millis

__all__ = ["Caller", "Origin", "ask", "caller", "emit", "origin", "progress", "sleep"]

T = TypeVar("T")


@dataclass
class Caller:
    """Key per-caller data by `scope`, which differs between anonymous callers. `agent_id` is only a claim."""

    id: str
    scope: str
    roles: list[str]
    agent_id: str | None
    extra: dict[str, Json]


@dataclass
class Origin:
    """The A2A message that started the call."""

    task_id: str
    context_id: str
    message_id: str
    content: Content
    extra: dict[str, Json]


def caller() -> Caller:
    """Who made the outermost call."""
    who = wit.current_caller()
    return Caller(who.id, who.scope, who.roles, who.agent_id, load_object(who.extra))


def origin() -> Origin | None:
    """`None` when the call is not part of a task."""
    if (first := wit.current_origin()) is None:
        return None
    content = lift_content(first.content)
    return Origin(first.task_id, first.context_id, first.message_id, content, load_object(first.extra))


def progress(text: str) -> None:
    """Tells the caller how it is going."""
    wit.progress(text)


def emit(content: object) -> None:
    """Streams a piece of the result. The whole result is these pieces, then what the tool returns."""
    for part in lower_content(content).parts:
        host(wit.emit, part)


@overload
def ask(question: object, *, timeout: float | None = None) -> str: ...
@overload
def ask(question: object, answer: type[T], *, timeout: float | None = None) -> T: ...
def ask(question: object, answer: Any = str, *, timeout: float | None = None) -> Any:
    """Asks the caller and returns the answer, however much later. A refusal is a `denied` failure.

    Args:
        answer: The answer's type: any that a tool's parameter can have, or `Content` for the message as it came.
        timeout: In seconds.
    """
    shape = None if answer in (str, Content) else shape_of(answer)
    asked = wit.Question(lower_content(question).parts, dump(shape.schema) if shape else None, millis(timeout), None)
    content = lift_content(host(wit.ask, asked))
    if shape is None:
        return content.text if answer is str else content
    try:
        return shape.parse(content.data)
    except ValueError as error:
        raise Failure(f"The answer is wrong: {error}.", "invalid") from None


def sleep(seconds: float) -> None:
    """Waits without using the plugin's CPU time."""
    host(wit.sleep, millis(seconds) or 0)
