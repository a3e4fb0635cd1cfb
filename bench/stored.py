"""Fills a SQLite store with copies of a task that the gateway stored, which is faster than sending a million."""

import contextlib
import sqlite3
from pathlib import Path

SAMPLE = 10_000
UUID = "lower(printf('%s-%s-4%.3s-a%.3s-%s', {}))".format(", ".join(f"hex(randomblob({n}))" for n in (4, 2, 2, 2, 6)))
# A column that is not named here keeps its value, with the copy's ids in place of the original's.
CHANGED = {
    "changed": "original.changed - copies.rowid * 1000",
    "message_key": "lower(hex(randomblob(length(original.message_key) / 2)))",
}


def multiply(database: Path, count: int) -> list[str]:
    """Leaves `count` tasks, each with its journal and random ids. Returns the ids of a random sample."""
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as store:
        [(task, context)] = store.execute("SELECT id, context_id FROM tasks")
        indexes = store.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL").fetchall()
        store.executescript(f"""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -500000;
            BEGIN;
            CREATE TEMP TABLE copies AS
                WITH RECURSIVE numbers(n) AS (VALUES (2) UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
                SELECT {UUID} AS task, {UUID} AS context FROM numbers ORDER BY task;
        """)
        for name, _ in indexes:
            store.execute(f"DROP INDEX {name}")
        for table in ("tasks", "steps"):
            columns = store.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
            values = ", ".join(_copied(*column) for column in columns)
            store.execute(f"CREATE TEMP TABLE original AS SELECT * FROM {table}")
            store.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN original", [task, context])
            store.execute("DROP TABLE original")
        for _, definition in indexes:
            store.execute(definition)
        sample = [row[0] for row in store.execute("SELECT task FROM copies ORDER BY random() LIMIT ?", [SAMPLE])]
        store.execute("COMMIT")
        store.execute("PRAGMA journal_mode = WAL")
        return sample


def _copied(column: str, kind: str) -> str:
    value = f"original.{column}"
    if kind == "TEXT":
        value = f"replace(replace({value}, ?1, copies.task), ?2, copies.context)"
    return CHANGED.get(column, value)
