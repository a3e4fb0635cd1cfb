"""`/mcp`, as the official client sees it, with a handshake and without one."""

import mcp
import pytest
from mcp.types import ElicitResult

from harness import say

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    config = """
        agent.publish = ["calc__*", "probe__whoami", "probe__stream", "probe__ask", "probe__trap"]
        plugins.calc.source = "builtin:calc"
        plugins.probe = { source = "${PROBE}", config.colour = "green" }
    """
    return module_lab.serve(model.config() + config)


@pytest.fixture(params=["legacy", "auto"])
def connect(request, gateway):
    return lambda **options: mcp.Client(f"{gateway.url}/mcp", mode=request.param, **options)


async def test_it_lists_the_published_tools_and_the_agent(connect):
    async with connect() as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
    assert names == {"calc__evaluate", "probe__whoami", "probe__stream", "probe__ask", "probe__trap", "chat"}


async def test_text_data_and_failures(connect):
    async with connect() as client:
        text = await client.call_tool("calc__evaluate", {"expression": "6 * 7"})
        data = await client.call_tool("probe__whoami", {})
        failure = await client.call_tool("probe__trap", {})
    assert (text.is_error, text.content[0].text) == (False, "42")
    assert data.structured_content["config"] == {"colour": "green"}
    assert failure.is_error
    assert "probe" in failure.content[0].text


async def test_progress_is_reported(connect):
    messages = []

    async def on_progress(_progress, _total, message):
        messages.append(message)

    async with connect() as client:
        result = await client.call_tool("probe__stream", {"pieces": ["a", "b"], "millis": 50}, None, on_progress)
    assert "".join(block.text for block in result.content) == "abend"
    assert [message.split()[0] for message in messages] == ["piece", "piece"]


async def test_a_question_becomes_an_elicitation(connect):
    async def answer(_context, question):
        assert "How many?" in question.message
        return ElicitResult(action="accept", content={"seats": 2})

    question = {"text": "How many?", "schema": {"type": "object", "properties": {"seats": {"type": "integer"}}}}
    async with connect(elicitation_callback=answer) as client:
        assert (await client.call_tool("probe__ask", question)).structured_content == {"seats": 2}
    async with connect() as client:
        unasked = await client.call_tool("probe__ask", question)
    assert (unasked.is_error, unasked.meta["sandgate/kind"]) == (True, "unavailable")


async def test_chat_continues_a_conversation(connect, model, request):
    model.script(say("Hello, Ann."), say("Ann."))
    context = request.node.name.partition("[")[2].strip("]")
    async with connect() as client:
        await client.call_tool("chat", {"message": "I am Ann.", "context_id": context})
        result = await client.call_tool("chat", {"message": "Who am I?", "context_id": context})
    assert result.content[0].text == "Ann."
    assert model.seen[1].texts("user") == ["I am Ann.", "Who am I?"]
