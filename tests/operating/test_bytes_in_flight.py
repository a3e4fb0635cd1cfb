"""Large requests, and the large messages of running tasks, each have a budget that callers share."""

import json

import pytest

from harness import eventually
from harness.a2a import message
from operating.crowds import CALLERS, Line, SlowSite, callers, statuses, waiting

CONFIG = CALLERS + 'plugins.probe = { source = "${PROBE}", allow.http = ["${SITE}"], limits.time = "10m" }'
LARGEST = 16 << 20
# Of the largest bodies, so many fit in one caller's share of 96 MiB.
SHARE = 4
ECHO = "/api/v1/tools/probe__echo"
PATHS = [ECHO, "/api/v1/messages", "/", "/message:send", "/mcp", "/v1/chat/completions"]
START = b" " * (128 << 10)
CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.fixture
def site(lab):
    return SlowSite(lab)


def padded(body: dict) -> bytes:
    return json.dumps(body).encode().ljust(LARGEST)


def chunk(content: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(content), content)


def rpc(method: str, params: dict) -> dict:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def fill_share(lab, caller, site) -> list[Line]:
    """Calls that keep their bodies' room, with a length and without. They all reach the site only if all fit."""
    seen, body, path = len(site.server.requests), padded({"url": site.url}), "/api/v1/tools/probe__http"
    lines = [Line(lab, caller).send(path, body) for _ in range(SHARE - 1)]
    lines.append(Line(lab, caller).send(path, chunk(body) + chunk(b""), CHUNKED))
    site.wait_for(seen + SHARE)
    return lines


def test_large_bodies_beyond_a_callers_share_are_refused_at_every_door(lab, site):
    # A body that the gateway keeps waiting has not stalled.
    ann, bob = callers(lab.serve('connections.idle = "6s"\n' + CONFIG, SITE=site.url), "ann", "bob")
    slow = fill_share(lab, ann, site)
    beyond = {path: Line(lab, ann).send(path, START, {"Content-Length": str(LARGEST)}) for path in PATHS}
    beyond |= {f"{path}, chunked": Line(lab, ann).send(path, chunk(START), CHUNKED) for path in PATHS}

    assert Line(lab, bob).send(ECHO, padded({"text": "large"})).answer().status == 200
    assert ann.call("probe__echo", text="small").text == "small"
    answers = {door: line.answer() for door, line in beyond.items()}
    assert {door: answer for door, answer in answers.items() if not answer.is_refusal(429, "96 MiB")} == {}
    assert waiting(slow) == slow

    queued = Line(lab, ann).send(ECHO, chunk(START + b'{"text": "queued"}') + chunk(b""), CHUNKED)
    site.opened.set()
    assert statuses([*slow, queued]) == {200}


def test_a_body_with_no_length_keeps_only_the_room_that_it_needs(lab, site):
    (ann,) = callers(lab.serve(CONFIG, SITE=site.url), "ann")
    body = chunk(START + json.dumps({"url": site.url}).encode()) + chunk(b"")
    slow = [Line(lab, ann).send("/api/v1/tools/probe__http", body, CHUNKED) for _ in range(20)]
    site.wait_for(20)
    site.opened.set()
    assert statuses(slow) == {200}


def test_a_bodys_room_comes_back_however_its_request_ends(lab, site):
    (ann,) = callers(lab.serve(CONFIG, SITE=site.url), "ann")
    assert Line(lab, ann).send(ECHO, b"not JSON".ljust(LARGEST)).answer().status == 400
    assert Line(lab, ann).send(ECHO, chunk(b" " * (LARGEST + 1)), CHUNKED).answer().status == 413
    Line(lab, ann).send(ECHO, b" " * (LARGEST - 1), {"Content-Length": str(LARGEST)}).close()

    streaming = rpc("SendStreamingMessage", {"message": message({"url": site.url}, skill="probe__http")})
    stream = Line(lab, ann).send("/", padded(streaming))
    site.wait_for(1)
    stream.close()
    for line in fill_share(lab, ann, site):
        line.close()

    slow = fill_share(lab, ann, site)
    site.opened.set()
    assert statuses(slow) == {200}


def test_tasks_that_nobody_waits_for_keep_their_messages_within_a_share(lab, site):
    ann, bob = callers(lab.serve(CONFIG, SITE=site.url), "ann", "bob")

    def start(caller):
        large = message({"url": site.url}, skill="probe__http")
        large["parts"].append({"text": "x" * (15 << 20)})
        params = {"message": large, "configuration": {"returnImmediately": True, "historyLength": 0}}
        return Line(lab, caller).send("/", rpc("SendMessage", params)).answer()

    for _ in range(6):
        assert start(ann).status == 200
    site.wait_for(6)
    assert start(ann).is_refusal(429, "128 MiB")
    assert ann.a2a.send({"text": "small"}, skill="probe__echo").text == "small"
    assert bob.a2a.send("x" * (1 << 17), skill="probe__echo").state == "completed"

    site.opened.set()
    eventually(lambda: start(ann).status == 200)
