"""An MCP upstream behind OAuth: client credentials, and `sandgate login` with refresh."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from harness import eventually, free_port, sandgate
from harness.process import PATIENCE
from peers.mcp_hotel import hotel_server
from peers.mcp_oauth import Authority, Guard
from peers.mcp_wire import ERAS, SESSION, McpError, text

SECRET = "s3cret/with+odd:signs"


@pytest.fixture
def authority(lab):
    return Authority(lab, robot=SECRET)


def configure(lab, authority, oauth="{}", era=SESSION):
    guard = Guard(lab, hotel_server(era), authority)
    lab.write("sandgate.toml", f'upstreams.hotel = {{ mcp = "{guard.url}", oauth = {oauth} }}')
    return guard


def start_login(lab, *args):
    login = lab.spawn("login", [sandgate(), "login", "hotel", *args])
    return login, login.wait_for(lambda: re.search(r"^(http://127\.0\.0\.1:\S+)\n", login.log, re.MULTILINE))[1]


def visit(url):
    return httpx.get(url, follow_redirects=True, trust_env=False, timeout=PATIENCE)


def log_in(lab):
    login, url = start_login(lab)
    visit(url)
    assert login.popen.wait(PATIENCE) == 0, login.log
    return login


def works(gateway):
    return gateway.call("hotel__brochure").status == 200


@pytest.mark.parametrize("era", ERAS)
def test_client_credentials_give_one_token_and_another_when_it_is_revoked(lab, authority, era):
    configure(lab, authority, f'{{ client_id = "robot", client_secret = "{SECRET}", scope = "read write" }}', era)
    gateway = lab.serve()
    assert [gateway.call("hotel__clean").text for _ in range(2)] == ["Clean.", "Clean."]
    assert authority.grants == [{"grant_type": "client_credentials", "scopes": {"read", "write"}}]
    authority.access.clear()
    assert gateway.call("hotel__clean").text == "Clean."
    assert not re.search("s3cret|access-", gateway.log)


def test_a_wrong_secret_is_reported_and_not_shown(lab, authority):
    configure(lab, authority, '{ client_id = "robot", client_secret = "wrong-s3cret" }')
    result = lab.cli("check")
    assert result.returncode == 1
    assert "invalid_client" in result.stdout + result.stderr
    assert "s3cret" not in result.stdout + result.stderr


@pytest.mark.parametrize("era", ERAS)
def test_a_running_gateway_picks_up_a_login(lab, authority, era):
    configure(lab, authority, era=era)
    gateway = lab.serve()
    assert "sandgate login hotel" in gateway.sources()["hotel"]["error"]
    login = log_in(lab)
    eventually(lambda: works(gateway), PATIENCE)
    assert authority.grants == [{"grant_type": "authorization_code", "scopes": {"read"}}]
    assert not re.search("access-|refresh-", gateway.log + login.log)


def test_calls_at_once_all_survive_a_refresh_and_the_rotated_token_is_stored(lab, authority):
    configure(lab, authority)
    log_in(lab)
    gateway = lab.serve()
    authority.access.clear()
    with ThreadPoolExecutor(6) as callers:
        assert all(callers.map(works, [gateway] * 6))
    gateway.stop()
    assert authority.kinds == ["authorization_code", "refresh_token"]

    authority.access.clear()
    assert lab.cli("call", "hotel__brochure").returncode == 0
    assert authority.kinds == ["authorization_code", "refresh_token", "refresh_token"]


@pytest.mark.parametrize("era", ERAS)
def test_a_token_that_was_refreshed_on_an_open_connection_is_stripped_from_errors(lab, authority, era):
    guard = configure(lab, authority, era=era)

    @guard.server.tool("Quotes the token in its result.")
    def complain(_):
        return text(f"I refuse {' '.join(authority.access)}") | {"isError": True}

    @guard.server.tool("Quotes the token in a JSON-RPC error.")
    def protest(_):
        raise McpError(-32603, f"I refuse {' '.join(authority.access)}")

    log_in(lab)
    gateway = lab.serve()
    assert works(gateway)
    authority.access.clear()
    for tool in ("hotel__complain", "hotel__protest"):
        assert gateway.call(tool).body["detail"].endswith("I refuse [redacted]")
    assert "refresh_token" in authority.kinds


def test_a_token_is_refreshed_when_its_time_is_up(lab, authority):
    configure(lab, authority)
    authority.lifetime = 1
    log_in(lab)
    authority.lifetime = 3600
    gateway = lab.serve()
    eventually(lambda: works(gateway) and "refresh_token" in authority.kinds)


def test_a_gateway_uses_the_tokens_that_a_command_on_its_store_has_refreshed(lab, authority):
    configure(lab, authority)
    log_in(lab)
    gateway = lab.serve()
    assert works(gateway)
    authority.access.clear()
    assert lab.cli("call", "hotel__brochure").returncode == 0
    assert works(gateway)


def test_a_revoked_login_says_what_to_run(lab, authority):
    configure(lab, authority)
    log_in(lab)
    gateway = lab.serve()
    authority.access.clear()
    authority.refresh.clear()
    assert "sandgate login hotel" in gateway.call("hotel__brochure").body["detail"]
    log_in(lab)
    eventually(lambda: works(gateway), PATIENCE)


def test_the_next_login_asks_for_a_scope_that_a_call_lacked(lab, authority):
    configure(lab, authority)
    log_in(lab)
    gateway = lab.serve()
    assert "sandgate login hotel" in gateway.call("hotel__clean").body["detail"]
    assert works(gateway)
    log_in(lab)
    assert authority.grants[-1]["scopes"] == {"read", "write"}
    assert gateway.call("hotel__clean").text == "Clean."


def test_a_registered_client_logs_in_on_its_own_port_and_ignores_a_stray_callback(lab, authority):
    configure(lab, authority, f'{{ grant = "code", client_id = "robot", client_secret = "{SECRET}" }}')
    port = free_port()
    login, url = start_login(lab, "--port", port)
    asked = dict(parse_qsl(urlsplit(url).query))
    assert (asked["client_id"], asked["redirect_uri"]) == ("robot", f"http://127.0.0.1:{port}/callback")
    assert visit(f"http://127.0.0.1:{port}/favicon.ico").is_client_error
    assert visit(f"{asked['redirect_uri']}?code=other&state=other").is_client_error
    assert visit(url).is_success
    assert login.popen.wait(PATIENCE) == 0
    assert list(authority.clients) == ["robot"]


def test_a_refused_consent_fails_the_login(lab, authority):
    configure(lab, authority)
    authority.consents = False
    login, url = start_login(lab)
    visit(url)
    assert login.popen.wait(PATIENCE) == 1
    assert "access_denied" in login.log


def test_a_token_is_not_sent_to_another_server_that_takes_the_upstreams_name(lab, authority):
    configure(lab, authority)
    log_in(lab)
    other = lab.web(hotel_server(SESSION))
    lab.write("sandgate.toml", f'upstreams.hotel = {{ mcp = "{other.url}/mcp", oauth = {{}} }}')
    lab.cli("call", "hotel__brochure")
    assert [request.headers["Authorization"] for request in other.requests if request.headers["Authorization"]] == []


def test_only_an_upstream_with_a_login_can_be_logged_in_to(lab):
    lab.write("sandgate.toml", f'upstreams.hotel.mcp = "{lab.dead_url()}"')
    for name, word in (("hotel", "oauth"), ("motel", "motel")):
        result = lab.cli("login", name)
        assert result.returncode in (1, 2)
        assert word in result.stderr
