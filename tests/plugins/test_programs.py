"""`builtin:code` runs a model's programs: over real servers, within its caller's reach, and across a crash."""

import json
import re
from decimal import Decimal

import anyio
import pytest

from durability.ledger import Ledger
from durability.scripts import approve, at_rest, crash, is_held, steps_of, wait_until_recorded
from harness import PEERS, SDKS, Response, eventually, free_port, say, use
from harness.a2a_sdk import LANGUAGES, SdkClient, start_client
from peers.mcp_bank import Desk, collected, pending
from peers.mcp_wire import SESSION, STATELESS
from protocols.mcp_clients import connect, wire

RUN = "code__run"
CODE = 'plugins.code = { source = "builtin:code", allow.tools = ["*"] }\n'
CONFIG = """
    upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
    upstreams.travel.a2a = "${TRAVEL}"
    upstreams.shop = { openapi = "${SHOP}/openapi.json", base_url = "${SHOP}" }
    plugins.calc.source = "builtin:calc"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    plugins.relay = { source = "relay.js", allow.tools = ["notes__*"] }
    plugins.narrow = { source = "builtin:code", allow.tools = ["calc__*"] }
    plugins.short.source = "builtin:code"
    plugins.short.allow.tools = ["*"]
    plugins.short.limits = { cpu = "1s", memory = "16MiB", calls = 3 }
    policies = [{ source = "builtin:rules", config.deny = ["everything__get-env"] }]
    callers.ann.key = "ann"
    callers.bob = { key = "bob", tools = ["code__*", "short__*", "calc__*", "relay__*"] }
"""
HOLDS = """
    approvals.wait = "300ms"
    callers.ann.key = "ann"
    callers.root = { key = "root", admin = true }
    policies = [{ source = "builtin:rules", config.rules = [{ arguments.key = "*-held", action = "confirm" }] }]
"""
RELAY = 'import { tools } from "sandgate";\nexport const list = () => tools.call("notes__list", {});'

ORDER = '{"id": 9007199254740993, "total": 0.1234567890123456789012}'
ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}, "total": {"type": "number"}}, "required": ["id"]}
FOUND = {"200": {"description": "It.", "content": {"application/json": {"schema": SCHEMA}}}}
GET_ORDER = {"operationId": "get_order", "summary": "Finds an order.", "parameters": [ID], "responses": FOUND}
SHOP = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": {"/orders/{id}": {"get": GET_ORDER}}}

JOIN = """
const [weather, sum, reply] = await Promise.all([
  tools["everything__get-structured-content"]({ location: "Chicago" }),
  tools.calc__evaluate({ expression: "6 * 7" }),
  tools.travel__talk({ message: "hi" }),
]);
return { weather: Object.keys(weather).sort(), sum, reply };
"""
JOINED = {"weather": ["conditions", "humidity", "temperature"], "sum": "42", "reply": "echo: hi"}

# What it draws goes to the ledger before the hold, and into the result after it.
HELD = """
const drawn = [Date.now(), Math.random(), crypto.randomUUID()].join("_"), order = [];
await tools.ledger__write({ key: `KEY-drew-${drawn}` });
const write = async (name) => order.push(await tools.ledger__write({ key: `KEY-${name}` }));
await Promise.all(["first", "held", "last"].map(write));
return { drawn, order };
"""


@pytest.fixture(scope="module")
def shop(module_lab):
    def answer(request):
        if request.path == "/openapi.json":
            return Response(SHOP)
        return Response(ORDER, 404 if request.path == "/orders/0" else 200, {"Content-Type": "application/json"})

    return module_lab.web(answer)


@pytest.fixture(scope="module")
def ann(module_lab, shop):
    module_lab.write("relay.js", RELAY)
    return module_lab.serve(CODE + CONFIG, SHOP=shop.url, TRAVEL=SDKS["1.0"].agent(module_lab).url).with_key("ann")


@pytest.fixture(scope="module")
def bob(ann):
    return ann.with_key("bob")


@pytest.fixture(scope="module")
def ledger():
    with Ledger() as ledger:
        yield ledger


def books(ledger):
    return f'upstreams.ledger = {{ openapi = "{ledger.url}/openapi.json", base_url = "{ledger.url}" }}\n'


def run(gateway, code, plugin="code"):
    return gateway.call(f"{plugin}__run", code=code)


