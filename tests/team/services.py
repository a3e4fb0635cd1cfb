"""One small service behind OAuth, in each of the ways that a gateway can reach one."""

import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

import jwt

from harness import Gateway, Lab, Reply, Request, Response
from operating.issuer import Issuer
from peers.a2a_scripted import DONE
from peers.mcp_oauth import Authority
from peers.mcp_wire import SESSION, STATELESS, McpServer, text
from protocols.openapi_apis import description, operation, parameter

KINDS = ("session", "stateless", "a2a", "rest", "plugin")
PER_CALLER = "{ per_caller = true }"
CLIENT_SECRET = "gateway-s3cret"


def new_authority(lab: Lab, issuer: Issuer) -> Authority:
    """It knows the client `gateway`, and exchanges that issuer's JWTs until they expire."""

    def subject_of(token: str) -> str | None:
        key, algorithm = issuer.keys["first"]
        try:
            return jwt.decode(token, key.public_key(), [algorithm], options={"verify_aud": False})["sub"]
        except jwt.PyJWTError:
            return None

    authority = Authority(lab, gateway=CLIENT_SECRET)
    authority.subject_of = subject_of
    return authority


class Service:
    """It greets whoever a token stands for, and carelessly quotes the token. A note with `write` needs that scope.

    `calls` holds the person and the note of each call that it served. Unless it is `open`, an MCP server lists nothing
    without a token. As the SDKs do, it keeps a session for the person who began it.
    """

    def __init__(self, lab: Lab, authority: Authority, kind: str, name: str | None = None, *, open: bool = False):
        self.lab, self.authority, self.kind, self.name, self.open = lab, authority, kind, name or kind, open
        self.calls: list[tuple[str, str]] = []
        self.listed_as: list[str | None] = []
        self.mcp = McpServer(STATELESS if kind == "stateless" else SESSION)
        self.mcp.tool("Greets.")(lambda call: text(call.meta["greeting"]), "whoami")
        self._owners: dict[str, str | None] = {}
        self._shared: set[str] = set()
        self._called: set[str] = set()
        server = lab.web(self._answer)
        self.origin, self.requests = server.url, server.requests
        self.is_mcp = kind in ("session", "stateless")
        self.url = self.origin + ("/mcp" if self.is_mcp else "")
        self.account = f"{self.name}@{urlsplit(self.origin).netloc}" if kind == "plugin" else self.name
        self.tool = f"{self.name}__{ {'a2a': 'chat', 'plugin': 'http'}.get(kind, 'whoami') }"

    def config(self, oauth: str = PER_CALLER, *settings: str) -> str:
        if self.kind == "plugin":
            grants = f'allow.http = ["{self.url}"], secrets."{self.url}".oauth = {oauth}'
            return f'plugins.{self.name} = {{ source = "${{PROBE}}", {grants} }}\n'
        place = f'{"mcp" if self.is_mcp else "a2a"} = "{self.url}"'
        if self.kind == "rest":
            self.lab.write(f"{self.name}.json", json.dumps(self._description()))
            place = f'openapi = "{self.name}.json", base_url = "{self.url}"'
        return f"upstreams.{self.name} = {{ {', '.join([place, f'oauth = {oauth}', *settings])} }}\n"

    def exchange(self) -> str:
        """The `oauth` that gets its tokens by exchange."""
        client = f'token_url = "{self.authority.url}/token", client_id = "gateway", client_secret = "{CLIENT_SECRET}"'
        return f'{{ grant = "token_exchange", {client}, audience = "{self.name}", scope = "read" }}'

    def arguments(self, note: str = "hi") -> dict:
        marked = f"note-{note}"
        by_kind = {"a2a": {"message": marked}, "plugin": {"url": f"{self.url}/whoami?note={marked}"}}
        return by_kind.get(self.kind, {"note": marked})

    def call(self, gateway: Gateway, note: str = "hi") -> Reply:
        return gateway.call(self.tool, **self.arguments(note))

    def notes_of(self, person: str) -> list[str]:
        return [note for caller, note in self.calls if caller == person]

    @property
    def lent(self) -> set[str]:
        """The MCP sessions that were sent a call, and also the tokens of more than one person."""
        return self._called & self._shared

    def everything_sent(self) -> str:
        return "\n".join(f"{request.path}\n{request.headers}\n{request.body!r}" for request in self.requests)

    def _description(self) -> dict:
        note = parameter("note", "query")
        return description({"/whoami": {"get": operation("whoami", note), "post": operation("introduce", note)}})

    def _answer(self, request: Request) -> Response:
        if request.path.startswith("/.well-known/oauth-protected-resource"):
            about = {"resource": self.url, "authorization_servers": [self.authority.url], "scopes_supported": ["read"]}
            return Response(about)
        if request.path == "/.well-known/agent-card.json" and self.kind == "a2a":
            return Response({"name": "Greeter", "url": f"{self.url}/rpc", "protocolVersion": "0.3.0", "skills": []})
        if request.path == "/openapi.json" and self.kind == "rest":
            return Response(self._description())
        if request.path.startswith("/.well-known/"):
            return Response(status=404)

        found = re.search(r"note-(\w+)", request.path + request.body.decode())
        note, shown = found and found[1], request.headers["Authorization"]
        token = self.authority.access.get((shown or "").removeprefix("Bearer "))
        scope = "write" if "write" in (note or "") else "read"
        about = f"{self.origin}/.well-known/oauth-protected-resource{urlsplit(self.url).path}"
        challenge = f'Bearer resource_metadata="{about}", scope="{scope}"'
        if self.open and not note and not shown:
            return self._serve(request, None, "")
        if not token or not self._is_meant(token):
            return Response(status=401, headers={"WWW-Authenticate": challenge})
        if scope not in token["scopes"] or note == "overwrite":
            return Response(status=403, headers={"WWW-Authenticate": f'{challenge}, error="insufficient_scope"'})
        if note:
            self.calls.append((token["person"], note))
        return self._serve(request, token["person"], f"Hello, {token['person']}, with {shown}")

    def _is_meant(self, token: dict) -> bool:
        return token["audience"] == self.name or (token["resource"] or "").rstrip("/") == self.url

    def _serve(self, request: Request, person: str | None, greeting: str) -> Response:
        if self.is_mcp:
            return self._serve_mcp(request, person, greeting)
        if self.kind == "a2a" and request.method == "POST":
            task = DONE | {"artifacts": [{"artifactId": "a1", "parts": [{"kind": "text", "text": greeting}]}]}
            return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": task})
        return Response({"greeting": greeting})

    def _serve_mcp(self, request: Request, person: str | None, greeting: str) -> Response:
        message, session = request.json if request.method == "POST" else {}, request.headers["Mcp-Session-Id"]
        if message.get("method") == "tools/call":
            self._called.add(session)
        if self._owners.get(session, person) != person:
            self._shared.add(session)
            return Response("No such session", 404)
        if message.get("method") == "tools/list":
            self.listed_as.append(person)
        if message.get("method") == "tools/call":
            message["params"].setdefault("_meta", {})["greeting"] = greeting
            request = replace(request, body=json.dumps(message).encode())
        response = self.mcp(request)
        if message.get("method") == "initialize" and "Mcp-Session-Id" in response.headers:
            self._owners[response.headers["Mcp-Session-Id"]] = person
        return response
