"""Writes the missing fixtures of the format that SANDGATE_BIN stores into this folder. Run it for each new format.

Usage: PYTHONPATH=tests .cache/venvs/main/bin/python tests/e2e/stored/record.py [ORDERS.wasm]

With the binary of an earlier release, name a build of `tests/guests/orders`. That binary would otherwise put its own
build in the cache that all tests share.
"""

import contextlib
import gzip
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from durability.ledger import Ledger
from harness import ROOT, Lab, Request, Response, eventually, say, use
from harness.a2a import message
from harness.guests import build_plugin
from harness.mcp import Mcp
from harness.postgres import Postgres

CONFIG = """
    approvals.timeout = "3650d"
    plugins.calc.source = "builtin:calc"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    plugins.orders = { source = "${ORDERS}", allow.tools = ["ledger__write"] }
    policies = [{ source = "builtin:rules", config.confirm = ["ledger__put"] }]
"""

# The tests serve the `waits` fixtures with these too.
WAITS = """
    approvals.timeout = "3650d"
    agent.publish = ["orders__*", "ledger__*"]
    upstreams.audit = { openapi = "${LEDGER}/openapi.json", base_url = "${LEDGER}" }
    upstreams.unpublished = { openapi = "${LEDGER}/openapi.json", base_url = "${LEDGER}" }
    upstreams.travel.a2a = "${TRAVEL}"
    plugins.orders = { source = "${ORDERS}", allow.tools = ["ledger__write"] }
    policies = [{ source = "builtin:rules", config = { confirm = ["*__put"], pin.audit__put.key = "pinned" } }]
"""
CALLERS = """
    callers.clerk.key = "clerk-key"
    callers.boss = { key = "boss-key", approve = ["*"] }
"""

# The only edits: no wait runs out before the year 2200, and the bundled components, which are large, are left out.
EDITS = """
    UPDATE tasks SET wake = 7258118400000000 WHERE wake IS NOT NULL;
    DELETE FROM components WHERE digest NOT IN (SELECT digest FROM steps WHERE body LIKE '%"name":"orders"%'
        AND digest IS NOT NULL);
"""


def travel(request: Request) -> Response:
    """An A2A agent that asks about each new task, and says in which task and context it got an answer."""
    if request.method == "GET":
        skills = [{"id": "book", "name": "Book", "description": "Books a trip.", "tags": []}]
        url = f"http://{request.headers['host']}/rpc"
        return Response({"name": "Travel", "url": url, "protocolVersion": "0.3.0", "skills": skills})
    sent = request.json["params"]["message"]
    task = {"kind": "task", "id": "trip", "contextId": "journey"}
    if sent.get("taskId"):
        text = f"{sent['taskId']} in {sent.get('contextId')} was told {sent['parts'][0]['text']}"
        artifact = {"artifactId": "booking", "parts": [{"kind": "text", "text": text}]}
        task |= {"status": {"state": "completed"}, "artifacts": [artifact]}
    else:
        parts = [{"kind": "text", "text": "Which city?"}]
        question = {"kind": "message", "role": "agent", "messageId": "city", "parts": parts}
        task["status"] = {"state": "input-required", "message": question}
    return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": task})


def fill(lab: Lab, store: str, orders: Path) -> None:
    ledger = lab.enter_context(Ledger())
    model = lab.model(
        use("calc__evaluate", expression="6 * 7"),
        say("FAKE_ANALYSED_RESPONSE:42"),
        use("orders__place", order="stored"),
    )
    config = f'store = "{store}"\n' + model.config() + ledger.config() + CONFIG
    gateway = lab.serve(config, ORDERS=orders)

    gateway.a2a.send("What is 6 * 7?", context="kept")
    note = message({"title": "milk", "text": "2 litres"}, skill="notes__save", context="kept")
    note["parts"].append({"raw": "AAEC", "filename": "a.bin", "mediaType": "application/octet-stream"})
    gateway.a2a.rpc("SendMessage", {"message": note})
    gateway.a2a.send("1/0", skill="calc__evaluate", context="kept")

    assert gateway.a2a.send("Order it", context="parked").state == "input-required"
    assert gateway.a2a.send({"key": "held"}, skill="ledger__put", context="parked").state == "working"
    assert gateway.stop() == 0


def fill_waits(lab: Lab, store: str, orders: Path) -> None:
    """Further ways to wait: first on a gateway with no callers, then on one that has them."""
    ledger, model = lab.enter_context(Ledger()), lab.model()
    config = f'store = "{store}"\n' + model.config() + ledger.config() + WAITS
    env = {"ORDERS": orders, "LEDGER": ledger.url, "TRAVEL": lab.web(travel).url}

    gateway = lab.serve(config, **env)
    assert gateway.a2a.send({"order": "direct"}, skill="orders__place", context="skill").state == "input-required"
    assert gateway.call("ledger__put", key="keyless").status == 202
    # The release of format 2 makes no operator's key, so there this call has none either.
    assert gateway.as_operator().call("unpublished__put", key="unpublished").status == 202
    model.script(use("travel__book", message="A trip"), say("Where to?"))
    assert gateway.a2a.send("Book a trip", context="travel").text == "Where to?"
    assert gateway.stop() == 0

    clerk = lab.serve(config + CALLERS, **env).with_key("clerk-key")
    model.script(use("ledger__put", key="first"), use("audit__put", key="sent"))
    task = clerk.a2a.send("Put both", context="twice")["id"]
    assert clerk.with_key("boss-key").post(f"/api/v1/tasks/{task}/approve").status == 200
    eventually(lambda: clerk.a2a.get(task)["metadata"].get("waiting", {}).get("tool") == "audit__put")

    params = {"name": "ledger__put", "arguments": {"key": "session"}}
    call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}
    with ThreadPoolExecutor() as pool:
        # The request stays open for as long as the call is held.
        pool.submit(clerk.http.post, "/mcp", json=call, headers=Mcp(clerk.http).headers)
        eventually(lambda: len(clerk.get("/api/v1/tasks?held=true")["tasks"]) == 2)
        assert clerk.stop() == 0
    assert ledger.counts() == {"direct-reserved": 1, "first": 1}


def keep(name: str, script: str) -> None:
    with contextlib.suppress(FileExistsError), Path(__file__).with_name(f"{name}.sql.gz").open("xb") as file:
        file.write(gzip.compress(script.encode(), mtime=0))
        print(f"Recorded {name}")


@contextlib.contextmanager
def new_lab() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        yield lab


def record(name: str, fill: Callable[[Lab, str, Path], None], orders: Path) -> None:
    with new_lab() as lab:
        fill(lab, "sqlite:sandgate.db", orders)
        with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
            database.executescript(EDITS)
            header = {
                key: database.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version")
            }
            pragmas = [f"PRAGMA {key} = {value};" for key, value in header.items()]
            keep(f"{name}-{header['user_version']}", "\n".join([*pragmas, *database.iterdump()]))

    with Postgres() as postgres, new_lab() as lab:
        fill(lab, postgres.url(), orders)
        postgres.sql(EDITS)
        keep(f"{name}-{header['user_version']}-postgres", postgres.dump(postgres.url()))


if __name__ == "__main__":
    orders = Path(sys.argv[1]).resolve() if sys.argv[1:] else build_plugin(ROOT / "tests" / "guests" / "orders")
    record("format", fill, orders)
    record("waits", fill_waits, orders)
