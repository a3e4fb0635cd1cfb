"""What each provider refuses in a request, what it wants back, and how it counts tokens."""

import json
import re

import pytest

from harness import A2A, Raw, Response, say, use
from harness.providers import PROVIDERS, OpenAI
from harness.web import event

SCHEMAS = {
    "either": {
        "type": "object",
        "anyOf": [
            {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
            {"properties": {"name": {"type": "string"}}, "required": ["name"]},
        ],
    },
    "loose": {"type": "object", "properties": {"any": True, "rows": {"type": "array", "items": {"type": "array"}}}},
    "from_php": {"type": "object", "properties": []},
    "odata": {"type": "object", "properties": {"filter[id]": {"type": "string"}}, "required": ["filter[id]"]},
}


def mcp_server(request):
    """Has a tool for each schema, which returns its arguments."""
    if request.method != "POST" or "id" not in request.json:
        return Response(status=202 if request.method == "POST" else 405)
    arguments = (request.json.get("params") or {}).get("arguments")
    info = {"name": "odd", "version": "1"}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info},
        "tools/list": {"tools": [{"name": name, "inputSchema": schema} for name, schema in SCHEMAS.items()]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(arguments)}]},
    }[request.json["method"]]
    return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": result})


@pytest.fixture(scope="module")
def agents(module_lab, model):
    config = """
        store = "memory"
        agent.model = "ollama:test"
        upstreams.odd.mcp = "${ODD}"
        plugins.probe = { source = "${PROBE}", allow.llm = true }
    """
    for api in PROVIDERS:
        config += f'providers.{api} = {{ api = "{api}", base_url = "{model.base_url(api)}" }}\n'
        config += f'agents.{api}.model = "{api}:test"\n'
    gateway = module_lab.serve(config, ODD=module_lab.web(mcp_server).url)
    return {api: A2A(gateway.http, f"/a2a/{api}") for api in PROVIDERS}


def schema(request, tool):
    return request.schema(f"odd__{tool}")


@pytest.mark.parametrize("api", PROVIDERS)
def test_schemas_have_none_of_the_forms_that_providers_refuse(agents, model, api):
    model.script(say("Hello."))
    agents[api].send("Hello")
    either, loose, from_php = (schema(model.seen[0], tool) for tool in ("either", "loose", "from_php"))
    assert "anyOf" not in either
    assert (sorted(either["properties"]), either.get("required", [])) == (["id", "name"], [])
    assert loose["properties"] == {"any": {}, "rows": {"type": "array", "items": {"type": "array", "items": {}}}}
    assert from_php["properties"] == {}


def test_arguments_are_still_checked_against_the_real_schema(agents, model):
    model.script(use("odd__either"), say("Sorry."))
    agents["openai"].send("Go")
    assert model.seen[1].results[0].startswith("Error (invalid)")


def test_an_illegal_property_name_gets_an_alias_that_maps_back(agents, model):
    model.script(lambda request: use("odd__odata", **{schema(request, "odata")["required"][0]: "7"}), say("Done."))
    agents["anthropic"].send("Go")
    (alias,) = schema(model.seen[0], "odata")["properties"]
    assert re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", alias)
    assert model.seen[1].results == ['{"filter[id]": "7"}']
    assert model.seen[1].http.json["messages"][1]["content"][0]["input"] == {alias: "7"}


def test_gemini_is_not_asked_for_thoughts_which_some_models_refuse(agents, model):
    model.script(say("Hello."))
    agents["google"].send("Hello")
    assert b"includeThoughts" not in model.seen[0].http.body


def test_reasoning_goes_back_with_the_call_that_it_led_to(agents, model):
    call = {"index": 0, "id": "x", "function": {"name": "probe__count", "arguments": "{}"}}
    deltas = [{"reasoning_content": "I should "}, {"reasoning_content": "count."}, {"tool_calls": [call]}]
    model.script(Raw.events([*map(OpenAI.chunk, deltas), OpenAI.chunk({}, "tool_calls"), "data: [DONE]\n\n"]), say("1"))
    assert agents["openai"].send("Count").text == "1"
    assert model.seen[1].http.json["messages"][1]["reasoning_content"] == "I should count."


def test_a_blocked_prompt_is_a_refusal(agents, model):
    model.script(Raw.events([event({"promptFeedback": {"blockReason": "SAFETY"}})]))
    assert agents["google"].send("Hello").failed("denied", "refused")


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "MALFORMED_FUNCTION_CALL"])
def test_an_empty_answer_says_why(agents, model, reason):
    model.script(then=lambda _: Raw.events([event({"candidates": [{"finishReason": reason}]})]))
    task = agents["google"].send("Hello")
    assert task.state == "failed"
    assert reason in task.status_text


@pytest.mark.parametrize("api", ["anthropic", "ollama", "openai-responses"])
def test_a_task_counts_the_tokens_of_all_its_turns(agents, model, api):
    model.script(use("probe__count"), say("One."), say("Two."))
    first = agents[api].send("Count")
    assert agents[api].get(first["id"])["metadata"]["usage"] == {"input": 20, "output": 10}
    assert agents[api].send("More", context=first["contextId"])["metadata"]["usage"] == {"input": 10, "output": 5}


def test_openais_count_comes_after_its_answer(agents, model):
    usage = event({"choices": [], "usage": {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15}})
    model.script(Raw.events([OpenAI.chunk({"content": "Hello."}, "stop"), usage, "data: [DONE]\n\n"]))
    assert agents["openai"].send("Hello")["metadata"]["usage"] == {"input": 12, "output": 3}
    assert model.seen[0].http.json["stream_options"] == {"include_usage": True}


def test_geminis_thoughts_count_as_output(agents, model):
    usage = {"promptTokenCount": 12, "candidatesTokenCount": 3, "thoughtsTokenCount": 30, "totalTokenCount": 45}
    candidate = {"content": {"parts": [{"text": "Hello."}]}, "finishReason": "STOP"}
    model.script(Raw.events([event({"candidates": [candidate], "usageMetadata": usage})]))
    assert agents["google"].send("Hello")["metadata"]["usage"] == {"input": 12, "output": 33}


def test_a_skills_turns_count_once_even_if_it_parks_between_them(agents, model):
    model.script(say("One."), say("Two."))
    turn = {"op": "complete", "text": "Hello"}
    task = agents["ollama"].send({"steps": [turn, {"op": "ask", "text": "Go on?"}, turn]}, skill="probe__script")
    assert agents["ollama"].send("Yes", task=task["id"])["metadata"]["usage"] == {"input": 20, "output": 10}


def test_a_task_with_no_model_turn_has_no_count(agents):
    assert "usage" not in agents["ollama"].send("hi", skill="probe__echo").get("metadata", {})
