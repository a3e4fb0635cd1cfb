"""The operations of an OpenAPI description are tools."""

import json
import textwrap
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import Response

PETS = """
    openapi: 3.0.3
    info: { title: Pets, version: "1" }
    servers: [{ url: /v1 }]
    paths:
      /shelters/{shelter}/pets:
        parameters: [{ $ref: "#/components/parameters/Shelter" }]
        get:
          operationId: find_pets
          summary: Finds pets.
          parameters:
            - { name: tags, in: query, schema: { type: array, items: { type: string } } }
            - { name: limit, in: query, schema: { type: integer } }
            - { name: X-Trace, in: header, schema: { type: string } }
          responses: { 200: { description: Found } }
        post:
          operationId: add_pet
          requestBody: { $ref: "#/components/requestBodies/Pet" }
          responses: { 201: { description: Added } }
      /names/{name}:
        put:
          operationId: rename_pet
          parameters: [{ name: name, in: path, required: true, schema: { type: string } }]
          requestBody: { $ref: "#/components/requestBodies/Pet" }
          responses: { 200: { description: Renamed } }
      /status/{code}:
        get:
          operationId: status
          parameters: [{ name: code, in: path, required: true, schema: { type: integer } }]
          responses: { default: { description: That status } }
      /donations:
        post:
          operationId: donate
          servers: [{ url: /payments }]
          requestBody:
            content:
              application/x-www-form-urlencoded:
                schema: { type: object, properties: { amount: { type: integer }, donor: { type: object } } }
                encoding: { donor: { style: deepObject, explode: true } }
          responses: { 200: { description: Received } }
      /breeds:
        get:
          operationId: find_breeds
          parameters:
            - { name: body, in: query, schema: { type: string } }
            - { name: x-api-key, in: header, required: true, schema: { type: string } }
          responses: { 200: { description: Found } }
      /health:
        get:
          responses: { 200: { description: Well } }
    components:
      parameters:
        Shelter: { name: shelter, in: path, required: true, schema: { type: string } }
      requestBodies:
        Pet:
          required: true
          content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } }
      schemas:
        Pet:
          type: object
          required: [name]
          properties:
            name: { type: string }
            age: { type: integer, nullable: true }
            mother: { $ref: "#/components/schemas/Pet" }
"""
SCORES = {
    "openapi": "3.1.0",
    "info": {"title": "Scores", "version": "1"},
    "paths": {
        "/scores": {
            "post": {
                "operationId": "add",
                "requestBody": {
                    "content": {
                        "application/json": {"schema": {"type": "array", "items": {"type": ["number", "null"]}}}
                    }
                },
            }
        }
    },
}
CONFIG = """
    upstreams.pets = { openapi = "${API}/openapi.yaml", headers = { X-API-Key = "pet-key" } }
    upstreams.scores = { openapi = "scores.json", base_url = "${API}/" }
    upstreams.ads = { openapi = "builtin:opendirect", base_url = "${API}/api/v2.1" }
"""


def answer(request):
    if request.path == "/openapi.yaml":
        return Response(textwrap.dedent(PETS))
    if request.path.startswith("/v1/status/"):
        return Response({"detail": "The keeper says no."}, int(request.path[-3:]))
    return Response("Fine.") if request.path == "/v1/health" else Response({"done": True})


@pytest.fixture(scope="module")
def api(module_lab):
    return module_lab.web(answer)


@pytest.fixture(scope="module")
def gateway(module_lab, api):
    module_lab.write("scores.json", json.dumps(SCORES))
    return module_lab.serve(CONFIG, API=api.url)


def test_an_operation_is_a_tool_with_its_parameters(gateway):
    tool = gateway.tools()["pets__find_pets"]

    assert "Finds pets." in tool["description"]
    assert set(tool["inputSchema"]["properties"]) == {"shelter", "tags", "limit", "X-Trace"}
    assert tool["inputSchema"]["required"] == ["shelter"]


def test_arguments_go_to_the_path_the_query_and_the_headers(gateway, api):
    reply = gateway.call("pets__find_pets", shelter="a/b c", tags=["old", "x&y"], limit=2, **{"X-Trace": "t1"})

    request = api.requests[-1]
    url = urlsplit(request.path)
    assert reply.data == {"done": True}
    assert (request.method, url.path) == ("GET", "/v1/shelters/a%2Fb%20c/pets")
    assert parse_qs(url.query) == {"tags": ["old", "x&y"], "limit": ["2"]}
    assert (request.headers["X-Trace"], request.headers["X-API-Key"]) == ("t1", "pet-key")


def test_a_path_argument_cannot_leave_its_place(gateway, api):
    before = len(api.requests)

    assert gateway.call("pets__find_pets", shelter="..").failed("invalid", "shelter")
    assert len(api.requests) == before


def test_the_fields_of_a_body_are_arguments_through_references_that_recur(gateway, api):
    pet = {"name": "Tom", "age": None, "mother": {"name": "Tib", "mother": {"name": "Tab"}}}

    gateway.call("pets__add_pet", shelter="s1", **pet)

    assert (api.requests[-1].method, api.requests[-1].json) == ("POST", pet)
    assert gateway.call("pets__add_pet", shelter="s1", age=3).failed("invalid", "name")


def test_a_body_that_collides_or_is_no_object_is_one_argument(gateway, api):
    gateway.call("pets__rename_pet", name="Tom", body={"name": "Tim"})
    assert (api.requests[-1].path, api.requests[-1].json) == ("/v1/names/Tom", {"name": "Tim"})

    gateway.call("scores__add", body=[1.5, None])
    assert (api.requests[-1].path, api.requests[-1].json) == ("/scores", [1.5, None])


def test_a_form_follows_its_encoding_and_goes_to_the_operations_own_server(gateway, api):
    gateway.call("pets__donate", amount=5, donor={"name": "Ada"})

    assert api.requests[-1].path == "/payments/donations"
    assert parse_qs(api.requests[-1].body.decode()) == {"amount": ["5"], "donor[name]": ["Ada"]}


def test_a_header_that_the_operator_sets_is_no_argument_and_a_parameter_named_body_is_renamed(gateway, api):
    assert set(gateway.tools()["pets__find_breeds"]["inputSchema"]["properties"]) == {"query_body"}

    gateway.call("pets__find_breeds", query_body="slim")

    request = api.requests[-1]
    assert (request.path, request.body, request.headers["X-API-Key"]) == ("/v1/breeds?body=slim", b"", "pet-key")


def test_an_operation_with_no_id_is_named_by_its_route_and_text_stays_text(gateway):
    assert gateway.call("pets__get_health").text == "Fine."


@pytest.mark.parametrize(
    ("code", "kind"), [(400, "invalid"), (403, "denied"), (404, "not-found"), (500, "failed"), (503, "unavailable")]
)
def test_an_error_status_becomes_a_sentence(gateway, code, kind):
    assert gateway.call("pets__status", code=code).failed(kind, "pets", str(code), "The keeper says no.")


def test_opendirect_is_bundled(gateway, api):
    gateway.call("ads__list_orders", accountId="a1", top=5)
    url = urlsplit(api.requests[-1].path)
    assert (url.path, parse_qs(url.query)) == ("/api/v2.1/accounts/a1/orders", {"$top": ["5"]})

    gateway.call("ads__update_line_status", accountId="a1", orderId="o1", id="l1", action="book")
    request = api.requests[-1]
    assert (request.method, request.path) == ("PATCH", "/api/v2.1/accounts/a1/orders/o1/lines/l1?action=book")
