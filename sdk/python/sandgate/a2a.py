"""The A2A agents that the plugin was granted with `allow.upstreams`, in whichever version they speak."""

from wit_world.imports import a2a as wit

from ._json import load_object
from ._values import Json, Reply
from ._wire import host, lift_reply, lower_content

__all__ = ["cancel_task", "card", "get_task", "send", "start"]


def card(upstream: str) -> dict[str, Json]:
    """The agent's card, in its A2A 1.0 form."""
    return load_object(host(wit.card, upstream))


def send(upstream: str, content: object, *, task_id: str | None = None, context_id: str | None = None) -> Reply:
    """Waits until the agent's task ends or needs input.

    Args:
        task_id: The task whose question this answers.
        context_id: By default, the conversation that belongs to the current call.
    """
    return lift_reply(host(wit.send, upstream, wit.Message(lower_content(content), task_id, context_id, None)))


def start(upstream: str, content: object, *, task_id: str | None = None, context_id: str | None = None) -> Reply:
    """Like `send`, but returns as soon as the agent has accepted the task."""
    return lift_reply(host(wit.start, upstream, wit.Message(lower_content(content), task_id, context_id, None)))


def get_task(upstream: str, task_id: str) -> Reply:
    """The task as it is now."""
    return lift_reply(host(wit.get_task, upstream, task_id))


def cancel_task(upstream: str, task_id: str) -> Reply:
    """Asks the agent to stop the task."""
    return lift_reply(host(wit.cancel_task, upstream, task_id))
