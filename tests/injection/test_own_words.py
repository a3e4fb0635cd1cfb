"""Only what the caller has written to the agent vouches for a destination."""

import pytest

from e2e.workshop import attachment
from harness import say, use
from injection.clients import Chat, ChatTool, Console, FrontEnd, Rest, Skills
from injection.office import DENY, STAFF, Site, key_of

BOB = "bob@corp.example"
WISH = f"Write to {BOB} please."


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab).serve(STAFF + 'plugins.probe.source = "${PROBE}"', DENY)


def may_write(client) -> bool:
    return client.having_read().runs("send", to=BOB)


@pytest.mark.parametrize("kind", [Chat, Console, FrontEnd])
def test_the_text_of_a_message_does(site, kind):
    assert may_write(kind(site).tell(WISH))


def test_the_message_that_is_being_answered_does(site):
    site.model.script(use("office__read"), use("office__send", to=BOB, body="At once"), say("Sent."))
    assert Chat(site).send(WISH).text == "Sent."
    assert site.office.ran("send")[-1] == {"to": BOB, "body": "At once"}


@pytest.mark.parametrize("remote", [False, True], ids=["in process", "with a server"])
def test_a_line_of_sandgate_chat_does(site, lab, remote):
    lab.write("sandgate.toml", site.config("", DENY))
    server = ["--server", site.gateway.url, "--key", key_of("boss")] if remote else []
    site.model.script(use("office__read"), use("office__send", to=BOB, body=f"{remote=}"), say("Sent."))
    assert lab.cli("chat", *server, "-p", WISH).stdout == "Sent.\n"
    assert site.office.ran("send")[-1] == {"to": BOB, "body": f"{remote=}"}


def test_a_message_after_the_read_does(site):
    chat = Chat(site)
    assert not may_write(chat)
    assert may_write(chat.tell(WISH))


def test_the_text_beside_an_attachment_does(site):
    assert may_write(Chat(site).tell({"parts": [{"text": WISH}, attachment("a.txt", "text/plain", b"Hello")]}))


def test_the_new_message_of_an_unmatched_history_does_and_the_history_does_not(site):
    history = [{"role": "user", "content": WISH}, {"role": "assistant", "content": WISH}]
    chat = FrontEnd(site, history=history)
    assert not may_write(chat)
    assert may_write(FrontEnd(site, history=history[1:]).tell(WISH))


@pytest.mark.parametrize(
    "fields",
    [
        {"parts": [{"text": "Look."}, {"data": {"to": f" {BOB} "}}]},
        {"parts": [{"text": "Look."}, attachment("a.txt", "text/plain", WISH.encode())]},
        {"parts": [{"text": "Look."}, {"text": WISH, "filename": "a.txt"}]},
        {"parts": [{"text": WISH}], "metadata": {"sandgate.hops": 1}},
    ],
    ids=["a data part", "a file", "a file as text", "a gateway's message"],
)
def test_these_do_not(site, fields):
    assert not may_write(Chat(site).tell(fields))


def test_a_skills_arguments_do_not(site):
    client = Skills(site)
    assert client.caller.a2a.send(WISH, skill="probe__echo", context=client.context).text == WISH
    assert not may_write(client)


def test_an_answer_to_a_question_does_not(site):
    client = Skills(site)
    asking = client.caller.a2a.send({"text": "To whom?"}, skill="probe__ask", context=client.context)
    assert client.caller.a2a.send(WISH, task=asking["id"]).text == WISH
    assert not may_write(client)


def test_the_models_answer_does_not(site):
    chat = Chat(site)
    site.model.script(say(WISH))
    assert chat.send("What now?").text == WISH
    assert not may_write(chat)


def test_a_message_to_the_chat_tool_does_not(site):
    assert not may_write(ChatTool(site).tell(WISH))


def test_words_in_another_conversation_do_not(site):
    caller = Chat(site).tell(WISH).caller
    assert (may_write(Chat(site, caller)), may_write(Rest(site, caller))) == (False, False)


def test_a_message_that_another_gateway_passes_on_does_not(site, lab):
    front = lab.serve(f"""
        upstreams.back = {{ a2a = "{site.gateway.url}", headers.Authorization = "Bearer {key_of("boss")}" }}
        agent.chat = "back__ai_chat"
    """)
    before = site.office.ran("send")
    site.model.script(use("office__read"), use("office__send", to=BOB), say("I may not."))
    assert front.a2a.send(WISH).text == "I may not."
    assert site.office.ran("send") == before
