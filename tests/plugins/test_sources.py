"""Components from a path, a URL and an OCI registry."""

import base64
import hashlib
import json
import os

import httpx
import pytest

from harness import Response
from harness.guests import build_sdk_guest, custom_section

ECHO = ("call", "probe__echo", '{"text": "hi"}')


def guest():
    """A small one, because these tests compile it again in each empty cache."""
    return build_sdk_guest("c")


def digest(content):
    return hashlib.sha256(content).hexdigest()


def configure(lab, source, sha256=None):
    pin = f'sha256 = "{sha256}"' if sha256 else ""
    lab.write("sandgate.toml", f'[plugins.probe]\nsource = "{source}"\n{pin}')


def log_in(lab, host, password):
    auth = base64.b64encode(f"ann:{password}".encode()).decode()
    lab.write("docker/config.json", json.dumps({"auths": {host: {"auth": auth}}}))


def push(lab, reference, component=None, **env):
    result = lab.cli("plugin", "push", component or guest(), reference, **env)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_pinned_download_is_made_once(lab, empty_cache):
    site = lab.web(lambda request: Response(guest().read_bytes()))
    configure(lab, f"{site.url}/probe.wasm", digest(guest().read_bytes()))
    first = lab.cli(*ECHO, **empty_cache)
    assert [first.stdout, lab.cli(*ECHO, **empty_cache).stdout] == ["hi\n", "hi\n"]
    assert len(site.requests) == 1
    assert "download" in first.stderr.lower()


@pytest.mark.parametrize("kind", ["path", "url", "oci"])
def test_a_wrong_digest_is_refused(lab, registry, empty_cache, kind):
    source = {
        "path": lambda: guest(),
        "url": lambda: lab.web(lambda request: Response(guest().read_bytes())).url + "/probe.wasm",
        "oci": lambda: push(lab, f"oci://{registry().host}/team/probe:1"),
    }[kind]()
    configure(lab, source, digest(b"something else"))
    gateway = lab.serve(**empty_cache)
    assert gateway.tools() == {}
    assert digest(guest().read_bytes()) in gateway.sources()["probe"]["error"]


def test_a_missing_download_says_so(lab):
    site = lab.web(lambda request: Response(status=404))
    result = lab.cli("plugin", "inspect", f"{site.url}/probe.wasm")
    assert result.returncode != 0
    assert "404" in result.stderr


def test_push_writes_the_cncf_layout(lab, registry):
    server = registry()
    pushed = push(lab, f"oci://{server.host}/team/probe:1")

    accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
    with httpx.Client(base_url=f"{server.url}/v2/team/probe", headers=accept, trust_env=False) as client:
        response = client.get("/manifests/1")
        manifest = response.json()
        config = client.get(f"/blobs/{manifest['config']['digest']}").json()
    assert pushed.endswith(f"@sha256:{digest(response.content)}")
    assert manifest["config"]["mediaType"] == "application/vnd.wasm.config.v0+json"
    [layer] = manifest["layers"]
    assert (layer["mediaType"], layer["digest"]) == ("application/wasm", f"sha256:{digest(guest().read_bytes())}")
    assert (config["architecture"], config["os"], config["layerDigests"]) == ("wasm", "wasip2", [layer["digest"]])
    assert "sandgate:plugin/skill@0.1.0" in config["component"]["exports"]


def test_what_was_added_from_a_registry_outlives_it(lab, registry, empty_cache):
    server = registry()
    push(lab, f"oci://{server.host}/team/probe:1")
    added = lab.cli("plugin", "add", f"oci://{server.host}/team/probe:1", "--name", "probe", **empty_cache)
    assert added.returncode == 0, added.stderr
    server.stop()
    assert lab.serve(**empty_cache).call("probe__echo", text="hi").text == "hi"


def test_a_reference_by_digest_survives_a_moved_tag(lab, registry, empty_cache):
    tag = f"oci://{registry().host}/team/probe:1"
    first = push(lab, tag)
    other = lab.write("other.wasm", guest().read_bytes() + custom_section("note", b"2"))
    push(lab, tag, other)
    assert digest(guest().read_bytes()) in lab.cli("plugin", "inspect", first, **empty_cache).stdout
    assert digest(other.read_bytes()) in lab.cli("plugin", "inspect", tag, **empty_cache).stdout


def test_an_unknown_tag_is_named(lab, registry):
    result = lab.cli("plugin", "inspect", f"oci://{registry().host}/team/probe:nightly")
    assert result.returncode != 0
    assert "nightly" in result.stderr


def test_a_registry_with_a_password(lab, registry, empty_cache):
    host = registry(with_password=True).host
    reference = f"oci://{host}/team/probe:1"
    configure(lab, reference)
    refused = lab.cli("plugin", "push", guest(), reference)
    assert refused.returncode == 1
    assert "docker login" in refused.stderr

    log_in(lab, host, "open-sesame")
    push(lab, reference)
    log_in(lab, host, "not-this-one")
    refused = lab.cli("plugin", "inspect", reference, **empty_cache)
    assert refused.returncode != 0
    assert "not-this-one" not in refused.stderr

    log_in(lab, host, "open-sesame")
    assert lab.cli(*ECHO, **empty_cache).stdout == "hi\n"


@pytest.mark.parametrize("key", ["credsStore", "credHelpers"])
def test_a_credential_helper_is_asked_for_the_password(lab, registry, key):
    host = registry(with_password=True).host
    answer = json.dumps({"Username": "ann", "Secret": "open-sesame"})
    helper = lab.write("bin/docker-credential-tests", f"#!/bin/sh\ncat > {lab.directory}/asked\necho '{answer}'\n")
    helper.chmod(0o755)
    lab.write("docker/config.json", json.dumps({key: "tests" if key == "credsStore" else {host: "tests"}}))
    push(lab, f"oci://{host}/team/probe:1", PATH=f"{helper.parent}{os.pathsep}{os.environ['PATH']}")
    assert (lab.directory / "asked").read_text().strip() == host
