"""A stdio MCP server with one resource, which starts quickly. Usage: mcp_board.py EDITION

It appends each request to `board.log`, as its edition, its process id and the method. It does not start
while there is a file `broken-EDITION`.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

EDITION = sys.argv[1]
URI = "board://news"
subscribed = set()
sending = threading.Lock()


def send(**message):
    with sending:
        print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def call_tool(request_id, name):
    match name:
        case "slow":
            while not Path("release").exists():
                time.sleep(0.05)
        case "post":
            for uri in list(subscribed):
                send(method="notifications/resources/updated", params={"uri": uri})
        case "ring":
            send(method="notifications/prompts/list_changed")
    send(id=request_id, result={"content": [{"type": "text", "text": EDITION}]})


if Path(f"broken-{EDITION}").exists():
    sys.exit(1)

for request in map(json.loads, sys.stdin):
    if "id" not in request:
        continue
    with open("board.log", "a") as log:
        print(EDITION, os.getpid(), request["method"], file=log)
    params, result = request.get("params") or {}, {}
    match request["method"]:
        case "initialize":
            info = {"name": "board", "version": EDITION}
            capabilities = {"tools": {}, "resources": {"subscribe": True}}
            result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
        case "tools/list":
            names = ["edition", "slow", "post", "ring"]
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
        case "tools/call":
            threading.Thread(target=call_tool, args=(request["id"], params["name"]), daemon=True).start()
            continue
        case "resources/list":
            result = {"resources": [{"name": "news", "uri": URI}]}
        case "resources/subscribe":
            subscribed.add(params["uri"])
        case "resources/unsubscribe":
            subscribed.discard(params["uri"])
        case _:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
            continue
    send(id=request["id"], result=result)
