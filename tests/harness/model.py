"""A scripted language model that speaks the wire format of each provider.

    model = lab.model(use("calc__evaluate", expression="6 * 7"), lambda request: say(request.results[-1]))
    gateway = lab.serve(model.config() + 'plugins.calc.source = "builtin:calc"')

Each request takes the next step of the script. A step is a turn, a raw response, or a function that gives either.
A request that the real provider would refuse is refused, and takes no step. Keywords are the model's `Traits`:

    model = lab.model(say("Hello."), reasoning=True, window=8000)
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from .providers import SERVICES, Call, Delivery, ModelRequest, Provider, Refusal, Traits, Usage, provider_at
from .providers.base import Ending
from .web import Request, Response, WebServer

Raw = Response


@dataclass
class Turn:
    """Text in the pieces that it streams in, then tool calls. `+` joins two into one turn."""

    pieces: Iterable[str] = ()
    calls: tuple[tuple[str, dict], ...] = ()
    ending: Ending = "stop"

    def __add__(self, other: "Turn") -> "Turn":
        return Turn((*self.pieces, *other.pieces), self.calls + other.calls, other.ending)

    def ended_by(self, ending: Ending) -> "Turn":
        return replace(self, ending=ending)


Step = Turn | Raw | Callable[[ModelRequest], Turn | Raw]


def say(*pieces: str) -> Turn:
    return Turn(pieces)


def use(tool: str, /, **arguments: object) -> Turn:
    return Turn(calls=((tool, arguments),))


def refuse(status: int, message: str) -> Raw:
    return Raw({"error": {"message": message}}, status)


class Model(WebServer):
    """`seen` holds each request for a turn, `refused` the provider's own refusals, and `requests` all requests."""

    KEY = "model-key"

    def __init__(self, *script: Step, then: Step | None = None, **traits: object):
        self._call_ids = (f"call_{number}" for number in itertools.count(1))
        self._turn_numbers = itertools.count(1)
        self.script(*script, then=then, **traits)
        super().__init__(self._answer)

    def script(self, *steps: Step, then: Step | None = None, **traits: object) -> None:
        """Starts again, with these steps and traits. `then` answers every request after them."""
        self._steps = deque(steps)
        self._then = then or refuse(400, "the scripted model has no turn left")
        self.traits = Traits(**traits)
        self.seen: list[ModelRequest] = []
        self.refused: list[Refusal] = []

    def base_url(self, api: str = "openai") -> str:
        return self.url + SERVICES[api].base_path

    def config(self, api: str = "openai", *settings: str, name: str = "test") -> str:
        """Top-level keys that make this the agent's model. `settings` are the provider's: `"max_tokens = 50"`.

        The agent's settings go on as dotted keys: `agent.tools`.
        """
        keys = [f'api = "{SERVICES[api].api}"', f'base_url = "{self.base_url(api)}"', f'api_key = "{self.KEY}"']
        return f'providers.scripted = {{ {", ".join([*keys, *settings])} }}\nagent.model = "scripted:{name}"\n'

    def _answer(self, request: Request) -> Response:
        provider = provider_at(request.path)
        if provider is None and request.method == "POST":
            return refuse(404, f"Invalid URL (POST {request.path})")
        if provider is None:
            return Response({"data": [{"id": "test"}], "models": [{"name": "test", "model": "test"}]})
        try:
            seen = provider.accept(request, self.traits)
        except Refusal as refusal:
            self.refused.append(refusal.with_traceback(None))
            return refusal.response
        self.seen.append(seen)
        step = self._steps.popleft() if self._steps else self._then
        turn = step(seen) if callable(step) else step
        return turn if isinstance(turn, Raw) else self._stream(provider, seen, turn)

    def _stream(self, provider: Provider, seen: ModelRequest, turn: Turn) -> Response:
        number, traits = next(self._turn_numbers), self.traits
        thought = f"Thought {number}." if traits.reasoning else ""
        usage = traits.usage or (Usage(seen.tokens) if traits.window else None)
        calls = [Call(next(self._call_ids), name, arguments) for name, arguments in turn.calls]
        chunks = provider.write(turn.pieces, calls, Delivery(turn.ending, thought, usage, number, seen))
        return Response(chunks, headers={"Content-Type": provider.media_type})
