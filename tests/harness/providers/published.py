"""Checks JSON against the `TypedDict`s that OpenAI and Anthropic publish in their SDKs.

Pydantic would check their `Iterable` fields only when someone iterates them, and could not name the one faulty field
of a union.
"""

import functools
import importlib
import threading
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

Checker = Callable[[Any, bool], None]
SCALARS = {str: (str,), int: (int,), float: (int, float), bool: (bool,), types.NoneType: (types.NoneType,)}
IMPORTING = threading.Lock()


class Mismatch(Exception):
    def __init__(self, kind: Literal["unknown", "missing", "invalid"], *path: str | int):
        self.kind, self.path = kind, path

    @property
    def dotted(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def indexed(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")


def load(module: str) -> types.ModuleType:
    """An SDK takes up to seconds to import, so it waits for the first request in its format."""
    with IMPORTING:
        return importlib.import_module(module)


def conform(value: object, hint: object, *, closed: bool = True) -> None:
    """Raises a `Mismatch`. Where the type is `closed`, an unknown key is one."""
    checker(hint)(value, closed)


def bare(hint: Any) -> Any:
    while get_origin(hint) in (Annotated, Required, NotRequired):
        hint = get_args(hint)[0]
    return hint


@functools.cache
def fields(record: type) -> tuple[dict[str, Any], frozenset[str]]:
    hints = get_type_hints(record, include_extras=True)
    required = frozenset(name for name, hint in hints.items() if get_origin(hint) is Required)
    return {name: bare(hint) for name, hint in hints.items()}, required


@functools.cache
def checker(hint: Any) -> Checker:
    hint = bare(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (object, Any):
        return lambda value, closed: None
    if is_typeddict(hint):
        return record_checker(hint)
    if origin in (Union, types.UnionType):
        return union_checker([bare(argument) for argument in arguments])
    if origin is Literal:
        return lambda value, _: expect(any(type(value) is type(it) and value == it for it in arguments))
    if origin in (dict, Mapping):
        return collection_checker(dict, dict.items, arguments[1])
    if origin in (list, Iterable) or getattr(origin, "__name__", "").startswith("Sequence"):
        return collection_checker(list, enumerate, arguments[0])
    # Any other class, such as a file or one of the SDK's own models, is nothing that JSON can hold.
    return lambda value, _: expect(type(value) in SCALARS.get(hint, ()))


def expect(holds: bool) -> None:
    if not holds:
        raise Mismatch("invalid")


def descend(check: Checker, step: str | int, value: object, closed: bool) -> None:
    try:
        check(value, closed)
    except Mismatch as mismatch:
        raise Mismatch(mismatch.kind, step, *mismatch.path) from None


def collection_checker(kind: type, entries: Callable, item: object) -> Checker:
    def check(value: Any, closed: bool) -> None:
        expect(isinstance(value, kind))
        check_item = checker(item)
        for step, entry in entries(value):
            descend(check_item, step, entry, closed)

    return check


def record_checker(record: type) -> Checker:
    hints, required = fields(record)
    field_checker = functools.cache(lambda name: checker(hints[name]))

    def check(value: Any, closed: bool) -> None:
        expect(isinstance(value, dict))
        for name, entry in value.items():
            if name in hints:
                descend(field_checker(name), name, entry, closed)
            elif closed:
                raise Mismatch("unknown", name)
        if missing := required - value.keys():
            raise Mismatch("missing", min(missing))

    return check


def union_checker(members: list) -> Checker:
    def admits(member: Any, key: str, tag: str | None) -> bool:
        if not is_typeddict(member):
            return True
        hints, required = fields(member)
        if tag is None:
            return key not in required
        return get_origin(hints.get(key)) is not Literal or tag in get_args(hints[key])

    @functools.cache
    def candidates(kind: str | None, role: str | None) -> list[Checker]:
        return [checker(it) for it in members if admits(it, "type", kind) and admits(it, "role", role)]

    def tag(value: object, key: str) -> str | None:
        return str(value[key]) if isinstance(value, dict) and key in value else None

    def check(value: Any, closed: bool) -> None:
        deepest = Mismatch("invalid")
        for candidate in candidates(tag(value, "type"), tag(value, "role")):
            try:
                return candidate(value, closed)
            except Mismatch as mismatch:
                deepest = max(deepest, mismatch, key=lambda it: len(it.path))
        raise deepest

    return check
