"""A description loads from one file or many, and its references stay in its folder or on its origin."""

import json

import pytest

from harness import Response
from protocols.openapi_apis import (
    JSON,
    STRING,
    Api,
    description,
    everything_in,
    lines_about,
    operation,
    record,
    taking,
)

BOATS = {
    "boats.yaml": """
        openapi: 3.0.3
        info: { title: Boats, version: "1" }
        paths:
          /boats/{id}:
            delete: { $ref: operations/sink.yaml }
          /boats: { $ref: "operations/all.yaml#/~1boats" }
    """,
    "operations/sink.yaml": """
        operationId: sink
        parameters: [{ $ref: "../shared/parts.yaml#/Id" }]
        responses: { 204: { description: Sunk } }
        x-codeSamples: [{ $ref: samples/missing.yaml }]
    """,
    "operations/all.yaml": """
        /boats:
          post:
            operationId: launch
            requestBody: { content: { application/json: { schema: { $ref: "../shared/parts.yaml#/Boat" } } } }
            responses: { 201: { description: Afloat } }
    """,
    "shared/parts.yaml": """
        Id: { name: id, in: path, required: true, schema: { type: integer } }
        Boat:
          type: object
          properties: { name: { $ref: "#/Name" }, tender: { $ref: "#/Boat" } }
        Name: { type: string }
    """,
}
SEEDS = """
    openapi: 3.1.0
    paths:
      /roll:
        get:
          operationId: roll
          parameters:
            - name: seed
              in: query
              schema: { type: integer, minimum: -9223372036854776000, maximum: 9223372036854776000 }
            - { name: land, in: query, schema: { type: string, enum: [no, on, 2031-04-05] } }
"""
PRIVATE = "words-from-outside"
OUTSIDE = json.dumps(record(name={"type": "string", "description": PRIVATE}))
ESCAPES = {
    "parent": "../outside.json",
    "winding": "inner/../../outside.json",
    "escaped": "%2e%2e/outside.json",
    "absolute": "FOLDER/outside.json",
    "file_url": "file://FOLDER/outside.json",
    "linked_file": "link.json",
    "linked_folder": "up/outside.json",
    "hidden_file": ".hidden.json",
    "hidden_folder": ".private/schema.json",
    "url": "ELSEWHERE/outside.json",
}


def referring(references: dict[str, str]) -> str:
    paths = {f"/{name}": {"post": taking(name, {JSON: {"$ref": to}})} for name, to in references.items()}
    return json.dumps(description(paths))


@pytest.fixture(scope="module")
def elsewhere(module_lab):
    return module_lab.web(lambda _: Response(OUTSIDE))


@pytest.fixture(scope="module")
def site(module_lab, elsewhere):
    """Serves the lab's `boats` folder."""

    def answer(request):
        if request.path == "/moved.json":
            return Response(status=302, headers={"Location": f"{elsewhere.url}/outside.json"})
        file = module_lab.directory / "boats" / request.path.lstrip("/")
        return Response(file.read_bytes()) if file.is_file() else Response(status=404)

    return module_lab.web(answer)


@pytest.fixture(scope="module")
def gateway(module_lab, module_api, site, elsewhere):
    lab, folder = module_lab, module_lab.directory
    for name, text in BOATS.items():
        lab.write(f"boats/{name}", text)
    lab.write("seeds.yaml", SEEDS)
    for name in ("outside.json", "fenced/.hidden.json", "fenced/.private/schema.json"):
        lab.write(name, OUTSIDE)
    for name in ("fenced/inner/near.json", "boats/near.json"):
        lab.write(name, json.dumps(record(name=STRING)))
    (folder / "fenced" / "link.json").symlink_to("../outside.json")
    (folder / "fenced" / "up").symlink_to("..")
    escapes = {
        name: to.replace("FOLDER", str(folder)).replace("ELSEWHERE", elsewhere.url) for name, to in ESCAPES.items()
    }
    lab.write("fenced/api.json", referring(escapes | {"near": "inner/near.json"}))
    far = {name: escapes[name] for name in ("url", "file_url")} | {"no_scheme": escapes["url"].removeprefix("http:")}
    lab.write("boats/far.json", referring(far | {"near": f"{site.url}/near.json"}))
    lab.write("boats/moving.json", referring({"moved": "moved.json"}))
    config = """
        [upstreams]
        boats = { openapi = "boats/boats.yaml", base_url = "${API}" }
        fetched = { openapi = "${SITE}/boats.yaml", base_url = "${API}", headers.X-Key = "the-apis-key" }
        seeds = { openapi = "seeds.yaml", base_url = "${API}" }
        fenced = { openapi = "fenced/api.json", base_url = "${API}" }
        moving = { openapi = "${SITE}/moving.json", base_url = "${API}" }
        far = { openapi = "${SITE}/far.json", base_url = "${API}" }
    """
    return lab.serve(config, API=module_api.url, SITE=site.url)


