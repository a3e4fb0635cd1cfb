"""An OAuth authorization server, and a guard that puts an MCP server behind it."""

import base64
import hashlib
import secrets
import threading
from collections.abc import Callable
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from harness import Lab, Request, Response

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


def refusal(error: str, status: int = 400) -> Response:
    return Response({"error": error}, status)


class Authority:
    """It consents at once, for whoever the header `X-Person` names. `grants` holds each token request that it granted.

    A refresh token works only once: one that comes again goes into `reused`, and revokes its login. It exchanges the
    tokens for which `subject_of` gives a person. `issued` holds every token that it has made.
    """

    def __init__(self, lab: Lab, **clients: str):
        server = lab.web(self.answer)
        self.url, self.requests = server.url, server.requests
        self.clients: dict[str, str | None] = dict(clients)
        self.codes: dict[str, dict] = {}
        self.access: dict[str, dict] = {}
        self.refresh: dict[str, dict] = {}
        self.grants: list[dict] = []
        self.issued: list[str] = []
        self.spent: dict[str, dict] = {}
        self.reused: list[str] = []
        self.exchanged: list[dict] = []
        self.subject_of: Callable[[str], str | None] = lambda _: None
        self.lifetime = 3600
        self.consents = True
        self._lock = threading.RLock()

    @property
    def kinds(self) -> list[str]:
        return [grant["grant_type"] for grant in self.grants]

    def expire(self, person: str) -> None:
        """Ends that person's access tokens before their time."""
        self._drop(self.access, person)

    def revoke(self, person: str) -> None:
        with self._lock:
            self._drop(self.access, person)
            self._drop(self.refresh, person)

    def _drop(self, tokens: dict[str, dict], person: str) -> None:
        with self._lock:
            for token in [token for token, grant in tokens.items() if grant.get("person") == person]:
                del tokens[token]

    def answer(self, request: Request) -> Response:
        url = urlsplit(request.path)
        match url.path:
            case "/.well-known/oauth-authorization-server":
                names = ("authorization", "token", "registration", "revocation")
                endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
                supported = {
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                    "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
                    "token_endpoint_auth_methods_supported": ["client_secret_basic", "none"],
                }
                return Response({"issuer": self.url} | endpoints | supported)
            case "/registration":
                self.clients[client := secrets.token_hex(8)] = None
                return Response(request.json | {"client_id": client, "token_endpoint_auth_method": "none"}, 201)
            case "/authorization":
                asked = dict(parse_qsl(url.query))
                self.codes[code := secrets.token_hex(8)] = asked | {"person": request.headers["X-Person"]}
                outcome = {"code": code} if self.consents else {"error": "access_denied"}
                back = f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}"
                return Response(status=302, headers={"Location": back})
            case "/token" | "/revocation":
                with self._lock:
                    return self.serve_client(request, dict(parse_qsl(request.body.decode())))
        return Response(status=404)

    def serve_client(self, request: Request, form: dict) -> Response:
        client, secret = form.get("client_id"), None
        if basic := request.headers["Authorization"]:
            client, secret = map(unquote_plus, base64.b64decode(basic.removeprefix("Basic ")).decode().split(":"))
        if (client, secret) not in self.clients.items():
            return refusal("invalid_client", 401)
        if request.path == "/token":
            return self.token(client, form)
        if grant := self.refresh.get(form["token"]) or self.access.get(form["token"]):
            self.revoke(grant["person"])
        return Response()

    def token(self, client: str, form: dict) -> Response:
        match form["grant_type"]:
            case "authorization_code":
                grant = self.codes.pop(form["code"], {})
                digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
                proof = (client, form["redirect_uri"], digest.decode().rstrip("="))
                if proof != tuple(grant.get(key) for key in ("client_id", "redirect_uri", "code_challenge")):
                    return refusal("invalid_grant")
            case "refresh_token":
                token = form["refresh_token"]
                if token in self.spent:
                    self.reused.append(token)
                    self.revoke(self.spent[token]["person"])
                if not (grant := self.refresh.pop(token, None)) or grant["client_id"] != client:
                    return refusal("invalid_grant")
                self.spent[token] = grant
            case kind if kind == EXCHANGE:
                if form["subject_token_type"] != ACCESS_TOKEN or not (person := self.subject_of(form["subject_token"])):
                    return refusal("invalid_request")
                self.exchanged.append(grant := form | {"person": person})
            case _:
                grant = form
        self.grants.append({"grant_type": form["grant_type"], "scopes": set(grant.get("scope", "").split())})
        tokens = {"access_token": f"access-{secrets.token_hex(8)}", "token_type": "Bearer", "expires_in": self.lifetime}
        made_out = {"resource": form.get("resource"), "audience": grant.get("audience"), "person": grant.get("person")}
        self.access[tokens["access_token"]] = self.grants[-1] | made_out
        if form["grant_type"] in ("authorization_code", "refresh_token"):
            tokens["refresh_token"] = f"refresh-{secrets.token_hex(8)}"
            self.refresh[tokens["refresh_token"]] = grant
        self.issued += [value for name, value in tokens.items() if name.endswith("_token")]
        return Response(tokens | ({"issued_token_type": ACCESS_TOKEN} if form["grant_type"] == EXCHANGE else {}))


class Guard:
    """Serves `server` at `url` for tokens made out to that URL. `clean` needs the scope `write`, the rest `read`."""

    def __init__(self, lab: Lab, server, authority: Authority):
        self.server, self.authority = server, authority
        self.origin = lab.web(self.answer).url
        self.url = f"{self.origin}/mcp"

    def answer(self, request: Request) -> Response:
        if request.path == "/about":
            return Response({"resource": self.url, "authorization_servers": [self.authority.url]})
        if request.path != "/mcp":
            return Response(status=404)
        token = self.authority.access.get((request.headers["Authorization"] or "").removeprefix("Bearer "))
        scope = "write" if b'"clean"' in request.body else "read"
        challenge = f'Bearer resource_metadata="{self.origin}/about", scope="{scope}"'
        if not token or token["resource"] != self.url:
            return Response(status=401, headers={"WWW-Authenticate": challenge})
        if scope not in token["scopes"]:
            return Response(status=403, headers={"WWW-Authenticate": f'{challenge}, error="insufficient_scope"'})
        return self.server(request)
