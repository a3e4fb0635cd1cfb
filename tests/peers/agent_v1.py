"""An agent on the official SDK that speaks only A2A 1.0. Usage: agent_v1.py PORT"""

import sys

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette

from agent_behaviour import SKILLS, Behaviour

behaviour = Behaviour(lambda text: Part(text=text))


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await behaviour.answer(task, context.get_user_input(), MessageToDict(context.message.metadata))

    async def cancel(self, context, event_queue):
        await behaviour.cancel(TaskUpdater(event_queue, context.task_id, context.context_id))


port = int(sys.argv[1])
interface = AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0")
card = AgentCard(
    name="Travel agent",
    description="Speaks A2A 1.0.",
    version="1.0.0",
    supported_interfaces=[interface],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(**skill) for skill in SKILLS],
)
handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
