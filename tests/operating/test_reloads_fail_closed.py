"""No state that a config passes through on its way opens the gateway, and no failure keeps a key alive."""

import time

import pytest

from harness import eventually
from operating.issuer import Issuer
from operating.reloads import hang_up, outcomes, rewrite

PROBE = 'plugins.probe.source = "${PROBE}"\n'
BROKEN = 'plugins.broken.source = "broken.wasm"\n'
POLICY = 'policies = [{ source = "builtin:rules", config.deny = ["probe__count"] }]\n'
ANN = 'callers.ann.key = "ann-key"\n'
BOB = 'callers.bob.key = "bob-key"\n'
ROOT = 'callers.root = { key = "root-key", admin = true }\n'


def status(gateway, key=None, path="/api/v1/me"):
    return gateway.http.get(path, headers={"Authorization": f"Bearer {key}"} if key else {}).status_code


def stays(check, seconds=2.0):
    """Checks for longer than a watcher takes to notice a change."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert check()
        time.sleep(0.1)


@pytest.mark.parametrize("signalled", [False, True], ids=["watched", "SIGHUP"])
def test_a_file_that_is_still_empty_is_not_loaded(lab, signalled):
    gateway = lab.serve(PROBE + ANN)
    task = gateway.with_key("ann-key").a2a.send("private", skill="probe__echo")["id"]
    path = f"/api/v1/tasks/{task}"
    with (lab.directory / "sandgate.toml").open("w") as file:
        if signalled:
            hang_up(gateway)
        stays(lambda: (status(gateway, None, path), status(gateway, "ann-key", path)) == (401, 200))
        file.write(PROBE + ANN + BOB)
    eventually(lambda: status(gateway, "bob-key") == 200)


@pytest.mark.parametrize("signalled", [False, True], ids=["watched", "SIGHUP"])
def test_a_file_that_has_its_tools_but_not_yet_its_policy_is_not_loaded(lab, signalled):
    gateway = lab.serve(ANN + PROBE + POLICY)
    ann = gateway.with_key("ann-key")
    with (lab.directory / "sandgate.toml").open("w") as file:
        print(ANN + PROBE, file=file, flush=True)
        if signalled:
            hang_up(gateway)
        stays(lambda: ann.call("probe__count").failed("denied"))
        file.write(POLICY + BOB)
    eventually(lambda: status(gateway, "bob-key") == 200)
    assert ann.call("probe__count").failed("denied")


def test_a_half_written_env_file_is_not_loaded(lab):
    lab.write(".env", "ANN_KEY=ann-key\n")
    gateway = lab.serve('callers.ann.key = "${ANN_KEY}"')
    with (lab.directory / ".env").open("w") as file:
        print("ANN_KEY=new", end="", file=file, flush=True)
        hang_up(gateway)
        stays(lambda: status(gateway, "new") == 401)
        file.write("-key\n")
    eventually(lambda: status(gateway, "new-key") == 200)


def test_removing_a_policy_needs_sighup(lab):
    gateway = lab.serve(PROBE + POLICY)
    outcome = rewrite(gateway, PROBE)
    assert gateway.call("probe__count").failed("denied")
    assert "Reload failed" in outcome
    assert "SIGHUP" in outcome
    hang_up(gateway)
    eventually(lambda: gateway.call("probe__count").status == 200)


def test_removing_the_last_caller_closes_the_gateway_until_a_restart(lab):
    gateway = lab.serve(PROBE + ANN)
    rewrite(gateway, PROBE)
    assert [status(gateway, key) for key in (None, "ann-key", "any-key")] == [401] * 3
    before = len(outcomes(gateway))
    hang_up(gateway)
    eventually(lambda: outcomes(gateway)[before:])
    assert [status(gateway, key) for key in (None, "ann-key", "any-key")] == [401] * 3
    gateway.stop()
    assert lab.serve().call("probe__echo", text="hi").text == "hi"


def test_callers_and_roles_change_while_the_rest_of_the_reload_fails(lab):
    lab.write("broken.wasm", b"not a component")
    cat = 'callers.cat = { key = "cat-key", roles = ["staff"] }\n'
    gateway = lab.serve(PROBE + ANN + cat + 'roles.staff.tools = ["probe__*"]')
    assert "Reload failed" in rewrite(gateway, PROBE + BROKEN + BOB + cat + 'roles.staff.tools = ["probe__echo"]')
    assert [status(gateway, key) for key in ("ann-key", "bob-key")] == [401, 200]
    assert list(gateway.with_key("cat-key").tools()) == ["probe__echo"]


def test_so_do_the_issuer_and_the_consent_to_anonymous_callers(lab):
    lab.write("broken.wasm", b"not a component")
    issuer = lab.enter_context(Issuer())
    gateway = lab.serve(issuer.config() + "allow_anonymous = true\n" + ANN)
    keys = (None, issuer.token(), "ann-key")
    assert [status(gateway, key) for key in keys] == [200, 200, 200]
    assert "Reload failed" in rewrite(gateway, BROKEN + ANN)
    assert [status(gateway, key) for key in keys] == [401, 401, 200]


def test_a_caller_goes_even_when_a_policy_may_not(lab):
    gateway = lab.serve(PROBE + POLICY + ANN + BOB)
    rewrite(gateway, PROBE + BOB)
    assert status(gateway, "ann-key") == 401
    assert gateway.with_key("bob-key").call("probe__count").failed("denied")


@pytest.mark.parametrize(("fault", "word"), [(BROKEN, "broken"), ("colour = 1", "colour")], ids=["plugin", "key"])
def test_a_failed_reload_shows_until_one_succeeds(lab, fault, word):
    def seen():
        lines = root.http.get("/metrics").text.splitlines()
        gauge = [float(line.split()[1]) for line in lines if line.startswith("sandgate_last_reload_successful ")]
        return gauge, root.get("/api/v1/overview").get("reloadFailure")

    lab.write("broken.wasm", b"not a component")
    root = lab.serve(ROOT).with_key("root-key")
    rewrite(root, ROOT + fault)
    eventually(lambda: seen()[1], 10)
    gauge, failure = seen()
    assert gauge == [0]
    assert failure["at"]
    assert word in failure["message"]
    rewrite(root, ROOT + ANN)
    eventually(lambda: seen() == ([1], None))


@pytest.mark.parametrize(
    "damaged",
    [
        PROBE + 'callers.ann = { key = "ann-key", tools = ["*"] }\n' + BOB,
        PROBE + ANN + BOB + POLICY.replace(', config.deny = ["probe__count"]', ""),
        PROBE + BROKEN + ANN + BOB + POLICY.replace("probe__count", "probe__*"),
    ],
    ids=["its policy is gone", "its policy is empty", "its new policy waits for a broken plugin"],
)
def test_a_reload_that_is_refused_gives_nobody_more(lab, damaged):
    lab.write("broken.wasm", "no component")
    gateway = lab.serve(PROBE + 'callers.ann = { key = "ann-key", tools = ["probe__count"] }\n' + ROOT + POLICY)
    assert "Reload failed" in rewrite(gateway, damaged)
    ann = gateway.with_key("ann-key")
    assert ann.call("probe__echo", text="hello").failed("denied")
    assert ann.call("probe__count").failed("denied")
    assert (status(gateway, "bob-key"), status(gateway, "root-key")) == (401, 401)
