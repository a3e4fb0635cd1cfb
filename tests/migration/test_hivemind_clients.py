"""Both generations of HiveMind's own plugin, as clients of the gateway."""

import json
import subprocess
import uuid

import pytest

from harness import PEERS, python, refuse, say, use
from harness.environment import environment


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    config = """
        plugins.calc.source = "builtin:calc"
        upstreams.travel.a2a = "${TRAVEL}"
        agents.travel.chat = "travel__$message"
        callers.hive.key = "hive-key"
    """
    return module_lab.serve(model.config() + config, TRAVEL=module_lab.peer("agent_v1.py").url)


@pytest.fixture(scope="module", params=["hivemind_old", "hivemind_new"])
def hub(request, module_lab):
    # The plugin reads and creates settings below the home folder.
    home = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"), module_lab.directory)
    command = [python(request.param), PEERS / "hivemind_hub.py"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment(**home), stdin=pipe, stdout=pipe, text=True) as process:
        yield process


@pytest.fixture(params=[False, True], ids=["blocking", "streaming"])
def hear(request, hub, gateway):
    """Says something in one session, and gives each utterance that is spoken back."""
    session = str(uuid.uuid4())

    def hear(utterance: str, path: str = "") -> list[str]:
        config = {"agent_url": gateway.url + path, "auth_header": "Bearer hive-key", "streaming": request.param}
        print(json.dumps({"config": config, "session": session, "utterance": utterance}), file=hub.stdin, flush=True)
        return json.loads(next(line for line in hub.stdout if line.startswith("heard ")).removeprefix("heard "))

    return hear


def test_it_hears_the_answer_once_and_no_progress(hear, model):
    model.script(say("Let me work that out.") + use("calc__evaluate", expression="6 * 7"), say("It is ", "42."))

    assert hear("What is six times seven?") == ["It is 42."]


def test_a_session_keeps_its_history(hear, model):
    model.script(say("Hello, Ada."), say("You are Ada."))
    hear("I am Ada.")

    assert hear("Who am I?") == ["You are Ada."]
    assert model.seen[1].texts("user") == ["I am Ada.", "Who am I?"]


def test_it_hears_a_bridged_answer_once(hear):
    assert hear("chunks", "/a2a/travel") == ["one two three"]


def test_it_hears_a_question_and_can_answer_it(hear):
    assert hear("ask", "/a2a/travel") == ["Which city?"]
    assert hear("Oslo", "/a2a/travel") == ["Booked Oslo"]


def test_it_hears_why_the_model_failed(hear, model):
    model.script(refuse(400, "The credit is used up."))

    [sentence] = hear("Hello")

    assert "The credit is used up." in sentence
