"""What a session remembers: what a client says twice counts once, and only its last results are kept."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from peers.mcp_wire import INFO, SESSION, text
from protocols.bare_session import Session
from protocols.mcp_clients import open_hotel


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
    with session.listen() as events:
        heard = (message["method"].removeprefix("notifications/") for message in events)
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
        steps = [{"op": "progress", "text": "begun"}, {"op": "emit", "text": words}]
        with session.call(next(session.ids), "probe__script", {"progressToken": 1}, steps=steps) as events:
            start = events.opening_id()
            assert words in str(list(events))
            return start

    def resumed(event_id):
        with session.listen(event_id) as events:
            return str(list(events))

    first, second, *_ = (echo(f"words {number}.") for number in range(17))
    assert "words 1." in resumed(second)
    assert "words 0." not in resumed(first)


def test_a_call_goes_on_when_its_stream_breaks_and_its_result_is_there_to_resume(lab):
    session = Session(lab.serve('plugins.probe.source = "${PROBE}"'))
    steps = [{"op": "sleep", "millis": 500}, {"op": "emit", "text": "rested"}]
    with session.call(7, "probe__script", steps=steps) as events:
        start = events.opening_id()
    with session.listen(start) as events:
        (reply,) = events
    assert reply["id"] == 7
    assert "rested" in str(reply["result"])


def test_a_stream_that_nobody_reads_holds_up_no_other_request_of_its_session(lab):
    session = Session(lab.serve('plugins.probe.source = "${PROBE}"'))
    steps = [{"op": "progress", "text": "x" * 5000}] * 900
    with session.call(1, "probe__script", {"progressToken": 1}, steps=steps):
        assert session.rpc("tools/call", name="probe__echo", arguments={"text": "served"})["isError"] is False


def test_a_handshake_that_is_too_large_to_keep_is_refused(lab):
    gateway = lab.serve()
    hello = {
        "protocolVersion": SESSION,
        "capabilities": {"experimental": {"x": {"y": "z" * 70_000}}},
        "clientInfo": INFO,
    }
    request = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}
    response = gateway.http.post("/mcp", json=request, headers={"Accept": "application/json, text/event-stream"})
    assert (response.status_code, "64 KiB" in response.text) == (400, True)


def test_a_canceled_call_has_no_reply_unless_its_client_resumes_it(lab):
    session = Session(lab.serve('plugins.probe.source = "${PROBE}"'))
    with session.call("slow", "probe__script", steps=[{"op": "sleep", "millis": 20_000}]) as events:
        start = events.opening_id()
        session.post(method="notifications/cancelled", params={"requestId": "slow"})
        assert list(events) == []
    with session.listen(start) as events:
        (reply,) = events
    assert (reply["id"], "canceled" in reply["error"]["message"]) == ("slow", True)
