"""The gateway is killed again and again under load. No acknowledged task is lost, and no effect runs twice.

The seed fixes the tasks and the moments of the kills, though not how the threads interleave. For a long run:

    CRASH_KILLS=200 CRASH_SEED=7 .cache/venvs/main/bin/pytest -s tests/durability/test_crashes.py
"""

import contextlib
import itertools
import json
import os
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx
import pytest

from durability.ledger import Ledger
from durability.scripts import SCRIPT, ask, call, caught, http, is_held, kv, nested, together, write
from harness import Task, Turn, sandgate, say
from harness.a2a import message
from harness.process import PATIENCE

KILLS = int(os.environ.get("CRASH_KILLS", "5"))
SEED = int(os.environ.get("CRASH_SEED", "1"))
CLIENTS = 6

CONFIG = """
    log.level = "warn"
    plugins.calc.source = "builtin:calc"
    plugins.code = { source = "builtin:code", allow.tools = ["*"] }
    policies = [{ source = "builtin:rules", config.rules = [{ arguments.key = "*-held", action = "confirm" }] }]
"""
UNKNOWN = "may have taken effect"

PROGRAM = "code__run"
# A draw, a time or an order that came out differently on resuming would change the last call, and fail the task.
ROUNDS = """
    const said = [], seen = [Math.random()];
    for (const calls of rounds) {
      const make = (call, place) => tools[call.name](call.arguments).finally(() => seen.push(place, Date.now()));
      said.push(await Promise.all(calls.map((call, place) => make(call, place).catch((error) => error.message))));
      await tools.calc__evaluate({ expression: seen.join(" + ") });
    }
    return said;
"""


@dataclass
class Plan:
    """A task made up at random. Each effect has a key of its own."""

    name: str
    chance: random.Random
    ledger: Ledger
    effects: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    swaps: int = 0

    def message(self) -> dict:
        match self.chance.choices(["script", "program", "model"], [4, 3, 3])[0]:
            case "script":
                return message({"steps": self._script(depth=0, outermost=True)}, skill=SCRIPT)
            case "program":
                return message({"code": self._program(depth=0)}, skill=PROGRAM)
        return message(json.dumps([self._calls(depth=0) for _ in range(self.chance.randint(1, 3))]))

    def _key(self, suffix: str = "") -> str:
        self.effects.append(f"{self.name}-{len(self.effects)}{suffix}")
        return self.effects[-1]

    def _calls(self, depth: int) -> list[dict]:
        return [self._call(depth) for _ in range(self.chance.randint(1, 3))]

    def _call(self, depth: int) -> dict:
        match self.chance.choices(
            ["write", "held", "read", "program", "nested"], [8, 1, 2, depth < 1, 3 * (depth < 2)]
        )[0]:
            case "write":
                return write(self._key())
            case "held":
                return write(self._key("-held"))
            case "read":
                self.reads.append(f"{self.name}-read{len(self.reads)}")
                return call("ledger__read", key=self.reads[-1])
            case "program":
                return call(PROGRAM, code=self._program(depth + 1))
        return nested(*self._script(depth + 1))

    def _program(self, depth: int) -> str:
        rounds = [self._calls(max(depth, 1)) for _ in range(self.chance.randint(1, 3))]
        return f"const rounds = {json.dumps(rounds)};{ROUNDS}"

    def _script(self, depth: int, outermost: bool = False) -> list[dict]:
        steps = [{"op": "wasi_random"}, {"op": "now"}]
        for _ in range(self.chance.randint(2, 5 - depth)):
            match self.chance.choices(["call", "together", "http", "kv", "ask"], [3, 2, 3, 3, 1])[0]:
                case "call":
                    steps.append(caught(self._call(depth)))
                case "together":
                    steps.append(together(*self._calls(depth)))
                case "http":
                    # A draw that came out differently on resuming would change this request, and fail the task.
                    steps.append(caught(http("POST", self.ledger.at(self._key()), "$0 $1" if outermost else "")))
                case "kv":
                    # True only the first time that it runs.
                    self.swaps += 1
                    steps.append(kv("swap", f"{self.name}-{self.swaps}", "set"))
                case "ask":
                    steps.append(ask())
        return steps

    def check(self, task: Task) -> int:
        """Compares what the task says with what the ledger saw. Returns the number of unknown outcomes."""
        said = json.dumps(task.parts)
        done = Counter(re.findall(r"did ([\w-]+)", said))
        unsure = [key for key in self.effects if key not in done]
        assert all(self.ledger.count(key) == done[key] == 1 for key in self.effects if key in done), said
        assert all(self.ledger.count(key) <= 1 for key in unsure), said
        assert said.count(UNKNOWN) == len(unsure), said
        assert all(done[key] == 1 for key in self.reads), said
        assert re.findall(r"\b(?:true|false)\b", said) == ["true"] * self.swaps, said
        return len(unsure)


