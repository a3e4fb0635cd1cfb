"""Bodies that are too large or too deep, and connections that are slow or idle."""

import contextlib
import itertools
import json
import select
import socket

import httpx
import pytest

from harness import Response, RpcError
from harness.a2a import message
from harness.process import PATIENCE
from operating.issuer import certificate

PROBE = 'store = "memory"\nplugins.probe.source = "${PROBE}"\n'
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
MCP = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json", "A2A-Version": "1.0"}
PATHS = ["/", "/message:send", "/mcp", "/api/v1/tools/probe__echo", "/api/v1/messages"]


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(PROBE)


def connect(lab, gateway, sent=b""):
    peer = lab.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port), PATIENCE))
    peer.sendall(sent)
    return peer


def until_closed(peer) -> bytes:
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while chunk := peer.recv(1 << 16):
            received += chunk
    return received


def head(path, length):
    fields = "".join(f"{name}: {value}\r\n" for name, value in MCP.items())
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{fields}{length}\r\n\r\n".encode()


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("is_chunked", [False, True], ids=["with a length", "chunked"])
def test_a_body_over_16_mib_is_refused(lab, gateway, path, is_chunked):
    size = (16 << 20) + 1
    start = head(path, "Transfer-Encoding: chunked") + b"%x\r\n" % size
    peer = connect(lab, gateway, start if is_chunked else head(path, f"Content-Length: {size}"))
    # The gateway may answer and hang up before it has read everything.
    with contextlib.suppress(ConnectionError):
        peer.sendall(b" " * size)
    assert peer.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("path", PATHS)
def test_json_nested_without_end_is_refused(gateway, path):
    response = gateway.http.post(path, content='{"a":' * 100_000 + "1" + "}" * 100_000, headers=MCP)
    assert response.status_code in (400, 415) or response.json()["error"]["code"] == -32700
    assert gateway.call("probe__echo", text="alive").text == "alive"


def test_a_message_nested_as_deep_as_allowed_can_be_read_back(gateway):
    def nested(depth):
        return {"text": "hi", "more": json.loads("[" * depth + "]" * depth)}

    task = gateway.a2a.send(nested(100), skill="probe__echo")
    assert gateway.a2a.get(task["id"])["history"][0]["parts"] == [{"data": nested(100)}]
    with pytest.raises(RpcError):
        gateway.a2a.send(nested(121), skill="probe__echo")


@pytest.mark.parametrize(
    "fields",
    [{"parts": [{"text": ""}] * 100_001}, {"messageId": "m" * 257}, {"contextId": "c" * 257}],
    ids=lambda fields: next(iter(fields)),
)
def test_too_many_parts_or_too_long_an_id_is_refused(gateway, fields):
    with pytest.raises(RpcError, match="-32602"):
        gateway.a2a.rpc("SendMessage", {"message": message("hi") | fields})


def test_an_upstreams_reply_without_end_is_cut_off(lab):
    api = lab.web(lambda _: Response(itertools.repeat(b"x" * (1 << 20))))
    lab.write("api.json", '{"openapi": "3.1.0", "paths": {"/all": {"get": {"operationId": "all"}}}}')
    gateway = lab.serve('upstreams.api = { openapi = "api.json", base_url = "${API}" }', API=api.url)
    assert gateway.call("api__all").failed("over-limit", "api")


