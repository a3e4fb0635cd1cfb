"""How Sandgate's manual says to name an operation's tool, and to pass a call's values to it."""

import base64
import re
from typing import Any

from .calls import Call
from .description import Operation
from .documents import Json
from .media import Upload
from .scalars import is_base64
from .schemas import Schemas

BODY = "body"


def words(text: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9_.-]+", text))


def tool_names(operations: list[Operation]) -> list[str]:
    names: dict[str, None] = {}
    for operation in operations:
        name = words(operation.id) or words(f"{operation.method} {operation.path}".lower())
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def arguments_for(call: Call, operation: Operation, tool: Json, schemas: Schemas) -> Json:
    names: dict[tuple[str, str], str] = {}
    for parameter in operation.parameters:
        name = words(parameter["name"])
        while name in ("", BODY) or name in names.values():
            name = f"{parameter['in']}_{name}"
        names[parameter["in"], parameter["name"]] = name
    arguments = {names[key]: value for key, value in call.parameters.items()}
    if call.media_type is None:
        return arguments
    offered = tool["inputSchema"].get("properties", {})
    rest = {name: schema for name, schema in offered.items() if name not in names.values()}
    schema = operation.content[call.media_type]["schema"]
    fields, body = schemas.fields(schema), with_files(call.body)
    if isinstance(body, str) and rest.get(BODY, {}).get("format") == "file":
        body = {"base64" if is_base64(list(schemas.parts(schema))) else "text": body}
    spreads = isinstance(call.body, dict) and is_spread(rest, fields) and not (call.is_other and BODY in rest)
    return arguments | (body if spreads else {BODY: body})


def is_spread(offered: Json, fields: Json) -> bool:
    """Whether the arguments beside the parameters are the body's fields. A field, too, may be named `body`."""
    if set(offered) != {BODY}:
        return True
    return set(fields) == {BODY} and BODY not in offered[BODY].get("properties", {})


def with_files(value: Any) -> Any:
    if isinstance(value, Upload):
        return {"base64": base64.b64encode(value.content).decode()}
    if isinstance(value, dict):
        return {name: with_files(inner) for name, inner in value.items()}
    return [with_files(inner) for inner in value] if isinstance(value, list) else value
