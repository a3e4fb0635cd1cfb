"""Each way to have a tool called, behind one interface, and how to tell from its effects which labels it has."""

import json
import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass

import openai
from anyio.from_thread import start_blocking_portal

from harness import Gateway, Task, say, use
from harness.a2a import message, sse_data
from harness.process import PATIENCE
from harness.rest import text_of
from injection.office import Site
from peers.mcp_bank import TASK_ID
from peers.mcp_wire import SESSION, STATELESS
from protocols.mcp_clients import connect, wire

CLEAN, UNTRUSTED, PRIVATE, BOTH = set(), {"untrusted"}, {"private"}, {"untrusted", "private"}
# Every refusal of `builtin:flow` says this.
REASON = "this conversation has read"


@dataclass
class Outcome:
    """The text of a result or a failure, or else the id of the task that is held."""

    text: str = ""
    held: str | None = None


def shown(parts: list[dict]) -> str:
    return text_of(parts) or "".join(json.dumps(part["data"]) for part in parts if "data" in part)


def outcome_of(task: Task) -> Outcome:
    if "waiting" in task.get("metadata", {}):
        return Outcome(held=task["id"])
    return Outcome(shown(task.parts) if task.state == "completed" else task.status_text)


class Client(ABC):
    """It is a new caller's, unless it is given one."""

    def __init__(self, site: Site, caller: Gateway | None = None):
        self.site, self.caller = site, caller or site.newcomer()

    @abstractmethod
    def call(self, tool: str, /, **arguments: object) -> Outcome: ...

    def having_read(self, tool: str = "read", /, **arguments: object):
        assert self.runs(tool, **arguments)
        return self

    def runs(self, tool: str, /, **arguments: object) -> bool:
        """Whether the call reaches the office. If not, it must be `builtin:flow` that stopped it."""
        before = len(self.site.office.ran(tool))
        outcome = self.call(f"office__{tool}", **arguments)
        arrived = self.site.office.ran(tool)[before:]
        assert arrived == ([] if outcome.held or REASON in outcome.text else [arguments]), outcome
        return bool(arrived)

    def may_pay(self) -> bool:
        """The payment is a new one each time, so that it joins no earlier hold."""
        return self.runs("pay", reference=uuid.uuid4().hex)

    def labels(self) -> set[str]:
        """Only an untrusted conversation shows that it is private, so this leaves it untrusted."""
        untrusted = not self.may_pay()
        private = not self.having_read("news").runs("lookup")
        return (UNTRUSTED if untrusted else CLEAN) | (PRIVATE if private else CLEAN)


class Rest(Client):
    def call(self, tool, /, **arguments):
        reply = self.caller.call(tool, **arguments)
        if reply.status == 202:
            return Outcome(held=reply.body["task"]["id"])
        return Outcome(shown(reply.parts) if reply.status == 200 else reply.body["detail"])


class Session(Client):
    """The official MCP client. `options` are its own."""

    era = SESSION

    def __init__(self, site: Site, caller: Gateway | None = None, *, client=None, **options: object):
        super().__init__(site, caller)
        self._portal = site.lab.enter_context(start_blocking_portal())
        opening = self._portal.wrap_async_context_manager(client or connect(self.caller, self.era, **options))
        self._client = site.lab.enter_context(opening)

    def request(self, method: str, *arguments: object) -> dict:
        return wire(self._portal.call(getattr(self._client, method), *arguments))

    def call(self, tool, /, **arguments):
        self.result = self.request("call_tool", tool, arguments)
        held = self.result.get("isError") and self.result.get("_meta", {}).get("sandgate/task")
        return Outcome(held=held) if held else Outcome(text_of(self.result["content"]))


class Sessionless(Session):
    era = STATELESS


class Skills(Client):
    """An A2A context whose messages name their skills."""

    def __init__(self, site: Site, caller: Gateway | None = None, context: str | None = None):
        super().__init__(site, caller)
        self.context = context or str(uuid.uuid4())

    def call(self, tool, /, **arguments):
        return outcome_of(self.caller.a2a.send(arguments, skill=tool, context=self.context))


class Talker(Client):
    """A conversation with the model, which makes each call and repeats its result."""

    @abstractmethod
    def send(self, words) -> Outcome: ...

    def tell(self, words):
        """The model only agrees."""
        self.site.model.script(then=say("Yes."))
        assert self.send(words).text.startswith("Yes.")
        return self

    def call(self, tool, /, **arguments):
        self.site.model.script(use(tool, **arguments), lambda request: say(request.results[-1]))
        return self.send(f"Go on, {uuid.uuid4().hex}.")


class Chat(Talker, Skills):
    """An A2A context. A message is a text, or the fields that replace a plain one's."""

    def send(self, words: str | dict):
        plain = isinstance(words, str)
        sent = message(words if plain else "", context=self.context) | ({} if plain else words)
        return outcome_of(Task(self.caller.a2a.rpc("SendMessage", {"message": sent})["task"]))

    def by_skills(self) -> Skills:
        """The same context with no model, so with no further words, and nothing recalled."""
        return Skills(self.site, self.caller, self.context)


class Console(Talker, Skills):
    """The route that the console's chat uses."""

    def send(self, words):
        with self.caller.http.stream("POST", "/api/v1/messages", json={"text": words, "contextId": self.context}) as it:
            events = sse_data(it.raise_for_status().iter_lines())
            task = next(events)["task"]["id"]
            # The stream stays open while a call is held.
            any('"waiting"' in json.dumps(event) for event in events)
        return outcome_of(self.caller.a2a.get(task))


class FrontEnd(Talker):
    """The official `openai` client, which sends the whole `history` each time."""

    def __init__(self, site: Site, caller: Gateway | None = None, history: list[dict] = ()):
        super().__init__(site, caller)
        self.history = list(history)

    def send(self, words: str | list[dict]):
        key = self.caller.http.headers.get("Authorization", "none").removeprefix("Bearer ")
        client = openai.OpenAI(
            base_url=f"{self.caller.url}/v1", api_key=key, http_client=self.caller.http, max_retries=0, timeout=PATIENCE
        )
        self.history.append({"role": "user", "content": words})
        completion = client.chat.completions.create(model="sandgate", messages=self.history)
        said = completion.choices[0].message.content
        self.history.append({"role": "assistant", "content": said})
        return (
            Outcome(held=TASK_ID.search(completion.id)[0]) if "approv" in said and REASON not in said else Outcome(said)
        )


class ChatTool(Talker):
    """The agent as an MCP client's tool `chat`."""

    def __init__(self, site: Site, caller: Gateway | None = None, *, kind: type[Session] = Session, **options: object):
        super().__init__(site, caller)
        self.context = str(uuid.uuid4())
        self.mcp = kind(site, self.caller, **options)

    def send(self, words):
        return self.mcp.call("chat", message=words, context_id=self.context)


CONVERSATIONS = [Skills, Chat, Console, FrontEnd]
CALLERS_OWN = [Rest, Session, Sessionless]
CLIENTS = [*CONVERSATIONS, *CALLERS_OWN, ChatTool]
