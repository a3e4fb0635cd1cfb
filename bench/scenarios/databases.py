"""What a task costs on PostgreSQL, beside the same task on SQLite."""

import contextlib
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness import Lab

from .. import calls, database, gateways, models, usage, wrk
from ..calls import TEXT, Call, WrongReply
from ..gateways import TOOL
from ..options import Options
from ..report import spread
from ..results import Result, Round, Series, Table, Verdict

STATES = "SELECT state, count(*) FROM tasks GROUP BY state"
# Longer than a commit, so that a gateway that waits for the disk is not taken for idle.
QUIET_SECONDS = 0.2
HEADER = ["For each task", "Statements", "Gateway's CPU, µs", "Database's CPU, µs", "Both, µs", "On SQLite, µs"]


@dataclass(frozen=True)
class Work:
    name: str
    call: Callable[[str], Call]
    most_statements: float
    most_cpu: float | None
    """In times SQLite's."""


WORKS = (
    Work("A skill task", lambda url: calls.a2a_send(url, TOOL), 3.67, 1.83),
    Work("A loop with one tool call", lambda url: calls.a2a_task(url, calls.a2a_message(TEXT)), 14.3, None),
)


@dataclass(frozen=True)
class Cost:
    """For each task of one round."""

    round: Round
    statements: float
    gateway_micros: float
    database_micros: float

    @property
    def micros(self) -> float:
        return self.gateway_micros + self.database_micros


class Replica:
    """A gateway with an empty store: on `server`, or else on SQLite."""

    def __init__(self, lab: Lab, config: str, work: Work, server: database.Server | None):
        self._server, self._url = server, server.database() if server else None
        self.gateway = gateways.serve(lab, config + (f'store = "{self._url}"\n' if server else ""))
        self.name = f"{work.name}, {'PostgreSQL' if server else 'SQLite'}"
        self._load = wrk.contender(self.name, self.gateway.process, work.call(self.gateway.url)).load
        self._tasks = self._completed()

    def _completed(self) -> int:
        if self._server:
            states = dict(row.split("|") for row in self._server.sql(STATES, self._url))
        else:
            with contextlib.closing(sqlite3.connect(self.gateway.directory / "sandgate.db")) as store:
                states = dict(store.execute(STATES))
        if states.keys() - {"completed", "submitted", "working"}:
            raise WrongReply(f"{self.name} has tasks in these states: {states}")
        return int(states.get("completed", 0))

    def measure(self, seconds: int, connections: int) -> Cost:
        """Tasks are counted in the store, since those in flight at the round's end are paid for too."""
        server, pid = self._server, gateways.pid(self.gateway)

        def cpu() -> tuple[float, float]:
            return usage.cpu_seconds(pid), server.cpu_seconds() if server else 0

        statements, before = server.statements() if server else 0, cpu()
        timing = self._load(seconds, connections)
        usage.wait_until_quiet(pid, QUIET_SECONDS)
        ours, theirs = (now - then for now, then in zip(cpu(), before, strict=True))
        statements = server.statements() - statements if server else 0
        earlier, self._tasks = self._tasks, self._completed()
        tasks = self._tasks - earlier
        if not 0 < timing.calls <= tasks:
            raise WrongReply(f"{self.name} answered {timing.calls} calls, and stored {tasks} completed tasks")
        answered = ours * timing.calls / tasks
        measured = Round(timing.calls, timing.seconds, timing.p50_ms, timing.p99_ms, answered, usage.resident(pid))
        return Cost(measured, statements / tasks, ours / tasks * 1e6, theirs / tasks * 1e6)


def _verdicts(work: Work, ours: list[Cost], sqlite: list[Cost]) -> list[Verdict]:
    statements = [cost.statements for cost in ours]
    cpu = [our.micros / their.micros for our, their in zip(ours, sqlite, strict=True)]
    cores = [cost.gateway_micros / cost.database_micros for cost in ours]
    return [
        Verdict(f"{work.name}: SQL", "", statements, "at most", work.most_statements, "statements"),
        Verdict(f"{work.name}: CPU of gateway and database", "the gateway on SQLite", cpu, "at most", work.most_cpu),
        Verdict(f"{work.name}: what a database carries", "each core of database", cores, unit="cores of gateway"),
    ]


def _row(work: Work, ours: list[Cost], sqlite: list[Cost]) -> list[str]:
    figures = [(cost.statements, cost.gateway_micros, cost.database_micros, cost.micros) for cost in ours]
    return [work.name, *map(spread, zip(*figures, strict=True)), spread([cost.micros for cost in sqlite])]


def postgres(lab: Lab, options: Options) -> Result:
    """statements and CPU for a task on PostgreSQL, beside SQLite"""
    server, config = database.start(lab), models.serve(lab, models.with_one_tool) + gateways.words()
    # Four contenders take turns, so each gets shorter rounds.
    options = replace(options, seconds=max(1, options.seconds * 2 // 3))
    result = Result(tables=[Table(HEADER, [])], conditions={"Rounds": options.describe_rounds()})
    for work in WORKS:
        replicas = [Replica(lab, config, work, store) for store in (server, None)]
        for replica in options.size(replicas, brief=[]):
            replica.measure(1, options.connections)
        rounds = [
            [one.measure(options.seconds, options.connections) for one in replicas] for _ in range(options.rounds)
        ]
        ours, sqlite = map(list, zip(*rounds, strict=True))
        for replica, costs in zip(replicas, (ours, sqlite), strict=True):
            result.series.append(Series(replica.name, [cost.round for cost in costs]))
            replica.gateway.stop()
        result.verdicts += _verdicts(work, ours, sqlite)
        result.tables[0].rows.append(_row(work, ours, sqlite))
    [version] = server.sql("SHOW server_version")
    [fsync] = server.sql("SHOW fsync")
    result.conditions["PostgreSQL"] = f"{version.split()[0]}, on the same cores, with fsync {fsync}"
    return result
