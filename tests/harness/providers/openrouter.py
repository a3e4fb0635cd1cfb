"""OpenRouter before a Gemini model: Chat Completions with `reasoning_details`, and causes in `error.metadata.raw`."""

import json

from . import google
from . import openai_rules as rules
from .base import Call, Delivery, ModelRequest, Refusal, Traits
from .files import PDF, File
from .openai import OpenAI, published

FORMAT = "google-gemini-v1"


def passed_on(upstream: Refusal, preface: str = "") -> Refusal:
    metadata = {"raw": preface + json.dumps(upstream.response.body, indent=2), "provider_name": "Google AI Studio"}
    return Refusal(upstream.rule, {"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}})


class OpenRouter(OpenAI):
    base_path, chat_path = "/openrouter/api/v1", "/openrouter/api/v1/chat/completions"

    def check_types(self, request: ModelRequest) -> None:
        rules.check_against(request.body, published(), closed=False)

    def thought_in(self, message: dict) -> str:
        return "".join(detail.get("text", "") for detail in message.get("reasoning_details") or [])

    def check_parameters(self, body: dict, traits: Traits) -> None:
        """It leaves out a parameter that the model does not take."""

    def check(self, request: ModelRequest, traits: Traits) -> None:
        try:
            super().check(request, traits)
        except Refusal as refusal:
            raise (refusal if refusal.response.status == 404 else passed_on(refusal)) from None
        if traits.reasoning:
            self.check_signatures(request.body["messages"])

    def check_signatures(self, messages: list[dict]) -> None:
        asked = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=0)
        for index, message in enumerate(messages[asked:], asked):
            signatures = {detail.get("data") for detail in message.get("reasoning_details") or []}
            if message.get("tool_calls") and not signatures & {google.Google.SIGNATURE, *google.DUMMY_SIGNATURES}:
                preface = (
                    "Gemini models require OpenRouter reasoning details to be preserved in each request. Please refer "
                    "to our docs: https://openrouter.ai/docs/guides/best-practices/reasoning-tokens"
                    "#preserving-reasoning-blocks. Upstream error: "
                )
                raise passed_on(google.unsigned(message["tool_calls"][0]["function"]["name"], index), preface)

    def check_file(self, file: File, kind: str, index: int, traits: Traits) -> None:
        if kind == "image_url" and not traits.vision:
            raise Refusal(
                "file", {"error": {"message": "No endpoints found that support image input", "code": 404}}, 404
            )
        google.check_file(file, Traits(vision=traits.vision or file.media_type == PDF))

    def too_long(self, tokens: int, window: int) -> Refusal:
        message = (
            f"This endpoint's maximum context length is {window} tokens. However, you requested about {tokens} tokens "
            f"({tokens} of text input). Please reduce the length of either one."
        )
        return Refusal("window", {"error": {"message": message, "code": 400}})

    def thinking(self, delivery: Delivery, calls: list[Call]) -> list[dict]:
        def detail(kind: str, **fields: str) -> dict:
            return {"reasoning_details": [{"type": f"reasoning.{kind}", "format": FORMAT, "index": 0} | fields]}

        deltas = [{"reasoning": it} | detail("text", text=it) for it in (delivery.thought[:4], delivery.thought[4:])]
        return deltas + [detail("encrypted", data=google.Google.SIGNATURE, id=call.id) for call in calls[:1]]
