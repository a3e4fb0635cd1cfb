"""One caller cannot take all of anything. Each test serves Bob while Ann's calls are still open."""

import resource
import threading

import pytest

from harness import eventually
from harness.a2a import message
from harness.metrics import total
from operating.crowds import CALLERS, Line, SlowSite, callers, calls, statuses, waiting
from peers.mcp_wire import SESSION, STATELESS, McpServer, text
from protocols.bare_session import Session
from protocols.mcp_clients import Stateless

PROBE = """
    [plugins.probe]
    source = "${PROBE}"
    allow = { http = ["${SITE}"], tools = ["probe__*"] }
    limits.time = "10m"
"""
RULES = 'policies = [{ source = "builtin:rules", config.deny = ["probe__trap"] }]\n'
HELLO = {"protocolVersion": SESSION, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}


@pytest.fixture
def site(lab):
    return SlowSite(lab)


def served(caller):
    """A call that waits behind Ann's would wait for ever, so it is given up."""
    response = caller.http.post("/api/v1/tools/probe__echo", json={"text": "served"}, timeout=15)
    return response.status_code == 200 and "served" in response.text


def test_skills_that_wait_on_a_slow_site_leave_instances_for_others(lab, site):
    ann, bob, ops = callers(lab.serve(CALLERS + RULES + PROBE, SITE=site.url), "ann", "bob", "ops")
    slow = calls(lab, ann, 128, "probe__http", url=site.url)
    site.wait_for(96)
    assert served(bob)

    eventually(lambda: len(waiting(slow)) == 96)
    running = waiting(slow)
    assert all(line.answer().is_refusal(429, "sandbox.instances") for line in slow if line not in running)
    assert total(ops, "requests_refused_total", reason="overload") == 32
    assert served(bob)
    assert len(site.server.requests) == len(waiting(running)) == 96

    site.opened.set()
    assert statuses(running) == {200}
    assert served(ann)


def test_a_burst_of_short_calls_is_served_whole(lab, site):
    (ann,) = callers(lab.serve(CALLERS + "sandbox.instances = 4\n" + PROBE, SITE=site.url), "ann")
    assert statuses(calls(lab, ann, 60, "probe__wasi_sleep", millis=100)) == {200}


def test_a_caller_with_no_instance_gets_503_and_a_task_waits_its_turn(lab, site):
    gateway = lab.serve(CALLERS + "sandbox.instances = 4\n" + PROBE, SITE=site.url)
    ann, bob, cat = callers(gateway, "ann", "bob", "cat")
    slow = calls(lab, ann, 3, "probe__http", url=site.url) + calls(lab, bob, 1, "probe__http", url=site.url)
    site.wait_for(4)
    task = cat.a2a.start({"text": "my turn"}, skill="probe__echo")
    for line in calls(lab, cat, 2, "probe__echo", text="no room"):
        assert line.answer().is_refusal(503, "sandbox.instances")

    slow.pop().close()
    assert cat.a2a.settled(task["id"]).text == "my turn"
    assert waiting(slow) == slow


def test_callers_that_hang_up_give_their_instances_back(lab, site):
    (ann,) = callers(lab.serve(CALLERS + "sandbox.instances = 4\n" + PROBE, SITE=site.url), "ann")
    for round in range(3):
        running = calls(lab, ann, 3, "probe__http", url=site.url)
        site.wait_for(3 * round + 3)
        for line in running:
            line.close()


def test_calls_that_fan_out_do_not_get_anothers_call_denied(lab, site):
    ann, bob = callers(lab.serve(CALLERS + RULES + PROBE, SITE=site.url), "ann", "bob")
    fan = [{"name": "probe__http", "arguments": {"url": site.url}}] * 16
    slow = []
    for count in range(1, 9):
        slow += calls(lab, ann, 1, "probe__call_all", calls=fan)
        site.wait_for(16 * count)
    nested = {"name": "probe__echo", "arguments": {"text": "served"}}
    assert bob.call("probe__call", **nested).text == "served"

    (beyond,) = calls(lab, ann, 1, "probe__call_all", calls=fan)
    # Her share has room for one more.
    site.wait_for(129)
    assert ann.call("probe__call", **nested).failed("over-limit", "sandbox.instances")
    assert bob.call("probe__call", **nested).text == "served"
    assert waiting(slow) == slow

    site.opened.set()
    assert all(line.answer().text.count("at last") >= 16 for line in slow)
    assert "denied" not in beyond.answer().text


