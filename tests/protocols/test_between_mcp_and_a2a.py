"""An MCP client of either era uses an A2A agent, and a skill that asks."""

import base64

import anyio
import pytest
from mcp import MCPError

from harness import say, use
from peers.mcp_wire import ERAS
from protocols.mcp_clients import Person, connect, text_of, until, wire

pytestmark = pytest.mark.anyio

SEATS = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}


@pytest.fixture(scope="module")
def studio(module_lab):
    return module_lab.peer("agent_studio.py")


@pytest.fixture(scope="module")
def gateway(module_lab, model, studio):
    config = 'upstreams.studio.a2a = "${STUDIO}"\nplugins.probe.source = "${PROBE}"'
    return module_lab.serve(model.config() + config, STUDIO=studio.url)


@pytest.fixture(params=ERAS)
def era(request):
    return request.param


class Typist(Person):
    """Types each answer into the one field of a question that came with no schema."""

    async def __call__(self, context, question):
        (field,) = question.requested_schema["properties"]
        self.answers[0] = {field: self.answers[0]}
        return await super().__call__(context, question)


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


async def test_an_agents_steps_are_progress_and_its_parts_are_content(gateway, era):
    steps = []

    async def on_progress(progress, _total, message):
        steps.append((progress, message))

    async with connect(gateway, era) as client:
        result = await client.call_tool("studio__order", {"message": "shoot"}, progress_callback=on_progress)
        await until(lambda: len(steps) >= 2)
    assert [message for _, message in steps] == ["Lighting", "Developing"]
    assert steps[0][0] < steps[1][0]
    assert result.structured_content == {"format": "portrait"}
    words, _, image, audio, bill, link = wire(result)["content"]
    assert words == {"type": "text", "text": "Here you are."}
    assert (image["type"], image["mimeType"], image["data"]) == ("image", "image/png", encoded(b"\x89PNG"))
    assert (audio["type"], audio["mimeType"], audio["data"]) == ("audio", "audio/wav", encoded(b"RIFF"))
    assert bill["resource"] == {"uri": "file:///bill.pdf", "mimeType": "application/pdf", "blob": encoded(b"%PDF")}
    assert (link["type"], link["uri"], link["name"]) == ("resource_link", "https://studio.example/all.zip", "all.zip")


async def test_a_failed_task_is_an_error(gateway, era):
    async with connect(gateway, era) as client:
        result = await client.call_tool("studio__order", {"message": "dance"})
    assert result.is_error
    assert "The studio is closed." in result.content[0].text


async def test_input_required_is_an_elicitation(gateway, era):
    person = Typist("A4")
    async with connect(gateway, era, elicitation_callback=person) as client:
        assert text_of(await client.call_tool("studio__order", {"message": "frame"})) == "Framed A4"
    assert "Which size?" in person.asked[0]["message"]


async def test_a_client_that_cannot_be_asked_still_learns_the_question(gateway, era):
    async with connect(gateway, era) as client:
        result = await client.call_tool("studio__order", {"message": "frame"})
    assert result.is_error
    assert "Which size?" in result.content[0].text


async def test_cancelling_the_call_cancels_the_agents_task(gateway, studio, era):
    before = studio.log.count("cancelled")
    async with connect(gateway, era) as client:
        with anyio.CancelScope() as call:

            async def on_progress(*_):
                call.cancel()

            await client.call_tool("studio__order", {"message": "pose"}, progress_callback=on_progress)
        await until(lambda: studio.log.count("cancelled") > before)


async def test_a_skill_asks_for_text_or_for_a_form(gateway, era):
    async with connect(gateway, era, elicitation_callback=(typist := Typist("Oslo"))) as client:
        assert text_of(await client.call_tool("probe__ask", {"text": "Where to?"})) == "Oslo"
    async with connect(gateway, era, elicitation_callback=(person := Person({"seats": 2}))) as client:
        result = await client.call_tool("probe__ask", {"text": "How many?", "schema": SEATS})
    assert result.structured_content == {"seats": 2}
    assert typist.asked[0]["message"] == "[probe] Where to?"
    assert person.asked[0]["requestedSchema"] == SEATS


@pytest.mark.parametrize("action", ["decline", "cancel"])
async def test_a_skill_hears_a_refusal(gateway, era, action):
    async with connect(gateway, era, elicitation_callback=Person(action)) as client:
        result = await client.call_tool("probe__ask", {"text": "How many?", "schema": SEATS})
    assert result.is_error
    assert result.meta["sandgate/kind"] in ("denied", "canceled")


async def test_a_skill_that_the_model_called_asks_the_client_of_chat(gateway, model, era):
    model.script(use("probe__ask", text="Where to?"), lambda request: say(f"Off to {request.results[0]}."))
    async with connect(gateway, era, elicitation_callback=Typist("Oslo")) as client:
        assert text_of(await client.call_tool("chat", {"message": "Book a trip"})) == "Off to Oslo."
    assert len(model.seen) == 2


async def test_a_state_that_the_gateway_did_not_give_is_refused(gateway):
    async with connect(gateway, ERAS[1], elicitation_callback=Person()) as client:
        with pytest.raises(MCPError) as refused:
            await client.call_tool("probe__ask", {"text": "Where to?"}, request_state="made up")
    assert refused.value.code == -32602
