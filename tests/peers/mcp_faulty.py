"""A stdio MCP server with the faults that real ones have, and that no SDK will produce.

Usage: mcp_faulty.py [endless] [TOOL...], where `endless` repeats the last cursor of its tool list forever, and each
TOOL is one more to list. Each call is appended to `calls.log`.
"""

import json
import os
import subprocess
import sys
import time

ENDLESS = "endless" in sys.argv
SCHEMAS = {
    "two__parts": {
        "type": "object",
        "properties": {"size": {"$ref": "#/$defs/Size"}},
        "$defs": {"Size": {"type": "string", "enum": ["small", "large"]}},
    }
}
names = ["crash", "ping", "grow", "large", "data", "two__parts", "hang", "pids", "odd name.v2", "odd name_v2", "x" * 80]
names += [name for name in sys.argv[1:] if name != "endless"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def ask(method):
    send(id=method, method=method)
    return next(reply for reply in map(json.loads, sys.stdin) if reply.get("id") == method)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def list_tools(cursor):
    start = int(cursor or 0)
    page = {
        "tools": [
            {"name": name, "inputSchema": SCHEMAS.get(name, {"type": "object"})} for name in names[start : start + 4]
        ]
    }
    if start + 4 < len(names):
        return page | {"nextCursor": str(start + 4)}
    return page | {"nextCursor": cursor} if ENDLESS else page


def call_tool(name):
    with open("calls.log", "a") as log:
        print(name, file=log)
    match name:
        case "crash":
            sys.exit("the disk is on fire")
        case "leak":
            print(f"bad token {os.environ['TOKEN']}", file=sys.stderr, flush=True)
            return text(f"bad token {os.environ['TOKEN']}") | {"isError": True}
        case "ping":
            return text(json.dumps([ask("ping"), ask("roots/list")]))
        case "grow":
            names.extend(["new", "new_secret"])
            send(method="notifications/tools/list_changed")
        case "large":
            return text("é" * 2**20)
        case "data":
            return {"content": [], "structuredContent": {"answer": 42}}
        case "hang":
            time.sleep(600)
        case "pids":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
            return text(json.dumps([os.getpid(), child.pid]))
    return text(f"ran {name}")


print("Server ready", flush=True)
for request in map(json.loads, sys.stdin):
    if "id" not in request:
        continue
    params = request.get("params") or {}
    match request["method"]:
        case "initialize":
            info = {"name": "faulty", "version": "1"}
            capabilities = {"tools": {"listChanged": True}}
            result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
        case "tools/list":
            result = list_tools(params.get("cursor"))
        case "tools/call":
            result = call_tool(params["name"])
        case _:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
            continue
    send(id=request["id"], result=result)
