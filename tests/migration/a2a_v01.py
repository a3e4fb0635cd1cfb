"""An agent and a client of A2A 0.1, by its wire forms. No official SDK release speaks that version."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator

from harness import A2A, Lab, Request, Response
from harness.process import PATIENCE
from harness.web import event


def message(role: str, text: str) -> dict:
    return {"role": role, "parts": [{"type": "text", "text": text}]}


def text_of(holder: dict) -> str:
    return "".join(part["text"] for part in holder.get("parts", []) if part["type"] == "text")


class Agent:
    """Behaves as `peers/agent_behaviour.py` describes, with the same lines in `log`."""

    def __init__(self, lab: Lab):
        self.log = ""
        self._sessions: dict[str, list[str]] = defaultdict(list)
        self._tasks: dict[str, dict] = {}
        self._cancelled: dict[str, threading.Event] = defaultdict(threading.Event)
        self.web = lab.web(self._answer)
        self.url = self.web.url

    def _answer(self, request: Request) -> Response:
        if request.method == "GET":
            card = {"name": "Travel agent", "url": self.url, "version": "1", "capabilities": {"streaming": True}}
            card["skills"] = [{"id": "talk", "name": "Talk"}]
            return Response(card) if request.path == "/.well-known/agent.json" else Response(status=404)
        envelope, params = {"jsonrpc": "2.0", "id": request.json["id"]}, request.json["params"]
        match request.json["method"]:
            case "tasks/sendSubscribe":
                return Response.events(event(envelope | {"result": update}) for update in self._run(params))
            case "tasks/send":
                list(self._run(params))
            case "tasks/cancel":
                self.log += f"cancelled {params['id']}\n"
                self._set_status(params["id"], "canceled")
                self._cancelled[params["id"]].set()
            case "tasks/get":
                pass
            case _:
                return Response(envelope | {"error": {"code": -32601, "message": "Method not found"}})
        return Response(envelope | {"result": self._tasks[params["id"]]})

    def _run(self, params: dict) -> Iterator[dict]:
        task_id, session, text = params["id"], params.get("sessionId") or str(uuid.uuid4()), text_of(params["message"])
        was_asked = task_id in self._tasks and self._tasks[task_id]["status"]["state"] == "input-required"
        self._tasks[task_id] = {"id": task_id, "sessionId": session}
        self._sessions[session].append(text)
        yield self._set_status(task_id, "working")
        self.log += f"received {text}\n"
        match "booked" if was_asked else text.partition(" ")[0]:
            case "booked":
                yield from self._finish(task_id, f"Booked {text}")
            case "chunks":
                yield from self._finish(task_id, "one ", "two ", "three")
            case "ask":
                yield self._set_status(task_id, "input-required", "Which city?")
            case "remember":
                yield from self._finish(task_id, " | ".join(self._sessions[session]))
            case "hang":
                self._cancelled[task_id].wait(PATIENCE)
                yield self._set_status(task_id, "canceled")
            case "fail":
                yield self._set_status(task_id, "failed", "The kitchen is closed.")
            case _:
                yield from self._finish(task_id, f"echo: {text}")

    def _set_status(self, task_id: str, state: str, text: str = "") -> dict:
        status = {"state": state} | ({"message": message("agent", text)} if text else {})
        self._tasks[task_id]["status"] = status
        return {"id": task_id, "status": status, "final": state != "working"}

    def _finish(self, task_id: str, *pieces: str) -> Iterator[dict]:
        parts = [{"type": "text", "text": piece} for piece in pieces]
        self._tasks[task_id]["artifacts"] = [{"index": 0, "parts": parts}]
        for part in parts:
            chunk = {"index": 0, "parts": [part], "append": part is not parts[0], "lastChunk": part is parts[-1]}
            yield {"id": task_id, "artifact": chunk}
        yield self._set_status(task_id, "completed")


def run_client(a2a: A2A, steps: list[dict]) -> list[dict]:
    """Takes the steps of `peers/client_steps.py`, and gives results of the same form."""
    results: list[dict] = []
    for step in steps:
        latest, same = results[-1] if results else {}, step.get("same")
        task_id = step.get("id") or (latest["id"] if same == "task" or "text" not in step else str(uuid.uuid4()))
        outcome = {"id": task_id, "context": latest["context"] if same else str(uuid.uuid4()), "text": "", "chunks": []}
        for update in _updates(a2a, step, outcome):
            assert update["id"] == task_id
            _fold(outcome, update)
        results.append(outcome)
    return results


def _updates(a2a: A2A, step: dict, outcome: dict) -> list[dict]:
    if step["op"] in ("get", "cancel"):
        return [a2a.rpc(f"tasks/{step['op']}", {"id": outcome["id"]})]
    params = {"id": outcome["id"], "sessionId": outcome["context"], "message": message("user", step["text"])}
    if step["op"] == "send":
        return [a2a.rpc("tasks/send", params)]
    events = a2a.events("tasks/sendSubscribe", params)
    if step["op"] == "start":
        # This version cannot send without waiting, so a client hangs up on a stream instead.
        return [next(events)]
    updates = list(events)
    assert updates[-1]["final"]
    return updates


def _fold(outcome: dict, update: dict) -> None:
    if status := update.get("status"):
        outcome |= {"state": status["state"], "status": text_of(status.get("message", {}))}
    if "artifacts" in update:
        outcome["text"] = "".join(map(text_of, update["artifacts"]))
    if artifact := update.get("artifact"):
        chunk = text_of(artifact)
        outcome["text"] = outcome["text"] + chunk if artifact.get("append") else chunk
        outcome["chunks"] += [chunk] if chunk else []
