"""An upstream that uses `{CLIENT_AGENT_ID}` gets a connection for each id."""

import os

import pytest

from harness import RpcError, eventually

DESK = """
    agent.id = "office"
    [upstreams.desk]
    command = "${PYTHON}"
    args = ["${PEERS}/mcp_desk.py", "--for={CLIENT_AGENT_ID}"]
    env = { DESK_USER = "{CLIENT_AGENT_ID} at {AGENT_ID}" }
"""


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(DESK + "max_connections = 2")


def whoami(gateway, agent_id: str) -> dict:
    return gateway.a2a.send({}, skill="desk__whoami", metadata={"agent_id": agent_id}).data


def is_running(server: dict) -> bool:
    try:
        os.kill(int(server["pid"]), 0)
    except ProcessLookupError:
        return False
    return True


def test_each_id_has_its_own_process_and_keeps_it(gateway):
    ada, bob = whoami(gateway, "ada"), whoami(gateway, "bob@example.com")

    assert (ada["arguments"], ada["user"]) == (["--for=ada"], "ada at office")
    assert bob["user"] == "bob@example.com at office"
    assert whoami(gateway, "ada")["pid"] == ada["pid"] != bob["pid"]


def test_a_further_id_takes_the_place_of_the_least_recent(gateway):
    ada, bob, cy = (whoami(gateway, name) for name in ("ada", "bob@example.com", "cy"))

    eventually(lambda: not is_running(ada))
    assert is_running(bob)
    assert is_running(cy)


@pytest.mark.parametrize("agent_id", ["../ada", "a b", "-rf", "ada\nX-Admin: 1", "$(id)", "{AGENT_ID}", "a" * 129])
def test_an_unsafe_id_is_refused(gateway, agent_id):
    with pytest.raises(RpcError) as refusal:
        whoami(gateway, agent_id)

    assert refusal.value.code == -32602


def test_an_idle_process_is_closed_and_started_again_on_demand(lab):
    gateway = lab.serve(DESK + 'idle_timeout = "500ms"')
    first = whoami(gateway, "ada")

    eventually(lambda: not is_running(first))

    assert whoami(gateway, "ada")["pid"] != first["pid"]


def test_headers_carry_the_id(lab):
    config = 'upstreams.shop = { mcp = "${SHOP}/mcp", headers = { X-User = "{CLIENT_AGENT_ID}" } }'
    gateway = lab.serve(config, SHOP=lab.peer("mcp_shop.py", "http").url)

    for name in ("ada", "bob"):
        assert gateway.with_headers({"X-Agent-Id": name}).call("shop__header", name="x-user").text == name
