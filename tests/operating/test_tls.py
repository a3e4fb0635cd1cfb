"""The main listener with `[tls]`."""

import socket
import ssl

import grpc
import httpx
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc

from harness.process import PATIENCE
from operating.issuer import certificate

TLS = 'tls = { cert = "cert.pem", key = "key.pem" }\n'


@pytest.fixture(scope="module")
def cert(module_lab):
    return certificate(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, cert):
    return module_lab.serve(TLS + 'plugins.calc.source = "builtin:calc"\ncallers.ann.key = "ann-key"')


def test_a_client_that_checks_the_certificate_is_served_and_the_card_says_https(gateway, cert):
    with httpx.Client(verify=ssl.create_default_context(cafile=cert), trust_env=False, timeout=PATIENCE) as client:
        card = client.get(f"{gateway.url}/.well-known/agent-card.json").json()
    assert gateway.url.startswith("https://")
    assert card["url"].rstrip("/") == gateway.url


def test_grpc_shares_the_port(gateway, cert):
    task = gateway.with_key("ann-key").a2a.send("6 * 7", skill="calc__evaluate")
    credentials, options = grpc.ssl_channel_credentials(cert.read_bytes()), [("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(gateway.url.removeprefix("https://"), credentials, options) as channel:
        request, key = a2a_pb2.GetTaskRequest(id=task["id"]), [("authorization", "Bearer ann-key")]
        seen = a2a_pb2_grpc.A2AServiceStub(channel).GetTask(request, metadata=key)
    assert seen.artifacts[0].parts[0].text == "42"


def test_plain_http_and_a_silent_peer_hold_up_nobody(gateway):
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)):
        with pytest.raises(httpx.TransportError):
            httpx.get(gateway.url.replace("https", "http") + "/healthz", trust_env=False, timeout=PATIENCE)
        assert gateway.with_key("ann-key").call("calc__evaluate", expression="6 * 7").text == "42"


@pytest.mark.parametrize("fault", ["missing", "no PEM", "another key"])
def test_a_certificate_that_cannot_serve_stops_the_start(lab, cert, fault):
    certificate(lab).unlink()
    if fault != "missing":
        lab.write("cert.pem", cert.read_bytes() if fault == "another key" else "hello")
    lab.write("sandgate.toml", TLS)
    result = lab.cli("serve", "--listen", "127.0.0.1:0")
    assert result.returncode == 2
    assert "tls" in result.stderr
    assert "Listening" not in result.stderr
