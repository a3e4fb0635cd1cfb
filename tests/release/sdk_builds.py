"""Each SDK's package, with the toolchain that the manual installs beside it, builds a component that the gateway runs.

This takes minutes, so only `scripts/test-install` runs it.
"""

import subprocess

import pytest

from harness import sandgate
from harness.guests import BUILD_TIMEOUT, run_toolchain
from release.authors import build_packages, start_in_python, start_in_typescript

pytestmark = pytest.mark.timeout(2 * BUILD_TIMEOUT)


@pytest.fixture(scope="module")
def packages(module_lab):
    return build_packages(module_lab.directory)


def python_with_its_extra(lab, packages):
    (package,) = packages.glob("python/*.tar.gz")
    return start_in_python(lab, f"{package}[build]")


def typescript_with_jco(lab, packages):
    (package,) = packages.glob("javascript/*.tgz")
    return start_in_typescript(lab, package, "--ignore-scripts", "@bytecodealliance/jco@1.42")


@pytest.mark.parametrize("start", [python_with_its_extra, typescript_with_jco])
def test_a_package_builds_a_skill(lab, packages, start):
    # Not by `run_toolchain`, whose PATH has the checkout's toolchains.
    subprocess.run([start(lab, packages) / "sandgate-build", "words.wasm"], cwd=lab.directory, check=True)

    cache = lab.directory / "cache"
    run_toolchain(["env", f"SANDGATE_CACHE={cache}", sandgate(), "plugin", "inspect", "words.wasm"], lab.directory)
    gateway = lab.serve('plugins.words = { source = "words.wasm", allow.kv = true }', SANDGATE_CACHE=cache)
    assert gateway.tools()["words__count_words"]["description"] == "Adds a text's words to a total."
    assert [gateway.call("words__count_words", text="one two three").data for _ in range(2)] == [3, 6]
