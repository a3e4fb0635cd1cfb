"""A reference that names an image index, as `docker buildx` pushes one."""

import hashlib
import json

import httpx
import pytest

from harness.guests import build_sdk_guest

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
LINUX = {"os": "linux", "architecture": "amd64"}
ATTESTATION = {"os": "unknown", "architecture": "unknown"}
WASM = {"os": "wasip2", "architecture": "wasm"}


def descriptor(media_type, content):
    return {"mediaType": media_type, "digest": f"sha256:{hashlib.sha256(content).hexdigest()}", "size": len(content)}


class Repository:
    """Has the descriptors of a `component` and of a container's `image`."""

    def __init__(self, lab, server):
        self.name = f"oci://{server.host}/team/probe"
        self.http = lab.enter_context(httpx.Client(base_url=f"{server.url}/v2/team/probe", trust_env=False))
        lab.cli("plugin", "push", build_sdk_guest("c"), f"{self.name}:component").check_returncode()
        self.component = descriptor(
            MANIFEST, self.http.get("/manifests/component", headers={"Accept": MANIFEST}).content
        )
        config = self.blob("application/vnd.oci.image.config.v1+json", json.dumps(LINUX).encode())
        layer = self.blob("application/vnd.oci.image.layer.v1.tar", bytes(1024))
        self.image = self.put("image", MANIFEST, config=config, layers=[layer])

    def blob(self, media_type, content):
        blob = descriptor(media_type, content)
        place = self.http.post("/blobs/uploads/").headers["Location"]
        self.http.put(f"{place}&digest={blob['digest']}", content=content).raise_for_status()
        return blob

    def put(self, tag, media_type, **fields):
        content = json.dumps({"schemaVersion": 2, "mediaType": media_type} | fields).encode()
        self.http.put(f"/manifests/{tag}", content=content, headers={"Content-Type": media_type}).raise_for_status()
        return descriptor(media_type, content)


@pytest.fixture
def repository(lab, registry):
    return Repository(lab, registry())


def assert_is_the_component(lab, reference):
    result = lab.cli("plugin", "inspect", reference)
    assert hashlib.sha256(build_sdk_guest("c").read_bytes()).hexdigest() in result.stdout, result.stderr


def test_the_entry_for_wasm_is_followed_by_tag_and_by_digest(lab, repository):
    entries = [(repository.image, LINUX), (repository.component, WASM), (repository.image, ATTESTATION)]
    index = repository.put("1", INDEX, manifests=[entry | {"platform": platform} for entry, platform in entries])
    assert_is_the_component(lab, f"{repository.name}:1")
    assert_is_the_component(lab, f"{repository.name}@{index['digest']}")


def test_an_only_entry_needs_no_platform(lab, repository):
    repository.put("1", INDEX, manifests=[repository.component])
    assert_is_the_component(lab, f"{repository.name}:1")


def test_an_index_of_containers_is_refused(lab, repository):
    repository.put("1", INDEX, manifests=[repository.image | {"platform": LINUX}])
    result = lab.cli("plugin", "inspect", f"{repository.name}:1")
    assert result.returncode != 0
    assert any(word in result.stderr.lower() for word in ("wasm", "component")), result.stderr
