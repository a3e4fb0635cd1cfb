"""All that a binary must carry with it. `scripts/test-install` runs this against each one that it installs."""

import posixpath
import re

import anyio
import mcp
import pytest


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve()


def test_a_bundled_skill_answers_over_rest_a2a_and_mcp(gateway):
    async def over_mcp():
        async with mcp.Client(f"{gateway.url}/mcp") as client:
            return await client.call_tool("calc__evaluate", {"expression": "6 * 7"})

    assert gateway.call("calc__evaluate", expression="6 * 7").text == "42"
    assert gateway.a2a.send("6 * 7", skill="calc__evaluate").text == "42"
    assert anyio.run(over_mcp).content[0].text == "42"


def test_a_script_and_a_program_run(lab):
    lab.write("words.ts", "export const count = (text: string) => text.split(' ').length;")
    gateway = lab.serve("""
        plugins.words.source = "words.ts"
        plugins.code = { source = "builtin:code", allow.tools = ["*"] }
    """)
    assert gateway.call("code__run", code="return await tools.words__count({ text: 'one two' })").data == 2


def test_the_console_has_every_file_that_it_names(gateway):
    wanted, served = {"/ui/"}, set()
    while wanted:
        path = wanted.pop()
        response = gateway.http.get(path)
        assert response.status_code == 200, path
        served.add(path)
        names = re.findall(r'(?:href=|src=|from )"([\w./-]+\.(?:css|js|svg))"', response.text)
        wanted |= {posixpath.normpath(f"/ui/{name}") for name in names} - served
    assert {"/ui/logo.svg", "/ui/theme.css", "/ui/main.js", "/ui/api.js"} <= served
    assert "swagger" in gateway.http.get("/docs/").text


@pytest.mark.parametrize(
    ("language", "files"),
    [
        ("rust", ["Cargo.toml", "src/lib.rs", ".sandgate/sdk/macros/Cargo.toml", ".sandgate/sdk/wit/types.wit"]),
        ("python", ["plugin.py", ".sandgate/sdk/build.py", ".sandgate/sdk/sandgate/__init__.py"]),
        ("javascript", ["plugin.js", ".sandgate/sdk/build.mjs", ".sandgate/sdk/build/plugin.mjs"]),
        ("typescript", ["plugin.ts", "tsconfig.json", ".sandgate/sdk/src/index.ts"]),
        ("go", ["plugin.go", "go.mod", ".sandgate/sdk/skill/skill.go"]),
        ("c", ["plugin.c", ".sandgate/sdk/build.sh", ".sandgate/sdk/include/sandgate.h"]),
    ],
)
def test_a_new_plugin_gets_its_template_its_sdk_and_the_wit(lab, language, files):
    assert lab.cli("plugin", "new", "words", "--lang", language).returncode == 0
    for name in [*files, "plugin.toml", ".gitignore", ".sandgate/wit/plugins.wit"]:
        assert (lab.directory / "words" / name).read_text()


def test_bash_completes_a_command(lab):
    lab.write("sandgate.bash", lab.cli("completions", "bash").stdout)
    typed = "COMP_WORDS=(sandgate plugin ins); COMP_CWORD=2; _sandgate sandgate ins plugin"
    assert lab.run(["bash", "-c", f'. ./sandgate.bash; {typed}; echo "${{COMPREPLY[@]}}"']).stdout == "inspect\n"