def test_slow_and_idle_peers_are_closed_but_a_slow_call_is_not(lab):
    gateway = lab.serve(PROBE + 'connections.idle = "1s"')
    body = b'{"millis": 2500}'
    working = connect(lab, gateway, head("/api/v1/tools/probe__sleep", f"Content-Length: {len(body)}") + body)
    silent, half_a_head, kept_alive = (connect(lab, gateway, sent) for sent in (b"", HEALTH[:20], HEALTH))
    http2 = connect(lab, gateway, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
    stalled = {path: connect(lab, gateway, head(path, "Content-Length: 100") + b"{") for path in PATHS}

    assert until_closed(silent) == b""
    assert b"200 OK" not in until_closed(half_a_head)
    assert until_closed(kept_alive).startswith(b"HTTP/1.1 200")
    until_closed(http2)
    assert {path: until_closed(peer)[:12] for path, peer in stalled.items()} == dict.fromkeys(PATHS, b"HTTP/1.1 408")
    assert b"awake" in until_closed(working)


def test_a_head_that_trickles_in_is_not_waited_for(lab):
    peer = connect(lab, lab.serve('connections.idle = "1s"'), HEALTH[:-2] + b"X-Slow: ")
    for _ in range(300):
        if select.select([peer], [], [], 0.1)[0]:
            return
        with contextlib.suppress(ConnectionError):
            peer.send(b"x")
    pytest.fail("the connection is still open")


def test_a_tls_handshake_that_stalls_is_closed(lab):
    certificate(lab)
    gateway = lab.serve('connections.idle = "1s"\ntls = { cert = "cert.pem", key = "key.pem" }')
    assert until_closed(connect(lab, gateway, b"\x16\x03\x01")) == b""


def test_a_connection_over_the_limit_waits_for_a_free_place(lab):
    gateway = lab.serve("connections.max = 2")
    gateway.http.close()
    first, second = connect(lab, gateway, HEALTH), connect(lab, gateway, HEALTH)
    assert first.recv(12) == second.recv(12) == b"HTTP/1.1 200"
    third = connect(lab, gateway, HEALTH)
    assert select.select([third], [], [], 0.3)[0] == []
    first.close()
    assert third.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nHost: local", HEALTH], ids=["silent", "stalled", "done"])
def test_connections_with_no_request_make_way_for_a_new_one(lab, sent):
    gateway = lab.serve('connections = { max = 4, idle = "1h" }')
    gateway.http.close()
    for _ in range(4):
        connect(lab, gateway, sent)
    assert connect(lab, gateway, HEALTH).recv(12) == b"HTTP/1.1 200"


def test_a_reply_that_is_still_being_read_is_not_cut_off_to_make_way(lab):
    gateway = lab.serve(PROBE + "connections.max = 2")
    gateway.http.close()
    body = b'{"bytes": 9000000}'
    slow = connect(lab, gateway, head("/api/v1/tools/probe__flood", f"Content-Length: {len(body)}") + body)
    assert slow.recv(12) == b"HTTP/1.1 200"
    # Each of these waits until the one before it has made way.
    silent = [connect(lab, gateway) for _ in range(3)]
    assert until_closed(silent[1]) == b""
    assert len(until_closed(slow)) > 9_000_000


def test_json_that_would_take_a_gibibyte_is_refused_unparsed(gateway):
    body = b'{"text": [' + b"[[1]]," * 2_000_000 + b"1]}"
    response = gateway.http.post("/api/v1/tools/probe__echo", content=body)
    assert (response.status_code, "so many values" in response.text) == (413, True)


def test_a_peer_that_reads_nothing_loses_its_place(lab):
    gateway = lab.serve(PROBE + 'connections = { max = 1, idle = "1s" }')
    gateway.http.close()
    body = b'{"bytes": 9000000}'
    deaf = connect(lab, gateway, head("/api/v1/tools/probe__flood", f"Content-Length: {len(body)}") + body)
    deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    assert deaf.recv(12) == b"HTTP/1.1 200"
    assert connect(lab, gateway, HEALTH).recv(12) == b"HTTP/1.1 200"


def test_a_refusal_that_leaves_the_body_unread_says_that_the_connection_closes(lab, gateway):
    peer = connect(lab, gateway, head("/nowhere/at/all", "Content-Length: 1000000"))
    refusal = until_closed(peer).lower()
    assert refusal.startswith(b"http/1.1 404")
    assert b"connection: close" in refusal
