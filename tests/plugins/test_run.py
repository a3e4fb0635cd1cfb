"""`plugin run` makes one call with no config: grants and secrets are flags."""

import json
import os
import pty
import re
import subprocess

from harness import Response, sandgate
from harness.environment import environment
from harness.guests import PROBE, build_sdk_guest


def run(lab, tool, arguments, *flags):
    return lab.cli("plugin", "run", PROBE, tool, json.dumps(arguments), *flags)


def test_the_result_is_alone_on_stdout_and_the_cost_on_stderr(lab):
    result = run(lab, "echo", {"text": "hi"})
    assert (result.returncode, result.stdout) == (0, "hi\n")
    assert re.search(r"\d ?[mµ]?s\b", result.stderr)
    assert re.search(r"\d ?[KM]iB", result.stderr)
    assert list(lab.directory.iterdir()) == []


def test_it_shows_logs_prints_and_host_calls(lab):
    guest = build_sdk_guest("c")
    result = lab.cli("plugin", "run", guest, "use_runtime", "--set", "team=support")
    assert json.loads(result.stdout)["config"] == {"team": "support"}
    assert "logged by the guest" in result.stderr
    assert "printed by the guest" in result.stderr
    assert "kv.swap" in lab.cli("plugin", "run", guest, "use_kv", "--allow-kv").stderr


def test_a_trap_shows_the_backtrace(lab):
    result = run(lab, "trap", {})
    assert result.returncode == 1
    assert re.search(r"^\s*0: ", result.stderr, re.MULTILINE)


def test_an_unknown_tool_is_named(lab):
    result = run(lab, "ecko", {})
    assert result.returncode != 0
    assert "ecko" in result.stderr


def test_nothing_is_granted_without_a_flag(lab):
    result = run(lab, "kv", {"op": "get", "key": "a"})
    assert result.returncode == 1
    assert "here, pass --allow-kv" in result.stderr
    assert json.loads(run(lab, "kv", {"op": "get", "key": "a"}, "--allow-kv").stdout) == {"value": None}


def test_folders_and_the_environment(lab):
    lab.write("data/a.txt", "alpha")
    write = {"path": "data/b.txt", "text": "beta"}
    assert run(lab, "read_file", {"path": "data/a.txt"}, "--allow-read", "data").stdout == "alpha\n"
    assert run(lab, "write_file", write, "--allow-read", "data").returncode == 1
    assert run(lab, "write_file", write, "--allow-write", "data").returncode == 0
    assert (lab.directory / "data/b.txt").read_text() == "beta"
    assert "teal" in run(lab, "env", {}, "--env", "COLOR=teal").stdout


def test_a_secret_is_sent_and_never_shown(lab):
    api = lab.web(lambda request: Response(f"got {request.headers['X-Key']}"))
    result = run(lab, "http", {"url": api.url}, "--allow-http", api.url, "--secret", f"{api.url}=X-Key: k3y-for-tests")
    assert json.loads(result.stdout)["status"] == 200
    assert api.requests[0].headers["X-Key"] == "k3y-for-tests"
    assert "k3y-for-tests" not in result.stdout + result.stderr


def test_a_question_takes_a_flag_or_the_terminal(lab):
    assert "Oslo" in run(lab, "ask", {"text": "Which city?"}, "--answer", "Oslo").stdout
    assert "--answer" in run(lab, "ask", {"text": "Which city?"}).stderr

    keyboard, terminal = pty.openpty()
    for end in (keyboard, terminal):
        lab.callback(os.close, end)
    os.write(keyboard, b"Bergen\n")
    command = [sandgate(), "plugin", "run", PROBE, "ask", '{"text": "Which city?"}']
    typed = subprocess.run(
        command, cwd=lab.directory, env=environment(), stdin=terminal, capture_output=True, text=True
    )
    assert "Which city?" in typed.stderr
    assert "Bergen" in typed.stdout
