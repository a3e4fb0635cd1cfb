"""The `translator` export."""

import importlib

from wit_world import exports
from wit_world.exports import translator as wit
from wit_world.imports import types

from .._json import load_object
from .._wire import lift_call, lift_reply, lift_tool, lower_content, lower_tool
from ..translator import Agent
from .guard import result

plugin = importlib.import_module("plugin")
if not (hasattr(plugin, "tools_for") and hasattr(plugin, "message_for")):
    raise TypeError("A translator needs both `tools_for` and `message_for`.")


class Translator(exports.Translator):
    def tools_for(self, agent: wit.Agent) -> list[types.Tool]:
        return result(lambda: [lower_tool(tool) for tool in plugin.tools_for(_lift_agent(agent))])

    def message_for(self, agent: wit.Agent, tool: types.Tool, call: types.ToolCall) -> types.Content:
        return result(lambda: lower_content(plugin.message_for(_lift_agent(agent), lift_tool(tool), lift_call(call))))

    def result_for(self, call: types.ToolCall, reply: types.Reply) -> types.Content:
        if not hasattr(plugin, "result_for"):
            return reply.content
        return result(lambda: lower_content(plugin.result_for(lift_call(call), lift_reply(reply))))


def _lift_agent(agent: wit.Agent) -> Agent:
    return Agent(agent.name, load_object(agent.card))