def by_python(_lab, gateway, era, code):
    async def call():
        async with connect(gateway, era) as client:
            return wire(await client.call_tool(RUN, {"code": code}))

    return anyio.run(call)


def by_javascript(lab, gateway, era, code):
    plan = {"url": f"{gateway.url}/mcp", "key": "ann", "revision": era}
    result = lab.run(
        ["node", PEERS / "mcp_once.mjs"], stdin=json.dumps(plan | {"call": {"name": RUN, "arguments": {"code": code}}})
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def a2a_client(lab, gateway, language):
    return SdkClient(start_client(lab, language), gateway.url, "JSONRPC", {"Authorization": "Bearer ann"})


def check_held(ledger, key, result):
    """Each effect happened once, with what the program drew the first time."""
    names = ["first", "held", "last"]
    assert result["order"] == [f"did {key}-{name}" for name in names]
    assert ledger.counts(f"{key}-") == {f"{key}-{name}": 1 for name in [*names, f"drew-{result['drawn']}"]}


@pytest.mark.parametrize(("client", "era"), [(by_python, STATELESS), (by_javascript, SESSION)])
def test_an_mcp_client_joins_three_servers_in_one_program(lab, ann, client, era):
    assert client(lab, ann, era, JOIN)["structuredContent"] == JOINED


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_a2a_client_joins_three_servers_in_one_program(lab, ann, language):
    assert a2a_client(lab, ann, language).send({"code": JOIN}, skill=RUN).data == JOINED


def test_over_a2a_a_program_is_held_in_a_promise_all_killed_and_approved(lab, ledger):
    address = f"127.0.0.1:{free_port()}"
    gateway = lab.serve(CODE + books(ledger) + HOLDS, listen=address)
    client = a2a_client(lab, gateway, "javascript")
    task = client.start({"code": HELD.replace("KEY", "a2a")}, skill=RUN)
    assert is_held(at_rest(gateway.with_key("ann"), task))
    for name in ("first", "last"):
        recorded(gateway, task["id"], f"did a2a-{name}")
    assert ledger.count("a2a-held") == 0

    gateway.process.kill()
    approve(lab.serve(listen=address).with_key("root"), task)
    check_held(ledger, "a2a", client.settled(task["id"]).data)


@pytest.mark.parametrize(("client", "era"), [(by_python, SESSION), (by_javascript, STATELESS)])
def test_over_mcp_a_program_is_held_in_a_promise_all_killed_and_approved(lab, ledger, client, era):
    gateway, key = lab.serve(CODE + books(ledger) + HOLDS), client.__name__
    code = HELD.replace("KEY", key)
    task = pending(client(lab, gateway.with_key("ann"), era, code))
    for name in ("first", "last"):
        recorded(gateway, task, f"did {key}-{name}")
    assert ledger.count(f"{key}-held") == 0

    gateway = crash(lab, gateway)
    assert Desk(gateway.with_key("root")).settle(task).state == "completed"
    check_held(ledger, key, json.loads(collected(client(lab, gateway.with_key("ann"), era, code))))


def test_a_call_behind_a_timer_is_held_after_the_return_and_made_once(lab, ledger):
    gateway = lab.serve(CODE + books(ledger) + HOLDS)
    code = """for (const [key, millis] of [["timer-first", 10], ["timer-held", 50]]) {
          setTimeout(() => tools.ledger__write({ key }), millis);
        }
        return "sent";"""
    task = gateway.with_key("ann").a2a.start({"code": code}, skill=RUN)
    assert is_held(at_rest(gateway.with_key("ann"), task))

    gateway = crash(lab, gateway)
    approve(gateway.with_key("root"), task)
    assert gateway.with_key("ann").a2a.settled(task["id"]).text == "sent"
    assert ledger.counts("timer-") == {"timer-first": 1, "timer-held": 1}


def recorded(gateway, task, output):
    root = gateway.with_key("root")
    eventually(lambda: output in json.dumps(root.get(f"/api/v1/tasks/{task}/steps")))


def test_calls_run_at_once_and_a_crash_repeats_only_the_read(lab, ledger):
    code = """
        const order = [], note = (promise) => promise.then((text) => order.push(text), ({ kind }) => order.push(kind));
        await Promise.all([
          note(tools.ledger__read({ key: "cut-read" })),
          note(tools.ledger__write({ key: "cut-write" })),
          note(tools.ledger__write({ key: "cut-done" })),
        ]);
        return order;
    """
    ledger.hold("cut-read", "cut-write")
    gateway = lab.serve(CODE + books(ledger))
    task = gateway.a2a.start({"code": code}, skill=RUN)
    ledger.wait_for("cut-read", "cut-write")
    wait_until_recorded(gateway, task, "did cut-done")

    gateway = crash(lab, gateway)
    assert at_rest(gateway, task).data == ["did cut-read", "outcome-unknown", "did cut-done"]
    assert ledger.counts("cut-") == {"cut-read": 2, "cut-write": 1, "cut-done": 1}


def test_the_timeline_has_the_program_and_its_calls_and_a_refusal_can_be_caught(lab, ledger):
    gateway = lab.serve(CODE + books(ledger) + HOLDS.replace("callers.", "# "))
    code = """await tools.ledger__write({ key: "shown" });
        return tools.ledger__write({ key: "shown-held" }).catch((error) => error.kind + Math.random())"""
    task = at_rest(gateway, gateway.a2a.start({"code": code}, skill=RUN))
    assert Desk(gateway.as_operator()).settle(task["id"], "reject").text.startswith("denied0.")

    calls = [step for step in steps_of(gateway, task) if step["kind"] == "call"]
    assert [step["name"] for step in calls] == [RUN, "ledger__write", "ledger__write"]
    assert all(step["path"].startswith(calls[0]["path"]) for step in calls)
    shown = lab.cli("tasks", "show", task["id"], "--server", gateway.url).stdout
    assert "await tools.ledger__write" in shown
    assert "did shown" in shown
    assert lab.cli("tasks", "replay", task["id"]).stdout.startswith("The replay matches")
    assert ledger.counts("shown") == {"shown": 1}


def test_it_gives_what_it_returns_and_then_what_it_logs(ann):
    reply = run(ann, "console.log('saw', { a: [1] }); return new Map([['a', new Set([1])]])")
    assert (reply.data, reply.text) == ({"a": [1]}, "Logs:\nsaw { a: [ 1 ] }")
    assert run(ann, "return { m: new Map([[1, 'a'], ['1', 'b']]) }").data == {"m": [[1, "a"], ["1", "b"]]}
    assert run(ann, "globalThis.kept = 1; return 'text' // the end").parts == [{"text": "text"}]
    assert run(ann, "return typeof kept").text == "undefined"
    assert "nothing" in run(ann, "").text


def test_no_large_number_is_rounded(ann, shop):
    code = """
        const order = await tools.shop__get_order({ id: 25000000000000000001n });
        await tools.shop__get_order({ id: order.id });
        console.log(`${order.id}`);
        return order;
    """
    body = ann.http.post(f"/api/v1/tools/{RUN}", json={"code": code}).json(parse_float=Decimal)
    assert body["parts"] == [{"data": json.loads(ORDER, parse_float=Decimal)}, {"text": "Logs:\n9007199254740993"}]
    assert [each.path for each in shop.requests[-2:]] == ["/orders/25000000000000000001", "/orders/9007199254740993"]


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("const a = 1;\nconst b = ;", "invalid", ["Line 2: SyntaxError"]),
        ("\n\nconst a: number = 1", "invalid", ["Line 3", "no types"]),
        ("console.log('so far');\nnull.length", "failed", ["Line 2: TypeError", "so far"]),
        ("function inner() {\n  throw new Error('cold');\n}\ninner()", "failed", ["Line 2: Error: cold"]),
        ("\nawait tools.shop__get_order({ id: 0 })", "not-found", ["Line 2: shop__get_order failed (not-found)"]),
        ("\n\nawait tools.shop__get_order({ id: 'x' })", "invalid", ["Line 3: shop__get_order", "id"]),
        ("\ntools.shop__get_order({ id: 0 }); return 1", "not-found", ["Line 2: shop__get_order"]),
        ("await tools.shop__get_ordre({ id: 1 })", "not-found", ["Line 1", "shop__get_ordre"]),
        ("await tools['everything__get-env']()", "denied", ["Line 1: everything__get-env failed (denied)"]),
    ],
)
def test_an_error_names_its_line(ann, code, kind, words):
    reply = run(ann, code)
    assert reply.failed(kind, *words), reply.body


