"""The size of the journals of a long conversation."""

import contextlib
import sqlite3

from harness import Lab

from ... import gateways, models
from ...calls import COUNT, WrongReply
from ...options import Options
from ...report import mebibytes
from ...results import Verdict
from ...usage import MIB
from .finding import Finding

# Of a message and of its answer: 1.2 MiB for 300 of each.
TEXT_BYTES = 2100


def _bytes_in(store: sqlite3.Connection, table: str) -> int:
    columns = [name for (name,) in store.execute("SELECT name FROM pragma_table_info(?)", [table])]
    sums = " + ".join(f'total(length(CAST("{name}" AS BLOB)))' for name in columns)
    return int(store.execute(f"SELECT {sums} FROM {table}").fetchone()[0])


def journals(lab: Lab, options: Options) -> Finding:
    count, ending = options.size(300, brief=3), ""
    model = models.serve(lab, lambda messages: models.with_one_tool(messages, ending))
    gateway = gateways.serve(lab, model + gateways.words())
    for number in range(count):
        ending = models.noise(TEXT_BYTES, count + number)
        task = gateway.a2a.send(models.noise(TEXT_BYTES, number), context="measured")
        if task.state != "completed" or task.text != COUNT + ending:
            raise WrongReply(f"message {number + 1} ended as {task['status']}, with {str(task.get('artifacts'))[:500]}")
    gateway.stop()
    with contextlib.closing(sqlite3.connect(gateway.directory / "sandgate.db")) as store:
        tables = [name for (name,) in store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        sizes = {table: _bytes_in(store, table) for table in tables}
    work = f"{count} messages in one context, with {count * TEXT_BYTES * 2 / MIB:.2g} MiB of turns"
    verdict = Verdict(f"Journals of {work}", "", [sizes["steps"] / MIB], "under", 5, "MiB")
    # The plugin's own component is kept in the store too, and does not grow with the conversation.
    others = sum(size for table, size in sizes.items() if table not in ("steps", "components"))
    return Finding([verdict], {work: f"{mebibytes(others)} in the store's other tables"})
