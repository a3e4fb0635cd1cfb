"""The operator's commands: `plugin inspect`, `add`, `list` and `remove`."""

import hashlib
import json
import shutil
import tomllib

import pytest

from harness import ROOT, Response
from harness.guests import PROBE, build_plain, build_plugin, custom_section

CONFIG = """\
# The gateway of the night shift.
[plugins.calc]
source = "builtin:calc"  # exact arithmetic
"""

MANIFEST = """
name = "asker"
version = "1.2.3"
description = "Asks for much."
language = "c"

[needs]
http = ["https://api.example.com"]
tools = ["calc__*"]
kv = true
secrets."https://api.example.com".headers = { Authorization = "Bearer ${API_TOKEN}" }

[config]
type = "object"
properties.team = { type = "string" }
"""


@pytest.fixture(scope="module")
def asker(module_lab):
    project = shutil.copytree(ROOT / "tests" / "guests" / "c", module_lab.directory / "asker")
    (project / "plugin.toml").write_text(MANIFEST)
    return build_plugin(project)


@pytest.fixture
def config(lab):
    return lab.write("sandgate.toml", CONFIG)


def plugins(config):
    return tomllib.loads(config.read_text())["plugins"]


def digest(component):
    return hashlib.sha256(component.read_bytes()).hexdigest()


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_inspect_shows_tools_imports_and_needs(lab, asker, flags):
    shown = lab.cli("plugin", "inspect", asker, *flags).stdout
    for word in ("1.2.3", digest(asker), "use_http", "a2a", "https://api.example.com", "calc__*", "API_TOKEN"):
        assert word in shown
    assert not flags or json.loads(shown)


def test_inspect_takes_a_component_with_no_manifest(lab):
    assert "Puts a text in capitals." in lab.cli("plugin", "inspect", build_plain()).stdout


def test_add_pins_the_digest_and_grants_nothing(lab, asker, config):
    result = lab.cli("plugin", "add", asker)
    assert "https://api.example.com" in result.stdout + result.stderr
    assert config.read_text().startswith(CONFIG)
    assert plugins(config)["asker"].keys() == {"source", "sha256"}
    assert plugins(config)["asker"]["sha256"] == digest(asker)
    assert [line for line in config.read_text().splitlines() if line.startswith("#") and "calc__*" in line]
    assert lab.serve().call("asker__use_kv").failed("denied", "allow.kv")


def test_add_with_grant_writes_what_was_asked_and_no_secret_value(lab, asker, config):
    lab.cli("plugin", "add", asker, "--name", "helper", "--grant", API_TOKEN="t0ken-for-tests")
    helper = plugins(config)["helper"]
    assert helper["allow"] == {"http": ["https://api.example.com"], "tools": ["calc__*"], "kv": True}
    assert helper["secrets"] == {"https://api.example.com": {"headers": {"Authorization": "Bearer ${API_TOKEN}"}}}
    assert lab.serve(API_TOKEN="t0ken-for-tests").call("helper__use_kv").data["a"] == 11


def test_adding_again_pins_the_new_build_and_keeps_what_the_operator_wrote(lab, asker, config):
    component = lab.write("asker.wasm", asker.read_bytes())
    lab.cli("plugin", "add", component)
    config.write_text(config.read_text() + 'allow.tools = ["notes__*"]\nconfig.team = "night"\n')
    component.write_bytes(asker.read_bytes() + custom_section("new", b""))

    assert lab.cli("plugin", "add", component).returncode == 0
    entry = plugins(config)["asker"]
    assert (entry["sha256"], entry["allow"]) == (digest(component), {"tools": ["notes__*"]})

    assert lab.cli("plugin", "add", component, "--grant").returncode == 0
    entry = plugins(config)["asker"]
    assert entry["allow"] == {"tools": ["notes__*", "calc__*"], "http": ["https://api.example.com"], "kv": True}
    assert entry["secrets"] == {"https://api.example.com": {"headers": {"Authorization": "Bearer ${API_TOKEN}"}}}
    assert entry["config"] == {"team": "night"}
    assert config.read_text().startswith(CONFIG)
    assert "Uncomment" not in config.read_text()


