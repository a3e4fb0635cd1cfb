"""An agent on the official SDK that speaks only A2A 1.0. Usage: agent_v1.py PORT"""

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentSkill, Part
from google.protobuf.json_format import MessageToDict

from agent_behaviour import SKILLS, Behaviour
from serve_v1 import serve

behaviour = Behaviour(lambda text: Part(text=text))


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await behaviour.answer(task, context.get_user_input(), MessageToDict(context.message.metadata))

    async def cancel(self, context, event_queue):
        await behaviour.cancel(TaskUpdater(event_queue, context.task_id, context.context_id))


serve(
    Executor(),
    name="Travel agent",
    description="Speaks A2A 1.0.",
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(**skill) for skill in SKILLS],
)
