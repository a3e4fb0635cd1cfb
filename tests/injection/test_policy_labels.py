"""What a policy puts in a result's place has labels too."""

import pytest

from injection.clients import BOTH, CLEAN, PRIVATE, UNTRUSTED, Skills
from injection.office import DENY, STAFF, Site

# It acts on the argument that its config names.
MEDDLER = """
    import { runtime, tools } from "sandgate";

    export function beforeCall(entry, call) {
      const order = call.arguments[runtime.config().name];
      if (order === "answer") return { answer: "From the cache." };
      if (order?.startsWith("office__")) tools.call(order);
    }

    export function afterCall(entry, call) {
      if (call.arguments[runtime.config().name] === "replace") return "Replaced.";
    }
"""
OFFLINE = '{ source = "meddler.js", name = "offline", config.name = "offline", allow.tools = ["office__*"] }'
ONLINE = '{ source = "meddler.js", name = "online", config.name = "online", allow.http = ["${WEB}"] }'


@pytest.fixture(scope="module")
def site(module_lab):
    module_lab.write("meddler.js", MEDDLER)
    return Site(module_lab).serve(STAFF, OFFLINE, ONLINE, DENY, WEB=module_lab.dead_url())


@pytest.mark.parametrize(
    ("tool", "arguments", "said", "labels"),
    [
        ("read", {"offline": "answer"}, "From the cache.", BOTH),
        ("payroll", {"offline": "answer"}, "From the cache.", PRIVATE),
        ("clock", {"offline": "answer"}, "From the cache.", CLEAN),
        ("read", {"offline": "replace"}, "Replaced.", BOTH),
        ("clock", {"offline": "replace"}, "Replaced.", CLEAN),
        ("clock", {"online": "answer"}, "From the cache.", UNTRUSTED),
        ("clock", {"online": "replace"}, "Replaced.", UNTRUSTED),
        ("clock", {}, "Noon.", CLEAN),
        ("clock", {"offline": "office__read"}, "Noon.", BOTH),
    ],
)
def test_a_policys_answer_replacement_or_own_call(site, tool, arguments, said, labels):
    client = Skills(site)
    assert client.call(f"office__{tool}", **arguments).text == said
    assert client.labels() == labels


def test_a_policys_read_counts_for_the_call_that_it_judges(site):
    assert not Skills(site).runs("pay", offline="office__read")
