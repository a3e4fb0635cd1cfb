"""A registry whose login leaves an identity token in place of a password."""

import base64
import hashlib
import json
import os

import pytest

from harness.guests import build_sdk_guest
from peers.registry_tokens import TokenServer

TOKEN = "refresh+4f9a/8b7c=&6d5e"


@pytest.fixture
def tokens(lab):
    return TokenServer(lab, TOKEN)


@pytest.fixture
def host(registry, tokens):
    return registry(auth=tokens.auth).host


def in_the_file(lab, host, token):
    """As `docker login` writes it: beside a user with no password."""
    entry = {"auth": base64.b64encode(b"ann:").decode(), "identitytoken": token}
    lab.write("docker/config.json", json.dumps({"auths": {host: entry}}))
    return {}


def in_a_helper(lab, host, token):
    answer = json.dumps({"Username": "<token>", "Secret": token})
    helper = lab.write("bin/docker-credential-tests", f"#!/bin/sh\ncat >/dev/null\necho '{answer}'\n")
    helper.chmod(0o755)
    lab.write("docker/config.json", json.dumps({"credHelpers": {host: "tests"}}))
    return {"PATH": f"{helper.parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.parametrize("keep", [in_the_file, in_a_helper])
def test_it_is_exchanged_to_push_and_to_pull(lab, tokens, host, empty_cache, keep):
    component, reference, env = build_sdk_guest("c"), f"oci://{host}/team/probe:1", keep(lab, host, TOKEN)
    pushed = lab.cli("plugin", "push", component, reference, **env)
    assert pushed.returncode == 0, pushed.stderr
    pulled = lab.cli("plugin", "inspect", reference, **env, **empty_cache)
    assert hashlib.sha256(component.read_bytes()).hexdigest() in pulled.stdout, pulled.stderr
    assert not any(request.headers["Authorization"] for request in tokens.web.requests)


def test_one_that_has_expired_asks_for_a_login_and_is_not_shown(lab, tokens, host):
    in_the_file(lab, host, "expired-4f9a8b7c")
    result = lab.cli("plugin", "inspect", f"oci://{host}/team/probe:1")
    assert result.returncode != 0
    assert "docker login" in result.stderr
    assert "expired-4f9a8b7c" not in result.stderr
    assert any(request.method == "POST" for request in tokens.web.requests)
