"""The scripted providers take what the providers' own clients send, and refuse what the real services refuse."""

import httpx
import pytest

from e2e.workshop import takes
from harness import say, use
from harness.process import PATIENCE
from harness.providers import PROVIDERS, SERVICES, Google
from harness.providers.files import encoded, png

SCHEMA = takes(text="string")
MARK = {"cache_control": {"type": "ephemeral"}}


def chat(name, schema, image, answered):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}
    messages = [{"role": "user", "content": [picture]}, {"role": "assistant", "tool_calls": [call]}]
    messages += [{"role": "tool", "tool_call_id": "c1", "content": "Done."}] * answered
    tool = {"type": "function", "function": {"name": name, "parameters": schema}}
    return {"model": "test", "stream": True, "messages": messages, "tools": [tool]}


def responses(name, schema, image, answered):
    picture = {"type": "input_image", "detail": "auto", "image_url": f"data:image/png;base64,{image}"}
    call = {"type": "function_call", "call_id": "c1", "name": name, "arguments": "{}"}
    items = [{"role": "user", "content": [picture]}, call]
    items += [{"type": "function_call_output", "call_id": "c1", "output": "Done."}] * answered
    tool = {"type": "function", "name": name, "parameters": schema, "strict": False}
    return {"model": "test", "stream": True, "store": False, "input": items, "tools": [tool]}


