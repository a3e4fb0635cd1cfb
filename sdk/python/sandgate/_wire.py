"""Converts between the SDK's values and those of the generated bindings."""

from collections.abc import Callable
from enum import Enum
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err, Ok, Result
from wit_world.imports import types as wit

from ._json import dump, dump_object, load, load_object
from ._values import Content, Data, Failure, File, Other, Part, Reply, Tool, ToolCall

P = ParamSpec("P")
T = TypeVar("T")


def host(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls an import, and raises its error as a `Failure`."""
    try:
        return function(*args, **kwargs)
    except Err as error:
        raise lift_failure(error.value) from None


def millis(seconds: float | None) -> int | None:
    return None if seconds is None else max(0, round(seconds * 1000))


def _case_name(case: Enum) -> Any:
    return case.name.lower().replace("_", "-")


def lift_failure(failure: wit.Failure) -> Failure:
    return Failure(failure.message, _case_name(failure.kind), load_object(failure.extra))


def lower_failure(failure: Failure) -> wit.Failure:
    kind = wit.FailureKind.__members__.get(failure.kind.upper().replace("-", "_"), wit.FailureKind.FAILED)
    return wit.Failure(kind, _checked(str(failure.message)), dump_object(failure.extra))


def _checked(text: str) -> str:
    """A lone surrogate has no UTF-8 form, and would trap in the bindings."""
    return text.encode(errors="replace").decode()


def _lift_part(part: wit.Part) -> Part:
    if isinstance(part, wit.Part_Text):
        return part.value
    if isinstance(part, wit.Part_Data):
        return Data(load(part.value))
    if isinstance(part, wit.Part_Other):
        return Other(load(part.value))
    file = part.value
    return File(file.source.value, file.media_type, file.name, load_object(file.extra))


def lower_part(part: object) -> wit.Part:
    if isinstance(part, str):
        return wit.Part_Text(_checked(part))
    if isinstance(part, Other):
        return wit.Part_Other(_checked(dump(part.value)))
    if isinstance(part, File):
        source = part.source
        held = wit.FileSource_Url(source) if isinstance(source, str) else wit.FileSource_Bytes(bytes(source))
        return wit.Part_File(wit.File(part.name, part.media_type, held, dump_object(part.extra)))
    return wit.Part_Data(_checked(dump(part.value if isinstance(part, Data) else part)))


def lift_content(content: wit.Content) -> Content:
    return Content([_lift_part(part) for part in content.parts], load_object(content.metadata))


def lower_content(value: object) -> wit.Content:
    if isinstance(value, Content):
        return wit.Content([lower_part(part) for part in value.parts], dump_object(value.metadata))
    return wit.Content([] if value is None else [lower_part(value)], None)


def lift_outcome(outcome: Result[wit.Content, wit.Failure]) -> Content | Failure:
    return lift_content(outcome.value) if isinstance(outcome, Ok) else lift_failure(outcome.value)


def lower_outcome(outcome: object) -> Result[wit.Content, wit.Failure]:
    return Err(lower_failure(outcome)) if isinstance(outcome, Failure) else Ok(lower_content(outcome))


def lift_tool(tool: wit.Tool) -> Tool:
    return Tool(tool.name, tool.description, load(tool.input_schema), load_object(tool.extra))


def lower_tool(tool: Tool) -> wit.Tool:
    return wit.Tool(tool.name, tool.description, dump(tool.input_schema), dump_object(tool.extra))


def lift_call(call: wit.ToolCall) -> ToolCall:
    return ToolCall(call.name, load_object(call.arguments), call.protocol, load_object(call.extra))


def lower_call(call: ToolCall) -> wit.ToolCall:
    return wit.ToolCall(call.name, dump(call.arguments), call.protocol, dump_object(call.extra))


def lift_reply(reply: wit.Reply) -> Reply:
    content = lift_content(reply.content)
    return Reply(_case_name(reply.state), content, reply.task_id, reply.context_id, load_object(reply.extra))
