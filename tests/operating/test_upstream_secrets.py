"""Each caller has its own credentials for an upstream."""

import hashlib

import pytest

from harness import Request, Response, say, use

DESCRIPTION = """{
    "openapi": "3.1.0",
    "paths": {"/me": {"get": {"operationId": "me"}}, "/refuse": {"get": {"operationId": "refuse"}}}
}"""


def digest(text):
    """How an upstream shows which secret it has, since the secret itself is stripped from its results."""
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture(scope="module")
def crm(module_lab):
    def answer(request: Request) -> Response:
        if request.path == "/refuse":
            return Response({"error": f"{request.headers['X-Team']} has expired"}, 401)
        return Response("hello")

    return module_lab.web(answer)


@pytest.fixture(scope="module")
def gateway(module_lab, model, crm):
    module_lab.write("crm.json", DESCRIPTION)
    config = """
        log.level = "debug"
        plugins.probe = { source = "${PROBE}", allow.tools = ["crm__*"] }
        callers.ann = { key = "ann-key", secrets.team = "anns-s3cret" }
        callers.bob = { key = "bob-key", secrets.team = "bobs-s3cret", agent_ids = ["ann"] }
        callers.root = { key = "root-key", admin = true }

        [upstreams]
        crm = { openapi = "crm.json", base_url = "${CRM}", headers.X-Team = "{caller.secrets.team}" }
        shop = { mcp = "${SHOP}/mcp", headers.Authorization = "Bearer {caller.secrets.team}", list_as = "bob" }
        desk = { command = "${PYTHON}", args = ["${PEERS}/mcp_desk.py"], env.DESK_USER = "{caller.secrets.team}" }
    """
    return module_lab.serve(model.config() + config, CRM=crm.url, SHOP=module_lab.peer("mcp_shop.py", "http").url)


def test_an_mcp_server_over_http_gets_each_callers_header(gateway):
    for name in ("ann", "bob", "ann"):
        seen = gateway.with_key(f"{name}-key").call("shop__header", name="authorization", digest=True)
        assert seen.text == digest(f"Bearer {name}s-s3cret")


def test_each_caller_has_a_process_with_its_own_environment(gateway):
    ann, bob, again = (gateway.with_key(f"{name}-key").call("desk__whoami").data for name in ("ann", "bob", "ann"))
    assert (ann["user_digest"], bob["user_digest"]) == (digest("anns-s3cret"), digest("bobs-s3cret"))
    assert again["pid"] == ann["pid"] != bob["pid"]


def test_the_model_and_a_plugin_call_with_the_secret_of_their_caller(gateway, model, crm):
    model.script(use("crm__me"), say("Done."))
    gateway.with_key("ann-key").a2a.send("Go")
    assert gateway.with_key("bob-key").call("probe__call", name="crm__me").text == "hello"
    assert [request.headers["X-Team"] for request in crm.requests[-2:]] == ["anns-s3cret", "bobs-s3cret"]
    assert not any(b"s3cret" in request.http.body for request in model.seen)


def test_a_claimed_id_borrows_no_secret(gateway):
    posing = gateway.with_headers({"X-API-Key": "bob-key", "X-Agent-Id": "ann"})
    assert posing.call("desk__whoami").data["user_digest"] == digest("bobs-s3cret")


def test_a_caller_without_the_secret_is_denied_and_nothing_is_sent(gateway, crm):
    root, before = gateway.with_key("root-key"), len(crm.requests)
    assert root.call("crm__me").failed("denied", "team")
    assert root.call("desk__whoami").failed("denied", "team")
    assert root.call("shop__header", name="authorization").failed("denied", "team")
    assert len(crm.requests) == before


def test_the_secret_is_in_no_error_record_or_log(gateway):
    task = gateway.with_key("ann-key").a2a.send({}, skill="crm__refuse")
    assert task.failed("denied", "has expired")
    root = gateway.with_key("root-key")
    shown = [root.get(f"/api/v1/{path}") for path in ("overview", f"tasks/{task['id']}", f"tasks/{task['id']}/steps")]
    assert "s3cret" not in str(shown)
    assert "s3cret" not in gateway.log
    assert not [file.name for file in gateway.directory.glob("sandgate.db*") if b"s3cret" in file.read_bytes()]
