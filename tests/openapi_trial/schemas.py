"""A description's schemas, gathered under `#/components/schemas`, where the validator can follow them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from openapi_schema_validator import OAS30WriteValidator, OAS31Validator

from .documents import Address, Json, Unreadable

HOME = "#/components/schemas/"
CHOICES = ("oneOf", "anyOf")
ONE_SCHEMA = ("items", "additionalProperties", "unevaluatedProperties", "propertyNames", "contains")
CONDITIONS = ("not", "if", "then", "else")
LISTS = ("allOf", "prefixItems", *CHOICES)
MAPS = ("properties", "patternProperties", "dependentSchemas")
# Once the references are rewritten, these would only mislead the validator.
DROPPED = ("$id", "$schema", "$defs", "definitions", "discriminator", "default")
# `readOnly` speaks only of properties, but the validator would refuse a parameter that shares such a schema.
READ_ONLY = "x-read-only"


class Schemas:
    """The validator misreads two things, which are spelt out for it: discriminators, and `readOnly`."""

    def __init__(self, is_31: bool):
        self.is_31 = is_31
        self.named: Json = {}
        self._names: dict[Address, str] = {}
        self._waiting: list[Address] = []
        self._fresh: list[Json] = []
        dialect: Any = OAS31Validator if is_31 else OAS30WriteValidator
        self._validator = dialect({"components": {"schemas": self.named}})

    def adopt(self, schema: Any, file: Path) -> Json:
        """A copy of the schema, with all that it refers to gathered."""
        copy = self._copy(schema, file)
        while self._waiting:
            address = self._waiting.pop()
            try:
                self.named[self._names[address]] = self._copy(address.read(), address.file)
            except Unreadable as error:
                self.named[self._names[address]] = {"not": {}, "description": str(error)}
        while self._fresh:
            self._excuse_read_only(self._fresh.pop())
        return copy

    def fault(self, value: Any, schema: Json) -> str | None:
        error = next(self._validator.evolve(schema=schema).iter_errors(value), None)
        return error and str(error.message)

    def target(self, schema: Json) -> Json:
        while "$ref" in schema:
            schema = self.named[schema["$ref"].removeprefix(HOME)]
        return schema

    def parts(self, schema: Json, choose: Callable[[list[Json]], list[Json]] = lambda _: []) -> Iterator[Json]:
        """The schemas that all hold for one value, with those that `choose` picks from each choice."""
        waiting, seen = [schema], set()
        while waiting:
            part = waiting.pop()
            if id(part) in seen:
                continue
            seen.add(id(part))
            yield part
            waiting += [self.named[part["$ref"].removeprefix(HOME)]] if "$ref" in part else []
            waiting += part.get("allOf", [])
            waiting += [branch for key in CHOICES if part.get(key) for branch in choose(part[key])]

    def fields(self, schema: Json) -> Json:
        """The properties that a request may have, in any branch."""
        found = [field for part in self.parts(schema, list) for field in part.get("properties", {}).items()]
        return {name: field for name, field in found if not self.is_read_only(field)}

    def is_read_only(self, schema: Json) -> bool:
        return any(part.get(READ_ONLY) is True for part in self.parts(schema))

    def _refer(self, address: Address) -> Json:
        if address not in self._names:
            self._names[address] = f"s{len(self._names)}"
            self._waiting.append(address)
        return {"$ref": HOME + self._names[address]}

    def _copy(self, schema: Any, file: Path) -> Json:
        if not isinstance(schema, dict):
            return {"not": {}} if schema is False else {}
        copy: Json = {}
        for key, value in schema.items():
            if key == "$ref":
                copy |= self._refer(Address.of(value, file))
            elif key in ONE_SCHEMA + CONDITIONS:
                copy[key] = value if isinstance(value, bool) and key != "items" else self._copy(value, file)
            elif key in LISTS:
                copy[key] = [self._copy(inner, file) for inner in value]
            elif key in MAPS:
                copy[key] = {name: self._copy(inner, file) for name, inner in (value or {}).items()}
            elif key == "readOnly":
                copy[READ_ONLY] = value
            elif key not in DROPPED and (key != "required" or isinstance(value, list)):
                copy[key] = value
        if not self.is_31:
            self._mend_for_30(copy)
        if isinstance(schema.get("discriminator"), dict):
            self._discriminate(schema, copy, file)
        self._fresh += [copy] if "required" in copy or "allOf" in copy else []
        return copy

    @staticmethod
    def _mend_for_30(schema: Json) -> None:
        """Swagger 2.0 has `file`, and JSON Schema's lists of types."""
        kinds = schema.get("type")
        if kinds == "file":
            schema |= {"type": "string", "format": "binary"}
        elif isinstance(kinds, list):
            del schema["type"]
            branches = [{"type": kind, "nullable": "null" in kinds} for kind in kinds if kind != "null"]
            schema.setdefault("allOf", []).append({"anyOf": branches})

    def _discriminate(self, original: Json, copy: Json, file: Path) -> None:
        """Makes each branch ask for its own tag, so that it no longer matters whether the branches overlap."""
        key = next((key for key in CHOICES if key in original), None)
        if key is None:
            return
        name, mapping = original["discriminator"]["propertyName"], original["discriminator"].get("mapping", {})
        branches = []
        for branch, adopted in zip(original[key], copy.pop(key), strict=True):
            tags = []
            if "$ref" in branch:
                address = Address.of(branch["$ref"], file)
                tags = [tag for tag, to in mapping.items() if to == address.name or Address.of(to, file) == address]
                tags = tags or ([] if pins(branch, file, name) else [address.name])
            tagged = {"required": [name], "properties": {name: {"enum": tags} if tags else {}}}
            branches.append({"allOf": [adopted, tagged]})
        copy.setdefault("allOf", []).append({"anyOf": branches})

    def _excuse_read_only(self, schema: Json) -> None:
        parts = list(self.parts(schema))
        fields = [field for part in parts for field in part.get("properties", {}).items()]
        excused = {name for name, field in fields if self.is_read_only(field)}
        if any(excused.intersection(part.get("required", [])) for part in parts):
            schema |= self._without(schema, excused)
            schema.pop("$ref", None)

    def _without(self, schema: Json, excused: set[str]) -> Json:
        """With its references written out, since others that share them may require those fields."""
        inner = schema.get("allOf", []) + ([self.named[schema["$ref"].removeprefix(HOME)]] if "$ref" in schema else [])
        copy = {key: value for key, value in schema.items() if key != "$ref"}
        copy["required"] = [name for name in schema.get("required", []) if name not in excused]
        return copy | ({"allOf": [self._without(part, excused) for part in inner]} if inner else {})


def pins(schema: Json, file: Path, name: str, depth: int = 0) -> bool:
    """Whether a schema lists the values of that property itself. With no name, whether it lists its own."""
    if depth > 8:
        return False
    if "$ref" in schema:
        address = Address.of(schema["$ref"], file)
        return pins(address.read(), address.file, name, depth + 1)
    if not name and ("enum" in schema or "const" in schema):
        return True
    if name in schema.get("properties", {}) and pins(schema["properties"][name], file, "", depth + 1):
        return True
    return any(pins(part, file, name, depth + 1) for key in ("allOf", *CHOICES) for part in schema.get(key, []))