@pytest.mark.parametrize(
    ("code", "kind", "limit"),
    [
        ("for (;;) try { for (;;); } catch {}", "timeout", "limits.cpu"),
        ("for (;;) await null", "timeout", "limits.cpu"),
        ("const all = []; for (;;) all.push(new Uint8Array(1 << 20))", "over-limit", "limits.memory"),
        ("for (;;) await tools.calc__evaluate({ expression: '1' })", "failed", "limits.calls"),
        ("const deeper = () => 1 + deeper(); deeper()", "failed", "stack"),
        ("await new Promise(() => {})", "failed", "nothing is left to settle"),
    ],
)
def test_one_that_runs_away_is_stopped_and_named(ann, code, kind, limit):
    reply = run(ann, code, "short")
    assert reply.failed(kind, limit), reply.body
    assert run(ann, "return 1", "short").data == 1


@pytest.mark.parametrize(
    "code",
    [
        "await tools.notes__save(NOTE)",
        "(await import('sandgate')).tools.call('notes__save', NOTE)",
        "throw (await import('sandgate')).tools.callAll([{ name: 'notes__save', arguments: NOTE }])[0]",
        "await (await import('sandgate:code')).callTool('notes__save', NOTE)",
        "await tools.short__run({ code: `await tools.notes__save(NOTE)` })",
    ],
)
def test_a_program_reaches_no_further_than_its_caller(bob, code):
    reply = run(bob, code.replace("NOTE", "{ title: 'past', text: 'x' }"))
    assert reply.failed("denied", "notes__save"), reply.body
    assert "past" not in json.dumps(bob.call("relay__list").parts)


