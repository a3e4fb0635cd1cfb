"""A body goes in the media type that fits it, and its schema means what OpenAPI says."""

import json

import pytest

from protocols.openapi_apis import (
    FORM,
    INTEGER,
    JSON,
    MULTIPART,
    STRING,
    description,
    form_of,
    list_of,
    operation,
    parts_of,
    record,
    ref,
    taking,
)

JSON_PATCH, MERGE_PATCH = "application/json-patch+json", "application/merge-patch+json"
STEPS = [{"op": "remove", "path": "/name"}]
OBJECT = {"type": "object"}
SCHEMAS = {
    "Named": record("name", name=STRING),
    "Stored": record(id={"type": "integer", "readOnly": True}, name=STRING),
    "Typed": record(type={"type": "string", "readOnly": True}),
    "Cat": record("kind", kind=STRING, lives=INTEGER),
    "Dog": record("kind", kind=STRING, tricks=list_of(STRING)),
    "Tree": record("name", name=STRING, branches=list_of(ref("Tree"))),
}
PETS = [ref("Cat"), ref("Dog")]
MAPPING = {"cat": ref("Cat")["$ref"], "dog": ref("Dog")["$ref"]}
NULLABLE = record(
    one={"nullable": True, "oneOf": [STRING, INTEGER]},
    all={"nullable": True, "allOf": [ref("Named")]},
    never={"oneOf": [STRING, INTEGER]},
)
CONTACTS = [{"allOf": [ref("Typed"), record("type", type={"enum": [kind]})]} for kind in ("mail", "phone")]
OPERATIONS = [
    taking(
        "invoice",
        {FORM: record(lines=list_of(record(sku=STRING, tax=record(rate=INTEGER))))},
        encoding={"lines": {"style": "deepObject", "explode": True}},
    ),
    taking("move", {FORM: record(id=INTEGER, address=record(id=INTEGER, city=STRING), tags=list_of(STRING))}),
    taking("nullable", {JSON: NULLABLE}),
    taking("store", {JSON: {"allOf": [ref("Stored"), {"required": ["id", "name"]}]}}),
    taking("store_inner", {JSON: record(item={"allOf": [ref("Stored"), {"required": ["id", "name"]}]})}),
    taking("contact", {JSON: record(by={"oneOf": CONTACTS})}),
    taking("mapped", {JSON: {"oneOf": PETS, "discriminator": {"propertyName": "kind", "mapping": MAPPING}}}),
    taking("unmapped", {JSON: {"oneOf": PETS, "discriminator": {"propertyName": "kind"}}}),
    taking("plant", {JSON: ref("Tree")}),
    taking("note", {"text/plain": STRING}),
    taking("xml_first", {"application/xml": ref("Named"), JSON: ref("Named")}),
    taking("vendor", {"application/vnd.api+json": ref("Named")}),
    taking("anything", {"*/*": ref("Named")}),
    taking("fields", {MULTIPART: record(n=INTEGER, tags=list_of(STRING), owner=ref("Named"))}),
]
PATCHES = [
    taking("merge", {JSON_PATCH: OBJECT, MERGE_PATCH: OBJECT}),
    taking("plain", {JSON_PATCH: list_of(OBJECT), JSON: OBJECT}),
]
OLD = {
    "/json": {"post": operation("json", {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Named"}})},
    "/form": {
        "post": operation("form", {"name": "name", "in": "formData", "required": True} | STRING, consumes=[FORM])
    },
}


@pytest.fixture(scope="module")
def gateway(module_lab, module_api):
    paths = {f"/{spec['operationId']}": {"patch" if spec in PATCHES else "post": spec} for spec in OPERATIONS + PATCHES}
    config = module_api.upstream("api", description(paths, components={"schemas": SCHEMAS}))
    config += module_api.upstream("old", description(OLD, "2.0", definitions={"Named": SCHEMAS["Named"]}))
    return module_lab.serve(config)


def test_a_deep_field_with_a_list_of_objects_has_indexes(gateway, api):
    request = api.sent_by(gateway, "api__invoice", lines=[{"sku": "a"}, {"sku": "b&c", "tax": {"rate": 7}}])
    assert form_of(request) == [("lines[0][sku]", "a"), ("lines[1][sku]", "b&c"), ("lines[1][tax][rate]", "7")]


def test_an_object_in_a_form_is_json_so_its_fields_do_not_collide(gateway, api):
    fields = form_of(api.sent_by(gateway, "api__move", id=1, address={"id": 2, "city": "X"}))

    assert sorted(name for name, _ in fields) == ["address", "id"]
    assert {name: json.loads(text) for name, text in fields} == {"id": 1, "address": {"id": 2, "city": "X"}}


def test_a_list_in_a_form_repeats_its_name(gateway, api):
    assert form_of(api.sent_by(gateway, "api__move", tags=["a b", "é"])) == [("tags", "a b"), ("tags", "é")]


@pytest.mark.parametrize("name", ["one", "all"])
def test_null_is_sent_where_nullable_stands_beside_a_composition(gateway, api, name):
    assert api.sent_by(gateway, "api__nullable", **{name: None}).json == {name: None}
    assert api.refuses(gateway, "api__nullable", **{name: [1]})


def test_null_is_not_sent_where_nothing_allows_it(gateway, api):
    gateway.call("api__nullable", never=None)
    assert all("never" not in request.json for request in api.requests)


def test_a_read_only_field_that_a_sibling_requires_is_not_required(gateway, api):
    assert api.sent_by(gateway, "api__store", name="a").json == {"name": "a"}
    assert api.sent_by(gateway, "api__store_inner", item={"name": "a"}).json == {"item": {"name": "a"}}
    assert api.refuses(gateway, "api__store")
    assert api.refuses(gateway, "api__store_inner", item={})


def test_a_read_only_field_that_a_sibling_declares_again_can_be_given(gateway, api):
    assert api.sent_by(gateway, "api__contact", by={"type": "mail"}).json == {"by": {"type": "mail"}}


@pytest.mark.parametrize(("tool", "cat", "dog"), [("api__mapped", "cat", "dog"), ("api__unmapped", "Cat", "Dog")])
def test_a_discriminator_decides_between_branches_that_overlap(gateway, api, tool, cat, dog):
    for pet in ({"kind": cat, "lives": 9}, {"kind": dog, "tricks": ["sit"]}):
        assert api.sent_by(gateway, tool, body=pet).json == pet
    # It would do as a dog.
    assert api.refuses(gateway, tool, body={"kind": cat, "lives": "nine"})
    assert api.refuses(gateway, tool, body={"kind": "fish"})


def test_a_schema_that_recurs_holds_at_any_depth(gateway, api):
    def tree(leaf, depth=12):
        return {"name": "n", "branches": [tree(leaf, depth - 1)]} if depth else leaf

    assert api.sent_by(gateway, "api__plant", **tree({"name": "leaf"})).json == tree({"name": "leaf"})
    assert api.refuses(gateway, "api__plant", **tree({"name": 5}))


@pytest.mark.parametrize(("tool", "for_object"), [("api__merge", MERGE_PATCH), ("api__plain", JSON)])
def test_a_patch_goes_as_the_type_that_fits_it(gateway, api, tool, for_object):
    for body, media_type in (({"name": None}, for_object), (STEPS, JSON_PATCH)):
        request = api.sent_by(gateway, tool, body=body)
        assert (request.headers.get_content_type(), request.json) == (media_type, body)


@pytest.mark.parametrize(
    ("tool", "media_type"), [("xml_first", JSON), ("vendor", "application/vnd.api+json"), ("anything", JSON)]
)
def test_an_object_goes_as_json(gateway, api, tool, media_type):
    request = api.sent_by(gateway, f"api__{tool}", name="a")
    assert (request.headers.get_content_type(), request.json) == (media_type, {"name": "a"})


def test_text_goes_as_it_is(gateway, api):
    request = api.sent_by(gateway, "api__note", body='"Käse"\n')
    assert (request.headers.get_content_type(), request.body) == ("text/plain", '"Käse"\n'.encode())


def test_the_fields_of_a_multipart_form(gateway, api):
    *plain, owner = parts_of(api.sent_by(gateway, "api__fields", n=5, tags=["a", "é"], owner={"name": "Ann"}))

    assert plain == [
        ("n", None, "text/plain", b"5"),
        ("tags", None, "text/plain", b"a"),
        ("tags", None, "text/plain", "é".encode()),
    ]
    assert (*owner[:3], json.loads(owner[3])) == ("owner", None, JSON, {"name": "Ann"})


def test_the_bodies_of_swagger(gateway, api):
    request = api.sent_by(gateway, "old__json", name="a")
    assert (request.headers.get_content_type(), request.json) == (JSON, {"name": "a"})
    assert form_of(api.sent_by(gateway, "old__form", name="a b")) == [("name", "a b")]
    assert api.refuses(gateway, "old__form")
