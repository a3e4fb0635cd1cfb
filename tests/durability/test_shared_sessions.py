"""Any replica serves any MCP session, and a caller has one rate at all of them."""

import itertools

import httpx
import pytest

from durability.fleet import replica, three
from harness import Response, eventually
from harness.postgres import Postgres
from peers.mcp_wire import SESSION
from protocols.bare_session import Session
from protocols.mcp_clients import Person, connect, open_hotel, text_of

CONFIG = """
    store = "{store}"
    callers.ann.key = "ann-key"
    callers.bob.key = "bob-key"
    callers.cat = {{ key = "cat-key", requests_per_minute = 6 }}
    agents.other.name = "Other"
    upstreams.hotel.mcp = "{hotel}"
    plugins.probe.source = "${{PROBE}}"
"""
MENU = "hotel://menu"
ASK = [{"op": "ask", "text": "Which room?"}]


@pytest.fixture(scope="module")
def world(postgres, module_lab):
    hotel, url = open_hotel(module_lab, SESSION)
    config = CONFIG.format(store=postgres.database(), hotel=url)
    replicas = [gateway.with_key("ann-key") for gateway in three(module_lab, config)]
    eventually(lambda: len(hotel.listeners) >= 3)
    return hotel, replicas, config


@pytest.fixture
def hotel(world):
    return world[0]


@pytest.fixture
def replicas(world):
    return world[1]


def accept(question, answer):
    (field,) = question["params"]["requestedSchema"]["properties"]
    return {"id": question["id"], "result": {"action": "accept", "content": {field: answer}}}


def test_a_session_is_its_callers_at_its_endpoint_on_each_replica(replicas):
    first, second, third = replicas
    session = Session(first)
    assert session.at(second.with_key("bob-key")).status() == 404
    assert session.at(second).status("/mcp/other") == 404
    assert [session.at(gateway).status() for gateway in replicas] == [200] * 3
    assert session.at(second.with_key("bob-key")).status() == 404

    whole = session.headers["Mcp-Session-Id"]
    session.headers["Mcp-Session-Id"] = whole.split(".")[0] + ".guess"
    assert session.at(third).status() == 404


def test_a_session_that_is_ended_at_one_replica_ends_at_all(replicas):
    first, second, third = replicas
    session = Session(first)
    with session.at(second).listen() as news:
        assert third.http.delete("/mcp", headers=session.headers).status_code == 204
        assert list(news) == []
    eventually(lambda: [session.at(gateway).status() for gateway in replicas] == [404] * 3)


def test_questions_from_two_replicas_are_answered_at_the_third(replicas):
    first, second, third = replicas
    session = Session(first, elicitation={})
    # The second is longer than a PostgreSQL notification may be.
    answers = ["the blue one", "red" * 10_000]
    with (
        session.at(first).call(1, "probe__script", steps=ASK) as one,
        session.at(second).call(2, "probe__script", steps=ASK) as two,
    ):
        questions = [next(one), next(two)]
        Session(third, elicitation={}).post(**accept(questions[0], "from another session"))
        for question, answer in zip(questions, answers, strict=True):
            assert session.at(third).post(**accept(question, answer)).status_code == 202
        for events, answer in zip((one, two), answers, strict=True):
            assert answer in str(next(events)["result"])


def test_a_cancel_reaches_the_replica_that_runs_the_call(hotel, replicas):
    first, second, _ = replicas
    session, before = Session(first), len(hotel.called("wait"))
    with session.call("slow", "hotel__wait") as events:
        call = eventually(lambda: hotel.called("wait")[before:])[0]
        session.at(second).post(method="notifications/cancelled", params={"requestId": "slow"})
        assert list(events) == []
    eventually(call.cancelled.is_set)


def test_a_stream_that_breaks_is_resumed_at_another_replica(replicas):
    first, second, third = replicas
    session = Session(first, elicitation={})
    with session.call(5, "probe__script", steps=ASK) as events:
        start = events.opening_id()
    with session.at(second).listen(start) as events:
        session.at(third).post(**accept(next(events), "the attic"))
        (reply,) = events
    assert (reply["id"], "the attic" in str(reply["result"])) == (5, True)


def test_a_call_whose_replica_has_died_ends_in_an_error_where_it_is_resumed(lab, world):
    _, (other, *_), config = world
    doomed = replica(lab, config).with_key("ann-key")
    session = Session(doomed)
    with session.call(9, "hotel__wait") as events:
        start = events.opening_id()
    doomed.process.kill()
    with session.at(other).listen(start) as events:
        (reply,) = events
    assert (reply["id"], "may have taken effect" in reply["error"]["message"]) == (9, True)


