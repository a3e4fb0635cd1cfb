"""A policy is a `plugin.py` that defines any of these functions:

    def map_tools(entries: list[Entry]) -> list[Entry]: ...
    def before_call(entry: Entry, call: ToolCall) -> Verdict: ...
    def after_call(entry: Entry, call: ToolCall, outcome: Content | Failure) -> object: ...

A tool that `map_tools` leaves out can be neither seen nor called. `before_call` returns `None` to let the call go on;
if it raises, the call is denied. `after_call` returns `None` to keep the outcome, or the content or `Failure` that
replaces it.
"""

from dataclasses import dataclass
from typing import TypeAlias

from ._values import Json, Tool

__all__ = ["Answer", "Deny", "Entry", "Proceed", "Verdict"]


@dataclass
class Entry:
    """A tool as it is shown, and its id, `source__tool`, which never changes."""

    id: str
    tool: Tool


@dataclass(kw_only=True)
class Proceed:
    """Lets the call go on with changes.

    `confirm` holds it until an approver agrees to that summary, and `note` goes into its audit line.
    """

    arguments: dict[str, Json] | None = None
    protocol: str | None = None
    confirm: str | None = None
    note: str | None = None


@dataclass
class Answer:
    """Answers without calling the tool."""

    content: object


@dataclass
class Deny:
    """Refuses the call. The caller reads the reason."""

    reason: str


Verdict: TypeAlias = Proceed | Answer | Deny | None
