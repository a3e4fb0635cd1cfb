"""The MCP servers that the plugin was granted with `allow.upstreams`."""

from wit_world.imports import mcp as wit

from ._json import dump, load
from ._values import Content, Json, Tool
from ._wire import host, lift_content, lift_tool

__all__ = ["call_tool", "get_prompt", "list_prompts", "list_resources", "list_tools", "read_resource"]


def list_tools(upstream: str) -> list[Tool]:
    """The server's tools, under its own names."""
    return [lift_tool(tool) for tool in host(wit.list_tools, upstream)]


def call_tool(upstream: str, name: str, arguments: dict[str, Json] | None = None) -> Content:
    """Needs `allow.tools` too."""
    return lift_content(host(wit.call_tool, upstream, name, dump(arguments or {})))


def list_resources(upstream: str) -> list[dict[str, Json]]:
    """MCP resource descriptions, each with its `uri` and `name`."""
    return [load(resource) for resource in host(wit.list_resources, upstream)]


def read_resource(upstream: str, uri: str) -> Content:
    """The resource's contents."""
    return lift_content(host(wit.read_resource, upstream, uri))


def list_prompts(upstream: str) -> list[dict[str, Json]]:
    """MCP prompt descriptions, each with its `name` and `arguments`."""
    return [load(prompt) for prompt in host(wit.list_prompts, upstream)]


def get_prompt(upstream: str, name: str, arguments: dict[str, str] | None = None) -> Json:
    """The prompt's messages."""
    return load(host(wit.get_prompt, upstream, name, dump(arguments or {})))
