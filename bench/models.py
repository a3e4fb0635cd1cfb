"""Scripted models that cost little. The harness's own checks each request against the provider's types, and under
load would take more of the processor than the gateway does."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness import Lab, Request, Response, Turn, say, use
from harness.process import PATIENCE
from harness.providers import Call, OpenAI
from harness.providers.base import plain

from .calls import TEXT
from .gateways import TOOL

Messages = list[dict[str, Any]]


def serve(lab: Lab, take_turn: Callable[[Messages], Turn]) -> str:
    """Returns the config that makes this the agent's model."""
    provider, numbers = OpenAI(), itertools.count(1)

    def answer(request: Request) -> Response:
        server.requests.clear()
        if request.method != "POST":
            return Response({"data": [{"id": "test"}]})
        turn = take_turn(request.json["messages"])
        calls = [Call(f"call_{next(numbers)}", name, arguments) for name, arguments in turn.calls]
        events = provider.write(turn.pieces, calls)
        is_paced = isinstance(turn.pieces, Iterator)
        return Response(events if is_paced else "".join(events), headers={"Content-Type": provider.media_type})

    server = lab.web(answer)
    keys = f'api = "{provider.api}", base_url = "{server.url}{provider.base_path}", api_key = "none"'
    return f'providers.scripted = {{ {keys} }}\nagent.model = "scripted:test"\n'


def with_one_tool(messages: Messages, ending: str = "") -> Turn:
    """Calls the tool, and then answers with its result and `ending`."""
    if plain(messages[0]["content"]).startswith("Summarise the conversation"):
        return say("Words were counted.")
    last = messages[-1]
    return say(plain(last["content"]) + ending) if last["role"] == "tool" else use(TOOL, text=TEXT)


def noise(size: int, seed: int = 0) -> str:
    """Text that a store cannot compress by finding repeats."""
    return random.Random(seed).randbytes(size // 2).hex()


class HeldAnswer:
    """A model's answer that streams once `begin` is set, and whose turn stays open until `end` is."""

    def __init__(self, lab: Lab, size: int, piece: int, pause: float = 0):
        self.text, self._piece, self._pause = noise(size), piece, pause
        self.begin, self.end = threading.Event(), threading.Event()
        self.config = serve(lab, lambda _: Turn(self._pieces()))
        lab.callback(self.begin.set)
        lab.callback(self.end.set)

    def _pieces(self) -> Iterator[str]:
        self.begin.wait()
        began = time.monotonic()
        for number, start in enumerate(range(0, len(self.text), self._piece)):
            time.sleep(max(0, began + number * self._pause - time.monotonic()))
            yield self.text[start : start + self._piece]
        if not self.end.wait(PATIENCE):
            raise ConnectionAbortedError("the answer was not seen while its task was working")
