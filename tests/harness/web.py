"""A function as an HTTP server that records its requests."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    """A dict or a list is sent as JSON, and an iterator as one chunk for each item."""

    body: str | bytes | dict | list | Iterator[str | bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def events(cls, chunks) -> "Response":
        return cls(iter(chunks), headers={"Content-Type": "text/event-stream"})


def event(data: object, name: str | None = None) -> str:
    """One server-sent event."""
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data, ensure_ascii=False)}\n\n"


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "WebServer"

    def handle(self) -> None:
        # Clients hang up on purpose, when they cancel or time out.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self) -> None:
        request = Request(self.command, self.path, self.headers, self.read_body())
        self.server.requests.append(request)
        response = self.server.handler(request)
        body, headers = response.body, response.headers
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | headers
        self.send_response(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        if isinstance(body, str | bytes):
            self.send_header("Content-Length", str(len(as_bytes(body))))
            self.end_headers()
            self.wfile.write(as_bytes(body))
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, map(as_bytes, body)):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_) -> None:
        """Silent, because `requests` holds the same."""


class WebServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler: Callable[[Request], Response], port: int = 0):
        super().__init__(("127.0.0.1", port), Handler)
        self.handler = handler
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()
