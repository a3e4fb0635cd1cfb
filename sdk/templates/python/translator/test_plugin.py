from plugin import message_for, tools_for
from sandgate import ToolCall
from sandgate.translator import Agent


def test_a_call_becomes_a_message() -> None:
    agent = Agent("travel", {"description": "Books trips."})
    [tool] = tools_for(agent)
    assert message_for(agent, tool, ToolCall(tool.name, {"question": "Why?"})) == "Answer briefly: Why?"
