"""Sandgate as the client of agents on the official Python and JavaScript SDKs, on each binding of A2A 1.0."""

import pytest

from harness import Task, eventually
from harness.a2a import message
from harness.a2a_sdk import BINDINGS, LANGUAGES, start_agent

NAMES = {"JSONRPC": "rpc", "HTTP+JSON": "rest", "GRPC": "grpc"}


@pytest.fixture(scope="module")
def agents(module_lab):
    return {language: start_agent(module_lab, language) for language in LANGUAGES}


@pytest.fixture(scope="module")
def gateway(module_lab, agents):
    lines = ['store = "memory"', 'plugins.probe = { source = "${PROBE}", allow.upstreams = ["*"] }']
    for language, agent in agents.items():
        lines.append(f'upstreams.{language}.a2a = "{agent.url}"')
        for binding, name in NAMES.items():
            chosen = f'a2a = "{agent.url}", binding = "{binding.lower()}"'
            lines += [
                f'upstreams.{language}_{name} = {{ {chosen}, headers.X-Team = "red" }}',
                f"upstreams.{language}_{name}_polled = {{ {chosen}, streaming = false }}",
                f'upstreams.{language}_{name}_only.a2a = "{agent.url}/only/{binding}.json"',
            ]
    return module_lab.serve("\n".join(lines))


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture(params=BINDINGS)
def binding(request):
    return request.param


@pytest.fixture
def upstream(language, binding):
    return f"{language}_{NAMES[binding]}"


def test_json_rpc_is_preferred_wherever_the_card_lists_it(gateway, language):
    assert gateway.call(f"{language}__talk", message="who").data["binding"] == "JSONRPC"


def test_the_chosen_binding_carries_the_operators_headers(gateway, upstream, binding):
    assert gateway.call(f"{upstream}__talk", message="who").data == {"binding": binding, "tenant": "", "team": "red"}


def test_a_cards_only_binding_is_used_with_its_tenant(gateway, upstream, binding):
    who = gateway.call(f"{upstream}_only__talk", message="who").data
    assert (who["binding"], who["tenant"]) == (binding, "acme")


def test_chunks_stream_through_or_are_polled_and_are_joined_once(gateway, upstream):
    events = gateway.a2a.stream("chunks", skill=f"{upstream}__talk")
    chunks = [event["artifactUpdate"] for event in events if "artifactUpdate" in event]
    pieces = [part["text"] for chunk in chunks for part in chunk["artifact"]["parts"]]
    assert [piece for piece in pieces if piece] == ["one ", "two ", "three"]
    assert chunks[-1]["lastChunk"]
    assert gateway.call(f"{upstream}_polled__talk", message="chunks").text == "one two three"


def test_files_and_data_arrive_whole(gateway, upstream):
    parts = gateway.call(f"{upstream}__talk", message="parts").parts
    assert parts == [
        {"raw": "AP/+", "filename": "ticket.bin", "mediaType": "application/x-ticket"},
        {"url": "https://files.invalid/map.png", "filename": "map.png", "mediaType": "image/png"},
        {"data": {"seats": 2, "price": 9.5, "stops": ["Oslo", None]}},
    ]
    assert type(parts[2]["data"]["seats"]) is int


def test_a_question_passes_to_our_caller_and_its_answer_to_the_same_task(gateway, upstream):
    question = gateway.a2a.send("ask", skill=f"{upstream}__talk")
    assert question.state == "input-required"
    assert "Which city?" in question.status_text
    assert gateway.a2a.send("Oslo", task=question["id"]).text == "Booked Oslo"


def test_a_failed_task_and_a_refusal_keep_their_kind(gateway, upstream):
    assert gateway.call(f"{upstream}__talk", message="fail").failed("failed", upstream, "The kitchen is closed.")
    assert gateway.call("probe__a2a", op="get-task", upstream=upstream, task_id="no such task").failed("not-found")
    ended = gateway.call("probe__a2a", op="send", upstream=upstream, text="hi").data["task_id"]
    assert gateway.call("probe__a2a", op="cancel-task", upstream=upstream, task_id=ended).failed("invalid")


def test_cancelling_reaches_the_agent(gateway, agents, language, upstream):
    agent = agents[language]
    cancelled = agent.log.count("cancelled")
    task = gateway.a2a.start(f"hang {upstream}", skill=f"{upstream}__talk")["id"]
    eventually(lambda: f"received hang {upstream}" in agent.log)
    # A whole round trip to the agent, by which time it has told the gateway the id of the first task.
    gateway.call(f"{upstream}__talk", message="hello")
    assert gateway.a2a.cancel(task).state == "canceled"
    eventually(lambda: agent.log.count("cancelled") > cancelled)


def test_a_stream_that_ends_early_is_subscribed_to_again(gateway, binding):
    assert gateway.call(f"python_{NAMES[binding]}__talk", message="drop").text == "one two"


def test_a_file_crosses_one_gateway_to_another_and_back(lab, binding):
    lab.write("far.toml", 'store = "memory"\nplugins.probe.source = "${PROBE}"\nagents.desk.chat = "probe__ask"')
    far = lab.serve(None, "--config", "far.toml")
    near = lab.serve(
        f'store = "memory"\nupstreams.far = {{ a2a = "{far.url}/a2a/desk", binding = "{binding.lower()}" }}'
    )
    question = near.a2a.send("Your scan?", skill="far__ai_chat")
    scan = {"raw": "AP/+" * 10_000, "filename": "scan.bin", "mediaType": "application/x-scan"}
    answer = message("", task=question["id"]) | {"parts": [scan]}
    assert Task(near.a2a.rpc("SendMessage", {"message": answer})["task"]).parts == [scan]
