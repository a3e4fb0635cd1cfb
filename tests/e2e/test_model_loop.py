"""The LLM loop, on the wire format of each provider."""

import pytest

from harness import Raw, refuse, say, use
from harness.providers import PROVIDERS, Google


@pytest.fixture(scope="module", params=PROVIDERS)
def api(request):
    return request.param


@pytest.fixture(scope="module")
def gateway(module_lab, model, api):
    config = """
        store = "memory"
        agent.instructions = "You serve {CLIENT_AGENT_ID}."
        agent.tools = ["probe__echo", "probe__trap", "probe__count", "everything__get-tiny-image"]
        agent.max_steps = 3
        agent.history_window = 3
        plugins.probe.source = "${PROBE}"
        upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
    """
    return module_lab.serve(model.config(api) + config)


def test_the_model_gets_its_key_instructions_and_tools(gateway, model, api):
    model.script(say("Hello, ", "Ann."))
    assert gateway.a2a.send("Hello", metadata={"agent_id": "ann"}).text == "Hello, Ann."
    (request,) = model.seen
    assert request.turns == [("system", "You serve ann."), ("user", "Hello")]
    assert "probe__echo" in request.tools
    assert "probe__spin" not in request.tools
    header = {"anthropic": "x-api-key", "google": "x-goog-api-key"}.get(api, "Authorization")
    assert model.KEY in request.http.headers[header]


def test_parallel_calls_come_back_in_order_and_the_last_text_is_the_answer(gateway, model):
    calls = use("probe__echo", text="first") + use("probe__trap") + use("probe__echo", text="third")
    model.script(say("Let me see.") + calls, say("All ", "done."))
    events = list(gateway.a2a.stream("Go"))

    first, trapped, third = model.seen[1].results
    assert "first" in first
    assert "probe" in trapped
    assert "third" in third
    assert model.seen[1].texts("assistant") == ["Let me see."]
    assert gateway.a2a.get(events[0]["task"]["id"]).text == "All done."

    steps = [event.get("statusUpdate", {}).get("metadata", {}).get("progress") for event in events]
    called = {step["id"]: step["tool"] for step in steps if step and step["step"] == "tool-call"}
    failed = [step["id"] for step in steps if step and step["step"] == "tool-result" and step.get("error")]
    assert list(called.values()) == ["probe__echo", "probe__trap", "probe__echo"]
    assert [called[call] for call in failed] == ["probe__trap"]


def test_the_history_window_keeps_a_call_with_its_result(gateway, model):
    model.script(use("probe__echo", text="pong"), say("One."), say("Two."), say("Three."), say("Four."))
    context = gateway.a2a.send("oldest")["contextId"]
    for text in ("second", "third", "newest"):
        gateway.a2a.send(text, context=context)
    for request in model.seen:
        assert len(request.texts("call")) == len(request.results)
        assert request.turns[1][0] == "user"
    assert model.seen[-1].texts("user") == ["third", "newest"]


def test_a_model_that_never_stops_calling_meets_max_steps(gateway, model):
    model.script(*[use("probe__count")] * 10)
    assert gateway.a2a.send("Go").failed("over-limit", "max_steps")
    assert len(model.seen) == 3


def test_a_refusal_is_one_sentence_without_the_key(gateway, model):
    model.script(refuse(401, f"The key {model.KEY} was revoked"))
    task = gateway.a2a.send("Hello")
    assert task.state == "failed"
    assert all(word in task.status_text for word in ("scripted", "was revoked")), task.status_text
    assert "\n" not in task.status_text
    assert model.KEY not in task.status_text


def test_an_empty_answer_is_an_error(gateway, model):
    model.script(*[say()] * 3)
    assert gateway.a2a.send("Hello").failed("failed", "scripted")


def test_a_stream_that_breaks_off_is_an_error(gateway, model, api):
    provider = PROVIDERS[api]
    chunks = list(provider.write(["The answer ", "is"], []))
    last = next(index for index, chunk in enumerate(chunks) if "The answer" in chunk)
    model.script(Raw(iter(chunks[: last + 1]), headers={"Content-Type": provider.media_type}))
    assert gateway.a2a.send("Hello").state == "failed"


def test_a_chunk_may_end_inside_a_character(gateway, model, api):
    provider = PROVIDERS[api]
    wire = "".join(provider.write(["Grüße 👋"], [])).encode()
    model.script(Raw((bytes([byte]) for byte in wire), headers={"Content-Type": provider.media_type}))
    assert gateway.a2a.send("Hello").text == "Grüße 👋"


def test_an_image_in_a_result_is_sent_as_an_image(gateway, model):
    model.script(use("everything__get-tiny-image"), say("A logo."))
    assert gateway.a2a.send("Look").text == "A logo."
    assert b"iVBOR" in model.seen[1].http.body
    assert "iVBOR" not in str(model.seen[1].turns)


def test_gemini_gets_its_thought_signature_back(lab):
    model = lab.model(use("probe__count"), say("One."), say("Yes."))
    gateway = lab.serve(model.config("google") + 'plugins.probe.source = "${PROBE}"')
    gateway.a2a.send("Sure?", context=gateway.a2a.send("Count")["contextId"])
    for request in model.seen[1:]:
        (call,) = [part for turn in request.http.json["contents"] for part in turn["parts"] if "functionCall" in part]
        assert call["thoughtSignature"] == Google.SIGNATURE
    assert len(model.seen) == 3
