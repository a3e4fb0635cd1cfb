"""`config convert` on each foreign format, however the file was saved. Nothing here is served."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from migration.cleverchatty import CONFIG_NAME, stdio

SAMPLES = {path.name: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("configs").iterdir())}
JSON_SAMPLES = [name for name in SAMPLES if not name.endswith(".env")]

ENCODINGS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16LE": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
JSON_HABITS = {
    "line comments": lambda text: "// Mine\n" + text.replace("{\n", '{ // "model": "off",\n'),
    "block comments": lambda text: "/* Mine */" + text.replace(",\n", ", /* a\nb */\n"),
    "trailing commas": lambda text: re.sub(r'(["\w}\]])(\n *[}\]])', r"\1,\2", text),
    "one line": lambda text: json.dumps(json.loads(text)),
}


@pytest.fixture
def convert(lab):
    def convert(name: str, content: str | bytes | None = None):
        content = SAMPLES[name] if content is None else content
        lab.write(name, content.encode() if isinstance(content, str) else content)
        return lab.cli("config", "convert", "--config", name, ISSUES_KEY="issues-key")

    return convert


def native(result) -> dict:
    assert result.returncode == 0, result.stderr
    return tomllib.loads(result.stdout)


def test_cleverchatty(convert):
    config = native(convert(CONFIG_NAME))
    agent, upstreams, providers = config["agent"], config["upstreams"], config["providers"]

    assert (config["listen"], config["reverse_mcp"]["listen"]) == ("0.0.0.0:8080", "0.0.0.0:9090")
    assert (config["allow_anonymous"], agent["publish"], agent["agent_id_required"]) == (True, [], True)
    assert config["log"] == {"file": "reception.log", "level": "debug"}
    assert (agent["id"], agent["model"], agent["history_window"]) == ("reception", "ollama:qwen2.5:3b", 6)
    assert agent["instructions"] == "Greet each guest of the café. /* Keep this, */ and // this,]"
    assert agent["history_timeout"] in (1800, "1800s", "30m")
    assert agent["memory"] == "Guest_Book"
    assert agent["knowledge"] == {"source": "menu", "prefix": "Menu: ", "rewrite": "Name the dish."}
    assert upstreams["Guest_Book"]["env"] == {"TEMPLATE": "$${name}"}
    assert upstreams["menu"]["headers"] == {"Authorization": "Bearer menu-token"}
    assert upstreams["mail"]["transport"] == "sse"
    assert upstreams["weather"]["metadata"]["agent_id"] == "{CLIENT_AGENT_ID}"
    assert upstreams["till"]["reverse"] == {"token": "till-token"}
    assert providers["anthropic"]["base_url"] == "https://claude.example.com"
    assert "base_url" not in providers["openai"]
    assert providers["google"]["api_key"] == "google-key"


def test_each_key_that_has_no_effect_is_named_in_a_warning(convert):
    config = json.loads(SAMPLES[CONFIG_NAME]) | {"colour": "red"}
    config["a2a_settings"]["motto"] = "Welcome"
    config["tools_servers"]["menu"]["retries"] = 3

    result = convert(CONFIG_NAME, json.dumps(config))

    assert result.returncode == 0
    assert [
        key for key in ("colour", "motto", "retries", "required", "default_model") if key not in result.stderr
    ] == []


def test_the_blank_values_of_a_generated_cleverchatty_file_count_as_absent(convert):
    blank = {
        "agent_id": "",
        "model": "",
        "message_window": 0,
        "tools_servers": None,
        "openai": {"apikey": "", "base_url": "", "default_model": ""},
        "a2a_settings": {"enabled": False, "url": "", "listen_host": ""},
        "reverse_mcp_settings": {"enabled": False, "listen_host": "", "tls": {"enabled": False}},
    }

    config = native(convert("config.json", json.dumps(blank)))

    assert config["agent"]["history_window"] == 10
    assert not config["agent"].keys() & {"id", "model"}
    assert not config.keys() & {"listen", "public_url", "reverse_mcp"}


def test_hivemind(convert):
    config = native(convert("hivemind.conf"))
    agent = config["upstreams"]["agent"]

    assert config["agent"]["chat"] == "agent__$message"
    assert (agent["a2a"], agent["streaming"]) == ("https://oracle.example.com/a2a", False)
    assert agent["headers"] == {"Authorization": "Bearer oracle-token"}
    assert agent["timeout"] in (45, "45s")


def test_the_iab_buyer(convert):
    config = native(convert("buyer.env"))
    upstreams = config["upstreams"]

    assert set(upstreams) == {"seller", "seller2", "opendirect"}
    assert upstreams["seller"]["mcp"] == "https://tv.example.com/mcp/sse"
    assert upstreams["seller2"]["a2a"] == "https://news.example.com/a2a/buyer/jsonrpc"
    assert not upstreams["opendirect"].get("headers")
    assert config["agent"]["model"] == "google:gemini-2.5-flash"
    assert config["providers"]["google"]["max_tokens"] == 2048


def test_a_desktop_client(convert):
    upstreams = native(convert("desktop.json"))["upstreams"]

    assert set(upstreams) == {"files", "issues", "wiki"}
    assert (upstreams["files"]["args"][-1], upstreams["files"]["env"]) == ("C:\\Users\\Zoë", {"DEBUG": "1"})
    assert upstreams["issues"]["headers"] == {"X-API-Key": "${ISSUES_KEY}"}
    assert upstreams["wiki"]["mcp"] == "https://wiki.example.com/mcp"


def test_an_editor(convert):
    upstreams = native(convert("editor.json"))["upstreams"]

    assert upstreams["files"]["command"] == "file-server"
    assert (upstreams["issues"]["mcp"], upstreams["wiki"]["transport"]) == ("https://issues.example.com/mcp", "sse")


@pytest.mark.parametrize("key", ["mcpServers", "servers"])
def test_the_servers_of_such_a_file_run(lab, key):
    lab.write("mcp.json", json.dumps({key: {"desk": stdio("mcp_desk.py")}}))

    assert lab.cli("call", "--config", "mcp.json", "desk__echo", '{"argument": "hi"}').stdout == "echo: hi\n"


@pytest.mark.parametrize("name", SAMPLES)
def test_the_converted_file_is_a_config_that_means_the_same(convert, name):
    converted = convert(name)

    assert native(convert("sandgate.toml", converted.stdout)) == native(converted)


def test_the_empty_file_that_a_shell_redirect_makes_does_not_hide_the_foreign_one(lab, convert):
    expected = native(convert("hivemind.conf"))
    lab.write("sandgate.toml", "")

    assert native(lab.cli("config", "convert")) == expected


def test_a_variable_as_the_default_of_another_is_refused(lab):
    lab.write("sandgate.toml", 'agent.name = "${FIRST:-${SECOND}}"')

    result = lab.cli("tools", SECOND="b")

    assert result.returncode == 2
    assert "agent.name" in result.stderr
    assert "default" in result.stderr


@pytest.mark.parametrize("name", SAMPLES)
def test_the_encoding_and_the_line_ends_change_nothing(convert, name):
    expected = native(convert(name))

    for way, save in ENCODINGS.items():
        assert native(convert(name, save(SAMPLES[name]))) == expected, way


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_comments_and_trailing_commas_change_nothing(convert, name):
    expected = native(convert(name))

    for habit, edit in JSON_HABITS.items():
        assert native(convert(name, edit(SAMPLES[name]))) == expected, habit


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{\n"model": "mock:any"\n"agent_id": "a"}', "line"),
        (SAMPLES[CONFIG_NAME][:400], "line"),
        (SAMPLES[CONFIG_NAME].encode("cp1252"), "UTF-8"),
        (SAMPLES[CONFIG_NAME].encode("utf-16-le"), "UTF-16 with no BOM does; save the file as UTF-8"),
        (SAMPLES[CONFIG_NAME].encode("utf-16-be"), "UTF-16 with no BOM does; save the file as UTF-8"),
        ('{"model": "mock:any", "message_window": "many"}', "message_window"),
        ('{"tools_servers": {"menu": {"url": "https://menu.example.com", "headers": ["no colon"]}}}', "header"),
        ('{"tools_servers": {"menu": {}}}', "menu"),
    ],
    ids=[
        "missing comma",
        "cut short",
        "Windows-1252",
        "UTF-16LE",
        "UTF-16BE",
        "wrong type",
        "bad header",
        "no address",
    ],
)
def test_a_file_that_cannot_be_read_for_sure_is_refused_with_the_cause(convert, content, words):
    result = convert(CONFIG_NAME, content)

    assert (result.returncode, result.stdout) == (2, "")
    assert CONFIG_NAME in result.stderr
    assert words in result.stderr


@pytest.mark.parametrize("name", SAMPLES)
def test_an_empty_foreign_file_is_refused(convert, name):
    result = convert(name, "")

    assert (result.returncode, result.stdout) == (2, "")
    assert name in result.stderr
