"""Sandgate as the client of real MCP servers, on each transport."""

import json

import pytest

from harness import eventually, free_port


@pytest.fixture(scope="module")
def gateway(module_lab):
    module_lab.write("docs/menu.txt", "soup")
    config = """
        agent.id = "office"
        upstreams.files = { command = "${NODE_BIN}/mcp-server-filesystem", args = ["docs"], prefix = "" }
        upstreams.http = { mcp = "${HTTP}/mcp", headers = { X-Team = "{AGENT_ID}/{CLIENT_AGENT_ID}" } }
        upstreams.sse = { mcp = "${SSE}/sse", transport = "sse", headers = { X-Team = "{AGENT_ID}/{CLIENT_AGENT_ID}" } }
        upstreams.guessed = { mcp = "${SSE}/sse", headers = { X-Team = "{AGENT_ID}/{CLIENT_AGENT_ID}" } }
        upstreams.everything = { command = "${NODE_BIN}/mcp-server-everything", env = { COLOUR = "green" } }
    """
    servers = {name: module_lab.peer("mcp_shop.py", name.lower()).url for name in ("HTTP", "SSE")}
    return module_lab.serve(config, GATEWAY_SECRET="hush", **servers)


@pytest.fixture(params=["http", "sse", "guessed"])
def shop(request):
    return request.param


def test_every_page_of_tools_is_listed_with_its_hints(gateway, shop):
    tools = gateway.tools()
    assert {f"{shop}__price", f"{shop}__order", f"{shop}__header"} <= set(tools)
    assert tools[f"{shop}__price"]["annotations"]["readOnlyHint"] is True


def test_structured_results_and_errors_come_through(gateway, shop):
    assert gateway.call(f"{shop}__price", item="tea", count=2).data == {"item": "tea", "total": 6}
    assert gateway.call(f"{shop}__order", item="tea").failed("failed", "tea is sold out")


def test_headers_are_filled_for_each_peer(gateway, shop):
    for peer in ("ann", "bob"):
        reply = gateway.with_headers({"X-Agent-Id": peer}).call(f"{shop}__header", name="x-team")
        assert reply.text == f"office/{peer}"


def test_a_stdio_server_keeps_its_own_names_under_an_empty_prefix(gateway):
    assert gateway.call("read_text_file", path=str(gateway.directory / "docs" / "menu.txt")).text == "soup"


def test_a_stdio_server_does_not_inherit_the_gateways_secrets(gateway):
    environment = json.loads(gateway.call("everything__get-env").text)
    assert environment["COLOUR"] == "green"
    assert "PATH" in environment
    assert "GATEWAY_SECRET" not in environment


def test_an_image_stays_an_image(gateway):
    (image,) = [part for part in gateway.call("everything__get-tiny-image").parts if "raw" in part]
    assert image["mediaType"] == "image/png"
    assert image["raw"].startswith("iVBOR")


@pytest.mark.parametrize(("transport", "path"), [("http", "mcp"), ("sse", "sse")])
def test_a_server_may_start_late_and_restart(lab, transport, path):
    port = free_port()
    gateway = lab.serve(f'upstreams.shop.mcp = "http://127.0.0.1:{port}/{path}"')
    assert "shop__price" not in gateway.tools()

    server = lab.peer("mcp_shop.py", transport, port=port)
    eventually(lambda: "shop__price" in gateway.tools(), timeout=90)
    server.kill()
    assert "shop" in gateway.call("shop__price", item="tea").body["detail"]

    lab.peer("mcp_shop.py", transport, port=port)
    assert eventually(lambda: gateway.call("shop__price", item="tea").status == 200, timeout=90)
