"""The official MCP clients, and another gateway, get the result of a call that is approved after their request."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import mcp
import pytest
from mcp.client.oauth import BearerAuth
from mcp.client.sse import sse_client

from harness import PEERS, Lab, sandgate
from peers.mcp_bank import PAY, PEOPLE, Bank, Client, Desk, collected, new_payment, pending, receipt
from peers.mcp_wire import ERAS, STATELESS
from protocols.mcp_clients import wire


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, bank):
    """With the default `approvals.wait`."""
    return module_lab.serve(bank.config(wait=None) + PEOPLE)


@pytest.fixture(scope="module")
def desk(gateway):
    return Desk(gateway.with_key("root"))


def call_once(server, payment, timeout=None, **options):
    async def call():
        async with mcp.Client(server, **options) as client:
            try:
                return wire(await client.call_tool(PAY, payment, read_timeout_seconds=timeout))
            except mcp.MCPError as error:
                return {"error": str(error)}

    return anyio.run(call)


def python(_lab, gateway, era, payment, timeout=None):
    mode = "auto" if era == STATELESS else "legacy"
    return call_once(f"{gateway.url}/mcp", payment, timeout, mode=mode, auth=BearerAuth("ann"))


def javascript(lab, gateway, era, payment, timeout=None):
    plan = {"url": f"{gateway.url}/mcp", "key": "ann", "revision": era, "call": {"name": PAY, "arguments": payment}}
    result = lab.run(["node", PEERS / "mcp_once.mjs"], stdin=json.dumps(plan | {"timeout": timeout and timeout * 1000}))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


CLIENTS = {f"{client.__name__} {era}": (client, era) for client in (python, javascript) for era in ERAS}


def side_by_side(action):
    with ThreadPoolExecutor(len(CLIENTS)) as pool:
        running = {name: pool.submit(action, *client) for name, client in CLIENTS.items()}
    return {name: each.result() for name, each in running.items()}


def test_with_every_default_each_client_gets_the_result_of_a_late_approval(lab, gateway, bank, desk):
    def pay(client, era):
        payment = new_payment()
        task = pending(client(lab, gateway, era, payment))
        assert (desk.holds(payment), bank.payments(payment)) == ([task], 0)
        desk.settle(task)
        assert collected(client(lab, gateway, era, payment)) == receipt(payment)
        return bank.payments(payment), desk.holds(payment)

    assert side_by_side(pay) == dict.fromkeys(CLIENTS, (1, []))


def test_a_clients_own_shorter_timeout_leaves_the_hold(lab, gateway, bank, desk):
    def pay(client, era):
        payment = new_payment()
        assert "timed out" in client(lab, gateway, era, payment, timeout=3)["error"]
        assert desk.settle(desk.hold(payment)).state == "completed"
        assert collected(client(lab, gateway, era, payment)) == receipt(payment)
        return bank.payments(payment)

    assert side_by_side(pay) == dict.fromkeys(CLIENTS, 1)


def test_over_http_and_sse(lab, bank):
    gateway, payment = lab.serve(bank.config() + PEOPLE), new_payment()

    def call():
        transport = sse_client(f"{gateway.url}/mcp/sse", headers={"Authorization": "Bearer ann"})
        return call_once(transport, payment, mode="legacy")

    Desk(gateway.with_key("root")).settle(task := pending(call()))
    assert (collected(call()), bank.payments(payment)) == (receipt(payment), 1)
    assert pending(call()) != task


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_over_stdio_a_hold_outlives_the_process(lab, bank, mode):
    gateway, payment = lab.serve(bank.config()), new_payment()
    args = ["mcp", "--directory", str(lab.directory)]
    server = mcp.StdioServerParameters(command=str(sandgate()), args=args, env=lab.environment())

    Desk(gateway.as_operator()).settle(task := pending(call_once(server, payment, mode=mode)))
    assert (collected(call_once(server, payment, mode=mode)), bank.payments(payment)) == (receipt(payment), 1)
    assert pending(call_once(server, payment, mode=mode)) != task


@pytest.mark.parametrize("era", ERAS)
def test_through_another_gateway(lab, bank, era):
    back = lab.serve(bank.config() + PEOPLE)
    own = lab.enter_context(Lab(lab.directory / "front"))
    front = own.serve(f"""
        callers = {{ eve.key = "eve", fay.key = "fay" }}
        [upstreams.back]
        mcp = "{back.url}/mcp"
        mcp_version = "{era}"
        prefix = ""
        headers.Authorization = "Bearer ann"
    """).with_key("eve")
    lab.processes += own.processes
    desk, by_a2a, by_mcp = Desk(back.with_key("root")), new_payment(), new_payment()

    patient = front.a2a.start(by_a2a, skill=PAY)["id"]
    held = desk.hold(by_a2a)
    time.sleep(1)
    assert front.a2a.get(patient).state == "working"
    desk.decide(held, "approve")
    assert front.a2a.settled(patient).text == receipt(by_a2a)

    desk.settle(task := pending(Client(front).call(by_mcp)))
    # The back sees one key for both.
    assert pending(Client(front.with_key("fay")).call(by_mcp)) != task
    assert collected(Client(front).call(by_mcp)) == receipt(by_mcp)
    assert (bank.payments(by_a2a), bank.payments(by_mcp)) == (1, 1)
