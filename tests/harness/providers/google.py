"""Google's Gemini API. It signs the first call of each turn, whether or not the model shows its reasoning."""

import functools
import json
import re
from collections.abc import Iterable, Iterator

from ..web import event
from .base import PLAIN, Call, Delivery, ModelRequest, Provider, Refusal, Traits, compact, plain
from .files import PDF, File
from .published import load
from .schemas import faults

DUMMY_SIGNATURES = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "error": "MALFORMED_FUNCTION_CALL"}
# The SDK builds the body's top level by hand, and has a type for each field of it.
FIELDS = {
    "contents": "Content",
    "systemInstruction": "Content",
    "tools": "Tool",
    "toolConfig": "ToolConfig",
    "generationConfig": "GenerationConfig",
    "safetySettings": "SafetySetting",
}
DATA = {"inlineData", "fileData", "functionCall", "functionResponse"}


def refusal(rule: str, message: str) -> Refusal:
    return Refusal(rule, {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})


def unsigned(name: str, index: int) -> Refusal:
    message = (
        "Function call is missing a thought_signature in functionCall parts. This is required for tools to work "
        "correctly, and missing thought_signature may lead to degraded model performance. Additional data, function "
        f"call `default_api:{name}` , position {index + 1}. Please refer to "
        "https://ai.google.dev/gemini-api/docs/thought-signatures for more details."
    )
    return refusal("reasoning", message)


def unknown(name: object, place: str) -> Refusal:
    return refusal("types", f"Invalid JSON payload received. Unknown name \"{name}\" at '{place}': Cannot find field.")


@functools.lru_cache(maxsize=4096)
def check_field(name: str, text: str) -> None:
    try:
        getattr(load("google.genai.types"), FIELDS[name]).model_validate_json(text)
    except load("pydantic").ValidationError as invalid:
        error = invalid.errors()[0]
        path = [name, *map(str, error["loc"])]
        if error["type"] == "extra_forbidden":
            raise unknown(path[-1], ".".join(path[:-1])) from None
        raise refusal("types", f"Invalid value at '{'.'.join(path)}'") from None


def check_file(file: File, traits: Traits) -> None:
    if not traits.vision:
        raise refusal("file", "Image input modality is not enabled for models/test")
    if file.media_type == PDF:
        if file.true_type != PDF:
            raise refusal("file", "The document has no pages.")
    elif file.media_type not in ("image/png", "image/jpeg", "image/webp", "image/gif"):
        raise refusal("file", f"Unsupported MIME type: {file.media_type}")
    elif not file.is_image:
        raise refusal("file", "Unable to process input image. Please retry or report it.")


def files_in(part: dict) -> list[File]:
    """A field may be spelled as in Protocol Buffers too."""
    holders = [part, *part.get("functionResponse", {}).get("parts", [])]
    blobs = filter(None, (holder.get("inlineData") or holder.get("inline_data") for holder in holders))
    return [File(blob.get("mimeType") or blob.get("mime_type", ""), blob.get("data", "")) for blob in blobs]


def having(key: str, content: dict) -> list[dict]:
    return [part for part in content.get("parts", []) if key in part]


