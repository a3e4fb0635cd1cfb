"""One guest in each language calls every function of its SDK, and all give the same results."""

import base64
import json
import time
from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness import ROOT, SDKS, Lab, Reply, Response, eventually, say, use
from harness.guests import BUILD_TIMEOUT, build_plugin, build_sdk_guest

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)

CONFIG = """
upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
upstreams.travel.a2a = "${TRAVEL}"
plugins.calc.source = "builtin:calc"
plugins.notes = { source = "builtin:notes", allow.kv = true }

[plugins.sdk]
source = "${GUEST}"
config = { team = "support" }
allow.tools = ["calc__*", "everything__echo"]
allow.upstreams = ["everything", "travel"]
allow.llm = true
allow.kv = true
allow.http = ["${WEB}"]

[plugins.bare]
source = "${GUEST}"
"""

NUMBERS = '{"ids": [9007199254740993, -25000000000000000001], "rate": 0.1234567890123456789012, "plain": 0.1}'

every_language = pytest.mark.parametrize("language", ["python", "typescript", "c", "go"])
typed_languages = pytest.mark.parametrize("language", ["python", "typescript", "go"])
# Go has neither tuples nor doc comments that a program can read; test_go.py has its schemas.
annotated_languages = pytest.mark.parametrize("language", ["python", "typescript"])


def call_exactly(gateway, tool, arguments):
    """`arguments` is JSON text, and the reply's decimals are not floats, so that the test itself rounds nothing."""
    response = gateway.http.post(
        f"/api/v1/tools/{tool}", content=arguments, headers={"Content-Type": "application/json"}
    )
    return Reply(response.status_code, response.json(parse_float=Decimal))


def respond(request):
    return Response(NUMBERS) if request.path == "/numbers" else Response({"got": request.json}, 201, {"X-Reply": "yes"})


@pytest.fixture(scope="module")
def peers(module_lab):
    web = module_lab.web(respond)
    return SimpleNamespace(web=web, model=module_lab.model(), travel=SDKS["1.0"].agent(module_lab))


@pytest.fixture(scope="module")
def gateways():
    return {}


@pytest.fixture
def gateway(language, gateways, module_lab, peers):
    if language not in gateways:
        guest = build_sdk_guest(language)
        (module_lab.directory / language).mkdir(exist_ok=True)
        lab = module_lab.enter_context(Lab(module_lab.directory / language))
        config = peers.model.config() + CONFIG
        gateways[language] = lab.serve(config, GUEST=guest, WEB=peers.web.url, TRAVEL=peers.travel.url)
    return gateways[language]


@every_language
def test_a_tool_has_its_description_and_hints(gateway):
    echo = gateway.tools()["sdk__echo"]
    assert echo["description"] == "Gives the text back."
    assert echo["annotations"] == {"readOnlyHint": True, "idempotentHint": True}
    assert gateway.tools()["sdk__refuse"]["annotations"]["readOnlyHint"] is False


@every_language
def test_any_text_crosses_the_boundary(gateway):
    text = 'naïve "quotes" \\ \t\n\x01 日本 🙂'
    assert gateway.call("sdk__echo", text=text).parts == [{"text": text}]


@every_language
def test_tools(gateway):
    assert gateway.call("sdk__use_tools").data == {"listed": 2, "one": "42", "all": ["5", "denied"]}


@every_language
def test_mcp(gateway):
    result = gateway.call("sdk__use_mcp").data
    assert "Oslo" in json.dumps(result.pop("messages"))
    assert result == {"tool": "echo", "called": "Echo: hi", "parts": 1, "prompt": "simple-prompt"}


@every_language
def test_a2a(gateway):
    assert gateway.call("sdk__use_a2a").data == {
        "name": "Travel agent",
        "texts": ["Which city?", "Booked Oslo"],
        "states": ["input-required", "completed", "canceled"],
    }


@every_language
def test_llm(gateway, peers):
    def repeat_result(request):
        return say(request.results[-1])

    calls = [use("calc__evaluate", expression=expression) for expression in ("6 * 7", "6 + 7")]
    peers.model.script(calls[0], repeat_result, calls[1], repeat_result)

    assert gateway.call("sdk__use_llm").data == ["42", "13"]
    first, second = peers.model.seen[:2]
    assert first.system == "Be exact."
    assert "calc__evaluate" in first.tools
    assert 50 in (first.http.json.get("max_tokens"), first.http.json.get("max_completion_tokens"))
    assert second.turns == [("user", "Multiply."), ("call", "calc__evaluate"), ("tool", "42")]


