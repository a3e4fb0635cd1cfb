"""The tool on MCP's stdio, with no SDK, so that little of a start or a call is the server's own."""

import json
import sys

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "bare", "version": "1"}}
TOOLS = {"tools": [{"name": "count_words", "inputSchema": {"type": "object"}}]}
RESULTS = {"initialize": HELLO, "tools/list": TOOLS, "ping": {}}

for request in map(json.loads, sys.stdin):
    reply: dict[str, object] = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "tools/call":
        count = len(request["params"]["arguments"]["text"].split())
        reply = {"result": {"content": [{"type": "text", "text": str(count)}]}}
    elif request["method"] in RESULTS:
        reply = {"result": RESULTS[request["method"]]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
