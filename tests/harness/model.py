"""A scripted language model that speaks the wire format of each provider.

    model = lab.model(use("calc__evaluate", expression="6 * 7"), lambda request: say(request.results[-1]))
    gateway = lab.serve(model.config() + 'plugins.calc.source = "builtin:calc"')

Each request takes the next step of the script. A step is a turn, a raw response, or a function that gives either.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .providers import PROVIDERS, Call, ModelRequest
from .web import Request, Response, WebServer

Raw = Response


@dataclass
class Turn:
    """Text in the pieces that it streams in, then tool calls. `+` joins two into one turn."""

    pieces: Iterable[str] = ()
    calls: tuple[tuple[str, dict], ...] = ()

    def __add__(self, other: "Turn") -> "Turn":
        return Turn((*self.pieces, *other.pieces), self.calls + other.calls)


Step = Turn | Raw | Callable[[ModelRequest], Turn | Raw]


def say(*pieces: str) -> Turn:
    return Turn(pieces)


def use(tool: str, /, **arguments: object) -> Turn:
    return Turn(calls=((tool, arguments),))


def refuse(status: int, message: str) -> Raw:
    return Raw({"error": {"message": message}}, status)


class Model(WebServer):
    """`seen` holds each request for a turn; `requests` holds every HTTP request."""

    KEY = "model-key"

    def __init__(self, *script: Step):
        self._steps = deque(script)
        self._call_ids = (f"call_{number}" for number in itertools.count(1))
        self.seen: list[ModelRequest] = []
        super().__init__(self._answer)

    def script(self, *steps: Step) -> None:
        """Starts again, with these steps."""
        self._steps = deque(steps)
        self.seen = []

    def base_url(self, api: str = "openai") -> str:
        return self.url + PROVIDERS[api].base_path

    def config(self, api: str = "openai") -> str:
        """Top-level keys that make this the agent's model. Further settings go on as dotted keys: `agent.tools`."""
        provider = f'api = "{api}", base_url = "{self.base_url(api)}", api_key = "{self.KEY}"'
        return f'providers.scripted = {{ {provider} }}\nagent.model = "scripted:test"\n'

    def _answer(self, request: Request) -> Response:
        provider = next((provider for provider in PROVIDERS.values() if provider.chat_path in request.path), None)
        if provider is None:
            return Response({"data": [{"id": "test"}], "models": [{"name": "test", "model": "test"}]})
        seen = provider.read(request)
        self.seen.append(seen)
        if not self._steps:
            return refuse(400, "the scripted model has no turn left")
        step = self._steps.popleft()
        turn = step(seen) if callable(step) else step
        if isinstance(turn, Raw):
            return turn
        calls = [Call(next(self._call_ids), name, arguments) for name, arguments in turn.calls]
        return Response(provider.write(turn.pieces, calls), headers={"Content-Type": provider.media_type})
