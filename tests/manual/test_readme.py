"""The README's examples, run as written."""

import json
import os
import re
import shlex

import pytest

from harness import ROOT, eventually, say, use
from harness.mcp import Mcp
from harness.terminal import Terminal

from .pages import blocks
from .test_walkthroughs import WRITTEN, installed, paste

START, EXAMPLE, DECISION, CHAT, REQUESTS = blocks("README.md", "sh")[:5]
CONFIG = blocks("README.md", "toml")[0]


@pytest.fixture
def folder(lab):
    """The example's files. Returns the `PATH` for its commands."""
    lab.write("sandgate.toml", CONFIG)
    lab.write("words.js", blocks("README.md", "js")[0])
    paste(lab, EXAMPLE.splitlines()[0])
    return installed(lab)


def test_the_quick_start_serves_the_bundled_skills(lab):
    serve, test = START.splitlines()
    assert os.access(ROOT / test.split()[0], os.X_OK)

    gateway = lab.ready(lab.spawn("cargo", ["bash", "-c", f"exec {serve}"], PATH=installed(lab)))

    card, result = (json.loads(paste(lab, line.replace(WRITTEN, gateway.url))) for line in REQUESTS.splitlines())
    assert "calc__evaluate" in [skill["id"] for skill in card["skills"]]
    assert result == {"parts": [{"text": "160.02 cm"}]}
    assert "Sandgate" in gateway.http.get("/ui", follow_redirects=True).text


def test_the_script_answers_and_the_write_waits_for_a_yes(lab, folder):
    _, count, write = EXAMPLE.splitlines()
    assert paste(lab, count, PATH=folder).strip() == count.partition("# ")[2]

    written = lab.directory / "shared" / "hi.txt"
    with Terminal(lab, *shlex.split(write, comments=True)[1:]) as terminal:
        terminal.expect(write.partition("# asks: ")[2])
        assert not written.exists()
        terminal.enter("y")
        assert terminal.wait() == 0
    assert written.read_text() == "Hello"


def test_the_grant_and_not_the_servers_own_check_keeps_it_from_other_files(lab, folder):
    lab.write("private/diary.txt", "Dear diary")
    lab.write("sandgate.toml", CONFIG.replace('filesystem", "shared"', 'filesystem", "shared", "private"'))

    path = str(lab.directory / "private" / "diary.txt")
    result = lab.cli("call", "files__read_text_file", json.dumps({"path": path}), PATH=folder)

    assert "EACCES" in result.stderr


def test_an_mcp_client_gets_its_result_by_calling_again_after_the_approval(lab, folder):
    url = json.loads(blocks("README.md", "json")[0])["mcpServers"]["sandgate"]["url"]
    assert url == f"{WRITTEN}/mcp"
    gateway = lab.serve(f'approvals.wait = "100ms"\n{CONFIG}')
    listing, approve = DECISION.replace(" tasks ", f" tasks --server {gateway.url} ").splitlines()
    client, written = Mcp(gateway.http), lab.directory / "shared" / "hi.txt"

    def write():
        call = {"name": "files__write_file", "arguments": {"path": "hi.txt", "content": "Hello"}}
        return client.request("tools/call", call).text

    eventually(lambda: "files__write_file" in gateway.tools())
    told = write()
    task = re.match(r"(\S+) +held +.*files__write_file", paste(lab, listing, PATH=folder))[1]
    assert task in told
    assert not written.exists()

    paste(lab, approve.replace(" ID", f" {task}"), PATH=folder)
    eventually(lambda: "Successfully wrote" in write())
    assert written.read_text() == "Hello"


def test_the_gateways_own_model_may_not_write_unasked(lab, folder):
    model = lab.model(
        use("files__write_file", path="haiku.txt", content="An old silent pond"),
        lambda request: say(" ".join(request.results)),
    )

    printed = paste(lab, CHAT, PATH=folder, OLLAMA_HOST=model.base_url("ollama"))

    assert "there is no terminal to ask at" in printed
    assert not (lab.directory / "shared" / "haiku.txt").exists()
