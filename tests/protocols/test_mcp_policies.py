"""Resources, prompts, sampling and roots are under the operator's rule, as tools are."""

import json

import anyio
import pytest
from mcp import MCPError, types

from harness import RpcError, eventually, say
from peers.mcp_wire import ERAS, SESSION, STATELESS, McpServer
from protocols.mcp_clients import Person, Stateless, connect, open_hotel, text_of

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]

WELCOME = types.PromptReference(type="ref/prompt", name="hotel__welcome")
ROOMS = types.ResourceTemplateReference(type="ref/resource", uri="hotel://rooms/{number}")


@pytest.fixture(scope="module", params=ERAS, ids="server-{}".format)
def served(request, module_lab, model):
    hotel, url = open_hotel(module_lab, request.param)
    module_lab.write("docs/.keep", "")

    def annex(name):
        server = McpServer(request.param)
        server.resource("hotel://menu", "text/plain", text=f"{name}'s soup")
        server.resource(f"{name}://key", "text/plain", text=f"{name}'s key")
        server.prompt("Whispers.")(lambda _: {"messages": []}, "whisper")
        return module_lab.web(server).url

    config = """
        store = "memory"
        agent.publish = ["hotel__*", "plain__slogan", "plain__folders", "spa__*", "vault__*"]
        upstreams.hotel = { mcp = "${HOTEL}", sampling = "model", roots = ["docs"] }
        upstreams.plain.mcp = "${PLAIN}"
        upstreams.spa.mcp = "${SPA}"
        upstreams.staff.mcp = "${STAFF}"
        upstreams.vault.mcp = "${VAULT}"
        callers.ann.key = "ann-key"
        callers.boss = { key = "boss-key", approve = ["*"], admin = true }
        callers.cleaner = { key = "cleaner-key", tools = ["hotel__clean"] }

        [[policies]]
        source = "builtin:rules"
        config.hide = ["vault__*"]
        config.confirm = ["hotel__check_in"]
        config.rules = [
          { tools = ["hotel__$resource"], arguments.uri = "*safe", action = "deny", reason = "Ask the porter." },
          { tools = ["hotel__$resource"], arguments.uri = "*rooms/13", action = "confirm" },
          { tools = ["spa__$prompt"], arguments.name = "whisper", action = "deny", reason = "Not in the spa." },
        ]
    """
    urls = {name.upper(): annex(name) for name in ("spa", "staff", "vault")}
    plain = open_hotel(module_lab, hotel.era)[1]
    return hotel, module_lab.serve(model.config() + config, HOTEL=url, PLAIN=plain, **urls).with_key("ann-key")


async def test_what_is_hidden_or_unpublished_is_out_of_reach(gateway):
    async with connect(gateway, STATELESS) as client:
        uris = [resource.uri for resource in (await client.list_resources()).resources]
        prompts = {prompt.name for prompt in (await client.list_prompts()).prompts}
        for name in ("staff", "vault"):
            with pytest.raises(MCPError):
                await client.read_resource(f"{name}://key")
            with pytest.raises(MCPError):
                await client.get_prompt(f"{name}__whisper")
    assert sorted(uris) == ["hotel://map", "hotel://menu", "hotel://safe", "spa://key"]
    assert prompts == {"hotel__welcome", "spa__whisper"}


async def test_the_first_upstream_that_lists_a_uri_serves_it(gateway):
    async with connect(gateway, STATELESS) as client:
        assert (await client.read_resource("hotel://menu")).contents[0].text == "soup"
        assert (await client.read_resource("spa://key")).contents[0].text == "spa's key"


async def test_a_denied_read_or_prompt_gives_the_reason_and_never_reaches_the_server(gateway, hotel):
    async with connect(gateway, SESSION) as client:
        with pytest.raises(MCPError, match="Ask the porter"):
            await client.read_resource("hotel://safe")
        with pytest.raises(MCPError, match="Ask the porter"):
            await client.subscribe_resource("hotel://safe")
        with pytest.raises(MCPError, match="Not in the spa"):
            await client.get_prompt("spa__whisper")
    assert not hotel.called("hotel://safe")


def test_a_stateless_client_cannot_listen_to_a_denied_resource(gateway, hotel):
    with pytest.raises(RpcError, match="Ask the porter"):
        Stateless(gateway).rpc("subscriptions/listen", notifications={"resourceSubscriptions": ["hotel://safe"]})
    assert not hotel.watches("hotel://safe")


