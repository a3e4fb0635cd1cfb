"""Turns a type annotation into a JSON Schema, and into a function that makes that type from JSON."""

import dataclasses
import inspect
import json
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import Enum
from typing import Annotated, Any, Literal

from . import _docstring
from ._json import dump, whole
from ._values import Json

_SCALARS: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_COLLECTIONS: dict[Any, Any] = {list: list, Sequence: list, tuple: tuple, set: set, frozenset: frozenset}


@dataclass(frozen=True)
class Shape:
    schema: dict[str, Json]
    # Raises ValueError for a value of another shape, which is how a union finds its member.
    parse: Callable[[Json], Any]


def shape_of(annotation: Any, within: tuple[Any, ...] = ()) -> Shape:
    """`within` has the classes whose fields are being read."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if annotation in (Any, object):
        return Shape({}, lambda value: value)
    if origin is Annotated:
        return _annotated(shape_of(arguments[0], within), arguments[1:])
    if origin in (typing.Required, typing.NotRequired):
        return shape_of(arguments[0], within)
    if type(annotation).__name__ == "TypeAliasType":
        return shape_of(annotation.__value__, _enter(annotation, within))
    if origin in _SCALARS:
        return _scalar(origin)
    if origin in (date, datetime):
        schema: dict[str, Json] = {"type": "string", "format": "date" if origin is date else "date-time"}
        return Shape(schema, lambda value: origin.fromisoformat(_expect(value, str)))
    if origin is Literal:
        return _choice(list(arguments))
    if origin in (typing.Union, types.UnionType):
        return _union([shape_of(member, within) for member in arguments])
    if origin is tuple and arguments and arguments[-1] is not Ellipsis:
        return _tuple([shape_of(item, within) for item in arguments])
    if origin in _COLLECTIONS:
        item = shape_of(arguments[0] if arguments else Any, within)
        schema = {"type": "array", "items": item.schema}
        return Shape(schema, lambda value: _COLLECTIONS[origin](map(item.parse, _expect(value, list))))
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        item = shape_of(arguments[1] if arguments else Any, within)
        schema = {"type": "object", "additionalProperties": item.schema or True}
        return Shape(schema, lambda value: {key: item.parse(each) for key, each in _expect(value, dict).items()})
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return _choice(list(annotation))
    if typing.is_typeddict(annotation):
        return _object(annotation, _required_keys(annotation), {}, _enter(annotation, within))
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        fields = parameters_of(annotation, _enter(annotation, within))
        return Shape(fields.schema, lambda value: annotation(**fields.parse(value)))
    raise TypeError(f"{annotation!r} has no JSON form")


def parameters_of(function: Callable[..., Any], within: tuple[Any, ...] = ()) -> Shape:
    """The shape of an object that holds the keyword arguments of a function or a dataclass."""
    parameters = inspect.signature(function).parameters.values()
    hints = typing.get_type_hints(function, include_extras=True)
    for each in parameters:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) or each.name not in hints:
            raise TypeError(f"the parameter `{each}` needs a type, and must be one that can be passed by name")
    required = frozenset(each.name for each in parameters if each.default is each.empty)
    return _object(function, required, {each.name: each.default for each in parameters}, within)


def _object(owner: Any, required: frozenset[str], defaults: dict[str, Any], within: tuple[Any, ...]) -> Shape:
    hints = typing.get_type_hints(owner, include_extras=True)
    names = list(hints) if typing.is_typeddict(owner) else list(defaults)
    fields = {name: shape_of(hints[name], within) for name in names}
    described = _docstring.split(owner.__doc__)[1]
    properties = {name: dict(field.schema) for name, field in fields.items()}
    for name, schema in properties.items():
        if name in described:
            schema["description"] = described[name]
        if isinstance(defaults.get(name), str | int | float | Enum):
            schema["default"] = json.loads(dump(defaults[name]))

    def parse_field(name: str, value: Json) -> Any:
        try:
            return fields[name].parse(value)
        except ValueError as error:
            raise ValueError(f"in `{name}`, {error}") from None

    def parse(value: Json) -> dict[str, Any]:
        if missing := required - _expect(value, dict).keys():
            raise ValueError(f"`{min(missing)}` is missing")
        if unknown := value.keys() - fields.keys():
            raise ValueError(f"`{min(unknown)}` is unknown")
        return {name: parse_field(name, each) for name, each in value.items()}

    schema = {"type": "object", "properties": properties, "required": [name for name in names if name in required]}
    return Shape({**schema, "additionalProperties": False}, parse)


def _required_keys(typed_dict: Any) -> frozenset[str]:
    """`__required_keys__` alone misses a mark inside a postponed annotation."""
    hints = typing.get_type_hints(typed_dict, include_extras=True)
    marks = {name: typing.get_origin(hint) for name, hint in hints.items()}
    declared = {name for name in typed_dict.__required_keys__ if marks[name] is not typing.NotRequired}
    return frozenset(declared | {name for name in marks if marks[name] is typing.Required})


def _enter(annotation: Any, within: tuple[Any, ...]) -> tuple[Any, ...]:
    if annotation in within:
        raise TypeError(f"{annotation.__name__} contains itself; type the inner value as `Json`")
    return (*within, annotation)


def _expect(value: Json, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{dump(value)} is not of type {kind.__name__}")
    return value


def _scalar(kind: type) -> Shape:
    def parse(value: Json) -> Any:
        # JSON has one kind of number: 2 is a float, and 2.0 an integer.
        if kind is int and isinstance(value, float) and (integer := whole(value)) is not None:
            return integer
        if kind is float and isinstance(value, float) and math.isfinite(value):
            return value
        if kind is float and type(value) is int:
            # Typing lets an `int` stand for a `float`, which here might round it.
            return float(value) if abs(value) <= 2**53 else value
        return _expect(value, kind)

    return Shape({"type": _SCALARS[kind]}, parse)


def _annotated(shape: Shape, notes: tuple[Any, ...]) -> Shape:
    schema = dict(shape.schema)
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, dict):
            schema.update(note)
    return Shape(schema, shape.parse)


def _choice(choices: list[Any]) -> Shape:
    values = json.loads(dump(choices))
    kinds = {_SCALARS.get(type(value)) for value in values}
    # Some providers refuse an `enum` that has no `type`.
    typed = {"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}
    return Shape({**typed, "enum": values}, lambda value: choices[values.index(value)])


def _union(members: list[Shape]) -> Shape:
    def parse(value: Json) -> Any:
        for member in members:
            try:
                return member.parse(value)
            except ValueError:
                continue
        raise ValueError(f"{dump(value)} is none of the types allowed")

    schemas = [member.schema for member in members]
    if all(schema.keys() == {"type"} and isinstance(schema["type"], str) for schema in schemas):
        return Shape({"type": [schema["type"] for schema in schemas]}, parse)
    return Shape({"anyOf": schemas}, parse)


def _tuple(items: list[Shape]) -> Shape:
    def parse(value: Json) -> tuple[Any, ...]:
        return tuple(item.parse(each) for item, each in zip(items, _expect(value, list), strict=True))

    size = {"minItems": len(items), "maxItems": len(items)}
    return Shape({"type": "array", "prefixItems": [item.schema for item in items], **size}, parse)
