"""The audit file and the JSON log."""

import json
from datetime import datetime

import pytest

from harness import eventually, say, use

CONFIG = """
    log = { format = "json", file = "log.jsonl", level = "debug" }
    audit.file = "audit.jsonl"
    plugins.probe = { source = "${PROBE}", allow.tools = ["probe__echo"] }
    callers.ann = { key = "ann-s3cret", secrets.team = "team-s3cret", agent_ids = ["laptop"] }
    callers.narrow = { key = "narrow-s3cret", tools = ["probe__echo"] }
    callers.boss = { key = "boss-s3cret", approve = ["*"] }
    policies = [
        { source = "builtin:rules", config = { deny = ["probe__hog"], confirm = ["probe__count"] } },
        { source = "${PROBE_POLICY}", tools = ["probe__spin"], config.before.answer = "from the policy" },
    ]
"""


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    return module_lab.serve(model.config() + CONFIG).with_key("ann-s3cret")


def lines(gateway, file="audit.jsonl", **wanted):
    """The whole lines that have these fields."""
    written = map(json.loads, (gateway.directory / file).read_text().split("\n")[:-1])
    return [line for line in written if wanted.items() <= line.items()]


def audited(gateway, **wanted):
    return eventually(lambda: lines(gateway, **wanted))


def test_a_call_is_recorded_with_who_what_and_how_it_ended(gateway):
    gateway.with_headers({"X-API-Key": "ann-s3cret", "X-Agent-Id": "laptop"}).call("probe__echo", text="hi")
    (line,) = audited(gateway, agent_id="laptop")
    expected = {"message": "call", "caller": "ann", "tool": "probe__echo", "verdict": "allowed", "outcome": "ok"}
    assert {field: line[field] for field in expected} == expected
    assert datetime.fromisoformat(line["timestamp"]).tzinfo
    assert line["millis"] >= 0
    assert "task" not in line


@pytest.mark.parametrize(
    ("tool", "verdict", "outcome"),
    [
        ("probe__hog", "denied", "denied"),
        ("probe__spin", "answered", "ok"),
        ("probe__trap", "allowed", "failed"),
    ],
)
def test_each_verdict_and_outcome_is_recorded(gateway, tool, verdict, outcome):
    task = gateway.a2a.send({}, skill=tool)
    (line,) = audited(gateway, task=task["id"])
    assert (line["tool"], line["verdict"], line["outcome"]) == (tool, verdict, outcome)


def test_a_call_beyond_the_callers_tools_is_recorded_too(gateway):
    assert gateway.with_key("narrow-s3cret").call("probe__env").failed("denied")
    (line,) = audited(gateway, caller="narrow")
    assert (line["tool"], line["verdict"]) == ("probe__env", "denied")


def test_the_models_and_a_plugins_calls_are_recorded_under_their_caller(gateway, model):
    model.script(use("probe__call", name="probe__echo", arguments={"text": "hi"}), say("Done."))
    task = gateway.a2a.send("Go")
    (outer,) = audited(gateway, task=task["id"], tool="probe__call")
    (inner,) = audited(gateway, task=task["id"], tool="probe__echo")
    assert outer["caller"] == inner["caller"] == "ann"
    assert inner["path"].startswith(outer["path"] + "/")


@pytest.mark.parametrize(
    ("decision", "verdict", "outcome"), [("approve", "approved", "ok"), ("reject", "rejected", "denied")]
)
def test_a_decision_is_recorded_with_its_author(gateway, decision, verdict, outcome):
    task = gateway.a2a.send({}, skill="probe__count")
    assert gateway.with_key("boss-s3cret").post(f"/api/v1/tasks/{task['id']}/{decision}").status == 200
    audited(gateway, task=task["id"], verdict=verdict, approver="boss", outcome=outcome)
    (decided,) = audited(gateway, task=task["id"], message="decision")
    assert (decided["tool"], decided["approver"], decided["approved"]) == (
        "probe__count",
        "boss",
        decision == "approve",
    )
    assert [line["verdict"] for line in lines(gateway, task=task["id"], message="call")] == ["held", verdict]


def test_a_resumed_skill_does_not_record_its_earlier_calls_again(gateway):
    steps = [{"op": "call", "name": "probe__echo", "arguments": {"text": "hi"}}, {"op": "ask", "text": "Go on?"}]
    task = gateway.a2a.send({"steps": steps}, skill="probe__script")
    assert gateway.a2a.send("Yes", task=task["id"]).state == "completed"
    audited(gateway, task=task["id"], tool="probe__script", outcome="ok")
    assert len(lines(gateway, task=task["id"], tool="probe__echo")) == 1


def test_the_audit_file_has_no_keys_arguments_or_results(gateway):
    assert gateway.call("probe__echo", text=["wrong-s3cret"]).failed("invalid")
    audited(gateway, task=gateway.a2a.send("argument-s3cret", skill="probe__echo")["id"])
    assert "s3cret" not in (gateway.directory / "audit.jsonl").read_text()


def test_each_log_line_is_json_and_a_plugins_line_has_its_task(gateway):
    text = 'two\n{"message": "forged"}'
    task = gateway.a2a.send({"steps": [{"op": "log", "text": text}]}, skill="probe__script")
    eventually(lambda: [line for line in lines(gateway, "log.jsonl", task=task["id"]) if "forged" in line["message"]])
    assert all({"timestamp", "level", "message"} <= line.keys() for line in lines(gateway, "log.jsonl"))
    assert not lines(gateway, "log.jsonl", message="forged")


def test_with_no_audit_file_calls_are_in_the_readable_log(lab):
    gateway = lab.serve('plugins.calc.source = "builtin:calc"')
    task = gateway.a2a.send("6 * 7", skill="calc__evaluate")
    (line,) = eventually(lambda: [line for line in gateway.log.splitlines() if "allowed" in line])
    assert all(word in line for word in ("calc__evaluate", "anonymous", task["id"]))
    assert not line.startswith("{")


def test_the_audit_file_is_appended_to_whatever_the_log_level(lab):
    lab.write("sandgate.toml", 'log.file = "off"\naudit.file = "audit.jsonl"\nplugins.calc.source = "builtin:calc"')
    for _ in range(2):
        lab.cli("call", "calc__evaluate", '{"expression": "1"}', SANDGATE_LOG="error").check_returncode()
    assert [line["caller"] for line in lines(lab)] == ["local", "local"]


def test_an_audit_file_that_cannot_be_written_stops_the_start(lab):
    lab.write("taken", "")
    lab.write("sandgate.toml", 'audit.file = "taken/audit.jsonl"')
    result = lab.cli("serve", "--listen", "127.0.0.1:0")
    assert result.returncode == 2
    assert "audit" in result.stderr
