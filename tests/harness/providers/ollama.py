"""Ollama's `/api/chat`. It ignores keys that it does not know, and does not pair calls with results."""

import json
from collections.abc import Iterable, Iterator

from .base import PLAIN, Call, Delivery, ModelRequest, Provider, Refusal, Traits, Usage, compact, without
from .files import File
from .published import load

DEFAULT_NUM_CTX = 4096


def from_the_runner(rule: str, message: str, kind: str = "invalid_request_error", **more: int) -> Refusal:
    """The error of the llama.cpp server behind it comes as JSON inside a string."""
    return Refusal(rule, {"error": compact({"error": {"code": 400, "message": message, "type": kind} | more})})


class Ollama(Provider):
    api, base_path, chat_path, media_type = "ollama", "", "/api/chat", "application/x-ndjson"

    def check_types(self, request: ModelRequest) -> None:
        published = load("ollama._types")
        try:
            # The request's own type takes any mapping as a message or as options, and an image may be a path there.
            published.ChatRequest.model_validate(without(request.body, "messages"))
            published.Options.model_validate(request.body.get("options") or {}, strict=True)
            for message in request.body.get("messages") or []:
                published.Message.model_validate(without(message, "images"))
        except load("pydantic").ValidationError as invalid:
            field = ".".join(map(str, invalid.errors()[0]["loc"]))
            raise Refusal("types", {"error": f"json: cannot unmarshal into Go struct field .{field}"}) from None

    def read(self, request: ModelRequest) -> None:
        request.tools = {tool["function"]["name"]: tool["function"] for tool in request.body.get("tools") or []}
        self.show(request, request.body["messages"])

    def show(self, request: ModelRequest, messages: list[dict]) -> None:
        request.blocks = [*request.tools.values(), *messages]
        request.files = [File("", image) for message in messages for image in message.get("images") or []]
        request.thoughts = [message["thinking"] for message in messages if message.get("thinking")]
        request.turns = []
        for message in messages:
            if message.get("content") or message["role"] == "tool":
                request.turns.append((message["role"], message.get("content") or ""))
            request.turns += [("call", call["function"]["name"]) for call in message.get("tool_calls") or []]

    def check(self, request: ModelRequest, traits: Traits) -> None:
        if request.body.get("think") and not traits.reasoning:
            raise Refusal("parameter", {"error": f'"{request.body["model"]}" does not support thinking'})
        for file in request.files:
            if not file.content:
                raise Refusal("file", {"error": "illegal base64 data at input byte 0"})
            if not traits.vision:
                raise from_the_runner(
                    "file", "Multimodal data provided, but model does not support multimodal requests."
                )
            if not file.is_image:
                raise from_the_runner("file", "Failed to load image or audio file")

    def fit(self, request: ModelRequest, traits: Traits) -> None:
        """Unless told not to, it drops the oldest messages, all but the system's and the last."""
        asked = (request.body.get("options") or {}).get("num_ctx", DEFAULT_NUM_CTX)
        window, messages = min(asked, traits.window or asked), list(request.body["messages"])
        while (tokens := request.tokens) > window:
            if request.body.get("truncate") is False:
                raise self.too_long(tokens, window)
            request.dropped += 1
            oldest = next((index for index, it in enumerate(messages[:-1]) if it["role"] != "system"), None)
            if oldest is None:
                return
            del messages[oldest]
            self.show(request, messages)

    def too_long(self, tokens: int, window: int) -> Refusal:
        message = f"request ({tokens} tokens) exceeds the available context size ({window} tokens), try increasing it"
        return from_the_runner("window", message, "exceed_context_size_error", n_prompt_tokens=tokens, n_ctx=window)

    def write(self, pieces: Iterable[str], calls: list[Call], delivery: Delivery = PLAIN) -> Iterator[str]:
        def line(message: dict, **rest: object) -> str:
            message = {"role": "assistant", "content": ""} | message
            return json.dumps({"model": "test", "message": message, "done": False} | rest, ensure_ascii=False) + "\n"

        if delivery.thought:
            yield from (line({"thinking": half}) for half in (delivery.thought[:4], delivery.thought[4:]))
        yield from (line({"content": piece}) for piece in pieces)
        for call in calls:
            yield line({"tool_calls": [{"function": {"name": call.name, "arguments": call.arguments}}]})
        usage = delivery.usage or Usage()
        if delivery.ending == "error":
            yield json.dumps({"error": "error parsing tool call: unexpected end of JSON input"}) + "\n"
        else:
            yield line(
                {}, done=True, done_reason=delivery.ending, prompt_eval_count=usage.input, eval_count=usage.output
            )
