"""An upstream keeps one connection for each agent id, so a caller may claim only the ids that are its own."""

import pytest

from harness import RpcError
from operating.issuer import Issuer

CONFIG = """
    allow_anonymous = true
    upstreams.memory = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py", "{CLIENT_AGENT_ID}"] }
    callers.ann.key = "ann-key"
    callers.bob.key = "bob-key"
"""
DELEGATES = """
    callers.hub = { key = "hub-key", agent_ids = ["user-*", "b*"] }
    callers.deputy = { key = "deputy-key", agent_ids = ["ann"] }
"""


@pytest.fixture(scope="module")
def issuer(module_lab):
    return module_lab.enter_context(Issuer())


@pytest.fixture(scope="module")
def gateway(module_lab, issuer):
    return module_lab.serve(issuer.config() + CONFIG)


@pytest.fixture(scope="module")
def delegating(module_lab):
    return module_lab.serve(None, "--config", module_lab.write("other.toml", 'store = "memory"' + CONFIG + DELEGATES))


def by_header(gateway, key, claim):
    reply = gateway.with_headers({"X-Agent-Id": claim} | ({"X-API-Key": key} if key else {})).call("memory__settings")
    return None if reply.failed("denied") else reply.data["args"][0]


def by_metadata(gateway, key, claim):
    caller = gateway.with_key(key) if key else gateway
    try:
        task = caller.a2a.send({}, skill="memory__settings", metadata={"agent_id": claim})
    except RpcError as error:
        if f"may not claim the agent id {claim}" not in error.message:
            raise
        return None
    return None if task.failed("denied") else task.data["args"][0]


@pytest.fixture(params=[by_header, by_metadata])
def served_as(request):
    """Gives the id whose process answered, or `None` if the claim was refused."""
    return request.param


@pytest.mark.parametrize("claim", ["ann", "Ann", "someone", "local", "jwt:ada"])
def test_a_named_caller_cannot_claim_another_id(gateway, served_as, claim):
    assert served_as(gateway, "bob-key", claim) is None


def test_a_named_caller_is_its_own_name(gateway, served_as):
    assert served_as(gateway, "bob-key", "bob") == "bob"
    assert gateway.with_key("bob-key").call("memory__settings").data["args"] == ["bob"]


def test_a_tokens_subject_is_its_own_name_too(gateway, issuer):
    ada = gateway.with_key(issuer.token())
    assert ada.http.post("/api/v1/tools/memory__settings", json={}, headers={"X-Agent-Id": "ann"}).status_code == 403
    assert ada.a2a.send({}, skill="memory__settings", metadata={"agent_id": "jwt:ada"}).data["args"] == ["jwt:ada"]


@pytest.mark.parametrize("claim", ["ann", "ANN", "local", "jwt:ada"])
def test_an_anonymous_caller_cannot_claim_a_callers_name(gateway, served_as, claim):
    assert served_as(gateway, None, claim) is None


def test_an_anonymous_caller_may_claim_an_id_that_is_nobodys(gateway, served_as):
    assert served_as(gateway, None, "visitor") == "visitor"


@pytest.mark.parametrize(
    ("key", "claim", "allowed"),
    [
        ("hub-key", "user-7", True),
        ("hub-key", "bea", True),
        ("hub-key", "hub", True),
        ("hub-key", "visitor", False),
        ("hub-key", "bob", False),
        ("deputy-key", "ann", True),
        ("deputy-key", "user-7", False),
        (None, "user-7", False),
        (None, "visitor", True),
    ],
)
def test_agent_ids_gives_a_caller_ids_but_no_wildcard_gives_it_a_callers_name(
    delegating, served_as, key, claim, allowed
):
    assert served_as(delegating, key, claim) == (claim if allowed else None)
