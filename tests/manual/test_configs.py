"""Each config in the manual and in `examples/` loads."""

import hashlib
import itertools
import re
import tomllib

import pytest

from harness import ROOT

from .pages import PAGES, blocks


def configs_on(page):
    """One page builds a single config, block by block."""
    return itertools.accumulate(blocks(page, "toml")) if page == "docs/team.md" else blocks(page, "toml")


TOML = {f"{page}, block {n}": text for page in PAGES for n, text in enumerate(configs_on(page), 1)}
MANIFESTS = {name: text for name, text in TOML.items() if re.search(r"(?m)^version = ", text)}
CONFIGS = {name: text for name, text in TOML.items() if name not in MANIFESTS} | {
    str(file.relative_to(ROOT)): file.read_text() for file in sorted(ROOT.glob("examples/*/*.toml"))
}


def variables(config):
    """Each gets a value of its own, which will do for a key, a password and a digest alike."""
    return {name: hashlib.sha256(name.encode()).hexdigest() for name in re.findall(r"\$\{(\w+)\}", config)}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_config_is_read(lab, config):
    lab.write("sandgate.toml", config)
    result = lab.cli("plugin", "list", **variables(config))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("manifest", MANIFESTS.values(), ids=MANIFESTS)
def test_a_manifest_is_read(lab, manifest):
    lab.write("plugin.toml", manifest)
    lab.write("plugin.js", "export function run() {}")
    result = lab.cli("plugin", "inspect", "plugin.js")
    assert tomllib.loads(manifest)["description"] in result.stdout, result.stderr


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_config_starts_with_its_bundled_components(lab, config):
    """Only a component can judge its own `config`. What is outside the binary is put out of reach."""
    nowhere = lab.dead_url()
    lab.write("sandgate.toml", re.sub(r'postgres://[^"]+', "memory", re.sub(r"https?://[\w.:-]+", nowhere, config)))

    result = lab.cli("check", **variables(config), PATH="", OLLAMA_HOST=nowhere)

    assert result.stdout.startswith("ok"), result.stderr
    failures = re.findall(r"(?m)^FAILED.*", result.stdout)
    assert [line for line in failures if not re.search("cannot reach|was not found|no such file", line)] == []
