"""Anthropic's Messages API."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator

from ..web import event
from .base import PLAIN, Call, Delivery, ModelRequest, Provider, Refusal, Traits, Usage, parts_of, plain, without
from .files import PDF, File
from .published import Mismatch, conform, load
from .schemas import faults

MAX_MARKS = 4
BINDING_BETA = "thinking-binding-controls-2026-08-01"
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "error": "schema_enforcement_failed"}


def refusal(rule: str, message: str) -> Refusal:
    return Refusal(rule, {"type": "error", "error": {"type": "invalid_request_error", "message": message}})


def blocks_of(body: dict) -> Iterator[tuple[str, str, dict]]:
    """The place, the role and the content of each block of the messages."""
    for index, message in enumerate(body["messages"]):
        for place, block in enumerate(parts_of(message["content"])):
            yield f"messages.{index}.content.{place}", message["role"], block


def with_inner(place: str, block: dict) -> Iterator[tuple[str, dict]]:
    yield place, block
    if block["type"] == "tool_result" and isinstance(block.get("content"), list):
        yield from ((f"{place}.tool_result.content.{index}", inner) for index, inner in enumerate(block["content"]))


def unmarked(block: dict) -> dict:
    if block.get("type") == "tool_result":
        block = block | {"content": [unmarked(inner) for inner in parts_of(block.get("content"))]}
    return without(block, "cache_control")


def file_in(block: dict) -> File | None:
    is_file = block["type"] in ("image", "document") and block["source"]["type"] == "base64"
    return File(block["source"]["media_type"], block["source"]["data"]) if is_file else None


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


class Binding:
    """What a thinking block's signature covers: the system prompt, tools, messages and thought before it."""

    def __init__(self, body: dict):
        self.system = digest([unmarked(block) for block in parts_of(body.get("system"))])
        self.tools = digest([unmarked(tool) for tool in body.get("tools") or []])
        self.messages = hashlib.sha256()
        self.previous = "none"

    def add(self, role: str, block: dict) -> None:
        if block["type"] == "thinking":
            self.previous = digest(block["signature"])
        else:
            self.messages.update(json.dumps([role, unmarked(block)], sort_keys=True).encode())

    def sign(self, thought: str) -> str:
        return "+".join([digest(thought), self.system, self.tools, self.messages.hexdigest()[:12], self.previous])

    def check(self, place: str, block: dict, *, drops: bool) -> None:
        invalid = f"{place}: Invalid `signature` in `thinking` block"
        given, due = block["signature"].split("+"), self.sign(block["thinking"]).split("+")
        if len(given) != len(due) or given[0] != due[0]:
            raise refusal("reasoning", invalid)
        causes = {
            "The `system` prompt differs from the one this block was created with.": given[1] != due[1],
            "The `tools` list differs from the one this block was created with.": given[2] != due[2],
            "The messages before this block differ from those it was created with.": given[3] != due[3],
            # The oldest thoughts may be left out, but not one from the middle.
            "The `thinking` block that preceded this one when it was created is missing from this request.": (
                "none" not in (given[4], due[4]) and given[4] != due[4]
            ),
        }
        if not drops and (cause := next((cause for cause, holds in causes.items() if holds), None)):
            message = (
                f"{invalid}. The block is bound to a different conversation. Remove the block, or set "
                '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block". That setting requires the '
                f"`{BINDING_BETA}` value in the `anthropic-beta` header. {cause}"
            )
            raise refusal("reasoning", message)


