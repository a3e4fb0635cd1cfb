"""The services that the scripted model stands in for. Each reads a request, refuses what the real one would, and
streams a turn.

`PROVIDERS` has one for each wire format. `SERVICES` adds those that speak Chat Completions with rules of their own.
"""

from .anthropic import Anthropic
from .azure import Azure, AzureResponses
from .base import Call, Delivery, ModelRequest, Provider, Refusal, Traits, Usage
from .deepseek import DeepSeek
from .google import Google
from .ollama import Ollama
from .openai import OpenAI
from .openrouter import OpenRouter
from .responses import Responses

PROVIDERS: dict[str, Provider] = {it.api: it for it in (OpenAI(), Responses(), Anthropic(), Google(), Ollama())}
SERVICES = PROVIDERS | {"deepseek": DeepSeek(), "openrouter": OpenRouter()}


def provider_at(path: str) -> Provider | None:
    # A service's path ends in that of its format, so the services are asked first.
    candidates = (Azure(), AzureResponses(), *reversed(SERVICES.values()))
    return next((provider for provider in candidates if provider.serves(path)), None)


__all__ = [
    "PROVIDERS",
    "SERVICES",
    "Call",
    "Delivery",
    "Google",
    "ModelRequest",
    "OpenAI",
    "Provider",
    "Refusal",
    "Traits",
    "Usage",
    "provider_at",
]
