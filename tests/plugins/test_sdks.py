"""One guest in each language calls every function of its SDK, and all give the same results."""

import base64
import json
import time
from types import SimpleNamespace

import pytest

from harness import SDKS, Lab, Response, eventually, say, use
from harness.guests import BUILD_TIMEOUT, build_sdk_guest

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

every_language = pytest.mark.parametrize("language", ["python", "typescript", "c"])
typed_languages = pytest.mark.parametrize("language", ["python", "typescript"])


@pytest.fixture(scope="module")
def peers(module_lab):
    web = module_lab.web(lambda request: Response({"got": request.json}, 201, {"X-Reply": "yes"}))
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


@typed_languages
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


@typed_languages
def test_arguments_are_checked_and_parsed(gateway):
    common = {"lines": [{"item": "tea", "count": 2, "size": "large"}], "spot": [1.5, "door"], "day": "2030-01-02"}
    arguments = common | {"to": {"city": "Oslo"}, "notes": {"gift": True}}
    assert gateway.call("sdk__order", **arguments).data == common | {"city": "Oslo", "speed": "slow", "coupon": None}
    assert gateway.call("sdk__order", **arguments, speed="warp").failed("invalid", "speed")
    assert gateway.call("sdk__order", **arguments, sped="fast").failed("invalid", "sped")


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
