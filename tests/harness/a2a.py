"""A bare A2A 1.0 client, for tests that look at the wire. `rpc` and `events` take any dialect's methods."""

import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import httpx

from .process import eventually
from .rest import data_of, text_of


class RpcError(Exception):
    def __init__(self, error: dict):
        super().__init__(error)
        self.code = error["code"]
        self.message = error["message"]


class Task(dict):
    """A task in its A2A 1.0 form."""

    @property
    def state(self) -> str:
        """As A2A 0.3 spells it, such as `input-required`."""
        return self["status"]["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")

    @property
    def parts(self) -> list[dict]:
        assert self.state == "completed", self["status"]
        return [part for artifact in self.get("artifacts", []) for part in artifact["parts"]]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def data(self) -> Any:
        return data_of(self.parts)

    @property
    def status_text(self) -> str:
        return text_of(self["status"].get("message", {}).get("parts", []))

    def failed(self, kind: str, *words: str) -> bool:
        """Whether this is a failure of that kind, whose sentence has all the words."""
        return (
            self.state == "failed"
            and data_of(self["status"]["message"]["parts"])["kind"] == kind
            and all(word in self.status_text for word in words)
        )


def sse_data(lines: Iterable[str]) -> Iterator[Any]:
    """The JSON of each server-sent event."""
    data: list[str] = []
    for line in lines:
        if line.startswith("data:"):
            data.append(line.removeprefix("data:"))
        elif not line and data:
            yield json.loads("\n".join(data))
            data = []


def message(content: str | dict, *, skill=None, task=None, context=None, metadata=None) -> dict:
    """A user's message: text, or a dict as a data part."""
    fields = {
        "messageId": str(uuid.uuid4()),
        "role": "ROLE_USER",
        "parts": [{"text": content} if isinstance(content, str) else {"data": content}],
        "taskId": task,
        "contextId": context,
        "metadata": (metadata or {}) | ({"skill": skill} if skill else {}),
    }
    return {name: value for name, value in fields.items() if value}


def result_of(reply: dict) -> Any:
    if "error" in reply:
        raise RpcError(reply["error"])
    return reply["result"]


class A2A:
    def __init__(self, http: httpx.Client, path: str = "/"):
        self.http = http
        self.path = path

    def _request(self, method: str, params: dict) -> dict:
        # Only 1.0 has a version header, and only its method names have no slash.
        headers = {} if "/" in method else {"A2A-Version": "1.0"}
        return {"headers": headers, "json": {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}}

    def rpc(self, method: str, params: dict) -> Any:
        return result_of(self.http.post(self.path, **self._request(method, params)).json())

    def events(self, method: str, params: dict) -> Iterator[dict]:
        with self.http.stream("POST", self.path, **self._request(method, params)) as response:
            if response.headers["content-type"].startswith("text/event-stream"):
                yield from map(result_of, sse_data(response.iter_lines()))
            else:
                yield result_of(json.loads(response.read()))

    def send(self, content: str | dict, **fields) -> Task:
        return Task(self.rpc("SendMessage", {"message": message(content, **fields)})["task"])

    def start(self, content: str | dict, **fields) -> Task:
        params = {"message": message(content, **fields), "configuration": {"returnImmediately": True}}
        return Task(self.rpc("SendMessage", params)["task"])

    def stream(self, content: str | dict, **fields) -> Iterator[dict]:
        return self.events("SendStreamingMessage", {"message": message(content, **fields)})

    def get(self, task_id: str) -> Task:
        return Task(self.rpc("GetTask", {"id": task_id}))

    def cancel(self, task_id: str) -> Task:
        return Task(self.rpc("CancelTask", {"id": task_id}))

    def settled(self, task_id: str) -> Task:
        """Waits until the task has ended or needs input."""
        eventually(lambda: self.get(task_id).state not in ("submitted", "working"))
        return self.get(task_id)
