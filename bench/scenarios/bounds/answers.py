"""Reads a streamed answer as a client puts it together."""

from collections.abc import Iterator
from typing import Any

from harness import Task
from harness.rest import text_of

from ...calls import WrongReply


class Reader:
    """Begins with the stream's first event, which is the task."""

    def __init__(self, events: Iterator[dict[str, Any]], expected: str):
        self._events, self._expected = events, expected
        task = Task(next(events)["task"])
        self.task_id: str = task["id"]
        self.updates = 0
        self._state = task.state
        self._pieces = [text_of(artifact["parts"]) for artifact in task.get("artifacts", [])]
        self._length = sum(map(len, self._pieces))

    def _take(self, event: dict[str, Any]) -> None:
        if update := event.get("artifactUpdate"):
            if not update.get("append"):
                self._pieces, self._length = [], 0
            self._pieces.append(text_of(update["artifact"]["parts"]))
            self._length += len(self._pieces[-1])
            self.updates += 1
        else:
            self._state = Task(event["statusUpdate"]).state

    def _check(self, *states: str) -> None:
        if self._state not in states or "".join(self._pieces) != self._expected:
            had = f"{self._length:,} characters, of a task that is {self._state}"
            raise WrongReply(f"a stream should have the model's {len(self._expected):,} characters, but had {had}")

    def read_answer(self) -> None:
        """All of it, while the task is still working."""
        while self._length < len(self._expected) and (event := next(self._events, None)):
            self._take(event)
        self._check("submitted", "working")

    def read_to_the_end(self) -> None:
        for event in self._events:
            self._take(event)
        self._check("completed")
