"""What a session remembers: what a client says twice counts once, and only its last results are kept."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gateway, eventually
from harness.a2a import result_of, sse_data
from peers.mcp_wire import INFO, SESSION, text
from protocols.mcp_clients import open_hotel


class Session:
    """A bare client, since the SDKs keep to the rules."""

    def __init__(self, gateway: Gateway):
        self.http, self.ids = gateway.http, itertools.count(1)
        self.headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": SESSION}
        hello = {"protocolVersion": SESSION, "capabilities": {}, "clientInfo": INFO}
        self.headers["Mcp-Session-Id"] = self.post(id=0, method="initialize", params=hello).headers["Mcp-Session-Id"]
        self.post(method="notifications/initialized")

    def post(self, **message):
        return self.http.post("/mcp", json={"jsonrpc": "2.0"} | message, headers=self.headers).raise_for_status()

    def rpc(self, method: str, **params) -> dict:
        response = self.post(id=next(self.ids), method=method, params=params)
        streamed = response.headers["content-type"].startswith("text/event-stream")
        return result_of(next(messages(response)) if streamed else response.json())


def messages(response):
    """Without the empty event that opens a stream."""
    return sse_data(line for line in response.iter_lines() if line.strip() != "data:")


@pytest.fixture
def served(lab):
    hotel, url = open_hotel(lab, SESSION)
    gateway = lab.serve('store = "memory"\nupstreams.hotel.mcp = "${HOTEL}"', HOTEL=url)
    eventually(lambda: hotel.listeners)
    return hotel, Session(gateway)


def test_a_session_that_is_initialized_twice_hears_of_a_change_once(served):
    hotel, session = served
    session.post(method="notifications/initialized")
    session.rpc("resources/subscribe", uri="hotel://menu")
    with session.http.stream("GET", "/mcp", headers=session.headers) as response:
        heard = (message["method"].removeprefix("notifications/") for message in messages(response))
        hotel.tool("Opens the bar.")(lambda _: text("Open."), "bar")
        assert next(heard) == "tools/list_changed"
        # Other news follows, so that a second copy would have to come in between.
        for _ in range(2):
            hotel.announce("resources/updated", uri="hotel://menu")
            assert next(heard) == "resources/updated"
            hotel.announce("prompts/list_changed")
            assert next(heard) == "prompts/list_changed"


def test_parallel_subscriptions_to_one_resource_are_one(served):
    hotel, session = served
    uri, answer = "hotel://menu", hotel.answer

    def slowly(call):
        # Lets the other requests arrive while the first is open.
        time.sleep(0.3 if call.method == "resources/subscribe" else 0)
        return answer(call)

    hotel.answer = slowly
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: session.rpc("resources/subscribe", uri=uri), range(8))) == [{}] * 8
    assert hotel.watches(uri)
    session.rpc("resources/unsubscribe", uri=uri)
    assert [call.method for call in hotel.called(uri)] == ["resources/subscribe", "resources/unsubscribe"]


def test_a_stream_can_be_resumed_until_16_newer_results_were_sent(lab):
    session = Session(lab.serve('plugins.probe.source = "${PROBE}"'))

    def echo(words):
        call = {"name": "probe__echo", "arguments": {"text": words}}
        stream = session.post(id=next(session.ids), method="tools/call", params=call).text
        return re.search(r"^id: ?(.+)$", stream, re.MULTILINE)[1]

    def resumed(event_id):
        return session.http.get("/mcp", headers=session.headers | {"Last-Event-ID": event_id}).text

    first, second, *_ = (echo(f"words {number}.") for number in range(17))
    assert "words 1." in resumed(second)
    assert "words 0." not in resumed(first)