@pytest.fixture(scope="module")
def checked(gateway, module_lab, module_api, site):
    return module_lab.cli("check", API=module_api.url, SITE=site.url)


@pytest.mark.parametrize("upstream", ["boats", "fetched"])
def test_an_operation_may_be_in_another_file(gateway, api, upstream):
    request = api.sent_by(gateway, f"{upstream}__sink", id=7)
    assert (request.method, request.path) == ("DELETE", "/boats/7")


@pytest.mark.parametrize("upstream", ["boats", "fetched"])
def test_a_reference_starts_from_the_file_that_has_it(gateway, api, upstream):
    boat = {"name": "Ark", "tender": {"name": "Dove"}}
    assert api.sent_by(gateway, f"{upstream}__launch", **boat).json == boat
    assert api.refuses(gateway, f"{upstream}__launch", tender={"tender": {"name": 5}})


def test_files_that_are_hosted_apart_from_the_api_do_not_get_its_key(gateway, site):
    assert "/shared/parts.yaml" in [request.path for request in site.requests]
    assert not any("the-apis-key" in everything_in(request) for request in site.requests)


def test_a_yaml_number_may_be_beyond_64_bits(gateway, api):
    assert api.sent_by(gateway, "seeds__roll", seed=-5).path == "/roll?seed=-5"
    assert api.refuses(gateway, "seeds__roll", seed=1e20)


@pytest.mark.parametrize("word", ["no", "on", "2031-04-05"])
def test_yaml_words_stay_text(gateway, api, word):
    assert api.sent_by(gateway, "seeds__roll", land=word).path == f"/roll?land={word}"


@pytest.mark.parametrize("name", ESCAPES)
def test_a_reference_cannot_leave_the_folder(gateway, checked, name):
    tools = gateway.tools()
    assert "fenced__near" in tools
    assert f"fenced__{name}" not in tools
    assert lines_about(checked, f"POST /{name}"), checked.stdout


@pytest.mark.parametrize("name", ["url", "file_url", "no_scheme"])
def test_a_reference_cannot_leave_the_origin(gateway, name):
    tools = gateway.tools()
    assert "far__near" in tools
    assert f"far__{name}" not in tools


def test_a_reference_cannot_be_redirected_off_the_origin(gateway, site):
    assert "/moved.json" in [request.path for request in site.requests]
    assert "moving__moved" not in gateway.tools()


def test_nothing_outside_is_fetched_or_shown(gateway, checked, elsewhere):
    assert elsewhere.requests == []
    assert PRIVATE not in json.dumps(gateway.tools()) + checked.stdout + checked.stderr + gateway.log


def test_swagger_says_where_its_api_is(lab):
    api = Api(lab)
    place = {"host": api.url.removeprefix("http://"), "basePath": "/v2", "schemes": ["http"]}
    lab.write("old.json", json.dumps(description({"/pets": {"get": operation("pets")}}, "2.0", **place)))

    assert api.sent_by(lab.serve('upstreams.old.openapi = "old.json"'), "old__pets").path == "/v2/pets"


def test_references_cannot_nest_a_schema_deeper_than_the_stack(lab):
    def nested(number):
        schema = {"$ref": f"#/components/schemas/S{number + 1}"} if number < 15 else {}
        for _ in range(100):
            schema = {"type": "array", "items": schema}
        return schema

    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/S0"}}}}
    described = {
        "openapi": "3.0.3",
        "paths": {"/deep": {"post": {"operationId": "deep", "requestBody": body}}},
        "components": {"schemas": {f"S{number}": nested(number) for number in range(16)}},
    }
    site = lab.web(lambda _: Response(described))
    assert list(lab.serve(f'upstreams.api.openapi = "{site.url}/api.json"').tools()) == ["api__deep"]
