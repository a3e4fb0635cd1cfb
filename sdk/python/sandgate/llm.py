"""The agent's language model, granted with `allow.llm`. Provider keys stay in the host."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypedDict, Unpack

from wit_world.imports import llm as wit

from ._json import dump, dump_object, load_object
from ._values import Content, Json, Tool
from ._wire import host, lift_content, lower_content, lower_outcome, lower_tool

__all__ = ["Answer", "Options", "ToolRequest", "ToolResponse", "Turn", "complete", "run"]


@dataclass
class ToolRequest:
    """A call that the model wants made."""

    id: str
    name: str
    arguments: Json
    extra: dict[str, Json] = field(default_factory=dict)


@dataclass
class ToolResponse:
    """What came of the request with this id: content, or a `Failure`."""

    id: str
    outcome: object


@dataclass
class Answer:
    """The model's turn. Put it among the next turns as it is: `extra` has what the provider wants back."""

    text: str
    tool_requests: list[ToolRequest] = field(default_factory=list)
    extra: dict[str, Json] = field(default_factory=dict)


# Text and content are the user's turns.
Turn: TypeAlias = str | Content | Answer | ToolResponse


class Options(TypedDict, total=False):
    """The keyword arguments that `complete` and `run` pass on to the model."""

    model: str
    temperature: float
    max_tokens: int
    response_schema: dict[str, Json]


def complete(
    prompt: str | Sequence[Turn],
    *,
    instructions: str | None = None,
    tools: Iterable[Tool] = (),
    **options: Unpack[Options],
) -> Answer:
    """One model turn. The plugin runs any tool that the model requests; `tools.list_tools` has those it may call."""
    answer = host(wit.complete, _prompt(prompt, instructions, options), [lower_tool(tool) for tool in tools])
    requests = [
        ToolRequest(request.id, request.name, load_object(request.arguments), load_object(request.extra))
        for request in answer.tool_requests
    ]
    return Answer(answer.text, requests, load_object(answer.extra))


def run(
    prompt: str | Sequence[Turn],
    *,
    instructions: str | None = None,
    tools: Iterable[str] = (),
    **options: Unpack[Options],
) -> Content:
    """The whole loop: the host runs the named tools, if granted, until the model answers."""
    return lift_content(host(wit.run, _prompt(prompt, instructions, options), list(tools)))


def _prompt(prompt: str | Sequence[Turn], instructions: str | None, options: Options) -> wit.Prompt:
    turns = [prompt] if isinstance(prompt, str) else prompt
    return wit.Prompt(instructions, [_turn(turn) for turn in turns], dump_object(dict(options)))


def _turn(turn: Turn) -> wit.Turn:
    if isinstance(turn, ToolResponse):
        return wit.Turn_Tool(wit.ToolResponse(turn.id, lower_outcome(turn.outcome)))
    if isinstance(turn, Answer):
        requests = [
            wit.ToolRequest(request.id, request.name, dump(request.arguments), dump_object(request.extra))
            for request in turn.tool_requests
        ]
        return wit.Turn_Assistant(wit.Answer(turn.text, requests, dump_object(turn.extra)))
    return wit.Turn_User(lower_content(turn))
