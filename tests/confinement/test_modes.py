"""Which confinement a server gets, how that is shown, and what happens when it cannot be had."""

import contextlib
import json
import os
import signal
import tomllib
from pathlib import Path

import pytest

from confinement.targets import GREETING, Target
from confinement.users import PROBERS, SECRET, Prober, UserLab, overview, upstream
from harness import eventually

MODES = {"grants": {"allow": {}}, "default": {}, "none": {"confine": False}}
EDITORS_FILE = "app/.vscode/mcp.json"


def each_mode(lab, language="python"):
    return "".join(upstream(f"{language}_{mode}", lab.entry(language), **keys) for mode, keys in MODES.items())


def test_the_overview_shows_each_servers_confinement(user):
    gateway = user.serve(each_mode(user))

    for mode in MODES:
        source = overview(gateway, f"python_{mode}")
        assert (source["confinement"], source.get("denials", [])) == (mode, [])


@pytest.mark.parametrize("mode", MODES)
def test_check_says_what_is_not_stopped(user, mode):
    user.write("sandgate.toml", upstream("server", user.entry("python"), **MODES[mode]))

    result = user.cli("check")

    assert result.returncode == 0, result.stdout + result.stderr
    assert ("only `allow` stops a hostile" in result.stdout) == (mode == "default")
    assert ("not confined" in result.stdout) == (mode == "none")


def test_a_server_that_fails_at_start_under_allow_gets_a_hint(user, language):
    entry = user.entry(language, user.secret_in("settings"))
    gateway = user.serve(upstream("short", entry, allow={}) + upstream("mended", entry, allow={"read": ["settings"]}))

    sources = gateway.sources()
    assert (sources["short"]["ready"], sources["mended"]["ready"]) == (False, True)
    assert "`allow`" in sources["short"]["error"]


def test_without_landlock_only_an_unconfined_server_starts():
    with UserLab("landlock") as lab:
        witness = {"command": "touch", "args": [lab.folder("out") / "started"]}
        config = upstream("granted", witness, allow={"write": ["out"]}) + upstream("plain", witness)
        sources = lab.serve(config + upstream("free", lab.entry("python"), confine=False)).sources()

        assert sources["free"]["ready"]
        for name in ("granted", "plain"):
            assert "Landlock" in sources[name]["error"]
            assert "confine = false" in sources[name]["error"]
        assert list(lab.folder("out").iterdir()) == []


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"command": "true", "allow": {}, "confine": False}, "confine"),
        ({"command": "true", "allow": {"kv": True}}, "kv"),
        ({"command": "true", "allow": {"http": ["not an origin"]}}, "not an origin"),
        ({"mcp": "${NOWHERE}", "allow": {}}, "`allow`"),
    ],
)
def test_a_grant_that_would_mean_nothing_is_an_error(lab, keys, named):
    lab.write("sandgate.toml", upstream("server", keys))

    result = lab.cli("check", NOWHERE=lab.dead_url())

    assert result.returncode == 2
    assert named in result.stderr


def test_a_wildcard_reaches_a_private_address_only_with_private_network(user, language):
    target, entry = user.enter_context(Target()), user.entry(language)
    config = upstream("public", entry, allow={"http": ["*"]})
    gateway = user.serve(config + upstream("private", entry, allow={"http": ["*"], "private_network": True}))
    urls = [target.url, f"http://localhost:{target.port}"]

    assert all(Prober(gateway, "public").is_refused("fetch", url) for url in urls)

    assert target.connections == 0
    assert [Prober(gateway, "private").does("fetch", url) for url in urls] == [GREETING] * 2


def test_a_script_beside_the_config_does_not_get_that_folder(user, language):
    program, script = PROBERS[language]
    user.write(script, (user.directory / "code" / script).read_bytes())
    server = Prober(user.serve(upstream("server", command=program, args=[script], allow={})), "server")

    assert server.is_refused("read", user.secret_in("."))
    assert server.is_refused("read", "sandgate.toml")


def test_a_granted_folder_does_not_bring_the_gateways_files(user):
    notes, env = user.secret_in("notes"), user.write(".env", f"TOKEN={SECRET}\n")
    server = Prober(user.serve(upstream("server", user.entry("python"), allow={"write": ["."]})), "server")

    assert server.does("read", notes) == SECRET
    for file in (env, "sandgate.toml", "sandgate.db"):
        assert server.is_refused("read", file)
        assert server.is_refused("append", file, "")


