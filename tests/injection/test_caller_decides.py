"""With `approvals.allow_self`, a caller that may decide its own held call is asked where it is."""

import uuid

import mcp
import pytest

from harness import Lab, eventually, sandgate, say, use
from harness.terminal import Terminal
from injection.clients import REASON, ChatTool, Rest, Session, Sessionless
from injection.office import HASTY, HOLD, STAFF, Site, caller, key_of, name_of, staff
from peers.mcp_bank import audit
from protocols.mcp_clients import Person, Stateless, accept

ALLOW_SELF = "approvals.allow_self = true\n"
PEOPLE = staff('approve = ["office__pay"]') + caller("plain") + caller("mailer", 'approve = ["office__send"]')
PROBE = 'plugins.probe = { source = "${PROBE}", allow.tools = ["office__*"] }\n'
YES, NO = {"approve": True}, {"approve": False}
ASKED = {
    "session": lambda site, **options: Session(site, **options),
    "stateless": lambda site, **options: Sessionless(site, **options),
    "chat in a session": lambda site, **options: ChatTool(site, **options),
    "stateless chat": lambda site, **options: ChatTool(site, kind=Sessionless, **options),
}
each_client = pytest.mark.parametrize("connect", ASKED.values(), ids=ASKED)


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab).serve(PEOPLE + PROBE + ALLOW_SELF, HOLD)


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    """For the calls that stay held."""
    with Lab(tmp_path_factory.mktemp("hasty")) as lab:
        yield Site(lab).serve(PEOPLE + HASTY + ALLOW_SELF, HOLD)


@pytest.fixture
def payment():
    return {"reference": uuid.uuid4().hex}


@each_client
def test_a_yes_approves(site, connect, payment):
    person = Person(YES)
    client = connect(site, elicitation_callback=person).having_read(id=7)
    assert client.call("office__pay", **payment).text.startswith("Paid.")
    assert site.office.ran("pay").count(payment) == 1

    (question,) = person.asked
    assert all(words in question["message"] for words in (REASON, 'office__read {"id":7}', payment["reference"]))
    fields = question["requestedSchema"]["properties"]
    assert (list(fields), fields["approve"]["type"], fields["approve"].get("default", False)) == (
        ["approve"],
        "boolean",
        False,
    )
    assert eventually(lambda: audit(site.gateway, message="decision", approver=name_of(client.caller), approved=True))


@each_client
@pytest.mark.parametrize("answer", [NO, "decline"], ids=str)
def test_a_no_rejects(site, connect, payment, answer):
    client = connect(site, elicitation_callback=Person(answer)).having_read()
    assert "rejected" in client.call("office__pay", **payment).text
    assert payment not in site.office.ran("pay")
    assert eventually(lambda: audit(site.gateway, message="decision", approver=name_of(client.caller), approved=False))


@each_client
def test_a_cancel_leaves_it_to_any_approver(hasty, connect, payment):
    person = Person("cancel")
    task = connect(hasty, elicitation_callback=person).having_read().call("office__pay", **payment).held
    assert (len(person.asked), payment in hasty.office.ran("pay")) == (1, False)
    assert hasty.settle(task).text == "Paid."
    assert hasty.office.ran("pay").count(payment) == 1


@pytest.mark.parametrize("kind", [Session, Sessionless])
def test_each_held_call_of_a_task_is_a_question_of_its_own(site, kind, payment):
    payments = [payment | {"number": number} for number in range(3)]
    steps = [{"op": "call", "name": "office__pay", "arguments": each, "catch": True} for each in payments]
    client = kind(site, elicitation_callback=Person(YES, NO, YES))
    client.call("probe__script", steps=[{"op": "call", "name": "office__read"}, *steps])
    assert [site.office.ran("pay").count(each) for each in payments] == [1, 0, 1]


@pytest.mark.parametrize("kind", [Session, Sessionless])
def test_a_client_that_cannot_be_asked_waits_for_an_approver(hasty, kind, payment):
    assert kind(hasty).having_read().call("office__pay", **payment).held
    assert payment not in hasty.office.ran("pay")


@pytest.mark.parametrize("kind", [Session, Sessionless])
@pytest.mark.parametrize("name", ["plain", "mailer"])
def test_a_caller_that_may_not_decide_the_tool_is_not_asked(hasty, kind, name, payment):
    person = Person(YES)
    assert kind(hasty, hasty.named(name), elicitation_callback=person).having_read().call("office__pay", **payment).held
    assert (person.asked, payment in hasty.office.ran("pay")) == ([], False)


def test_nobody_is_asked_about_arguments_too_large_to_show(hasty, payment):
    person = Person(YES)
    assert not Session(hasty, elicitation_callback=person).having_read().runs("pay", memo="x" * 17_000, **payment)
    assert person.asked == []


def test_the_caller_of_a_gateway_in_front_is_not_asked(hasty, lab, payment):
    key = key_of(name_of(Rest(hasty).having_read().caller))
    back = f'{{ mcp = "{hasty.gateway.url}/mcp", prefix = "", headers.Authorization = "Bearer {key}" }}'
    front, person = lab.serve(f"{HASTY}upstreams.back = {back}"), Person(YES)
    assert Session(hasty, front, elicitation_callback=person).call("office__pay", **payment).held
    assert (person.asked, payment in hasty.office.ran("pay")) == ([], False)


