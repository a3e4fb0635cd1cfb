"""The official A2A 0.3 client, driven by the steps of `client_steps.py`.

Usage, in the environment `a2a03`: client_v03.py URL [KEY]
"""

import asyncio
import sys

import httpx
from a2a import types
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, ClientFactory

import client_steps


def as_json(model):
    return model.model_dump(mode="json", exclude_none=True)


class Client:
    def __init__(self, http, card):
        self.http = http
        self.agent_card = card

    async def card(self):
        return {"name": self.agent_card.name, "skills": [skill.id for skill in self.agent_card.skills]}

    async def updates(self, op, subject):
        config = ClientConfig(httpx_client=self.http, streaming=op in ("stream", "subscribe"), polling=op == "start")
        client = ClientFactory(config).create(self.agent_card)
        if op == "get":
            yield as_json(await client.get_task(types.TaskQueryParams(id=subject)))
        elif op == "cancel":
            yield as_json(await client.cancel_task(types.TaskIdParams(id=subject)))
        else:
            if op == "subscribe":
                events = client.resubscribe(types.TaskIdParams(id=subject))
            else:
                events = client.send_message(types.Message.model_validate(subject | {"role": "user"}))
            async for task, update in events:
                yield as_json(update or task)


async def main(url, key=None):
    async with httpx.AsyncClient(timeout=60, headers={"Authorization": f"Bearer {key}"} if key else {}) as http:
        await client_steps.run(Client(http, await A2ACardResolver(http, url).get_agent_card()), A2AClientError)


asyncio.run(main(*sys.argv[1:]))