def test_a_reload_takes_a_grant_away(user):
    file = user.secret_in("data")
    gateway = user.serve(upstream("server", user.entry("python"), allow={"read": ["data"]}))
    assert Prober(gateway, "server").does("read", file) == SECRET

    user.write("sandgate.toml", upstream("server", user.entry("python"), allow={}))

    eventually(lambda: "Reloaded" in gateway.log)
    assert Prober(gateway, "server").is_refused("read", file)


def foreign(lab, **env):
    lab.write("desktop.json", json.dumps({"mcpServers": {"server": lab.entry("python")}}))
    return lab.serve(None, "--config", "desktop.json", **env)


@pytest.mark.parametrize(("env", "mode"), [({}, "default"), ({"SANDGATE_CONFINE": "off"}, "none")])
def test_the_variable_frees_the_servers_of_a_foreign_config(user, env, mode):
    gateway = foreign(user, **env)

    assert overview(gateway, "server")["confinement"] == mode
    assert bool(Prober(gateway, "server").attempt("read", "desktop.json").get("value")) == (mode == "none")


def test_the_variable_is_not_taken_from_a_file(user):
    user.write(".env", "SANDGATE_CONFINE=off\n")
    assert overview(foreign(user), "server")["confinement"] == "default"


def test_the_variable_does_not_free_the_servers_of_a_native_config(user):
    gateway = user.serve(each_mode(user), SANDGATE_CONFINE="off")

    for mode in ("grants", "default"):
        assert overview(gateway, f"python_{mode}")["confinement"] == mode
        assert not Prober(gateway, f"python_{mode}").attempt("read", "sandgate.toml").get("value")


@pytest.fixture(params=["in the entry", "at the top"])
def editors_file(request, user):
    user.folder("app/out")
    rules = {"filesystem": {"allowWrite": ["${workspaceFolder}/out"]}, "network": {"allowedDomains": ["api.test"]}}
    server = user.entry("node") | {"sandboxEnabled": True}
    file = {"servers": {"server": server, "other": user.entry("node")}}
    (server if request.param == "in the entry" else file)["sandbox"] = rules
    return user.write(EDITORS_FILE, json.dumps(file))


def test_an_editors_sandbox_is_honoured(user, editors_file):
    source, target = user.secret_in("app/src"), user.enter_context(Target())
    gateway = user.serve(None, "--config", editors_file)
    server = Prober(gateway, "server")

    assert [overview(gateway, name)["confinement"] for name in ("server", "other")] == ["grants", "default"]
    assert server.does("read", source) == SECRET
    server.does("append", user.directory / "app" / "out" / "made", "text")
    assert server.is_refused("append", source, "!")
    assert server.is_refused("read", user.secret_in("outside"))
    assert server.is_refused("fetch", target.url)
    assert target.connections == 0


def test_an_editors_sandbox_is_converted(user, editors_file):
    result = user.cli("config", "convert", "--config", editors_file)

    upstreams = tomllib.loads(result.stdout)["upstreams"]
    assert "https://api.test" in upstreams["server"]["allow"]["http"]
    assert [Path(folder).name for folder in upstreams["server"]["allow"]["write"]] == ["out"]
    assert "allow" not in upstreams["other"]


def probers(lab):
    """The ids of the processes that run this lab's own copy of a prober."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if bytes(lab.directory / "code") in file.read_bytes():
                found.append(int(file.parent.name))
    return found


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda ending: ending.name)
def test_no_server_nor_its_child_outlives_the_gateway(lacking, ending):
    with UserLab(lacking) as lab:
        gateway = lab.serve("".join(each_mode(lab, language) for language in PROBERS))
        names = [f"{language}_{mode}" for language in PROBERS for mode in MODES]
        for name in names:
            # Only under `allow` is a child found that has left for a session of its own.
            Prober(gateway, name).does("linger", name.endswith("grants"))
        assert len(probers(lab)) >= 2 * len(names)

        gateway.process.popen.send_signal(ending)

        try:
            eventually(lambda: not probers(lab), 15)
        finally:
            for pid in probers(lab):
                os.kill(pid, signal.SIGKILL)
