"""A real OCI registry, and a place for each test's downloads."""

import json

import pytest

from harness import free_port

# The user `ann` with the password `open-sesame`; the registry takes only bcrypt.
HTPASSWD = "ann:$2b$04$BQbLESENtcQuiwm1G69cquG7swbyHhmtv0nCJCe6dd1IaBJiX/UnK"


@pytest.fixture
def registry(lab):
    """Starts `docker-registry`. The process's `host` is its address. `auth` is that section of its config."""

    def start(*, with_password=False, auth=None):
        port = free_port()
        config = (
            f'version: 0.1\nstorage: {{filesystem: {{rootdirectory: registry}}}}\nhttp: {{addr: "127.0.0.1:{port}"}}\n'
        )
        if with_password:
            config += f"auth: {{htpasswd: {{realm: tests, path: {lab.write('htpasswd', HTPASSWD)}}}}}\n"
        if auth:
            config += f"auth: {json.dumps(auth)}\n"
        process = lab.spawn("registry", ["docker-registry", "serve", lab.write("registry.yml", config)], port=port)
        process.host = f"127.0.0.1:{port}"
        return process

    return start


@pytest.fixture(autouse=True)
def no_docker_credentials(monkeypatch, tmp_path):
    """Keeps a developer's own credentials and helpers out of the tests."""
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))


@pytest.fixture
def empty_cache(tmp_path):
    """Variables for a command that must not find an earlier download."""
    return {"SANDGATE_CACHE": tmp_path / "cache"}
