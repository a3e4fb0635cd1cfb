"""The values that every interface shares."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Json: TypeAlias = Any

FailureKind: TypeAlias = Literal[
    "invalid",
    "denied",
    "not-found",
    "unavailable",
    "timeout",
    "over-limit",
    "canceled",
    "input-required",
    "outcome-unknown",
    "failed",
]

TaskState: TypeAlias = Literal[
    "working", "input-required", "auth-required", "completed", "canceled", "failed", "rejected"
]


class Failure(Exception):
    """What the host raises, and what a plugin raises to fail with a sentence of its own."""

    def __init__(self, message: str, kind: FailureKind = "failed", extra: dict[str, Json] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.extra = extra or {}


@dataclass
class Data:
    """A part that holds a JSON value."""

    value: Json


@dataclass
class File:
    """A part that holds a file: its bytes, or its URL."""

    source: bytes | str
    media_type: str = "application/octet-stream"
    name: str | None = None
    extra: dict[str, Json] = field(default_factory=dict)


@dataclass
class Other:
    """An MCP content block that no other part can hold."""

    value: Json


Part: TypeAlias = str | Data | File | Other


@dataclass
class Content:
    """A message or a result.

    Wherever the SDK takes content it also takes a part, `None` for no parts, or any other value as one data part.
    """

    parts: list[Part] = field(default_factory=list)
    metadata: dict[str, Json] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The text parts, one a line."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def data(self) -> Json:
        """The value of the first data part, or `None`."""
        return next((part.value for part in self.parts if isinstance(part, Data)), None)


@dataclass
class Tool:
    """Something that can be called by name. `extra` has further MCP fields, such as `annotations`."""

    name: str
    description: str
    input_schema: dict[str, Json] = field(default_factory=lambda: {"type": "object"})
    extra: dict[str, Json] = field(default_factory=dict)

    @property
    def read_only(self) -> bool:
        """Whether it claims to change nothing."""
        return (self.extra.get("annotations") or {}).get("readOnlyHint") is True


@dataclass
class ToolCall:
    """A tool's name and arguments. `protocol` chooses among those of an upstream that speaks several."""

    name: str
    arguments: dict[str, Json] = field(default_factory=dict)
    protocol: str | None = None
    extra: dict[str, Json] = field(default_factory=dict)


@dataclass
class Reply:
    """What an A2A agent answered. When input is required, `content` is the question."""

    state: TaskState
    content: Content
    task_id: str | None = None
    context_id: str | None = None
    extra: dict[str, Json] = field(default_factory=dict)
