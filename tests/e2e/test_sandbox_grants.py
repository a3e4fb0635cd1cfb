"""A plugin starts with nothing, and gets exactly what the operator grants."""

from urllib.parse import parse_qs, urlsplit

import pytest

from harness import Response, say

SECRET = "s3cret-token"


def site(request):
    if request.path.startswith("/redirect?to="):
        return Response(status=302, headers={"Location": parse_qs(urlsplit(request.path).query)["to"][0]})
    if request.path.startswith("/large"):
        return Response("x" * 200_000)
    reflected = f"{request.method} {request.body.decode()} {request.headers['Authorization']}"
    return Response(reflected, 201, {"X-Seen": str(request.headers["Authorization"])})


@pytest.fixture(scope="module")
def sites(module_lab):
    return {name: module_lab.web(site) for name in ("api", "partner", "other")}


@pytest.fixture(scope="module")
def gateway(module_lab, sites, model):
    module_lab.write("data/menu.txt", "soup")
    module_lab.write("out/.keep", "")
    private = module_lab.write("private.txt", "diary")
    (module_lab.directory / "data" / "link.txt").symlink_to(private)
    config = f"""
        upstreams.faulty = {{ command = "${{PYTHON}}", args = ["${{PEERS}}/mcp_faulty.py"] }}
        plugins.bare.source = "${{PROBE}}"

        [plugins.anywhere]
        source = "${{PROBE}}"
        allow.http = ["*"]

        [plugins.granted]
        source = "${{PROBE}}"
        limits.output = "100KiB"
        secrets."{sites["api"].url}".headers.Authorization = "Bearer {SECRET}"
        secrets."{sites["api"].url}".query.key = "query-key"

        [plugins.granted.allow]
        tools = ["bare__ec*", "bare__call"]
        upstreams = ["faulty"]
        llm = {{ models = ["scripted:test"], max_tokens = 50 }}
        read = ["data"]
        write = ["out"]
        env = {{ COLOUR = "green" }}
        http = ["{sites["api"].url}", "{sites["partner"].url}"]
    """
    return module_lab.serve(model.config() + config)


@pytest.mark.parametrize(
    ("tool", "arguments", "grant"),
    [
        ("call", {"name": "granted__echo", "arguments": {"text": "hi"}}, "allow.tools"),
        ("mcp", {"op": "list-tools", "upstream": "faulty"}, "allow.upstreams"),
        ("a2a", {"op": "card", "upstream": "faulty"}, "allow.upstreams"),
        ("complete", {"text": "hi"}, "allow.llm"),
        ("run", {"text": "hi", "tools": []}, "allow.llm"),
        ("kv", {"op": "get", "key": "a"}, "allow.kv"),
    ],
)
def test_an_import_with_no_grant_names_the_grant(gateway, tool, arguments, grant):
    assert gateway.call(f"bare__{tool}", **arguments).failed("denied", grant)


def test_a_plugin_sees_and_calls_only_its_tools(gateway):
    assert gateway.call("bare__list_tools").data == []
    assert sorted(gateway.call("granted__list_tools").data) == ["bare__call", "bare__echo"]
    assert gateway.call("granted__call", name="bare__echo", arguments={"text": "hi"}).text == "hi"
    assert gateway.call("granted__call", name="bare__count").failed("denied", "allow.tools")


def test_a_callee_does_not_inherit_its_callers_grants(gateway):
    inner = {"name": "bare__echo", "arguments": {"text": "hi"}}
    assert gateway.call("granted__call", name="bare__call", arguments=inner).failed("denied", "allow.tools")


def test_an_upstream_grant_alone_calls_no_tool(gateway):
    reply = gateway.call("granted__mcp", op="call-tool", upstream="faulty", name="data", arguments={})
    assert reply.failed("denied", "allow.tools")


def test_the_model_grant_bounds_the_model_and_its_tokens(gateway, model):
    model.script(say("short"))
    assert gateway.call("granted__complete", text="hi", options={"model": "scripted:big"}).failed("denied", "allow.llm")
    assert gateway.call("granted__complete", text="hi", options={"max_tokens": 5000}).text == "short"
    sent = model.seen[0].http.json
    assert sent.get("max_tokens", sent.get("max_completion_tokens")) == 50


def test_only_granted_variables_are_in_the_environment(gateway):
    assert gateway.call("bare__env").data == {}
    assert gateway.call("granted__env").data == {"COLOUR": "green"}


def test_granted_folders_can_be_read_and_written(gateway):
    assert gateway.call("granted__read_file", path="data/menu.txt").text == "soup"
    assert gateway.call("granted__write_file", path="out/bill.txt", text="3 coins").status == 200
    assert (gateway.directory / "out" / "bill.txt").read_text() == "3 coins"


def test_a_file_with_no_grant_names_the_grant(gateway):
    assert "allow.read" in gateway.call("bare__read_file", path="data/menu.txt").body["detail"]


@pytest.mark.parametrize("path", ["private.txt", "data/../private.txt", "data/link.txt"])
def test_no_path_leads_out_of_a_granted_folder(gateway, path):
    reply = gateway.call("granted__read_file", path=path)
    assert reply.status >= 400
    assert "diary" not in str(reply.body)


def test_a_read_grant_does_not_write(gateway):
    assert gateway.call("granted__write_file", path="data/menu.txt", text="gruel").status >= 400
    assert (gateway.directory / "data" / "menu.txt").read_text() == "soup"


def test_a_request_reaches_a_granted_origin(gateway, sites):
    request = {"url": sites["partner"].url, "method": "PUT", "headers": {"Authorization": "own"}, "body": "hello"}
    response = gateway.call("granted__http", **request).data
    assert (response["status"], response["body"]) == (201, "PUT hello own")


def test_no_request_reaches_another_origin(gateway, sites):
    other = sites["other"]
    assert gateway.call("bare__http", url=other.url).failed("denied", "allow.http")
    assert gateway.call("granted__http", url=other.url).failed("denied", "allow.http")
    assert gateway.call("granted__http", url=f"{sites['api'].url}/redirect?to={other.url}/").failed("denied")
    assert other.requests == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_wildcard_grant_does_not_reach_a_private_address(gateway, sites, host):
    assert gateway.call("anywhere__http", url=f"http://{host}:{sites['other'].server_port}/").failed("denied", "allow.")
    assert sites["other"].requests == []


def test_the_host_adds_secrets_and_the_guest_never_sees_them(gateway, sites):
    response = gateway.call("granted__http", url=f"{sites['api'].url}/me").data
    assert sites["api"].requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
    assert sites["api"].requests[-1].path == "/me?key=query-key"
    assert response["status"] == 201
    assert SECRET not in str(response) + gateway.log


def test_a_secret_does_not_follow_a_redirect_to_another_origin(gateway, sites):
    gateway.call("granted__http", url=f"{sites['api'].url}/redirect?to={sites['partner'].url}/landed")
    landed = sites["partner"].requests[-1]
    assert landed.path.startswith("/landed")
    assert landed.headers["Authorization"] is None


def test_a_response_counts_against_the_output_limit(gateway, sites):
    assert gateway.call("granted__http", url=f"{sites['partner'].url}/large").failed("over-limit", "limits.output")