def test_a_policy_with_no_instance_refuses_and_does_not_deny(lab):
    desk, opened = McpServer(STATELESS), threading.Event()
    desk.tool("Is slow.")(lambda _: opened.wait() and text("Fine."), "vet")
    desk.tool("Is judged.")(lambda _: text("Paid."), "pay")
    desk.tool("Is judged quickly.")(lambda _: text("Read."), "read")
    sent = threading.Event()
    desk.tool("Is reviewed.")(lambda _: sent.wait() and text("Sent."), "send")
    config = """
        sandbox.instances = 4
        upstreams.desk.mcp = "${DESK}/mcp"

        [[policies]]
        source = "${PROBE_POLICY}"
        tools = ["desk__pay"]
        allow.tools = ["desk__vet"]
        limits.time = "10m"
        config.before.call = "desk__vet"

        [[policies]]
        source = "builtin:rules"
        tools = ["desk__read"]
        config.default = "allow"

        [[policies]]
        name = "reviewer"
        source = "${PROBE_POLICY}"
        tools = ["desk__send"]
        limits.time = "10m"
    """
    ann, bob = callers(lab.serve(CALLERS + config, DESK=lab.web(desk).url), "ann", "bob")
    lab.callback(opened.set)
    (sending,) = calls(lab, ann, 1, "desk__send")
    eventually(lambda: desk.called("send"))
    slow = calls(lab, ann, 12, "desk__pay")
    eventually(lambda: len(desk.called("vet")) == 12)
    # A call that has run keeps its result: its review outwaits the calls that are refused.
    sent.set()
    slow.append(sending)

    for _ in range(2):
        (beyond,) = calls(lab, ann, 1, "desk__read")
        assert beyond.answer().is_refusal(429, "instances for policies")
    assert desk.called("read") == []
    assert bob.call("desk__read").text == "Read."
    assert waiting(slow) == slow
    opened.set()
    assert statuses(slow) == {200}


def test_a_policy_whose_own_call_finds_no_instance_does_not_deny(lab, site):
    config = """
        sandbox.instances = 4

        [[policies]]
        source = "${PROBE_POLICY}"
        tools = ["probe__echo"]
        allow.tools = ["probe__count"]
        config.before.call = "probe__count"
    """
    ann, bob = callers(lab.serve(CALLERS + config + PROBE, SITE=site.url), "ann", "bob")
    calls(lab, ann, 2, "probe__call_all", calls=[{"name": "probe__http", "arguments": {"url": site.url}}] * 16)
    site.wait_for(17)
    (beyond,) = calls(lab, ann, 1, "probe__echo", text="no room")
    assert beyond.answer().is_refusal(429, "nested calls")
    assert served(bob)


def test_over_a_thousand_slow_calls_at_an_upstream_do_not_block_another_caller(lab):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 4096), limits[1]))
    lab.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    desk, opened, arrived = McpServer(SESSION), threading.Event(), []
    for name in ("slow", "quick"):
        desk.tool("Answers.")(lambda _: text("Done."), name)

    def upstream(request):
        if b'"slow"' in request.body:
            arrived.append(request)
            opened.wait()
        return desk(request)

    config = 'upstreams.desk = { mcp = "${DESK}/mcp", timeout = "5m" }'
    ann, bob = callers(lab.serve(CALLERS + config, DESK=lab.web(upstream).url), "ann", "bob")
    lab.callback(opened.set)
    slow = []
    for _ in range(11):
        slow.extend(calls(lab, ann, 100, "desk__slow"))
        eventually(lambda: len(arrived) == len(slow))
    assert bob.call("desk__quick").text == "Done."
    assert waiting(slow) == slow
    opened.set()
    assert statuses(slow) == {200}


