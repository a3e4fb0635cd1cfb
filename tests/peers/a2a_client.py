"""The official Python client of A2A 1.0, on any binding. `harness/a2a_sdk.py` describes what it reads and prints."""

import asyncio
import json
import sys

import grpc
import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientCallContext, ClientConfig, ClientFactory
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseDict

METHODS = {
    "SendMessage": ("send_message", types.SendMessageRequest),
    "SendStreamingMessage": ("send_message", types.SendMessageRequest),
    "SubscribeToTask": ("subscribe", types.SubscribeToTaskRequest),
    "GetTask": ("get_task", types.GetTaskRequest),
    "ListTasks": ("list_tasks", types.ListTasksRequest),
    "CancelTask": ("cancel_task", types.CancelTaskRequest),
    "CreateTaskPushNotificationConfig": ("create_task_push_notification_config", types.TaskPushNotificationConfig),
    "GetTaskPushNotificationConfig": ("get_task_push_notification_config", types.GetTaskPushNotificationConfigRequest),
    "ListTaskPushNotificationConfigs": (
        "list_task_push_notification_configs",
        types.ListTaskPushNotificationConfigsRequest,
    ),
    "DeleteTaskPushNotificationConfig": (
        "delete_task_push_notification_config",
        types.DeleteTaskPushNotificationConfigRequest,
    ),
    "GetExtendedAgentCard": ("get_extended_agent_card", types.GetExtendedAgentCardRequest),
}


def tell(**fields):
    print(json.dumps(fields), flush=True)


async def call(http, url, binding, headers, method, params):
    config = ClientConfig(
        httpx_client=http,
        streaming=method != "SendMessage",
        supported_protocol_bindings=[binding],
        grpc_channel_factory=grpc.aio.insecure_channel,
    )
    name, request = METHODS[method]
    async with ClientFactory(config).create(await A2ACardResolver(http, url).get_agent_card()) as client:
        reply = getattr(client, name)(
            ParseDict(params, request()), context=ClientCallContext(service_parameters=headers)
        )
        if hasattr(reply, "__aiter__"):
            async for event in reply:
                tell(result=MessageToDict(event))
        else:
            result = await reply
            tell(result={} if result is None else MessageToDict(result))


async def main():
    async with httpx.AsyncClient(timeout=60) as http:
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                await call(http, **json.loads(line))
                tell()
            except A2AError as error:
                tell(error=f"{type(error).__name__}: {error}")


asyncio.run(main())
