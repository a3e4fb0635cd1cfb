"""The seller's tools, on the official MCP SDK. Their names and arguments are the IAB buyer's."""

import inventory
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("seller", log_level="WARNING")
READ_ONLY = ToolAnnotations(read_only_hint=True)


@server.tool(annotations=READ_ONLY)
def list_products() -> dict[str, object]:
    """Lists the advertising products on sale."""
    print("MCP: list_products")
    return {"products": inventory.PRODUCTS}


@server.tool(annotations=READ_ONLY)
def get_product(id: str) -> dict[str, object]:
    """Gets one product."""
    print("MCP: get_product", id)
    if product := inventory.find_product(id):
        return dict(product)
    raise ToolError(f"There is no product {id}.")


@server.tool(annotations=READ_ONLY)
def list_channels(country: str) -> dict[str, object]:
    """Lists the channels on sale in a country."""
    print("MCP: list_channels", country)
    return {"channels": sorted({product["channel"] for product in inventory.PRODUCTS})}


@server.tool()
def create_order(accountId: str, name: str, budget: float) -> dict[str, object]:
    """Books an order."""
    print("MCP: create_order", name)
    return dict(inventory.place_order(accountId, name, budget))