@every_language
def test_task(gateway):
    task = gateway.a2a.send("{}", skill="sdk__use_task")
    text, file, data = task.parts
    assert text == {"text": "text"}
    assert (base64.b64decode(file["raw"]), file["mediaType"], file["filename"]) == (b"abc", "text/plain", "a.txt")
    assert data["data"] == {"caller": "anonymous", "task": task["id"]}
    assert gateway.call("sdk__use_task").data["task"] is None
    assert "halfway" in json.dumps(list(gateway.a2a.stream("{}", skill="sdk__use_task")))


@every_language
def test_questions_with_and_without_a_schema(gateway):
    task = gateway.a2a.send("{}", skill="sdk__use_ask")
    assert task.status_text == "[sdk] Which name?"
    assert gateway.a2a.send("Ada", task=task["id"]).status_text == "[sdk] How many?"
    assert gateway.a2a.send("2", task=task["id"]).text == "Ada 3"


@every_language
def test_runtime(gateway):
    result = gateway.call("sdk__use_runtime").data
    assert result == {"config": {"team": "support"}, "seconds": pytest.approx(time.time(), abs=600), "bytes": 5}
    assert eventually(lambda: "logged by the guest" in gateway.log and "printed by the guest" in gateway.log)


@every_language
def test_kv(gateway):
    assert gateway.call("sdk__use_kv").data == {"a": 11, "b": None, "keys": ["a", "c"]}


@every_language
def test_http(gateway, peers):
    result = gateway.call("sdk__use_http", url=f"{peers.web.url}/path").data
    assert result == {"status": 201, "header": "yes", "body": {"got": {"n": 1}}}
    request = peers.web.requests[-1]
    assert (request.method, request.path, request.headers["X-Sent"]) == ("POST", "/path?q=a%26b", "1")


@every_language
def test_a_failure_keeps_its_kind_and_sentence(gateway):
    assert gateway.call("sdk__refuse").failed("not-found", "There is no such order.")
    assert gateway.call("bare__use_kv").failed("denied", "allow.kv")


@typed_languages
def test_an_uncaught_exception_fails_the_call_and_logs_its_stack(gateway):
    assert gateway.call("sdk__crash").failed("failed", "the oven is cold")
    assert eventually(lambda: "explode" in gateway.log)


@typed_languages
def test_the_clock_and_the_random_seed_are_not_those_of_the_build(gateway):
    first, second = (gateway.call("bare__use_wasi").data for _ in range(2))
    assert first["random"] != second["random"]
    assert first["seconds"] == pytest.approx(time.time(), abs=600)


@annotated_languages
def test_types_and_doc_comments_make_the_schema(gateway):
    order = gateway.tools()["sdk__order"]
    assert order["description"] == "Places an order."
    assert order["annotations"] == {"readOnlyHint": False, "idempotentHint": True}
    assert order["inputSchema"]["required"] == ["lines", "to", "spot", "notes", "day"]
    properties = order["inputSchema"]["properties"]
    assert properties["lines"]["description"] == "What the order is for."
    line = properties["lines"]["items"]
    assert line["required"] == ["item", "count"]
    assert line["properties"]["item"] == {"type": "string", "description": "What to buy."}
    assert line["properties"]["count"] == {"type": "integer", "minimum": 1}
    assert {"type": "string", "enum": ["small", "large"]} in line["properties"]["size"]["anyOf"]
    assert properties["to"]["required"] == ["city"]
    assert properties["spot"]["prefixItems"] == [{"type": "number"}, {"type": "string"}]
    assert properties["notes"]["additionalProperties"] == {"type": "boolean"}
    assert sorted(properties["speed"].pop("enum")) == ["fast", "slow"]
    assert properties["speed"] == {"type": "string", "description": "How soon it comes.", "default": "slow"}
    assert sorted(properties["coupon"]["type"]) == ["null", "string"]


@annotated_languages
def test_arguments_are_checked_and_parsed(gateway):
    common = {"lines": [{"item": "tea", "count": 2, "size": "large"}], "spot": [1.5, "door"], "day": "2030-01-02"}
    arguments = common | {"to": {"city": "Oslo"}, "notes": {"gift": True}}
    assert gateway.call("sdk__order", **arguments).data == common | {"city": "Oslo", "speed": "slow", "coupon": None}
    assert gateway.call("sdk__order", **arguments, speed="warp").failed("invalid", "speed")
    assert gateway.call("sdk__order", **arguments, sped="fast").failed("invalid", "sped")


@typed_languages
def test_ordinary_numbers_are_taken_and_a_large_integer_is_returned_exactly(gateway):
    arguments = '{"id": 9007199254740990, "rates": [0.1, 0.10000000000000001, 0.30000000000000004, 1e300]}'
    result = call_exactly(gateway, "sdk__use_numbers", arguments).data
    assert [float(rate) for rate in result.pop("rates")] == [0.1, 0.1, 0.1 + 0.2, 1e300]
    assert result == {"id": 9007199254740990, "next": "9007199254740991", "large": 25000000000000000001}


