"""Sellers for the tests of the IAB buyer's features."""

import uuid

from harness import ROOT, Lab, Process, Request, Response, free_port, python

MEDIA_BUYING = ROOT / "examples" / "media-buying"


def start_seller(lab: Lab) -> Process:
    """The example's seller, on the official SDKs. Its log has a line for each request, such as `MCP: list_products`."""
    port = free_port()
    return lab.spawn("seller", [python(), "-u", MEDIA_BUYING / "seller", port], port=port)


def repeat_sentence(request: Request) -> Response:
    """The wire form of the IAB's own server, which is not published: a Message for each message, and no card."""
    if request.method != "POST" or request.path != "/a2a/buyer/jsonrpc":
        return Response(status=404)
    envelope = {"jsonrpc": "2.0", "id": request.json["id"]}
    if request.json["method"] != "message/send":
        return Response(envelope | {"error": {"code": -32601, "message": "Method not found"}})
    parts = request.json["params"]["message"]["parts"]
    reply = {"kind": "message", "messageId": str(uuid.uuid4()), "role": "agent", "contextId": "c1", "parts": parts}
    return Response(envelope | {"result": reply})
