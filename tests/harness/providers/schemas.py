"""Finds the faults for which providers refuse a tool's schema."""

import functools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from .base import Traits, compact
from .published import load

NAMED = ("properties", "patternProperties", "$defs", "definitions")
LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
SINGLE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
LOOKAROUND = re.compile(r"(?<!\\)\(\?<?[=!]")


class Faults(NamedTuple):
    """`invalid` is a sentence, and the others are places."""

    invalid: str | None = None
    lookaround: str | None = None
    array_without_items: str | None = None


def faults(schema: dict, traits: Traits) -> Faults:
    return _faults(compact(schema), traits.unknown_keyword)


@functools.cache
def _faults(text: str, unknown_keyword: str | None) -> Faults:
    schema, validator = json.loads(text), load("jsonschema").Draft202012Validator
    if error := next(validator(validator.META_SCHEMA).iter_errors(schema), None):
        return Faults(invalid=error.message)
    nodes = list(walk(schema, "$"))
    if any(unknown_keyword in node for _, node in nodes):
        return Faults(invalid=f"'{unknown_keyword}' is not permitted")
    looking = (f"{place}.pattern" for place, node in nodes if LOOKAROUND.search(node.get("pattern", "")))
    bare = (place for place, node in nodes if node.get("type") == "array" and "items" not in node)
    return Faults(None, next(looking, None), next(bare, None))


def walk(schema: object, place: str) -> Iterator[tuple[str, dict]]:
    if not isinstance(schema, dict):
        return
    yield place, schema
    for keyword, value in schema.items():
        if keyword in NAMED:
            for name, child in value.items():
                yield from walk(child, f"{place}.{keyword}.{name}")
        elif keyword in LISTED:
            for index, child in enumerate(value):
                yield from walk(child, f"{place}.{keyword}[{index}]")
        elif keyword in SINGLE:
            yield from walk(value, f"{place}.{keyword}")