def test_run_names_the_flags_for_what_the_manifest_asks_and_was_not_given(lab, asker):
    notes = lab.cli("plugin", "run", asker, "use_kv", "--allow-kv").stderr
    assert "here, pass --allow-http" in notes
    assert "here, pass --secret" in notes
    assert "--allow-kv" not in notes


def test_new_says_what_a_python_project_needs_installed(lab):
    assert "pip install componentize-py" in lab.cli("plugin", "new", "words", "--lang", "python").stderr


def test_build_names_the_manifest_that_is_missing(lab):
    assert lab.cli("plugin", "build").stderr.startswith("error: ./plugin.toml: ")


def test_a_config_that_misses_the_manifests_schema_is_refused(lab, asker):
    lab.write("sandgate.toml", 'plugins.asker = { source = "${ASKER}", config.team = 7 }')
    result = lab.cli("check", ASKER=asker)
    assert result.returncode != 0
    assert "team" in result.stdout + result.stderr


def test_add_writes_a_path_that_the_config_can_find(lab):
    config = lab.write("etc/sandgate.toml", CONFIG)
    lab.write("downloads/probe.wasm", PROBE.read_bytes())
    lab.cli("plugin", "add", "downloads/probe.wasm", "--name", "probe", "--config", config)
    assert lab.cli("call", "probe__echo", '{"text": "hi"}', "--config", config).stdout == "hi\n"


def test_add_starts_a_config_where_there_is_none(lab):
    site = lab.web(lambda request: Response(PROBE.read_bytes()))
    lab.cli("plugin", "add", f"{site.url}/probe.wasm", "--name", "probe")
    added = plugins(lab.directory / "sandgate.toml")["probe"]
    assert added == {"source": f"{site.url}/probe.wasm", "sha256": digest(PROBE)}


@pytest.mark.parametrize(
    ("args", "word"),
    [(["add", PROBE, "--name", "calc"], "calc"), (["add", "sandgate.toml"], "component"), (["remove", "nope"], "nope")],
)
def test_a_refused_edit_changes_nothing(lab, config, args, word):
    result = lab.cli("plugin", *args)
    assert (result.returncode != 0, config.read_text()) == (True, CONFIG)
    assert word in result.stderr


def test_remove_undoes_add(lab, asker, config):
    lab.cli("plugin", "add", asker)
    assert "asker" in lab.cli("plugin", "list").stdout
    assert "builtin:calc" in json.dumps(json.loads(lab.cli("plugin", "list", "--json").stdout))
    assert lab.cli("plugin", "remove", "asker").returncode == 0
    assert config.read_text().strip() == CONFIG.strip()


def test_a_policy_is_added_listed_and_removed(lab, config):
    lab.cli("plugin", "add", PROBE.with_stem("probe_policy"), "--name", "gate")
    assert [policy["name"] for policy in tomllib.loads(config.read_text())["policies"]] == ["gate"]
    assert "gate" in lab.cli("plugin", "list").stdout
    lab.cli("plugin", "remove", "gate")
    assert config.read_text().strip() == CONFIG.strip()


def test_a_plugin_that_is_an_agents_memory_is_not_removed(lab):
    text = '[agent]\nmemory = "notes"\n\n[plugins.notes]\nsource = "builtin:notes"\n'
    config = lab.write("sandgate.toml", text)
    result = lab.cli("plugin", "remove", "notes")
    assert (result.returncode, config.read_text()) == (2, text)
    assert "memory" in result.stderr


def test_removing_a_policy_does_not_rename_the_next(lab):
    config = lab.write("sandgate.toml", '[[policies]]\nsource = "builtin:rules"\n\n' * 2)
    assert lab.cli("plugin", "remove", "rules").returncode == 0
    assert tomllib.loads(config.read_text())["policies"] == [{"source": "builtin:rules", "name": "rules-2"}]
