"""A PostgreSQL server that commits to disk, and what it has spent."""

import contextlib
import tempfile
from pathlib import Path
from unittest.mock import patch

from harness import Lab
from harness.postgres import SETTINGS, Postgres

from . import usage

MEASURED = {
    "fsync": "on",
    "shared_preload_libraries": "pg_stat_statements",
    "pg_stat_statements.track_utility": "on",
}
# /tmp may be in memory, where a commit costs nothing, and the server's user may not be let into the checkout.
ON_DISK = "/var/tmp"


class Server(Postgres):
    def start(self) -> None:
        with patch.dict(SETTINGS, MEASURED):
            super().start()

    def _number(self, query: str) -> int:
        [number] = self.sql(query)
        return int(number)

    def wal_bytes(self) -> int:
        return self._number("SELECT pg_current_wal_lsn() - '0/0'")

    def statements(self) -> int:
        """Those that clients have sent, with BEGIN and COMMIT. This class's own go to the database `postgres`."""
        counts = "pg_stat_statements JOIN pg_database ON dbid = pg_database.oid"
        return self._number(f"SELECT coalesce(sum(calls), 0) FROM {counts} WHERE datname <> 'postgres'")

    def cpu_seconds(self) -> float:
        assert self._server
        return usage.cpu_seconds_with_children(self._server.pid)


def start(lab: Lab) -> Server:
    with patch.object(tempfile, "tempdir", ON_DISK) if Path(ON_DISK).is_dir() else contextlib.nullcontext():
        server = Server()
        lab.enter_context(server)
    server.sql("CREATE EXTENSION pg_stat_statements")
    return server
