"""What a gateway writes is readable by its owner alone."""

import os
import stat

import pytest

CONFIG = 'audit.file = "audit.jsonl"\nlog.file = "gateway.log"\nplugins.calc.source = "builtin:calc"'
FILES = [*(f"sandgate.db{side}" for side in ("", "-wal", "-shm", "-lock", "-key")), "audit.jsonl", "gateway.log"]


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(lab):
    return {name: oct(stat.S_IMODE((lab.directory / name).stat().st_mode)) for name in FILES}


def test_new_files(lab):
    assert lab.serve(CONFIG).a2a.send("6 * 7", skill="calc__evaluate").text == "42"
    assert modes(lab) == dict.fromkeys(FILES, "0o600")


def test_files_that_were_open_to_others(lab):
    gateway = lab.serve(CONFIG)
    task = gateway.a2a.send("6 * 7", skill="calc__evaluate")["id"]
    # A crash leaves the store's side files behind.
    gateway.process.kill()
    for name in FILES:
        (lab.directory / name).chmod(0o644)
    assert lab.serve().a2a.get(task).text == "42"
    assert modes(lab) == dict.fromkeys(FILES, "0o600")
