"""The `policy` export."""

import importlib

from componentize_py_types import Result
from wit_world import exports
from wit_world.exports import policy as wit
from wit_world.imports import types

from .._json import dump
from .._values import Failure
from .._wire import lift_call, lift_outcome, lift_tool, lower_content, lower_failure, lower_tool
from ..policy import Answer, Deny, Entry, Proceed
from .guard import attempt, result

plugin = importlib.import_module("plugin")


class Policy(exports.Policy):
    def hooks(self) -> wit.HookSet:
        return wit.HookSet(sum(hook.value for hook in wit.HookSet if hasattr(plugin, str(hook.name).lower())))

    def map_tools(self, entries: list[wit.Entry]) -> list[wit.Entry]:
        def mapped() -> list[wit.Entry]:
            shown = plugin.map_tools([_lift_entry(entry) for entry in entries])
            return [wit.Entry(entry.id, lower_tool(entry.tool)) for entry in shown]

        return result(mapped)

    def before_call(self, entry: wit.Entry, call: types.ToolCall) -> wit.Verdict:
        verdict = attempt(lambda: _lower_verdict(plugin.before_call(_lift_entry(entry), lift_call(call))))
        return wit.Verdict_Deny(lower_failure(verdict).message) if isinstance(verdict, Failure) else verdict

    def after_call(
        self, entry: wit.Entry, call: types.ToolCall, outcome: Result[types.Content, types.Failure]
    ) -> wit.Review:
        def reviewed() -> wit.Review:
            replacement = plugin.after_call(_lift_entry(entry), lift_call(call), lift_outcome(outcome))
            if isinstance(replacement, Failure):
                raise replacement
            return wit.Review_Keep() if replacement is None else wit.Review_Replace(lower_content(replacement))

        review = attempt(reviewed)
        return wit.Review_Fail(lower_failure(review)) if isinstance(review, Failure) else review


def _lift_entry(entry: wit.Entry) -> Entry:
    return Entry(entry.id, lift_tool(entry.tool))


def _lower_verdict(verdict: object) -> wit.Verdict:
    match Proceed() if verdict is None else verdict:
        case Proceed(arguments=arguments, protocol=protocol, confirm=confirm, note=note):
            extra = None if note is None else dump({"note": str(note)})
            changes = wit.Changes(None if arguments is None else dump(arguments), protocol, confirm, extra)
            return wit.Verdict_Proceed(changes)
        case Answer(content):
            return wit.Verdict_Answer(lower_content(content))
        case Deny(reason):
            return wit.Verdict_Deny(reason)
    raise TypeError(f"before_call returned {verdict!r}, not Proceed, Answer, Deny or None")
