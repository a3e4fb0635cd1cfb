"""OpenAI's Responses API. It stores nothing, so all that it wants back has to be in the request."""

import itertools
from collections.abc import Iterable, Iterator

from ..web import event
from . import openai_rules as rules
from .base import PLAIN, Call, Delivery, ModelRequest, Provider, Refusal, Traits, Usage, parts_of, plain, without
from .files import PDF, File, encoded
from .openai_rules import refusal
from .published import load

MARK = "prompt_cache_breakpoint"
SEAL = "sealed:"
MIN_OUTPUT_TOKENS = 16


def items_of(body: dict) -> list[dict]:
    given = body.get("input", [])
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message" if "role" in item else "item_reference"} | item for item in items]


def parts_in(item: dict) -> list[dict]:
    return parts_of(item.get("output", item.get("content")), "input_text")


def file_in(part: dict) -> File | None:
    key = {"input_image": "image_url", "input_file": "file_data"}.get(part["type"])
    return File.from_url(part.get(key) or "") if key else None


def unsealed(item: dict) -> str | None:
    text = File("", item.get("encrypted_content") or "").content.decode(errors="replace")
    return text.removeprefix(SEAL) if text.startswith(SEAL) else None


class Responses(Provider):
    api, base_path, chat_path = "openai-responses", "/v1", "/v1/responses"

    def check_types(self, request: ModelRequest) -> None:
        published = load("openai.types.responses.response_create_params").ResponseCreateParamsStreaming
        rules.check_against(request.body, published)

    def read(self, request: ModelRequest) -> None:
        tools, instructions = request.body.get("tools") or [], request.body.get("instructions")
        request.tools = {tool["name"]: tool for tool in tools}
        request.blocks += [*tools, instructions]
        request.turns += [("system", instructions)] if instructions else []
        for item in items_of(request.body):
            parts = parts_in(item)
            if item["type"] == "message" and plain(parts):
                request.turns.append((item["role"].replace("developer", "system"), plain(parts)))
            elif item["type"] == "function_call":
                request.turns.append(("call", item["name"]))
            elif item["type"] == "function_call_output":
                request.turns.append(("tool", plain(parts)))
            elif item["type"] == "reasoning":
                request.thoughts.append(unsealed(item) or "")
            request.files += filter(None, map(file_in, parts))
            request.blocks.append([without(item, "content", "output"), *(without(part, MARK) for part in parts)])

    def check(self, request: ModelRequest, traits: Traits) -> None:
        items = items_of(request.body)
        self.check_parameters(request.body, traits)
        rules.check_tools(request, traits, "tools[{}]")
        self.check_calls(items)
        self.check_reasoning(items)
        for index, item in enumerate(items):
            for place, part in enumerate(parts_in(item)):
                self.check_part(part, f"input[{index}].content[{place}]", request.body["model"], traits)
            written = item.get("role") == "assistant" and isinstance(item["content"], list)
            if written and any(part["type"] == "input_text" for part in item["content"]):
                message = "Invalid value: 'input_text'. Supported values are: 'output_text' and 'refusal'."
                raise refusal("types", message, f"input[{index}].content[0]", "invalid_value")

    def check_parameters(self, body: dict, traits: Traits) -> None:
        if traits.reasoning and body.get("temperature") not in (None, 1):
            raise rules.unsupported("temperature")
        if not traits.reasoning and (body.get("reasoning") or {}).get("effort"):
            raise rules.unsupported("reasoning.effort")
        if "prompt_cache_options" in body and not rules.is_gpt_5_6_or_later(body["model"]):
            raise refusal("cache", "prompt_cache_options is not supported on this model", "prompt_cache_options")
        if (most := body.get("max_output_tokens")) is not None and most < MIN_OUTPUT_TOKENS:
            message = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got"
            raise refusal("parameter", f"{message} {most} instead.", "max_output_tokens", "integer_below_min_value")

    def check_calls(self, items: list[dict]) -> None:
        waiting = []
        for index, item in enumerate(items):
            if item["type"] == "function_call":
                rules.check_length(item["call_id"], f"input[{index}].call_id", 64)
                rules.check_name(item["name"], f"input[{index}].name")
                waiting.append(item["call_id"])
            elif item["type"] == "function_call_output":
                if item.get("call_id") not in waiting:
                    message = f"No tool call found for function call output with call_id {item.get('call_id')}."
                    raise refusal("pairing", message, "input")
                waiting.remove(item["call_id"])
        if waiting:
            raise refusal("pairing", f"No tool output found for function call {waiting[0]}.", "input")

    def check_reasoning(self, items: list[dict]) -> None:
        """An item's id ends in its turn's number, and has an `r` before that if the turn began with reasoning."""
        ids = {item.get("id") for item in items}
        for item, following in itertools.pairwise([*items, {"type": "end"}]):
            name, kind = item.get("id") or "", item["type"]
            if kind == "item_reference" or (kind == "reasoning" and not item.get("encrypted_content")):
                message = (
                    f"Item with id '{name}' not found. Items are not persisted when `store` is set to false. "
                    "Try again with `store` set to true, or remove this item from your input."
                )
                raise refusal("reasoning", message, "input", status=404)
            if kind == "reasoning" and unsealed(item) is None:
                message = f"The encrypted content for item {name} could not be verified."
                raise refusal("reasoning", message, None, "invalid_encrypted_content")
            if kind == "reasoning" and following["type"] != "function_call" and following.get("role") != "assistant":
                message = f"Item '{name}' of type 'reasoning' was provided without its required following item."
                raise refusal("reasoning", message, "input")
            turn = name.rpartition("_")[2]
            if turn.startswith("r") and f"rs_{turn}" not in ids:
                message = f"Item '{name}' of type '{kind}' was provided without its required 'reasoning' item:"
                raise refusal("reasoning", f"{message} 'rs_{turn}'.", "input")

    def check_part(self, part: dict, place: str, model: str, traits: Traits) -> None:
        if MARK in part and not rules.is_gpt_5_6_or_later(model):
            raise refusal("cache", f"{MARK} is not supported on this model", MARK, "invalid_parameter")
        if not (file := file_in(part)):
            return
        if not traits.vision:
            raise refusal("file", f"Invalid content type. {part['type']} is only supported by certain models.", place)
        if part["type"] == "input_image" and not file.is_image:
            message = (
                "The image data you provided does not represent a valid image. Please check your input and try again "
                "with one of the supported image formats: ['image/jpeg', 'image/png', 'image/gif', 'image/webp']."
            )
            raise refusal("file", message, "input", "invalid_value")
        if part["type"] == "input_file" and not part.get("filename"):
            raise refusal("types", f"Missing required parameter: '{place}'.", place, "missing_required_parameter")
        if part["type"] == "input_file" and file.true_type != PDF:
            message = "The file you uploaded is badly formatted or corrupted. Please fix the file and try again."
            raise refusal("file", message, None, "invalid_file")

    def too_long(self, tokens: int, window: int) -> Refusal:
        message = "Your input exceeds the context window of this model. Please adjust your input and try again."
        return refusal("window", message, "input", "context_length_exceeded")

    def write(self, pieces: Iterable[str], calls: list[Call], delivery: Delivery = PLAIN) -> Iterator[str]:
        stream = Stream(f"{'r' if delivery.thought else ''}{delivery.number}")
        yield stream.event("created", response=stream.response("in_progress"))
        if delivery.thought:
            yield from stream.reasoning(delivery)
        if pieces:
            yield from stream.message(pieces)
        for call in calls:
            yield from stream.call(call)
        yield stream.end(delivery)


