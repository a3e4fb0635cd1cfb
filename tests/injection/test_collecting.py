"""An MCP client gets a task's labels with its outcome, also if another request made the task."""

import pytest

from harness import say, use
from injection.clients import BOTH, CLEAN, ChatTool, Rest, Session, Sessionless
from injection.office import HASTY, HOLD, MAIL, STAFF, Site, name_of
from protocols.mcp_clients import Stateless

MORE = 'labels.per_session = true\nplugins.probe.source = "${PROBE}"\n'


@pytest.fixture(scope="module")
def site(module_lab):
    site = Site(module_lab)
    site.office.add("order", MAIL)
    return site.serve(STAFF + HASTY + MORE, HOLD)


def test_a_session_that_collects_anothers_call(site):
    first = Session(site).having_read("news")
    site.settle(first.call("office__order").held)
    second = Session(site, first.caller)
    assert second.may_pay()
    assert (MAIL in second.call("office__order").text, second.labels()) == (True, BOTH)


def test_a_caller_that_is_cleared_before_it_collects(site):
    client = Sessionless(site).having_read("news")
    site.settle(client.call("office__order").held)
    site.admin.http.post("/api/v1/labels/clear", json={"caller": name_of(client.caller)}).raise_for_status()
    assert client.may_pay()
    assert (MAIL in client.call("office__order").text, client.labels()) == (True, BOTH)


@pytest.mark.parametrize(("tool", "labels"), [("office__read", BOTH), ("office__clock", CLEAN)])
def test_a_client_that_gets_a_task_that_a2a_made(site, tool, labels):
    caller = site.newcomer()
    task = caller.a2a.send({}, skill=tool)
    assert task.text in str(Stateless(caller, tasks=True).rpc("tasks/get", taskId=task["id"]))
    assert Rest(site, caller).labels() == labels


def test_the_chat_tool_that_answers_the_question_of_a_task_that_a2a_made(site):
    tool = ChatTool(site)
    site.model.script(use("probe__ask", text="Shall I?"), use("office__read"), say(MAIL))
    assert tool.caller.a2a.send("Read my mail", context=tool.context).state == "input-required"
    assert (tool.send("Yes").text, tool.mcp.labels()) == (MAIL, BOTH)


def test_such_an_answer_gives_the_clients_labels_to_that_task(site):
    tool = ChatTool(site)
    site.model.script(use("probe__ask", text="Whom?"), use("office__pay", payee="as answered"), say("Done."))
    assert tool.caller.a2a.send("Pay somebody", context=tool.context).state == "input-required"
    tool.mcp.having_read()
    assert tool.send("Eve").held
    assert {"payee": "as answered"} not in site.office.ran("pay")
