"""Reads values out of a path, a header or pairs, as the specification's table of styles spells them.

The value that was sent says only which shape to read: a scalar, a list or an object.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from .media import Upload
from .scalars import is_number

DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


class Wrong(Exception):
    """The request is not the one that was asked for."""


def equal(sent: Any, arrived: Any) -> bool:
    """As JSON has it, where `true` is not 1."""
    if isinstance(sent, dict) and isinstance(arrived, dict):
        return sent.keys() == arrived.keys() and all(equal(sent[key], arrived[key]) for key in sent)
    if isinstance(sent, list) and isinstance(arrived, list):
        return len(sent) == len(arrived) and all(map(equal, sent, arrived))
    return bool(sent == arrived) and is_number(sent) == is_number(arrived)


def is_json_of(sent: Any, text: Any) -> bool:
    try:
        return equal(sent, json.loads(text))
    except (TypeError, ValueError):
        return False


def spells(sent: Any, arrived: Any) -> bool:
    """Whether a tree of strings is the value. What is not a string, and is left in one piece, is JSON."""
    if isinstance(sent, dict) and isinstance(arrived, dict):
        keys = {key for key in sent if key in arrived or not is_hollow(sent[key])}
        return keys == arrived.keys() and all(spells(sent[key], arrived[key]) for key in keys)
    if isinstance(sent, list) and isinstance(arrived, dict):
        return spells({str(index): item for index, item in enumerate(sent)}, arrived)
    if isinstance(sent, list) and isinstance(arrived, list):
        return len(sent) == len(arrived) and all(map(spells, sent, arrived))
    if isinstance(sent, Upload) or isinstance(arrived, Upload):
        return type(sent) is type(arrived) and bool(sent == arrived)
    if is_hollow(sent) and not arrived:
        return True
    return bool(sent == arrived) if isinstance(sent, str) else is_json_of(sent, arrived)


def is_hollow(value: Any) -> bool:
    """Whether it has no scalar in it, so that no style has a spelling for it."""
    inner = list(value.values()) if isinstance(value, dict) else value
    return isinstance(inner, list) and all(map(is_hollow, inner))


def split(text: str, delimiter: str, shape: Any, named: bool, unescape: Callable[[str], str] = str) -> Any:
    """`named` says that an object's fields are `key=value`, rather than keys and values in turn."""
    if not isinstance(shape, list | dict):
        return unescape(text)
    pieces = text.split(delimiter) if text else []
    if isinstance(shape, list):
        return [unescape(piece) for piece in pieces]
    if named:
        pieces = [half for piece in pieces for half in piece.split("=", 1)]
    if len(pieces) % 2:
        raise Wrong(f"{text!r} is not an object's keys and values")
    return {unescape(key): unescape(value) for key, value in zip(pieces[::2], pieces[1::2], strict=True)}


def from_text(text: str, name: str, style: str, explode: bool, shape: Any, unescape: Callable[[str], str]) -> Any:
    """A value in a path or a header."""
    prefix, delimiter = "", ","
    if style == "label":
        prefix, delimiter = ".", "." if explode else ","
    elif style == "matrix":
        prefix = ";" if explode and isinstance(shape, dict) else f";{name}="
        delimiter = prefix if explode else ","
    elif style in DELIMITERS:
        text, delimiter, unescape = unescape(text), DELIMITERS[style], str
    if not text.startswith(prefix):
        raise Wrong(f"{name} arrived as {text!r}, but the style {style} starts with {prefix!r}")
    return split(text.removeprefix(prefix), delimiter, shape, explode, unescape)


class Pairs:
    """The pairs of a query, of cookies or of a form. Each is taken once, so that strays are left over."""

    def __init__(self, pairs: list[tuple[str, str]]):
        self.left = pairs

    def take(self, name: str) -> list[str]:
        return [value for _, value in self._take(lambda key: key == name)]

    def one(self, name: str) -> Any:
        """A list, which is no scalar's spelling, if the name is repeated."""
        values = self.take(name)
        return values[0] if len(values) == 1 else values or None

    def styled(self, name: str, style: str, explode: bool, shape: Any) -> Any:
        if not isinstance(shape, list | dict):
            return self.one(name)
        if style == "deepObject":
            return self._deep(name)
        if explode:
            return self.take(name) if isinstance(shape, list) else self._fields(shape)
        text = self.one(name)
        if isinstance(text, list):
            raise Wrong(f"{name} is repeated, though it does not explode")
        return text and split(text, DELIMITERS.get(style, ","), shape, named=False)

    def _fields(self, shape: dict[str, Any]) -> dict[str, Any]:
        """Another parameter may have the name of a field, so a scalar takes just one pair: its own, if it is there."""
        fields: dict[str, Any] = {}
        for key, inner in shape.items():
            values = self.take(key)
            if isinstance(inner, list) and not (len(values) == 1 and is_json_of(inner, values[0])):
                fields[key] = values
            elif values:
                fields[key] = next((value for value in values if spells(inner, value)), values[0])
                values.remove(fields[key])
                self.left += [(key, value) for value in values]
        return fields

    def _take(self, wanted: Callable[[str], bool]) -> list[tuple[str, str]]:
        taken = [pair for pair in self.left if wanted(pair[0])]
        self.left = [pair for pair in self.left if not wanted(pair[0])]
        return taken

    def _deep(self, name: str) -> Any:
        """`a[b][0][c]=1` and `a[b][]=1`, as the servers that take nested forms read them. No leaf may be JSON."""
        tree: dict[str, Any] = {}
        for key, value in self._take(lambda key: key.startswith(f"{name}[")):
            *steps, last = re.findall(r"\[([^\]]*)\]", key.removeprefix(name)) or [key]
            node = tree
            for step in steps:
                node = node.setdefault(step, {})
                if not isinstance(node, dict):
                    raise Wrong(f"{key} goes below a value that has been given")
            if last in node:
                raise Wrong(f"{key} is given twice")
            if re.match(r'\{"|\[[\[{"]', value):
                raise Wrong(f"{key} has JSON, {value}, where the style deepObject has brackets")
            node[last or str(len(node))] = value
        return tree
