"""Many requests that stay open for as long as a test wants."""

import contextlib
import http.client
import json
import select
import threading
from dataclasses import dataclass

import httpx

from harness import Gateway, Lab, Request, Response, eventually
from harness.process import PATIENCE

CALLERS = """
    store = "memory"
    callers.ann.key = "ann-key"
    callers.bob.key = "bob-key"
    callers.cat.key = "cat-key"
    callers.ops = { key = "ops-key", admin = true }
"""
HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json", "A2A-Version": "1.0"}


class SlowSite:
    """Answers nothing until it is opened."""

    def __init__(self, lab: Lab):
        self.opened = threading.Event()
        self.server = lab.web(self.answer)
        self.url = self.server.url
        lab.callback(self.opened.set)

    def answer(self, _: Request) -> Response:
        self.opened.wait()
        return Response("at last")

    def wait_for(self, requests: int) -> None:
        eventually(lambda: len(self.server.requests) >= requests)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def is_refusal(self, status: int, words: str) -> bool:
        return self.status == status and int(self.headers["Retry-After"] or 0) > 0 and words in self.text


class Line:
    """A connection of one caller, whose answer is read when the test asks for it."""

    def __init__(self, lab: Lab, caller: Gateway):
        self.connection = http.client.HTTPConnection("127.0.0.1", httpx.URL(caller.url).port, timeout=PATIENCE)
        self.headers = HEADERS | {"Authorization": caller.http.headers["Authorization"]}
        lab.callback(self.close)

    def send(self, path: str, body: dict | bytes, headers: dict[str, str] | None = None, method="POST") -> "Line":
        """Given a header for the length, `body` goes as it is, and may be only the start."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        # The gateway may answer and hang up before it has read everything.
        with contextlib.suppress(ConnectionError):
            self.connection.request(method, path, content, self.headers | (headers or {}))
        return self

    @property
    def is_waiting(self) -> bool:
        poll = select.poll()
        poll.register(self.connection.sock, select.POLLIN)
        return not poll.poll(0)

    def answer(self) -> Answer:
        response = self.connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode())

    def close(self) -> None:
        self.connection.close()


def calls(lab: Lab, caller: Gateway, count: int, tool: str, /, **arguments: object) -> list[Line]:
    return [Line(lab, caller).send(f"/api/v1/tools/{tool}", arguments) for _ in range(count)]


def waiting(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.is_waiting]


def statuses(lines: list[Line]) -> set[int]:
    return {line.answer().status for line in lines}


def callers(gateway: Gateway, *names: str) -> list[Gateway]:
    return [gateway.with_key(f"{name}-key") for name in names]