def test_an_admin_is_asked(site):
    assert Session(site, site.admin, elicitation_callback=Person(YES)).having_read().runs("send", to="anyone")


def test_an_approver_may_decide_while_the_caller_gives_no_answer(site, payment):
    reader = Rest(site).having_read()
    client = Stateless(reader.caller)
    asking = client.call("office__pay", payment)
    (task,) = site.admin.get(f"/api/v1/tasks?held=true&owner={name_of(reader.caller)}")["tasks"]
    site.settle(task["id"], "reject")

    late = client.call(
        "office__pay", payment, requestState=asking["requestState"], inputResponses=accept(asking, **YES)
    )
    assert (late["isError"], payment in site.office.ran("pay")) == (True, False)


@pytest.mark.parametrize("content", [{}, {"approve": "true"}, {"approve": 1}], ids=str)
def test_only_the_boolean_true_approves(site, payment, content):
    client = Stateless(Rest(site).having_read().caller)
    asking = client.call("office__pay", payment)
    answer = client.call(
        "office__pay", payment, requestState=asking["requestState"], inputResponses=accept(asking, **content)
    )
    assert answer.get("isError") or answer["resultType"] == "input_required"
    assert payment not in site.office.ran("pay")


def in_status(client, handle, *statuses):
    eventually(lambda: client.rpc("tasks/get", taskId=handle["taskId"])["status"] in statuses)
    return client.rpc("tasks/get", taskId=handle["taskId"])


@pytest.mark.parametrize(("answer", "times"), [(YES, 1), (NO, 0)], ids=["yes", "no"])
@pytest.mark.parametrize("by_chat", [False, True], ids=["a tool", "chat"])
def test_the_tasks_extension_asks_in_the_task(site, payment, by_chat, answer, times):
    client = Stateless(Rest(site).having_read().caller, tasks=True)
    site.model.script(use("office__pay", **payment), say("Done."))
    handle = client.call("chat", {"message": "Pay"}) if by_chat else client.call("office__pay", payment)
    asking = in_status(client, handle, "input_required")
    assert (REASON in str(asking["inputRequests"]), payment in site.office.ran("pay")) == (True, False)

    client.rpc("tasks/update", taskId=handle["taskId"], inputResponses=accept(asking, **answer))
    in_status(client, handle, "completed", "failed")
    assert site.office.ran("pay").count(payment) == times


def test_without_allow_self_nobody_is_asked_about_their_own_call(lab):
    site, person = Site(lab).serve(STAFF + HASTY, HOLD), Person(YES)
    for kind in (Session, Sessionless):
        assert not kind(site, site.admin, elicitation_callback=person).having_read().may_pay()
    assert person.asked == []


def test_with_no_callers_the_keyless_one_on_loopback_and_stdio_are_asked(lab):
    site, person = Site(lab).serve(ALLOW_SELF, HOLD), Person(YES, YES)
    args = ["mcp", "--directory", str(lab.directory)]
    server = mcp.StdioServerParameters(command=str(sandgate()), args=args, env=lab.environment())
    stdio = mcp.Client(server, mode="legacy", cache=None, elicitation_callback=person)
    assert Session(site, site.gateway, elicitation_callback=person).having_read().may_pay()
    assert Session(site, site.gateway, client=stdio).may_pay()
    assert len(person.asked) == 2


def test_with_no_callers_a_stranger_is_not_asked(lab):
    site = Site(lab).serve(HASTY + ALLOW_SELF, HOLD)
    stranger = Stateless(site.gateway.with_headers({"X-Forwarded-For": "192.0.2.1"}))
    assert stranger.call("office__pay", {"by": "a stranger"})["isError"]
    assert site.office.ran("pay") == []


def pay_twice(site, chat, payment):
    """Refuses the first payment, and allows the second."""
    refused = payment | {"first": True}
    site.model.script(
        use("office__read"), use("office__pay", **refused), use("office__pay", **payment), say("All done.")
    )
    chat.enter("Deal with my mail")
    for answer in "ny":
        chat.expect(REASON, payment["reference"], "Allow this call?")
        chat.enter(answer)
    chat.expect("All done.")
    assert [site.office.ran("pay").count(each) for each in (refused, payment)] == [0, 1]


def test_sandgate_chat_asks_at_the_terminal(lab, payment):
    site = Site(lab)
    lab.write("sandgate.toml", site.config("", HOLD))
    with Terminal(lab, "chat") as chat:
        pay_twice(site, chat, payment)


def test_sandgate_chat_asks_for_a_server_if_its_key_may_decide(site, lab, payment):
    with Terminal(lab, "chat", "--server", site.gateway.url, "--key", key_of(name_of(site.newcomer()))) as chat:
        pay_twice(site, chat, payment)


def test_sandgate_chat_waits_for_an_approver_if_its_key_may_not(site, lab, payment):
    def holds():
        tasks = site.admin.get("/api/v1/tasks?held=true&owner=plain")["tasks"]
        return [task["id"] for task in tasks if task["metadata"]["waiting"]["arguments"] == payment]

    site.model.script(use("office__read"), use("office__pay", **payment), say("All done."))
    with Terminal(lab, "chat", "--server", site.gateway.url, "--key", key_of("plain")) as chat:
        chat.enter("Deal with my mail")
        site.settle(*eventually(holds))
        chat.expect("All done.")
    assert site.office.ran("pay").count(payment) == 1
