"""From an empty folder to a call: `plugin new`, `build` and `add`."""

import shutil
import sys
from pathlib import Path

import pytest

from harness import SDKS, sandgate
from harness.guests import BUILD_TIMEOUT, build_plugin, build_sdk_guest, toolchain_path

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)


def new(lab, language, kind="skill", name="word-tools") -> Path:
    result = lab.cli("plugin", "new", name, "--lang", language, "--kind", kind)
    assert result.returncode == 0, result.stderr
    return lab.directory / name


def add(lab, component):
    lab.write("sandgate.toml", 'plugins.calc.source = "builtin:calc"\n')
    result = lab.cli("plugin", "add", component)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("language", ["rust", "c", "python", "typescript"])
def test_a_new_skill_answers_over_a2a(lab, language):
    add(lab, build_plugin(new(lab, language)) if language in ("rust", "c") else build_sdk_guest(language))
    gateway = lab.serve()
    assert gateway.a2a.send({"text": " one two\nthree "}, skill="word-tools__count_words").text == "3"
    assert gateway.tools()["word-tools__count_words"]["annotations"]["readOnlyHint"] is True


def test_a_new_policy_is_added_as_a_policy(lab):
    add(lab, build_plugin(new(lab, "c", "policy")))
    gateway = lab.serve()
    assert gateway.call("calc__evaluate", expression="6 * 7").text == "42"
    assert gateway.call("calc__evaluate", expression="PassWord").failed("denied", "may not mention password")


def test_a_new_translator_maps_an_agent(lab):
    translator = build_plugin(new(lab, "c", "translator"))
    config = 'upstreams.travel = { a2a = "${TRAVEL}", translator = "${TRANSLATOR}" }'
    gateway = lab.serve(config, TRAVEL=SDKS["1.0"].agent(lab).url, TRANSLATOR=translator)
    assert gateway.tools()["travel__ask"]["description"] == "Speaks A2A 1.0."
    assert gateway.call("travel__ask", question="Why?").text == "echo: Answer briefly: Why?"


@pytest.mark.parametrize("kind", ["skill", "policy", "translator"])
@pytest.mark.parametrize("language", ["rust", "python", "javascript", "typescript", "c"])
def test_a_new_project_has_its_name_and_its_sdk(lab, language, kind):
    project = new(lab, language, kind)
    assert 'name = "word-tools"' in (project / "plugin.toml").read_text()
    assert {"/.sandgate/", ".env", "sandgate.db*"} <= set((project / ".gitignore").read_text().split())
    assert list((project / ".sandgate" / "sdk").iterdir())
    assert list((project / ".sandgate" / "wit").glob("*.wit"))


def test_new_overwrites_nothing(lab):
    mine = lab.write("word-tools/plugin.py", "# mine")
    result = lab.cli("plugin", "new", "word-tools", "--lang", "python")
    assert (result.returncode != 0, mine.read_text()) == (True, "# mine")
    assert "word-tools" in result.stderr


@pytest.mark.parametrize(
    ("language", "present", "advice"),
    [
        ("python", ["python3"], "pip install componentize-py"),
        ("python", [], "python3"),
        ("javascript", ["node"], "npm install --save-dev @bytecodealliance/jco"),
        ("typescript", [], "node"),
        ("c", ["sh", "dirname"], "clang is missing"),
        ("c", ["sh", "dirname", "clang"], "npm install --global @bytecodealliance/jco"),
        ("rust", [], "install rust"),
    ],
)
def test_build_says_what_to_install(lab, language, present, advice):
    project, bare = new(lab, language), lab.directory / "bin"
    bare.mkdir()
    for program in present:
        (bare / program).symlink_to(Path(sys.executable if program == "python3" else shutil.which(program)).resolve())
    result = lab.run([sandgate(), "plugin", "build", project], PATH=bare)
    assert result.returncode == 1
    assert advice in result.stderr.lower()


@pytest.mark.parametrize(
    ("language", "file", "source", "complaint"),
    [
        ("python", "plugin.py", "\ndef broken(:", "plugin.py:2"),
        ("python", "plugin.py", "def before_call(): ...\ndef tools_for(): ...", "a policy and of a translator"),
        ("python", "plugin.py", "from sandgate import tool\n@tool\ndef f(text): ...", "`text` needs a type"),
        ("javascript", "plugin.js", "export function f(text) {}", "`text` needs a type"),
        ("javascript", "plugin.js", "function f() {}", "has no tool"),
        ("typescript", "plugin.ts", "\nexport function f(", "plugin.ts:2"),
        ("typescript", "plugin.ts", "export function f(when: Date) {}", "`Date` has no JSON form"),
        ("typescript", "plugin.ts", "export function f(order: Ordre) {}", "`Ordre` is not defined"),
        ("typescript", "plugin.ts", "type T = { next?: T }; export function f(t: T) {}", "contains itself"),
        ("c", "plugin.c", "\nint broken(", "plugin.c:2"),
        ("c", "plugin.toml", 'name = "a"\nlanguage = "c"\nneeds.htp = []', "htp"),
    ],
)
def test_build_points_at_a_mistake(lab, language, file, source, complaint):
    project = new(lab, language)
    (project / file).write_text(source)
    result = lab.run([sandgate(), "plugin", "build", project], PATH=toolchain_path())
    assert result.returncode != 0
    assert complaint in result.stderr
    assert not list(project.glob("*.wasm"))
