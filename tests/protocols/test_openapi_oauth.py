"""A REST API's tokens come from OAuth's client credentials."""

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
    form_of,
    record,
    taking,
)

CLIENT = 'client_id = "gate", client_secret = "cl1ent-s3cret"'


def described(token_url: str) -> dict:
    scheme = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url, "scopes": {"read": "Reads"}}}}
    paths = {"/notes": {"post": taking("save", {JSON: record(text=STRING)})}}
    return description(paths, security=[{"oauth": ["read"]}], components={"securitySchemes": {"oauth": scheme}})


def tokens_in(api: Api) -> list[str]:
    return [request.headers["Authorization"] for request in api.requests]


@pytest.fixture
def api(lab):
    return Api(lab)


@pytest.fixture
def issuer(lab):
    issuer = Api(lab)
    issuer.reply = lambda _: Response(
        {"access_token": f"t0ken-number-{len(issuer.requests)}", "token_type": "Bearer", "expires_in": 3600}
    )
    return issuer


@pytest.fixture
def gateway(lab, api, issuer):
    return lab.serve(api.upstream("api", described(f"{issuer.url}/token"), f'oauth = {{ {CLIENT}, scope = "read" }}'))


def test_a_token_is_fetched_where_the_description_says_and_kept(gateway, api, issuer):
    for _ in range(2):
        request = api.sent_by(gateway, "api__save", text="a")
        assert request.headers["Authorization"] == "Bearer t0ken-number-1"
        assert "cl1ent-s3cret" not in everything_in(request)

    (asked,) = issuer.requests
    form = dict(form_of(asked))
    assert (asked.path, form["grant_type"], form["scope"]) == ("/token", "client_credentials", "read")
    basic = base64.b64decode(asked.headers.get("Authorization", "").removeprefix("Basic ")).decode()
    assert (basic or f"{form['client_id']}:{form['client_secret']}") == "gate:cl1ent-s3cret"


def test_a_refused_token_is_renewed_and_the_request_is_sent_again(gateway, api):
    api.reply = lambda request: Response({}, 401 if request.headers["Authorization"].endswith("-1") else 200)

    assert gateway.call("api__save", text="a").status == 200
    assert tokens_in(api) == ["Bearer t0ken-number-1", "Bearer t0ken-number-2"]
    assert [request.json for request in api.requests] == [{"text": "a"}] * 2


def test_a_token_is_renewed_only_once_and_is_in_no_result(gateway, api):
    api.reply = lambda request: Response({"message": f"Not {request.headers['Authorization']}"}, 401)
    refused = gateway.call("api__save", text="a")
    assert (refused.status != 200, len(api.requests)) == (True, 2)

    api.reply = lambda request: Response({"message": f"Hello {request.headers['Authorization']}"})
    welcomed = gateway.call("api__save", text="a")
    assert "Hello" in welcomed.data["message"]
    assert "t0ken-number" not in json.dumps([refused.body, welcomed.body])


def test_with_no_token_nothing_is_sent(lab, api, issuer):
    issuer.reply = Response({"error": "invalid_client", "error_description": "cl1ent-s3cret is wrong"}, 401)
    gateway = lab.serve(api.upstream("api", described(f"{issuer.url}/token"), f"oauth = {{ {CLIENT} }}"))

    reply = gateway.call("api__save", text="a")

    assert (reply.status != 200, bool(issuer.requests), api.requests) == (True, True, [])
    assert "cl1ent-s3cret" not in json.dumps(reply.body) + gateway.log


def test_a_fetched_description_cannot_send_the_client_secret_elsewhere(lab, api, issuer):
    site = lab.web(lambda _: Response(described(f"{issuer.url}/token")))
    place = f'openapi = "{site.url}/api.json", base_url = "{api.url}"'
    gateway = lab.serve(f"""
        upstreams.trusting = {{ {place}, oauth = {{ {CLIENT} }} }}
        upstreams.told = {{ {place}, oauth = {{ {CLIENT}, token_url = "{issuer.url}/chosen" }} }}
    """)

    assert gateway.call("trusting__save", text="a").status != 200
    assert api.sent_by(gateway, "told__save", text="a").headers["Authorization"] == "Bearer t0ken-number-1"
    assert [request.path for request in issuer.requests] == ["/chosen"]


def test_a_fetched_description_may_name_the_apis_own_origin(lab, api):
    api.reply = Response({"access_token": "own-t0ken", "token_type": "bearer"})
    site = lab.web(lambda _: Response(described(f"{api.url}/token")))
    gateway = lab.serve(
        f'upstreams.api = {{ openapi = "{site.url}/a", base_url = "{api.url}", oauth = {{ {CLIENT} }} }}'
    )

    assert gateway.call("api__save", text="a").status == 200
    assert [request.path for request in api.requests] == ["/token", "/notes"]
    assert tokens_in(api)[-1] == "Bearer own-t0ken"
