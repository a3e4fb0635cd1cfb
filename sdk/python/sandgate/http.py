"""Requests to the origins that were granted with `allow.http`. The host adds the operator's secrets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict, Unpack
from urllib.parse import urlencode, urlsplit

from wit_world.imports import http as wit

from ._json import dump, load
from ._values import Json
from ._wire import host, millis

__all__ = ["Options", "Response", "get", "post", "send"]


@dataclass
class Response:
    """Header names are in lower case, and the values of a repeated header are joined by commas."""

    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx. No status raises."""
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body, read as UTF-8."""
        return self.body.decode(errors="replace")

    def json(self) -> Json:
        """The body, read as JSON."""
        return load(self.body)


class Options(TypedDict, total=False):
    """The keyword arguments of a request. `json` is sent as the body, and `timeout` is in seconds."""

    query: Mapping[str, object]
    headers: Mapping[str, str]
    body: bytes | str
    json: object
    timeout: float


def send(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request and reads the whole response."""
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(sorted(Options.__optional_keys__))
        raise TypeError(f"a request has no option `{min(unknown)}`; it takes {known}")
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    body = options.get("body", b"")
    if "json" in options:
        body = dump(options["json"])
        headers.setdefault("content-type", "application/json")
    if query := options.get("query"):
        parts = urlsplit(url)
        url = parts._replace(query="&".join(filter(None, [parts.query, urlencode(query, doseq=True)]))).geturl()
    payload = body.encode() if isinstance(body, str) else bytes(body)
    request = wit.Request(method, url, list(headers.items()), payload, millis(options.get("timeout")), None)
    response = host(wit.send, request)
    received: dict[str, list[str]] = {}
    for name, value in response.headers:
        received.setdefault(name.lower(), []).append(value)
    return Response(response.status, {name: ", ".join(values) for name, values in received.items()}, response.body)


def get(url: str, **options: Unpack[Options]) -> Response:
    """Sends a GET request."""
    return send("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    """Sends a POST request."""
    return send("POST", url, **options)
