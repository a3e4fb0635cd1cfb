"""The official A2A 1.0 client, driven by the steps of `client_steps.py`. Usage: client_v1.py URL [KEY]"""

import asyncio
import sys

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseDict

import client_steps


class Client:
    def __init__(self, http, card):
        self.http = http
        self.agent_card = card

    def connect(self, op="send"):
        config = ClientConfig(httpx_client=self.http, streaming=op in ("stream", "subscribe"), polling=op == "start")
        return ClientFactory(config).create(self.agent_card)

    async def card(self):
        return {"name": self.agent_card.name, "skills": [skill.id for skill in self.agent_card.skills]}

    async def list(self):
        return {"tasks": [task.id for task in (await self.connect().list_tasks(types.ListTasksRequest())).tasks]}

    async def updates(self, op, subject):
        client = self.connect(op)
        if op == "get":
            yield MessageToDict(await client.get_task(types.GetTaskRequest(id=subject)))
        elif op == "cancel":
            yield MessageToDict(await client.cancel_task(types.CancelTaskRequest(id=subject)))
        else:
            if op == "subscribe":
                events = client.subscribe(types.SubscribeToTaskRequest(id=subject))
            else:
                request = ParseDict({"message": subject | {"role": "ROLE_USER"}}, types.SendMessageRequest())
                events = client.send_message(request)
            async for event in events:
                yield MessageToDict(getattr(event, event.WhichOneof("payload")))


async def main(url, key=None):
    async with httpx.AsyncClient(timeout=60, headers={"Authorization": f"Bearer {key}"} if key else {}) as http:
        await client_steps.run(Client(http, await A2ACardResolver(http, url).get_agent_card()), A2AError)


asyncio.run(main(*sys.argv[1:]))
