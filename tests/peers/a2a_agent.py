"""An agent on the official Python SDK, with all three bindings of A2A 1.0. Usage: a2a_agent.py PORT

Its card has all three. The card at /only/BINDING.json has one, and the tenant `acme`. It does what
`agent_behaviour.py` describes, and also:

    who    answers with the binding, the tenant and the `X-Team` header, as data
    parts  answers with a file, a link and data, and then the parts after the first that it was sent
    drop   streams "one ", ends the stream, and goes on with "two" once somebody has subscribed
"""

import asyncio
import sys
from collections import defaultdict

import grpc
import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part, TaskArtifactUpdateEvent, a2a_pb2_grpc
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.routing import Mount

from agent_behaviour import SKILLS, Behaviour

behaviour = Behaviour(lambda text: Part(text=text))
subscribed = defaultdict(asyncio.Event)

PARTS = [
    {"raw": "AP/+", "filename": "ticket.bin", "mediaType": "application/x-ticket"},
    {"url": "https://files.invalid/map.png", "filename": "map.png", "mediaType": "image/png"},
    {"data": {"seats": 2, "price": 9.5, "stops": ["Oslo", None]}},
]


def team_of(state: dict) -> str | None:
    headers = dict(state["grpc_context"].invocation_metadata()) if "grpc_context" in state else state["headers"]
    return headers.get("x-team")


class Executor(AgentExecutor):
    def __init__(self, binding):
        self.binding = binding

    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        match context.message.parts[0].text:
            case "who":
                call = context.call_context
                who = {"binding": self.binding, "tenant": call.tenant, "team": team_of(call.state)}
                await task.add_artifact([ParseDict({"data": who}, Part())])
            case "parts":
                await task.add_artifact([*(ParseDict(part, Part()) for part in PARTS), *context.message.parts[1:]])
            case "drop":
                await task.start_work()
                await task.add_artifact([Part(text="one ")], artifact_id="dropped")
                await subscribed[task.task_id].wait()
                await task.add_artifact([Part(text="two")], artifact_id="dropped", append=True, last_chunk=True)
            case text:
                return await behaviour.answer(task, text, {})
        await task.complete()

    async def cancel(self, context, event_queue):
        await behaviour.cancel(TaskUpdater(event_queue, context.task_id, context.context_id))


class Handler(DefaultRequestHandler):
    async def on_message_send_stream(self, params, context):
        async for event in super().on_message_send_stream(params, context):
            yield event
            if isinstance(event, TaskArtifactUpdateEvent) and event.artifact.artifact_id == "dropped":
                return

    async def on_subscribe_to_task(self, params, context):
        async for event in super().on_subscribe_to_task(params, context):
            yield event
            subscribed[params.id].set()


def card_of(urls: dict[str, str], tenant: str = "") -> AgentCard:
    return AgentCard(
        name="Travel agent",
        description="Speaks every binding.",
        version="1.0.0",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0", tenant=tenant)
            for binding, url in urls.items()
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=SKILLS,
    )


async def main(port: int):
    server = grpc.aio.server()
    urls = {
        "GRPC": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
        "HTTP+JSON": f"http://127.0.0.1:{port}/rest",
        "JSONRPC": f"http://127.0.0.1:{port}/rpc",
    }
    handlers = {binding: Handler(Executor(binding), InMemoryTaskStore(), card_of(urls)) for binding in urls}
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handlers["GRPC"]), server)
    await server.start()
    routes = create_agent_card_routes(card_of(urls)) + create_jsonrpc_routes(handlers["JSONRPC"], "/rpc")
    for binding, url in urls.items():
        routes += create_agent_card_routes(card_of({binding: url}, "acme"), card_url=f"/only/{binding}.json")
    routes.append(Mount("/rest", routes=create_rest_routes(handlers["HTTP+JSON"])))
    await uvicorn.Server(uvicorn.Config(Starlette(routes=routes), "127.0.0.1", port, log_level="warning")).serve()


asyncio.run(main(int(sys.argv[1])))
