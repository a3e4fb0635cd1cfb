"""An MCP server whose tools differ only in their hints. Usage: mcp_ledger.py PORT LEDGER_URL"""

import sys

import httpx
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

books = MCPServer("books", log_level="WARNING")


async def record(key: str) -> str:
    """Has an effect on the ledger."""
    async with httpx.AsyncClient(timeout=None, trust_env=False, verify=False) as client:
        return (await client.post(f"{sys.argv[2]}/effects/{key}")).text


HINTS = {
    "write": None,
    "read": ToolAnnotations(readOnlyHint=True),
    "put": ToolAnnotations(idempotentHint=True),
    "vouched": None,
    "doubted": ToolAnnotations(readOnlyHint=True, idempotentHint=True),
}
for name, hints in HINTS.items():
    books.add_tool(record, name=name, annotations=hints, structured_output=False)


class Consent(BaseModel):
    agreed: bool


@books.tool(structured_output=False)
async def sign(key: str, context: Context) -> str:
    """Has an effect, then asks the user."""
    await record(key)
    return (await context.elicit("Do you agree?", Consent)).action


books.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
