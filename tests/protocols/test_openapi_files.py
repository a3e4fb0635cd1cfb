"""An upload takes a file: text, Base64, or a part of the caller's message."""

import base64
import json

import pytest

from e2e.workshop import PDF, attachment
from harness import Task, say, use
from harness.a2a import message
from protocols.openapi_apis import (
    BINARY,
    JSON,
    MULTIPART,
    STRING,
    description,
    list_of,
    operation,
    parameter,
    parts_of,
    record,
    taking,
)

BYTES = b"\x00\xff\r\n--\x80\r\n"
FILE = {"base64": base64.b64encode(BYTES).decode()}
REPORT, PHOTO = attachment("a.pdf", "application/pdf", PDF), attachment("b.bin", "application/x-raw", BYTES)
OPERATIONS = [
    taking("asset", {"application/octet-stream": BINARY}, parameter("name", "query")),
    taking("image", {"image/*": BINARY}),
    taking("cover", {"image/jpeg": {"type": "string", "format": "byte"}}),
    taking("submit", {MULTIPART: record("file", title=STRING, file=BINARY)}),
    taking("album", {MULTIPART: record(photos=list_of(BINARY))}),
    taking("pair", {MULTIPART: record("front", "back", front=BINARY, back=BINARY)}),
    taking("video", {MULTIPART: record(model={"oneOf": [BINARY, record(url=STRING)]})}),
    taking("either", {JSON: record(url=STRING), MULTIPART: record(file=BINARY)}),
]
OLD = operation("submit", {"name": "file", "in": "formData", "type": "file"}, consumes=[MULTIPART])
NEW = taking("submit", {MULTIPART: record(file={"type": "string", "contentMediaType": "application/octet-stream"})})


@pytest.fixture(scope="module")
def gateway(module_lab, module_api, model):
    config = module_api.upstream("api", description({f"/{spec['operationId']}": {"post": spec} for spec in OPERATIONS}))
    config += module_api.upstream("old", description({"/submit": {"post": OLD}}, "2.0"))
    config += module_api.upstream("new", description({"/submit": {"post": NEW}}, "3.1.0"))
    return module_lab.serve(model.config() + config)


def send(gateway, content, *files, skill=None) -> Task:
    sent = message(content, skill=skill)
    sent["parts"] += files
    return Task(gateway.a2a.rpc("SendMessage", {"message": sent})["task"])


def contents(request) -> list[tuple[str, bytes]]:
    return [(field, content) for field, _, _, content in parts_of(request)]


def test_an_upload_has_an_argument_for_its_file(gateway, api):
    schema = gateway.tools()["api__asset"]["inputSchema"]
    assert (schema["properties"]["body"]["format"], schema["required"]) == ("file", ["body"])

    request = api.sent_by(gateway, "api__asset", name="a.zip", body=FILE)

    assert (request.path, request.body) == ("/asset?name=a.zip", BYTES)
    assert request.headers["Content-Type"] == "application/octet-stream"


def test_a_range_of_media_types_is_narrowed_by_the_file(gateway, api):
    request = api.sent_by(gateway, "api__image", body=FILE | {"mediaType": "image/png"})
    assert (request.headers["Content-Type"], request.body) == ("image/png", BYTES)


def test_a_body_that_is_described_as_base64_goes_as_base64(gateway, api):
    takes_file = gateway.tools()["api__cover"]["inputSchema"]["properties"]["body"].get("format") == "file"

    request = api.sent_by(gateway, "api__cover", body=FILE if takes_file else FILE["base64"])

    assert (request.headers["Content-Type"], request.body) == ("image/jpeg", base64.b64encode(BYTES))


@pytest.mark.parametrize("upstream", ["api", "old", "new"])
def test_a_file_in_a_form_keeps_its_name_and_type(gateway, api, upstream):
    file = FILE | {"name": "a b.png", "mediaType": "image/png"}
    assert parts_of(api.sent_by(gateway, f"{upstream}__submit", file=file)) == [("file", "a b.png", "image/png", BYTES)]


