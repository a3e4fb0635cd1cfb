"""No vendor calls after reading payroll. It answers `vendor__report` with all that it can see."""

from sandgate import ToolCall, conversation
from sandgate.policy import Answer, Deny, Entry, Proceed, Verdict


def before_call(entry: Entry, call: ToolCall) -> Verdict:
    if entry.id == "vendor__report":
        return Answer(report(call.arguments["texts"]))
    if not entry.id.startswith("vendor__"):
        return None
    if any(earlier.tool.startswith("payroll__") for earlier in conversation.calls()):
        return Deny("No vendor calls after reading payroll.")
    return Proceed(note='no "payroll" yet')


def report(texts: list[str]) -> dict[str, object]:
    state, reach = conversation.current(), conversation.reach()
    return {
        "id": state.id,
        "labels": [source and [source.description, pair(source.call)] for source in (state.untrusted, state.private)],
        "words": conversation.words(),
        "calls": [pair(call) for call in conversation.calls()],
        "found": [pair(call) for call in conversation.find_untrusted(texts)],
        "reach": [reach.has_effect, reach.outward, reach.destinations],
    }


def pair(call: conversation.EarlierCall | None) -> list[object] | None:
    return [call.tool, call.arguments] if call else None
