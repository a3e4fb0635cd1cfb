"""How long a call, a connection and a start may take."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from peers.mcp_wire import ERAS, text
from upstreams.health import wait_until_down, wait_until_up
from upstreams.servers import Quiet

# What a loaded machine may add to a timeout.
SLACK = 4


def timed_calls(gateway, *tools, **arguments):
    """Makes them at once, and gives each one's reply and seconds."""

    def call(tool):
        started = time.monotonic()
        return gateway.call(tool, **arguments), time.monotonic() - started

    with ThreadPoolExecutor(len(tools)) as pool:
        return list(pool.map(call, tools))


def test_no_call_waits_beyond_its_timeout_for_a_server_that_never_answers(lab):
    silent = lab.enter_context(socket.create_server(("127.0.0.1", 0)))
    config = """
        upstreams.mcp = { mcp = "${SILENT}/mcp", timeout = "2s" }
        upstreams.a2a = { a2a = "${SILENT}", timeout = "2s" }
    """
    gateway = lab.serve(config, SILENT=f"http://127.0.0.1:{silent.getsockname()[1]}")
    *calls, (mistyped, _) = outcomes = timed_calls(gateway, "mcp__greet", "mcp__greet", "a2a__chat", "mpc__greet")
    assert max(seconds for _, seconds in outcomes) < 2 + SLACK
    assert {reply.body["kind"] for reply, _ in calls} <= {"timeout", "unavailable"}
    assert mistyped.failed("not-found")
    wait_until_down(gateway, "mcp")
    wait_until_down(gateway, "a2a")


def slow_starter(delay, setting):
    return f"""
        [upstreams.slow]
        command = "${{PYTHON}}"
        args = ["${{PEERS}}/mcp_witness.py", "starts"]
        env.WITNESS_DELAY = "{delay}"
        {setting}
    """


def test_a_command_may_take_longer_to_start_than_a_call_may(lab):
    gateway = lab.serve(slow_starter(3, 'timeout = "1s"'))
    wait_until_up(gateway, "slow")
    assert gateway.call("slow__greet").text == "Hello."
    assert len((lab.directory / "starts").read_text().splitlines()) == 1


def test_a_command_that_starts_too_slowly_is_down_with_the_key_that_would_help(lab):
    gateway = lab.serve(slow_starter(60, 'start_timeout = "500ms"'))
    assert "start_timeout" in wait_until_down(gateway, "slow")
    eventually(lambda: "start_timeout" in gateway.log)


class Busy(Quiet):
    """Its tools report progress ten times a second: for 3 s, once, and for ever."""

    def __init__(self, era):
        super().__init__(era)
        for name, steps, pause in (("finish", 30, 0), ("stall", 1, 60), ("toil", 600, 0)):
            self.tool("Works.")(lambda call, steps=steps, pause=pause: self.work(call, steps, pause), name)

    @staticmethod
    def work(call, steps, pause):
        for step in range(steps):
            call.progress(step, steps, "Working")
            if call.cancelled.wait(0.1):
                break
        call.sleep(pause)
        return text("Done.")


@pytest.mark.parametrize("era", ERAS)
def test_progress_extends_a_call_while_it_lasts_and_up_to_the_ceiling(lab, era):
    server = Busy(era)
    config = """
        upstreams.busy = { mcp = "${BUSY}/mcp", timeout = "2s" }
        upstreams.capped = { mcp = "${CAPPED}/mcp", timeout = "2s", max_timeout = "3s" }
    """
    gateway = lab.serve(config, BUSY=lab.web(Busy(era)).url, CAPPED=lab.web(server).url)
    finished, stalled, capped = timed_calls(gateway, "busy__finish", "busy__stall", "capped__toil")

    assert finished[0].text == "Done."
    assert stalled[0].failed("timeout", "busy")
    assert stalled[1] < 2 + SLACK
    assert capped[0].failed("timeout", "capped")
    assert 3 <= capped[1] < 3 + SLACK
    (toil,) = server.called("toil")
    assert toil.cancelled.wait(30)
