"""`uvx sandgate` and `npx sandgate` do the gateway's job. `test_launchers.py` has the other ways to install."""

import os
import re
import shutil
import subprocess

import anyio
import mcp
import pytest

from confinement import registries
from confinement.users import Prober, upstream
from harness import PEERS, ROOT, python, sandgate
from harness.guests import BUILD_TIMEOUT
from release.installs import PACKAGE_GATEWAY, UVX, Release, stripped

# `scripts/test-install` sets this, to try the files as they are published.
PACKING = [] if os.environ.get("COMPRESS_PACKAGES") else ["--uncompressed"]


@pytest.fixture(scope="module")
def release(module_lab):
    yield Release(module_lab, stripped(sandgate(), module_lab.directory), *PACKING)
    # It holds several copies of the binary.
    shutil.rmtree(module_lab.directory)


@pytest.fixture(params=["uvx", "npx"])
def command(request, release, monkeypatch):
    """The harness runs this in place of the binary."""
    path = getattr(release, request.param)()
    monkeypatch.setenv("SANDGATE_BIN", str(path))
    return path


def test_the_main_job_is_done(lab, command):
    tests = [python(), "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={lab.directory / 'job'}"]
    tests.append(ROOT / "tests" / "release" / "test_main_job.py")
    result = subprocess.run(tests, cwd=lab.directory, capture_output=True, text=True, timeout=BUILD_TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_mcp_client_talks_to_it_over_stdio(lab, command):
    server = mcp.StdioServerParameters(command=str(command), args=["mcp"], cwd=lab.directory, env=lab.environment())

    async def call():
        async with mcp.Client(server) as client:
            return await client.call_tool("calc__evaluate", {"expression": "6 * 7"})

    assert anyio.run(call).content[0].text == "42"


def test_it_runs_servers_through_npx_and_uvx_and_with_the_users_python(lab, command):
    npm, index = lab.web(registries.npm([])).url, lab.web(registries.index([])).url
    by_npx = {"command": "npx", "args": ["-y", "--registry", npm, registries.PACKAGE]}
    by_uvx = {"command": "uvx", "args": ["--index-url", index, registries.PACKAGE]}
    servers = {
        "npx_confined": by_npx | {"allow": {}},
        "npx_free": by_npx | {"env": {"npm_config_cache": lab.directory / "npm"}},
        "uvx_confined": by_uvx | {"allow": {}},
        "uvx_free": by_uvx | {"env": {"UV_CACHE_DIR": lab.directory / "uv"}},
        # Only the user's Python has `mcp`, and not the one that uvx makes for the gateway.
        "python": {
            "command": "python3",
            "args": ["-c", "import mcp_types, mcp_prober; mcp_prober.main()"],
            "cwd": PEERS,
        },
    }
    for name in ("npm", "uv", "gateway"):
        (lab.directory / name).mkdir()
    lab.write("gateway/sandgate.toml", "".join(upstream(name, keys) for name, keys in servers.items()))
    path = os.pathsep.join([str(python().parent), str(UVX.parent), os.environ["PATH"]])

    gateway = lab.serve(
        None, "--config", "gateway/sandgate.toml", PATH=path, SANDGATE_CACHE=lab.directory / "gateway/cache"
    )

    assert {name: source.get("error") for name, source in gateway.sources().items()} == dict.fromkeys(servers)
    for name in servers:
        assert "PATH" in Prober(gateway, name).does("env")
    assert Prober(gateway, "npx_confined").is_refused("read", lab.write("private", "text"))
    assert Prober(gateway, "uvx_confined").is_refused("read", lab.directory / "private")


def test_npx_fetches_no_build_tool(lab, release):
    assert lab.run([release.npx(), "--version"]).stdout.startswith("sandgate ")
    fetched = {request.path for request in release.registry.requests if request.method == "GET"}
    assert {path for path in fetched if not path.startswith("/sandgate")} == set()


def test_the_wheels_tag_names_the_newest_glibc_that_the_binary_needs(lab, release):
    symbols = lab.run(["objdump", "--dynamic-syms", sandgate()]).stdout
    newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols)))
    (wheel,) = release.wheels.glob("*manylinux*")
    assert wheel.name.endswith(f"-py3-none-manylinux_2_{newest}_{os.uname().machine}.whl")


@pytest.mark.parametrize(("program", "reason"), [("openssl", "needs libssl.so"), ("npx", "is no Linux binary")])
def test_a_program_that_would_not_run_everywhere_is_not_packed(lab, release, program, reason):
    result = lab.run([python(), PACKAGE_GATEWAY, shutil.which(program), release.folder])
    assert result.returncode == 1
    assert reason in result.stderr
