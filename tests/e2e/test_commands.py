"""The command line: results on stdout, the rest on stderr, and an exit status that scripts can trust."""

import json

import pytest

from harness import say

CALC = 'plugins.calc.source = "builtin:calc"\n'
PROBE = 'plugins.probe.source = "${PROBE}"\n'


def test_init_writes_a_working_config_and_never_overwrites(lab):
    assert lab.cli("init").returncode == 0
    assert "calc__evaluate" in lab.cli("tools").stdout
    assert "builtin:flow" in lab.cli("plugin", "list").stdout
    config = lab.write("sandgate.toml", "# mine")
    assert lab.cli("init").returncode != 0
    assert config.read_text() == "# mine"


def test_tools_prints_what_rest_gives(lab):
    gateway = lab.serve(CALC)
    assert json.loads(lab.cli("tools", "--json").stdout) == gateway.as_operator().get("/api/v1/tools")


def test_call_prints_text_or_json_and_reads_stdin(lab):
    lab.write("sandgate.toml", CALC)
    assert lab.cli("call", "calc__evaluate", '{"expression": "6 * 7"}').stdout == "42\n"
    piped = lab.cli("call", "calc__evaluate", "-", "--json", stdin='{"expression": "6 * 7"}')
    assert json.loads(piped.stdout) == {"parts": [{"text": "42"}]}


@pytest.mark.parametrize(
    ("args", "status", "word"),
    [
        (["call", "calc__evaluate", '{"expression": "1 / 0"}'], 1, "zero"),
        (["call", "calc__divine"], 1, "calc__divine"),
        (["call", "calc__evaluate", '{"expression'], 2, "JSON"),
        (["frobnicate"], 2, "frobnicate"),
    ],
)
def test_a_failure_goes_to_stderr_with_its_exit_status(lab, args, status, word):
    lab.write("sandgate.toml", CALC)
    result = lab.cli(*args)
    assert (result.returncode, result.stdout) == (status, "")
    assert word in result.stderr


def test_call_suggests_a_tool_only_if_one_is_near(lab):
    lab.write("sandgate.toml", CALC)
    for name in ("calc__evalute", "evaluate"):
        assert lab.cli("call", name).stderr.count("the nearest is calc__evaluate") == 1
    assert "nearest" not in lab.cli("call", "weather__forecast").stderr


def test_call_settles_questions_and_held_calls_by_flags(lab):
    lab.write("sandgate.toml", PROBE + 'policies = [{ source = "builtin:rules", config.confirm = ["probe__count"] }]')
    assert lab.cli("call", "probe__ask", '{"text": "Size?"}', "--answer", "large").stdout == "large\n"
    assert lab.cli("call", "probe__count", "--yes").stdout == "1\n"
    unattended = lab.cli("call", "probe__count")
    assert (unattended.returncode, unattended.stdout) == (1, "")


def test_check_passes_a_good_config_and_mentions_imports_with_no_grant(lab):
    lab.write("sandgate.toml", lab.model(then=say("Hello.")).config() + 'plugins.notes.source = "builtin:notes"')
    result = lab.cli("check")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "allow.kv" in result.stdout


@pytest.mark.parametrize("option", [("--config", "office/sandgate.toml"), ("--directory", "office")])
def test_paths_and_variables_come_from_beside_the_config(lab, option):
    lab.write("office/data/menu.txt", "soup")
    lab.write("office/.env", "FOLDER=data")
    lab.write("office/sandgate.toml", 'plugins.p = { source = "${PROBE}", allow.read = ["${FOLDER}"] }')
    assert lab.cli("call", "p__read_file", '{"path": "data/menu.txt"}', *option).stdout == "soup\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_from_a_windows_editor_is_read(lab, encoding):
    lab.write("sandgate.toml", 'plugins.sums.source = "${NO_SUCH:-builtin:calc}"\r\n'.encode(encoding))
    assert "sums__evaluate" in lab.cli("tools").stdout
