"""A task wakes in a gateway whose config has changed. It gets today's rights, and keeps what it has done."""

from types import SimpleNamespace

import pytest

from durability.scripts import answer, approve, ask, at_rest, call, caught, crash, http, is_held, results, run, write
from harness import Task, eventually, say, use

CONFIG = """
agent.instructions = "{instructions}"
upstreams.ledger = {{ openapi = "{url}/openapi.json", base_url = "{url}" }}
upstreams.audit = {{ openapi = "{url}/openapi.json", base_url = "{url}" }}
callers.boss = {{ key = "boss-key", admin = true }}
callers.clerk = {{ key = "clerk-key", tools = {clerk_tools} }}
{leaver}

[plugins.probe]
source = "${{PROBE}}"
allow = {{ tools = {granted}, http = ["{url}"] }}
secrets."{url}".headers.Authorization = "{secret}"

# Leaves the mark "audited" on the ledger for each call that it judges.
[[policies]]
name = "steady"
source = "${{PROBE_POLICY}}"
tools = ["ledger__write"]
config.before.call = "audit__write"
allow.tools = ["audit__write"]

[[policies]]
name = "auditor"
source = "builtin:rules"
tools = ["audit__write"]
config.pin.audit__write.key = "audited"

[[policies]]
source = "builtin:rules"
tools = ["ledger__put", "audit__put"]
config.pin.audit__put.key = "{pinned}"
config.rules = [{{ arguments.key = "{forbidden}", action = "deny", reason = "Not any more." }}]
config.default = "confirm"
"""

EARLIER = {
    "instructions": "Be brief.",
    "clerk_tools": ["*"],
    "leaver": 'callers.leaver.key = "leaver-key"',
    "granted": ["ledger__*"],
    "secret": "old-secret-1",
    "pinned": "as-approved",
    "forbidden": "nothing",
}
LATER = {
    "instructions": "Be kind.",
    "clerk_tools": ["probe__*", "audit__*"],
    "leaver": "",
    "granted": ["ledger__write", "ledger__put"],
    "secret": "new-secret-2",
    "pinned": "something-else",
    "forbidden": "forbidden",
}


@pytest.fixture(scope="module")
def woken(module_lab, ledger):
    model = module_lab.model(use("probe__ask", text="Well?"), lambda request: say(request.system))
    gateway = module_lab.serve(model.config() + CONFIG.format(url=ledger.url, **EARLIER))
    clerk = gateway.with_key("clerk-key")
    signed = http("POST", ledger.at("signed"))
    tasks = {
        "chat": clerk.a2a.send("Hello"),
        "grant": run(clerk, ask(), caught(call("ledger__read", key="ungranted"))),
        "used grant": run(clerk, call("ledger__read", key="granted"), ask()),
        "secret": run(clerk, signed, ask(), signed),
        "verdict": run(clerk, write("judged"), ask()),
        "leaver": run(gateway.with_key("leaver-key"), ask(), http("POST", ledger.at("left"))),
        "narrowed": clerk.a2a.send({"key": "narrowed"}, skill="ledger__put"),
        "forbidden": run(clerk, call("ledger__put", key="forbidden")),
        "unchanged": run(clerk, call("ledger__put", key="unchanged")),
        "rewritten": clerk.a2a.send({}, skill="audit__put"),
    }
    gateway = crash(module_lab, gateway, model.config() + CONFIG.format(url=ledger.url, **LATER))
    boss, clerk = gateway.with_key("boss-key"), gateway.with_key("clerk-key")

    def approved(name):
        approve(boss, tasks[name])
        return at_rest(clerk, tasks[name])

    return SimpleNamespace(boss=boss, tasks=tasks, approved=approved, answered=lambda name: answer(clerk, tasks[name]))


def test_a_conversation_goes_on_under_new_instructions(woken):
    assert woken.answered("chat").text == "Be kind."


def test_a_grant_that_was_withdrawn_is_gone(woken, ledger):
    assert results(woken.answered("grant"))[1].startswith("ERROR denied")
    assert ledger.count("ungranted") == 0


def test_a_call_that_ended_under_an_earlier_grant_keeps_its_result(woken, ledger):
    assert results(woken.answered("used grant")) == ["did granted", "yes"]
    assert ledger.count("granted") == 1


def test_secrets_are_the_current_ones_and_are_never_stored(woken, ledger):
    assert woken.answered("secret").state == "completed"
    assert [request.headers["Authorization"] for request in ledger.seen("signed")] == ["old-secret-1", "new-secret-2"]
    stored = b"".join(file.read_bytes() for file in woken.boss.directory.glob("sandgate.db*"))
    assert [word for word in (b"did signed", b"-secret-", b"clerk-key") if word in stored] == [b"did signed"]


def test_a_policy_does_not_judge_a_finished_call_again(woken, ledger):
    assert results(woken.answered("verdict")) == ["did judged", "yes"]
    assert ledger.count("audited") == 1


def test_the_task_of_a_removed_caller_is_denied(woken, ledger):
    path = f"/api/v1/tasks/{woken.tasks['leaver']['id']}"
    woken.boss.post(f"{path}/answer", {"text": "yes"})
    eventually(lambda: Task(woken.boss.get(path)).failed("denied", "leaver"))
    assert ledger.count("left") == 0


def test_an_approval_does_not_give_a_caller_a_tool_that_it_has_lost(woken, ledger):
    assert woken.approved("narrowed").state == "failed"
    assert ledger.count("narrowed") == 0


def test_a_changed_policy_may_deny_what_was_approved(woken, ledger):
    assert woken.approved("forbidden").failed("denied", "Not any more.")
    assert ledger.count("forbidden") == 0


def test_an_approval_stands_if_the_changed_policy_asks_for_the_same_call(woken):
    assert results(woken.approved("unchanged")) == ["did unchanged"]


def test_an_approval_does_not_cover_other_arguments(woken, ledger):
    task = woken.approved("rewritten")
    assert is_held(task) or task.failed("denied")
    assert (ledger.count("as-approved"), ledger.count("something-else")) == (0, 0)
