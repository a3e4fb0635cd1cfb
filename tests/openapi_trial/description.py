"""Every operation of a description, in the words of OpenAPI 3 and with its references followed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from . import swagger
from .documents import Json, Unreadable, follow, load
from .schemas import Schemas

METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "trace")
# OpenAPI says to ignore parameters with the first three names. The others are HTTP's own.
NO_PARAMETERS = ("accept", "content-type", "authorization", "host", "content-length", "transfer-encoding")
VARIABLE = re.compile(r"\{([^{}]+)\}")


@dataclass
class Operation:
    method: str
    path: str
    id: str = ""
    parameters: list[Json] = field(default_factory=list)
    # Each media type of the body, with its `schema` and `encoding`.
    content: dict[str, Json] = field(default_factory=dict)
    needs_body: bool = False
    security: list[Json] = field(default_factory=list)
    server: str | None = None
    unreadable: str | None = None

    def __str__(self) -> str:
        return f"{self.method} {self.path}" + (f" ({self.id})" if self.id else "")


def address_of(server: Json) -> str:
    defaults = {name: str(variable["default"]) for name, variable in server.get("variables", {}).items()}
    return VARIABLE.sub(lambda found: defaults.get(found[1], ""), server["url"])


class Description:
    def __init__(self, file: Path):
        self.file = file.resolve()
        self.root = load(self.file)
        if not isinstance(self.root, dict) or not {"openapi", "swagger"} & set(self.root):
            raise Unreadable(f"{file.name} is no OpenAPI description")
        self.version = str(self.root.get("openapi") or self.root["swagger"])
        self.is_swagger = self.version.startswith("2")
        self.schemas = Schemas(is_31=self.version >= "3.1")
        self.schemes = dict(self._schemes())
        self.operations = list(self._operations())

    def _schemes(self) -> Iterator[tuple[str, Json]]:
        components, file = follow(self.root.get("components", {}), self.file)
        schemes, file = follow(components.get("securitySchemes") or self.root.get("securityDefinitions", {}), file)
        return ((name, swagger.scheme(follow(scheme, file)[0])) for name, scheme in schemes.items())

    def _operations(self) -> Iterator[Operation]:
        paths, paths_file = follow(self.root.get("paths", {}), self.file)
        for path in (path for path in paths if not path.startswith("x-")):
            item, file = follow(paths[path], paths_file)
            for method in (method for method in METHODS if method in item):
                operation = Operation(method.upper(), path)
                try:
                    self._fill(operation, item, file)
                except Unreadable as error:
                    operation.unreadable = str(error)
                yield operation

    def _fill(self, operation: Operation, item: Json, item_file: Path) -> None:
        spec, file = follow(item[operation.method.lower()], item_file)
        operation.id = spec.get("operationId", "")
        operation.security = spec.get("security", self.root.get("security", []))
        servers = spec.get("servers") or item.get("servers")
        operation.server = address_of(servers[0]) if servers else None

        declared: dict[tuple[str, str], tuple[Json, Path]] = {}
        for holder, holder_file in ((spec, file), (item, item_file)):
            for parameter, home in (follow(parameter, holder_file) for parameter in holder.get("parameters") or []):
                declared.setdefault((parameter["in"], parameter["name"]), (parameter, home))
        for name in VARIABLE.findall(operation.path):
            undeclared = {"name": name, "in": "path", "type": "string", "schema": {"type": "string"}}
            declared.setdefault(("path", name), (undeclared, file))

        body, body_file = follow(spec.get("requestBody", {}), file)
        consumes = spec.get("consumes", self.root.get("consumes", []))
        if fields := [parameter for (place, _), (parameter, _) in declared.items() if place == "formData"]:
            body = swagger.form(fields, consumes)
        for (place, name), (parameter, home) in declared.items():
            if place == "body":
                body, body_file = swagger.body(parameter, consumes), home
            elif place != "formData" and self._is_sent(operation, place, name):
                parameter = swagger.parameter(parameter) if self.is_swagger else parameter
                operation.parameters.append(self._parameter(parameter, home))
        operation.needs_body = bool(body.get("required"))
        for media_type, media in body.get("content", {}).items():
            schema = self.schemas.adopt((media or {}).get("schema", {}), body_file)
            operation.content[media_type] = {"schema": schema, "encoding": (media or {}).get("encoding", {})}

    def _is_sent(self, operation: Operation, place: str, name: str) -> bool:
        """Whether a parameter has a place in the request, which the operator's secret does not fill."""
        schemes = [self.schemes.get(scheme, {}) for requirement in operation.security for scheme in requirement]
        if any((scheme.get("in"), scheme.get("name", "").lower()) == (place, name.lower()) for scheme in schemes):
            return False
        if place == "path":
            return f"{{{name}}}" in operation.path
        return place != "header" or name.lower() not in NO_PARAMETERS

    def _parameter(self, spec: Json, file: Path) -> Json:
        style = spec.get("style", "simple" if spec["in"] in ("path", "header") else "form")
        media_type, media = next(iter(spec.get("content", {}).items()), (None, spec))
        return {
            "name": spec["name"],
            "in": spec["in"],
            "required": spec["in"] == "path" or spec.get("required") is True,
            "style": style,
            "explode": spec.get("explode", style in ("form", "deepObject")),
            "schema": self.schemas.adopt(media.get("schema", {}), file),
            "mediaType": media_type,
        }
