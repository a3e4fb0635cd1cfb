"""`sandgate chat --server` in the place of CleverChatty's CLI."""

import json

import pytest

from harness import free_port, say, use
from migration import a2a_v01, cleverchatty


@pytest.fixture(scope="module")
def agents(module_lab):
    return {"v1": module_lab.peer("agent_v1.py"), "v01": a2a_v01.Agent(module_lab)}


@pytest.mark.parametrize("flag", ["--agent-id", "--agentid"])
def test_one_prompt_carries_the_agent_id(lab, agents, flag):
    result = lab.cli("chat", "--server", agents["v1"].url, flag, "ada", "-p", "metadata")

    assert json.loads(result.stdout)["agent_id"] == "ada"


@pytest.mark.parametrize("version", ["v1", "v01"])
def test_a_conversation_keeps_its_context_and_answers_questions(lab, agents, version):
    result = lab.cli("chat", "--server", agents[version].url, stdin="chunks\nask\nOslo\nremember\n/quit\nunsent\n")

    assert result.returncode == 0, result.stderr
    for answer in ("one two three", "Which city?", "Booked Oslo", "chunks | ask | Oslo | remember"):
        assert result.stdout.count(answer) == 1, result.stdout
    assert "unsent" not in agents[version].log


def test_slash_commands_work_with_an_agent_that_knows_none(lab, agents):
    script = "/help\n/VERSION\n/tools\n/servers\nhello\n/history\n/bye\n"

    result = lab.cli("chat", "--server", agents["v1"].url, stdin=script)

    assert "/history" in result.stdout
    assert lab.cli("--version").stdout.split()[-1] in result.stdout
    assert "Books a trip." in result.stdout
    assert result.stdout.count("echo: hello") == 2
    assert "received /" not in agents["v1"].log


def test_a_cleverchatty_server_keeps_the_session_and_its_progress_stays_out_of_the_answer(lab):
    server = cleverchatty.Server(lab)

    once = lab.cli("chat", "--server", server.url, "--agentid", "ada", "-p", "rain?")
    twice = lab.cli("chat", "--server", server.url, "--agentid", "ada", stdin="rain?\nsnow?\n/exit\n")

    assert once.stdout == "heard rain?\n"
    assert "heard rain? and snow?" in twice.stdout


def test_the_answer_goes_to_stdout_and_progress_to_stderr(lab):
    model = lab.model(use("calc__evaluate", expression="6 * 7"), say("It is ", "42."))
    gateway = lab.serve(model.config() + 'plugins.calc.source = "builtin:calc"')

    result = lab.cli("chat", "--server", gateway.url, "-p", "Six times seven?")

    assert result.stdout == "It is 42.\n"
    assert "calc__evaluate" in result.stderr


def test_a_failure_is_a_sentence_and_a_status(lab, agents):
    address = f"127.0.0.1:{free_port()}"

    failed = lab.cli("chat", "--server", agents["v1"].url, "-p", "fail")
    unreachable = lab.cli("chat", "--server", f"http://{address}", "-p", "hello")

    assert (failed.returncode, failed.stdout, unreachable.returncode) == (1, "", 1)
    assert "The kitchen is closed." in failed.stderr
    assert address in unreachable.stderr
