"""Azure OpenAI: both of OpenAI's APIs, under paths of its own and with the key in `api-key`."""

import re
from urllib.parse import parse_qs, urlsplit

from ..web import Request
from .base import ModelRequest, Refusal, Traits
from .openai import OpenAI
from .responses import Responses


def check_address_and_key(http: Request) -> None:
    url = urlsplit(http.path)
    if not url.path.startswith("/openai/v1/") and "api-version" not in parse_qs(url.query):
        raise Refusal("address", {"error": {"code": "404", "message": "Resource not found"}}, 404)
    if not http.headers["api-key"]:
        message = "Access denied due to invalid subscription key or wrong API endpoint."
        raise Refusal("key", {"error": {"code": "401", "message": message}}, 401)


class Azure(OpenAI):
    def serves(self, path: str) -> bool:
        return bool(re.fullmatch(r"/openai/(v1|deployments/[^/]+)/chat/completions", urlsplit(path).path))

    def accept(self, http: Request, traits: Traits) -> ModelRequest:
        check_address_and_key(http)
        return super().accept(http, traits)


class AzureResponses(Responses):
    def serves(self, path: str) -> bool:
        return urlsplit(path).path in ("/openai/responses", "/openai/v1/responses")

    def accept(self, http: Request, traits: Traits) -> ModelRequest:
        check_address_and_key(http)
        return super().accept(http, traits)
