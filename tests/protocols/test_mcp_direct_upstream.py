"""A call to a stateless upstream is one plain POST. Whatever comes back, the caller learns what happened."""

import json

import pytest

from harness import Response
from harness.web import event
from peers.mcp_wire import STATELESS, McpServer, text

JSON = {"Content-Type": "application/json"}
PROGRESS = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 0, "progress": 1}}


def reply(id, **fields):
    return {"jsonrpc": "2.0", "id": id} | fields


def with_nan(id):
    return Response(json.dumps(reply(id, result=text("Fine.") | {"structuredContent": {"x": float("nan")}})), 200, JSON)


FINE = {
    "id_as_text": lambda id: Response(reply(str(id), result=text("Fine."))),
    "nan": with_nan,
    "other_events": lambda id: Response.events(
        [event("hello", "greeting"), event(PROGRESS), event(reply(id, result=text("Fine.")))]
    ),
}
FAULTS = {
    "other_id": (lambda _: Response(reply(7, result=text("Not yours."))), "the id of another request"),
    "no_result": (lambda id: Response(reply(id)), "no result"),
    "ends_early": (lambda _: Response.events([event(PROGRESS)]), "ended with no result"),
    "error_without_id": (lambda _: Response(reply(None, error={"code": -32700, "message": "Garbled."})), "Garbled."),
    "error_with_status": (lambda id: Response(reply(id, error={"code": -32602, "message": "Odd."}), 400), "Odd."),
    "page": (lambda _: Response("<h1>Bad gateway</h1>", 502), "502"),
    "challenge": (lambda _: Response("", 401, {"WWW-Authenticate": "Bearer"}), "credentials"),
}


@pytest.fixture(scope="module")
def gateway(module_lab):
    server = McpServer(STATELESS)
    server.tool("Answers as it is told.")(lambda _: text("Fine."), "answer")
    answers = FINE | {name: answer for name, (answer, _) in FAULTS.items()}

    def serve(request):
        if request.headers["Mcp-Method"] != "tools/call":
            return server(request)
        return answers[request.json["params"]["arguments"]["how"]](request.json["id"])

    return module_lab.serve('upstreams.odd.mcp = "${ODD}"', ODD=module_lab.web(serve).url + "/mcp")


@pytest.mark.parametrize("how", FINE)
def test_a_reply_that_bends_the_rules_is_taken(gateway, how):
    assert gateway.call("odd__answer", how=how).text == "Fine."


@pytest.mark.parametrize("how", FAULTS)
def test_a_bad_reply_fails_its_call_with_the_cause_and_spoils_no_other(gateway, how):
    assert FAULTS[how][1] in gateway.call("odd__answer", how=how).body["detail"]
    assert gateway.call("odd__answer", how="id_as_text").text == "Fine."
