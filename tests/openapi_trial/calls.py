"""The calls that put an operation to the test."""

import contextlib
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .description import Operation
from .documents import Json
from .media import FORM, JSON_PATCH, MULTIPART, Upload, essence, is_json
from .scalars import said
from .schemas import Schemas
from .values import DEEPEST, Maker, Manner, Unsatisfied, is_binary

PATCH = [{"op": "replace", "path": "/name", "value": "a b"}]


@dataclass
class Call:
    # By each parameter's place and name.
    parameters: dict[tuple[str, str], Any] = field(default_factory=dict)
    # What the body was made for, if there is one.
    media_type: str | None = None
    body: Any = None
    # Whether the body is not of the operation's usual media type.
    is_other: bool = False


def has_files(body: Any) -> bool:
    fields = body.values() if isinstance(body, dict) else []
    return any(isinstance(item, Upload) for one in fields for item in (one if isinstance(one, list) else [one]))


class Planner:
    def __init__(self, schemas: Schemas, operation: Operation, seed: int):
        self.schemas, self.operation = schemas, operation
        self.maker = Maker(schemas, random.Random(f"{seed} {operation}"))

    def calls(self) -> Iterator[Call]:
        """The fullest call, the barest, and one for each other kind of body that a caller can ask for."""
        usual = min(self.operation.content, key=self._rank, default=None)
        full = self._call(usual, optional=True)
        yield full
        if (bare := self._call(usual if self.operation.needs_body else None, optional=False)) != full:
            yield bare
        for media_type, media in self.operation.content.items():
            if media_type == usual:
                continue
            if essence(media_type) == JSON_PATCH and not self.schemas.fault(PATCH, media["schema"]):
                yield replace(bare, media_type=media_type, body=PATCH, is_other=True)
            elif essence(media_type) == MULTIPART and has_files((call := self._call(media_type, optional=True)).body):
                yield replace(call, is_other=True)

    def _rank(self, media_type: str) -> int:
        name = essence(media_type)
        kinds = [is_json(name) and name != JSON_PATCH, name == JSON_PATCH, name == FORM, name == MULTIPART, "*" in name]
        return [*kinds, name.startswith("text/"), True].index(True)

    def _call(self, media_type: str | None, optional: bool) -> Call:
        call = Call(media_type=media_type)
        for parameter in self.operation.parameters:
            key = (parameter["in"], parameter["name"])
            if parameter["required"]:
                call.parameters[key] = self._parameter(parameter)
            elif optional:
                with contextlib.suppress(Unsatisfied):
                    call.parameters[key] = self._parameter(parameter)
        if media_type:
            call.body = self._body(essence(media_type), self.operation.content[media_type]["schema"], optional)
        return call

    def _parameter(self, parameter: Json) -> Any:
        as_json = is_json(parameter["mediaType"] or "")
        is_whole = as_json or (parameter["in"] == "query" and parameter["explode"])
        awkward_to = -1 if parameter["in"] == "header" else DEEPEST if is_whole else 0
        for _ in range(8):
            try:
                value = self.maker.valid(parameter["schema"], Manner(is_json=as_json, awkward_to=awkward_to))
            except Unsatisfied as error:
                raise Unsatisfied(f"{parameter['name']}: {error}") from error
            if parameter["in"] != "path" or value not in ("", ".", ".."):
                return value
        raise Unsatisfied(f"{parameter['name']}: no value was found that can be part of a path")

    def _body(self, media_type: str, schema: Json, optional: bool) -> Any:
        parts = list(self.schemas.parts(schema))
        is_typed = any(said(parts, key) for key in ("type", "properties", "items", "oneOf", "anyOf"))
        is_string = "string" in said(parts, "type")
        if media_type == JSON_PATCH and not self.schemas.fault(PATCH, schema):
            return PATCH
        if is_json(media_type) or ("*" in media_type and is_typed and not is_string):
            return self.maker.valid(schema if is_typed else {"allOf": [schema, {"type": "object"}]}, Manner(optional))
        if media_type in (FORM, MULTIPART):
            manner = Manner(optional, is_json=False, files_to=2 if media_type == MULTIPART else -1)
            body = self.maker.valid(schema if is_typed else {"allOf": [schema, {"type": "object"}]}, manner)
            # A multipart body must have a part.
            return body if body or optional or media_type == FORM else self._body(media_type, schema, optional=True)
        is_text = media_type.startswith("text/") or media_type.endswith(("xml", "yaml"))
        if is_binary(parts) or not (is_text or is_typed):
            return self.maker.upload()
        return self.maker.valid(schema, Manner(optional))
