"""Where roles give tools, having no role gives none."""

import pytest

from harness import say, use
from operating.issuer import Issuer

CONFIG = """
    allow_anonymous = true
    plugins.probe.source = "${PROBE}"
    roles.intern.tools = ["probe__echo"]
    roles.patient.requests_per_minute = 1000

    [callers]
    intern = { key = "intern-key", roles = ["intern"] }
    counter = { key = "counter-key", tools = ["probe__count"] }
    root = { key = "root-key", admin = true }
    plain.key = "plain-key"
    approver = { key = "approver-key", approve = ["*"] }
    patient = { key = "patient-key", roles = ["patient"] }
"""
UNLISTED = {
    "a token with no role": lambda issuer: issuer.token(),
    "a token with an unknown role": lambda issuer: issuer.token(roles=["itnern"]),
    "a plain key": lambda _: "plain-key",
    "a key that only approves": lambda _: "approver-key",
    "a role with only a limit": lambda _: "patient-key",
    "no key": lambda _: None,
}


@pytest.fixture(scope="module")
def issuer(module_lab):
    return module_lab.enter_context(Issuer())


@pytest.fixture(scope="module")
def gateway(module_lab, model, issuer):
    return module_lab.serve(model.config() + issuer.config() + CONFIG)


@pytest.mark.parametrize("who", UNLISTED)
def test_a_caller_that_is_given_no_tools_has_none(gateway, issuer, who):
    key = UNLISTED[who](issuer)
    caller = gateway.with_key(key) if key else gateway
    assert caller.call("probe__count").status in (403, 404)
    assert caller.tools() == {}


def test_nor_has_the_model_any_for_it(gateway, model):
    model.script(use("probe__count"), say("Done."))
    gateway.with_key("plain-key").a2a.send("Count")
    assert model.seen[0].tools == {}
    assert "probe__count" in model.seen[1].results[0]


def test_a_caller_has_what_it_or_its_roles_list_and_an_admin_has_all(gateway, issuer):
    assert list(gateway.with_key("intern-key").tools()) == ["probe__echo"]
    assert list(gateway.with_key(issuer.token(roles=["intern"])).tools()) == ["probe__echo"]
    assert list(gateway.with_key("counter-key").tools()) == ["probe__count"]
    assert gateway.with_key("root-key").call("probe__count").text == "1"


def test_tools_for_anonymous_callers_take_none_from_the_others(lab):
    gateway = lab.serve("""
        allow_anonymous = true
        plugins.probe.source = "${PROBE}"
        roles.anonymous.tools = ["probe__echo"]
        callers.ann.key = "ann-key"
    """)
    assert list(gateway.tools()) == ["probe__echo"]
    assert gateway.with_key("ann-key").call("probe__count").text == "1"


@pytest.mark.parametrize(
    "named",
    [
        'roles.intern.tools = ["calc__*"]',
        'policies = [{ source = "builtin:rules", config.rules = [{ roles = ["intern"], action = "allow" }] }]',
    ],
    ids=["by a table", "by a rule"],
)
def test_a_misspelt_role_is_a_config_error(lab, named):
    def check(role):
        caller = f'callers.ann = {{ key = "ann-key", roles = ["{role}"] }}'
        lab.write("sandgate.toml", f'plugins.calc.source = "builtin:calc"\n{named}\n{caller}')
        return lab.cli("check")

    misspelt = check("itnern")
    assert misspelt.returncode == 2
    assert "itnern" in misspelt.stderr
    assert check("intern").returncode == 0


def test_roles_may_be_mere_labels_where_the_config_names_none(lab):
    lab.write("sandgate.toml", 'callers.ann = { key = "ann-key", roles = ["staff"] }')
    assert lab.cli("check").returncode == 0