class Google(Provider):
    api, base_path, chat_path = "google", "/v1beta", ":streamGenerateContent"
    SIGNATURE = "c2lnbmVkIHRob3VnaHQ="

    def check_types(self, request: ModelRequest) -> None:
        for name, value in request.body.items():
            if name not in FIELDS and name not in ("model", "cachedContent"):
                raise unknown(name, "")
            if name in FIELDS:
                for entry in value if isinstance(value, list) else [value]:
                    check_field(name, compact(entry))
        if not request.body.get("contents"):
            raise refusal("blank", "* GenerateContentRequest.contents: contents is not specified\n")

    def read(self, request: ModelRequest) -> None:
        system, groups = request.body.get("systemInstruction"), request.body.get("tools") or []
        declared = [tool for group in groups for tool in group.get("functionDeclarations", [])]
        request.tools = {tool["name"]: tool for tool in declared}
        request.blocks += [system, *declared]
        request.turns += [("system", plain(system["parts"]))] if system else []
        for content in request.body["contents"]:
            for part in content.get("parts", []):
                if "functionCall" in part:
                    request.turns.append(("call", part["functionCall"]["name"]))
                elif "functionResponse" in part:
                    request.turns.append(("tool", json.dumps(part["functionResponse"]["response"], ensure_ascii=False)))
                elif part.get("text") and not part.get("thought"):
                    request.turns.append((content.get("role", "user").replace("model", "assistant"), part["text"]))
                request.files += files_in(part)
                request.thoughts += filter(None, [part.get("thoughtSignature")])
                request.blocks.append([content.get("role"), part])

    def check(self, request: ModelRequest, traits: Traits) -> None:
        thinking = request.body.get("generationConfig", {}).get("thinkingConfig", {})
        if level := thinking.get("thinkingLevel"):
            if level.upper() not in load("google.genai.types").ThinkingLevel.__members__:
                raise refusal(
                    "types", f"Invalid value at 'generation_config.thinking_config.thinking_level', \"{level}\""
                )
            if not traits.reasoning:
                raise refusal("parameter", "Thinking level is not supported for this model.")
        self.check_tools(request, traits)
        self.check_contents(request.body["contents"])
        self.check_calls(request.body["contents"])
        self.check_signatures(request.body["contents"])
        for file in request.files:
            check_file(file, traits)

    def check_tools(self, request: ModelRequest, traits: Traits) -> None:
        for index, name in enumerate(request.tools):
            place = f"* GenerateContentRequest.tools[0].function_declarations[{index}]"
            if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", name):
                message = (
                    "Invalid function name. Must start with a letter or an underscore. Must be alphameric (a-z, A-Z, "
                    "0-9), underscores (_), dots (.), colons (:), or dashes (-), with a maximum length of 128."
                )
                raise refusal("name", f"{place}.name: {message}\n")
            found = faults(request.tools[name].get("parametersJsonSchema", {}), traits)
            if found.invalid:
                raise refusal("schema", f"{place}.parameters: {found.invalid}\n")
            if found.array_without_items:
                raise refusal("schema", f"{place}.parameters{found.array_without_items[1:]}.items: missing field.\n")

    def check_contents(self, contents: list[dict]) -> None:
        for index, content in enumerate(contents):
            place = f"* GenerateContentRequest.contents[{index}].parts"
            if content.get("role", "user") not in ("user", "model"):
                raise refusal("types", "Please use a valid role: user, model.")
            if not content.get("parts"):
                raise refusal("blank", f"{place}: contents.parts must not be empty.\n")
            for number, part in enumerate(content["parts"]):
                signed_text = "text" in part and "thoughtSignature" in part
                if not (part.get("text") or signed_text or part.keys() & DATA or files_in(part)):
                    message = "required oneof field 'data' must have one initialized field"
                    raise refusal("blank", f"{place}[{number}].data: {message}\n")

    def check_calls(self, contents: list[dict]) -> None:
        for before, content in zip([{}, *contents], [*contents, {}], strict=True):
            calls, responses = having("functionCall", before), having("functionResponse", content)
            if having("functionCall", content) and before.get("role") != "user":
                message = "function call turn comes immediately after a user turn or after a function response turn."
                raise refusal("order", f"Please ensure that {message}")
            if responses and not calls:
                message = "function response turn comes immediately after a function call turn."
                raise refusal("pairing", f"Please ensure that {message}")
            if len(calls) != len(responses):
                message = "the number of function response parts is equal to the number of function call parts"
                raise refusal("pairing", f"Please ensure that {message} of the function call turn.")

    def check_signatures(self, contents: list[dict]) -> None:
        """Only the calls since the user last spoke need one."""
        spoken = (it.get("role") != "model" and not having("functionResponse", it) for it in contents)
        asked = max((index for index, is_spoken in enumerate(spoken) if is_spoken), default=0)
        for index, content in enumerate(contents):
            for part in having("thoughtSignature", content):
                if part["thoughtSignature"] not in (self.SIGNATURE, *DUMMY_SIGNATURES):
                    raise refusal("reasoning", "Invalid thought signature.")
            for first in having("functionCall", content)[:1]:
                if index > asked and "thoughtSignature" not in first:
                    raise unsigned(first["functionCall"]["name"], index)

    def too_long(self, tokens: int, window: int) -> Refusal:
        message = f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
        return refusal("window", message)

    def write(self, pieces: Iterable[str], calls: list[Call], delivery: Delivery = PLAIN) -> Iterator[str]:
        def chunk(parts: list[dict], **rest: object) -> str:
            candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | rest
            return event({"candidates": [candidate], "usageMetadata": counts, "modelVersion": "test"})

        counts = {"promptTokenCount": 10}
        if usage := delivery.usage:
            counts = {"promptTokenCount": usage.input, "candidatesTokenCount": usage.output}
            counts |= {"cachedContentTokenCount": usage.cached, "totalTokenCount": usage.input + usage.output}
        yield from (chunk([{"text": piece}]) for piece in pieces)
        parts: list[dict] = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in calls]
        parts = parts or [{"text": ""}]
        if calls or delivery.thought:
            parts[0]["thoughtSignature"] = self.SIGNATURE
        yield chunk(parts, finishReason=FINISH_REASONS[delivery.ending])
