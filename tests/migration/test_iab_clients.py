"""The IAB buyer's own clients, by their wire forms: its package depends on one that is not published."""

import asyncio
import json
import re
import uuid

import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from harness import refuse, say

CONFIG = """
    agent.id = "buyer"
    agents.seller.chat = "ads__$message"

    [upstreams.ads]
    a2a = "${SELLER}/a2a/buyer/jsonrpc"
    openapi = "builtin:opendirect"
    base_url = "${SELLER}/api/v2.1"
    prefix = ""
"""


@pytest.fixture(scope="module")
def gateway(module_lab, model, seller):
    return module_lab.serve(model.config() + CONFIG, SELLER=seller.url)


def send(gateway, agent_type: str, text: str, context: str | None = None) -> dict:
    message = {"messageId": str(uuid.uuid4()), "role": "user", "parts": [{"kind": "text", "text": text}]}
    params = {"message": message} | ({"contextId": context} if context else {})
    request = {"jsonrpc": "2.0", "method": "message/send", "params": params, "id": str(uuid.uuid4())}
    return gateway.http.post(f"/a2a/{agent_type}/jsonrpc", json=request).raise_for_status().json()


def test_its_a2a_client_gets_a_message_and_continues_by_the_id_beside_it(gateway, model):
    model.script(say("Three products."), say("The banner."))

    first = send(gateway, "buyer", "What is on sale?")
    second = send(gateway, "buyer", "Which is cheapest?", first["result"]["contextId"])

    assert "error" not in first
    assert (second["result"]["kind"], second["result"]["parts"]) == (
        "message",
        [{"kind": "text", "text": "The banner."}],
    )
    assert model.seen[1].texts("user") == ["What is on sale?", "Which is cheapest?"]


def test_it_gets_a_question_and_then_data(gateway):
    counter = send(gateway, "seller", "I offer $20 CPM for ctv-day")["result"]
    deal = send(gateway, "seller", "I offer $27 CPM for ctv-day", counter["contextId"])["result"]

    assert counter["parts"][0] == {"kind": "text", "text": "The best I can do is $27.00 CPM."}
    assert deal["parts"] == [{"kind": "data", "data": {"productId": "ctv-day", "cpm": 27}}]
    assert deal["taskId"] == counter["taskId"]


def test_a_failure_is_an_error_object_and_not_an_empty_success(gateway, model):
    model.script(refuse(400, "The credit is used up."))

    assert "The credit is used up." in send(gateway, "buyer", "Hello")["error"]["message"]


def test_its_mcp_client_reads_json_from_text_blocks_at_the_sse_path(gateway):
    async def use_tools():
        async with streamable_http_client(f"{gateway.url}/mcp/sse") as streams, ClientSession(*streams) as session:
            await session.initialize()
            names = [tool.name for tool in (await session.list_tools()).tools]
            return names, *[await session.call_tool("get_product", {"id": name}) for name in ("ctv-day", "radio")]

    names, found, missing = asyncio.run(use_tools())

    assert "list_products" in names
    assert json.loads(found.content[-1].text)["name"] == "Daytime connected TV"
    assert missing.is_error
    assert "There is no product radio." in missing.content[0].text


def test_the_rest_api_describes_itself_with_nothing_from_other_hosts(gateway):
    description, page = gateway.get("/openapi.json"), gateway.http.get("/docs", follow_redirects=True)

    assert description["openapi"].startswith("3.")
    assert "/api/v1/tools" in description["paths"]
    assert page.headers["content-type"].startswith("text/html")
    assert not re.search(r"""(src|href)=["']?(https?:)?//""", page.text)
