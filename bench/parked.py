"""Measures the resident memory that parked tasks add to a gateway, and prints the figures in docs/operating.md.

Usage: SANDGATE_BIN=target/release/sandgate PYTHONPATH=tests .cache/venvs/main/bin/python bench/parked.py [TASKS]

Half of the tasks are skills that wait for an answer, and half are calls that wait for an approver.
"""

import http.client
import json
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Gateway, Lab, Task
from harness.a2a import message

CLIENTS = 8
# Fills the instance pool and the allocator's arenas, which any traffic would.
WARM_UP = 1000
CONFIG = """
log.level = "warn"
plugins.probe.source = "${PROBE}"
policies = [{ source = "builtin:rules", tools = ["probe__echo"], config.default = "confirm" }]
"""


def report(when: str, gateway: Gateway) -> None:
    """The anonymous part leaves out the program's own pages, which the system takes and gives back as it likes."""
    status = Path(f"/proc/{gateway.process.popen.pid}/status").read_text()
    resident, anonymous = (int(re.findall(rf"{name}:\s*(\d+) kB", status)[0]) / 1024 for name in ("VmRSS", "RssAnon"))
    print(f"| {when} | {resident:.1f} MiB | {anonymous:.1f} MiB |", flush=True)


def park(gateway: Gateway, count: int) -> list[str]:
    def client(numbers: range) -> list[str]:
        # Not httpx, which would take more of the processor than the gateway does.
        connection = http.client.HTTPConnection(gateway.url.removeprefix("http://"))
        headers = {"A2A-Version": "1.0", "Content-Type": "application/json"}
        parked = []
        for number in numbers:
            sent = message({"text": f"Order {number}?"}, skill=["probe__ask", "probe__echo"][number % 2])
            request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": sent}}
            connection.request("POST", "/", json.dumps(request).encode(), headers)
            task = Task(json.load(connection.getresponse())["result"]["task"])
            assert task.state == ["input-required", "working"][number % 2], task
            parked.append(task["id"])
        connection.close()
        return parked

    with ThreadPoolExecutor(CLIENTS) as pool:
        shares = pool.map(client, (range(first, count, CLIENTS) for first in range(CLIENTS)))
        return [task for share in shares for task in share]


def measure(lab: Lab, count: int) -> None:
    # The first start may compile the components, which is not what is measured.
    lab.serve(CONFIG).stop()
    gateway = lab.serve()
    print("| The gateway | Resident | Of that, anonymous |\n|---|---|---|")
    report("just started, with an empty store", gateway)
    for task in park(gateway, WARM_UP):
        gateway.a2a.cancel(task)
    report(f"after {WARM_UP:,} tasks that have ended", gateway)

    began = time.monotonic()
    tasks = park(gateway, count)
    seconds = time.monotonic() - began
    report(f"after {count:,} more, all parked", gateway)

    gateway.process.kill()
    gateway = lab.serve()
    report("started again on that store", gateway)
    assert gateway.a2a.send("yes", task=tasks[0]).text == "yes"
    gateway.stop()
    stored = sum(file.stat().st_size for file in lab.directory.glob("sandgate.db*"))

    print(f"\n{count / seconds:.0f} tasks parked a second; {stored / count:.0f} bytes of store for each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        measure(lab, int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
