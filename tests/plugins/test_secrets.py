"""The host adds secrets to requests for their origin alone, and a guest never sees them."""

import base64
import json
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import Response, free_port

TOKEN, KEY, CLIENT_SECRET, ISSUED = "header-t0ken-1", "query+k3y/2", "client-s3cret-3", "issued-t0ken-4"

CONFIG = """
log.level = "debug"

[plugins.probe]
source = "${PROBE}"
allow.http = ["${API}", "${OTHER}", "${DOWN}"]
secrets."${API}" = { headers.Authorization = "Bearer ${TOKEN}", query.key = "${KEY}" }
secrets."${DOWN}".query.key = "${KEY}"
"""

OAUTH = """
[plugins.probe]
source = "${PROBE}"
allow.http = ["%s"]
secrets."%s".oauth = { token_url = "${ISSUER}/token", client_id = "probe", client_secret = "${SECRET}", scope = "read" }
"""

both_clients = pytest.mark.parametrize("client", ["http", "wasi_http"])


def reflect(request):
    """Gives back what it was sent, as a careless API does in its errors."""
    authorization = request.headers["Authorization"] or ""
    query = parse_qs(urlsplit(request.path).query)
    body = f"{request.path} {query} {authorization} {authorization.removeprefix('Bearer ')}"
    return Response(body, headers={"X-Seen": authorization})


def leaks(*shown):
    text = json.dumps(shown)
    return [secret for secret in (TOKEN, KEY, "k3y", CLIENT_SECRET, ISSUED) if secret in text]


@pytest.fixture(scope="module")
def setup(module_lab):
    other = module_lab.web(reflect)

    def api(request):
        if request.path.startswith("/away"):
            return Response(status=307, headers={"Location": f"{other.url}/landed"})
        if request.path.startswith("/split"):
            return Response(iter([TOKEN[:6], TOKEN[6:]]))
        return reflect(request)

    server, down = module_lab.web(api), f"http://127.0.0.1:{free_port()}"
    config = CONFIG.replace("${API}", server.url).replace("${DOWN}", down)
    gateway = module_lab.serve(config, OTHER=other.url, TOKEN=TOKEN, KEY=KEY)
    return SimpleNamespace(gateway=gateway, api=server, other=other, down=down)


@both_clients
def test_the_server_gets_the_secrets_and_the_guest_does_not(setup, client):
    reply = setup.gateway.call(f"probe__{client}", url=f"{setup.api.url}/items?page=2")
    request = setup.api.requests[-1]
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert parse_qs(urlsplit(request.path).query) == {"page": ["2"], "key": [KEY]}
    assert "page=2" in reply.data["body"]
    assert leaks(reply.body, setup.gateway.log) == []


@both_clients
def test_a_secret_that_comes_back_in_two_chunks_is_stripped(setup, client):
    reply = setup.gateway.call(f"probe__{client}", url=f"{setup.api.url}/split")
    assert (reply.data["status"], leaks(reply.body)) == (200, [])


@both_clients
def test_another_granted_origin_gets_none_even_by_a_redirect(setup, client):
    setup.gateway.call(f"probe__{client}", url=setup.other.url)
    setup.gateway.call(f"probe__{client}", url=f"{setup.api.url}/away")
    assert setup.other.requests
    assert leaks([(request.path, request.headers.items()) for request in setup.other.requests]) == []


@both_clients
def test_an_error_holds_no_secret(setup, client):
    reply = setup.gateway.call(f"probe__{client}", url=setup.down)
    assert reply.status != 200
    assert leaks(reply.body, setup.gateway.log) == []


def test_a_guest_cannot_replace_a_secret_header(setup):
    setup.gateway.call("probe__http", url=setup.api.url, headers={"authorization": "Bearer mine"})
    assert setup.api.requests[-1].headers.get_all("Authorization") == [f"Bearer {TOKEN}"]


def test_no_secret_is_in_the_guests_config_or_environment(setup):
    assert leaks(setup.gateway.call("probe__whoami").parts, setup.gateway.call("probe__env").parts) == []


def serve_with_oauth(lab, issue):
    issuer, api = lab.web(issue), lab.web(reflect)
    return issuer, api, lab.serve(OAUTH % (api.url, api.url), ISSUER=issuer.url, SECRET=CLIENT_SECRET)


def test_an_oauth_token_is_fetched_once_and_stripped(lab):
    token = {"access_token": ISSUED, "token_type": "Bearer", "expires_in": 3600}
    issuer, api, gateway = serve_with_oauth(lab, lambda request: Response(token))
    replies = [gateway.call(f"probe__{client}", url=api.url) for client in ("http", "wasi_http")]

    assert [request.headers["Authorization"] for request in api.requests] == [f"Bearer {ISSUED}"] * 2
    [request] = issuer.requests
    form = parse_qs(request.body.decode())
    assert (form["grant_type"], form["scope"]) == (["client_credentials"], ["read"])
    basic = "Basic " + base64.b64encode(f"probe:{CLIENT_SECRET}".encode()).decode()
    assert request.headers["Authorization"] == basic or form["client_secret"] == [CLIENT_SECRET]
    assert leaks([reply.parts for reply in replies], gateway.log) == []


def test_an_expired_oauth_token_is_replaced(lab):
    tokens = ({"access_token": f"token-number-{number}", "expires_in": 0} for number in (1, 2))
    _, api, gateway = serve_with_oauth(lab, lambda request: Response(next(tokens)))
    for _ in range(2):
        gateway.call("probe__http", url=api.url)
    assert [request.headers["Authorization"][-1] for request in api.requests] == ["1", "2"]


def test_a_refused_oauth_client_sends_nothing_and_says_why(lab):
    refusal = Response({"error": "invalid_client", "error_description": f"{CLIENT_SECRET} is wrong"}, 401)
    _, api, gateway = serve_with_oauth(lab, lambda request: refusal)
    reply = gateway.call("probe__http", url=api.url)
    assert "401" in reply.body["detail"] or "invalid_client" in reply.body["detail"]
    assert (api.requests, leaks(reply.body, gateway.log)) == ([], [])
