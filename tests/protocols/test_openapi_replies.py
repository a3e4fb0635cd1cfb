"""A reply keeps what matters: its status, where it points, its text, and the download behind a redirect."""

import base64
import json

import pytest

from harness import Response
from protocols.openapi_apis import (
    JSON,
    STRING,
    Api,
    description,
    everything_in,
    operation,
    record,
    taking,
)

BYTES = b"PK\x03\x04\x00\xff"
SCHEMES = {
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
    "bearer": {"type": "http", "scheme": "bearer"},
}
DESCRIPTION = description(
    {"/things": {"get": operation("get"), "post": taking("post", {JSON: record(note=STRING)})}},
    security=[{name: [] for name in SCHEMES}],
    components={"securitySchemes": SCHEMES},
)
SECRETS = ", ".join([*(f'secret.{name} = "s3cret-{name}"' for name in SCHEMES), 'headers.X-Team = "s3cret-team"'])


def as_private(url: str) -> str:
    """The same server, as a private host that is not the API's. Every name of loopback counts as the API's."""
    return url.replace("127.0.0.1", "0.0.0.0")


def redirect(to: str, status: int = 302) -> Response:
    return Response(status=status, headers={"Location": to})


def headers_of(reply) -> dict[str, str]:
    return {name.lower(): value for name, value in reply.body["metadata"]["headers"].items()}


@pytest.fixture(scope="module")
def module_store(module_lab):
    return Api(module_lab)


@pytest.fixture
def store(module_store):
    headers = {"Content-Type": "application/zip", "Content-Disposition": 'attachment; filename="all.zip"'}
    module_store.reset().reply = Response(BYTES, headers=headers)
    return module_store


@pytest.fixture(scope="module")
def gateway(module_lab, module_api, module_store):
    config = module_api.upstream("api", DESCRIPTION, SECRETS)
    config += module_api.upstream("trusting", DESCRIPTION, SECRETS, f'downloads = ["{as_private(module_store.url)}"]')
    return module_lab.serve(config)


def test_a_reply_with_only_a_location_gives_the_id(gateway, api):
    api.reply = Response(status=201, headers={"Location": "/things/4711"})

    reply = gateway.call("api__post", note="a")

    assert "201" in reply.text
    assert "/things/4711" in reply.text
    assert reply.body["metadata"]["status"] == 201
    assert headers_of(reply)["location"].endswith("/things/4711")


@pytest.mark.parametrize(("name", "value"), [("Link", '</things?page=2>; rel="next"'), ("X-Next-Page", "4711")])
def test_paging_is_told_beside_the_body(gateway, api, name, value):
    api.reply = Response([1, 2], headers={name: value})

    reply = gateway.call("api__get")

    assert reply.parts[0]["data"] == [1, 2]
    assert value in reply.parts[1]["text"]
    assert headers_of(reply)[name.lower()] == value


def test_a_plain_reply_is_only_its_body_and_keeps_its_cookies_back(gateway, api):
    api.reply = Response({"id": 1}, 202, {"Set-Cookie": "session=fresh-session"})

    reply = gateway.call("api__get")

    assert ([part["data"] for part in reply.parts], reply.body["metadata"]["status"]) == ([{"id": 1}], 202)
    assert "fresh-session" not in json.dumps(reply.body)


@pytest.mark.parametrize(
    ("media_type", "charset", "text"),
    [
        ("text/csv; charset=ISO-8859-1", "latin-1", "name\nKäse\n"),
        ('text/plain; charset="windows-1252"', "cp1252", "5 €"),
        ("text/plain; charset=Shift_JIS", "shift_jis", "日本"),
        ("application/xml; charset=utf-16", "utf-16", "<a>Käse</a>"),
        ("text/csv", "utf-8", "Käse"),
    ],
)
def test_text_is_read_in_its_charset(gateway, api, media_type, charset, text):
    api.reply = Response(text.encode(charset), headers={"Content-Type": media_type})
    assert gateway.call("api__get").text == text


