"""There is one call pipeline: a policy has the same effect whichever way a call arrives."""

import asyncio
import json

import mcp
import pytest

from harness import RpcError, say, use

CONFIG = """
    plugins.shop.source = "${PROBE}"
    plugins.relay = { source = "${PROBE}", allow.tools = ["shop__*"] }

    [[policies]]
    source = "builtin:rules"

    [policies.config]
    rename = { shop__echo = "repeat" }
    describe = { shop__echo = "Says it again." }
    hide = ["shop__count"]
    pin = { shop__stream = { pieces = ["pinned "] } }
    rules = [{ tools = ["shop__echo"], arguments = { text = "secret*" }, action = "deny", reason = "Not in public." }]

    [[policies]]
    source = "${PROBE_POLICY}"
    name = "broken"
    tools = ["shop__env"]
    config.before = "trap"
"""


class Rest:
    """Each route lists the names that it can see, and gives a call's result or failure as text."""

    def __init__(self, lab, gateway, model):
        self.lab, self.gateway, self.model = lab, gateway, model

    def names(self):
        return self.gateway.tools()

    def call(self, tool, arguments):
        reply = self.gateway.call(tool, **arguments)
        return reply.body.get("detail") or reply.text


class Plugin(Rest):
    def names(self):
        return self.gateway.call("relay__list_tools").data

    def call(self, tool, arguments):
        return super().call("relay__call", {"name": tool, "arguments": arguments})


class Peer(Rest):
    def names(self):
        return [skill["id"] for skill in self.gateway.card()["skills"]]

    def call(self, tool, arguments):
        try:
            task = self.gateway.a2a.send(arguments, skill=tool)
        except RpcError as refusal:
            return refusal.message
        return task.status_text if task.state == "failed" else task.text


class Model(Rest):
    def names(self):
        self.model.script(say("Hello"))
        self.gateway.a2a.send("Hello")
        return self.model.seen[0].tools

    def call(self, tool, arguments):
        self.model.script(use(tool, **arguments), lambda request: say(request.results[0]))
        return self.gateway.a2a.send("Go").text


class Mcp(Rest):
    async def request(self, action):
        async with mcp.Client(f"{self.gateway.url}/mcp") as client:
            try:
                return await action(client)
            except mcp.MCPError as refusal:
                return refusal

    def names(self):
        return [tool.name for tool in asyncio.run(self.request(lambda client: client.list_tools())).tools]

    def call(self, tool, arguments):
        result = asyncio.run(self.request(lambda client: client.call_tool(tool, arguments)))
        return str(result) if isinstance(result, Exception) else "".join(block.text for block in result.content)


class Cli(Rest):
    def names(self):
        return [tool["name"] for tool in json.loads(self.lab.cli("tools", "--json").stdout)["tools"]]

    def call(self, tool, arguments):
        result = self.lab.cli("call", tool, json.dumps(arguments))
        return result.stderr if result.returncode else result.stdout.replace("\n", "")


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    return module_lab.serve(model.config() + CONFIG)


@pytest.fixture(params=[Model, Peer, Mcp, Rest, Cli, Plugin])
def route(request, module_lab, gateway, model):
    return request.param(module_lab, gateway, model)


def test_the_catalog_is_renamed_and_filtered(route):
    names = route.names()
    assert "repeat" in names
    assert "shop__echo" not in names
    assert "shop__count" not in names


def test_a_renamed_tool_answers(route):
    assert route.call("repeat", {"text": "hello"}) == "hello"


def test_a_hidden_tool_cannot_be_called(route):
    assert "shop__count" in route.call("shop__count", {})


def test_a_pinned_argument_replaces_the_callers(route):
    assert route.call("shop__stream", {"pieces": ["mine "]}) == "pinned end"


def test_a_denial_gives_its_reason(route):
    assert "Not in public." in route.call("repeat", {"text": "secret plan"})


def test_a_policy_that_traps_denies(route):
    assert "broken" in route.call("shop__env", {})


def test_a_tools_id_does_not_get_around_its_rule(gateway):
    assert gateway.call("shop__echo", text="secret plan").status in (403, 404)


def test_descriptions_and_pins_show_in_the_catalog(gateway):
    tools = gateway.tools()
    assert tools["repeat"]["description"] == "Says it again."
    assert "pieces" not in json.dumps(tools["shop__stream"]["inputSchema"])
