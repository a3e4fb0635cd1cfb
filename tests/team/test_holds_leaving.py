"""What becomes of a hold when its client leaves before the answer, and what the audit file says of each end."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, say, use
from operating.reloads import rewrite
from peers.mcp_bank import PAY, PEOPLE, Bank, Client, Desk, audit, collected, new_payment, receipt, texts
from peers.mcp_wire import ERAS, STATELESS

# No request here is answered for having waited too long.
WAIT = "80s"
MORE = 'allow_anonymous = true\naudit.file = "audit.jsonl"\n'


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, bank, model):
    return module_lab.serve(model.config() + bank.config(WAIT) + PEOPLE + MORE)


@pytest.fixture(scope="module")
def ann(gateway):
    return gateway.with_key("ann")


@pytest.fixture(scope="module")
def desk(gateway):
    return Desk(gateway.with_key("root"))


@pytest.fixture
def payment():
    return new_payment()


def let_the_gateway_notice():
    """Nothing shows that a hold was not dropped."""
    time.sleep(0.5)


def joins(gateway, task, count=1):
    eventually(lambda: len(audit(gateway, message="joined", task=task)) == count)


@pytest.mark.parametrize("era", ERAS)
def test_a_call_that_is_approved_in_time_is_answered_like_any_other(ann, desk, payment, era):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Client(ann, era).call, payment)
        desk.decide(first := desk.hold(payment), "approve")
    assert texts(answer.result()) == [receipt(payment)]

    again = Client(ann, era).begin(payment)
    assert desk.hold(payment) != first
    again.close()


def test_each_request_that_waits_gets_the_one_outcome(ann, bank, desk, payment):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(Client(ann).call, payment)
        task = desk.hold(payment)
        others = [pool.submit(Client(ann, era).call, payment) for era in ERAS]
        joins(ann, task, 2)
        desk.decide(task, "approve")
    assert texts(first.result()) == [receipt(payment)]
    assert [collected(other.result()) for other in others] == [receipt(payment)] * 2
    assert bank.payments(payment) == 1


@pytest.mark.parametrize("era", ERAS)
def test_disconnect_then_approve_then_call_again(ann, bank, desk, payment, era):
    request = Client(ann, era).begin(payment)
    task = desk.hold(payment)
    request.close()
    let_the_gateway_notice()

    assert desk.settle(task).state == "completed"
    assert collected(Client(ann, era).call(payment)) == receipt(payment)
    assert (desk.holds(payment), bank.payments(payment)) == ([], 1)


@pytest.mark.parametrize("era", ERAS)
def test_disconnect_then_call_again_then_approve(ann, bank, desk, payment, era):
    request = Client(ann, era).begin(payment)
    task = desk.hold(payment)
    request.close()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Client(ann, era).call, payment)
        joins(ann, task)
        assert desk.holds(payment) == [task]
        desk.decide(task, "approve")
    assert (collected(answer.result()), bank.payments(payment)) == (receipt(payment), 1)


def test_a_hold_outlives_its_session(ann, desk, payment):
    client = Client(ann)
    request = client.begin(payment)
    task = desk.hold(payment)
    client.end()
    let_the_gateway_notice()
    assert desk.settle(task).state == "completed"
    assert collected(Client(ann).call(payment)) == receipt(payment)
    request.close()


def test_a_disconnect_drops_a_hold_that_nobody_could_collect(gateway, desk, payment):
    request = Client(gateway, STATELESS).begin(payment)
    task = desk.hold(payment)
    request.close()
    assert desk.ended(task).state == "canceled"


@pytest.mark.parametrize("reason", [{}, {"reason": "The user pressed stop."}], ids=["no reason", "a reason"])
def test_an_explicit_cancel_drops_the_hold(ann, bank, desk, payment, reason):
    client = Client(ann)
    request = client.begin(payment)
    task = desk.hold(payment)
    client.cancel(request.id, **reason)
    assert (desk.ended(task).state, bank.payments(payment)) == ("canceled", 0)

    again = client.begin(payment)
    assert desk.hold(payment) != task
    for each in (request, again):
        each.close()


@pytest.mark.parametrize("reason", ["SdkError: Request timed out", "TimeoutError"])
def test_a_cancel_for_a_timeout_leaves_the_hold(ann, desk, payment, reason):
    client = Client(ann)
    request = client.begin(payment)
    task = desk.hold(payment)
    client.cancel(request.id, reason=reason)
    let_the_gateway_notice()
    assert desk.settle(task).state == "completed"
    assert collected(client.call(payment)) == receipt(payment)
    request.close()


def test_cancelling_a_request_that_joined_leaves_the_hold(ann, desk, payment):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(Client(ann).call, payment)
        task, other = desk.hold(payment), Client(ann)
        request = other.begin(payment)
        joins(ann, task)
        other.cancel(request.id)
        let_the_gateway_notice()
        desk.decide(task, "approve")
    assert texts(first.result()) == [receipt(payment)]
    request.close()


def end_of(gateway, task):
    (line,) = eventually(lambda: audit(gateway, message="end", task=task))
    return line["caller"], line["tool"], line["outcome"]


@pytest.mark.parametrize("door", ["MCP", "REST", "A2A"])
@pytest.mark.parametrize(
    ("action", "bounce", "outcome"),
    [("approve", False, "ok"), ("approve", True, "failed"), ("reject", False, "denied"), ("cancel", False, "canceled")],
)
def test_each_line_of_a_held_call_has_its_task_and_its_end_is_on_record(lab, ann, desk, door, action, bounce, outcome):
    payment, before = new_payment(bounce=bounce), len(audit(ann))
    if door == "MCP":
        lab.callback(Client(ann).begin(payment).close)
    elif door == "REST":
        ann.call(PAY, **payment)
    else:
        ann.a2a.send(payment, skill=PAY)
    desk.settle(task := desk.hold(payment), action)

    assert end_of(ann, task) == ("ann", PAY, outcome)
    lines = audit(ann)[before:]
    assert {line.get("task") for line in lines} == {task}
    assert [line.get("verdict") for line in lines].count("held") == 1
    assert payment["to"] not in str(lines)


def test_a_join_is_on_record(lab, ann, desk, payment):
    lab.callback(Client(ann).begin(payment).close)
    desk.hold(payment)
    lab.callback(Client(ann).begin(payment).close)
    (line,) = eventually(lambda: audit(ann, message="joined", task=desk.hold(payment)))
    assert line["caller"] == "ann"


def test_the_end_of_a_models_task_that_held_a_call_is_on_record(ann, desk, model, payment):
    model.script(use(PAY, **payment), say("Paid."))
    desk.settle(task := ann.a2a.send("Pay")["id"])
    assert end_of(ann, task) == ("ann", PAY, "ok")


def test_a_task_that_held_nothing_has_no_such_line(ann, desk, payment):
    free = ann.a2a.send(payment, skill="bank__balance")["id"]
    desk.settle(held := ann.a2a.send(payment, skill=PAY)["id"])
    end_of(ann, held)
    assert [line["message"] for line in audit(ann, task=free)] == ["call"]


def test_an_expiry_is_on_record_and_is_an_outcome_to_collect(lab, bank, payment):
    gateway = lab.serve(bank.config("100ms") + PEOPLE + MORE + 'approvals.timeout = "2s"')
    client = Client(gateway.with_key("ann"))
    client.call(payment)
    (held,) = eventually(lambda: audit(gateway, verdict="held"))
    assert end_of(gateway, held["task"]) == ("ann", PAY, "denied")
    assert "approvals.timeout" in texts(client.call(payment))[0]


def test_the_end_of_a_hold_whose_caller_was_removed_is_on_record(lab, bank, payment):
    config = bank.config() + PEOPLE + MORE
    gateway = lab.serve(config)
    task = gateway.with_key("bob").call(PAY, **payment).body["task"]["id"]
    rewrite(gateway, config.replace('callers.bob.key = "bob"', ""))
    Desk(gateway.with_key("root")).settle(task)
    assert (end_of(gateway, task), bank.payments(payment)) == (("bob", PAY, "denied"), 0)
