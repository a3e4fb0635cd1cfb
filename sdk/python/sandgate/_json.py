"""JSON as it crosses the component's boundary: as text."""

import dataclasses
import json
from datetime import date
from enum import Enum

from ._values import Json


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


def dump(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def dump_object(value: dict[str, Json] | None) -> str | None:
    return dump(value) if value else None


def load_object(text: str | None) -> dict[str, Json]:
    return (json.loads(text) if text else None) or {}
