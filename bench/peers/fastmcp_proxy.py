"""FastMCP's proxy for the server at UPSTREAM. With SHARED set, every call uses one upstream client."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastmcp import Client, FastMCP
from fastmcp.server import create_proxy
from fastmcp.server.providers.proxy import FastMCPProxy

client = Client(os.environ["UPSTREAM"])


@asynccontextmanager
async def connected(_: FastMCP) -> AsyncIterator[None]:
    async with client:
        yield


if os.environ["SHARED"]:
    proxy = FastMCPProxy(client_factory=lambda: client, lifespan=connected)
else:
    proxy = create_proxy(os.environ["UPSTREAM"])

app = proxy.http_app(json_response=True, stateless_http=True)
