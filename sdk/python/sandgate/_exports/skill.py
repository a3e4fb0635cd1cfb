"""The `skill` export."""

import importlib

from wit_world import exports
from wit_world.imports import types as wit

from .._json import load
from .._skill import registry
from .._values import Failure
from .._wire import lower_content, lower_tool
from .guard import result

importlib.import_module("plugin")
if not registry:
    raise TypeError("plugin.py has no tool; mark a function with `@tool`.")


class Skill(exports.Skill):
    def describe(self) -> list[wit.Tool]:
        return result(lambda: [lower_tool(each.tool) for each in registry.values()])

    def call(self, name: str, arguments: str) -> wit.Content:
        def dispatch() -> wit.Content:
            if name not in registry:
                raise Failure(f"This plugin has no tool named {name}.", "not-found")
            return lower_content(registry[name].call(load(arguments)))

        return result(dispatch)
