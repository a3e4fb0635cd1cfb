"""The skill template's tool, on FastMCP."""

from fastmcp import FastMCP

server = FastMCP("words")


# Both options save it work: no thread for each call, and no structured copy of the result.
@server.tool(output_schema=None)
async def count_words(text: str) -> str:
    """Counts the words in a text."""
    return str(len(text.split()))


app = server.http_app(json_response=True, stateless_http=True)
