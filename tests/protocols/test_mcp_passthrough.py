"""All that an MCP server offers reaches an MCP client, whichever era each of them is of."""

import json

import anyio
import pytest
from mcp import MCPError, types

from harness import eventually
from peers.mcp_hotel import BOOKING, BROCHURE, BROCHURE_TOOL, PAYMENT, PNG
from peers.mcp_wire import ERAS, OWN, SESSION, text
from protocols.mcp_clients import Heard, Person, connect, open_hotel, text_of, until, wire

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]


@pytest.fixture(scope="module", params=ERAS, ids="server-{}".format)
def served(request, module_lab):
    hotel, url = open_hotel(module_lab, request.param)
    config = 'store = "memory"\nupstreams.hotel = { mcp = "${HOTEL}", sampling = "caller", roots = "caller" }'
    return hotel, module_lab.serve(config, HOTEL=url)


@pytest.fixture(params=ERAS, ids="client-{}".format)
def era(request):
    return request.param


async def test_a_tool_keeps_its_whole_description(gateway, era):
    async with connect(gateway, era) as client:
        (tool,) = [wire(tool) for tool in (await client.list_tools()).tools if tool.name == "hotel__brochure"]
    assert {key: tool.get(key) for key in BROCHURE_TOOL} == BROCHURE_TOOL


@pytest.mark.parametrize(("tool", "is_error"), [("brochure", False), ("sold_out", True)])
async def test_a_result_loses_nothing(gateway, era, tool, is_error):
    async with connect(gateway, era) as client:
        result = await client.call_tool(f"hotel__{tool}")
    assert result.is_error is is_error
    assert wire(result)["content"] == BROCHURE["content"]
    assert result.structured_content == BROCHURE["structuredContent"]
    assert result.meta["hotel/edition"] == 3


async def test_a_requests_meta_reaches_the_server_without_the_clients_own_handshake(gateway, hotel, era):
    async with connect(gateway, era) as client:
        await client.call_tool("hotel__brochure", meta={"agency/order": {"id": 7}})
    (call,) = hotel.called("brochure")
    assert call.meta["agency/order"] == {"id": 7}
    assert call.meta.get(OWN + "protocolVersion", SESSION) == hotel.era


async def test_an_unknown_tool_is_a_protocol_error(gateway, era):
    async with connect(gateway, era) as client:
        with pytest.raises(MCPError, match="hotel__spa") as raised:
            await client.call_tool("hotel__spa")
    assert raised.value.code == -32602


async def test_resources_and_templates_keep_their_uris(gateway, era):
    async with connect(gateway, era) as client:
        listed = {resource.uri: wire(resource) for resource in (await client.list_resources()).resources}
        (template,) = (await client.list_resource_templates()).resource_templates
        read = [await client.read_resource(f"hotel://{path}") for path in ("menu", "map", "rooms/101")]
        with pytest.raises(MCPError) as missing:
            await client.read_resource("hotel://attic")
    described = {"uri": "hotel://map", "name": "map", "description": "About hotel://map.", "mimeType": "image/png"}
    assert listed["hotel://map"] == described
    assert template.uri_template == "hotel://rooms/{number}"
    assert [wire(result)["contents"] for result in read] == [
        [{"uri": "hotel://menu", "mimeType": "text/plain", "text": "soup"}],
        [{"uri": "hotel://map", "mimeType": "image/png", "blob": PNG}],
        [{"uri": "hotel://rooms/101", "mimeType": "text/plain", "text": "Room 101 is free."}],
    ]
    assert (missing.value.code, missing.value.data) == (-32002 if era == SESSION else -32602, {"uri": "hotel://attic"})


async def test_a_prompt_gets_the_prefix(gateway, era):
    async with connect(gateway, era) as client:
        prompts = {prompt.name: wire(prompt) for prompt in (await client.list_prompts()).prompts}
        result = await client.get_prompt("hotel__welcome", {"guest": "Ann"})
        with pytest.raises(MCPError) as missing:
            await client.get_prompt("welcome", {"guest": "Ann"})
    assert prompts["hotel__welcome"]["arguments"] == [{"name": "guest", "required": True}]
    assert result.description == "A welcome."
    assert wire(result)["messages"] == [
        {"role": "user", "content": {"type": "text", "text": "Welcome Ann."}},
        {"role": "assistant", "content": BROCHURE["content"][1]},
    ]
    assert missing.value.code == -32602