def anthropic(name, schema, image, answered):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": image}}
    call = {"type": "tool_use", "id": "c1", "name": name, "input": {}}
    messages = [{"role": "user", "content": [picture]}, {"role": "assistant", "content": [call]}]
    messages += [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1"}]}] * answered
    tool = {"name": name, "input_schema": schema}
    return {"model": "test", "stream": True, "max_tokens": 99, "messages": messages, "tools": [tool]}


def google(name, schema, image, answered):
    picture = {"inlineData": {"mimeType": "image/png", "data": image}}
    call = {"functionCall": {"name": name, "args": {}}, "thoughtSignature": Google.SIGNATURE}
    contents = [{"role": "user", "parts": [picture]}, {"role": "model", "parts": [call]}]
    contents += [{"role": "user", "parts": [{"functionResponse": {"name": name, "response": {}}}]}] * answered
    return {"contents": contents, "tools": [{"functionDeclarations": [{"name": name, "parametersJsonSchema": schema}]}]}


def ollama(name, schema, image, answered):
    messages = [{"role": "user", "content": "Look", "images": [image]}, {"role": "user", "content": "Well?"}]
    tool = {"type": "function", "function": {"name": name, "parameters": schema}}
    return {"model": "test", "truncate": False, "messages": messages, "tools": [tool]}


BODIES = {"openai": chat, "openai-responses": responses, "anthropic": anthropic, "google": google, "ollama": ollama}


def body(api, name="echo", schema=SCHEMA, image=png(), answered=1):  # noqa: B008 (bytes do not change)
    return BODIES[SERVICES[api].api](name, schema, encoded(image), answered)


def changed(sent, path, value):
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    place = sent
    for step in steps:
        place = place[step]
    place[last] = value
    return sent


def verdict(model, api, sent, **traits):
    """The rule that refuses the request, if one does."""
    model.script(say("Fine."), **traits)
    path = "/v1beta/models/test:streamGenerateContent" if api == "google" else SERVICES[api].chat_path
    headers = {"anthropic-version": "2023-06-01"}
    response = httpx.post(model.url + path, json=sent, headers=headers, trust_env=False, timeout=PATIENCE)
    assert (len(model.seen), len(model.refused)) == ((1, 0) if response.is_success else (0, 1))
    return model.refused[0].rule if model.refused else None


@pytest.mark.parametrize("api", SERVICES)
def test_what_every_provider_refuses(model, api):
    assert verdict(model, api, body(api)) is None
    assert verdict(model, api, body(api), window=500) == "window"
    assert verdict(model, api, body(api), vision=False) == "file"
    assert verdict(model, api, body(api, image=png()[:-16])) == "file"
    assert verdict(model, api, body(api, schema=SCHEMA | {"required": True})) in ("schema", "types")


@pytest.mark.parametrize("api", [api for api in SERVICES if api != "ollama"])
def test_what_every_hosted_provider_refuses(model, api):
    assert verdict(model, api, body(api, answered=0)) == "pairing"
    assert verdict(model, api, body(api, answered=2)) == "pairing"
    assert verdict(model, api, body(api, name="odd name")) == "name"
    assert verdict(model, api, body(api), unknown_keyword="properties") == "schema"


THOUGHT = {"type": "reasoning", "id": "rs_r1", "summary": []}
LOOKAHEAD = {"pattern": "^(?!x)"}


@pytest.mark.parametrize(
    ("api", "path", "value", "rule"),
    [
        ("openai", "colour", "red", "types"),
        ("openai", "messages.1.tool_calls.0.function.arguments", {}, "types"),
        ("openai", "messages.1.tool_calls.0.id", "c" * 41, "name"),
        ("openai", "messages.0.content", None, "types"),
        ("openai", "model", "gpt-5.6-luna", "api"),
        ("openai", "tools.0.function.parameters", takes(text=LOOKAHEAD), "schema"),
        ("openai", "tools.0.function.parameters", takes(rows="array"), "schema"),
        ("openai-responses", "input.1.colour", "red", "types"),
        ("openai-responses", "input.0", THOUGHT, "reasoning"),
        ("openai-responses", "input.0", THOUGHT | {"encrypted_content": "forged"}, "reasoning"),
        ("openai-responses", "input.0", THOUGHT | {"encrypted_content": encoded(b"sealed:Hm.")}, None),
        ("openai-responses", "input", [THOUGHT | {"encrypted_content": encoded(b"sealed:Hm.")}], "reasoning"),
        ("openai-responses", "input.1.id", "fc_c1_r1", "reasoning"),
        ("openai-responses", "input.0.content.0.prompt_cache_breakpoint", {"mode": "explicit"}, "cache"),
        ("openai-responses", "tools.0.parameters", takes(text=LOOKAHEAD), "schema"),
        ("anthropic", "messages.1.content.0.colour", "red", "types"),
        ("anthropic", "messages.0.content", " ", "blank"),
        ("anthropic", "messages.0.content.0.source.media_type", "image/jpeg", "file"),
        ("anthropic", "system", [{"type": "text", "text": "Hi"} | MARK] * 4, None),
        ("anthropic", "system", [{"type": "text", "text": "Hi"} | MARK] * 5, "cache"),
        ("anthropic", "tools.0.input_schema", takes(**{"a[b]": "string"}), "schema"),
        ("google", "contents.0.parts.0.colour", "red", "types"),
        ("google", "contents.0.parts.0", {"text": ""}, "blank"),
        ("google", "contents.1.parts.0", {"functionCall": {"name": "echo"}}, "reasoning"),
        ("google", "contents.1.parts.0.thoughtSignature", "Zm9yZ2Vk", "reasoning"),
        ("google", "contents.1.parts.0.thoughtSignature", "skip_thought_signature_validator", None),
        ("ollama", "options", {"num_ctx": "many"}, "types"),
        ("ollama", "options", {"num_ctx": 500}, "window"),
        ("ollama", "think", True, "parameter"),
    ],
)
def test_what_one_provider_refuses(model, api, path, value, rule):
    assert verdict(model, api, changed(body(api), path, value)) == rule


@pytest.mark.parametrize(
    ("api", "more", "rule"),
    [
        ("openai", {"max_completion_tokens": 99}, None),
        ("openai", {"max_tokens": 99}, "parameter"),
        *[(api, {"temperature": 0.2}, "parameter") for api in ("openai", "openai-responses", "anthropic")],
        ("deepseek", {}, "reasoning"),
        ("openrouter", {}, "reasoning"),
    ],
)
def test_what_a_reasoning_model_refuses(model, api, more, rule):
    assert verdict(model, api, body(api) | more, reasoning=True) == rule


def test_ollama_drops_old_messages_unless_it_is_told_not_to(model):
    assert verdict(model, "ollama", body("ollama") | {"truncate": True}, window=500) is None
    assert (model.seen[0].dropped, model.seen[0].turns) == (1, [("user", "Well?")])


@pytest.mark.parametrize(
    ("query", "header", "status"),
    [("?api-version=1", "api-key", 200), ("?api-version=1", "Authorization", 401), ("", "api-key", 404)],
)
def test_azure_wants_its_version_and_its_key_header(model, query, header, status):
    model.script(say("Fine."))
    url = f"{model.url}/openai/deployments/prod-chat/chat/completions{query}"
    assert httpx.post(url, json=body("openai"), headers={header: "k"}, trust_env=False).status_code == status


@pytest.mark.parametrize(
    ("path", "value", "rule"),
    [
        ("messages.0.content", [{"type": "text", "text": "Hello"} | MARK], None),
        ("messages.0.content", "Goodbye", "reasoning"),
        ("messages.1.content.0.thinking", "Another thought.", "reasoning"),
        ("system", "Be rude.", "reasoning"),
        ("tools", [], "reasoning"),
    ],
)
def test_claudes_thinking_is_bound_to_all_before_it_but_the_cache_marks(model, path, value, rule):
    from anthropic import Anthropic

    sent = {
        "model": "test",
        "max_tokens": 99,
        "system": "Be kind.",
        "tools": [{"name": "echo", "input_schema": SCHEMA}],
    }
    sent["messages"] = [{"role": "user", "content": "Hello"}]
    model.script(say("Hello."), reasoning=True)
    with Anthropic(base_url=model.url, api_key="k") as client, client.messages.stream(**sent) as stream:
        thought, answer = stream.get_final_message().content
    said = [thought.model_dump(include={"type", "thinking", "signature"}), {"type": "text", "text": answer.text}]
    sent["messages"] += [{"role": "assistant", "content": said}, {"role": "user", "content": "And?"}]
    assert verdict(model, "anthropic", changed(sent | {"stream": True}, path, value), reasoning=True) == rule


def by_official_client(api, url):
    """The text and the called tool that a provider's own client makes of a streamed turn."""
    hello = [{"role": "user", "content": "Hello"}]
    if api == "anthropic":
        from anthropic import Anthropic

        with Anthropic(base_url=url, api_key="k").messages.stream(model="test", max_tokens=99, messages=hello) as it:
            _, said, call = it.get_final_message().content
        return said.text, call.name
    if api == "google":
        from google.genai import Client

        with Client(api_key="k", http_options={"base_url": url}) as client:
            said, call = client.models.generate_content_stream(model="test", contents="Hello")
        return said.text, call.function_calls[0].name
    if api == "ollama":
        from ollama import Client

        *_, said, call, _ = Client(url).chat("test", hello, stream=True)
        return said.message.content, call.message.tool_calls[0].function.name

    from openai import OpenAI

    client = OpenAI(base_url=f"{url}/v1", api_key="k")
    if api == "openai":
        with client.chat.completions.stream(model="test", messages=hello) as stream:
            said = stream.get_final_completion().choices[0].message
        return said.content, said.tool_calls[0].function.name
    with client.responses.stream(model="test", input=hello) as stream:
        response = stream.get_final_response()
    return response.output_text, response.output[-1].name


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_providers_own_client_is_served(model, api, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    model.script(say("Let me see.") + use("echo", text="hi"), reasoning=True)
    assert by_official_client(api, model.url) == ("Let me see.", "echo")
