"""The four wire formats of the scripted model: how each reads a request and streams a turn."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .web import Request, event


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict

    def halves(self) -> tuple[str, str]:
        """The arguments in two pieces, neither of which is JSON."""
        text = json.dumps(self.arguments)
        return text[: len(text) // 2], text[len(text) // 2 :]


@dataclass
class ModelRequest:
    """What the model was told, in any format. A turn's role is `system`, `user`, `assistant`, `call` or `tool`."""

    http: Request
    turns: list[tuple[str, str]]
    tools: dict[str, dict]

    def texts(self, role: str) -> list[str]:
        return [text for turn_role, text in self.turns if turn_role == role]

    @property
    def system(self) -> str:
        return "\n".join(self.texts("system"))

    @property
    def results(self) -> list[str]:
        return self.texts("tool")


def plain(content: str | list | None) -> str:
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or [])


class OpenAI:
    base_path, chat_path, media_type = "/v1", "/v1/chat/completions", "text/event-stream"

    def read(self, request: Request) -> ModelRequest:
        turns = []
        for message in request.json["messages"]:
            if (text := plain(message.get("content"))) or message["role"] == "tool":
                turns.append((message["role"].replace("developer", "system"), text))
            turns += [("call", call["function"]["name"]) for call in message.get("tool_calls") or []]
        tools = {tool["function"]["name"]: tool["function"] for tool in request.json.get("tools") or []}
        return ModelRequest(request, turns, tools)

    @staticmethod
    def chunk(delta: dict, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event({"id": "chat-1", "object": "chat.completion.chunk", "model": "test", "choices": [choice]})

    def write(self, pieces: Iterable[str], calls: list[Call]) -> Iterator[str]:
        yield self.chunk({"role": "assistant", "content": ""})
        yield from (self.chunk({"content": piece}) for piece in pieces)
        for index, call in enumerate(calls):
            function = {"name": call.name, "arguments": ""}
            yield self.chunk(
                {"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}
            )
            for half in call.halves():
                yield self.chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        yield self.chunk({}, "tool_calls" if calls else "stop")
        yield "data: [DONE]\n\n"


class Ollama(OpenAI):
    base_path, chat_path, media_type = "", "/api/chat", "application/x-ndjson"

    def write(self, pieces: Iterable[str], calls: list[Call]) -> Iterator[str]:
        def line(message: dict, **rest: object) -> str:
            message = {"role": "assistant", "content": ""} | message
            return json.dumps({"model": "test", "message": message, "done": False} | rest, ensure_ascii=False) + "\n"

        yield from (line({"content": piece}) for piece in pieces)
        for call in calls:
            yield line({"tool_calls": [{"function": {"name": call.name, "arguments": call.arguments}}]})
        yield line({}, done=True, done_reason="stop", prompt_eval_count=10, eval_count=5)


class Anthropic:
    base_path, chat_path, media_type = "/v1", "/v1/messages", "text/event-stream"

    def read(self, request: Request) -> ModelRequest:
        turns = [("system", plain(request.json["system"]))] if request.json.get("system") else []
        for message in request.json["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "text":
                    turns.append((message["role"], block["text"]))
                elif block["type"] == "tool_use":
                    turns.append(("call", block["name"]))
                elif block["type"] == "tool_result":
                    turns.append(("tool", plain(block.get("content"))))
        return ModelRequest(request, turns, {tool["name"]: tool for tool in request.json.get("tools") or []})

    def write(self, pieces: Iterable[str], calls: list[Call]) -> Iterator[str]:
        def typed(kind: str, **fields: object) -> str:
            return event({"type": kind} | fields, kind)

        def block(index: int, start: dict, deltas: Iterable[dict]) -> Iterator[str]:
            yield typed("content_block_start", index=index, content_block=start)
            yield from (typed("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield typed("content_block_stop", index=index)

        usage = {"input_tokens": 10, "output_tokens": 5}
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "test",
            "content": [],
            "usage": usage,
        }
        yield typed("message_start", message=message)
        yield typed("ping")
        if pieces:
            yield from block(0, {"type": "text", "text": ""}, ({"type": "text_delta", "text": text} for text in pieces))
        for index, call in enumerate(calls, 1 if pieces else 0):
            start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            yield from block(index, start, ({"type": "input_json_delta", "partial_json": it} for it in call.halves()))
        yield typed("message_delta", delta={"stop_reason": "tool_use" if calls else "end_turn"}, usage=usage)
        yield typed("message_stop")


class Google:
    base_path, chat_path, media_type = "/v1beta", ":streamGenerateContent", "text/event-stream"
    SIGNATURE = "c2lnbmVkIHRob3VnaHQ="

    def read(self, request: Request) -> ModelRequest:
        system = request.json.get("systemInstruction")
        turns = [("system", plain(system["parts"]))] if system else []
        for content in request.json["contents"]:
            for part in content["parts"]:
                if "functionCall" in part:
                    turns.append(("call", part["functionCall"]["name"]))
                elif "functionResponse" in part:
                    turns.append(("tool", json.dumps(part["functionResponse"]["response"], ensure_ascii=False)))
                elif part.get("text"):
                    turns.append((content["role"].replace("model", "assistant"), part["text"]))
        declared = [tool for group in request.json.get("tools") or [] for tool in group["functionDeclarations"]]
        return ModelRequest(request, turns, {tool["name"]: tool for tool in declared})

    def write(self, pieces: Iterable[str], calls: list[Call]) -> Iterator[str]:
        def chunk(parts: list[dict], **rest: object) -> str:
            candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | rest
            return event({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10}, "modelVersion": "test"})

        yield from (chunk([{"text": piece}]) for piece in pieces)
        parts: list[dict] = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in calls]
        if parts:
            parts[0]["thoughtSignature"] = self.SIGNATURE
        yield chunk(parts or [{"text": ""}], finishReason="STOP")


PROVIDERS = {"openai": OpenAI(), "anthropic": Anthropic(), "google": Google(), "ollama": Ollama()}
