"""Real servers are killed and started again on the same port, under a gateway with its default intervals."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from durability.ledger import Ledger
from harness import PEERS, SDKS, eventually, free_port
from upstreams.health import is_up, wait_until_down

RECOVERY = 10


class Talker:
    """A server whose tool `talk` prints each message, and never answers "hang"."""

    quick, slow = "peer__talk", ("peer__talk", {"message": "hang"})

    def __init__(self, lab):
        self.lab, self.port, self.lives = lab, free_port(), []

    def start(self):
        self.lives.append(self.spawn())

    def kill(self):
        self.lives[-1].kill()

    def slow_calls(self):
        return sum(process.log.count("received hang") for process in self.lives)


class Agent(Talker):
    config = 'upstreams.peer.a2a = "${URL}"'

    def spawn(self):
        return SDKS["1.0"].agent(self.lab, self.port)


class FastMcp(Talker):
    config = 'upstreams.peer.mcp = "${URL}/mcp"'

    def spawn(self):
        return self.lab.peer("mcp_talker.py", port=self.port)


class FastMcpInASession(FastMcp):
    config = 'upstreams.peer = { mcp = "${URL}/mcp", mcp_version = "2025-11-25" }'


class Everything(Talker):
    """It prints no calls, so its slow one is a download that the test counts and holds."""

    config, quick = FastMcp.config, "peer__echo"

    def __init__(self, lab):
        super().__init__(lab)
        self.ledger = lab.enter_context(Ledger())
        self.ledger.hold("file")
        self.slow = "peer__gzip-file-as-resource", {"data": self.ledger.at("file")}

    def spawn(self):
        return self.lab.spawn("everything", ["node", PEERS / "mcp_everything.mjs", self.port], port=self.port)

    def slow_calls(self):
        return self.ledger.count("file")


def serve(lab, peer, settings=""):
    peer.start()
    return lab.serve(peer.config + settings, URL=peer.lives[0].url)


@contextlib.contextmanager
def steady_calls(gateway, tool):
    """Gives the replies so far, by the number that each call has as its message."""
    replies, done = [], threading.Event()

    def call():
        while not done.wait(0.1):
            replies.append(gateway.call(tool, message=f"call {len(replies)}."))

    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(call)
        try:
            yield replies
        finally:
            done.set()
        calling.result()


@pytest.mark.parametrize("kind", [Everything, FastMcp, FastMcpInASession, Agent])
def test_a_server_that_is_killed_under_calls_is_down_and_soon_works_again(lab, kind, record_property):
    peer = kind(lab)
    gateway = serve(lab, peer)
    tool, arguments = peer.slow
    in_flight = gateway.a2a.start(arguments, skill=tool)["id"]
    eventually(peer.slow_calls)

    with steady_calls(gateway, peer.quick) as replies:
        eventually(lambda: replies and replies[-1].status == 200 and is_up(gateway, "peer"))
        peer.kill()
        killed = time.monotonic()
        assert "peer" in wait_until_down(gateway, "peer")
        noticed = time.monotonic() - killed
        eventually(lambda: replies[-1].failed("unavailable", "peer"))

        peer.start()
        started = time.monotonic()
        eventually(lambda: replies[-1].status == 200 and is_up(gateway, "peer"))
        recovered = time.monotonic() - started

    record_property("seconds", {"down": round(noticed, 2), "up": round(recovered, 2)})
    assert max(noticed, recovered) < RECOVERY
    assert all(f"call {number}." in reply.text for number, reply in enumerate(replies) if reply.status == 200)
    ended = gateway.a2a.settled(in_flight)
    assert (ended.state, "peer" in ended.status_text) == ("failed", True)
    assert peer.slow_calls() == 1


def test_the_first_call_after_a_restart_that_no_probe_saw_gets_a_new_session(lab):
    peer = Everything(lab)
    gateway = serve(lab, peer, '\nupstreams.peer.probe_interval = "1h"\nupstreams.peer.timeout = "20s"')
    assert gateway.call("peer__echo", message="before").text == "Echo: before"
    peer.kill()
    peer.start()
    assert gateway.call("peer__echo", message="after").text == "Echo: after"
