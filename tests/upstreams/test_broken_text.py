"""Replies whose text is not quite Unicode."""

import json

import pytest

from harness import Response
from peers.a2a_scripted import DONE, scripted_agent
from peers.mcp_wire import SESSION, STATELESS
from upstreams.servers import Quiet

# The bytes within a JSON string, and the text that they give.
TEXTS = {
    "the first half of an emoji": (rb"cut \ud83d here", "cut \ufffd here"),
    "the second half": (rb"cut \ude00 here", "cut \ufffd here"),
    "a half at the end": (rb"cut \uD83D", "cut \ufffd"),
    "a half before a whole": (rb"\ud83d\ud83d\ude00", "\ufffd\U0001f600"),
    "a half and an escaped backslash": (rb"\\ud83d \ud83d\n", "\\ud83d \ufffd\n"),
    "a Latin-1 byte": (b"caf\xe9 cr\xc3\xa8me", "caf\ufffd crème"),
    "a character in two chunks": ("tea \U0001f375".encode(), "tea \U0001f375"),
}
UPSTREAMS = ["mcp_json", "mcp_events", "stateless_json", "stateless_events", "a2a_json", "a2a_events"]


def spoiled(request, result, as_events):
    """The reply, with the text that the request names where it had "done". Each byte is a chunk."""
    (raw,) = (raw for name, (raw, _) in TEXTS.items() if f'"{name}"'.encode() in request.body)
    body = json.dumps({"jsonrpc": "2.0", "id": request.json["id"], "result": result}).encode().replace(b"done", raw)
    body, media_type = (b"data: %b\n\n" % body, "text/event-stream") if as_events else (body, "application/json")
    return Response((bytes([byte]) for byte in body), headers={"Content-Type": media_type})


def start(lab, name):
    """Gives the upstream's config."""
    kind, as_events = name.partition("_")[0], name.endswith("events")
    if kind == "a2a":
        server, result = scripted_agent(lab, {}, capabilities={"streaming": as_events}), DONE
    else:
        peer = Quiet(SESSION if kind == "mcp" else STATELESS)
        peer.add("chat")
        server, result = lab.web(peer), {"resultType": "complete", "content": [{"type": "text", "text": "done"}]}
    sound = server.handler
    server.handler = lambda request: spoiled(request, result, as_events) if is_call(request) else sound(request)
    return f'upstreams.{name} = {{ {"a2a" if kind == "a2a" else "mcp"} = "{server.url}", timeout = "10s" }}\n'


def is_call(request):
    return request.method == "POST" and request.json["method"] in ("tools/call", "message/send", "message/stream")


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve("".join(start(module_lab, name) for name in UPSTREAMS))


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_only_what_is_broken_is_replaced(gateway, upstream):
    for name, (_, expected) in TEXTS.items():
        assert gateway.call(f"{upstream}__chat", message=name).text == expected, name


def test_half_an_emoji_in_a_description_loses_no_tool(lab):
    server = Quiet()
    server.tool("Cut \ud83d")(lambda _: {}, "cut")
    gateway = lab.serve(f'upstreams.shop = {{ mcp = "{lab.web(server).url}", timeout = "10s" }}')
    assert gateway.tools()["shop__cut"]["description"] == "Cut \ufffd"
