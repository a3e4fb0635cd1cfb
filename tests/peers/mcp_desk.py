"""An MCP server over stdio that tells how it was started, and sends notifications. Usage: mcp_desk.py [ARGUMENT]"""

import hashlib
import os
import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

desk = MCPServer("desk", log_level="WARNING")


@desk.tool(structured_output=False)
def echo(argument: str) -> str:
    """Repeats its argument, which has the name that CleverChatty's mock model uses."""
    return f"echo: {argument}"


@desk.tool(structured_output=False)
async def notify(method: str, subject: str, context: Context) -> str:
    """Sends a notification."""
    await context.session.send_notification(types.Notification[dict, str](method=method, params={"subject": subject}))
    return "sent"


@desk.tool()
def whoami() -> dict[str, object]:
    """Gives this process's arguments, its DESK_USER with its SHA-256, and its id."""
    user = os.environ.get("DESK_USER")
    digest = user and hashlib.sha256(user.encode()).hexdigest()
    return {"arguments": sys.argv[1:], "user": user, "user_digest": digest, "pid": os.getpid()}


desk.run()
