"""A call that would have become a task, from a caller that may have no more of them."""

from harness import eventually
from peers.mcp_wire import STATELESS, McpServer, text
from protocols.mcp_clients import Stateless

CONFIG = """
    upstreams.bank.mcp = "${BANK}"
    plugins.probe.source = "${PROBE}"
    callers.busy = { key = "busy-key", concurrent_tasks = 1 }
"""


def test_a_slow_call_still_gives_its_result_and_takes_effect_once(lab):
    bank = McpServer(STATELESS)

    @bank.tool("Pays, in longer than the gateway waits before it wants a task.")
    def pay_slowly(call):
        call.sleep(1.5)
        return text("Paid.")

    @bank.tool("Pays, as a task, which makes the gateway want one at once.")
    def pay(call):
        call.detach()

        def polls():
            return [poll for poll in bank.calls if poll.params.get("taskId") == call.task["taskId"]]

        # The gateway polls again only when it has been given its own task, or refused one.
        eventually(lambda: len(polls()) > 2)
        return text("Paid.")

    busy = lab.serve(CONFIG, BANK=f"{lab.web(bank).url}/mcp").with_key("busy-key")
    client = Stateless(busy, tasks=True)
    running = busy.a2a.start({"millis": 50_000}, skill="probe__sleep")
    for tool in ("pay_slowly", "pay"):
        paid = client.call(f"bank__{tool}")
        assert (paid["resultType"], paid["content"]) == ("complete", text("Paid.")["content"])
        assert len(bank.called(tool)) == 1
    assert [task["id"] for task in busy.get("/api/v1/tasks")["tasks"]] == [running["id"]]

    busy.a2a.cancel(running["id"])
    handle = client.call("bank__pay")
    assert handle["resultType"] == "task"
    assert busy.a2a.settled(handle["taskId"]).text == "Paid."
