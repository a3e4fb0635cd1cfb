"""One seller on three protocols, at the paths that the IAB buyer expects. Usage: python seller [PORT]"""

import sys

import over_a2a
import over_mcp
import over_rest
import uvicorn

port = int(sys.argv[1]) if len(sys.argv) > 1 else 8001
origin = f"http://127.0.0.1:{port}"

app = over_mcp.server.streamable_http_app(streamable_http_path="/mcp/sse")
app.routes.extend([*over_a2a.routes(origin), over_rest.api])
print("Selling at", origin)
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
