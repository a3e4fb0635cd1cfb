"""The README's quick start, and the programs and commands of the other pages, run as written."""

import json
import os
import re

import pytest

from harness import NODE_BIN, ROOT, Response, eventually, python, sandgate, say, use
from harness.gateway import Gateway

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


def test_the_quick_start_serves_the_bundled_skills(lab):
    start, requests, *_ = blocks("README.md", "sh")
    serve, test = start.splitlines()
    assert os.access(ROOT / test.split()[0], os.X_OK)

    gateway = Gateway(lab.spawn("cargo", ["bash", "-c", f"exec {serve}"], PATH=installed(lab)), lab.directory)
    lab.callback(gateway.http.close)
    gateway.wait_until_ready()

    card, result = (json.loads(paste(lab, line.replace(WRITTEN, gateway.url))) for line in requests.splitlines())
    assert "calc__evaluate" in [skill["id"] for skill in card["skills"]]
    assert result == {"parts": [{"text": "160.02 cm"}]}
    assert "Sandgate" in gateway.http.get("/ui", follow_redirects=True).text


def test_the_readmes_script_answers(lab):
    lab.write("words.js", blocks("README.md", "js")[0])
    assert paste(lab, blocks("README.md", "sh")[2], PATH=installed(lab)) == "3\n"


def test_a_tool_is_found_and_called_from_a_program(lab):
    [config], [commands], [shown] = (blocks("docs/programs.md", language) for language in ("toml", "sh", "text"))
    lab.write("sandgate.toml", config)
    printed = paste(lab, commands, PATH=installed(lab))
    assert "tools.calc__evaluate(" in printed
    assert "".join(printed.split()).endswith("".join(shown.split()))


def test_the_weather_script_sends_a_key_that_it_never_sees(lab):
    api = lab.web(lambda request: Response({"sky": "clear"}))
    for file, language in {"weather.js": "js", "weather.toml": "toml", "commands": "console"}.items():
        lab.write(file, blocks("docs/plugins.md", language)[0].replace("https://api.example.com", api.url))
    assert "clear" in paste(lab, "sed 's/^[$] //' commands | bash -e", PATH=installed(lab))
    [request] = api.requests
    assert (request.path, request.headers["Authorization"]) == ("/forecast?city=Oslo", "Bearer your-token")


def test_the_readmes_agent_reads_freely_and_may_then_not_write_unasked(lab):
    [config], commands = blocks("README.md", "toml"), blocks("README.md", "sh")[3]
    wiki = lab.web(lambda _: Response({"haiku": "A short poem."}))
    config, commands = (each.replace("https://en.wikipedia.org", wiki.url) for each in (config, commands))
    lab.write("sandgate.toml", config)
    model = lab.model(
        say("The check's first turn."),
        say("Its second."),
        use("fetch__get", url=f"{wiki.url}/wiki/Haiku"),
        use("files__write_file", path="haiku.txt", content="An old silent pond"),
        lambda request: say(" ".join(request.results)),
    )

    printed = paste(lab, commands, PATH=installed(lab), OLLAMA_HOST=model.base_url("ollama"))

    assert "A short poem." in model.seen[3].results[0]
    assert "there is no terminal to ask at" in printed
    assert not (lab.directory / "shared" / "haiku.txt").exists()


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