def follow_the_plan(request):
    """The model: the user's text lists the calls of each turn, and the last turn reports their results."""
    made = 0
    for calls in json.loads(request.texts("user")[0]):
        if made == len(request.results):
            return Turn(calls=tuple((call["name"], call["arguments"]) for call in calls))
        made += len(calls)
    return say(" ".join(request.results))


class Load:
    """Clients that see one task after another through, at whichever gateway is up."""

    def __init__(self, ledger: Ledger):
        self.ledger = ledger
        self.gateway = None
        self.enough = threading.Event()
        self.abandoned = threading.Event()

    def client(self, number: int) -> list[tuple[Plan, Task]]:
        chance = random.Random(f"{SEED}/{number}")
        plans = (Plan(f"c{number}t{count}", chance, self.ledger) for count in itertools.count())
        return [(plan, self._finish(plan)) for plan in itertools.takewhile(lambda _: not self.enough.is_set(), plans)]

    def _finish(self, plan: Plan) -> Task:
        task = self._send(plan.message(), returnImmediately=True)
        while (task := self._retry(lambda gateway, id=task["id"]: gateway.a2a.get(id))).state != "completed":
            assert task.state in ("submitted", "working", "input-required"), task["status"]
            if task.state == "input-required":
                self._send(message("yes", task=task["id"]))
            elif is_held(task):
                decision = f"/api/v1/tasks/{task['id']}/approve", {"call": task["metadata"]["waiting"]["id"]}
                self._retry(lambda gateway, decision=decision: gateway.as_operator().post(*decision))
            else:
                time.sleep(0.05)
        return task

    def _send(self, sent: dict, **configuration: object) -> Task:
        params = {"message": sent, "configuration": configuration}
        return Task(self._retry(lambda gateway: gateway.a2a.rpc("SendMessage", params))["task"])

    def _retry(self, request):
        """Sends the very same request until a gateway answers it."""
        while not self.abandoned.is_set():
            if gateway := self.gateway:
                with contextlib.suppress(httpx.NetworkError, httpx.RemoteProtocolError):
                    return request(gateway)
            time.sleep(0.02)
        raise AssertionError("the task never ended")


@pytest.mark.timeout(180 + 30 * KILLS)
def test_no_acknowledged_task_is_lost_and_no_effect_runs_twice(lab, new_store):
    chance = random.Random(SEED)
    ledger = lab.enter_context(Ledger())
    model = lab.model(*[follow_the_plan] * 1000 * KILLS)
    lab.write("sandgate.toml", new_store() + model.config() + ledger.config() + CONFIG)
    load = Load(ledger)

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(load.client, number) for number in range(CLIENTS)]
        try:
            for _ in range(KILLS):
                if chance.random() < 0.1:
                    # While it starts, and takes up what the last one left.
                    process = lab.spawn("sandgate", [sandgate(), "serve", "--listen", "127.0.0.1:0"])
                    time.sleep(chance.uniform(0, 1))
                else:
                    load.gateway = lab.serve()
                    process, goal = load.gateway.process, len(ledger.requests) + chance.randint(1, 40)
                    process.wait_for(lambda goal=goal: len(ledger.requests) >= goal or any(c.done() for c in clients))
                    time.sleep(chance.uniform(0, 0.1))
                load.gateway = None
                assert process.kill() == -9, process.log
            load.enough.set()
            load.gateway = gateway = lab.serve()
            finished = [pair for client in clients for pair in client.result(PATIENCE)]
        finally:
            load.abandoned.set()

    unknown = sum(plan.check(task) for plan, task in finished)
    effects = sum(len(plan.effects) for plan, _ in finished)
    assert stored_tasks(gateway) == {task["id"]: task["status"] for _, task in finished}
    assert unknown < effects / 2
    print(f"\nseed {SEED}: {KILLS} kills, {len(finished)} tasks, {effects} effects, {unknown} of unknown outcome")


def stored_tasks(gateway) -> dict[str, dict]:
    tasks, token = {}, ""
    while True:
        page = gateway.as_operator().get("/api/v1/tasks?pageSize=100" + (f"&pageToken={token}" if token else ""))
        tasks |= {task["id"]: task["status"] for task in page["tasks"]}
        if not (token := page.get("nextPageToken")):
            return tasks
