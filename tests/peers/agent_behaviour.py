"""What the agents on both SDKs do. The first word of a message chooses:

    chunks    streams "one two three" in three pieces
    ask       asks "Which city?", then answers "Booked CITY"
    remember  answers with every message of this context so far, joined by " | "
    metadata  answers with the message's metadata, as JSON text
    hang      works until it is cancelled
    fail      fails with "The kitchen is closed."
    others    "echo: TEXT"

Each cancellation is printed as "cancelled TASK_ID", and each message as "received TEXT".
"""

import asyncio
import json
from collections import defaultdict

SKILLS = [
    {"id": "talk", "name": "Talk", "description": "Answers a message.", "tags": ["test"]},
    {"id": "book", "name": "Book", "description": "Books a trip.", "tags": ["test"]},
]


class Behaviour:
    """Works with either SDK's `TaskUpdater`, given a way to make its text parts."""

    def __init__(self, text_part):
        self.text_part = text_part
        self.contexts = defaultdict(list)
        self.asked = set()

    async def answer(self, task, text: str, metadata: dict) -> None:
        print("received", text, flush=True)
        self.contexts[task.context_id].append(text)
        await task.start_work()
        if task.task_id in self.asked:
            return await self.finish(task, f"Booked {text}")
        match text.partition(" ")[0]:
            case "chunks":
                await self.finish(task, "one ", "two ", "three")
            case "ask":
                self.asked.add(task.task_id)
                await task.requires_input(task.new_agent_message([self.text_part("Which city?")]))
            case "remember":
                await self.finish(task, " | ".join(self.contexts[task.context_id]))
            case "metadata":
                await self.finish(task, json.dumps(metadata))
            case "hang":
                await asyncio.Event().wait()
            case "fail":
                await task.failed(task.new_agent_message([self.text_part("The kitchen is closed.")]))
            case _:
                await self.finish(task, f"echo: {text}")

    async def finish(self, task, *pieces: str) -> None:
        for index, piece in enumerate(pieces):
            last = index == len(pieces) - 1
            await task.add_artifact([self.text_part(piece)], artifact_id="answer", append=index > 0, last_chunk=last)
        await task.complete()

    async def cancel(self, task) -> None:
        print("cancelled", task.task_id, flush=True)
        await task.cancel()
