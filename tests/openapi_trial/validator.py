"""openapi-core's verdict on a request.

It is given each parameter and body that it can read, which is decided by their declarations and never by its verdict.
The rest is left to `decoder`, which shows that what arrived is a value that openapi-schema-validator accepted.
"""

import json
import warnings
from urllib.parse import unquote

from jsonschema_path import SchemaPath
from openapi_core import V30RequestValidator, V31RequestValidator
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

from harness import Request

from .decoder import cookies_of, path_variables, query_of
from .description import Description, Operation
from .documents import Json
from .media import FORM, MULTIPART, declared_as, essence, is_json
from .schemas import CHOICES, Schemas
from .styles import Wrong
from .values import is_binary

SCALARS = ("string", "integer", "number", "boolean")
HOST = "http://127.0.0.1"


def is_plain(schemas: Schemas, schema: Json, kinds: tuple[str, ...] = SCALARS) -> bool:
    """Whether it has one type, which is how openapi-core knows what to make of a string."""
    schema = schemas.target(schema)
    return schema.get("type") in kinds and not {"allOf", *CHOICES} & set(schema) and "" not in schema.get("enum", [])


def is_plain_list(schemas: Schemas, schema: Json) -> bool:
    return is_plain(schemas, schema, ("array",)) and is_plain(schemas, schemas.target(schema).get("items", {}))


def reads_parameter(schemas: Schemas, parameter: Json) -> bool:
    schema, style = parameter["schema"], parameter["style"]
    if parameter["mediaType"]:
        return False
    if style == "deepObject":
        fields = schemas.target(schema).get("properties", {})
        is_flat = bool(fields) and all(is_plain(schemas, field) for field in fields.values())
        is_closed = not schemas.target(schema).get("additionalProperties")
        return parameter["explode"] and is_plain(schemas, schema, ("object",)) and is_flat and is_closed
    if style == "pipeDelimited":
        return not parameter["explode"] and is_plain_list(schemas, schema)
    return style in ("form", "simple") and (is_plain(schemas, schema) or is_plain_list(schemas, schema))


def reads_body(schemas: Schemas, media_type: str, media: Json) -> bool:
    schema = schemas.target(media["schema"])
    if is_json(media_type):
        return True
    if media_type not in (FORM, MULTIPART):
        return media_type == "text/plain" and is_plain(schemas, schema, ("string",))
    if not is_plain(schemas, schema, ("object",)) or any(media["encoding"].values()):
        return False
    # It drops the fields that are not declared, and then misses those that are required.
    if not set(schema.get("required", [])) <= set(schema.get("properties", {})):
        return False
    fields = schemas.fields(schema).values()
    if media_type == MULTIPART:
        # In 3.1, it takes the bytes of a file for no string.
        has_file = any(is_binary([schemas.target(field)]) for field in fields)
        return all(is_plain(schemas, field, ("string",)) for field in fields) and not (has_file and schemas.is_31)
    return all(is_plain(schemas, field) or is_plain_list(schemas, field) for field in fields)


def validate(request: Request, operation: Operation, description: Description) -> bool:
    """Whether openapi-core could read all of the request."""
    schemas = description.schemas
    readable = [parameter for parameter in operation.parameters if reads_parameter(schemas, parameter)]
    spec: Json = {"parameters": readable}
    stated = request.headers.get("Content-Type", "")
    media_type, declared = essence(stated), declared_as(stated, list(operation.content))
    if declared and request.body and reads_body(schemas, media_type, operation.content[declared]):
        spec["requestBody"] = {"content": {media_type: {"schema": operation.content[declared]["schema"]}}}

    # The operation stands alone, since the decoder has matched its path, and paths may overlap.
    document: Json = {
        "openapi": "3.1.0" if schemas.is_31 else "3.0.3",
        "servers": [{"url": HOST}],
        "paths": {"/operation": {operation.method.lower(): spec}},
        "components": {"schemas": schemas.named},
    }
    seen = MockRequest(
        HOST,
        request.method,
        "/operation",
        view_args={name: unquote(text) for name, text in path_variables(request, operation).items()},
        headers=dict(request.headers.items()),
        data=request.body,
        content_type=stated,
    )
    seen.parameters.query = ImmutableMultiDict(query_of(request))
    seen.parameters.cookie = ImmutableMultiDict(cookies_of(request))
    validator = (V31RequestValidator if schemas.is_31 else V30RequestValidator)(
        SchemaPath.from_dict(document),
        # Formats are annotations, and the decoder compares each value with the one that was sent.
        format_validators={},
        extra_media_type_deserializers={media_type: json_of} if is_json(media_type) else {},
    )
    with warnings.catch_warnings(action="ignore"):
        for error in validator.iter_errors(seen):
            raise Wrong(f"openapi-core says: {error} {error.__cause__ or ''}")
    return len(readable) == len(operation.parameters) and (not request.body or "requestBody" in spec)


def json_of(value: bytes, **_: str) -> object:
    return json.loads(value)