class Stream:
    """The events of one response."""

    def __init__(self, turn: str):
        self.turn = turn
        self.output: list[dict] = []
        self.sequence = itertools.count()

    def event(self, kind: str, **fields: object) -> str:
        return event({"type": f"response.{kind}", "sequence_number": next(self.sequence)} | fields, f"response.{kind}")

    def response(self, status: str) -> dict:
        known = {"id": f"resp_{self.turn}", "object": "response", "created_at": 1, "model": "test", "status": status}
        return known | {"output": self.output, "error": None, "incomplete_details": None}

    def added(self, item: dict) -> str:
        return self.event("output_item.added", output_index=len(self.output), item=item)

    def done(self, item: dict) -> str:
        self.output.append(item)
        return self.event("output_item.done", output_index=len(self.output) - 1, item=item)

    def reasoning(self, delivery: Delivery) -> Iterator[str]:
        item = {"type": "reasoning", "id": f"rs_{self.turn}", "summary": []}
        yield self.added(item)
        if "reasoning.encrypted_content" in (delivery.request.body.get("include") or []):
            item["encrypted_content"] = encoded((SEAL + delivery.thought).encode())
        yield self.done(item)

    def message(self, pieces: Iterable[str]) -> Iterator[str]:
        item = {"type": "message", "id": f"msg_{self.turn}", "role": "assistant", "status": "in_progress"}
        place = {"item_id": item["id"], "output_index": len(self.output), "content_index": 0}
        part = {"type": "output_text", "text": "", "annotations": [], "logprobs": []}
        yield self.added(item | {"content": []})
        yield self.event("content_part.added", part=part, **place)
        for piece in pieces:
            part["text"] += piece
            yield self.event("output_text.delta", delta=piece, logprobs=[], **place)
        yield self.event("output_text.done", text=part["text"], logprobs=[], **place)
        yield self.event("content_part.done", part=part, **place)
        yield self.done(item | {"status": "completed", "content": [part]})

    def call(self, call: Call) -> Iterator[str]:
        item = {"type": "function_call", "id": f"fc_{call.id}_{self.turn}", "call_id": call.id, "name": call.name}
        place, arguments = {"item_id": item["id"], "output_index": len(self.output)}, "".join(call.halves())
        yield self.added(item | {"status": "in_progress", "arguments": ""})
        yield from (self.event("function_call_arguments.delta", delta=half, **place) for half in call.halves())
        yield self.event("function_call_arguments.done", arguments=arguments, name=call.name, **place)
        yield self.done(item | {"status": "completed", "arguments": arguments})

    def end(self, delivery: Delivery) -> str:
        status, details = {
            "stop": ("completed", {}),
            "length": ("incomplete", {"incomplete_details": {"reason": "max_output_tokens"}}),
            "error": ("failed", {"error": {"code": "server_error", "message": "The model failed to answer."}}),
        }[delivery.ending]
        usage = delivery.usage or Usage()
        counts = {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.output,
        }
        return self.event(status, response=self.response(status) | details | {"usage": counts})
