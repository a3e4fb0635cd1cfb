"""OpenAI's Chat Completions."""

from collections.abc import Iterable, Iterator

from ..web import event
from . import openai_rules as rules
from .base import PLAIN, Call, Delivery, ModelRequest, Provider, Refusal, Traits, parts_of, plain, without
from .files import PDF, File
from .openai_rules import refusal
from .published import load

MAX_TOOLS = 128


def published() -> type:
    return load("openai.types.chat.completion_create_params").CompletionCreateParamsStreaming


def file_in(part: dict) -> File | None:
    if part["type"] == "image_url":
        return File.from_url(part["image_url"]["url"])
    return File.from_url(part["file"].get("file_data", "")) if part["type"] == "file" else None


class OpenAI(Provider):
    api, base_path, chat_path = "openai", "/v1", "/v1/chat/completions"

    def check_types(self, request: ModelRequest) -> None:
        # An unknown parameter is refused, and an unknown key in a message is ignored.
        rules.check_against(request.body, published(), closed=False)
        rules.check_against(request.body | {"messages": []}, published())

    def read(self, request: ModelRequest) -> None:
        tools, messages = request.body.get("tools") or [], request.body["messages"]
        request.tools = {tool["function"]["name"]: tool["function"] for tool in tools}
        request.blocks += tools
        for message in messages:
            if (text := plain(message.get("content"))) or message["role"] == "tool":
                request.turns.append((message["role"].replace("developer", "system"), text))
            request.turns += [("call", call["function"]["name"]) for call in message.get("tool_calls") or []]
            parts = parts_of(message.get("content"))
            request.files += filter(None, map(file_in, parts))
            request.thoughts += filter(None, [self.thought_in(message)])
            unmarked = [without(part, "prompt_cache_breakpoint", "cache_control") for part in parts]
            request.blocks.append(message | {"content": unmarked})

    def thought_in(self, message: dict) -> str | None:
        return message.get("reasoning_content")

    def check(self, request: ModelRequest, traits: Traits) -> None:
        self.check_parameters(request.body, traits)
        self.check_tools(request, traits)
        self.check_calls(request.body["messages"])
        for index, message in enumerate(request.body["messages"]):
            if message.get("content") is None and not message.get("tool_calls"):
                words = "Invalid value for 'content': expected a string, got null."
                raise refusal("blank", words, f"messages.[{index}].content")
            for part in parts_of(message.get("content")):
                if file := file_in(part):
                    self.check_file(file, part["type"], index, traits)

    def check_parameters(self, body: dict, traits: Traits) -> None:
        if body.get("tools") and rules.is_gpt_5_6_or_later(body["model"]) and body.get("reasoning_effort") != "none":
            message = (
                f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions. "
                "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
            )
            raise refusal("api", message, "reasoning_effort")
        if traits.reasoning and "max_tokens" in body:
            raise rules.unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
        if traits.reasoning and body.get("temperature") not in (None, 1):
            message = (
                f"Unsupported value: 'temperature' does not support {body['temperature']} with this model. "
                "Only the default (1) value is supported."
            )
            raise refusal("parameter", message, "temperature", "unsupported_value")
        if not traits.reasoning and "reasoning_effort" in body:
            raise rules.unsupported("reasoning_effort")

    def check_tools(self, request: ModelRequest, traits: Traits) -> None:
        if request.body.get("tools") == []:
            raise empty_array("tools")
        if len(request.tools) > MAX_TOOLS:
            message = f"Invalid 'tools': array too long. Expected an array with maximum length {MAX_TOOLS}, but got an"
            message += f" array with length {len(request.tools)} instead."
            raise refusal("count", message, "tools", "array_above_max_length")
        rules.check_tools(request, traits, "tools[{}].function")

    def check_calls(self, messages: list[dict]) -> None:
        waiting: list[str] = []
        for index, message in enumerate([*messages, {"role": "end"}]):
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    words = "Invalid parameter: messages with role 'tool' must be a response to a preceeding message"
                    raise refusal("pairing", f"{words} with 'tool_calls'.", f"messages.[{index}].role")
                waiting.remove(message["tool_call_id"])
                continue
            if waiting:
                words = (
                    "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                    f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(waiting)}"
                )
                raise refusal("pairing", words, "messages")
            if message.get("tool_calls") == []:
                raise empty_array(f"messages[{index}].tool_calls")
            for place, call in enumerate(message.get("tool_calls") or []):
                rules.check_length(call["id"], f"messages[{index}].tool_calls[{place}].id", 40)
                rules.check_name(call["function"]["name"], f"messages[{index}].tool_calls[{place}].function.name")
                waiting.append(call["id"])

    def check_file(self, file: File, kind: str, index: int, traits: Traits) -> None:
        if not traits.vision:
            message = f"Invalid content type. {kind} is only supported by certain models."
            raise refusal("file", message, f"messages.[{index}].content.[0].type")
        if kind == "image_url" and not file.is_image:
            message = "You uploaded an unsupported image. Please make sure your image has of one the following formats:"
            raise refusal("file", f"{message} ['png', 'jpeg', 'gif', 'webp'].", None, "invalid_image_format")
        if kind == "file" and (file.media_type, file.true_type) != (PDF, PDF):
            message = "The file you uploaded is badly formatted or corrupted. Please fix the file and try again."
            raise refusal("file", message, None, "invalid_file")

    def too_long(self, tokens: int, window: int) -> Refusal:
        message = (
            f"This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} "
            "tokens. Please reduce the length of the messages."
        )
        return refusal("window", message, "messages", "context_length_exceeded")

    @staticmethod
    def chunk(delta: dict, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event({"id": "chat-1", "object": "chat.completion.chunk", "model": "test", "choices": [choice]})

    def thinking(self, delivery: Delivery, calls: list[Call]) -> list[dict]:
        """The deltas that carry a thought. OpenAI itself shows none in this API."""
        return []

    def write(self, pieces: Iterable[str], calls: list[Call], delivery: Delivery = PLAIN) -> Iterator[str]:
        yield self.chunk({"role": "assistant", "content": ""})
        if delivery.thought:
            yield from map(self.chunk, self.thinking(delivery, calls))
        yield from (self.chunk({"content": piece}) for piece in pieces)
        for index, call in enumerate(calls):
            function = {"name": call.name, "arguments": ""}
            yield self.chunk(
                {"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}
            )
            for half in call.halves():
                yield self.chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        yield self.chunk({}, "tool_calls" if calls and delivery.ending == "stop" else delivery.ending)
        if usage := delivery.usage:
            counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
            counts["total_tokens"] = usage.input + usage.output
            yield event({"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": usage.cached}}})
        yield "data: [DONE]\n\n"


def empty_array(param: str) -> Refusal:
    message = f"Invalid '{param}': empty array. Expected an array with minimum length 1, but got an empty array"
    return refusal("blank", f"{message} instead.", param, "empty_array")
