"""What the OpenAPI tests share: small descriptions, and an API that records what it is sent."""

import json
from email import policy
from email.parser import BytesParser
from urllib.parse import parse_qsl, urlsplit

from harness import Gateway, Lab, Request, Response

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
BINARY = {"type": "string", "format": "binary"}
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"


def description(paths: dict, version: str = "3.0.3", **root) -> dict:
    return {"swagger" if version == "2.0" else "openapi": version, "info": {"title": "API", "version": "1"}} | (
        {"paths": paths} | root
    )


def operation(name: str, *parameters: dict, **more) -> dict:
    return {"operationId": name, "parameters": list(parameters), "responses": {"200": {"description": "Done"}}} | more


def parameter(name: str, place: str, schema: dict = STRING, **more) -> dict:
    return {"name": name, "in": place, "schema": schema, "required": place == "path"} | more


def taking(name: str, content: dict[str, dict], *parameters: dict, **media) -> dict:
    """An operation whose body has a schema for each media type."""
    content = {media_type: {"schema": schema} | media for media_type, schema in content.items()}
    return operation(name, *parameters, requestBody={"required": True, "content": content})


def giving(name: str, schema: dict, *parameters: dict) -> dict:
    responses = {"200": {"description": "Done", "content": {JSON: {"schema": schema}}}}
    return operation(name, *parameters, responses=responses)


def record(*required: str, **properties: dict) -> dict:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def list_of(items: dict) -> dict:
    return {"type": "array", "items": items}


def ref(name: str) -> dict:
    return {"$ref": f"#/components/schemas/{name}"}


class Api:
    """Gives `reply` to each request: a response, or a function of the request."""

    def __init__(self, lab: Lab):
        self.lab = lab
        server = lab.web(lambda request: self.reply(request) if callable(self.reply) else self.reply)
        self.url, self.requests = server.url, server.requests
        self.reset()

    def reset(self) -> "Api":
        self.reply = Response({"done": True})
        self.requests.clear()
        return self

    def upstream(self, name: str, described: dict, *settings: str) -> str:
        """The line of a config that puts this API behind that description."""
        self.lab.write(f"{name}.json", json.dumps(described))
        keys = [f'openapi = "{name}.json"', f'base_url = "{self.url}"', *settings]
        return f"upstreams.{name} = {{ {', '.join(keys)} }}\n"

    def sent_by(self, gateway: Gateway, tool: str, /, **arguments) -> Request:
        """The one request that a call, which must succeed, makes."""
        self.requests.clear()
        reply = gateway.call(tool, **arguments)
        assert reply.status == 200, reply.body
        (request,) = self.requests
        return request

    def refuses(self, gateway: Gateway, tool: str, /, **arguments) -> bool:
        """Whether a call is invalid, and nothing is sent."""
        self.requests.clear()
        return gateway.call(tool, **arguments).failed("invalid") and not self.requests


def query_of(request: Request) -> list[tuple[str, str]]:
    return parse_qsl(urlsplit(request.path).query, keep_blank_values=True)


def form_of(request: Request) -> list[tuple[str, str]]:
    assert request.headers.get_content_type() == FORM
    return parse_qsl(request.body.decode(), keep_blank_values=True)


def parts_of(request: Request) -> list[tuple[str, str | None, str, bytes]]:
    """The field, file name, media type and content of each part."""
    assert request.headers.get_content_type() == MULTIPART
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in BytesParser(policy=policy.HTTP).parsebytes(head + request.body).iter_parts()
    ]


def everything_in(request: Request) -> str:
    return f"{request.path}\n{request.headers}\n{request.body!r}"


def lines_about(result, *words: str) -> list[str]:
    """The lines of a command's output that have all the words."""
    return [line for line in (result.stdout + result.stderr).splitlines() if all(word in line for word in words)]
