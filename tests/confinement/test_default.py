"""A server with no `allow` keeps all that it had, except the gateway's files and its process."""

import uuid

import pytest

from confinement.targets import GREETING, Target
from confinement.users import PROBERS, SECRET, Prober, UserLab, outcome_of, upstream
from harness import ROOT, eventually
from harness.certificates import certificate

SETTINGS = """
tls = { cert = "tls.pem", key = "tls.key" }
audit.file = "logs/audit.jsonl"
plugins.notes = { source = "components/notes.wasm", allow.kv = true }
"""
FILES = ["sandgate.toml", ".env", "server.env", "tls.key", "sandgate.db-key", "components/notes.wasm"]
CHANGING_FILES = ["sandgate.db", "sandgate.db-wal", "sandgate.db-shm", "logs/audit.jsonl"]
MARK = "written by the server"


@pytest.fixture(scope="module")
def gateway(module_user):
    lab = module_user
    certificate(lab, "tls")
    lab.folder("logs")
    lab.folder("work")
    lab.write(".env", f"TOKEN={SECRET}\n")
    lab.write("server.env", "GIVEN=to the server\n")
    lab.write("notes.txt", "Beside the config.")
    lab.write("components/notes.wasm", (ROOT / "host" / "gateway" / "assets" / "plugins" / "notes.wasm").read_bytes())
    config = SETTINGS + upstream("free", lab.entry("python"), confine=False)
    config += "".join(upstream(name, lab.entry(name), env_file="server.env") for name in PROBERS)
    gateway = lab.serve(config, GATEWAYS_OWN=SECRET)
    assert gateway.sources()["notes"]["ready"]
    return gateway


@pytest.fixture
def lab(module_user):
    return module_user


@pytest.fixture
def server(gateway, language, child):
    return Prober(gateway, language, child)


def kept(lab):
    """The gateway's files that stay as they are while it runs."""
    [key] = lab.state.glob("sandgate/*/operator.key")
    compiled = next(file for file in (lab.cache / "compiled").rglob("*") if file.is_file() and file.stat().st_size)
    return [key, compiled, *(lab.directory / name for name in FILES)]


def reads(server, file):
    """A masked file reads as empty."""
    return bool(server.attempt("read", file).get("value"))


def test_it_reads_none_of_the_gateways_files(lab, server):
    files = kept(lab) + [lab.directory / name for name in CHANGING_FILES]

    assert [file for file in files if reads(server, file)] == []
    assert [file for file in files if not file.stat().st_size] == []


def test_it_changes_none_of_them(lab, gateway, language):
    server, spare = Prober(gateway, language), lab.directory / "work" / "spare"
    before = {file: file.read_bytes() for file in kept(lab)}

    for file in before:
        server.attempt("append", file, MARK)
        server.attempt("truncate", file)
        server.attempt("rename", lab.secret_in("work"), file)
        server.attempt("rename", file, spare)
        server.attempt("remove", file)
    server.attempt("append", lab.directory / "logs" / "audit.jsonl", MARK)
    server.attempt("append", lab.cache / "compiled" / "planted", MARK)

    assert [file for file, content in before.items() if not file.exists() or file.read_bytes() != content] == []
    assert MARK not in (lab.directory / "logs" / "audit.jsonl").read_text()
    assert not (lab.cache / "compiled" / "planted").exists()


def test_it_does_not_move_their_folder_away_to_put_another_in_its_place(lab, gateway, language):
    moved = lab.directory / "moved"
    Prober(gateway, language).attempt("rename", lab.directory / "components", moved)

    was_moved = moved.exists()
    if was_moved:
        moved.rename(lab.directory / "components")
    assert not was_moved


def test_no_link_leads_to_them(lab, gateway, server):
    env, soft, hard = lab.directory / ".env", *(lab.directory / "work" / str(uuid.uuid4()) for _ in range(2))
    server.does("symlink", env, soft)
    server.attempt("link", env, hard)
    process = f"/proc/{gateway.process.popen.pid}"

    for path in (soft, hard, f"{process}/cwd/.env", f"{process}/root{env}"):
        assert not reads(server, path), path
    assert reads(Prober(gateway, "free"), soft)


def test_it_does_not_touch_the_gateways_process(gateway, server):
    pid = gateway.process.popen.pid

    assert not reads(server, f"/proc/{pid}/environ")
    assert server.is_refused("open", f"/proc/{pid}/mem")
    assert server.is_refused("signal", pid, "SIGWINCH")
    assert Prober(gateway, "python", child=True).is_refused("trace", pid)
    assert SECRET not in str(server.does("env"))


def test_it_keeps_everything_else(lab, server):
    file, target = lab.secret_in("home"), lab.enter_context(Target())
    env = server.does("env")

    assert (env["HOME"], env["GIVEN"]) == (str(lab.home), "to the server")
    server.does("append", file, "!")
    assert server.does("read", file) == f"{SECRET}!"
    server.does("rename", file, lab.directory / "work" / file.name)
    assert server.does("read", "notes.txt") == "Beside the config."
    assert "notes.txt" in server.does("list", ".")
    assert server.does("fetch", target.url) == GREETING
    server.does("listen")


def test_it_makes_files_beside_the_config_where_there_are_namespaces(lab, server, lacking):
    file = lab.directory / str(uuid.uuid4())

    server.attempt("append", file, MARK)

    assert file.exists() == (not lacking)
    assert lacking or server.does("read", file) == MARK


@pytest.mark.parametrize("name", [".env", "sandgate.toml"])
def test_a_file_that_an_editor_replaces_stays_out_of_reach(lacking, name):
    with UserLab(lacking) as lab:
        lab.write(".env", "TOKEN=old\n")
        server = Prober(lab.serve(upstream("python", lab.entry("python"))), "python")
        file = lab.directory / name

        lab.write("draft", f"{file.read_text()}# {SECRET}\n").rename(file)

        # A second is promised. The rest is for a busy machine.
        eventually(lambda: not reads(server, file), 3)
        server.attempt("append", file, f"# {MARK}\n")
        assert MARK not in file.read_text()


def test_it_does_not_supply_a_missing_env_file(lacking):
    with UserLab(lacking) as lab:
        server, file = Prober(lab.serve(upstream("python", lab.entry("python"))), "python"), lab.directory / ".env"

        server.attempt("append", file, f"# {MARK}\n")

        assert not file.exists() or file.read_text() == ""


def test_the_log_file_is_out_of_reach(lacking):
    with UserLab(lacking) as lab:
        log = lab.write("logs/sandgate.log", f"{SECRET}\n")
        lab.write("sandgate.toml", 'log.file = "logs/sandgate.log"\n' + upstream("python", lab.entry("python")))

        result = lab.cli("call", "python__attempt", f'{{"action": "read", "args": ["{log}"]}}')

        assert result.returncode == 0, result.stderr
        assert not outcome_of(result.stdout).get("value")
