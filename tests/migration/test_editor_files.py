"""The MCP config files of editors, with their variables, run as they do in the editor."""

import json
import re
import tomllib
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import PEERS, sandgate
from migration.cleverchatty import stdio
from peers.mcp_oauth import Authority, Guard
from upstreams.servers import Quiet

EDITORS_FILE = "my-app/.vscode/mcp.json"
SECRET = "tok-4f9a8b7c6d5e"


@pytest.fixture
def witness(lab):
    """Makes the entry of a server that `started` tells of."""
    return lambda *args, **keys: stdio("mcp_witness.py", str(lab.directory / "starts"), *args, **keys)


def started(lab, config, **env):
    """Calls the server `desk`, and gives what it was started with."""
    result = lab.cli("call", "--config", config, "desk__greet", "{}", **env)
    assert result.stdout == "Hello.\n", result.stderr
    return json.loads((lab.directory / "starts").read_text().splitlines()[-1])


def write(lab, inputs=(), **servers):
    lab.write(EDITORS_FILE, json.dumps({"inputs": inputs, "servers": servers}))


def convert(lab, **env):
    result = lab.cli("config", "convert", "--config", EDITORS_FILE, **env)
    assert result.returncode == 0, result.stderr
    return result


def test_servers_need_nothing_around_them(lab, witness):
    lab.write(".mcp.json", json.dumps({"desk": witness("one"), "wiki": {"type": "http", "url": lab.web(Quiet()).url}}))
    assert started(lab, ".mcp.json")["arguments"] == ["one"]
    assert lab.cli("call", "--config", ".mcp.json", "wiki__greet", "{}").stdout == "Hello.\n"


def test_json_that_has_no_servers_is_still_refused(lab):
    lab.write("package.json", json.dumps({"name": "my-app", "scripts": {"test": "jest"}}))
    result = lab.cli("config", "convert", "--config", "package.json")
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(("keys", "folder"), [({}, ""), ({"cwd": "${workspaceFolder}/tools"}, "tools")], ids=str)
def test_a_converted_server_runs_where_it_did_wherever_the_file_is_saved(lab, witness, keys, folder):
    lab.write("my-app/tools/.keep", "")
    write(lab, desk=witness(**keys))
    converted = convert(lab).stdout
    for name in ("my-app/sandgate.toml", "some/where/else.toml"):
        lab.write(name, converted)
    for config in (EDITORS_FILE, "my-app/sandgate.toml", "some/where/else.toml"):
        assert started(lab, config)["cwd"] == str((lab.directory / "my-app" / folder).resolve()), config


def test_the_workspaces_name_is_filled_in(lab, witness):
    write(lab, desk=witness("--project=${workspaceFolderBasename}"))
    assert started(lab, EDITORS_FILE)["arguments"] == ["--project=my-app"]


@pytest.mark.parametrize("default", ["north", "", '{"zone": "$5"}'])
def test_an_input_has_its_default_until_its_variable_is_set(lab, witness, default):
    inputs = [{"type": "promptString", "id": "desk-region", "default": default}]
    write(lab, inputs, desk=witness("--region=${input:desk-region}"))
    assert started(lab, EDITORS_FILE)["arguments"] == [f"--region={default}"]
    assert started(lab, EDITORS_FILE, DESK_REGION="south")["arguments"] == ["--region=south"]


@pytest.mark.parametrize("path", ["${workspaceFolder}/.env", ".env"])
def test_an_env_file_is_read_and_stays_out_of_the_converted_file(lab, witness, path):
    lab.write("my-app/.env", f'# Mine\nWITNESS_TOKEN={SECRET}\r\nexport WITNESS_NAME="Ann Lee"\n')
    write(lab, desk=witness(envFile=path, env={"WITNESS_MODE": "quiet", "WITNESS_KEY": "${env:DESK_KEY}"}))
    expected = {"WITNESS_TOKEN": SECRET, "WITNESS_NAME": "Ann Lee", "WITNESS_MODE": "quiet", "WITNESS_KEY": SECRET}
    assert started(lab, EDITORS_FILE, DESK_KEY=SECRET)["env"] == expected

    converted = convert(lab, DESK_KEY=SECRET)
    assert SECRET not in converted.stdout + converted.stderr
    lab.write("some/where/else.toml", converted.stdout)
    assert started(lab, "some/where/else.toml", DESK_KEY=SECRET)["env"] == expected


def test_a_secret_in_an_env_file_stays_out_of_errors_and_the_log(lab):
    lab.write("desk.env", f"TOKEN={SECRET}")
    config = 'upstreams.desk = { command = "${PYTHON}", args = ["${FAULTY}", "leak"], env_file = "desk.env" }'
    gateway = lab.serve(config, FAULTY=PEERS / "mcp_faulty.py")
    reply = gateway.call("desk__leak")
    assert reply.failed("failed", "bad token")
    gateway.stop()
    assert SECRET not in str(reply.body) + gateway.log


def test_a_server_that_lacks_something_is_down_and_the_others_serve(lab, witness):
    wiki = lab.web(Quiet())
    write(
        lab,
        [{"type": "promptString", "id": "wiki-token", "password": True}],
        desk=witness(),
        unset=witness(env={"WITNESS_KEY": "${env:NEVER_SET}"}),
        unasked={"url": wiki.url, "headers": {"Authorization": "Bearer ${input:wiki-token}"}},
        nowhere={"url": "${env:NO_URL}"},
        fileless=witness(envFile="${workspaceFolder}/lost.env"),
    )
    gateway = lab.serve(None, "--config", EDITORS_FILE)
    assert gateway.call("desk__greet").text == "Hello."
    sources = gateway.sources()
    reasons = {"unset": "NEVER_SET", "unasked": "WIKI_TOKEN", "nowhere": "NO_URL", "fileless": "lost.env"}
    for name, reason in reasons.items():
        assert (sources[name]["ready"], reason in sources[name]["error"]) == (False, True), sources[name]
        assert gateway.call(f"{name}__greet").failed("unavailable", name)
    assert (len((lab.directory / "starts").read_text().splitlines()), wiki.requests) == (1, [])


def test_an_unset_variable_in_a_native_file_is_still_an_error(lab):
    lab.write("sandgate.toml", 'upstreams.desk = { command = "desk", env.KEY = "${NEVER_SET}" }')
    result = lab.cli("tools")
    assert (result.returncode, "NEVER_SET" in result.stderr) == (2, True)


def test_the_oauth_client_id_is_the_one_that_logs_in(lab):
    guard = Guard(lab, Quiet(), Authority(lab, editor=None))
    write(lab, wiki={"type": "http", "url": guard.url, "oauth": {"clientId": "editor"}})
    assert tomllib.loads(convert(lab).stdout)["upstreams"]["wiki"]["oauth"]["client_id"] == "editor"

    login = lab.spawn("login", [sandgate(), "login", "wiki", "--config", EDITORS_FILE])
    link = login.wait_for(lambda: re.search(r"^(http://127\.0\.0\.1:\S+)\n", login.log, re.MULTILINE))[1]
    assert parse_qs(urlsplit(link).query)["client_id"] == ["editor"]
