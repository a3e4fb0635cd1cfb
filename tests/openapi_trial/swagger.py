"""Swagger 2.0's parameters, bodies and schemes, in the words of OpenAPI 3.0."""

from .documents import Json
from .media import FORM, JSON, MULTIPART, essence

NOT_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")
STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


def schema_of(parameter: Json) -> Json:
    return {key: value for key, value in parameter.items() if key not in NOT_SCHEMA}


def style_of(parameter: Json) -> Json:
    if parameter.get("type") != "array":
        return {}
    collection = parameter.get("collectionFormat", "csv")
    usual = "simple" if parameter["in"] in ("path", "header") else "form"
    return {"style": STYLES.get(collection, usual), "explode": collection == "multi"}


def parameter(old: Json) -> Json:
    kept = {key: old[key] for key in ("name", "in", "required") if key in old}
    return kept | style_of(old) | {"schema": schema_of(old)}


def body(old: Json, consumes: list[str]) -> Json:
    content = {media_type: {"schema": old.get("schema", {})} for media_type in consumes or [JSON]}
    return {"required": old.get("required", False), "content": content}


def form(fields: list[Json], consumes: list[str]) -> Json:
    required = [field["name"] for field in fields if field.get("required")]
    schema = {"type": "object", "properties": {field["name"]: schema_of(field) for field in fields}}
    media = {
        "schema": schema | {"required": required},
        "encoding": {field["name"]: style_of(field) for field in fields},
    }
    media_types = [media_type for media_type in consumes if essence(media_type) in (FORM, MULTIPART)] or [FORM]
    if any(field.get("type") == "file" for field in fields):
        media_types = [MULTIPART]
    return {"required": bool(required), "content": dict.fromkeys(media_types, media)}


def scheme(old: Json) -> Json:
    return {"type": "http", "scheme": "basic"} if old.get("type") == "basic" else old
