"""CleverChatty's CLI, server and config file, by their wire forms. It is a Go program with no package to install."""

import json
import uuid
from collections.abc import Iterator
from typing import NamedTuple

from harness import PEERS, Gateway, Lab, Model, Request, Response, python
from harness.a2a import result_of, sse_data
from harness.web import event

CONFIG_NAME = "cleverchatty_config.json"


def serve(lab: Lab, model: Model | None = None, **keys: object) -> Gateway:
    """Starts a gateway on a `cleverchatty_config.json`, with the scripted model or else the mock one."""
    config = {"model": "mock:any", "log_file_path": "stderr", "a2a_settings": {"enabled": True}}
    if model:
        config |= {"model": "openai:test", "openai": {"apikey": model.KEY, "base_url": model.base_url()}}
    lab.write(CONFIG_NAME, json.dumps(config | keys))
    return lab.serve()


def stdio(script: str, *args: str, **keys: object) -> dict:
    """An entry that starts one of the peers."""
    return {"command": str(python()), "args": [str(PEERS / script), *args], **keys}


class Status(NamedTuple):
    state: str
    texts: list[str]
    final: bool


class Cli:
    """Sends what the CLI sends, and fails on whatever would crash the CLI or pass it by."""

    def __init__(self, gateway: Gateway, agent_id: str = "ada", path: str = "/"):
        self.http = gateway.http
        self.path = path
        self.fields = {"contextId": f"session-1-{uuid.uuid4()}", "metadata": {"agent_id": agent_id}}

    def _request(self, method: str, text: str) -> dict:
        message = {"kind": "", "messageId": "", "role": "user", "parts": [{"kind": "text", "text": text}]}
        body = {
            "jsonrpc": "2.0",
            "id": str(uuid.uuid4()),
            "method": method,
            "params": {"message": message | self.fields},
        }
        return {"content": json.dumps(body), "headers": {"Content-Type": "application/json; charset=utf-8"}}

    def send(self, text: str) -> str:
        reply = result_of(self.http.post(self.path, **self._request("message/send", text)).json())
        assert (reply["kind"], reply["role"]) == ("message", "agent")
        return "".join(part["text"] for part in reply["parts"] if part["kind"] == "text")

    def stream(self, text: str) -> Iterator[Status]:
        with self.http.stream("POST", self.path, **self._request("message/stream", text)) as response:
            assert response.headers["content-type"].startswith("text/event-stream"), response.read()
            for update in map(result_of, sse_data(response.iter_lines())):
                if update["kind"] == "status-update" and "message" in update["status"]:
                    parts = update["status"]["message"]["parts"]
                    assert {part["kind"] for part in parts} == {"text"}
                    yield Status(update["status"]["state"], [part["text"] for part in parts], update["final"])

    def prompt(self, text: str) -> str:
        """The answer, which `-p` reads from the last status and the interactive screen from a progress event."""
        *progress, last = self.stream(text)
        assert (last.state, last.final) == ("completed", True), last
        assert ["response_received", last.texts[0], ""] in [status.texts for status in progress]
        return last.texts[0]


class Server:
    """Answers with the prompts of the session so far. Only a context id from the client makes a session."""

    def __init__(self, lab: Lab):
        self.messages: list[dict] = []
        self._sessions: dict[str, list[str]] = {}
        self.url = lab.web(self._answer).url

    def _answer(self, request: Request) -> Response:
        if request.method == "GET":
            return Response(CARD) if request.path == "/.well-known/agent.json" else Response("Not allowed", 405)
        envelope = {"jsonrpc": "2.0", "id": request.json["id"]}
        if request.json["method"] not in ("message/send", "message/stream"):
            return Response(envelope | {"error": {"code": -32601, "message": "Method not found"}}, 404)
        message = request.json["params"]["message"]
        self.messages.append(message)
        if not message.get("metadata", {}).get("agent_id"):
            cause = "message processing failed: agent ID is required"
            return Response(envelope | {"error": {"code": -32603, "message": "Internal error", "data": cause}}, 500)

        context = message.get("contextId", "")
        prompts = self._sessions.setdefault(context, []) if context else []
        prompt = next(part["text"] for part in message["parts"] if part["kind"] == "text")
        if not prompt.startswith("/"):
            prompts.append(prompt)
        answer = f"report on {prompt}" if prompt.startswith("/") else "heard " + " and ".join(prompts)
        if request.json["method"] == "message/send":
            return Response(envelope | {"result": agent_message(answer) | {"contextId": context}})
        updates = [
            status_update(context, "working", "thinking", "Thinking...", ""),
            status_update(context, "working", "response_received", answer, ""),
            status_update(context, "completed", answer),
        ]
        return Response.events(event(envelope | {"result": update}, "task_status_update") for update in updates)


CARD = {
    "name": "Weather expert",
    "description": "",
    "url": "",
    "version": "0.1.0",
    "provider": {"organization": ""},
    "capabilities": {"streaming": True},
    "defaultInputModes": ["text"],
    "defaultOutputModes": ["text"],
    "skills": [{"id": "ai_chat", "name": "Ask the expert", "description": "Knows the weather."}],
}


def agent_message(*texts: str) -> dict:
    parts = [{"kind": "text", "text": text} for text in texts]
    return {"kind": "message", "messageId": str(uuid.uuid4()), "role": "agent", "parts": parts}


def status_update(context: str, state: str, *texts: str) -> dict:
    status = {"state": state, "timestamp": "", "message": agent_message(*texts)}
    ids = {"taskId": "task-1", "contextId": context}
    return {"kind": "status-update", **ids, "final": state != "working", "status": status}