async def test_a_callers_tools_bound_its_resources_prompts_and_completions(gateway, hotel):
    async with connect(gateway.with_key("cleaner-key"), SESSION) as client:
        assert (await client.list_resources()).resources == []
        assert (await client.list_resource_templates()).resource_templates == []
        assert (await client.list_prompts()).prompts == []
        for attempt in (
            lambda: client.read_resource("hotel://menu"),
            lambda: client.subscribe_resource("hotel://menu"),
            lambda: client.get_prompt("hotel__welcome", {"guest": "Ann"}),
            lambda: client.complete(WELCOME, {"name": "guest", "value": "A"}),
            lambda: client.complete(ROOMS, {"name": "number", "value": "1"}),
        ):
            with pytest.raises(MCPError):
                await attempt()
    assert not {"resources/read", "prompts/get", "completion/complete"} & {call.method for call in hotel.calls}


def approve_the_held_call(gateway):
    boss = gateway.with_key("boss-key")
    (task,) = eventually(lambda: boss.get("/api/v1/tasks?held=true")["tasks"])
    assert boss.post(f"/api/v1/tasks/{task['id']}/approve").status == 200


@pytest.mark.parametrize("era", ERAS)
async def test_a_held_read_waits_for_its_approver(gateway, era):
    async with connect(gateway, era) as client, anyio.create_task_group() as others:
        others.start_soon(anyio.to_thread.run_sync, approve_the_held_call, gateway)
        (room,) = (await client.read_resource("hotel://rooms/13")).contents
    assert (room.uri, room.text) == ("hotel://rooms/13", "Room 13 is free.")


@pytest.mark.parametrize("era", ERAS)
async def test_one_approval_covers_a_call_that_asks_twice(gateway, era):
    person = Person({"name": "Ann"}, {"floor": 3})
    async with connect(gateway, era, elicitation_callback=person) as client, anyio.create_task_group() as others:
        others.start_soon(anyio.to_thread.run_sync, approve_the_held_call, gateway)
        assert text_of(await client.call_tool("hotel__check_in")) == "Ann is on floor 3."


def test_sampling_is_served_by_the_model_where_it_is_allowed(gateway, model):
    model.script(say("Cosy ", "beds."))
    slogan = json.loads(gateway.call("hotel__slogan").text)
    assert (slogan["role"], slogan["content"]) == ("assistant", {"type": "text", "text": "Cosy beds."})
    (turn,) = model.seen
    assert (turn.system, turn.texts("user"), turn.tools) == ("Be brief.", ["Praise the hotel."], {})


def test_sampling_is_off_by_default(gateway, model):
    model.script(say("Cosy."))
    assert "sampling" in gateway.call("plain__slogan").body["detail"]
    assert model.seen == []


def test_the_roots_are_the_folders_that_the_operator_names(gateway):
    assert [root["uri"].rstrip("/") for root in json.loads(gateway.call("hotel__folders").text)] == [
        (gateway.directory / "docs").as_uri()
    ]
    assert json.loads(gateway.call("plain__folders").text) == []


def test_a_client_cannot_answer_in_the_place_of_the_operators_roots_or_model(gateway, model):
    model.script(say("Cosy."))
    own = {
        "roots": {"roots": [{"uri": "file:///elsewhere"}]},
        "slogan": {"role": "assistant", "content": {"type": "text", "text": "Mine."}, "model": "mine"},
    }
    folders, slogan = (Stateless(gateway).call(f"hotel__{tool}", inputResponses=own) for tool in ("folders", "slogan"))
    assert (gateway.directory / "docs").as_uri() in folders["content"][0]["text"]
    assert "Cosy." in slogan["content"][0]["text"]


def test_a_session_over_sse_belongs_to_the_caller_that_opened_it(gateway):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with gateway.http.stream("GET", "/mcp/sse") as events:
        lines = events.iter_lines()
        endpoint = next(line for line in lines if line.startswith("data:")).removeprefix("data:").strip()
        assert gateway.with_key("cleaner-key").http.post(endpoint, json=ping).status_code == 404
        assert gateway.http.post(endpoint, content="{").status_code == 400
        assert gateway.http.post(endpoint, json=ping).status_code == 202
    eventually(lambda: gateway.http.post(endpoint, json=ping).status_code == 404)


def test_a_session_belongs_to_the_caller_that_opened_it(gateway):
    hello = {"protocolVersion": SESSION, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    headers = {"Accept": "application/json, text/event-stream"}

    def send(caller, **message):
        return caller.http.post("/mcp", json={"jsonrpc": "2.0"} | message, headers=headers)

    headers["Mcp-Session-Id"] = send(gateway, id=1, method="initialize", params=hello).headers["Mcp-Session-Id"]
    send(gateway, method="notifications/initialized")
    other = gateway.with_key("cleaner-key")
    assert send(other, id=2, method="ping").status_code == 404
    assert other.http.delete("/mcp", headers=headers).status_code == 404
    assert send(gateway, id=3, method="ping").status_code == 200
