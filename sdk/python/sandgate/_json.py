"""JSON as it crosses the component's boundary: as text."""

import dataclasses
import json
from datetime import date
from enum import Enum
from typing import ClassVar

from ._values import Json


class _Written(float):
    """A decimal with digits that a float may lose. It computes as the nearest float, and is written as it came."""

    # Until there is one, `dump` need not look for any.
    exists: ClassVar[bool] = False

    def __init__(self, text: str) -> None:
        self.text = text
        _Written.exists = True


def _read_float(text: str) -> float:
    value = float(text)
    is_short = len(text) < 16 and "e" not in text.lower()
    return value if is_short or repr(value) == text else _Written(text)


def whole(number: float) -> int | None:
    """The integer that was written as `2.0` or `1e30`, if it is one. `int` would give that of the nearest float."""
    if not number.is_integer():
        return None
    mantissa, _, exponent = dump(number).lower().partition("e")
    before, _, after = mantissa.partition(".")
    digits, shift = int(before + after), int(exponent or 0) - len(after)
    if not number:
        return None if digits else 0
    integer: int
    integer, rest = divmod(digits * 10 ** max(shift, 0), 10 ** max(-shift, 0))
    return None if rest else integer


def _plain(value: object) -> Json:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _dump_plainly(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def _dump_exactly(value: object) -> str:
    """`json` has no way to write a number from its text."""
    if isinstance(value, _Written):
        return value.text
    if value is None or isinstance(value, str | int | float):
        return _dump_plainly(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_dump_exactly, value))}]"
    if isinstance(value, dict):
        names = (key if isinstance(key, str) else _dump_plainly(key) for key in value)
        members = zip(map(_dump_plainly, names), map(_dump_exactly, value.values()), strict=True)
        return "{" + ",".join(map(":".join, members)) + "}"
    return _dump_exactly(_plain(value))


def dump(value: object) -> str:
    return _dump_exactly(value) if _Written.exists else _dump_plainly(value)


def dump_object(value: dict[str, Json] | None) -> str | None:
    return dump(value) if value else None


def load(text: str | bytes) -> Json:
    return json.loads(text, parse_float=_read_float)


def load_object(text: str | None) -> dict[str, Json]:
    return (load(text) if text else None) or {}
