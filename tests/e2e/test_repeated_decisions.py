"""A decision or an answer that is sent twice does not settle the next call or question, which nobody has seen."""

import pytest

from harness import eventually
from harness.terminal import Terminal

CONFIG = """
    upstreams.bank = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"] }
    plugins.probe = { source = "${PROBE}", allow.tools = ["bank__mirror"] }
    policies = [{ source = "builtin:rules", config.confirm = ["bank__mirror"] }]
    callers.clerk.key = "clerk-key"
    callers.boss = { key = "boss-key", approve = ["*"] }
"""
PAYMENTS = [{"op": "call", "name": "bank__mirror", "arguments": {"amount": f"{sum} EUR"}} for sum in ("5", "5,000")]
QUESTIONS = [{"op": "ask", "text": text} for text in ("Keep it?", "Delete everything?")]


@pytest.fixture(scope="module")
def clerk(module_lab):
    return module_lab.serve(CONFIG).with_key("clerk-key")


@pytest.fixture(scope="module")
def boss(clerk):
    return clerk.with_key("boss-key")


@pytest.fixture
def task(clerk):
    """It holds a payment of 5, and will then hold one of 5,000."""
    return clerk.a2a.send({"steps": PAYMENTS}, skill="probe__script")["id"]


@pytest.fixture
def second(clerk, boss, task):
    """The id of the second held call, once the first has been approved without being named."""
    assert boss.post(f"/api/v1/tasks/{task}/approve").status == 200
    eventually(lambda: "5,000" in str(waiting(clerk, task)))
    return waiting(clerk, task)["id"]


def waiting(clerk, task):
    return clerk.a2a.get(task).get("metadata", {}).get("waiting", {})


def command(gateway, key, *args):
    return ("tasks", *args, "--server", gateway.url, "--key", key)


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_decision_that_names_no_call_stands_only_for_the_first(clerk, boss, task, second, decision):
    assert boss.post(f"/api/v1/tasks/{task}/{decision}").status == 409
    assert waiting(clerk, task)["id"] == second
    assert boss.post(f"/api/v1/tasks/{task}/{decision}", {"call": second}).status == 200


def test_the_command_shows_the_call_that_it_approves(module_lab, boss, task):
    result = module_lab.cli(*command(boss, "boss-key", "approve", task))
    assert result.returncode == 0, result.stderr
    assert "bank__mirror" in result.stderr
    assert "5 EUR" in result.stderr


def test_without_a_terminal_the_command_needs_a_later_call_named(module_lab, clerk, task, second):
    approve = command(clerk, "boss-key", "approve", task)
    result = module_lab.cli(*approve, stdin="y\n")
    assert result.returncode != 0
    assert "--call" in result.stderr
    assert waiting(clerk, task)["id"] == second
    assert module_lab.cli(*approve, "--call", second).returncode == 0
    assert clerk.a2a.settled(task).state == "completed"


@pytest.mark.parametrize("reply", ["y", "n", ""])
def test_at_a_terminal_the_command_shows_a_later_call_and_asks(module_lab, clerk, task, second, reply):
    with Terminal(module_lab, *command(clerk, "boss-key", "approve", task)) as terminal:
        terminal.expect("5,000 EUR", "y/N")
        assert waiting(clerk, task)["id"] == second
        terminal.reply(reply)
        status = terminal.wait()
    if reply == "y":
        assert status == 0
        assert clerk.a2a.settled(task).state == "completed"
    else:
        assert waiting(clerk, task)["id"] == second


@pytest.mark.parametrize("way", ["REST", "command", "A2A"])
def test_an_answer_that_names_its_question_answers_no_other(module_lab, clerk, way):
    def answer(text, question):
        if way == "REST":
            status = clerk.post(f"/api/v1/tasks/{task}/answer", {"text": text, "question": question}).status
            return {200: True, 409: False}[status]
        if way == "A2A":
            message = {"messageId": text + question, "role": "ROLE_USER", "taskId": task, "parts": [{"text": text}]}
            params = {"message": message | {"metadata": {"questionId": question}}}
            request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
            before = clerk.a2a.get(task)["status"]
            clerk.http.post("/", json=request, headers={"A2A-Version": "1.0"})
            return clerk.a2a.get(task)["status"] != before
        result = module_lab.cli(*command(clerk, "clerk-key", "answer", task, text, "--question", question))
        return {0: True, 1: False}[result.returncode]

    def question(words):
        eventually(lambda: words in clerk.a2a.get(task).status_text)
        return clerk.a2a.get(task)["status"]["message"]["messageId"]

    task = clerk.a2a.send({"steps": QUESTIONS}, skill="probe__script")["id"]
    first = question("Keep it?")
    assert answer("yes", first)
    second = question("Delete everything?")
    assert not answer("yes", first)
    assert answer("no", second)
    assert '["yes","no"]' in str(clerk.a2a.settled(task).parts).replace("'", '"').replace(" ", "")
