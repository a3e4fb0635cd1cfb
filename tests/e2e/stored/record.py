"""Writes the fixtures of the current stored format into this folder. Run it once for each new format.

Usage: PYTHONPATH=tests .cache/venvs/main/bin/python tests/e2e/stored/record.py
"""

import contextlib
import gzip
import sqlite3
import tempfile
from pathlib import Path

from durability.ledger import Ledger
from harness import ROOT, Lab, say, use
from harness.a2a import message
from harness.guests import build_plugin
from harness.postgres import Postgres

CONFIG = """
    approvals.timeout = "3650d"
    plugins.calc.source = "builtin:calc"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    plugins.orders = { source = "${ORDERS}", allow.tools = ["ledger__write"] }
    policies = [{ source = "builtin:rules", config.confirm = ["ledger__put"] }]
"""

# The only edits: no wait runs out before the year 2200, and the bundled components, which are large, are left out.
EDITS = """
    UPDATE tasks SET wake = 7258118400000000 WHERE wake IS NOT NULL;
    DELETE FROM components WHERE digest NOT IN (SELECT digest FROM steps WHERE body LIKE '%"name":"orders"%'
        AND digest IS NOT NULL);
"""


def fill(lab: Lab, store: str) -> None:
    ledger = lab.enter_context(Ledger())
    model = lab.model(
        use("calc__evaluate", expression="6 * 7"),
        say("FAKE_ANALYSED_RESPONSE:42"),
        use("orders__place", order="stored"),
    )
    config = f'store = "{store}"\n' + model.config() + ledger.config() + CONFIG
    gateway = lab.serve(config, ORDERS=build_plugin(ROOT / "tests" / "guests" / "orders"))

    gateway.a2a.send("What is 6 * 7?", context="kept")
    note = message({"title": "milk", "text": "2 litres"}, skill="notes__save", context="kept")
    note["parts"].append({"raw": "AAEC", "filename": "a.bin", "mediaType": "application/octet-stream"})
    gateway.a2a.rpc("SendMessage", {"message": note})
    gateway.a2a.send("1/0", skill="calc__evaluate", context="kept")

    assert gateway.a2a.send("Order it", context="parked").state == "input-required"
    assert gateway.a2a.send({"key": "held"}, skill="ledger__put", context="parked").state == "working"
    assert gateway.stop() == 0


def keep(name: str, script: str) -> None:
    with Path(__file__).with_name(f"{name}.sql.gz").open("xb") as file:
        file.write(gzip.compress(script.encode(), mtime=0))


def record(lab: Lab) -> None:
    fill(lab, "sqlite:sandgate.db")
    with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
        database.executescript(EDITS)
        header = {name: database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")}
        pragmas = [f"PRAGMA {name} = {value};" for name, value in header.items()]
        keep(f"format-{header['user_version']}", "\n".join([*pragmas, *database.iterdump()]))

    with Postgres() as postgres:
        fill(lab, postgres.url())
        postgres.sql(EDITS)
        keep(f"format-{header['user_version']}-postgres", postgres.dump(postgres.url()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        record(lab)