async def test_completion_finds_the_server_of_a_prompt_or_a_template(gateway, hotel, era):
    prompt = types.PromptReference(type="ref/prompt", name="hotel__welcome")
    template = types.ResourceTemplateReference(type="ref/resource", uri="hotel://rooms/{number}")
    async with connect(gateway, era) as client:
        guests = await client.complete(prompt, {"name": "guest", "value": "A"}, {"floor": "2"})
        rooms = await client.complete(template, {"name": "number", "value": "10"})
    assert wire(guests.completion) == {"values": ["A1 for welcome", "A2 for welcome"], "total": 7, "hasMore": True}
    assert rooms.completion.values[0] == "101 for hotel://rooms/{number}"
    first = next(call for call in hotel.calls if call.method == "completion/complete")
    assert first.params["context"] == {"arguments": {"floor": "2"}}


async def test_progress_keeps_its_numbers_and_its_order(gateway, era):
    steps = []

    async def on_progress(*step):
        steps.append(step)

    async with connect(gateway, era) as client:
        assert text_of(await client.call_tool("hotel__clean", progress_callback=on_progress)) == "Clean."
        await until(lambda: len(steps) == 3)
    assert steps == [(0, 5, "room 0"), (2.5, 5, "room 1"), (5, 5, "room 2")]


async def test_a_client_gets_the_logs_at_or_above_its_level(gateway, era):
    logs = []

    async def on_log(params):
        logs.append((params.level, params.data))

    async with connect(gateway, era, logging_callback=on_log, log_level="info") as client:
        if era == SESSION:
            await client.set_logging_level("info")
        await client.call_tool("hotel__clean")
        await until(lambda: len(logs) >= 2)
    assert logs == [("info", {"room": 1}), ("error", {"room": 2})]


async def test_cancelling_reaches_the_server(gateway, hotel, era):
    async with connect(gateway, era) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "hotel__wait")
            (call,) = await until(lambda: hotel.called("wait"))
            calls.cancel_scope.cancel()
        await until(call.cancelled.is_set)
        assert text_of(await client.call_tool("hotel__clean")) == "Clean."


async def test_changes_of_the_three_lists_are_announced(gateway, hotel, era):
    heard, name = Heard(), f"spa_{era[:4]}"

    async def renovate(client):
        await until(lambda: hotel.listeners)
        hotel.tool("Opens the spa.")(lambda _: text("Open."), name)
        hotel.prompt("Praises the spa.")(lambda _: {"messages": []}, name)
        hotel.resource(f"hotel://{name}", "text/plain", text="warm")
        await until(lambda: {(f"{kind}/list_changed", None) for kind in hotel.lists} <= set(heard))
        assert text_of(await client.call_tool(f"hotel__{name}")) == "Open."
        assert f"hotel__{name}" in [prompt.name for prompt in (await client.list_prompts()).prompts]
        assert (await client.read_resource(f"hotel://{name}")).contents[0].text == "warm"

    async with connect(gateway, era, message_handler=heard.note) as client:
        if era == SESSION:
            await client.list_tools()
            await renovate(client)
        else:
            async with client.listen(tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True):
                await renovate(client)


async def test_a_subscriber_hears_of_its_own_resource_only(gateway, hotel, era):
    ann, bob = Heard(), Heard()
    menu, room = "hotel://menu", f"hotel://rooms/{era[:4]}"

    async def subscribe(heard, uri, *, task_status):
        async with connect(gateway, era, message_handler=heard.note) as client:
            if era == SESSION:
                await client.subscribe_resource(uri)
                task_status.started()
                await anyio.sleep_forever()
            async with client.listen(resource_subscriptions=[uri]):
                task_status.started()
                await anyio.sleep_forever()

    def updated(heard):
        return {uri for method, uri in heard if method == "resources/updated"}

    def both_have_heard():
        # A notification is not kept for a stream that is still opening, so it is sent until it arrives.
        hotel.announce("resources/updated", uri=menu)
        hotel.announce("resources/updated", uri=room)
        return updated(ann) and updated(bob)

    async with anyio.create_task_group() as clients:
        await clients.start(subscribe, ann, menu)
        await clients.start(subscribe, bob, room)
        await until(both_have_heard)
        clients.cancel_scope.cancel()
    assert (updated(ann), updated(bob)) == ({menu}, {room})


