"""The memory that parked tasks add, for docs/performance.md.

Half of the tasks are skills that wait for an answer, and half are calls that wait for an approver.
"""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Gateway, Lab, Task
from harness.a2a import message

from .. import gateways
from ..calls import WrongReply
from ..gateways import pid
from ..options import Options
from ..report import MEMORY_HEADER, memory_row, number
from ..results import Result, Table

CLIENTS = 8


def _park(gateway: Gateway, count: int) -> list[str]:
    def client(numbers: range) -> list[str]:
        # Not httpx, which would take more of the processor than the gateway does.
        connection = http.client.HTTPConnection(gateway.url.removeprefix("http://"))
        headers = {"A2A-Version": "1.0", "Content-Type": "application/json"}
        tasks = []
        for order in numbers:
            sent = message({"text": f"Order {order}?"}, skill=["probe__ask", "probe__echo"][order % 2])
            request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": sent}}
            connection.request("POST", "/", json.dumps(request).encode(), headers)
            task = Task(json.load(connection.getresponse())["result"]["task"])
            if task.state != ["input-required", "working"][order % 2]:
                raise WrongReply(f"a task did not park: {task}")
            tasks.append(task["id"])
        connection.close()
        return tasks

    with ThreadPoolExecutor(CLIENTS) as pool:
        shares = pool.map(client, (range(first, count, CLIENTS) for first in range(CLIENTS)))
        return [task for share in shares for task in share]


def parked(lab: Lab, options: Options) -> Result:
    """the memory that 100,000 parked tasks add"""
    # The warm-up fills the instance pool and the allocator's arenas, which any traffic would.
    warm_up, count = options.size((1000, 100_000), brief=(2, 10))
    gateways.configure(lab, gateways.probe_that_holds_echo())
    # The first start may compile the components, which is not what is measured.
    lab.serve().stop()
    gateway = lab.serve()
    rows = [memory_row("just started, with an empty store", pid(gateway))]
    for task in _park(gateway, warm_up):
        gateway.a2a.cancel(task)
    rows.append(memory_row(f"after {warm_up:,} tasks that have ended", pid(gateway)))

    began = time.monotonic()
    tasks = _park(gateway, count)
    seconds = time.monotonic() - began
    rows.append(memory_row(f"after {count:,} more, all parked", pid(gateway)))

    gateway.process.kill()
    gateway = lab.serve()
    rows.append(memory_row("started again on that store", pid(gateway)))
    if (answer := gateway.a2a.send("yes", task=tasks[0]).text) != "yes":
        raise WrongReply(f"a parked task ended with {answer!r}")
    gateway.stop()
    stored = sum(file.stat().st_size for file in lab.directory.glob("sandgate.db*"))
    costs = Table(
        ["Tasks parked a second", "Bytes of store for each"], [[number(count / seconds), number(stored / count)]]
    )
    return Result(tables=[Table(MEMORY_HEADER, rows), costs])