def test_json_is_read_in_its_charset(gateway, api):
    api.reply = Response('{"a": "Käse"}'.encode("latin-1"), headers={"Content-Type": f"{JSON}; charset=iso-8859-1"})
    assert gateway.call("api__get").data == {"a": "Käse"}


@pytest.mark.parametrize(
    ("disposition", "name"), [('filename="a b.zip"', "a b.zip"), ("filename*=UTF-8''K%C3%A4se.zip", "Käse.zip")]
)
def test_a_file_has_the_name_that_the_api_gives(gateway, api, disposition, name):
    headers = {"Content-Type": "application/zip", "Content-Disposition": f"attachment; {disposition}"}
    api.reply = Response(BYTES, headers=headers)

    file = gateway.call("api__get").parts[0]

    assert (file["filename"], file["mediaType"], base64.b64decode(file["raw"])) == (name, "application/zip", BYTES)


@pytest.mark.parametrize(("tool", "status"), [("get", 302), ("get", 307), ("get", 303), ("post", 303)])
def test_a_download_is_fetched_without_the_apis_secrets(gateway, api, store, tool, status):
    api.reply = redirect(f"{store.url}/blob?signature=a%2Bb", status)

    file = gateway.call(f"api__{tool}").parts[0]

    assert (file["filename"], base64.b64decode(file["raw"])) == ("all.zip", BYTES)
    assert everything_in(api.requests[0]).count("s3cret") == 5
    (request,) = store.requests
    assert (request.method, request.path, request.body) == ("GET", "/blob?signature=a%2Bb", b"")
    assert "s3cret" not in everything_in(request)


def test_no_secret_follows_a_redirect_that_first_stays_on_the_origin(gateway, api, store):
    api.reply = lambda request: redirect(f"{store.url}/blob" if request.path.startswith("/moved") else "/moved")

    assert base64.b64decode(gateway.call("api__get").parts[0]["raw"]) == BYTES
    assert ["s3cret" in everything_in(request) for request in store.requests] == [False]


def test_a_key_that_a_redirect_carries_along_does_not_reach_its_target(gateway, api, store):
    api.reply = lambda request: redirect(store.url + request.path)

    reply = gateway.call("api__get")

    assert "s3cret-query" in api.requests[0].path
    assert "s3cret" not in json.dumps(reply.body) + "".join(map(everything_in, store.requests))


@pytest.mark.parametrize("status", [307, 308])
def test_a_body_is_not_sent_on_to_another_origin(gateway, api, store, status):
    api.reply = redirect(f"{store.url}/blob", status)

    assert gateway.call("api__post", note="private").status != 200
    assert (len(api.requests), store.requests) == (1, [])


def test_a_private_host_is_reached_only_if_downloads_names_it(gateway, api, store):
    api.reply = redirect(f"{as_private(store.url)}/blob")

    assert gateway.call("api__get").status != 200
    assert not store.requests

    assert base64.b64decode(gateway.call("trusting__get").parts[0]["raw"]) == BYTES
    assert "s3cret" not in everything_in(store.requests[0])


def test_a_download_cannot_lead_on_to_a_private_host(gateway, api, store):
    api.reply, store.reply = redirect(f"{store.url}/first"), redirect(f"{as_private(store.url)}/second")

    assert gateway.call("api__get").status != 200
    assert [request.path for request in store.requests] == ["/first"]


def test_redirects_come_to_an_end(gateway, api, store):
    api.reply = store.reply = redirect(f"{store.url}/again")

    assert gateway.call("api__get").status != 200
    assert 0 < len(store.requests) <= 20


@pytest.mark.parametrize("status", [301, 302])
def test_a_post_that_is_redirected_does_not_pass_for_done(gateway, api, status):
    api.reply = lambda request: redirect("/moved", status) if request.method == "POST" else Response([])
    assert gateway.call("api__post").status != 200
    assert "GET" not in [request.method for request in api.requests]


def test_what_fails_after_a_303_says_that_the_work_is_done(gateway, api):
    api.reply = lambda request: redirect("/receipt", 303) if request.method == "POST" else Response("Busy", 503)
    assert "do not repeat" in gateway.call("api__post").body["detail"]
