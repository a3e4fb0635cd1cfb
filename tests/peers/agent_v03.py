"""An agent on the official SDK that speaks only A2A 0.3. Usage, in the environment `a2a03`: agent_v03.py PORT"""

import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentSkill, Part, TextPart
from a2a.utils import new_task

from agent_behaviour import SKILLS, Behaviour

behaviour = Behaviour(lambda text: Part(root=TextPart(text=text)))


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await behaviour.answer(task, context.get_user_input(), context.message.metadata or {})

    async def cancel(self, context, event_queue):
        await behaviour.cancel(TaskUpdater(event_queue, context.task_id, context.context_id))


port = int(sys.argv[1])
card = AgentCard(
    name="Travel agent",
    description="Speaks A2A 0.3.",
    version="1.0.0",
    url=f"http://127.0.0.1:{port}/",
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(**skill) for skill in SKILLS],
)
app = A2AStarletteApplication(card, DefaultRequestHandler(Executor(), InMemoryTaskStore())).build()
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