async def test_a_subscription_lasts_until_its_last_subscriber_leaves(gateway, hotel):
    heard, uri = Heard(), "hotel://rooms/7"
    async with connect(gateway, SESSION, message_handler=heard.note) as ann, connect(gateway, SESSION) as bob:
        await ann.subscribe_resource(uri)
        await bob.subscribe_resource(uri)
        await bob.unsubscribe_resource(uri)
        await until(lambda: hotel.announce("resources/updated", uri=uri) or ("resources/updated", uri) in heard)
    eventually(lambda: not hotel.watches(uri))


async def test_a_subscription_outlives_the_servers_memory_of_it(gateway, hotel):
    heard, uri = Heard(), "hotel://rooms/8"
    async with connect(gateway, SESSION, message_handler=heard.note) as client:
        await client.subscribe_resource(uri)
        hotel.forget()
        assert text_of(await client.call_tool("hotel__clean")) == "Clean."
        await until(lambda: hotel.announce("resources/updated", uri=uri) or ("resources/updated", uri) in heard)


@pytest.mark.parametrize("answer", [{"guest": "Ann", "nights": 3, "bed": "two"}, "decline"], ids=["accept", "decline"])
async def test_a_form_and_its_answer_pass_verbatim(gateway, era, answer):
    person = Person(answer)
    async with connect(gateway, era, elicitation_callback=person) as client:
        given = json.loads(text_of(await client.call_tool("hotel__book")))
    (asked,) = person.asked
    assert {key: asked[key] for key in BOOKING["params"]} == BOOKING["params"]
    assert given == ({"action": answer} if answer == "decline" else {"action": "accept", "content": answer})


async def test_one_call_may_ask_twice(gateway, era):
    person = Person({"name": "Ann"}, {"floor": 3})
    async with connect(gateway, era, elicitation_callback=person) as client:
        assert text_of(await client.call_tool("hotel__check_in")) == "Ann is on floor 3."
    assert [question["message"] for question in person.asked] == ["Your name?", "Which floor, Ann?"]


async def test_two_clients_get_their_own_questions(gateway, era):
    results, both_asked = {}, anyio.Event()
    people = {name: Person({"name": name}, {"floor": floor}) for floor, name in enumerate(("Ann", "Bob"))}

    async def check_in(name):
        async def answer(context, question):
            result = await people[name](context, question)
            if all(person.asked for person in people.values()):
                both_asked.set()
            await both_asked.wait()
            return result

        async with connect(gateway, era, elicitation_callback=answer) as client:
            results[name] = text_of(await client.call_tool("hotel__check_in"))

    with anyio.fail_after(60):
        async with anyio.create_task_group() as guests:
            for name in people:
                guests.start_soon(check_in, name)
    assert results == {"Ann": "Ann is on floor 0.", "Bob": "Bob is on floor 1."}


async def test_a_question_may_be_a_page_to_visit(gateway, era):
    person = Person("accept")
    async with connect(gateway, era, elicitation_callback=person) as client:
        assert text_of(await client.call_tool("hotel__pay")) == "accept"
    assert [(asked["mode"], asked["url"]) for asked in person.asked] == [("url", PAYMENT["url"])]


async def test_sampling_and_roots_are_passed_to_the_client(gateway, era):
    asked = []

    async def complete(_context, params):
        asked.append((params.system_prompt, params.messages[0].content.text, params.max_tokens))
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="Cosy."), model="mine")

    async def roots(_context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///home/ann", name="home")])

    async with connect(gateway, era, sampling_callback=complete, list_roots_callback=roots) as client:
        slogan = json.loads(text_of(await client.call_tool("hotel__slogan")))
        folders = json.loads(text_of(await client.call_tool("hotel__folders")))
    assert asked == [("Be brief.", "Praise the hotel.", 100)]
    assert (slogan["model"], slogan["content"]) == ("mine", {"type": "text", "text": "Cosy."})
    assert folders == [{"uri": "file:///home/ann", "name": "home"}]
