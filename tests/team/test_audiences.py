"""What a gateway with `[jwt]` advertises, and for whom a token must be made out."""

import re
from urllib.parse import urlsplit

import pytest

from harness.mcp import SESSION
from team.people import bearer

PUBLIC = "https://agent.example.com/team"
FOREIGN = "https://other.example"
HELLO = {"protocolVersion": SESSION, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
AGENTS = 'agents.sales.description = "Sells."\nagents.support.description = "Helps."\n'


@pytest.fixture(scope="module")
def local(module_lab, issuer):
    """It has no `public_url`."""
    keys = f'issuer = "{issuer.url}", audience = ["api://one", "api://two"], scopes = ["agents", "profile"]'
    return module_lab.serve(f'store = "memory"\njwt = {{ {keys} }}\n{AGENTS}')


@pytest.fixture(scope="module")
def public(module_lab, issuer):
    """It has no `audience`."""
    config = module_lab.write(
        "public.toml", f'store = "memory"\npublic_url = "{PUBLIC}"\n{AGENTS}jwt.issuer = "{issuer.url}"'
    )
    return module_lab.serve(None, "--config", config)


@pytest.fixture(params=["local", "public"])
def gateway(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def base(gateway, local):
    return gateway.url if gateway is local else PUBLIC


def knock(gateway, token=None, path="/mcp", **headers):
    headers |= {"Accept": "application/json, text/event-stream"} | (bearer(token) if token else {})
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    return gateway.http.post(path, json=request, headers=headers)


def metadata_for(gateway, path, **headers):
    challenge = knock(gateway, path=path, **headers).headers["WWW-Authenticate"]
    return gateway.http.get(urlsplit(re.search('resource_metadata="(.*?)"', challenge)[1]).path, headers=headers).json()


@pytest.mark.parametrize("path", ["/mcp", "/mcp/sales"])
def test_a_token_for_the_advertised_resource_gets_in(gateway, base, issuer, path):
    metadata = metadata_for(gateway, path)
    assert metadata["authorization_servers"] == [issuer.url]
    assert f"{base}{path}".startswith(metadata["resource"])
    assert knock(gateway, issuer.token(aud=metadata["resource"]), path).status_code == 200


@pytest.mark.parametrize("ending", ["", "/", "/mcp", "/mcp/sse"])
def test_the_gateways_own_addresses_are_audiences_at_every_door(gateway, base, issuer, ending):
    token = issuer.token(aud=[FOREIGN, base + ending])
    assert knock(gateway, token).status_code == 200
    assert gateway.with_key(token).get("/api/v1/me")["name"] == "jwt:ada"


def test_a_token_for_one_agents_endpoint_opens_no_other(gateway, base, issuer):
    token = issuer.token(aud=f"{base}/mcp/sales")
    statuses = [knock(gateway, token, path).status_code for path in ("/mcp/sales", "/mcp/support", "/mcp")]
    assert statuses == [200, 401, 401]
    assert gateway.http.get("/api/v1/me", headers=bearer(token)).status_code == 401


def test_each_listed_audience_gets_in(local, issuer):
    for audience in ("api://one", "api://two", local.url.replace("127.0.0.1", "localhost")):
        assert knock(local, issuer.token(aud=audience)).status_code == 200


def test_an_audience_that_is_only_alike_does_not(gateway, base, issuer):
    alike = [f"{base}/other", f"{base}0", f"{base}/mcp/", f"{base}.other.example", "https://agent.example.com"]
    for audience in [*alike, "api://three", "", [], None]:
        assert knock(gateway, issuer.token(aud=audience)).status_code == 401, audience


def test_with_a_public_url_the_listeners_address_is_no_audience(public, issuer):
    assert knock(public, issuer.token(aud=public.url)).status_code == 401


@pytest.mark.parametrize(
    ("audience", "headers"),
    [
        ("http://localhost:1", {"Host": "localhost:1"}),
        ("http://other.example", {"Host": "other.example"}),
        ("http://other.example", {"X-Forwarded-Host": "other.example"}),
        (FOREIGN, {"X-Forwarded-Host": "other.example", "X-Forwarded-Proto": "https"}),
        (FOREIGN, {"Forwarded": "host=other.example;proto=https"}),
    ],
)
def test_no_header_makes_a_foreign_audience_pass(gateway, issuer, audience, headers):
    for ending in ("", "/mcp"):
        assert knock(gateway, issuer.token(aud=audience + ending), **headers).status_code in (401, 403, 421)


def test_scopes_are_advertised_and_not_enforced(local, issuer):
    assert 'scope="agents profile"' in knock(local).headers["WWW-Authenticate"]
    assert metadata_for(local, "/mcp")["scopes_supported"] == ["agents", "profile"]
    assert knock(local, issuer.token(aud="api://one", scope="other")).status_code == 200


def test_with_no_scopes_none_are_named(public):
    assert "scope=" not in knock(public).headers["WWW-Authenticate"]
    assert not metadata_for(public, "/mcp").get("scopes_supported")


@pytest.mark.parametrize("path", ["", "/a2a/sales"])
def test_the_card_names_the_issuer_and_the_scopes(local, issuer, path):
    card = local.http.get(f"{path}/.well-known/agent-card.json", headers={"A2A-Version": "1.0"}).json()
    scheme = card["securitySchemes"]["oidc"]["openIdConnectSecurityScheme"]
    assert scheme["openIdConnectUrl"] == f"{issuer.url}/.well-known/openid-configuration"
    assert {"schemes": {"oidc": {"list": ["agents", "profile"]}}} in card["securityRequirements"]


def test_with_no_public_url_an_audience_is_required(lab, issuer):
    lab.write("sandgate.toml", f'jwt.issuer = "{issuer.url}"')
    result = lab.cli("check")
    assert (result.returncode, "audience" in result.stderr) == (2, True), result.stderr


def test_the_console_is_told_where_to_sign_in_with_no_key(gateway, base, issuer):
    assert gateway.get("/api/v1/sign-in") == {"issuer": issuer.url, "console": f"{base}/ui/"}
