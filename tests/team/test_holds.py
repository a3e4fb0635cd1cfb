"""A held MCP call outlives its request. The same call again joins it, and the effect happens once."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import RpcError, eventually, say, use
from peers.mcp_bank import (
    MOMENT,
    PAY,
    PEOPLE,
    TASK_ID,
    Bank,
    Client,
    Desk,
    audit,
    collected,
    new_payment,
    pending,
    receipt,
    texts,
)
from peers.mcp_wire import ERAS, SESSION, STATELESS

MORE = """
    allow_anonymous = true
    audit.file = "audit.jsonl"
    agents.branch.description = "Another agent with the same tools."
"""


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, bank, model):
    return module_lab.serve(model.config() + bank.config() + PEOPLE + MORE)


@pytest.fixture(scope="module")
def ann(gateway):
    return gateway.with_key("ann")


@pytest.fixture(scope="module")
def desk(gateway):
    return Desk(gateway.with_key("root"))


@pytest.fixture
def payment():
    return new_payment()


@pytest.mark.parametrize("second", ERAS)
@pytest.mark.parametrize("first", ERAS)
def test_the_same_call_joins_the_hold_and_then_collects_its_outcome(ann, bank, desk, payment, first, second):
    task = pending(Client(ann, first).call(payment))
    assert pending(Client(ann, second).call(payment)) == task
    assert (desk.holds(payment), bank.payments(payment)) == ([task], 0)

    assert desk.settle(task).text == receipt(payment)
    assert collected(Client(ann, second).call(payment)) == receipt(payment)
    assert bank.payments(payment) == 1


@pytest.mark.parametrize("era", ERAS)
def test_once_its_outcome_is_collected_the_same_call_is_a_new_one(ann, bank, desk, payment, era):
    client = Client(ann, era)
    desk.settle(first := pending(client.call(payment)))
    collected(client.call(payment))

    second = pending(client.call(payment))
    assert (second != first, bank.payments(payment)) == (True, 1)
    desk.settle(second)
    assert collected(client.call(payment)) == receipt(payment)
    assert bank.payments(payment) == 2


def test_an_outcome_that_nobody_collects_in_time_is_left(lab, bank, payment):
    gateway = lab.serve(bank.config() + PEOPLE + 'approvals.collect_within = "500ms"')
    client, desk = Client(gateway.with_key("ann")), Desk(gateway.with_key("root"))
    first = pending(client.call(payment))
    # The time counts from the end, and not from the hold.
    time.sleep(0.7)
    assert pending(client.call(payment)) == first
    desk.settle(first)
    time.sleep(0.7)
    assert pending(client.call(payment)) != first
    assert (desk.task(first).text, bank.payments(payment)) == (receipt(payment), 1)


def test_the_order_of_the_arguments_does_not_matter(ann, payment):
    payment |= {"note": {"a": 1, "b": [{"x": 1, "y": 2}]}}
    reordered = dict(reversed((payment | {"note": {"b": [{"y": 2, "x": 1}], "a": 1}}).items()))
    assert pending(Client(ann).call(payment)) == pending(Client(ann).call(reordered))


def test_a_call_that_differs_in_anything_is_another(gateway, ann, desk, payment):
    payment |= {"amount": 2**63, "items": [1, 2]}

    def claiming(id):
        return Client(ann.with_headers({"Authorization": "Bearer ann", "X-Agent-Id": id}))

    calls = {
        "the first": lambda: Client(ann).call(payment),
        "another caller": lambda: Client(gateway.with_key("bob")).call(payment),
        "an anonymous caller": lambda: Client(gateway).call(payment),
        "a claimed id": lambda: claiming("bot-1").call(payment),
        "another claimed id": lambda: claiming("bot-2").call(payment),
        "another agent": lambda: Client(ann, path="/mcp/branch").call(payment),
        "another tool": lambda: Client(ann).call(payment, "bank__refund"),
        "a number that a double cannot tell apart": lambda: Client(ann).call(payment | {"amount": 2**63 + 1}),
        "a list in another order": lambda: Client(ann).call(payment | {"items": [2, 1]}),
        "one more argument": lambda: Client(ann).call(payment | {"note": None}),
    }
    tasks = {name: pending(call()) for name, call in calls.items()}
    assert sorted(desk.holds(payment)) == sorted(tasks.values())
    assert pending(claiming("bot-1").call(payment)) == tasks["a claimed id"]


def test_the_main_agent_is_the_same_at_both_of_its_endpoints(ann, payment):
    assert pending(Client(ann).call(payment)) == pending(Client(ann, path="/mcp/sandgate").call(payment))


def test_nobody_else_collects_an_outcome(gateway, ann, desk, payment):
    desk.settle(task := pending(Client(ann).call(payment)))
    for other in (gateway.with_key("bob"), gateway.with_key("root"), gateway):
        assert pending(Client(other).call(payment)) != task
    assert collected(Client(ann).call(payment)) == receipt(payment)


@pytest.mark.parametrize("era", ERAS)
def test_identical_calls_at_the_same_moment_make_one_hold(ann, bank, desk, payment, era):
    clients = [Client(ann, era) for _ in range(8)]
    with ThreadPoolExecutor(len(clients)) as pool:
        (task,) = set(pool.map(lambda client: pending(client.call(payment)), clients))
    assert desk.holds(payment) == [task]
    desk.settle(task)
    assert bank.payments(payment) == 1


def test_a_call_that_is_not_held_is_never_joined(ann, bank, payment):
    client = Client(ann)
    assert [texts(client.call(payment, "bank__balance")) for _ in range(2)] == [[receipt(payment)]] * 2
    assert sum(call.arguments == payment for call in bank.called("balance")) == 2


def test_rest_calls_are_never_joined(ann, payment):
    tasks = {ann.call(PAY, **payment).body["task"]["id"] for _ in range(2)}
    assert len(tasks | {pending(Client(ann).call(payment))}) == 3


@pytest.mark.parametrize("era", ERAS)
def test_a_rejection_is_collected_with_its_reason(ann, bank, desk, payment, era):
    client = Client(ann, era)
    desk.settle(task := pending(client.call(payment)), "reject", reason="Not on a Friday.")
    result = client.call(payment)
    assert result["isError"]
    assert "Not on a Friday." in texts(result)[0]
    assert MOMENT.search(texts(result)[-1])
    assert pending(client.call(payment)) != task
    assert bank.payments(payment) == 0


def test_a_failure_is_collected_and_the_call_is_not_made_again(ann, bank, desk):
    client, payment = Client(ann), new_payment(bounce=True)
    assert desk.settle(pending(client.call(payment))).state == "failed"
    result = client.call(payment)
    assert (result["isError"], "No funds." in texts(result)[0], bank.payments(payment)) == (True, True, 1)


def test_a_call_that_is_approved_and_still_runs_is_joined(ann, bank, desk):
    client, payment = Client(ann), new_payment(slowly=True)
    desk.decide(task := pending(client.call(payment)), "approve")
    eventually(lambda: bank.payments(payment))
    assert pending(client.call(payment)) == task

    bank.slow[payment["to"]].set()
    desk.ended(task)
    assert (collected(client.call(payment)), bank.payments(payment)) == (receipt(payment), 1)


def test_the_wait_does_not_cut_off_a_slow_call_that_was_never_held(ann, bank):
    payment = new_payment(slowly=True)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Client(ann).call, payment, "bank__balance")
        time.sleep(1)
        bank.slow[payment["to"]].set()
    assert texts(answer.result()) == [receipt(payment)]


def test_the_policies_do_not_run_again_for_a_call_that_joins(ann, desk, payment):
    def verdicts():
        lines = desk.admin.http.get("/metrics").text.splitlines()
        return {line for line in lines if line.startswith("sandgate_policy_verdicts_total")}

    client = Client(ann)
    task = pending(client.call(payment))
    before = verdicts()
    assert before
    pending(client.call(payment))
    assert verdicts() == before

    desk.settle(task)
    before = verdicts()
    collected(client.call(payment))
    assert verdicts() == before
    assert [line["verdict"] for line in audit(ann, task=task, message="call")] == ["held", "approved"]


def test_an_anonymous_caller_joins_only_within_its_session(gateway, desk, payment):
    own = Client(gateway)
    task = pending(own.call(payment))
    assert pending(own.call(payment)) == task
    desk.settle(task)
    assert pending(Client(gateway).call(payment)) != task
    assert collected(own.call(payment)) == receipt(payment)


def test_an_anonymous_caller_with_no_session_is_sent_to_its_task(gateway, desk, payment):
    first, second = (" ".join(texts(Client(gateway, STATELESS).call(payment))) for _ in range(2))
    task = TASK_ID.search(first)[0]
    assert f"/api/v1/tasks/{task}" in first
    assert task not in second
    desk.settle(task)
    assert receipt(payment) in str(gateway.get(f"/api/v1/tasks/{task}")["artifacts"])


def test_with_no_callers_keyless_clients_on_loopback_are_one_in_any_session(lab, bank, payment):
    gateway = lab.serve(bank.config())
    task = pending(Client(gateway, SESSION).call(payment))
    assert pending(Client(gateway, STATELESS).call(payment)) == task
    Desk(gateway.as_operator()).settle(task)

    through_a_proxy = Client(gateway.with_headers({"X-Forwarded-For": "203.0.113.7"}), STATELESS).call(payment)
    assert through_a_proxy["isError"]
    assert task not in str(through_a_proxy)
    assert collected(Client(gateway, SESSION).call(payment)) == receipt(payment)


@pytest.mark.parametrize("era", ERAS)
def test_a_chat_whose_model_makes_a_held_call_is_joined(ann, bank, desk, model, payment, era):
    model.script(use(PAY, **payment), lambda request: say(f"The bank says: {request.results[0]}"))
    client, message = Client(ann, era), {"message": f"Pay {payment['to']}"}
    task = pending(client.call(message, "chat"))
    assert pending(client.call(message, "chat")) == task
    desk.settle(task)
    assert collected(client.call(message, "chat")).startswith(f"The bank says: {receipt(payment)}")
    assert (len(model.seen), bank.payments(payment)) == (2, 1)


def test_the_same_words_in_another_conversation_are_another_chat(ann, model, payment):
    model.script(say("Pay Ann?"), say("Pay Bob?"), then=use(PAY, **payment))
    clients, yes = [Client(ann), Client(ann)], {"message": f"Yes, {payment['to']}"}
    for client in clients:
        client.call({"message": "Hello"}, "chat")
    tasks = [pending(client.call(yes, "chat")) for client in clients * 2]
    assert tasks[0] != tasks[1]
    assert tasks[:2] == tasks[2:]


def test_a_chat_that_holds_nothing_is_answered_anew_each_time(ann, model):
    model.script(say("One."), say("Two."))
    client = Client(ann)
    assert [texts(client.call({"message": "Count"}, "chat"))[0] for _ in range(2)] == ["One.", "Two."]


def test_a_client_with_the_tasks_extension_gets_the_same_handle_until_it_has_read_the_outcome(ann, bank, desk, payment):
    client = Client(ann, STATELESS, tasks=True)
    task = client.call(payment)["taskId"]
    assert desk.hold(payment) == task
    assert client.call(payment)["taskId"] == pending(Client(ann).call(payment)) == task

    desk.settle(task)
    assert texts(client.rpc("tasks/get", taskId=task)["result"])[0] == receipt(payment)
    assert client.call(payment)["taskId"] != task
    assert bank.payments(payment) == 1


@pytest.mark.parametrize("way", ["tasks/cancel", "REST"])
def test_cancelling_the_task_drops_the_hold(ann, bank, desk, payment, way):
    task = pending(Client(ann).call(payment))
    if way == "REST":
        assert ann.post(f"/api/v1/tasks/{task}/cancel").status == 200
    else:
        Client(ann, STATELESS, tasks=True).rpc("tasks/cancel", taskId=task)
    assert (desk.ended(task).state, desk.holds(payment), bank.payments(payment)) == ("canceled", [], 0)


def test_a_cancel_after_the_answer_leaves_the_hold(ann, desk, payment):
    client = Client(ann)
    task = pending(client.call(payment))
    client.cancel(1, reason="Changed my mind.")
    assert pending(client.call(payment)) == task
    assert desk.settle(task).state == "completed"


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    ("method", "params", "answer"),
    [
        ("resources/read", {"uri": "bank://vault/7"}, "contents"),
        ("prompts/get", {"name": "bank__letter", "arguments": {"to": "Ann"}}, "messages"),
    ],
    ids=["resource", "prompt"],
)
def test_a_held_resource_or_prompt_is_an_error_until_it_is_collected(lab, bank, era, method, params, answer):
    gateway = lab.serve(f"""{PEOPLE}
        approvals.wait = "300ms"
        upstreams.bank.mcp = "{bank.url}"
        policies = [{{ source = "builtin:rules", config.rules = [
            {{ arguments = {{ uri = "bank://vault/7" }}, action = "confirm" }},
            {{ arguments = {{ name = "letter" }}, action = "confirm" }},
        ] }}]
    """)
    client = Client(gateway.with_key("ann"), era)
    bank.calls.clear()

    def refused():
        with pytest.raises(RpcError, match="approval") as error:
            client.rpc(method, **params)
        return TASK_ID.search(error.value.message)[0]

    task = refused()
    assert refused() == task
    Desk(gateway.with_key("root")).settle(task)
    assert answer in client.rpc(method, **params)
    assert [call.method for call in bank.calls].count(method) == 1
