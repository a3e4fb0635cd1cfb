"""The rules that OpenAI's two APIs share."""

import re

from .base import ModelRequest, Refusal, Traits
from .published import Mismatch, conform
from .schemas import faults


def refusal(rule: str, message: str, param: str | None = None, code: str | None = None, status: int = 400) -> Refusal:
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return Refusal(rule, {"error": error}, status)


def check_against(body: dict, hint: object, *, closed: bool = True) -> None:
    try:
        conform(body, hint, closed=closed)
    except Mismatch as mismatch:
        words, code = {
            "unknown": ("Unknown parameter:", "unknown_parameter"),
            "missing": ("Missing required parameter:", "missing_required_parameter"),
            "invalid": ("Invalid value for", "invalid_value"),
        }[mismatch.kind]
        raise refusal("types", f"{words} '{mismatch.indexed}'.", mismatch.indexed, code) from None


def unsupported(param: str, advice: str = "") -> Refusal:
    message = f"Unsupported parameter: '{param}' is not supported with this model.{advice}"
    return refusal("parameter", message, param, "unsupported_parameter")


def is_gpt_5_6_or_later(model: str) -> bool:
    found = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    return bool(found) and (int(found[1]), int(found[2] or 0)) >= (5, 6)


def check_length(text: str, param: str, most: int) -> None:
    if not text:
        message = f"Invalid '{param}': empty string. Expected a string with minimum length 1, but got an empty string"
        raise refusal("name", f"{message} instead.", param, "empty_string")
    if len(text) > most:
        message = f"Invalid '{param}': string too long. Expected a string with maximum length {most}, but got a string"
        raise refusal("name", f"{message} with length {len(text)} instead.", param, "string_above_max_length")


def check_name(name: str, param: str) -> None:
    check_length(name, param, 64)
    if not re.fullmatch(r"[a-zA-Z0-9_-]+", name):
        message = f"Invalid '{param}': string does not match pattern. Expected a string that matches the pattern"
        raise refusal("name", f"{message} '^[a-zA-Z0-9_-]+$'.", param, "invalid_value")


def check_tools(request: ModelRequest, traits: Traits, place: str) -> None:
    """`place` is the path of a function, with `{}` for its index."""
    for index, name in enumerate(request.tools):
        check_name(name, f"{place.format(index)}.name")
        schema = request.schema(name)
        found = faults(schema, traits)
        if found.lookaround:
            message = f"Invalid JSON schema: regex lookaround is not supported. Found at {found.lookaround}."
            raise refusal("schema", message, "tools", "invalid_json_schema")
        if fault := found.invalid or shape_fault(schema, found.array_without_items):
            message = f"Invalid schema for function '{name}': {fault}."
            raise refusal("schema", message, f"{place.format(index)}.parameters", "invalid_function_parameters")


def shape_fault(schema: dict, array_without_items: str | None) -> str | None:
    if array_without_items:
        return f"In context={tuple(array_without_items.split('.')[1:])}, array schema missing items"
    if schema and (schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}):
        return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
    if schema and "properties" not in schema:
        return "In context=(), object schema missing properties"
    return None
