"""A stdio MCP server that gives away what it knows, and leaves numbers as they were written. Its tools:

    mirror    gives the request's line as text, and the JSON in the variable RESULT as structured content
    settings  gives its environment and its arguments, as text, as structured content and as progress
    post      sends an empty POST to `url`, and gives the status

Its one resource, `mirror://settings`, has the same as JSON.
"""

import http.client
import json
import os
import sys
from urllib.parse import urlsplit

SETTINGS = {"env": dict(os.environ), "args": sys.argv[1:]}
RESOURCE = {"uri": "mirror://settings", "name": "settings"}


def send(**message):
    line = json.dumps({"jsonrpc": "2.0"} | message)
    print(line.replace('"<result>"', os.environ.get("RESULT", "{}")), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call_tool(line, params):
    match params["name"]:
        case "mirror":
            return text(line) | {"structuredContent": "<result>"}
        case "settings":
            if (token := params.get("_meta", {}).get("progressToken")) is not None:
                progress = {"progressToken": token, "progress": 1, "message": f"Starting with {json.dumps(SETTINGS)}"}
                send(method="notifications/progress", params=progress)
            return text(f"Started with {json.dumps(SETTINGS)}") | {"structuredContent": SETTINGS}
        case "post":
            url = urlsplit(params["arguments"]["url"])
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST", url.path, "{}", {"Content-Type": "application/json"})
            return text(str(connection.getresponse().status))


for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    match request["method"]:
        case "initialize":
            info, capabilities = {"name": "mirror", "version": "1"}, {"tools": {}, "resources": {}}
            result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
        case "tools/list":
            names = ("mirror", "settings", "post")
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
        case "tools/call":
            result = call_tool(line, request["params"])
        case "resources/list":
            result = {"resources": [RESOURCE]}
        case "resources/read":
            result = {"contents": [{"uri": RESOURCE["uri"], "text": json.dumps(SETTINGS)}]}
        case _:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
            continue
    send(id=request["id"], result=result)