def test_a_caller_cannot_take_every_mcp_session(lab):
    ann, bob = callers(lab.serve(CALLERS + 'log.level = "warn"'), "ann", "bob")
    lines, sessions = [Line(lab, ann) for _ in range(20)], []
    while len(sessions) < 7500:
        for line in lines:
            line.send("/mcp", INITIALIZE)
        sessions += [line.answer().headers["Mcp-Session-Id"] for line in lines]
    assert all(sessions)

    def opens(caller):
        return Line(lab, caller).send("/mcp", INITIALIZE).answer()

    assert opens(ann).is_refusal(429, "MCP sessions")
    with ann.http.stream("GET", "/mcp/sse", headers={"Accept": "text/event-stream"}) as older_transport:
        assert older_transport.status_code == 429
    assert Stateless(ann).rpc("tools/list")["resultType"] == "complete"
    assert opens(bob).status == 200

    # Bob's session has made her share smaller, by three.
    for session in sessions[:4]:
        assert ann.http.delete("/mcp", headers={"Mcp-Session-Id": session}).is_success
    assert opens(ann).status == 200


def test_concurrent_tasks_bounds_plain_calls_too(lab, site):
    config = CALLERS + "callers.ann.concurrent_tasks = 2\n" + PROBE
    ann, bob, ops = callers(lab.serve(config, SITE=site.url), "ann", "bob", "ops")
    first, second = calls(lab, ann, 2, "probe__http", url=site.url)
    site.wait_for(2)
    (third,) = calls(lab, ann, 1, "probe__echo", text="no room")
    assert third.answer().is_refusal(429, "concurrent_tasks")
    over_mcp = Stateless(ann).call("probe__echo", {"text": "no room"})
    assert over_mcp["isError"]
    assert "concurrent_tasks" in over_mcp["content"][0]["text"]
    assert total(ops, "requests_refused_total", reason="concurrent_tasks") == 2
    assert served(bob)
    # Tasks are counted apart.
    assert ann.a2a.send({"text": "a task"}, skill="probe__echo").text == "a task"

    first.close()
    eventually(lambda: served(ann))
    # A skill's own calls are part of its call.
    assert ann.call("probe__call", name="probe__echo", arguments={"text": "nested"}).text == "nested"
    assert second.is_waiting


def test_one_caller_cannot_keep_every_connection_busy(lab, site):
    ann, bob = callers(lab.serve(CALLERS + "connections.max = 16\n" + PROBE, SITE=site.url), "ann", "bob")
    slow = calls(lab, ann, 12, "probe__http", url=site.url)
    site.wait_for(12)
    for line in calls(lab, ann, 8, "probe__http", url=site.url):
        assert line.answer().is_refusal(429, "connections.max")
    assert served(bob)
    assert waiting(slow) == slow


def test_bodies_of_many_small_values_take_turns_and_leave_room_for_others(lab, site):
    ann, bob = callers(lab.serve(CALLERS + PROBE, SITE=site.url), "ann", "bob")

    def padded(values, skill, **arguments):
        params = {"message": message(arguments, skill=skill)}
        return {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params, "padding": [1] * values}

    # Each has 6 MB, and takes 160 MB once it is parsed.
    lines = [Line(lab, ann).send("/", padded(2_000_000, "probe__http", url=site.url)) for _ in range(3)]
    site.wait_for(2)
    assert "served" in Line(lab, bob).send("/", padded(50_000, "probe__echo", text="served")).answer().text
    (refused,) = eventually(lambda: [line for line in lines if not line.is_waiting])
    assert refused.answer().is_refusal(429, "parsed JSON")
    assert len(site.server.requests) == 2


def test_a_sessions_calls_count_after_they_hang_up_and_can_still_be_canceled(lab, site):
    (ann,) = callers(lab.serve(CALLERS + "connections.max = 8\n" + PROBE, SITE=site.url), "ann")
    session = Session(ann)
    for number in range(6):
        with session.call(number, "probe__http", url=site.url) as events:
            events.opening_id()
    assert session.status() == 429
    session.post(method="notifications/cancelled", params={"requestId": 0})
    eventually(lambda: session.status() == 200)
