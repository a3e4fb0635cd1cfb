"""A policy that limits how many calls each caller may make in a day. Anonymous callers share one quota."""

from dataclasses import replace

from sandgate import Json, ToolCall, kv, runtime, task
from sandgate.policy import Deny, Entry, Verdict


def limit() -> int:
    return int(runtime.config().get("calls", 100))


def map_tools(entries: list[Entry]) -> list[Entry]:
    """Tells the model, so that it spends its calls with care."""
    note = f"Counts towards a quota of {limit()} calls a day."
    return [Entry(each.id, replace(each.tool, description=f"{each.tool.description} {note}")) for each in entries]


def before_call(entry: Entry, call: ToolCall) -> Verdict:
    caller = task.caller()
    if set(caller.roles) & set(runtime.config().get("exempt_roles", [])):
        return None
    today = runtime.now().date().isoformat()

    def count(usage: Json) -> Json:
        return {"day": today, "calls": usage["calls"] + 1 if usage.get("day") == today else 1}

    # Keyed by `id`, not `scope`: an anonymous caller could get a new scope by opening a new context.
    if kv.update(caller.id, count, default={})["calls"] > limit():
        return Deny(f"{caller.id} has used today's {limit()} calls. The count starts again at midnight UTC.")
    return None