@typed_languages
def test_numbers_that_only_pass_through_keep_their_digits(gateway, peers):
    result = call_exactly(gateway, "sdk__relay_numbers", json.dumps({"url": f"{peers.web.url}/numbers"})).data
    assert result == json.loads(NUMBERS, parse_float=Decimal) | {"seen": True}


@pytest.mark.parametrize("language", ["typescript"])
def test_an_argument_that_a_number_would_round_is_refused_by_name(gateway):
    for number in ("9007199254740993", "25000000000000000001", "9007199254740993.0"):
        assert call_exactly(gateway, "sdk__use_numbers", f'{{"id": {number}, "rates": []}}').failed("invalid", "`id`")
    arguments = '{"id": 1, "rates": [0.1234567890123456789012]}'
    assert call_exactly(gateway, "sdk__use_numbers", arguments).failed("invalid", "`rates`")
    assert gateway.call("sdk__echo", text="25000000000000000001").text == "25000000000000000001"


def test_a_javascript_policy_that_copies_a_result_keeps_its_numbers(lab, peers):
    config = """
        plugins.sdk = { source = "${GUEST}", allow = { kv = true, http = ["${WEB}"] } }
        policies = [{ source = "${POLICY}" }]
    """
    policy = build_plugin(ROOT / "guest-examples" / "javascript" / "redact")
    gateway = lab.serve(config, GUEST=build_sdk_guest("typescript"), POLICY=policy, WEB=peers.web.url)
    result = call_exactly(gateway, "sdk__relay_numbers", json.dumps({"url": f"{peers.web.url}/numbers"})).data
    assert result == json.loads(NUMBERS, parse_float=Decimal) | {"seen": True}
    # The policy reads this argument with its own `JSON.stringify`, and lets it reach the skill.
    assert gateway.call("sdk__use_numbers", id=25000000000000000001, rates=[]).failed("invalid", "`id`")


@pytest.mark.parametrize("language", ["python"])
def test_an_int_is_exact_however_it_is_written(gateway):
    for number in ("25000000000000000001", "25000000000000000001.0", "2.5000000000000000001e19", "1e30"):
        result = call_exactly(gateway, "sdk__use_numbers", f'{{"id": {number}, "rates": [{number}]}}').data
        assert (result["next"], result["rates"]) == (str(int(Decimal(number)) + 1), [Decimal(number)])
    arguments = '{"id": 1.0000000000000000001, "rates": []}'
    assert call_exactly(gateway, "sdk__use_numbers", arguments).failed("invalid", "id")


@pytest.mark.parametrize("language", ["c"])
def test_an_integer_is_read_exactly_or_not_at_all(gateway):
    for number in ("9007199254740993", "9223372036854775807", "-9223372036854775808", "2.0", "1e18", "120e-1"):
        assert call_exactly(gateway, "sdk__read_integer", f'{{"id": {number}}}').text == str(int(Decimal(number)))
    for other in ("9223372036854775808", "25000000000000000001", "1e19", "2.5", '"2"'):
        assert call_exactly(gateway, "sdk__read_integer", f'{{"id": {other}}}').failed("invalid", "`id`")


@pytest.mark.parametrize("language", ["python"])
def test_a_value_that_the_schema_admits_and_the_type_does_not_is_invalid(gateway):
    arguments = {"lines": [], "to": {"city": "Oslo"}, "spot": [1, ""], "notes": {}, "day": "someday"}
    assert gateway.call("sdk__order", **arguments).failed("invalid", "someday")


@pytest.mark.parametrize("language", ["python"])
def test_a_traceback_is_not_taken_for_a_refused_file(gateway):
    assert gateway.call("bare__crash").body["detail"].endswith("the oven is cold")


@pytest.mark.parametrize("language", ["python"])
def test_the_habits_of_other_http_clients_get_directions(gateway, peers):
    assert gateway.call("sdk__use_urllib", url=peers.web.url).failed("denied", "no sockets", "sandgate.http")
    assert gateway.call("sdk__misuse_http", url=peers.web.url).failed("failed", "`params`", "query")


@pytest.mark.parametrize("language", ["c"])
def test_the_json_reader_takes_spaces_nesting_and_escapes(gateway):
    text = r' {"x": {"list": 0}, "l\u0069st" : [ {"a": ["]\"", {}]} , "\u00e9\ud83d\ude42\ud83d\/\n", -2.5e1 , true ] }'
    assert gateway.call("sdk__read_json", json=text).data == ["é🙂\ufffd/\n", -25, 1, 0]
