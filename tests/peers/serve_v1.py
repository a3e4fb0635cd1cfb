"""Serves an agent by A2A 1.0 over JSON-RPC, on the official SDK, at the port that is the script's first argument."""

import sys
from typing import Any

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette


def serve(executor: AgentExecutor, **about: Any) -> None:
    """`about` has the further fields of its card."""
    port = int(sys.argv[1])
    interface = AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0")
    capabilities = AgentCapabilities(streaming=True)
    card = AgentCard(version="1.0.0", supported_interfaces=[interface], capabilities=capabilities, **about)
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
