"""A throwaway PostgreSQL server on loopback, which a test may stop and start again."""

import itertools
import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .process import PATIENCE, eventually, free_port

# The tests kill processes and never the machine, so nothing needs to reach the disk.
SETTINGS = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off", "max_connections": 300}


def program(name: str) -> Path:
    """Debian keeps the server's programs off the `PATH`, in a folder for each version."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().with_name(name)
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if not versions:
        raise FileNotFoundError("PostgreSQL is missing: run scripts/setup")
    return versions[-1].with_name(name)


def owner() -> dict:
    """Who runs the server, as keywords for `subprocess`. It refuses to be root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """Given the PEM files of a certificate and its key, it takes connections over TLS only.

    Given `client_ca` as well, every user but `postgres` logs in with a certificate that this one has signed.
    """

    def __init__(self, tls: tuple[Path, Path] | None = None, client_ca: Path | None = None):
        self.port = free_port()
        self._tls = tls
        self._client_ca = client_ca
        self.password = secrets.token_hex(12)
        self._names = (f"test_{number}" for number in itertools.count(1))
        self._server: subprocess.Popen | None = None

    def __enter__(self) -> "Postgres":
        # Not under pytest's folder, which only its owner may enter.
        self._folder = self._give(Path(tempfile.mkdtemp(prefix="sandgate-postgres-")))
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_) -> None:
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database: str = "postgres") -> str:
        """The superuser's."""
        return f"postgres://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def database(self) -> str:
        """Makes an empty database, and returns its URL."""
        name = next(self._names)
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, script: str, url: str | None = None) -> list[str]:
        """Runs statements, and returns a line for each row, with `|` between its columns."""
        command = [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url or self.url()]
        return self._run(command, input=script).splitlines()

    def dump(self, url: str) -> str:
        """A database as statements for `sql`."""
        script = self._run([program("pg_dump"), "--no-owner", "--inserts", url])
        # An older psql does not know these two commands.
        return re.sub(r"(?m)^\\(un)?restrict .*\n", "", script)

    def start(self) -> None:
        log = self._folder / "log"
        settings = SETTINGS | {"port": self.port, "ssl": "on" if self._tls else "off"}
        settings |= {"ssl_ca_file": "clients.crt"} if self._client_ca else {}
        with log.open("wb") as output:
            self._server = server = subprocess.Popen(
                [program("postgres"), "-D", "data", *(f"--{name}={value}" for name, value in settings.items())],
                cwd=self._folder,
                env={"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **owner(),
            )

        def ready() -> bool:
            assert server.poll() is None, log.read_text()
            return bool(re.search("ready to accept (read-only )?connections", log.read_text()))

        eventually(ready, PATIENCE)

    def crash(self) -> None:
        """Stops it with no checkpoint and no word to its clients. The next start recovers from the log."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait(PATIENCE)
            self._server = None

    def _create(self) -> None:
        self._write("password", self.password)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        self._run([program("initdb"), *options, "--no-sync", "data"], **owner())
        if self._tls:
            self._write("data/server.crt", self._tls[0].read_text())
            self._write("data/server.key", self._tls[1].read_text())
            self._write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n")
        if self._client_ca:
            self._write("data/clients.crt", self._client_ca.read_text())
            rules = "hostssl all postgres 127.0.0.1/32 scram-sha-256\nhostssl all all 127.0.0.1/32 cert\n"
            self._write("data/pg_hba.conf", rules)

    def _run(self, command: list, **options) -> str:
        result = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, check=False, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def _write(self, name: str, text: str) -> None:
        (self._folder / name).write_text(text)
        self._give(self._folder / name).chmod(0o600)

    @staticmethod
    def _give(path: Path) -> Path:
        if user := owner():
            os.chown(path, user["user"], user["group"])
        return path


class Standby(Postgres):
    """Streams from a primary, until it is promoted."""

    def __init__(self, primary: Postgres):
        super().__init__()
        self._primary = primary
        self.password = primary.password

    def promote(self) -> None:
        """Once it has all that the primary has written."""
        (written,) = self._primary.sql("SELECT pg_current_wal_flush_lsn()")
        eventually(lambda: self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == ["t"])
        assert self.sql("SELECT pg_promote()") == ["t"]

    def _create(self) -> None:
        options = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        self._run([program("pg_basebackup"), f"--dbname={self._primary.url()}", *options], **owner())


def run_with_server(command: list[str]) -> int:
    """What `scripts/with-postgres` does."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with Postgres() as server:
        status = subprocess.call(command, env=os.environ | {"SANDGATE_TEST_POSTGRES": server.url()})
    return status if status >= 0 else 128 - status
