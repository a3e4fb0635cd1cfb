"""What PostgreSQL logs for an answer that is followed from another replica."""

from harness import Lab

from ... import database, gateways
from ...models import HeldAnswer
from ...options import Options
from ...results import Verdict
from .answers import Reader
from .finding import Finding

# 40 kB a second.
PIECE, PAUSE = 400, 0.01


def _follow(lab: Lab, server: database.Server, size: int) -> tuple[int, int]:
    """Returns the bytes of write-ahead log, and the updates in which the follower got the answer."""
    answer = HeldAnswer(lab, size, PIECE, PAUSE)
    config = f'{answer.config}store = "{server.database()}"\n'
    runner, other = (gateways.serve(lab, config) for _ in range(2))
    before = server.wal_bytes()
    task = runner.a2a.start("Go on.")
    follower = Reader(other.a2a.events("SubscribeToTask", {"id": task["id"]}), answer.text)
    answer.begin.set()
    follower.read_answer()
    answer.end.set()
    follower.read_to_the_end()
    written = server.wal_bytes() - before
    runner.stop()
    other.stop()
    return written, follower.updates


def following(lab: Lab, options: Options) -> Finding:
    server, size = database.start(lab), options.size(200_000, brief=4000)
    written, notes = [], {}
    for one in (size, size * 2):
        wal, updates = _follow(lab, server, one)
        written.append(wal)
        streamed = f"An answer of {one / 1e6:g} MB, streamed over {one / PIECE * PAUSE:g} s"
        notes[streamed] = f"{wal / 1e6:,.2f} MB of write-ahead log; its follower got {updates:,} updates"
    work = f"Write-ahead log for an answer of {size * 2 / 1e6:g} MB that another replica follows"
    return Finding([Verdict(work, f"one of {size / 1e6:g} MB", [written[1] / written[0]], "at most", 2.2)], notes)
