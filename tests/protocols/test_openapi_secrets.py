"""The operator gives a secret, and the description says where it goes."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest

from harness import Response
from protocols.openapi_apis import (
    Api,
    description,
    everything_in,
    lines_about,
    operation,
    parameter,
    query_of,
)

KEY, LOGIN = "s3cret-k3y", "ann:pa55:word"
AWKWARD = "s3cret+k3y/&=="
BASIC = base64.b64encode(LOGIN.encode()).decode()
SCHEMES = {
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "query": {"type": "apiKey", "in": "query", "name": "api_key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
    "bearer": {"type": "http", "scheme": "Bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "oauth2": {"type": "oauth2", "flows": {"implicit": {"authorizationUrl": "/authorize", "scopes": {}}}},
    "oidc": {"type": "openIdConnect", "openIdConnectUrl": "/.well-known/openid-configuration"},
}
SECRETS = dict.fromkeys(SCHEMES, KEY) | {"basic": LOGIN, "query": AWKWARD}
HEADERS = {
    "header": ("X-Key", KEY),
    "cookie": ("Cookie", f"session={KEY}"),
    "basic": ("Authorization", f"Basic {BASIC}"),
    **dict.fromkeys(["bearer", "oauth2", "oidc"], ("Authorization", f"Bearer {KEY}")),
}
PATHS = {
    "/me": {"get": operation("me", parameter("q", "query"))},
    "/open": {"get": operation("open", security=[])},
    "/declared": {"get": operation("declared", parameter("api_key", "query", required=True))},
}
SEVERAL = {
    "/both": {"get": operation("both", security=[{"header": [], "query": []}])},
    "/either": {"get": operation("either", security=[{"basic": []}, {"bearer": []}])},
}


def guarded_by(name: str) -> dict:
    return description(PATHS, security=[{name: []}], components={"securitySchemes": {name: SCHEMES[name]}})


def leaks(text: str) -> list[str]:
    forms = [KEY, LOGIN, BASIC, AWKWARD, quote(AWKWARD, safe=""), quote_plus(AWKWARD)]
    return [form for form in forms if form in text]


@pytest.fixture(scope="module")
def gateway(module_lab, module_api):
    api = module_api
    config = 'log.level = "debug"\n'
    config += "".join(api.upstream(name, guarded_by(name), f'secret = "{it}"') for name, it in SECRETS.items())
    several = description(SEVERAL, components={"securitySchemes": SCHEMES})
    config += api.upstream(
        "several", several, 'secret = { header = "key-one", query = "key-two", bearer = "key-three" }'
    )
    old = description({"/me": {"get": operation("me")}}, "2.0", security=[{"login": []}])
    config += api.upstream("old", old | {"securityDefinitions": {"login": {"type": "basic"}}}, f'secret = "{LOGIN}"')
    return module_lab.serve(config)


@pytest.mark.parametrize("scheme", HEADERS)
def test_a_secret_goes_in_its_header(gateway, api, scheme):
    name, value = HEADERS[scheme]
    request = api.sent_by(gateway, f"{scheme}__me")
    assert (request.headers.get_all(name), request.path) == ([value], "/me")


def test_a_key_in_the_query_is_added_by_the_host(gateway, api):
    assert sorted(query_of(api.sent_by(gateway, "query__me", q="a"))) == [("api_key", AWKWARD), ("q", "a")]


def test_a_key_that_is_also_a_parameter_is_not_the_callers_to_give(gateway, api):
    assert not gateway.tools()["query__declared"]["inputSchema"].get("properties")
    assert query_of(api.sent_by(gateway, "query__declared")) == [("api_key", AWKWARD)]


def test_swagger_has_schemes_too(gateway, api):
    assert api.sent_by(gateway, "old__me").headers["Authorization"] == f"Basic {BASIC}"


@pytest.mark.parametrize("scheme", ["header", "query", "bearer"])
def test_an_open_operation_gets_no_secret(gateway, api, scheme):
    assert not leaks(everything_in(api.sent_by(gateway, f"{scheme}__open")))


def test_an_operation_gets_the_secrets_that_it_asks_for_and_no_other(gateway, api):
    def secrets(request):
        return request.headers["X-Key"], query_of(request), request.headers["Authorization"]

    assert secrets(api.sent_by(gateway, "several__both")) == ("key-one", [("api_key", "key-two")], None)
    assert secrets(api.sent_by(gateway, "several__either")) == (None, [], "Bearer key-three")


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_secret_that_the_api_echoes_is_in_no_result(gateway, api, scheme, status):
    def echo(request):
        said = " ".join(
            [request.path, *(request.headers.get(name, "") for name in ("X-Key", "Cookie", "Authorization"))]
        )
        assert leaks(said)
        headers = {"Link": f'<{api.url}{request.path}>; rel="next"', "Location": request.path, "X-Next-Page": said}
        return Response({"message": f"You said {said}"}, status, headers)

    api.reply = echo
    shown = json.dumps(gateway.call(f"{scheme}__me").body)

    assert "You said" in shown
    assert not leaks(shown + gateway.log)


def test_a_key_in_the_query_is_not_in_the_failure_to_connect(lab):
    lab.write("api.json", json.dumps(guarded_by("query")))
    gateway = lab.serve(f'upstreams.api = {{ openapi = "api.json", base_url = "{lab.dead_url()}", secret = "{KEY}" }}')

    reply = gateway.call("api__me")

    assert reply.failed("unavailable"), reply.body
    assert not leaks(json.dumps([reply.body, gateway.sources()]) + gateway.log)


def test_each_caller_has_its_own_secret(lab):
    api = Api(lab)
    callers = """
        callers.ann = { key = "ann-key", secrets.crm = "anns-s3cret" }
        callers.bob = { key = "bob-key", secrets.crm = "bobs-s3cret" }
        callers.eve = { key = "eve-key" }
    """
    gateway = lab.serve(callers + api.upstream("crm", guarded_by("query"), 'secret = "{caller.secrets.crm}"'))

    for name in ("ann", "bob"):
        assert query_of(api.sent_by(gateway.with_key(f"{name}-key"), "crm__me")) == [("api_key", f"{name}s-s3cret")]
    api.reset()
    assert gateway.with_key("eve-key").call("crm__me").failed("denied")
    assert not api.requests


def test_check_names_a_scheme_that_the_description_lacks(lab):
    lab.write("sandgate.toml", Api(lab).upstream("api", guarded_by("header"), f'secret = {{ Heder = "{KEY}" }}'))

    result = lab.cli("check")

    assert lines_about(result, "Heder"), result.stdout
    assert not leaks(result.stdout + result.stderr)
