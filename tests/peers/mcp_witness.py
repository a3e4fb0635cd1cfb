"""A stdio MCP server that tells how it was started. It uses no SDK, so that it starts at once.

Usage: mcp_witness.py RECORD [ARGUMENT...]. Each start adds a line of JSON to the file RECORD, with its `cwd`, its
`arguments` and the variables in `env` that begin with WITNESS_. It then sleeps for WITNESS_DELAY seconds.
"""

import json
import os
import sys
import time

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "witness", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Hello."}]},
}

env = {name: value for name, value in os.environ.items() if name.startswith("WITNESS_")}
with open(sys.argv[1], "a") as record:
    print(json.dumps({"cwd": os.getcwd(), "arguments": sys.argv[2:], "env": env}), file=record)
time.sleep(float(env.get("WITNESS_DELAY", 0)))

for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in RESULTS
        reply = {"result": RESULTS[request["method"]]} if known else {"error": {"code": -32601, "message": "Unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
