"""An A2A agent that runs inside the test, and replies as it is told to."""

from harness import Response
from harness.web import event

WORKING = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": "working"}}
DONE = WORKING | {
    "status": {"state": "completed"},
    "artifacts": [{"artifactId": "a1", "parts": [{"kind": "text", "text": "done"}]}],
}


def scripted_agent(lab, methods, *, card_path="/.well-known/agent-card.json", **card):
    """A 0.3 agent at /rpc. Each method gives its reply's members, or several of those to stream."""

    def handle(request):
        if request.method == "GET":
            url = f"{server.url}/rpc"
            fields = {"name": "Scripted", "url": url, "protocolVersion": "0.3.0", "skills": []} | card
            return Response(fields) if request.path == card_path else Response(status=404)
        envelope = {"jsonrpc": "2.0", "id": request.json["id"]}
        reply = methods.get(request.json["method"], {"error": {"code": -32601, "message": "Method not found"}})
        if not isinstance(reply, dict):
            return Response.events(event(envelope | item) for item in reply)
        return Response(envelope | reply)

    server = lab.web(handle)
    return server
