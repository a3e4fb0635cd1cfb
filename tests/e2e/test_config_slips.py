"""A common slip in the config is answered with what to write in its place."""

import re
import tomllib

import pytest

from harness import Response


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("[agent]\nmax_step = 3", "the nearest valid key is `max_steps`"),
        ("[log]\ncolour = true", "the valid keys there are file, level, format"),
        ('[upstreams.files]\nurl = "http://127.0.0.1/mcp"', "`mcp`, `a2a` or `openapi`"),
        ('[mcpServers.files]\ncommand = "npx"', "[upstreams.NAME]"),
        ('[agent]\nlisten = "127.0.0.1:0"', "`listen` is a top-level key"),
        ('[policies]\nsource = "builtin:rules"', "[[policies]]"),
        ("listen = 9000", '"127.0.0.1:8080"'),
    ],
)
def test_a_wrong_key_or_value(lab, config, advice):
    lab.write("sandgate.toml", config)
    result = lab.cli("check")
    assert result.returncode == 2
    assert advice in result.stderr


@pytest.mark.parametrize("api", ["openai", "anthropic", "google", "ollama"])
def test_a_wrong_base_url_shows_in_the_url_that_was_asked(lab, api):
    server = lab.web(lambda _: Response(status=404))
    lab.write("sandgate.toml", f'providers.p = {{ api = "{api}", base_url = "{server.url}" }}\nagent.model = "p:m"')
    report = lab.cli("check").stdout
    assert f"{server.url}{server.requests[0].path.partition('?')[0]} answered 404" in report


def test_a_whole_command_line_is_quoted_as_it_was_written(lab):
    lab.write("sandgate.toml", 'upstreams.files.command = "no-such-runner @scope/server docs"')
    assert 'the command "no-such-runner @scope/server docs" was not found; put only' in lab.cli("check").stdout


def test_the_starters_file_server_does_not_get_the_folder_with_the_keys(lab):
    lab.cli("init")
    args = re.search(r"^# (args = .*)", (lab.directory / "sandgate.toml").read_text(), re.MULTILINE)[1]
    assert not lab.directory.is_relative_to((lab.directory / tomllib.loads(args)["args"][-1]).resolve())
