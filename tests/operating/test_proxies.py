"""The proxy variables. The proxy answers by itself, and forwards nothing."""

import ssl

import pytest

from harness import Response, say
from harness.web import Handler
from operating.issuer import certificate

# This address leads to the test's own servers, but the gateway does not take it for loopback.
HOST = "0.0.0.0"


@pytest.fixture
def proxy(lab):
    """A model that also takes `CONNECT`, and then speaks TLS. `tunnels` holds where each was to lead."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate(lab, HOST), lab.directory / "key.pem")
    proxy = lab.model(say("By proxy."))
    proxy.tunnels = []

    class Tunnel(Handler):
        def do_CONNECT(self):
            proxy.tunnels.append(self.path)
            self.send_response(200)
            self.end_headers()
            with context.wrap_socket(self.connection.dup(), server_side=True) as inner:
                Handler(inner, self.client_address, self.server)
            self.close_connection = True

    proxy.RequestHandlerClass = Tunnel
    return proxy


def chat(lab, url, **env):
    lab.write("sandgate.toml", 'agent.model = "mine:test"\nproviders.mine.base_url = "${URL}/v1"')
    result = lab.cli("chat", "-p", "Hi", URL=url, SSL_CERT_FILE=lab.directory / "cert.pem", **env)
    return result.stdout.strip() or result.stderr


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"])
def test_https_goes_through_a_tunnel(lab, proxy, variable):
    address = lab.dead_url().replace("http://127.0.0.1", HOST)
    assert chat(lab, f"https://{address}", **{variable: proxy.url}) == "By proxy."
    assert proxy.tunnels == [address]


@pytest.mark.parametrize(
    ("host", "exempt", "answer"),
    [
        (HOST, "", "By proxy."),
        (HOST, "other.example", "By proxy."),
        (HOST, f"other.example, {HOST}", "Direct."),
        ("127.0.0.1", "", "Direct."),
        ("localhost", "", "Direct."),
    ],
)
def test_no_proxy_and_loopback_are_reached_directly(lab, proxy, host, exempt, answer):
    url = lab.model(say("Direct.")).url.replace("127.0.0.1", host)
    assert chat(lab, url, HTTP_PROXY=proxy.url, HTTPS_PROXY=proxy.url, NO_PROXY=exempt) == answer


def test_upstreams_and_plugins_use_the_proxy_too(lab):
    proxy, url = lab.web(lambda _: Response("by proxy")), lab.dead_url().replace("127.0.0.1", HOST)
    lab.write("api.json", '{"openapi": "3.1.0", "paths": {"/me": {"get": {"operationId": "me"}}}}')
    config = """
        upstreams.api = { openapi = "api.json", base_url = "${URL}" }
        plugins.probe = { source = "${PROBE}", allow.http = ["${URL}"] }
    """
    gateway = lab.serve(config, URL=url, HTTP_PROXY=proxy.url)
    assert gateway.call("api__me").text == "by proxy"
    assert gateway.call("probe__http", url=f"{url}/page").data["body"] == "by proxy"
    assert [request.path for request in proxy.requests] == [f"{url}/me", f"{url}/page"]
