"""FastMCP's proxy for the server at UPSTREAM. With SHARED set, every call uses one upstream client."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastmcp import Client, FastMCP
from fastmcp.client.transports import StreamableHttpTransport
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
    # The upstream has no TLS, and this saves loading the system's certificates for each call's client.
    proxy = create_proxy(StreamableHttpTransport(os.environ["UPSTREAM"], verify=False))

app = proxy.http_app(json_response=True, stateless_http=True)
