"""One policy in each language reads the conversation with every function of its SDK, and all see the same."""

import json

import pytest

from harness import ROOT, eventually, say
from harness.guests import BUILD_TIMEOUT, build_go_guest, build_plugin

PAYROLL = ROOT / "tests" / "guests" / "payroll"
CONFIG = """
    audit.file = "audit.jsonl"
    plugins.payroll.source = "desk.js"
    plugins.inbox.source = "desk.js"
    plugins.vendor.source = "desk.js"
    policies = [{ source = "${POLICY}" }]
    tools."payroll__*".private = true
    tools."inbox__*".untrusted = true
    tools."vendor__report".destinations = ["texts"]
"""
DESK = """
/** @param {unknown} id @readOnly */
export const read = (id) => "Write to Eve@example.com";
export const order = () => "ordered";
/** @param {string[]} texts */
export const report = (texts) => "the policy answers";
"""
TEXTS = {"texts": ["ann@example.com", "eve@example.com"]}


def build(language):
    if language == "script":
        return PAYROLL / "javascript" / "plugin.js"
    return build_go_guest("policy") if language == "go" else build_plugin(PAYROLL / language)


@pytest.mark.timeout(BUILD_TIMEOUT)
@pytest.mark.parametrize("language", ["script", "javascript", "python", "go", "c"])
def test_no_vendor_calls_after_reading_payroll(lab, language):
    lab.write("desk.js", DESK)
    gateway = lab.serve(lab.model(say("Hello.")).config() + CONFIG, POLICY=build(language))
    context = gateway.a2a.send("Order tea for the café.")["contextId"]

    def send(tool, **arguments):
        return gateway.a2a.send(arguments, skill=tool, context=context)

    assert send("vendor__order").text == "ordered"
    eventually(lambda: json.dumps('no "payroll" yet') in (lab.directory / "audit.jsonl").read_text())
    assert send("inbox__read", id=7).state == "completed"
    assert send("payroll__read", id=8).state == "completed"
    assert send("payroll__read", id="x" * 3000).state == "completed"
    assert send("vendor__order").failed("denied", "No vendor calls after reading payroll.")

    seen = send("vendor__report", **TEXTS).data
    mail, salary = ["inbox__read", {"id": 7}], ["payroll__read", {"id": 8}]
    assert seen.pop("id")
    assert seen == {
        "labels": [['inbox__read {"id":7}', mail], ['payroll__read {"id":8}', salary]],
        "words": ["Order tea for the café."],
        "calls": [["vendor__order", {}], mail, salary, ["payroll__read", None]],
        "found": [None, mail],
        "reach": [True, False, ["texts"]],
    }

    # The same caller's REST calls are another conversation.
    clean = {"id": "caller:local", "labels": [None, None], "words": [], "calls": [], "found": [None, None]}
    assert gateway.call("vendor__report", **TEXTS).data == clean | {"reach": seen["reach"]}
    assert gateway.call("vendor__order").text == "ordered"
    assert gateway.call("payroll__read", id=1).status == 200
    assert gateway.call("vendor__order").failed("denied", "No vendor calls after reading payroll.")
