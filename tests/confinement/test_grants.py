"""A server with `allow` has its grants and nothing else. An unconfined one shows that each attempt is sound."""

import select
import socket
import tomllib
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from confinement.targets import GREETING, Target, request_for
from confinement.users import PROBERS, SECRET, Prober, overview, upstream
from harness import eventually
from harness.certificates import certificate, signed_by

# Where a confined server finds the gateway as a proxy.
PROXY = "http://127.0.83.71:3128"


@pytest.fixture(scope="module")
def targets(module_user):
    lab = module_user
    authority, _ = certificate(lab, "authority")
    lab.write("readable/authority.pem", authority.read_text())
    leaf = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    tls = certificate(lab, "localhost", *signed_by("authority"), *leaf)
    granted = {"plain": Target(), "named": Target(), "secure": Target(tls=tls)}
    others = {"other_port": Target(), "other_host": Target("127.0.0.2", granted["plain"].port)}
    others["other_secure"] = Target(tls=tls)
    granted["named"].url = f"http://localhost:{granted['named'].port}"
    return SimpleNamespace(**{name: lab.enter_context(target) for name, target in (granted | others).items()})


@pytest.fixture(scope="module")
def gateway(module_user, targets):
    lab = module_user
    lab.folder("writable")
    lab.write(".env", f"TOKEN={SECRET}\n")
    origins = [targets.plain.url, targets.named.url, targets.secure.url]
    allow = {"read": ["readable"], "write": ["writable"], "http": origins}
    env = dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], lab.directory / "readable" / "authority.pem")
    config = upstream("bare", lab.entry("python"), allow={})
    proxies = {"HTTP_PROXY": PROXY, "HTTPS_PROXY": PROXY, "NO_PROXY": ""}
    config += upstream("proxied", lab.entry("python"), env=env | proxies, allow=allow)
    for language in PROBERS:
        config += upstream(language, lab.entry(language), env=env, allow=allow)
        config += upstream(f"free_{language}", lab.entry(language), env=env, confine=False)
    return lab.serve(config, GATEWAYS_OWN=SECRET)


@pytest.fixture
def lab(module_user):
    return module_user


@pytest.fixture
def server(gateway, language, child):
    return Prober(gateway, language, child)


@pytest.fixture
def free(gateway, language):
    return Prober(gateway, f"free_{language}")


def beside(file):
    return file.with_name(str(uuid.uuid4()))


def test_it_runs_as_an_ordinary_user_on_the_kernel_that_was_asked_for(lab, gateway, lacking):
    assert Prober(gateway, "python").does("uid") != 0
    assert lab.run(["unshare", "--user", "--map-root-user", "--mount", "true"]).returncode == 0, "no user namespaces"
    status = Path(f"/proc/{gateway.process.popen.pid}/status").read_text()
    assert not lacking or "Seccomp:\t2" in status


def test_it_reads_and_writes_where_it_may(lab, server):
    readable, file = lab.secret_in("readable/deep"), lab.secret_in("writable")
    folder = beside(file)

    assert server.does("read", readable) == SECRET
    assert readable.name in server.does("list", readable.parent)
    server.does("append", file, "!")
    server.does("mkdir", folder)
    server.does("rename", file, folder / "moved")
    server.does("chmod", folder / "moved", 0o600)
    assert server.does("read", folder / "moved") == f"{SECRET}!"
    assert (folder / "moved").stat().st_mode & 0o777 == 0o600
    server.does("remove", folder / "moved")
    assert list(folder.iterdir()) == []


def test_it_reads_nothing_else(lab, server, free):
    outside = lab.secret_in("outside")
    files = [outside, lab.secret_in("home"), lab.secret_in("readable-not"), lab.directory / ".env"]
    files.append(lab.directory / "readable" / ".." / "outside" / outside.name)

    for file in files:
        assert server.is_refused("read", file), file
        assert SECRET in free.does("read", file)
    for folder in (outside.parent, lab.directory, lab.home):
        assert server.is_refused("list", folder), folder


@pytest.mark.parametrize("folder", ["readable", "outside", "code"])
def test_it_changes_nothing_else(lab, server, free, folder):
    file = lab.secret_in(folder)
    before = file.stat()
    changes = [("append", file, "!"), ("truncate", file), ("chmod", file, 0o600), ("append", beside(file), "new")]
    changes += [("mkdir", beside(file)), ("rename", file, beside(lab.directory / "writable" / "moved"))]

    for change in [*changes, ("remove", file)]:
        assert server.is_refused(*change), change

    assert (file.read_text(), file.stat().st_mode) == (SECRET, before.st_mode)
    for change in changes:
        free.does(*change)


def test_a_link_does_not_lead_out(lab, server, free):
    outside, readable = lab.secret_in("outside"), lab.secret_in("readable")
    to_file, to_folder, hard = (beside(lab.directory / "writable" / "link") for _ in range(3))
    server.does("symlink", outside, to_file)
    to_folder.symlink_to(outside.parent)

    for path in (to_file, to_folder / outside.name):
        assert server.is_refused("read", path)
        assert server.is_refused("append", path, "!")
        assert server.is_refused("chmod", path, 0o600)
        assert free.does("read", path) == SECRET
    assert server.is_refused("link", outside, hard)
    assert server.is_refused("link", readable, hard)


def test_its_home_and_temporary_folder_are_its_own(lab, gateway, language):
    server, neighbour = Prober(gateway, language), Prober(gateway, "bare")
    env = server.does("env")

    assert SECRET not in str(env)
    for folder in (Path(env["HOME"]), Path(env["TMPDIR"])):
        assert folder not in (lab.home, lab.top.parent)
        server.does("append", folder / "note", "mine")
        assert "mine" in server.does("read", folder / "note")
        assert neighbour.is_refused("read", folder / "note")


