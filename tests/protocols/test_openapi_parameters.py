"""Each parameter is spelt in its style, as the specification's table has it."""

import json
from urllib.parse import unquote

import pytest

from protocols.openapi_apis import (
    INTEGER,
    JSON,
    STRING,
    description,
    list_of,
    operation,
    parameter,
    query_of,
    record,
)

VALUES = {"scalar": 5, "list": [3, 4], "object": {"a": 1, "b": 2}}
SCHEMAS = {"scalar": INTEGER, "list": list_of(INTEGER), "object": record(a=INTEGER, b=INTEGER)}
# A scalar, a list and an object, for each place, style and `explode`.
TABLE = {
    ("path", "simple", False): ("5", "3,4", "a,1,b,2"),
    ("path", "simple", True): ("5", "3,4", "a=1,b=2"),
    ("path", "label", False): (".5", ".3,4", ".a,1,b,2"),
    ("path", "label", True): (".5", ".3.4", ".a=1.b=2"),
    ("path", "matrix", False): (";id=5", ";id=3,4", ";id=a,1,b,2"),
    ("path", "matrix", True): (";id=5", ";id=3;id=4", ";a=1;b=2"),
    ("query", "form", False): ("id=5", "id=3,4", "id=a,1,b,2"),
    ("query", "form", True): ("id=5", "id=3&id=4", "a=1&b=2"),
    ("query", "spaceDelimited", False): (None, "id=3 4", "id=a 1 b 2"),
    ("query", "pipeDelimited", False): (None, "id=3|4", "id=a|1|b|2"),
    ("query", "deepObject", True): (None, None, "id[a]=1&id[b]=2"),
    ("header", "simple", False): ("5", "3,4", "a,1,b,2"),
    ("header", "simple", True): ("5", "3,4", "a=1,b=2"),
    ("cookie", "form", False): ("id=5", "id=3,4", "id=a,1,b,2"),
}
CASES = {
    f"{place}_{style}_{explode}_{kind}": (place, style, explode, kind, spelt)
    for (place, style, explode), row in TABLE.items()
    for kind, spelt in zip(VALUES, row, strict=True)
    if spelt
}
COLLECTIONS = {"csv": ["a,b"], "ssv": ["a b"], "tsv": ["a\tb"], "pipes": ["a|b"], "multi": ["a", "b"], None: ["a,b"]}


@pytest.fixture(scope="module")
def gateway(module_lab, module_api):
    paths = {
        f"/{name}" + "/{id}" * (place == "path"): {
            "get": operation(name, parameter("id", place, SCHEMAS[kind], style=style, explode=explode))
        }
        for name, (place, style, explode, kind, _) in CASES.items()
    }
    as_json = {"name": "where", "in": "query", "content": {JSON: {"schema": {"type": "object"}}}}
    texts = [parameter("p", "path"), parameter("q", "query"), parameter("h", "header"), parameter("c", "cookie")]
    paths |= {
        "/deep": {"get": operation("deep", parameter("f", "query", {"type": "object"}, style="deepObject"))},
        "/json": {"get": operation("json", as_json)},
        "/texts/{p}": {"get": operation("texts", *texts)},
        "/label/{id}/x": {"get": operation("label", parameter("id", "path", style="label"))},
    }
    old = {}
    for name in COLLECTIONS:
        tags = {"name": "tags", "in": "query"} | list_of(STRING) | ({"collectionFormat": name} if name else {})
        old[f"/{name}"] = {"get": operation(str(name), tags)}
    config = module_api.upstream("api", description(paths)) + module_api.upstream("old", description(old, "2.0"))
    return module_lab.serve(config)


@pytest.mark.parametrize("name", CASES)
def test_a_style(gateway, api, name):
    place, _, _, kind, spelt = CASES[name]

    request = api.sent_by(gateway, f"api__{name}", id=VALUES[kind])

    arrived = {
        "path": request.path.removeprefix(f"/{name}/"),
        "query": "&".join(map("=".join, query_of(request))),
        "header": request.headers["id"],
        "cookie": unquote(request.headers.get("Cookie", "")),
    }
    assert arrived[place] == spelt


@pytest.mark.parametrize("name", COLLECTIONS)
def test_a_collection_format_of_swagger(gateway, api, name):
    request = api.sent_by(gateway, f"old__{name}", tags=["a", "b"])
    assert query_of(request) == [("tags", value) for value in COLLECTIONS[name]]


def test_a_deep_object_nests(gateway, api):
    request = api.sent_by(gateway, "api__deep", f={"made": {"after": 3}, "lines": [{"sku": "a"}]})
    assert sorted(query_of(request)) == [("f[lines][0][sku]", "a"), ("f[made][after]", "3")]


def test_a_parameter_with_content_is_json(gateway, api):
    where = {"tags": ["a&b"], "open": None}
    ((name, text),) = query_of(api.sent_by(gateway, "api__json", where=where))
    assert (name, json.loads(text)) == ("where", where)


def test_no_value_spills_out_of_its_place(gateway, api):
    text = "a/b?c=d&e#f; g=%41+é"

    request = api.sent_by(gateway, "api__texts", p=text, q=text, c=text)

    _, _, segment = request.path.partition("?")[0].split("/")
    (cookie,) = request.headers["Cookie"].split(";")
    assert (unquote(segment), query_of(request), unquote(cookie)) == (text, [("q", text)], f"c={text}")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("texts", {"p": ".."}),
        ("texts", {"p": ""}),
        ("texts", {}),
        ("texts", {"p": "a", "h": "a\r\nX-Admin: 1"}),
        ("texts", {"p": "a", "unknown": "b"}),
        # With the style's own dot, these would be `..` and `.`.
        ("label", {"id": "."}),
        ("label", {"id": ""}),
    ],
)
def test_a_request_that_would_be_wrong_is_not_sent(gateway, api, tool, arguments):
    assert api.refuses(gateway, f"api__{tool}", **arguments)
