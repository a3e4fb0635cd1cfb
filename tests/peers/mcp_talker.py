"""An MCP server on FastMCP, at /mcp. Usage: mcp_talker.py PORT"""

import asyncio
import sys

from fastmcp import FastMCP

talker = FastMCP("talker")


@talker.tool
async def talk(message: str) -> str:
    """Prints and repeats a message. It never answers "hang"."""
    print("received", message, flush=True)
    if message == "hang":
        await asyncio.Event().wait()
    return f"echo: {message}"


talker.run("http", show_banner=False, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