def test_nor_further_than_its_grant(ann, shop):
    assert run(ann, "return tools.calc__evaluate({ expression: '1' })", "narrow").text == "1"
    assert run(ann, "await tools.notes__list()", "narrow").failed("denied", "notes__list", "allow.tools")
    assert run(ann, f"await fetch('{shop.url}/orders/1')").failed("denied", "allow.http")
    assert run(ann, "(await import('sandgate')).mcp.listTools('everything')").failed("denied")


def test_another_plugin_keeps_its_own_grant_when_a_program_calls_it(bob):
    assert run(bob, "await tools.relay__list(); return 'listed'").text == "listed"


def test_search_declares_arguments_and_results(ann):
    found = re.sub(r"\s+", " ", ann.call("code__search", query="find an order").text)
    assert re.search(r"Finds an order\..*shop__get_order\(.*id: number.*Promise<\{id\?: number; total\?: number", found)


def test_search_and_listing_show_only_what_may_be_called(ann, bob):
    assert "notes__save" in ann.call("code__search", query="notes save").text
    assert "notes__" not in bob.call("code__search", query="notes save").text
    assert "notes__" not in ann.call("narrow__search", query="notes save").text
    listed = run(bob, "return (await import('sandgate')).tools.listTools().map(({ name }) => name)").data
    assert "calc__evaluate" in listed
    assert set(listed) <= set(bob.tools())


def test_clients_and_the_model_can_be_given_just_the_two_tools(lab, ledger):
    model = lab.model(
        use("code__search", query="ledger write"),
        use(RUN, code="return tools.ledger__write({ key: 'by-model' })"),
        lambda request: say(request.results[-1]),
    )
    only = 'agent.tools = ["code__*"]\nagent.publish = ["code__*"]\n'
    gateway = lab.serve(model.config() + only + CODE + books(ledger))

    async def listed():
        async with connect(gateway, SESSION) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    assert anyio.run(listed) == {"code__search", RUN, "chat"}
    assert run(gateway, "return tools.ledger__write({ key: 'unpublished' })").text == "did unpublished"
    assert gateway.a2a.send("Write it down.").text == "did by-model"
    assert set(model.seen[0].tools) == {"code__search", RUN}
    assert "ledger__write(" in model.seen[1].results[0]


def test_it_cannot_be_granted_upstreams(lab, ledger):
    lab.write(
        "sandgate.toml", books(ledger) + 'plugins.code = { source = "builtin:code", allow.upstreams = ["ledger"] }'
    )
    result = lab.cli("check")
    assert result.returncode != 0
    assert "allow.upstreams" in result.stdout + result.stderr
