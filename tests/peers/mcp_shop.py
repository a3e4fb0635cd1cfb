"""An MCP server on FastMCP. Usage: mcp_shop.py PORT http|sse, which serve /mcp and /sse"""

import hashlib
import sys

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_http_headers

shop = FastMCP("shop", list_page_size=1)


@shop.tool(annotations={"readOnlyHint": True})
def price(item: str, count: int = 1) -> dict:
    """Prices an order."""
    return {"item": item, "total": 3 * count}


@shop.tool
def order(item: str) -> str:
    """Orders an item."""
    raise ToolError(f"{item} is sold out")


@shop.tool
def header(name: str, digest: bool = False) -> str:
    """Gives a header of the request, or its SHA-256."""
    value = get_http_headers(include_all=True)[name]
    return hashlib.sha256(value.encode()).hexdigest() if digest else value


shop.run(sys.argv[2], show_banner=False, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
