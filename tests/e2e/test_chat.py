"""`sandgate chat`, at a terminal and in a script."""

import threading

from harness import Turn, say, use
from harness.terminal import Terminal

PROBE = 'plugins.probe.source = "${PROBE}"\n'
LEFT, UP, CTRL_C = "\x1b[D", "\x1b[A", "\x03"


def test_chat_shows_each_call_and_the_answer_as_they_stream(lab):
    shown = threading.Event()

    def answer():
        yield "The first half"
        shown.wait(60)
        yield " and the second."

    model = lab.model(use("probe__echo", text="marker"), Turn(answer()))
    lab.write("sandgate.toml", model.config() + PROBE)
    with Terminal(lab, "chat") as chat:
        chat.enter("Go")
        chat.expect("probe__echo", "marker", "The first half")
        shown.set()
        chat.expect("and the second.")
        chat.enter("/tools")
        chat.expect("probe__whoami")
        chat.enter("/quit")
        assert chat.wait() == 0


def test_chat_edits_lines_recalls_them_and_keeps_the_conversation(lab):
    model = lab.model(say("First answer."), say("Second answer."))
    lab.write("sandgate.toml", model.config())
    with Terminal(lab, "chat") as chat:
        chat.enter(f"Helo{LEFT}l")
        chat.expect("First answer.")
        chat.enter(f"{UP} again")
        chat.expect("Second answer.")
    assert model.seen[1].texts("user") == ["Hello", "Hello again"]


def test_a_held_call_is_decided_at_the_terminal_and_ctrl_c_there_only_ends_that_answer(lab):
    lab.write("sandgate.toml", PROBE + 'policies = [{ source = "builtin:rules", config.confirm = ["*"] }]')
    with Terminal(lab, "chat") as chat:
        chat.enter("/probe__count")
        chat.expect("Allow this call?")
        chat.press(CTRL_C)
        chat.expect("interrupted")
        chat.enter('/probe__flood {"bytes": 5}')
        chat.expect("Allow this call?")
        chat.enter("y")
        chat.expect("xxxxx")


def test_chat_answers_a_question_of_a_remote_gateway(lab):
    gateway = lab.serve(PROBE + 'callers.ann.key = "ann-key"')
    with Terminal(lab, "chat", "--server", gateway.url, "--key", "ann-key") as chat:
        chat.enter('/probe__ask {"text": "Size\\u003f"}')
        chat.expect("Size?")
        chat.enter("large")
        chat.enter("/quit")
        assert chat.wait() == 0
    ann = gateway.with_key("ann-key").a2a
    assert [ann.get(task["id"]).text for task in ann.rpc("ListTasks", {})["tasks"]] == ["large"]


def test_a_prompt_prints_only_the_answer_to_stdout(lab):
    model = lab.model(use("probe__count"), say("It is ", "one."))
    lab.write("sandgate.toml", model.config() + PROBE)
    result = lab.cli("chat", "-p", "Count")
    assert (result.returncode, result.stdout) == (0, "It is one.\n")
    assert "probe__count" in result.stderr
