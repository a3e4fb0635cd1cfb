"""A policy defines any of `map_tools`, `before_call` and `after_call`."""

import json

from sandgate import ToolCall, runtime
from sandgate.policy import Deny, Entry, Verdict


def before_call(entry: Entry, call: ToolCall) -> Verdict:
    """Denies a call whose arguments mention a blocked word."""
    arguments = json.dumps(call.arguments, ensure_ascii=False).lower()
    for word in runtime.config().get("blocked", ["password"]):
        if word.lower() in arguments:
            return Deny(f"The arguments of {entry.id} may not mention {word}.")
    return None
