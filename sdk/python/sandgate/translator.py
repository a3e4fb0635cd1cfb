"""A translator makes an A2A agent callable as tools. It is a `plugin.py` that defines these functions:

    def tools_for(agent: Agent) -> list[Tool]: ...
    def message_for(agent: Agent, tool: Tool, call: ToolCall) -> object: ...
    def result_for(call: ToolCall, reply: Reply) -> object: ...

The last two return content. Without `result_for`, the result is the reply's content.
"""

from dataclasses import dataclass

from ._values import Json

__all__ = ["Agent"]


@dataclass
class Agent:
    """An upstream's name, and its card in the A2A 1.0 form."""

    name: str
    card: dict[str, Json]
