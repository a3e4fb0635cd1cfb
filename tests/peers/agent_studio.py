"""A photo studio on the official A2A SDK. Usage: agent_studio.py PORT

The message chooses:
    shoot  reports two steps, and gives text, data and files
    frame  asks "Which size?", then answers "Framed SIZE"
    pose   reports a step, and works until it is cancelled, which it prints as "cancelled"
    others fails with "The studio is closed."
"""

import asyncio

from a2a.helpers import new_data_part, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentSkill, Part, TaskState

from serve_v1 import serve

SHOOT = [
    Part(text="Here you are."),
    new_data_part({"format": "portrait"}),
    Part(raw=b"\x89PNG", media_type="image/png", filename="portrait.png"),
    Part(raw=b"RIFF", media_type="audio/wav"),
    Part(raw=b"%PDF", media_type="application/pdf", filename="bill.pdf"),
    Part(url="https://studio.example/all.zip", media_type="application/zip", filename="all.zip"),
]


class Studio(AgentExecutor):
    async def execute(self, context, event_queue):
        task, text = TaskUpdater(event_queue, context.task_id, context.context_id), context.get_user_input()

        def saying(words):
            return task.new_agent_message([Part(text=words)])

        if context.current_task:
            await task.add_artifact([Part(text=f"Framed {text}")])
            return await task.complete()
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        match text:
            case "shoot":
                for step in ("Lighting", "Developing"):
                    await task.update_status(TaskState.TASK_STATE_WORKING, saying(step))
                await task.add_artifact(SHOOT)
                await task.complete()
            case "frame":
                await task.requires_input(saying("Which size?"))
            case "pose":
                await task.update_status(TaskState.TASK_STATE_WORKING, saying("Hold still"))
                await asyncio.Event().wait()
            case _:
                await task.failed(saying("The studio is closed."))

    async def cancel(self, context, event_queue):
        print("cancelled", flush=True)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


order = AgentSkill(id="order", name="Order", description="Takes an order.", tags=["test"])
serve(Studio(), name="Studio", description="Takes photos.", skills=[order])
