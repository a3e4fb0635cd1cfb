"""What the providers have in common: a request as the model sees it, and the order in which it is checked."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..web import Request, Response
from .files import File

BYTES_PER_TOKEN = 4
TOKENS_PER_FILE = 800

Ending = Literal["stop", "length", "error"]


class Usage(NamedTuple):
    """`cached` is the part of `input` that was read from the cache."""

    input: int = 10
    output: int = 5
    cached: int = 0


@dataclass(frozen=True)
class Traits:
    """What kind of model is served.

    One with `reasoning` thinks before each turn, wants its thoughts back, and takes no temperature. One with a
    `window` refuses a prompt of more tokens, and reports the true count unless `usage` is given. A schema that holds
    `unknown_keyword` is refused, as by a provider with a rule that the gateway has not heard of.
    """

    reasoning: bool = False
    vision: bool = True
    window: int | None = None
    usage: Usage | None = None
    unknown_keyword: str | None = None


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
    """What the model was told, in any format. A turn's role is `system`, `user`, `assistant`, `call` or `tool`.

    `thoughts` is the reasoning that came back. `blocks` is the prompt in the order that the provider caches it, with no
    cache marks. `dropped` counts the messages that the provider left out without a word.
    """

    http: Request
    body: dict
    turns: list[tuple[str, str]] = field(default_factory=list)
    tools: dict[str, dict] = field(default_factory=dict)
    files: list[File] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    blocks: list[object] = field(default_factory=list)
    dropped: int = 0

    def texts(self, role: str) -> list[str]:
        return [text for turn_role, text in self.turns if turn_role == role]

    @property
    def system(self) -> str:
        return "\n".join(self.texts("system"))

    @property
    def results(self) -> list[str]:
        return self.texts("tool")

    @property
    def told(self) -> str:
        return "\n".join(text for _, text in self.turns)

    @property
    def is_for_a_summary(self) -> bool:
        return self.system.startswith("Summarise the conversation")

    def schema(self, tool: str) -> dict:
        keys = ("parameters", "input_schema", "parametersJsonSchema")
        return next((self.tools[tool][key] for key in keys if self.tools[tool].get(key) is not None), {})

    @property
    def prompt(self) -> bytes:
        return compact(self.blocks).encode()[1:-1]

    @property
    def tokens(self) -> int:
        text = len(self.prompt) - sum(len(file.base64) for file in self.files)
        return text // BYTES_PER_TOKEN + TOKENS_PER_FILE * len(self.files)


@dataclass(frozen=True)
class Delivery:
    """How a turn is given. `number` counts the model's turns, and `request` is what this one answers."""

    ending: Ending = "stop"
    thought: str = ""
    usage: Usage | None = None
    number: int = 0
    request: ModelRequest | None = None


PLAIN = Delivery()


class Refusal(Exception):
    """`rule` names what was broken, in the same word for every provider."""

    def __init__(self, rule: str, body: dict, status: int = 400):
        super().__init__(rule, body)
        self.rule = rule
        self.response = Response(body, status)


class Provider(ABC):
    api: str
    base_path: str
    chat_path: str
    media_type = "text/event-stream"

    def serves(self, path: str) -> bool:
        return path.partition("?")[0].endswith(self.chat_path)

    def accept(self, http: Request, traits: Traits) -> ModelRequest:
        """Raises a `Refusal` where the real service would refuse."""
        request = ModelRequest(http, http.json)
        self.check_types(request)
        self.read(request)
        self.check(request, traits)
        self.fit(request, traits)
        return request

    def fit(self, request: ModelRequest, traits: Traits) -> None:
        if traits.window and (tokens := request.tokens) > traits.window:
            raise self.too_long(tokens, traits.window)

    @abstractmethod
    def check_types(self, request: ModelRequest) -> None:
        """Holds the body to the types in the provider's SDK."""

    @abstractmethod
    def read(self, request: ModelRequest) -> None:
        """Fills in the request from its body."""

    @abstractmethod
    def check(self, request: ModelRequest, traits: Traits) -> None:
        """Holds the request to the rules that types cannot state."""

    @abstractmethod
    def too_long(self, tokens: int, window: int) -> Refusal: ...

    @abstractmethod
    def write(self, pieces: Iterable[str], calls: list[Call], delivery: Delivery = PLAIN) -> Iterator[str]: ...


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def parts_of(content: str | list | None, kind: str = "text") -> list[dict]:
    """A string is short for one part."""
    return [{"type": kind, "text": content}] if isinstance(content, str) else content or []


def plain(content: str | list | None) -> str:
    return "".join(part.get("text", "") for part in parts_of(content))


def without(fields: dict, *keys: str) -> dict:
    return {key: value for key, value in fields.items() if key not in keys}
