"""Components that were compiled against the first WIT still run. Never rebuild those in `plugins/`.

The skill is `tests/guests/c`, which imports every function; the policy is `probe_policy`, and the translator is the
bundled `skills`, each as it was in that release.
"""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import SDKS, Response, eventually, say, use

CONFIG = """
upstreams.everything.command = "${NODE_BIN}/mcp-server-everything"
upstreams.travel = { a2a = "${TRAVEL}", translator = "${RELEASED}/translator.wasm", streaming = false }
plugins.calc.source = "builtin:calc"
plugins.notes = { source = "builtin:notes", allow.kv = true }

[plugins.old]
source = "${RELEASED}/skill.wasm"
config = { team = "support" }
allow.tools = ["calc__*", "everything__echo"]
allow.upstreams = ["everything", "travel"]
allow.llm = true
allow.kv = true
allow.http = ["${WEB}"]
"""

# Each has a calculator of its own name to judge.
POLICIES = {
    "rewritten": '{ before.arguments.expression = "2" }',
    "answered": '{ before.answer = "early" }',
    "denied": '{ before = "deny" }',
    "held": '{ before.confirm = "Sure?" }',
    "replaced": '{ after.replace = "late" }',
    "failed": '{ after = "fail" }',
}
POLICY = """
[plugins.{name}]
source = "builtin:calc"

[[policies]]
name = "{name}-policy"
source = "${{RELEASED}}/policy.wasm"
tools = ["{name}__*"]
config = {config}
"""


@pytest.fixture(scope="module")
def peers(module_lab):
    web = module_lab.web(lambda request: Response({"got": request.json}, 201, {"X-Reply": "yes"}))
    return SimpleNamespace(web=web, model=module_lab.model(), travel=SDKS["1.0"].agent(module_lab))


@pytest.fixture(scope="module")
def gateway(module_lab, peers):
    policies = "".join(POLICY.format(name=name, config=config) for name, config in POLICIES.items())
    places = {"RELEASED": Path(__file__).with_name("plugins") / "0.1.0", "WEB": peers.web.url}
    return module_lab.serve(peers.model.config() + CONFIG + policies, TRAVEL=peers.travel.url, **places)


def test_the_skill_describes_its_tools_and_fails_with_its_own_words(gateway):
    assert gateway.tools()["old__echo"]["description"] == "Gives the text back."
    assert gateway.call("old__refuse").failed("not-found", "There is no such order.")


def test_tools(gateway):
    assert gateway.call("old__use_tools").data == {"listed": 2, "one": "42", "all": ["5", "denied"]}


def test_mcp(gateway):
    result = gateway.call("old__use_mcp").data
    assert "Oslo" in json.dumps(result.pop("messages"))
    assert result == {"tool": "echo", "called": "Echo: hi", "parts": 1, "prompt": "simple-prompt"}


def test_a2a(gateway):
    result = gateway.call("old__use_a2a").data
    assert (result["name"], result["texts"]) == ("Travel agent", ["Which city?", "Booked Oslo"])
    assert result["states"] == ["input-required", "completed", "canceled"]


def test_llm(gateway, peers):
    def repeat_result(request):
        return say(request.results[-1])

    calls = [use("calc__evaluate", expression=expression) for expression in ("6 * 7", "6 + 7")]
    peers.model.script(calls[0], repeat_result, calls[1], repeat_result)
    assert gateway.call("old__use_llm").data == ["42", "13"]


def test_task(gateway):
    task = gateway.a2a.send("{}", skill="old__use_task")
    text, file, data = task.parts
    assert (text["text"], file["filename"]) == ("text", "a.txt")
    assert data["data"] == {"caller": "anonymous", "task": task["id"]}

    task = gateway.a2a.send("{}", skill="old__use_ask")
    assert gateway.a2a.send("Ada", task=task["id"]).status_text == "[old] How many?"
    assert gateway.a2a.send("2", task=task["id"]).text == "Ada 3"


def test_runtime(gateway):
    result = gateway.call("old__use_runtime").data
    assert result == {"config": {"team": "support"}, "seconds": pytest.approx(time.time(), abs=600), "bytes": 5}
    assert eventually(lambda: "logged by the guest" in gateway.log and "printed by the guest" in gateway.log)


def test_kv(gateway):
    assert gateway.call("old__use_kv").data == {"a": 11, "b": None, "keys": ["a", "c"]}


def test_http(gateway, peers):
    result = gateway.call("old__use_http", url=peers.web.url).data
    assert result == {"status": 201, "header": "yes", "body": {"got": {"n": 1}}}


def test_each_verdict_and_review_of_the_policy(gateway):
    replies = {name: gateway.call(f"{name}__evaluate", expression="1") for name in POLICIES}
    assert [replies[name].text for name in ("rewritten", "answered", "replaced")] == ["2", "early", "late"]
    assert replies["denied"].failed("denied", "told to deny")
    assert replies["failed"].failed("failed", "told to fail")
    assert replies["held"].body["task"]["metadata"]["waiting"]["summary"] == "Sure?"


def test_the_translator(gateway):
    assert gateway.call("travel__talk", message="to Oslo").text == "echo: to Oslo"
