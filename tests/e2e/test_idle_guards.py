"""A guard that can never match is a config error."""

import pytest

from harness import eventually, sandgate

CALC = 'plugins.calc.source = "builtin:calc"\n'


def rules(setting):
    return f'[[policies]]\nsource = "builtin:rules"\n{setting}'


GUARDS = {
    "a policy's tools": rules('tools = ["PATTERN"]'),
    "hide": rules('config.hide = ["PATTERN"]'),
    "deny": rules('config.deny = ["PATTERN"]'),
    "deny, as one text": rules('config.deny = "PATTERN"'),
    "confirm": rules('config.confirm = ["PATTERN"]'),
    "pin": rules('config.pin."PATTERN".expression = "1"'),
    "rename": rules('config.rename."PATTERN" = "sum"'),
    "describe": rules('config.describe."PATTERN" = "Sums."'),
    "a rule's tools": rules('config.rules = [{ tools = ["PATTERN"], action = "deny" }]'),
    "an agent's tools": 'agent.tools = ["PATTERN"]',
    "an agent's publish": 'agents.other.publish = ["PATTERN"]',
    "hints": 'tools."PATTERN".read_only = false',
}
GRANTS = {
    "a caller's tools": 'callers.ann = { key = "ann-key", tools = ["PATTERN"] }',
    "a caller's approve": 'callers.ann = { key = "ann-key", approve = ["PATTERN"] }',
    "a role's tools": 'roles.staff.tools = ["PATTERN"]',
    "a role's approve": 'roles.staff.approve = ["PATTERN"]',
    "a plugin's tools": 'plugins.calc.allow.tools = ["PATTERN"]',
}


def check(lab, config, pattern=""):
    lab.write("sandgate.toml", CALC + config.replace("PATTERN", pattern))
    return lab.cli("check")


@pytest.mark.parametrize("guard", GUARDS)
def test_a_name_without_its_source_is_an_error_that_suggests_the_id(lab, guard):
    result = check(lab, GUARDS[guard], "evaluate")
    assert result.returncode == 2
    assert "calc__evaluate" in result.stderr


def test_a_gateway_does_not_start_with_a_misspelt_source(lab):
    lab.write("sandgate.toml", CALC + GUARDS["deny"].replace("PATTERN", "calk__*"))
    process = lab.spawn("sandgate", [sandgate(), "serve", "--listen", "127.0.0.1:0"])
    eventually(lambda: process.popen.poll() is not None or "Listening" in process.log)
    assert process.popen.poll() == 2
    assert "calk__*" in process.log


@pytest.mark.parametrize("pattern", ["*", "*evaluate", "c?lc__*", "ca*", "*__evaluate"])
def test_a_wildcard_may_stand_for_the_source(lab, pattern):
    result = check(lab, GUARDS["deny"], pattern)
    assert result.returncode == 0, result.stderr
    assert "matches no" not in result.stdout


def test_a_tool_that_a_real_source_lacks_is_only_a_warning(lab):
    result = check(lab, GUARDS["deny"], "calc__delete")
    assert result.returncode == 0, result.stderr
    assert '"calc__delete" matches no tool' in result.stdout


@pytest.mark.parametrize("grant", GRANTS)
def test_a_grant_that_gives_nothing_is_only_a_warning(lab, grant):
    result = check(lab, GRANTS[grant], "calk__*")
    assert result.returncode == 0, result.stderr
    assert "calk__*" in result.stdout + result.stderr


@pytest.mark.parametrize("action", ["deny", "confirm"])
@pytest.mark.parametrize(("key", "right", "wrong"), [("callers", "ann", "anne"), ("roles", "intern", "itnern")])
def test_a_rule_for_nobody_is_an_error(lab, action, key, right, wrong):
    people = 'roles.intern = {}\ncallers.ann = { key = "ann-key", roles = ["intern"] }\n'
    config = people + rules(f'config.rules = [{{ {key} = ["PATTERN"], action = "{action}" }}]')
    result = check(lab, config, wrong)
    assert result.returncode == 2
    assert wrong in result.stderr
    assert check(lab, config, right).returncode == 0


def test_a_rule_on_an_argument_that_no_tool_has_is_named(lab):
    config = rules('config.rules = [{ arguments = { PATTERN = "1*" }, action = "deny" }]')
    assert 'the argument "expresion"; the nearest is expression' in check(lab, config, "expresion").stdout
    assert "the argument" not in check(lab, config, "expression").stdout
