'''Write Sandgate plugins in Python.

A skill is a `plugin.py` with typed functions:

    from sandgate import tool

    @tool(read_only=True)
    def count_words(text: str) -> str:
        """Counts the words in a text."""
        return str(len(text.split()))

`sandgate.policy` and `sandgate.translator` describe the other two kinds. The remaining modules call the host, and
raise `Failure` when it refuses. `sandgate.testing` is for unit tests.
'''

import sys

if sys.platform != "wasi":
    from . import _stubs  # noqa: F401

from . import a2a, conversation, http, kv, llm, mcp, policy, runtime, task, tools, translator
from ._skill import tool
from ._values import Content, Data, Failure, FailureKind, File, Json, Other, Part, Reply, Tool, ToolCall

__all__ = [
    "Content",
    "Data",
    "Failure",
    "FailureKind",
    "File",
    "Json",
    "Other",
    "Part",
    "Reply",
    "Tool",
    "ToolCall",
    "a2a",
    "conversation",
    "http",
    "kv",
    "llm",
    "mcp",
    "policy",
    "runtime",
    "task",
    "tool",
    "tools",
    "translator",
]