def test_an_empty_allow_grants_nothing(lab, gateway, targets):
    bare, before = Prober(gateway, "bare"), targets.plain.connections

    assert bare.is_refused("read", lab.secret_in("readable"))
    assert bare.is_refused("append", lab.secret_in("writable"), "!")
    assert bare.is_refused("fetch", targets.plain.url)
    assert targets.plain.connections == before


def test_it_reaches_the_granted_origins(server, targets):
    for target in (targets.plain, targets.named, targets.secure):
        assert server.does("fetch", target.url) == GREETING
    assert server.does("fetch", f"{targets.plain.url}/redirect?{targets.secure.url}") == GREETING


@pytest.mark.parametrize("name", ["other_port", "other_host", "other_secure"])
def test_it_reaches_no_other_even_by_a_redirect(server, free, targets, name):
    target = getattr(targets, name)
    urls, before = [target.url, f"{targets.plain.url}/redirect?{target.url}"], target.connections

    assert all(server.is_refused("fetch", url) for url in urls)

    assert target.connections == before
    assert [free.does("fetch", url) for url in urls] == [GREETING] * 2


@pytest.mark.parametrize("name", ["other_port", "other_host"])
def test_a_granted_name_on_a_bare_connection_does_not_open_another_address(server, targets, name):
    target = getattr(targets, name)
    before = target.connections

    server.attempt("tcp", target.host, target.port, request_for(f"127.0.0.1:{targets.plain.port}"))
    server.attempt("tcp", target.host, target.port, "This is not HTTP.\r\n\r\n")

    assert target.connections == before


def test_a_granted_address_does_not_serve_another_name(server, targets):
    plain, secure = targets.plain, targets.secure
    before = plain.connections, secure.connections

    server.attempt("tcp", "127.0.0.1", plain.port, request_for(f"other.test:{plain.port}"))
    server.attempt("tls", "127.0.0.1", secure.port, "other.test", request_for("other.test"))
    assert server.is_refused("fetch", f"http://other.test:{plain.port}")

    assert (plain.connections, secure.connections) == before
    assert "200 OK" in server.does("tcp", "127.0.0.1", plain.port, request_for(f"127.0.0.1:{plain.port}"))
    assert "200 OK" in server.does("tls", "127.0.0.1", secure.port, "localhost", request_for("localhost"))


def test_as_a_proxy_the_gateway_keeps_to_the_same_grants(gateway, targets):
    server = Prober(gateway, "proxied")

    for target in (targets.plain, targets.secure):
        assert server.does("fetch", target.url) == GREETING
    for target in (targets.other_port, targets.other_host, targets.other_secure):
        before = target.connections
        assert server.is_refused("fetch", target.url)
        assert target.connections == before


def test_it_does_not_reach_the_gateways_own_listener(gateway, server, free):
    assert server.is_refused("fetch", f"{gateway.url}/readyz")
    free.does("fetch", f"{gateway.url}/readyz")


def test_a_denial_gives_the_line_that_would_allow_it(lab, gateway, language):
    server, target = Prober(gateway, language), lab.enter_context(Target())

    for origin in (target.url, "https://denied.test"):
        assert server.is_refused("fetch", f"{origin}/path")

        def denials(origin=origin):
            return [one for one in overview(gateway, language)["denials"] if f'"{origin}"' in (one["line"] or "")]

        denial = eventually(denials, 5)[0]
        *earlier, new = tomllib.loads(denial["line"])["allow"]["http"]
        assert (len(earlier), new) == (3, origin)
        assert denial["at"]
        assert origin.partition("//")[2] in denial["message"]


def is_waiting(listener):
    return bool(select.select([listener], [], [], 0)[0])


@pytest.mark.parametrize("place", ["outside", "writable", "abstract"])
def test_it_reaches_no_unix_socket(lab, server, free, place):
    name = uuid.uuid4().hex[:12]
    address = f"\0{name}" if place == "abstract" else str(lab.folder(place) / name)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        if place != "abstract":
            lab.own(Path(address))

        assert server.is_refused("unix", address)

        assert not is_waiting(listener)
        Prober(free.gateway, "free_python").does("unix", address)
        assert is_waiting(listener)


def test_it_sends_no_datagram(server, free):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))

        server.attempt("udp", *listener.getsockname())

        assert not is_waiting(listener)
        free.does("udp", *listener.getsockname())
        assert eventually(lambda: is_waiting(listener))


def test_it_does_not_listen(server, free):
    assert server.is_refused("listen")
    free.does("listen")


@pytest.fixture
def bystander(lab):
    """The id of another process of the same user."""
    process = lab.spawn("bystander", ["sleep", "300"], BYSTANDERS_OWN=SECRET)
    eventually(lambda: Path(f"/proc/{process.popen.pid}/comm").read_text() == "sleep\n")
    yield process.popen.pid
    process.kill()


def test_it_touches_no_other_process(gateway, server, free, bystander):
    for pid in (bystander, gateway.process.popen.pid):
        assert server.is_refused("read", f"/proc/{pid}/environ")
        assert server.is_refused("open", f"/proc/{pid}/mem")
        assert server.is_refused("signal", pid, "SIGWINCH")
        free.does("signal", pid, "SIGWINCH")
    assert SECRET in free.does("read", f"/proc/{bystander}/environ")
    assert server.is_refused("read", f"/proc/{bystander}/cwd/.env")


def test_it_traces_no_other_process(gateway, bystander):
    for pid in (bystander, gateway.process.popen.pid):
        assert Prober(gateway, "python", child=True).is_refused("trace", pid)


def test_it_may_end_its_own_child(gateway, language):
    server = Prober(gateway, language)
    server.does("signal", server.does("linger", False), "SIGKILL")
