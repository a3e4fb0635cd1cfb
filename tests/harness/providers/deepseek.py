"""DeepSeek: Chat Completions, with `reasoning_content` wanted back on every turn of a request that has tools."""

from . import openai_rules as rules
from .base import Call, Delivery, ModelRequest, Refusal, Traits
from .files import File
from .openai import OpenAI, published


def refusal(rule: str, message: str) -> Refusal:
    return rules.refusal(rule, message, None, "invalid_request_error")


class DeepSeek(OpenAI):
    base_path, chat_path = "/deepseek/v1", "/deepseek/v1/chat/completions"

    def check_types(self, request: ModelRequest) -> None:
        rules.check_against(request.body, published(), closed=False)

    def check_parameters(self, body: dict, traits: Traits) -> None:
        turns = (message for message in body["messages"] if message["role"] == "assistant")
        if traits.reasoning and body.get("tools") and any(turn.get("reasoning_content") is None for turn in turns):
            raise refusal("reasoning", "The `reasoning_content` in the thinking mode must be passed back to the API.")

    def check_file(self, file: File, kind: str, index: int, traits: Traits) -> None:
        if kind == "file" or not traits.vision:
            message = f"Failed to deserialize the JSON body into the target type: messages[{index}]: unknown variant"
            raise refusal("file", f"{message} `{kind}`, expected `text` at line 1 column 512")
        super().check_file(file, kind, index, traits)

    def too_long(self, tokens: int, window: int) -> Refusal:
        message = (
            f"This model's maximum context length is {window} tokens. However, you requested {tokens} tokens ({tokens} "
            "in the messages, 0 in the completion). Please reduce the length of the messages or completion."
        )
        return refusal("window", message)

    def thinking(self, delivery: Delivery, calls: list[Call]) -> list[dict]:
        return [{"content": None, "reasoning_content": it} for it in (delivery.thought[:4], delivery.thought[4:])]
