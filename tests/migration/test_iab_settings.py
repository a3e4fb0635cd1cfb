"""The IAB buyer's environment variables stand in for a config file."""

import pytest

from harness import Response, say


def test_one_variable_is_enough(lab, seller):
    result = lab.cli("call", "seller__get_product", '{"id": "ctv-prime"}', IAB_SERVER_URL=seller.url)

    assert "Prime-time connected TV" in result.stdout, result.stderr
    assert "MCP: get_product ctv-prime" in seller.log


def test_a_dotenv_file_gives_several_sellers_and_the_default_protocol(lab, seller):
    lab.write(".env", f"SELLER_ENDPOINTS={seller.url}/, {seller.url},\nDEFAULT_PROTOCOL=a2a\nAPI_KEY=\n")
    gateway = lab.serve()

    order = gateway.call("seller2__create_order", name="Q2", accountId="a1", budget=50000).data

    assert set(gateway.sources()) == {"seller", "seller2"}
    assert order["budget"] == 50000
    assert "A2A: Create an order named 'Q2' for account a1 with budget $50,000.00" in seller.log


@pytest.mark.parametrize(
    ("token", "sent"), [("t1", ("Bearer t1", None)), ("", (None, "k1"))], ids=["token first", "else the key"]
)
def test_opendirect_gets_its_credential(lab, token, sent):
    api = lab.web(lambda request: Response({"products": []}))
    lab.write("buyer.env", f"OPENDIRECT_BASE_URL={api.url}/v2\nOPENDIRECT_TOKEN={token}\nOPENDIRECT_API_KEY=k1\n")

    lab.cli("call", "--config", "buyer.env", "opendirect__list_products")

    [request] = api.requests
    assert (request.path, request.headers["Authorization"], request.headers["X-API-Key"]) == ("/v2/products", *sent)


def test_the_model_and_the_inbound_key_are_taken_over(lab, seller):
    model = lab.model(say("We have three products."))
    settings = f"""
        IAB_SERVER_URL={seller.url}
        export API_KEY="buyer-key"  # for our own clients
        OPENAI_COMPATIBLE_LLM_API_BASE_URL={model.base_url()}
        OPENAI_COMPATIBLE_LLM_API_KEY=llm-key
        DEFAULT_LLM_MODEL=meta/llama
        LLM_TEMPERATURE=0.5
    """
    gateway = lab.serve(None, "--config", lab.write(".env", settings))

    assert gateway.http.get("/api/v1/tools").status_code == 401
    assert gateway.with_headers({"X-API-Key": "buyer-key"}).a2a.send("What is on sale?").text.startswith("We have")
    [seen] = model.seen
    assert (seen.http.json["model"], seen.http.json["temperature"]) == ("meta/llama", 0.5)
    assert seen.http.headers["Authorization"] == "Bearer llm-key"
    assert "seller__list_products" in seen.tools


def test_both_agent_types_are_served(lab, seller):
    gateway = lab.serve(IAB_SERVER_URL=seller.url)

    for name in ("buyer", "seller"):
        card = gateway.get(f"/a2a/{name}/.well-known/agent-card.json")
        assert "ai_chat" in [skill["id"] for skill in card["skills"]]
