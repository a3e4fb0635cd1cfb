"""With `trusted_keys`, only what the real cosign signed with one of them loads."""

import pytest

from harness import Response
from harness.guests import build_sdk_guest, custom_section, toolchain_path

# Without these, cosign would ask Sigstore's public services.
OFFLINE = ["--yes", "--use-signing-config=false", "--tlog-upload=false"]
BLOB_FORMS = {
    ".sigstore.json": ["--bundle"],
    ".sig": ["--new-bundle-format=false", "--output-signature"],
}
OCI_FORMS = {"bundle": [], "tag": ["--new-bundle-format=false"]}


def guest():
    """A small one, because these tests compile it again in each empty cache."""
    return build_sdk_guest("c")


@pytest.fixture
def cosign(lab):
    def run(*args):
        result = lab.run(["cosign", *args], PATH=toolchain_path(), COSIGN_PASSWORD="")
        assert result.returncode == 0, result.stderr

    for name in ("trusted", "retired", "stranger"):
        run("generate-key-pair", "--output-key-prefix", name)
    return run


def loads(lab, source, **env):
    """Whether the component serves. If it does not, the reason must be its signature."""
    config = f"""
        trusted_keys = ["retired.pub", "trusted.pub"]
        plugins.calc.source = "builtin:calc"
        plugins.probe.source = "{source}"
    """
    gateway = lab.serve(config, **env)
    tools, probe = gateway.tools(), gateway.sources()["probe"]
    gateway.stop()
    assert "calc__evaluate" in tools
    assert "probe__echo" in tools or "sign" in probe["error"]
    return "probe__echo" in tools


@pytest.mark.parametrize("suffix", BLOB_FORMS)
def test_a_file_needs_a_trusted_signature_of_its_own_bytes(lab, cosign, suffix):
    def sign(key):
        cosign("sign-blob", *OFFLINE, "--key", f"{key}.key", *BLOB_FORMS[suffix], f"probe.wasm{suffix}", "probe.wasm")

    lab.write("probe.wasm", guest().read_bytes())
    assert not loads(lab, "probe.wasm")
    sign("stranger")
    assert not loads(lab, "probe.wasm")
    sign("trusted")
    assert loads(lab, "probe.wasm")
    lab.write("probe.wasm", guest().read_bytes() + custom_section("note", b"changed"))
    assert not loads(lab, "probe.wasm")


@pytest.mark.parametrize("suffix", BLOB_FORMS)
def test_a_url_has_its_signature_beside_it(lab, cosign, empty_cache, suffix):
    def serve_file(request):
        file = lab.directory / "site" / request.path.lstrip("/")
        return Response(file.read_bytes()) if file.is_file() else Response(status=404)

    file = lab.write("site/probe.wasm", guest().read_bytes())
    source = f"{lab.web(serve_file).url}/probe.wasm"
    assert not loads(lab, source, **empty_cache)
    cosign("sign-blob", *OFFLINE, "--key", "trusted.key", *BLOB_FORMS[suffix], f"{file}{suffix}", file)
    assert loads(lab, source, **empty_cache)


@pytest.mark.parametrize("form", OCI_FORMS)
def test_an_artifact_needs_a_trusted_signature_of_its_own_manifest(lab, cosign, registry, empty_cache, form):
    def sign(key):
        cosign("sign", *OFFLINE, *OCI_FORMS[form], "--key", f"{key}.key", pushed.removeprefix("oci://"))

    tag = f"oci://{registry().host}/team/probe:1"
    pushed = lab.cli("plugin", "push", guest(), tag).stdout.strip()
    assert not loads(lab, tag, **empty_cache)
    sign("stranger")
    assert not loads(lab, tag, **empty_cache)
    sign("trusted")
    assert loads(lab, tag, **empty_cache)
    lab.cli("plugin", "push", lab.write("other.wasm", guest().read_bytes() + custom_section("note", b"2")), tag)
    assert not loads(lab, tag, **empty_cache)


def test_a_signed_download_restarts_offline_until_its_key_is_withdrawn(lab, cosign, registry, empty_cache):
    server = registry()
    pushed = lab.cli("plugin", "push", guest(), f"oci://{server.host}/team/probe:1").stdout.strip()
    cosign("sign", *OFFLINE, "--key", "trusted.key", pushed.removeprefix("oci://"))
    config = lab.write("sandgate.toml", 'trusted_keys = ["trusted.pub"]\n')
    assert lab.cli("plugin", "add", pushed, "--name", "probe", **empty_cache).returncode == 0
    server.stop()

    assert "probe__echo" in lab.cli("tools", **empty_cache).stdout
    config.write_text(config.read_text().replace("trusted.pub", "retired.pub"))
    assert "probe__echo" not in lab.cli("tools", **empty_cache).stdout


def test_add_refuses_what_would_not_load(lab, cosign):
    config = lab.write("sandgate.toml", 'trusted_keys = ["trusted.pub"]\n')
    result = lab.cli("plugin", "add", guest())
    assert (result.returncode != 0, config.read_text()) == (True, 'trusted_keys = ["trusted.pub"]\n')
    assert "sign" in result.stderr
