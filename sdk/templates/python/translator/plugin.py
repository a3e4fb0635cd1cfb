"""A translator makes an A2A agent callable as tools. Define `result_for` to change what comes back."""

from sandgate import Tool, ToolCall
from sandgate.translator import Agent


def tools_for(agent: Agent) -> list[Tool]:
    """Offers the whole agent as one tool."""
    schema = {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]}
    return [Tool("ask", agent.card.get("description") or f"Asks {agent.name}.", schema)]


def message_for(agent: Agent, tool: Tool, call: ToolCall) -> str:
    """Words the call as a message."""
    return f"Answer briefly: {call.arguments['question']}"
