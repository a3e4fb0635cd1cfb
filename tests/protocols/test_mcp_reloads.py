"""What a reload does to a stdio upstream's processes, and to the subscriptions that they serve."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from anyio import to_thread

from harness import eventually
from operating.reloads import rewrite
from peers.mcp_wire import SESSION
from protocols.mcp_clients import Heard, Stateless, connect, text_of, until

pytestmark = pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")

URI = "board://news"
UPDATED, RUNG = ("resources/updated", URI), ("prompts/list_changed", None)


def board(edition: int) -> str:
    arguments = f'["${{PEERS}}/mcp_board.py", "{edition}"]'
    return f'upstreams.board = {{ command = "${{PYTHON}}", args = {arguments}, timeout = "10m" }}\n'


def requests(lab) -> list[list[str]]:
    return [line.split() for line in (lab.directory / "board.log").read_text().splitlines()]


def received(lab, method: str) -> list[int]:
    """The edition that took each request of this method."""
    return [int(edition) for edition, _, asked in requests(lab) if asked == method]


def running(lab) -> list[int]:
    """The edition of each process that has not ended."""
    processes = {(int(edition), int(pid)) for edition, pid, _ in requests(lab)}
    return sorted(edition for edition, pid in processes if is_running(pid))


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_slow_call_keeps_only_its_own_process_through_twenty_reloads(lab):
    gateway = lab.serve(board(0))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(gateway.http.post, "/api/v1/tools/board__slow", json={}, timeout=600)
        try:
            eventually(lambda: received(lab, "tools/call"))
            for edition in range(1, 21):
                rewrite(gateway, board(edition))
                eventually(lambda wanted=str(edition): gateway.call("board__edition").text == wanted)
            eventually(lambda: len(running(lab)) <= 3)
            assert {0, 20} <= set(running(lab))
        finally:
            lab.write("release", "")
    assert slow.result().json()["parts"][0]["text"] == "0"
    eventually(lambda: running(lab) == [20])


def test_a_call_that_waits_for_an_approver_keeps_no_process_alive(lab):
    policy = 'policies = [{ source = "builtin:rules", config.confirm = ["board__post"] }]\n'
    gateway = lab.serve(policy + board(0))
    operator = gateway.as_operator()
    with ThreadPoolExecutor() as pool:
        held = pool.submit(Stateless(gateway).call, "board__post")
        [task] = eventually(lambda: operator.get("/api/v1/tasks?held=true")["tasks"])
        try:
            rewrite(gateway, policy + board(1))
            eventually(lambda: running(lab) == [1])
        finally:
            operator.post(f"/api/v1/tasks/{task['id']}/approve")
    assert held.result()["content"][0]["text"] == "1"


@pytest.mark.anyio
async def test_a_subscription_waits_for_its_own_upstream_and_goes_to_no_other(lab):
    other = board(99).replace("upstreams.board", "upstreams.other")
    gateway, heard = lab.serve(board(1) + other), Heard()
    lab.write("broken-2", "")
    async with connect(gateway, SESSION, message_handler=heard.note) as client:
        await client.subscribe_resource(URI)
        await to_thread.run_sync(rewrite, gateway, board(2) + other)
        await until(lambda: UPDATED in heard)

        (lab.directory / "broken-2").unlink()
        await until(lambda: len(received(lab, "resources/subscribe")) > 1)
        assert received(lab, "resources/subscribe") == [1, 2]


@pytest.mark.anyio
async def test_a_subscription_moves_to_the_process_that_a_reload_starts(lab):
    gateway, heard = lab.serve(board(1)), Heard()
    async with connect(gateway, SESSION, message_handler=heard.note) as client:
        await client.subscribe_resource(URI)
        await to_thread.run_sync(rewrite, gateway, board(2))

        await until(lambda: received(lab, "resources/subscribe") == [1, 2])
        # The resource may have changed in between.
        await until(lambda: UPDATED in heard)
        await until(lambda: running(lab) == [2])
        # Other news follows, so that a second copy would have come before it.
        await client.call_tool("board__ring")
        await until(lambda: RUNG in heard)
        assert heard.count(UPDATED) == 1

        assert text_of(await client.call_tool("board__post")) == "2"
        await until(lambda: heard.count(UPDATED) == 2)

        await client.unsubscribe_resource(URI)
        await until(lambda: 2 in received(lab, "resources/unsubscribe"))
        assert received(lab, "resources/subscribe") == [1, 2]


@pytest.mark.anyio
async def test_a_subscription_outlasts_a_reload_that_leaves_its_upstream_alone(lab):
    gateway, heard = lab.serve(board(1)), Heard()
    async with connect(gateway, SESSION, message_handler=heard.note) as client:
        await client.subscribe_resource(URI)
        await to_thread.run_sync(rewrite, gateway, board(1) + 'plugins.calc.source = "builtin:calc"')

        await client.call_tool("board__post")
        await until(lambda: UPDATED in heard)

        await client.unsubscribe_resource(URI)
        await until(lambda: received(lab, "resources/unsubscribe") == [1])
        assert running(lab) == [1]
