"""A hold is joined from any replica, and after a restart."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Lab
from harness.postgres import Postgres
from peers.mcp_bank import PEOPLE, Bank, Client, Desk, collected, new_payment, pending, receipt
from peers.mcp_wire import ERAS


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def replicas(module_lab, bank):
    config = f'store = "{module_lab.enter_context(Postgres()).database()}"\n' + bank.config() + PEOPLE
    labs = [module_lab.enter_context(Lab(module_lab.directory / name)) for name in ("one", "two")]
    started = [lab.serve(config).with_key("ann") for lab in labs]
    module_lab.processes += [replica.process for replica in started]
    return started


@pytest.mark.parametrize("era", ERAS)
def test_one_replica_holds_and_the_other_joins_and_collects(replicas, bank, era):
    (one, two), payment = (Client(replica, era) for replica in replicas), new_payment()
    task = pending(one.call(payment))
    assert pending(two.call(payment)) == task
    Desk(replicas[0].with_key("root")).settle(task)
    assert collected(two.call(payment)) == receipt(payment)
    assert pending(one.call(payment)) != task
    assert bank.payments(payment) == 1


def test_identical_calls_on_both_replicas_at_once_make_one_hold(replicas, bank):
    desk = Desk(replicas[0].with_key("root"))
    clients = [Client(replica, era) for replica in replicas for era in ERAS * 2]
    for _ in range(5):
        payment = new_payment()
        with ThreadPoolExecutor(len(clients)) as pool:
            (task,) = set(map(pending, pool.map(Client.call, clients, [payment] * len(clients))))
        assert desk.holds(payment) == [task]
        desk.settle(task)
        assert bank.payments(payment) == 1


def test_of_two_approvers_on_two_replicas_one_decides(replicas, bank):
    approvers = [replica.with_key(key) for replica, key in zip(replicas, ("boss", "deputy"), strict=True)]
    task = pending(Client(replicas[0]).call(payment := new_payment()))
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda approver: approver.post(f"/api/v1/tasks/{task}/approve"), approvers))
    assert sorted(reply.status for reply in replies) == [200, 409]
    Desk(replicas[0].with_key("root")).ended(task)
    assert bank.payments(payment) == 1


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_hold_an_outcome_and_its_collection_each_survive_a_restart(lab, bank, ending):
    def restarted():
        getattr(gateway.process, ending)()
        return lab.serve().with_key("ann")

    gateway, payment = lab.serve(bank.config() + PEOPLE).with_key("ann"), new_payment()
    task = pending(Client(gateway).call(payment))

    gateway = restarted()
    assert pending(Client(gateway).call(payment)) == task
    Desk(gateway.with_key("root")).settle(task)

    gateway = restarted()
    assert collected(Client(gateway).call(payment)) == receipt(payment)
    second = pending(Client(gateway).call(payment))
    assert second != task

    gateway = restarted()
    assert (pending(Client(gateway).call(payment)), bank.payments(payment)) == (second, 1)


def test_stopping_the_gateway_under_a_waiting_request_leaves_the_hold(lab, bank):
    gateway, payment = lab.serve(bank.config("80s") + PEOPLE + 'tasks.drain = "500ms"'), new_payment()
    for era in ERAS:
        lab.callback(Client(gateway.with_key("ann"), era).begin(payment).close)
        task = Desk(gateway.with_key("root")).hold(payment)
    gateway.stop()

    gateway = lab.serve()
    assert Desk(gateway.with_key("root")).settle(task).state == "completed"
    assert collected(Client(gateway.with_key("ann")).call(payment)) == receipt(payment)