def test_a_subscription_is_made_heard_and_ended_at_three_replicas(hotel, replicas):
    first, second, third = replicas
    session = Session(first)

    def requests(method):
        return sum(call.method == method for call in hotel.called(MENU))

    with session.at(second).listen() as news:
        session.at(first).rpc("resources/subscribe", uri=MENU)
        eventually(lambda: requests("resources/subscribe") == 2)
        hotel.announce("resources/updated", uri=MENU)
        assert next(news)["params"] == {"uri": MENU}
        session.at(third).rpc("resources/unsubscribe", uri=MENU)
        eventually(lambda: requests("resources/unsubscribe") == 2)


def test_a_client_whose_news_moves_is_told_to_read_its_lists_again(replicas):
    first, second, _ = replicas
    session = Session(first)
    session.rpc("prompts/list")
    with session.listen() as news:
        start = news.opening_id()
    with session.at(second).listen(start) as news:
        assert [next(news)["method"] for _ in range(2)] == [
            f"notifications/{own}/list_changed" for own in ("tools", "prompts")
        ]


def test_a_session_outlives_the_replica_that_opened_it_with_its_log_level(lab, world):
    _, (other, *_), config = world
    doomed = replica(lab, config).with_key("ann-key")
    session = Session(doomed)
    session.rpc("logging/setLevel", level="emergency")
    doomed.process.kill()

    def methods(session):
        with session.call(1, "hotel__clean", {"progressToken": 1}) as events:
            return {event.get("method") for event in events}

    assert "notifications/message" in methods(Session(other))
    assert methods(session.at(other)) == {"notifications/progress", None}


@pytest.mark.anyio
async def test_the_official_client_works_behind_a_balancer_that_takes_turns(lab, replicas):
    turns = itertools.cycle(replicas)

    def forward(request):
        http = lab.enter_context(httpx.Client(timeout=60))
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        sent = http.build_request(request.method, next(turns).url + "/mcp", headers=headers, content=request.body)
        response = http.send(sent, stream=True)
        kept = {name: response.headers[name] for name in ("Content-Type", "Mcp-Session-Id") if name in response.headers}
        is_stream = "event-stream" in kept.get("Content-Type", "")
        return Response(response.iter_text() if is_stream else response.read(), response.status_code, kept)

    balancer = replicas[0].with_key("ann-key")
    balancer.url = lab.web(forward).url
    person = Person(*({"answer": f"room {number}"} for number in range(4)))
    async with connect(balancer, SESSION, elicitation_callback=person) as client:
        for number in range(4):
            assert f"room {number}" in text_of(await client.call_tool("probe__script", {"steps": ASK}))


def test_a_session_that_is_opened_while_the_store_is_down_works_and_is_shared_later(lab):
    with Postgres() as postgres:
        config = f'store = "{postgres.database()}"\n'
        first, second = replica(lab, config), replica(lab, config)
        postgres.crash()
        session = Session(first)
        assert [session.at(gateway).status() for gateway in (first, second)] == [200, 503]
        postgres.start()
        eventually(lambda: session.at(second).status() == 200)


def test_a_caller_has_one_rate_at_all_replicas(replicas):
    cats = itertools.cycle(gateway.with_key("cat-key") for gateway in replicas)
    responses = [cat.http.get("/api/v1/tools") for cat in itertools.islice(cats, 12)]
    assert [response.status_code for response in responses] == [200] * 6 + [429] * 6
    assert all(0 < int(response.headers["Retry-After"]) <= 11 for response in responses[6:])


def test_a_request_that_cannot_be_counted_is_refused_and_a_caller_with_no_rate_goes_on(lab):
    with Postgres() as postgres:
        callers = 'callers.ann.key = "ann-key"\ncallers.cat = { key = "cat-key", requests_per_minute = 6000 }\n'
        gateway = replica(lab, f'store = "{postgres.database()}"\n{callers}')
        ann, cat = (gateway.with_key(key).http for key in ("ann-key", "cat-key"))
        postgres.crash()
        refused = cat.get("/api/v1/tools")
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
        assert "requests_per_minute" in refused.text
        assert ann.get("/api/v1/tools").status_code == 200
        postgres.start()
        eventually(lambda: cat.get("/api/v1/tools").status_code == 200)
