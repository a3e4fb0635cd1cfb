"""Tools for a scripted model to call, and a caller's side of a conversation, for the tests of the LLM loop."""

import json
import re
import threading

from harness import Gateway, Lab, Model, Task, Turn, use
from harness.a2a import message
from harness.providers.files import encoded, png
from peers.mcp_wire import STATELESS, McpServer, text

PICTURES = {
    "whole": ("image/png", png()),
    "broken": ("image/png", png()[:-16]),
    "mislabelled": ("image/jpeg", png()),
    "vector": ("image/svg+xml", b'<svg xmlns="http://www.w3.org/2000/svg"/>'),
}
PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"


def takes(**properties: str | dict) -> dict:
    typed = {name: {"type": it} if isinstance(it, str) else it for name, it in properties.items()}
    return {"type": "object", "properties": typed}


def numbered(size: int) -> str:
    """A text of about `size` bytes in which no word comes twice."""
    return " ".join(f"w{number:06}" for number in range(size // 8))


class Workshop(McpServer):
    """The upstream `shop`."""

    def __init__(self):
        super().__init__(STATELESS)
        self.holding = threading.Event()
        self.add("echo", takes(text="string"), lambda call: text(call.arguments["text"]))
        self.add("report", takes(size="integer"), lambda call: text(numbered(call.arguments["size"])))
        self.add("picture", takes(kind="string"), self.picture)
        self.add("hold", takes(), self.hold)

    def add(self, name: str, schema: dict, function=None, description: str = "Does one job.") -> None:
        """With no function, the tool returns its arguments."""
        self.tool(description, inputSchema=schema)(function or (lambda call: text(json.dumps(call.arguments))), name)

    def picture(self, call) -> dict:
        media_type, content = PICTURES[call.arguments["kind"]]
        image = {"type": "image", "mimeType": media_type, "data": encoded(content)}
        return {"content": [*text("The shop front.")["content"], image]}

    def hold(self, call) -> dict:
        self.holding.set()
        call.sleep(60)
        return text("Held.")


class Mind(McpServer):
    """The upstream `mind`: a memory and a library whose answers differ for each message."""

    CONFIG = 'agent.memory = "mind"\nagent.knowledge.source = "mind"\n'

    def __init__(self):
        super().__init__(STATELESS)
        self.tool("Recalls.")(lambda call: text(f"Recalled for {call.arguments['query'][:20]}"), "recall")
        self.tool("Keeps a turn.")(lambda _: text("kept"), "remember")
        self.tool("Looks up.")(lambda call: text(f"Looked up {call.arguments['query'][:20]}"), "knowledge_search")


def upstreams(lab: Lab, shop: McpServer | None = None, *, mind: bool = False) -> str:
    config = f'upstreams.shop.mcp = "{lab.web(shop or Workshop()).url}/mcp"\n'
    return config + (f'upstreams.mind.mcp = "{lab.web(Mind()).url}/mcp"\n{Mind.CONFIG}' if mind else "")


def attachment(name: str, media_type: str, content: bytes) -> dict:
    return {"filename": name, "mediaType": media_type, "raw": encoded(content)}


def text_so_far(task: Task) -> str:
    return "".join(part.get("text", "") for artifact in task.get("artifacts", []) for part in artifact["parts"])


def read_on(cut: str) -> Turn | None:
    """The call that the note in a cut text asks for."""
    note = re.search(r"read_result.*?\bid\W+([\w-]+).*?offset\W+(\d+)", cut, re.DOTALL)
    return use("read_result", id=note[1], offset=int(note[2])) if note else None


class Chat:
    """One conversation with a gateway of its own."""

    def __init__(self, lab: Lab, config: str):
        self.lab = lab
        self.gateway: Gateway = lab.serve(config)

    @classmethod
    def over(cls, lab: Lab, model: Model, api: str, *settings: str, shop=None, more: str = "") -> "Chat":
        """With the workshop's tools. `settings` are the provider's, and `more` is further config."""
        return cls(lab, model.config(api, *settings) + upstreams(lab, shop) + more)

    def send(self, words: str, *files: dict) -> Task:
        sent = message(words, context="chat")
        sent["parts"] += files
        return Task(self.gateway.a2a.rpc("SendMessage", {"message": sent})["task"])

    def cancel_at(self, moment: threading.Event, words: str) -> Task:
        moment.clear()
        task = self.gateway.a2a.start(words, context="chat")
        assert moment.wait(60), self.gateway.a2a.get(task["id"])
        return self.gateway.a2a.cancel(task["id"])

    def restart(self, config: str | None = None) -> None:
        self.gateway.stop()
        self.gateway = self.lab.serve(config)
