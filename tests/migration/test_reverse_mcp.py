"""A tool server dials in by WebSocket."""

import json

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from harness import PEERS, eventually, free_port, python
from migration import cleverchatty

WORKER = {"worker": {"transport": "reverse_mcp", "auth_token": "s3cret", "interface": "none"}}
HEADERS = {"X-MCP-Server-Name": "worker", "Authorization": "Bearer s3cret"}


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve('upstreams.worker.reverse.token = "s3cret"')


def dial(lab, url: str, headers: dict, label: str, *certificate):
    return lab.spawn("worker", [python(), PEERS / "mcp_dial_in.py", url, json.dumps(headers), label, *certificate])


def is_served_by(gateway, label: str) -> bool:
    reply = gateway.as_operator().call("worker__whoami")
    return reply.status == 200 and reply.data["arguments"] == [label]


def test_tools_come_with_a_connection_move_to_the_next_and_go_with_the_last(lab, gateway):
    url = gateway.url.replace("http", "ws") + "/ws"
    assert "worker__echo" not in gateway.tools()

    dial(lab, url, HEADERS, "first").wait_for(lambda: is_served_by(gateway, "first"))
    second = dial(lab, url + "?server_name=worker&token=s3cret", {}, "second")
    second.wait_for(lambda: is_served_by(gateway, "second"))
    second.kill()

    eventually(lambda: not gateway.sources()["worker"]["ready"])
    assert gateway.call("worker__whoami").body["kind"] in ("unavailable", "not-found")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("token=s3cret", 400),
        ("server_name=worker", 401),
        ("server_name=worker&token=guess", 401),
        ("server_name=stranger&token=s3cret", 401),
    ],
)
def test_a_wrong_name_or_token_is_refused(gateway, query, status):
    with (
        pytest.raises(InvalidStatus) as refusal,
        connect(f"{gateway.url.replace('http', 'ws')}/ws?{query}", proxy=None),
    ):
        pass

    assert refusal.value.response.status_code == status


def test_cleverchatty_settings_open_a_listener_for_it_alone(lab):
    address = f"127.0.0.1:{free_port()}"
    settings = {"enabled": True, "listen_host": address, "tls": {"enabled": False}}
    gateway = cleverchatty.serve(lab, tools_servers=WORKER, reverse_mcp_settings=settings)

    worker = dial(lab, f"ws://{address}/", HEADERS | {"Authorization": "s3cret"}, "plain")

    worker.wait_for(lambda: is_served_by(gateway, "plain"))
    assert httpx.get(f"http://{address}/health", trust_env=False).text.strip() == "OK"
    assert httpx.get(f"http://{address}/api/v1/tools", trust_env=False).status_code == 404


def test_that_listener_speaks_tls(lab):
    subject = ["-subj", "/CN=gateway", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    lab.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files]).check_returncode()
    address = f"127.0.0.1:{free_port()}"
    tls = {"enabled": True, "cert_file": "cert.pem", "key_file": "key.pem"}
    settings = {"enabled": True, "listen_host": address, "tls": tls}
    gateway = cleverchatty.serve(lab, tools_servers=WORKER, reverse_mcp_settings=settings)

    worker = dial(lab, f"wss://{address}/ws", HEADERS, "secure", "cert.pem")

    worker.wait_for(lambda: is_served_by(gateway, "secure"))
