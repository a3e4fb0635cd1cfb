"""An upstream's health is known with no call to it."""

import contextlib
import socket
import threading
import time

import pytest

from durability.ledger import DESCRIPTION
from harness import Response, eventually
from harness.metrics import total
from peers.a2a_scripted import DONE, scripted_agent
from peers.mcp_wire import ERAS, McpError, text
from upstreams.health import is_up, wait_until_down, wait_until_up
from upstreams.servers import Quiet, method_of

OFTEN = 'upstreams.peer.probe_interval = "200ms"\n'
PROBES = ("ping", "server/discover")


def start(lab, kind):
    """A server, its key in the config, and a call that it answers."""
    if kind == "a2a":
        server = scripted_agent(lab, {"message/send": {"result": DONE}})
        return server, f'upstreams.peer.a2a = "{server.url}"\n', ("peer__chat", {"message": "hi"})
    server = lab.web(Quiet(kind))
    return server, f'upstreams.peer.mcp = "{server.url}/mcp"\n', ("peer__greet", {})


def probes(server):
    return sum(method_of(request) in PROBES for request in server.requests)


@pytest.mark.parametrize("kind", [*ERAS, "a2a"])
def test_a_server_whose_balancer_answers_503_is_down_until_it_is_back(lab, kind):
    server, config, (tool, arguments) = start(lab, kind)
    gateway = lab.serve(config + OFTEN)
    assert is_up(gateway, "peer")

    working, server.handler = server.handler, lambda _: Response("No healthy upstream", 503)
    assert "503" in wait_until_down(gateway, "peer")
    server.handler = working
    wait_until_up(gateway, "peer")
    assert not any(method_of(request) in ("tools/call", "message/send") for request in server.requests)
    assert gateway.call(tool, **arguments).status == 200


@pytest.mark.parametrize("kind", [ERAS[0], "a2a"])
def test_a_server_that_freezes_is_down_until_it_thaws(lab, kind):
    server, config, _ = start(lab, kind)
    gateway = lab.serve(config + OFTEN + 'upstreams.peer.timeout = "1s"')
    wait_until_up(gateway, "peer")

    working, thawed = server.handler, threading.Event()
    lab.callback(thawed.set)
    server.handler = lambda request: thawed.wait() and working(request)
    wait_until_down(gateway, "peer")
    thawed.set()
    wait_until_up(gateway, "peer")


def test_a_rest_api_is_probed_by_a_connection_that_asks_nothing(lab):
    described = lab.web(lambda _: Response(DESCRIPTION))
    api = lab.enter_context(socket.create_server(("127.0.0.1", 0)))
    _, port = api.getsockname()
    config = f'upstreams.peer.openapi = "{described.url}"\nupstreams.peer.base_url = "http://127.0.0.1:{port}"\n'
    gateway = lab.serve(config + OFTEN)
    api.settimeout(30)
    with api.accept()[0] as probe, contextlib.suppress(ConnectionResetError):
        assert probe.recv(1) == b""
    assert is_up(gateway, "peer")

    api.close()
    wait_until_down(gateway, "peer")
    lab.web(lambda _: Response(status=404), port)
    wait_until_up(gateway, "peer")


def test_a_server_that_does_not_know_ping_is_up(lab):
    peer = Quiet()
    answer = peer.answer

    def without_ping(call):
        if call.method == "ping":
            raise McpError(-32601, "Method not found")
        return answer(call)

    peer.answer = without_ping
    server = lab.web(peer)
    gateway = lab.serve(f'upstreams.peer.mcp = "{server.url}/mcp"\n' + OFTEN)
    while_probed = []
    eventually(lambda: while_probed.append(is_up(gateway, "peer")) or probes(server) > 4)
    assert all(while_probed)
    assert len(peer.sessions) == 1


def test_a_tool_that_fails_does_not_take_its_server_down(lab):
    peer = Quiet()
    peer.tool("Fails.")(lambda _: text("Sold out.") | {"isError": True}, "order")
    gateway = lab.serve(f'upstreams.peer = {{ mcp = "{lab.web(peer).url}/mcp", probe_interval = "1h" }}')
    assert gateway.call("peer__order").failed("failed", "Sold out.")
    assert is_up(gateway, "peer")


def test_calls_that_succeed_take_the_place_of_probes(lab):
    server, config, (tool, _) = start(lab, ERAS[0])
    gateway = lab.serve(config + 'upstreams.peer.probe_interval = "1s"')
    gateway.call(tool)
    before, until = probes(server), time.monotonic() + 3.5
    while time.monotonic() < until:
        assert gateway.call(tool).status == 200
        time.sleep(0.05)
    busy = probes(server)
    # One is allowed for, since a loaded machine may stall for a whole interval.
    assert busy - before <= 1
    eventually(lambda: probes(server) > busy)


@pytest.mark.parametrize("key", ["mcp", "a2a"])
def test_calls_to_a_source_that_never_came_up_are_counted(lab, key):
    gateway = lab.serve(f'upstreams.peer.{key} = "{lab.dead_url()}"')
    for _ in range(3):
        assert gateway.call("peer__invented").failed("unavailable", "peer")
    assert total(gateway, "calls_total", source="peer", outcome="unavailable") == 3
    assert "invented" not in gateway.http.get("/metrics").text
