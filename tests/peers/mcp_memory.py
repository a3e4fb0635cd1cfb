"""An MCP server over stdio with CleverChatty's memory and RAG tools. Usage: mcp_memory.py"""

from mcp.server.mcpserver import MCPServer

server = MCPServer("memory", log_level="WARNING")
memories: list[str] = []
searches: list[str] = []


@server.tool(structured_output=False)
def remember(role: str, contents: str) -> str:
    """Keeps a turn."""
    memories.append(f"{role} said {contents}")
    return "kept"


@server.tool(structured_output=False)
def recall(query: str) -> str:
    """Gives all that was kept."""
    return "\n".join(memories) or "none"


@server.tool(structured_output=False)
def knowledge_search(query: str, num: int) -> str:
    """Finds two passages about opening hours, and nothing else."""
    searches.append(f"{num} for {query}")
    return "We open at nine.\n\nWe close at five." if "hours" in query else "none"


@server.tool()
def records() -> dict[str, list[str]]:
    """Gives the memories and the searches so far."""
    return {"memories": memories, "searches": searches}


server.run()