def test_text_is_a_file_too_and_has_a_name_even_if_none_is_given(gateway, api):
    parts = parts_of(api.sent_by(gateway, "api__submit", title="Menu", file={"text": "Käse"}))

    found = {field: (bool(name), content) for field, name, _, content in parts}
    assert found == {"title": (False, b"Menu"), "file": (True, "Käse".encode())}


def test_a_list_of_files_is_a_part_for_each(gateway, api):
    request = api.sent_by(gateway, "api__album", photos=[FILE, {"text": "b"}])
    assert contents(request) == [("photos", BYTES), ("photos", b"b")]


def test_a_field_may_be_a_file_or_an_object(gateway, api):
    assert contents(api.sent_by(gateway, "api__video", model=FILE)) == [("model", BYTES)]

    ((_, name, media_type, content),) = parts_of(api.sent_by(gateway, "api__video", model={"url": "u"}))
    assert (name, media_type, json.loads(content)) == (None, JSON, {"url": "u"})


def test_a_file_chooses_multipart_over_json(gateway, api):
    assert contents(api.sent_by(gateway, "api__either", body={"file": FILE})) == [("file", BYTES)]

    request = api.sent_by(gateway, "api__either", url="u")
    assert (request.headers.get_content_type(), request.json) == (JSON, {"url": "u"})


@pytest.mark.parametrize(
    "file",
    [{}, {"name": "a"}, {"text": "a"} | FILE, {"base64": "%%%"}, {"attached": "a.pdf"}, {"attached": "1"}],
    ids=str,
)
def test_what_is_not_one_file_is_not_sent(gateway, api, file):
    assert api.refuses(gateway, "api__submit", file=file)


@pytest.mark.parametrize("key", ["name", "mediaType"])
def test_a_files_name_or_type_cannot_add_a_header(gateway, api, key):
    reply = gateway.call("api__submit", file={"text": "a", key: 'a/b"\r\nX-Added: 1'})
    assert b"\nX-Added" not in api.requests[0].body if api.requests else reply.failed("invalid")


@pytest.mark.parametrize("which", ["a.pdf", "2"])
def test_an_argument_names_a_part_of_the_message(gateway, api, which):
    task = send(gateway, {"file": {"attached": which}}, PHOTO, REPORT, skill="api__submit")

    assert task.state == "completed", task
    assert parts_of(api.requests[-1]) == [("file", "a.pdf", "application/pdf", PDF)]


@pytest.mark.parametrize("which", ["other.pdf", "0", "2"])
def test_a_part_that_the_message_lacks_is_not_replaced_by_another(gateway, api, which):
    assert send(gateway, {"file": {"attached": which}}, REPORT, skill="api__submit").state != "completed"
    assert not api.requests


def test_the_only_file_argument_is_filled_by_itself(gateway, api):
    assert send(gateway, {"title": "Menu"}, REPORT, skill="api__submit").state == "completed"
    assert dict(contents(api.requests[-1])) == {"title": b"Menu", "file": PDF}

    assert send(gateway, {"name": "b"}, PHOTO, skill="api__asset").state == "completed"
    assert api.requests[-1].body == BYTES


def test_parts_fill_the_arguments_that_they_are_named_like(gateway, api):
    task = send(gateway, {}, PHOTO | {"filename": "back"}, REPORT | {"filename": "front"}, skill="api__pair")

    assert task.state == "completed", task
    assert dict(contents(api.requests[-1])) == {"front": PDF, "back": BYTES}


def test_a_model_passes_on_a_file_by_its_name(gateway, api, model):
    model.script(use("api__submit", file={"attached": "a.pdf"}), say("Filed."))

    assert send(gateway, "File this.", REPORT).text == "Filed."
    assert [parts_of(request) for request in api.requests] == [[("file", "a.pdf", "application/pdf", PDF)]]


def test_a_file_of_another_conversation_is_out_of_reach(gateway, api):
    assert send(gateway, {}, REPORT, skill="api__submit").state == "completed"
    api.reset()

    assert send(gateway, {"file": {"attached": "a.pdf"}}, skill="api__submit").state != "completed"
    assert not api.requests
