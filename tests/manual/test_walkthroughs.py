"""The programs and commands of the manual's shorter examples, run as written."""

import json
import os
import re

import pytest

from harness import NODE_BIN, eventually, python, sandgate

from .pages import blocks

WRITTEN = "http://127.0.0.1:8080"


def installed(lab):
    """A `PATH` with the binary under test, as `sandgate` and as `cargo run`, which takes a free port."""
    lab.write("bin/cargo", '#!/bin/sh\n[ "$1 $2" = "run --" ] && shift 2 && exec sandgate "$@" --listen 127.0.0.1:0\n')
    (lab.directory / "bin" / "cargo").chmod(0o755)
    (lab.directory / "bin" / "sandgate").symlink_to(sandgate())
    return f"{lab.directory / 'bin'}{os.pathsep}{os.environ['PATH']}"


def paste(lab, script, **env):
    result = lab.run(["bash", "-e", "-o", "pipefail", "-c", script], **env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_tool_is_found_and_called_from_a_program(lab):
    [config], [commands], [shown] = (blocks("docs/programs.md", language) for language in ("toml", "sh", "text"))
    lab.write("sandgate.toml", config)
    printed = paste(lab, commands, PATH=installed(lab))
    assert "tools.calc__evaluate(" in printed
    assert "".join(printed.split()).endswith("".join(shown.split()))


@pytest.fixture(scope="module")
def called(module_lab):
    (module_lab.directory / "node_modules").symlink_to(NODE_BIN.parent)
    [config] = blocks("docs/calling.md", "toml")
    return module_lab.serve(config, SANDGATE_KEY="secret")


@pytest.mark.parametrize("protocol", [0, 1], ids=["a2a", "mcp"])
@pytest.mark.parametrize("language", ["python", "js"])
def test_an_sdks_program_prints_what_the_page_shows(module_lab, called, language, protocol):
    program = blocks("docs/calling.md", language)[protocol].replace(WRITTEN, called.url)
    interpreter, file = {"python": (python(), "app.py"), "js": ("node", "app.mjs")}[language]
    result = module_lab.run([interpreter, module_lab.write(file, program)], SANDGATE_KEY="secret")
    assert (result.returncode, result.stdout) == (0, blocks("docs/calling.md", "text")[0]), result.stderr


def test_the_openai_program_prints_the_agents_answer(module_lab, called):
    program = blocks("docs/calling.md", "python")[2].replace(WRITTEN, called.url)
    result = module_lab.run([python(), module_lab.write("chat.py", program)], SANDGATE_KEY="secret")
    assert (result.returncode, result.stdout) == (0, "FAKE_RESPONSE:Hello\n"), result.stderr


def test_the_rest_call_prints_what_the_page_shows(module_lab, called):
    [command] = blocks("docs/calling.md", "sh")
    printed = paste(module_lab, command.replace(WRITTEN, called.url), SANDGATE_KEY="secret")
    assert printed == blocks("docs/calling.md", "text")[1].strip()


def test_a_held_call_is_listed_and_approved(lab):
    config, [commands] = blocks("docs/approvals.md", "toml")[0], blocks("docs/approvals.md", "sh")
    keys = {"APP_KEY": "app's", "REVIEWER_KEY": "reviewer's"}
    gateway = lab.serve(config, **keys)
    commands = commands.replace(WRITTEN, gateway.url).replace(" tasks ", f" tasks --server {gateway.url} ")
    call, listing, approve = commands.splitlines()
    env = keys | {"PATH": installed(lab)}

    task = json.loads(paste(lab, call, **env))["task"]["id"]
    assert re.match(rf"{task} +held +.*notes__save", paste(lab, listing, **env))
    paste(lab, approve.replace(" ID ", f" {task} "), **env)

    app = gateway.with_key(keys["APP_KEY"])
    eventually(lambda: "Ship it." in str(app.call("notes__read", title="Plan").body))
