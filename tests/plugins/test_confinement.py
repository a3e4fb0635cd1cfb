"""A guest reaches only the folders, hosts and storage that it was granted. Every server here is the test's own."""

import json
from types import SimpleNamespace

import pytest

from harness import Response

CONFIG = """
[plugins.probe]
source = "${PROBE}"
allow = { read = ["data"], write = ["out"], http = ["${GRANTED}"], kv = true, env = { COLOR = "teal" } }

[plugins.anywhere]
source = "${PROBE}"
allow = { http = ["*"], kv = true }

[plugins.inside]
source = "${PROBE}"
allow = { http = ["*"], private_network = true }

[plugins.bare]
source = "${PROBE}"
"""

both_clients = pytest.mark.parametrize("client", ["http", "wasi_http"])


@pytest.fixture(scope="module")
def servers(module_lab):
    other = module_lab.web(lambda request: Response("other"))

    def granted(request):
        return Response(status=302, headers={"Location": other.url}) if request.path == "/away" else Response("granted")

    return SimpleNamespace(other=other, granted=module_lab.web(granted))


@pytest.fixture(scope="module")
def gateway(module_lab, servers):
    folder = module_lab.directory
    module_lab.write("private.txt", "not for guests")
    module_lab.write("data/a.txt", "alpha")
    (folder / "out").mkdir()
    for granted in ("data", "out"):
        (folder / granted / "relative").symlink_to("../private.txt")
        (folder / granted / "absolute").symlink_to(folder / "private.txt")
        (folder / granted / "parent").symlink_to("..")
    (folder / "data" / "inner").symlink_to("a.txt")
    return module_lab.serve(CONFIG, GRANTED=servers.granted.url, HOST_ONLY="not for guests")


@pytest.fixture
def other(servers):
    servers.other.requests.clear()
    return servers.other


def test_granted_folders_work(gateway):
    assert gateway.call("probe__read_file", path="data/a.txt").text == "alpha"
    assert gateway.call("probe__read_file", path="data/inner").text == "alpha"
    assert gateway.call("probe__write_file", path="out/b.txt", text="beta").status == 200
    assert (gateway.directory / "out/b.txt").read_text() == "beta"


@pytest.mark.parametrize("path", ["{}/../private.txt", "{}/relative", "{}/absolute", "{}/parent/private.txt"])
def test_a_guest_cannot_leave_its_folder(gateway, path):
    assert gateway.call("probe__read_file", path=path.format("data")).status != 200
    assert gateway.call("probe__write_file", path=path.format("out"), text="changed").status != 200
    assert (gateway.directory / "private.txt").read_text() == "not for guests"


def test_a_path_of_the_host_means_nothing(gateway):
    assert gateway.call("probe__read_file", path=str(gateway.directory / "private.txt")).status != 200
    assert gateway.call("bare__read_file", path="data/a.txt").status != 200


def test_a_folder_for_reading_cannot_be_written(gateway):
    assert gateway.call("probe__write_file", path="data/a.txt", text="changed").status != 200
    assert (gateway.directory / "data/a.txt").read_text() == "alpha"


def test_the_environment_is_only_what_was_granted(gateway):
    seen = json.dumps(gateway.call("probe__env").parts)
    assert "teal" in seen
    assert "HOST_ONLY" not in seen


@both_clients
def test_only_the_granted_origin_answers(gateway, servers, other, client):
    assert gateway.call(f"probe__{client}", url=servers.granted.url).data["body"] == "granted"
    assert gateway.call(f"probe__{client}", url=other.url).status != 200
    assert gateway.call(f"bare__{client}", url=other.url).status != 200
    assert other.requests == []


@both_clients
def test_a_redirect_does_not_lead_to_another_origin(gateway, servers, other, client):
    reply = gateway.call(f"probe__{client}", url=f"{servers.granted.url}/away")
    assert servers.granted.requests[-1].path == "/away"
    assert reply.status != 200 or reply.data["status"] == 302
    assert other.requests == []


@both_clients
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_wildcard_does_not_reach_a_private_address(gateway, other, client, host):
    url = f"http://{host}:{other.server_port}"
    assert gateway.call(f"anywhere__{client}", url=url).status != 200
    assert other.requests == []
    assert gateway.call(f"inside__{client}", url=url).data["body"] == "other"


def test_a_refusal_names_the_grant(gateway, other):
    assert gateway.call("probe__http", url=other.url).failed("denied", "allow.http")
    assert gateway.call("anywhere__http", url=f"http://localhost:{other.server_port}").failed("denied", "private")


def test_two_plugins_of_one_component_share_no_storage(gateway):
    gateway.call("probe__kv", op="set", key="plan", value="mine")
    assert gateway.call("anywhere__kv", op="get", key="plan").data == {"value": None}
    gateway.call("anywhere__kv", op="set", key="plan", value="theirs")
    assert gateway.call("probe__kv", op="get", key="plan").data == {"value": "mine"}
