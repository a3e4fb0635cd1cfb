"""A message that is sent again is told apart from a new one that only looks the same."""

import pytest

from durability.scripts import SCRIPT, ask, results, states
from harness import Task
from harness.a2a import message


@pytest.fixture(scope="module")
def a2a(module_lab):
    return module_lab.serve('plugins.probe.source = "${PROBE}"').a2a


def test_a_repeated_stream_ends_at_the_question_where_the_first_did(a2a):
    params = {"message": message("Which size?", skill="probe__ask")}
    first, again = (list(a2a.events("SendStreamingMessage", params)) for _ in range(2))
    assert again[0]["task"]["id"] == first[0]["task"]["id"]
    assert states(first)[-1] == states(again)[-1] == "input-required"
    assert Task(again[-1]["statusUpdate"]).status_text == "[probe] Which size?"
    assert a2a.send("large", task=first[0]["task"]["id"]).text == "large"


def test_a_client_with_one_id_for_every_message_answers_two_questions_alike(a2a):
    def send(content, **fields):
        sent = message(content, **fields) | {"messageId": "the-only-id-of-this-client"}
        return Task(a2a.rpc("SendMessage", {"message": sent})["task"])

    task = send({"steps": [ask("Pack it?"), ask("Ship it?")]}, skill=SCRIPT)
    assert send("yes", task=task["id"]).status_text == "[probe] Ship it?"
    assert results(send("yes", task=task["id"])) == ["yes", "yes"]


def test_a_repeated_answer_of_any_other_client_does_not_answer_the_next_question(a2a):
    task = a2a.send({"steps": [ask("Pack it?"), ask("Ship it?")]}, skill=SCRIPT)
    params = {"message": message("yes", task=task["id"])}
    for _ in range(2):
        assert Task(a2a.rpc("SendMessage", params)["task"]).status_text == "[probe] Ship it?"
    assert results(a2a.send("no", task=task["id"])) == ["yes", "no"]