class Anthropic(Provider):
    api, base_path, chat_path = "anthropic", "/v1", "/v1/messages"

    def check_types(self, request: ModelRequest) -> None:
        if not request.http.headers["anthropic-version"]:
            raise refusal("types", "anthropic-version: header is required")
        package = "anthropic.types.beta" if request.http.headers["anthropic-beta"] else "anthropic.types"
        try:
            # The SDK has dropped `temperature`, which older models still take.
            published = load(f"{package}.message_create_params").MessageCreateParamsStreaming
            conform(without(request.body, "temperature"), published)
        except Mismatch as mismatch:
            words = {"unknown": "Extra inputs are not permitted", "missing": "Field required"}
            raise refusal("types", f"{mismatch.dotted}: {words.get(mismatch.kind, 'Input is not valid')}") from None

    def read(self, request: ModelRequest) -> None:
        tools, system = request.body.get("tools") or [], parts_of(request.body.get("system"))
        request.tools = {tool["name"]: tool for tool in tools}
        request.blocks += map(unmarked, [*tools, *system])
        request.turns += [("system", plain(system))] if system else []
        for place, role, block in blocks_of(request.body):
            if block["type"] == "text":
                request.turns.append((role, block["text"]))
            elif block["type"] == "tool_use":
                request.turns.append(("call", block["name"]))
            elif block["type"] == "tool_result":
                request.turns.append(("tool", plain(block.get("content"))))
            elif block["type"] == "thinking":
                request.thoughts.append(block["thinking"])
            request.files += filter(None, (file_in(inner) for _, inner in with_inner(place, block)))
            request.blocks.append([role, unmarked(block)])

    def check(self, request: ModelRequest, traits: Traits) -> None:
        body = request.body
        if traits.reasoning and body.get("temperature") not in (None, 1):
            raise refusal("parameter", "`temperature` is deprecated for this model.")
        if not traits.reasoning and body.get("thinking", {}).get("type") == "adaptive":
            raise refusal("parameter", "adaptive thinking is not supported on this model")
        self.check_tools(request, traits)
        self.check_messages(body["messages"], traits)
        blocks = [(f"system.{index}", block) for index, block in enumerate(parts_of(body.get("system")))]
        blocks += [inner for place, _, block in blocks_of(body) for inner in with_inner(place, block)]
        for place, block in blocks:
            self.check_block(place, block, traits)
        markable = [body, *request.tools.values(), *(block for _, block in blocks)]
        if (marks := sum(bool(it.get("cache_control")) for it in markable)) > MAX_MARKS:
            raise refusal("cache", f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
        self.check_thinking(request)

    def check_tools(self, request: ModelRequest, traits: Traits) -> None:
        if len(request.tools) != len(request.body.get("tools") or []):
            raise refusal("name", "tools: Tool names must be unique.")
        for index, name in enumerate(request.tools):
            place, schema = f"tools.{index}.custom", request.schema(name)
            if not re.fullmatch(pattern := r"^[a-zA-Z0-9_-]{1,128}$", name):
                raise refusal("name", f"{place}.name: String should match pattern '{pattern}'")
            if faults(schema, traits).invalid:
                message = "JSON schema is invalid. It must match JSON Schema draft 2020-12"
                raise refusal("schema", f"{place}.input_schema: {message} (https://json-schema.org/draft/2020-12).")
            if schema.get("type") != "object":
                raise refusal("schema", f"{place}.input_schema.type: Input should be 'object'")
            if schema.keys() & {"oneOf", "allOf", "anyOf"}:
                message = "input_schema does not support oneOf, allOf, or anyOf at the top level"
                raise refusal("schema", f"{place}.input_schema: {message}")
            pattern = r"^[a-zA-Z0-9_.-]{1,64}$"
            if not all(re.fullmatch(pattern, key) for key in schema.get("properties", {})):
                message = f"Property keys should match pattern '{pattern}'"
                raise refusal("schema", f"{place}.input_schema.properties: {message}")

    def check_messages(self, messages: list[dict], traits: Traits) -> None:
        if not messages:
            raise refusal("blank", "messages: at least one message is required")
        for index, message in enumerate(messages):
            if not message["content"]:
                words = "all messages must have non-empty content except for the optional final assistant message"
                raise refusal("blank", f"messages.{index}: {words}")
        self.check_calls(messages)
        if traits.reasoning and messages[-1]["role"] == "assistant":
            words = "This model does not support assistant message prefill."
            raise refusal("order", f"{words} The conversation must end with a user message.")

    def check_calls(self, messages: list[dict]) -> None:
        """Messages of one role in a row count as one, whose results must come before its other blocks."""
        waiting: list[str] = []
        used: set[str] = set()
        numbered = enumerate([*messages, {"role": "end", "content": []}])
        for _, group in itertools.groupby(numbered, lambda entry: entry[1]["role"]):
            run = list(group)
            index, blocks = run[0][0], [block for _, message in run for block in parts_of(message["content"])]
            leading = itertools.takewhile(lambda block: block["type"] == "tool_result", blocks)
            if unanswered := set(waiting) - {block["tool_use_id"] for block in leading}:
                message = (
                    f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks immediately after: "
                    f"{', '.join(sorted(unanswered))}. Each `tool_use` block must have a corresponding `tool_result` "
                    "block in the next message."
                )
                raise refusal("pairing", message)
            for place, block in enumerate(blocks):
                if block["type"] == "tool_result" and block["tool_use_id"] not in waiting:
                    message = (
                        f"messages.{index}.content.{place}: unexpected `tool_use_id` found in `tool_result` blocks: "
                        f"{block['tool_use_id']}. Each `tool_result` block must have a corresponding `tool_use` block "
                        "in the previous message."
                    )
                    raise refusal("pairing", message)
                if block["type"] == "tool_result":
                    waiting.remove(block["tool_use_id"])
                elif block["type"] == "tool_use":
                    if block["id"] in used:
                        raise refusal("pairing", f"messages.{index}.content.{place}: `tool_use` ids must be unique")
                    used.add(block["id"])
                    waiting.append(block["id"])

    def check_block(self, place: str, block: dict, traits: Traits) -> None:
        if block["type"] == "text" and not block["text"].strip():
            demand = "contain non-whitespace text" if block["text"] else "be non-empty"
            raise refusal("blank", f"{place.partition('.')[0]}: text content blocks must {demand}")
        if block["type"] == "tool_use" and not re.fullmatch(pattern := r"^[a-zA-Z0-9_-]+$", block["id"]):
            raise refusal("name", f"{place}.tool_use.id: String should match pattern '{pattern}'")
        if block["type"] == "tool_result" and block.get("is_error") and not block.get("content"):
            raise refusal("blank", f"{place}.tool_result: content cannot be empty if `is_error` is true")
        if not (file := file_in(block)):
            return
        if block["type"] == "document":
            if file.true_type != PDF or not traits.vision:
                raise refusal("file", f"{place}.pdf.source.base64.data: The PDF specified was not valid.")
        elif not file.is_image or not traits.vision:
            raise refusal("file", "Could not process image")
        elif file.true_type != file.media_type:
            message = f"The image was specified using the {file.media_type} media type, but the image appears to be a"
            raise refusal("file", f"{place}.image.source.base64: {message} {file.true_type} image")

    def check_thinking(self, request: ModelRequest) -> None:
        controls = request.body.get("thinking", {}).get("block_binding") or {}
        if controls and BINDING_BETA not in request.http.headers["anthropic-beta"]:
            raise refusal("types", "thinking.adaptive.block_binding: Extra inputs are not permitted")
        if not request.thoughts:
            return
        binding = Binding(request.body)
        for place, role, block in blocks_of(request.body):
            if block["type"] == "thinking":
                binding.check(place, block, drops=controls.get("prefix_mismatch_behavior") == "drop_block")
            binding.add(role, block)

    def too_long(self, tokens: int, window: int) -> Refusal:
        return refusal("window", f"prompt is too long: {tokens} tokens > {window} maximum")

    def write(self, pieces: Iterable[str], calls: list[Call], delivery: Delivery = PLAIN) -> Iterator[str]:
        def typed(kind: str, **fields: object) -> str:
            return event({"type": kind} | fields, kind)

        def block(start: dict, deltas: Iterable[dict]) -> Iterator[str]:
            index = next(indexes)
            yield typed("content_block_start", index=index, content_block=start)
            yield from (typed("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield typed("content_block_stop", index=index)

        indexes, usage = itertools.count(), delivery.usage or Usage()
        # Unlike the others, it leaves what was read from the cache, or written to it, out of `input_tokens`.
        counts = {"input_tokens": usage.input, "output_tokens": usage.output}
        if usage.cached:
            counts |= {"input_tokens": 1, "cache_read_input_tokens": usage.cached}
            counts["cache_creation_input_tokens"] = usage.input - usage.cached - 1
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "test", "content": []}
        yield typed("message_start", message=message | {"usage": counts})
        yield typed("ping")
        if delivery.thought:
            yield from block({"type": "thinking", "thinking": "", "signature": ""}, self.thinking(delivery))
        if pieces:
            yield from block({"type": "text", "text": ""}, ({"type": "text_delta", "text": text} for text in pieces))
        for call in calls:
            start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            yield from block(start, ({"type": "input_json_delta", "partial_json": it} for it in call.halves()))
        reason = "tool_use" if calls and delivery.ending == "stop" else STOP_REASONS[delivery.ending]
        yield typed("message_delta", delta={"stop_reason": reason}, usage=counts)
        yield typed("message_stop")

    def thinking(self, delivery: Delivery) -> Iterator[dict]:
        binding = Binding(delivery.request.body)
        for _, role, block in blocks_of(delivery.request.body):
            binding.add(role, block)
        yield from ({"type": "thinking_delta", "thinking": it} for it in (delivery.thought[:4], delivery.thought[4:]))
        yield {"type": "signature_delta", "signature": binding.sign(delivery.thought)}
