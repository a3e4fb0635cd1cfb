"""What a newcomer gets with no config, no key and no model."""

import pytest

from harness import RpcError


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve()


def test_the_card_offers_the_bundled_skills(gateway):
    card = gateway.card()
    assert {"calc__evaluate", "notes__save"} <= {skill["id"] for skill in card["skills"]}
    assert card["url"].rstrip("/") == gateway.url
    assert gateway.get("/.well-known/agent.json") == card
    assert gateway.http.get("/healthz").status_code == 200


@pytest.mark.parametrize("content", [{"expression": "1234 * 5678"}, '{"expression": "1234 * 5678"}', "1234 * 5678"])
def test_a_direct_call_takes_data_json_or_the_one_string(gateway, content):
    assert gateway.a2a.send(content, skill="calc__evaluate").text == "7006652"


def test_a_slash_command_calls_a_tool(gateway):
    assert gateway.a2a.send("/calc__evaluate 6 * 7").text == "42"


def test_a_plain_message_lists_the_skills_and_says_how_to_add_a_model(gateway):
    answer = gateway.a2a.send("Hello").text
    assert "calc__evaluate" in answer
    assert "model" in answer


def test_an_unknown_skill_is_refused(gateway):
    with pytest.raises(RpcError, match="calc__divine") as refusal:
        gateway.a2a.send("1", skill="calc__divine")
    assert refusal.value.code == -32602


def test_rest_lists_tools_with_their_schemas(gateway):
    tool = gateway.tools()["calc__evaluate"]
    assert tool["description"]
    assert tool["inputSchema"]["required"] == ["expression"]


@pytest.mark.parametrize(
    ("tool", "body", "status", "kind", "word"),
    [
        ("calc__evaluate", "{}", 400, "invalid", "expression"),
        ("calc__evaluate", '{"expression": 7}', 400, "invalid", "expression"),
        ("calc__evaluate", '{"expression', 400, "invalid", "JSON"),
        ("calc__evaluate", "[" * 1000 + "]" * 1000, 400, "invalid", "JSON"),
        ("calc__divine", "{}", 404, "not-found", "calc__divine"),
    ],
    ids=["missing", "wrong type", "cut off", "too deep", "no such tool"],
)
def test_rest_answers_a_bad_call_with_a_problem(gateway, tool, body, status, kind, word):
    response = gateway.http.post(f"/api/v1/tools/{tool}", content=body, headers={"Content-Type": "application/json"})
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"], problem["kind"]) == (status, status, kind)
    assert word in problem["detail"]
