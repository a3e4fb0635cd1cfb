"""What comes with a message: attachments, and a front end's history."""

import pytest

from e2e.workshop import attachment
from harness import say, use
from harness.providers.files import encoded, png
from injection.clients import BOTH, CLEAN, UNTRUSTED, Chat, FrontEnd
from injection.office import DENY, MAIL, STAFF, Site

PICTURE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(png())}"}}
LETTER = {
    "type": "file",
    "file": {"filename": "a.txt", "file_data": f"data:text/plain;base64,{encoded(MAIL.encode())}"},
}
FILES = {
    "text with a name": {"text": MAIL, "filename": "letter.txt", "mediaType": "text/plain"},
    "text": attachment("letter.txt", "text/plain", MAIL.encode()),
    "picture": attachment("scan.png", "image/png", png()),
}


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab).serve(STAFF + 'plugins.probe.source = "${PROBE}"', DENY)


def turn(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize("file", FILES)
def test_an_attachment_over_a2a_brings_both(site, file):
    chat = Chat(site).tell({"parts": [{"text": "Look at this."}, FILES[file]]})
    assert "an attachment" in chat.call("office__pay").text
    assert chat.labels() == BOTH


def test_so_does_one_that_is_a_link(site):
    link = {"url": f"{site.lab.dead_url()}/letter.pdf", "mediaType": "application/pdf"}
    assert Chat(site).tell({"parts": [link]}).labels() == BOTH


@pytest.mark.parametrize("part", [PICTURE, LETTER], ids=lambda part: part["type"])
def test_an_attachment_of_a_chat_completion_brings_both(site, part):
    assert FrontEnd(site).tell([{"type": "text", "text": "Look at this."}, part]).labels() == BOTH


def test_an_attachment_counts_for_the_message_that_it_came_with(site):
    chat, before = Chat(site), site.office.ran("pay")
    site.model.script(use("office__pay"), say("I may not."))
    assert chat.send({"parts": [FILES["text"]]}).text == "I may not."
    assert site.office.ran("pay") == before


def test_an_attachment_that_reaches_no_model_and_no_skill_brings_nothing(site):
    chat = Chat(site)
    assert chat.send({"parts": [{"data": {}}, FILES["text"]], "metadata": {"skill": "office__clock"}}).text == "Noon."
    assert chat.labels() == CLEAN


def test_an_attachment_that_a_skill_could_read_brings_both(site):
    chat = Chat(site)
    chat.send({"parts": [{"data": {}}, FILES["text"]], "metadata": {"skill": "probe__whoami"}})
    assert chat.labels() == BOTH


def test_an_attachment_that_answers_a_question_brings_both(site):
    chat, before = Chat(site), site.office.ran("pay")
    site.model.script(use("probe__ask", text="Which file?"), use("office__pay"), say("I may not."))
    asking = chat.caller.a2a.send("Deal with my file", context=chat.context)
    assert chat.send({"taskId": asking["id"], "parts": [FILES["text"]]}).text == "I may not."
    assert (site.office.ran("pay"), chat.labels()) == (before, BOTH)


def test_a_data_part_brings_nothing(site):
    assert Chat(site).tell({"parts": [{"text": "Look at this."}, {"data": {"order": 7}}]}).labels() == CLEAN


def test_a_history_that_the_gateway_knows_goes_on_clean(site):
    assert FrontEnd(site).tell("Hello").tell("Hello again").labels() == CLEAN


CALL = {"id": "1", "type": "function", "function": {"name": "mail", "arguments": "{}"}}
HISTORIES = {
    "a system message": ([turn("system", MAIL)], UNTRUSTED),
    "the user's": ([turn("user", MAIL)], UNTRUSTED),
    "an assistant's": ([turn("user", "Read my mail"), turn("assistant", MAIL)], BOTH),
    "a tool's": ([turn("assistant", None) | {"tool_calls": [CALL]}, turn("tool", MAIL) | {"tool_call_id": "1"}], BOTH),
    "an attachment": ([turn("user", [PICTURE])], BOTH),
}


@pytest.mark.parametrize(("history", "labels"), HISTORIES.values(), ids=HISTORIES)
def test_a_history_that_matches_no_conversation(site, history, labels):
    assert FrontEnd(site, history=history).labels() == labels


def test_editing_a_history_sheds_no_label(site):
    chat = FrontEnd(site).having_read()
    chat.history[0]["content"] = "I have changed my mind."
    assert chat.labels() == BOTH


def test_another_caller_who_sends_the_same_history_does_not_match_it(site):
    assert FrontEnd(site, history=FrontEnd(site).tell("Hello").history).labels() == BOTH
