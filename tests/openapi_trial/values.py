"""Values that a schema accepts."""

import contextlib
import random
from dataclasses import dataclass, replace
from typing import Any

from . import scalars
from .documents import Json
from .media import Upload
from .scalars import said
from .schemas import CHOICES, CONDITIONS, Schemas

KINDS = ("string", "object", "array", "integer", "number", "boolean")
HINTS = {"properties": "object", "additionalProperties": "object", "required": "object", "items": "array"}
# A value that is made for a schema with one of these is not sure to fit, so it is checked at once.
UNSURE = {*CHOICES, *CONDITIONS, "pattern", "enum", "const", "uniqueItems", "multipleOf", "propertyNames"}
UNSURE |= {"exclusiveMinimum", "exclusiveMaximum", "maxLength", "minLength", "minProperties", "dependentRequired"}
# The chance that an optional field is given, by its depth.
CHANCES = (1.0, 0.7, 0.5, 0.3)
DEEPEST = 14


class Unsatisfied(Exception):
    """No value was found that the schema accepts."""


@dataclass(frozen=True)
class Manner:
    """What the value's place in the request can carry."""

    optional: bool = True
    # Only JSON has a spelling for null and for an empty list or object.
    is_json: bool = True
    # How deep a string may be and still have awkward characters. Deeper ones would be mistaken for delimiters.
    awkward_to: int = DEEPEST
    # How deep a binary string may be and still be a file.
    files_to: int = -1


class Maker:
    def __init__(self, schemas: Schemas, dice: random.Random):
        self.schemas, self.dice = schemas, dice

    def valid(self, schema: Json, manner: Manner) -> Any:
        """A value that the validator has accepted."""
        return self._value(schema, manner, 0)

    def _value(self, schema: Json, manner: Manner, depth: int) -> Any:
        fault: str | None = "it is nested without end"
        tries = 0 if depth > DEEPEST else 24 if depth == 0 else 6 if depth < 4 else 2
        for attempt in range(tries):
            parts = list(self.schemas.parts(schema, lambda branches: [self.dice.choice(branches)]))
            # Overlapping branches are told apart sometimes by more fields, and sometimes by fewer.
            tried = replace(manner, optional=not manner.optional) if attempt > tries / 2 and attempt % 2 else manner
            try:
                value = self._draw(parts, tried, depth)
            except Unsatisfied as error:
                fault = str(error)
                continue
            is_sure = depth > 0 and value is not None and not any(UNSURE.intersection(part) for part in parts)
            if is_sure or not (fault := self.schemas.fault(value, schema)):
                return value
        raise Unsatisfied(fault)

    def _draw(self, parts: list[Json], manner: Manner, depth: int) -> Any:
        types = [[kind] if isinstance(kind, str) else kind for kind in said(parts, "type")]
        nullable = any(said(parts, "nullable")) or any("null" in kinds for kinds in types)
        if manner.is_json and depth > 0 and nullable and (["null"] in types or self.dice.random() < 0.15):
            return None
        for cases in [[case] for case in said(parts, "const")] + sorted(said(parts, "enum"), key=len):
            cases = [case for case in cases if manner.is_json or case is not None]
            if not cases:
                raise Unsatisfied("its enum has no value that can be sent")
            return self.dice.choice(cases)
        match self._kind(parts, types):
            case "object":
                return self._object(parts, manner, depth)
            case "array":
                return self._array(parts, manner, depth)
            case "boolean":
                return self.dice.random() < 0.5
            case "integer" | "number" as kind:
                return scalars.number(parts, self.dice, whole=kind == "integer")
        if depth <= manner.files_to and is_binary(parts):
            return self.upload()
        return scalars.text(parts, self.dice, awkward=depth <= manner.awkward_to)

    def upload(self) -> Upload:
        return Upload((b"\x00\xff\r\n--" + self.dice.randbytes(12) + b"\r\n").decode("latin-1"))

    def _kind(self, parts: list[Json], types: list[list[str]]) -> str:
        if not types:
            return next((kind for key, kind in HINTS.items() if said(parts, key)), "string")
        types = [[*kinds, "integer"] if "number" in kinds and len(types) > 1 else kinds for kinds in types]
        if not (common := [kind for kind in KINDS if all(kind in kinds for kinds in types)]):
            raise Unsatisfied(f"no value that can be sent has the types {types}")
        return self.dice.choice(common)

    def _array(self, parts: list[Json], manner: Manner, depth: int) -> list[Any]:
        first = [self._value(item, manner, depth + 1) for item in next(iter(said(parts, "prefixItems")), [])]
        least = max(said(parts, "minItems"), default=0)
        wanted = 2 if manner.optional and depth < 3 else 0 if manner.is_json and depth > 5 else 1
        count = min([max(least, len(first) or wanted), *said(parts, "maxItems")])
        items, schema = first, {"allOf": said(parts, "items")}
        for _ in range(count * 4):
            if len(items) < count:
                item = self._value(schema, manner, depth + 1)
                items += [] if any(said(parts, "uniqueItems")) and item in items else [item]
        return items

    def _object(self, parts: list[Json], manner: Manner, depth: int) -> Json:
        fields: dict[str, list[Json]] = {}
        for name, field in (field for listed in said(parts, "properties") for field in listed.items()):
            fields.setdefault(name, []).append(field)
        others = said(parts, "additionalProperties")
        other = {"allOf": [schema for schema in others if isinstance(schema, dict)]}
        closed = [part.get("properties", {}) for part in parts if part.get("additionalProperties") is False]
        schemas = {name: {"allOf": all_of} for name, all_of in fields.items()}

        value = {}
        for name in (name for names in said(parts, "required") for name in names):
            if name not in value and not self.schemas.is_read_only(schemas.get(name, other)):
                value[name] = self._value(schemas.get(name, other), manner, depth + 1)
        optional = [
            name
            for name, schema in schemas.items()
            if name not in value and all(name in names for names in closed) and not self.schemas.is_read_only(schema)
        ]
        self.dice.shuffle(optional)
        least = max([0 if manner.is_json or depth == 0 else 1, *said(parts, "minProperties")])
        if not closed and (not fields or other["allOf"]):
            optional += [f"key{number}" for number in range(max(least, 1))]
        chance = CHANCES[depth] if manner.optional and depth < len(CHANCES) else 0
        most = min(said(parts, "maxProperties"), default=len(value) + len(optional))
        for name in optional:
            if len(value) < most and (len(value) < least or self.dice.random() < chance):
                with contextlib.suppress(Unsatisfied):
                    value[name] = self._value(schemas.get(name, other), manner, depth + 1)
        return value


def is_binary(parts: list[Json]) -> bool:
    is_raw = said(parts, "contentMediaType") and not said(parts, "contentEncoding")
    return "binary" in said(parts, "format") or bool(is_raw)
