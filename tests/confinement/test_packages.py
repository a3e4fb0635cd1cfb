"""Under `allow`, `npx` and `uvx` fetch their package in a step that has the registry, and no grant or secret."""

import json

import pytest

from confinement import registries
from confinement.registries import PACKAGE
from confinement.targets import GREETING, Target
from confinement.users import SECRET, Prober, UserLab, upstream

REGISTRIES = {"npx": registries.npm, "uvx": registries.index}
VARIABLES = {"npx": "npm_config_registry", "uvx": "UV_DEFAULT_INDEX"}
ARGS = {"npx": ["-y", PACKAGE], "uvx": [PACKAGE]}


def started(lab, config, **env):
    lab.install_uv()
    gateway = lab.serve(config, **env)
    source = gateway.sources()["server"]
    assert source["ready"], source
    return Prober(gateway, "server")


@pytest.mark.parametrize("runner", REGISTRIES)
def test_an_install_script_has_no_grant_and_no_secret(lacking, runner):
    with UserLab(lacking) as lab:
        readable, writable, api = lab.secret_in("readable"), lab.secret_in("writable"), lab.enter_context(Target())
        granted = [["read", [readable]], ["append", [writable, "!"]], ["fetch", [api.url]]]
        others = [["read", [lab.write(".env", f"TOKEN={SECRET}\n")]], ["read", [lab.secret_in("home")]]]
        others += [["append", [lab.home / "planted", "!"]], ["append", [lab.cache / "planted", "!"]]]
        lab.write("server.env", f"FROM_FILE={SECRET}\n")
        registry = lab.web(REGISTRIES[runner]([["env", []], *granted, *others]))
        keys = {"env": {VARIABLES[runner]: registry.url, "TOKEN": "${TOKEN}"}, "env_file": "server.env"}
        allow = {"read": ["readable"], "write": ["writable"], "http": [api.url]}
        config = upstream("server", keys, command=runner, args=ARGS[runner], allow=allow)

        server = started(lab, config, GATEWAYS_OWN=SECRET)

        env = server.does("env")
        scripts_env, *outcomes = json.loads(server.does("read", env["OUTCOMES"]))
        assert SECRET not in str(scripts_env["value"])
        assert [outcome for outcome in outcomes if "error" not in outcome] == []
        assert (api.connections, writable.read_text()) == (0, SECRET)
        # The server has them all, and no longer the registry.
        assert env["TOKEN"] == env["FROM_FILE"] == SECRET
        assert [server.does(action, *args) for action, args in granted] == [SECRET, None, GREETING]
        asked = len(registry.requests)
        assert server.is_refused("fetch", f"{registry.url}/{PACKAGE}")
        assert len(registry.requests) == asked


@pytest.mark.parametrize(
    ("runner", "place", "name"),
    [
        ("npx", "gateway", "npm_config_registry"),
        ("npx", "args", "--registry"),
        ("uvx", "gateway", "UV_INDEX_URL"),
        ("uvx", "args", "--index-url"),
    ],
)
def test_the_registry_is_the_one_that_is_configured(user, runner, place, name):
    registry = user.web(REGISTRIES[runner]([]))
    flag, env = ([name, registry.url], {}) if place == "args" else ([], {name: registry.url})

    server = started(user, upstream("server", command=runner, args=flag + ARGS[runner], allow={}), **env)

    assert server.does("uid") != 0
    assert registry.requests


@pytest.mark.parametrize("runner", REGISTRIES)
def test_a_package_that_was_fetched_starts_while_its_registry_is_down(user, runner):
    registry = user.web(REGISTRIES[runner]([]))
    config = upstream("server", command=runner, args=ARGS[runner], env={VARIABLES[runner]: registry.url}, allow={})
    started(user, config).gateway.stop()

    registry.shutdown()
    registry.server_close()

    started(user, config)


@pytest.mark.parametrize("runner", REGISTRIES)
def test_a_package_that_the_registry_lacks_is_named(user, runner):
    user.install_uv()
    env = {VARIABLES[runner]: user.web(REGISTRIES[runner]([])).url}
    absent = f"{PACKAGE}x"

    gateway = user.serve(upstream("server", command=runner, args=[*ARGS[runner][:-1], absent], env=env, allow={}))

    assert absent in gateway.sources()["server"]["error"]
