"""What the clients on both SDKs do: run the JSON list of steps on stdin, and print a list with the result of each.

    {"op": "card"}                 gives {"name", "skills": [ID, ...]}
    {"op": "list"}                 gives {"tasks": [ID, ...]}, on 1.0 only
    {"op": "send"}                 waits for the task; "stream" streams it; "start" returns at once
                                   takes "text" or "data", and "metadata"
                                   "same": "task" or "context" continues that of the latest result
    {"op": "get"}                  and "cancel" and "subscribe": on the latest task, or on "id"

A task's result is {"id", "context", "state", "status", "text", "chunks"}, where "status" is the text of its status
message and "chunks" lists what streamed in. A refusal is {"error": "TYPE: MESSAGE"}.
"""

import json
import sys
import uuid
from dataclasses import asdict, dataclass, field


def text_of(holder: dict) -> str:
    return "".join(part.get("text", "") for part in holder.get("parts", []))


@dataclass
class Outcome:
    """Folds tasks and updates, in the JSON of either version, into one form."""

    id: str = ""
    context: str = ""
    state: str = ""
    status: str = ""
    text: str = ""
    chunks: list[str] = field(default_factory=list)

    def add(self, update: dict) -> None:
        self.id = update.get("taskId") or update["id"]
        self.context = update["contextId"]
        if status := update.get("status"):
            self.state = status["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")
            self.status = text_of(status.get("message", {}))
        if "artifacts" in update:
            self.text = "".join(map(text_of, update["artifacts"]))
        if "artifact" in update:
            chunk = text_of(update["artifact"])
            self.text = self.text + chunk if update.get("append") else chunk
            self.chunks += [chunk] if chunk else []


async def run(client, errors: type[Exception]) -> None:
    """`client` has `card`, `list`, and `updates(op, message_or_id)`, which yields JSON."""
    results, latest = [], Outcome()
    for step in json.load(sys.stdin):
        try:
            if step["op"] in ("card", "list"):
                results.append(await getattr(client, step["op"])())
                continue
            sends = step["op"] in ("send", "stream", "start")
            outcome = Outcome()
            async for update in client.updates(
                step["op"], message(step, latest) if sends else step.get("id", latest.id)
            ):
                outcome.add(update)
            results.append(asdict(latest := outcome))
        except errors as error:
            results.append({"error": f"{type(error).__name__}: {error}"})
    print(json.dumps(results))


def message(step: dict, latest: Outcome) -> dict:
    """A message in the fields that both versions share."""
    part = {"data": step["data"]} if "data" in step else {"text": step["text"]}
    fields = {"messageId": str(uuid.uuid4()), "parts": [part], "metadata": step.get("metadata", {})}
    if "same" in step:
        fields["contextId"] = latest.context
    if step.get("same") == "task":
        fields["taskId"] = latest.id
    return fields
