"""The conversation that a call is part of. Needs no grant, and is for a policy's `before_call` and `after_call`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wit_world.imports import conversation as wit

from ._json import load_object
from ._values import Json
from ._wire import host

__all__ = ["EarlierCall", "Reach", "Source", "State", "calls", "current", "find_untrusted", "reach", "words"]


@dataclass
class EarlierCall:
    """A tool's id, and the arguments as they were sent: `None` if they have over 2 KiB, or are no longer kept."""

    tool: str
    arguments: dict[str, Json] | None = None
    extra: dict[str, Json] = field(default_factory=dict)


@dataclass
class Source:
    """What first brought a label. `description` is for people, and `call` is `None` if no call did."""

    description: str
    call: EarlierCall | None = None
    extra: dict[str, Json] = field(default_factory=dict)


@dataclass
class State:
    """`untrusted`: it has read text that a stranger may have written. `private`: data that should not leave."""

    id: str
    untrusted: Source | None = None
    private: Source | None = None
    extra: dict[str, Json] = field(default_factory=dict)


@dataclass
class Reach:
    """What a call to a tool can do, by the operator's word or else by the tool's own.

    Attributes:
        has_effect: False for a tool that only reads, for the agent's `remember`, and for a program that can only call
            tools.
        outward: It sends its arguments out, even if it only reads.
        destinations: The arguments that say where its effect goes. A dot leads into an object.
    """

    has_effect: bool
    outward: bool = False
    destinations: list[str] = field(default_factory=list)
    extra: dict[str, Json] = field(default_factory=dict)


def current() -> State:
    """The conversation's id and labels."""
    state = host(wit.current)
    return State(state.id, _lift_source(state.untrusted), _lift_source(state.private), load_object(state.extra))


def words() -> list[str]:
    """The text of the caller's last 50 messages, oldest first. No attachment, summary or model's text is among them."""
    return host(wit.words)


def calls() -> list[EarlierCall]:
    """The calls that have begun, oldest first: the last 100, and before those the last one of each other tool."""
    return [_lift_call(call) for call in host(wit.calls)]


def find_untrusted(texts: Iterable[str]) -> list[EarlierCall | None]:
    """For each text, the latest call whose untrusted result has it, in upper or lower case.

    It looks at the first 64 KiB of the last 50 such results, so `None` is no proof. At most 256 texts at a time.
    """
    if isinstance(texts, str):
        raise TypeError("`find_untrusted` takes a list of texts, not one text.")
    return [_lift_call(call) if call else None for call in host(wit.find_untrusted, list(texts))]


def reach() -> Reach:
    """That of the call which is being judged."""
    found = host(wit.current_reach)
    return Reach(found.has_effect, found.outward, found.destinations, load_object(found.extra))


def _lift_call(call: wit.EarlierCall) -> EarlierCall:
    arguments = None if call.arguments is None else load_object(call.arguments)
    return EarlierCall(call.tool, arguments, load_object(call.extra))


def _lift_source(source: wit.Source | None) -> Source | None:
    if source is None:
        return None
    return Source(source.description, _lift_call(source.call) if source.call else None, load_object(source.extra))
