"""Servers on loopback that know whether they were reached."""

import ssl
from pathlib import Path
from urllib.parse import unquote

from harness import Request, Response, WebServer

GREETING = "Hello from the target."


def greet(request: Request) -> Response:
    if request.path.startswith("/redirect?"):
        return Response(status=302, headers={"Location": unquote(request.path.partition("?")[2])})
    return Response(GREETING, headers={"Content-Type": "text/plain"})


def request_for(host: str) -> str:
    return f"GET / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"


class Target(WebServer):
    """Counts connections, also those that bring no request. With a certificate and its key, it speaks TLS."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0, tls: tuple[Path, Path] | None = None):
        self.host, self.connections, self.tls = host, 0, None
        if tls:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(*tls)
        super().__init__(greet, port)
        self.port = self.server_port
        self.url = f"https://localhost:{self.port}" if tls else f"http://{host}:{self.port}"

    def server_bind(self) -> None:
        self.socket.bind((self.host, self.server_address[1]))
        self.server_port = self.socket.getsockname()[1]

    def get_request(self):
        connection, address = super().get_request()
        self.connections += 1
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        return connection, address
