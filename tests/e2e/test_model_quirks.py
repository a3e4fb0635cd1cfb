"""Models and servers that claim to be compatible, and the ways of finding them."""

import json
import re
import threading

import pytest

from harness import Raw, Response, say, use
from harness.providers import OpenAI


@pytest.fixture(scope="module")
def meeting(module_lab):
    """Answers only once two requests are open at the same time."""
    both = threading.Barrier(2, timeout=30)
    return module_lab.web(lambda _: Response(f"met {both.wait()}"))


@pytest.fixture(scope="module")
def gateway(module_lab, model, meeting):
    config = """
        plugins.probe = { source = "${PROBE}", allow.http = ["${MEETING}"] }
        upstreams.faulty = { command = "${PYTHON}", args = ["${PEERS}/mcp_faulty.py"] }
    """
    return module_lab.serve(model.config() + config, MEETING=meeting.url)


def raw_calls(calls, finish_reason):
    chunks = [OpenAI.chunk({"tool_calls": [call]}) for call in calls]
    return Raw.events([*chunks, OpenAI.chunk({}, finish_reason), "data: [DONE]\n\n"])


def echo(text, **fields):
    return {"type": "function", "function": {"name": "probe__echo", "arguments": json.dumps({"text": text})}} | fields


def test_parallel_calls_run_at_the_same_time(gateway, model, meeting):
    model.script(use("probe__http", url=meeting.url) + use("probe__http", url=meeting.url), say("Done."))
    gateway.a2a.send("Go")
    assert ["met" in result for result in model.seen[1].results] == [True, True]


@pytest.mark.parametrize(
    ("calls", "finish_reason"),
    [
        ([echo("a", id="x", index=0), echo("b", id="y", index=0)], "tool_calls"),
        ([echo("a", id="x"), echo("b", id="y")], "tool_calls"),
        ([echo("a", id="", index=0), echo("b", id="", index=1)], "tool_calls"),
        ([echo("a", id="x", index=0), echo("b", id="y", index=1)], "stop"),
    ],
    ids=["shared index", "no index", "empty ids", "finished with stop"],
)
def test_sloppy_calls_are_kept_apart_and_run(gateway, model, calls, finish_reason):
    model.script(raw_calls(calls, finish_reason), say("Done."))
    assert gateway.a2a.send("Go").text == "Done."
    assert model.seen[1].results == ["a", "b"]
    ids = {message["tool_call_id"] for message in model.seen[1].http.json["messages"] if message["role"] == "tool"}
    assert len(ids - {""}) == 2


def test_a_call_cut_off_by_the_token_limit_is_not_run(gateway, model):
    cut_off = {"index": 0, "id": "x", "function": {"name": "faulty__grow", "arguments": '{"text": "hal'}}
    model.script(raw_calls([cut_off], "length"), say("Sorry."))
    assert gateway.a2a.send("Go").text == "Sorry."
    assert "JSON" in model.seen[1].results[0] or "cut" in model.seen[1].results[0]
    calls = gateway.directory / "calls.log"
    assert not calls.exists() or "grow" not in calls.read_text()


def test_illegal_names_get_unique_aliases_that_map_back(gateway, model):
    def call_the_odd_ones(request):
        return sum((use(name) for name in request.tools if "odd" in name or "xxx" in name), say())

    model.script(call_the_odd_ones, say("Done."))
    gateway.a2a.send("Go")
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in model.seen[0].tools)
    assert sorted(model.seen[1].results) == ["ran odd name.v2", "ran odd name_v2", "ran " + "x" * 80]


def test_an_object_schema_always_has_properties(gateway, model):
    model.script(say("Hello."))
    gateway.a2a.send("Hello")
    assert model.seen[0].tools["faulty__data"]["parameters"]["properties"] == {}


def test_a_reference_in_a_schema_is_resolved(gateway, model):
    model.script(say("Hello."))
    gateway.a2a.send("Hello")
    assert model.seen[0].tools["faulty__two__parts"]["parameters"]["properties"]["size"]["enum"] == ["small", "large"]


def test_very_long_text_is_cut_on_a_character(gateway, model):
    model.script(use("faulty__large"), say("Long."))
    gateway.a2a.send("Go")
    (result,) = model.seen[1].results
    assert result.startswith("é" * 1000)
    assert len(result) < 2**20
    assert "read_result" in result[-400:]
    assert "\N{REPLACEMENT CHARACTER}" not in result


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "http://127.0.0.1:{}/"])
def test_ollama_is_found_by_its_variable_and_given_a_context_length(lab, form):
    model = lab.model(say("Hello."))
    lab.write("sandgate.toml", "")
    result = lab.cli("chat", "--model", "ollama:qwen2.5:3b", "-p", "Hi", OLLAMA_HOST=form.format(model.server_port))
    assert result.stdout.strip() == "Hello."
    sent = model.seen[0].http.json
    assert (sent["model"], sent["options"]["num_ctx"]) == ("qwen2.5:3b", 8192)


def test_openai_is_found_by_its_variables(lab):
    model = lab.model(say("Hello."))
    lab.write("sandgate.toml", 'agent.model = "openai:test"')
    assert lab.cli("chat", "-p", "Hi", OPENAI_BASE_URL=model.base_url(), OPENAI_API_KEY="k").stdout.strip() == "Hello."
    assert model.seen[0].http.headers["Authorization"] == "Bearer k"


def test_a_name_that_ends_like_a_reasoning_effort_goes_out_unchanged(lab):
    model = lab.model(say("Hello."))
    lab.write("sandgate.toml", model.config())
    assert lab.cli("chat", "--model", "scripted:qwen-max", "-p", "Hi").stdout.strip() == "Hello."
    assert model.seen[0].http.json["model"] == "qwen-max"
