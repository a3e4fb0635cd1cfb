"""Steps for the probe's `script` tool, and what the tests of this folder do with a gateway."""

import json

from harness import Gateway, Lab, Task, eventually
from harness.process import PATIENCE

SCRIPT = "probe__script"


def call(name: str, /, **arguments: object) -> dict:
    return {"op": "call", "name": name, "arguments": arguments}


def write(key: str) -> dict:
    return call("ledger__write", key=key)


def together(*calls: dict) -> dict:
    return {"op": "call_all", "calls": calls}


def nested(*steps: dict) -> dict:
    return call(SCRIPT, steps=steps)


def ask(text: str = "Go on?", **more: object) -> dict:
    return {"op": "ask", "text": text, **more}


def http(method: str, url: str, body: str = "") -> dict:
    return {"op": "http", "method": method, "url": url, "body": body}


def kv(action: str, key: str, value: str = "") -> dict:
    return {"op": "kv", "action": action, "key": key, "value": value}


def caught(step: dict) -> dict:
    return step | {"catch": True}


def run(gateway: Gateway, *steps: dict, **fields) -> Task:
    """Returns when the task has ended or waits for a person."""
    return gateway.a2a.send({"steps": steps}, skill=SCRIPT, **fields)


def start(gateway: Gateway, *steps: dict, **fields) -> Task:
    return gateway.a2a.start({"steps": steps}, skill=SCRIPT, **fields)


def answer(gateway: Gateway, task: dict, content: str | dict = "yes") -> Task:
    return gateway.a2a.send(content, task=task["id"])


def approve(gateway: Gateway, task: dict, **body: str) -> None:
    reply = gateway.post(f"/api/v1/tasks/{task['id']}/approve", body)
    assert reply.status == 200, reply.body


def results(task: Task) -> list[str]:
    """What each step of a completed script gave."""
    last = task.parts[-1]
    return last["data"] if "data" in last else json.loads(last["text"])


def is_held(task: dict) -> bool:
    return task.get("metadata", {}).get("waiting", {}).get("kind") == "approval"


def at_rest(gateway: Gateway, task: dict) -> Task:
    """Waits until the task has ended or waits for a person."""

    def resting() -> Task | None:
        now = gateway.a2a.get(task["id"])
        return now if is_held(now) or now.state not in ("submitted", "working") else None

    return eventually(resting, PATIENCE)


def steps_of(gateway: Gateway, task: dict) -> list[dict]:
    return gateway.as_operator().get(f"/api/v1/tasks/{task['id']}/steps")["steps"]


def wait_until_recorded(gateway: Gateway, task: dict, output: str) -> None:
    eventually(lambda: any(output in step.get("output", "") for step in steps_of(gateway, task)), PATIENCE)


def crash(lab: Lab, gateway: Gateway, config: str | None = None) -> Gateway:
    """Kills the gateway, and starts another on its store."""
    gateway.process.kill()
    return lab.serve(config)


def states(events: list[dict]) -> list[str]:
    return [Task(event.get("task") or event["statusUpdate"]).state for event in events if "artifactUpdate" not in event]


def streamed_text(events: list[dict]) -> str:
    """The answer's text as a client puts it together."""
    parts: list[dict] = []
    for event in events:
        if "task" in event:
            parts = [part for artifact in event["task"].get("artifacts", []) for part in artifact["parts"]]
        elif update := event.get("artifactUpdate"):
            parts = (parts if update.get("append") else []) + update["artifact"]["parts"]
    return "".join(part.get("text", "") for part in parts)
