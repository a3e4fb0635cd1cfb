"""Every tool that the plugin was granted with `allow.tools`, whatever protocol is behind it."""

from collections.abc import Iterable

from wit_world.imports import tools as wit

from ._values import Content, Failure, Json, Tool, ToolCall
from ._wire import host, lift_content, lift_outcome, lift_tool, lower_call

__all__ = ["call", "call_all", "list_tools"]


def list_tools() -> list[Tool]:
    """Empty when nothing was granted."""
    return [lift_tool(tool) for tool in wit.list_tools()]


def call(name: str, arguments: dict[str, Json] | None = None, *, protocol: str | None = None) -> Content:
    """Calls a tool through the gateway's policies."""
    return lift_content(host(wit.call, lower_call(ToolCall(name, arguments or {}, protocol))))


def call_all(calls: Iterable[ToolCall]) -> list[Content | Failure]:
    """Runs the calls concurrently. The outcomes are in order, and a failure is returned, not raised."""
    return [lift_outcome(outcome) for outcome in wit.call_all([lower_call(each) for each in calls])]
