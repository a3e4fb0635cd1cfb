"""An approver sees who asked, keeps a history of their decisions, and is told who was faster."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from operating.issuer import Issuer
from peers.mcp_bank import MOMENT, PAY, PEOPLE, Bank, Desk, new_payment

MORE = """
    allow_anonymous = true
    plugins.probe = { source = "${PROBE}", allow.tools = ["bank__*"] }
    callers.pager = { key = "pager", approve = ["*"] }
    callers.twice = { key = "twice", approve = ["*"] }
"""


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def issuer(module_lab):
    return module_lab.enter_context(Issuer())


@pytest.fixture(scope="module")
def gateway(module_lab, bank, issuer):
    return module_lab.serve(issuer.config() + bank.config() + PEOPLE + MORE)


@pytest.fixture(scope="module")
def desk(gateway):
    return Desk(gateway.with_key("root"))


def hold(gateway, payment=None):
    return gateway.with_key("ann").call(PAY, **payment or new_payment()).body["task"]["id"]


def decide(gateway, key, task, decision, **body):
    return gateway.with_key(key).post(f"/api/v1/tasks/{task}/{decision}", body)


def history(gateway, key, task):
    return [each for each in gateway.with_key(key).get("/api/v1/decisions")["decisions"] if each["task"] == task]


def asker(gateway, headers):
    task = gateway.with_headers(headers).call(PAY, **new_payment()).body["task"]["id"]
    return gateway.with_key("boss").get(f"/api/v1/tasks/{task}")["metadata"]["waiting"]["caller"]


def test_an_approver_sees_who_asked(gateway):
    assert asker(gateway, {"X-API-Key": "ann"}) == "ann"
    assert asker(gateway, {"X-API-Key": "ann", "X-Agent-Id": "bot-7"}) == "ann, as bot-7"
    assert asker(gateway, {}) == "anonymous"


@pytest.mark.parametrize(
    ("claims", "shown"),
    [
        ({"email": "ada@example.com", "preferred_username": "ada", "name": "Ada L."}, "ada@example.com (jwt:123)"),
        ({"preferred_username": "ada", "name": "Ada L."}, "ada (jwt:123)"),
        ({"name": "Ada L."}, "Ada L. (jwt:123)"),
        ({"email": 7}, "jwt:123"),
        ({}, "jwt:123"),
    ],
)
def test_a_tokens_caller_is_shown_by_a_name_that_people_know(gateway, issuer, claims, shown):
    assert asker(gateway, {"Authorization": f"Bearer {issuer.token(sub='123', **claims)}"}) == shown


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_decision_stays_in_its_authors_history_without_the_result(gateway, desk, decision):
    task = hold(gateway, payment := new_payment())
    waiting = desk.task(task)["metadata"]["waiting"]
    assert decide(gateway, "boss", task, decision, reason="As agreed.").status == 200
    assert desk.ended(task)["metadata"]["decisions"][0]["call"] == waiting["id"]

    (entry,) = history(gateway, "boss", task)
    expected = {"owner": "ann", "agent": "sandgate", "approved": decision == "approve", "by": "boss"}
    assert (expected | {"reason": "As agreed.", "call": waiting}).items() <= entry.items()
    assert entry["call"]["arguments"] == payment
    assert datetime.fromisoformat(entry["at"]).tzinfo
    assert "Paid" not in str(entry)
    looked = gateway.with_key("boss").http.get(f"/api/v1/tasks/{task}")
    assert (looked.status_code, looked.json()["extra"]["decision"]["by"]) == (409, "boss")
    assert "Paid" not in looked.text


def test_a_history_has_nobody_elses_decisions(gateway):
    task = hold(gateway)
    assert decide(gateway, "boss", task, "approve").status == 200
    assert [history(gateway, key, task) for key in ("deputy", "ann", "root")] == [[], [], []]
    anonymous = gateway.http.get("/api/v1/decisions")
    assert task not in anonymous.text


def test_a_history_comes_in_pages_with_the_latest_first(gateway, desk):
    pager, tasks = gateway.with_key("pager"), [hold(gateway) for _ in range(5)]
    for task in tasks:
        assert decide(gateway, "pager", task, "reject").status == 200
        desk.ended(task)

    pages = [pager.get("/api/v1/decisions?pageSize=2")]
    while (token := pages[-1]["nextPageToken"]) and len(pages) <= len(tasks):
        pages.append(pager.http.get("/api/v1/decisions", params={"pageSize": 2, "pageToken": token}).json())
    assert [each["task"] for page in pages for each in page["decisions"]] == tasks[::-1]
    assert [len(page["decisions"]) for page in pages] == [2, 2, 1]


@pytest.mark.parametrize("query", ["pageSize=many", "pageSize=-1", "pageToken=made-up"])
def test_a_bad_page_is_refused(gateway, query):
    assert gateway.with_key("boss").http.get(f"/api/v1/decisions?{query}").status_code == 400


def test_each_of_a_tasks_holds_has_its_own_entry_and_its_own_loser(gateway, desk):
    payments = [new_payment() for _ in range(3)]
    steps = [{"op": "call", "name": PAY, "arguments": payment} for payment in payments]
    task = gateway.with_key("ann").a2a.send({"steps": steps}, skill="probe__script")["id"]
    calls = []
    for payment, key in zip(payments, ("twice", "boss", "twice"), strict=True):
        calls.append(desk.task(desk.hold(payment))["metadata"]["waiting"]["id"])
        assert decide(gateway, key, task, "approve", call=calls[-1]).status == 200
    desk.ended(task)

    assert [entry["call"]["arguments"] for entry in history(gateway, "twice", task)] == [payments[2], payments[0]]
    late = [decide(gateway, "deputy", task, "reject", call=call) for call in calls]
    assert [reply.body["extra"]["decision"]["by"] for reply in late] == ["twice", "boss", "twice"]


@pytest.mark.parametrize(("first", "said"), [("approve", "approved"), ("reject", "rejected")])
@pytest.mark.parametrize("second", ["approve", "reject"])
def test_the_slower_approver_is_told_who_decided_what(gateway, desk, first, said, second):
    call = desk.task(task := hold(gateway))["metadata"]["waiting"]["id"]
    assert decide(gateway, "boss", task, first, reason="As agreed.").status == 200
    desk.ended(task)

    lost = decide(gateway, "deputy", task, second)
    assert lost.status == 409
    assert all(word in lost.body["detail"] for word in (f"boss {said}", "As agreed."))
    assert MOMENT.search(lost.body["detail"])
    expected = {"approved": first == "approve", "by": "boss", "reason": "As agreed.", "tool": PAY, "call": call}
    assert expected.items() <= lost.body["extra"]["decision"].items()
    assert history(gateway, "deputy", task) == []


def test_of_approvers_at_the_same_moment_one_wins_and_the_others_hear_of_it(gateway, bank, desk):
    keys = {"boss": "approve", "deputy": "reject", "root": "approve"}
    approvers = {key: gateway.with_key(key) for key in keys}
    for _ in range(5):
        task = hold(gateway, payment := new_payment())
        with ThreadPoolExecutor() as pool:
            sent = {key: pool.submit(approvers[key].post, f"/api/v1/tasks/{task}/{keys[key]}") for key in keys}
        replies = {key: reply.result() for key, reply in sent.items()}
        (winner,) = (key for key, reply in replies.items() if reply.status == 200)
        lost = [reply for key, reply in replies.items() if key != winner]
        assert [(reply.status, reply.body["extra"]["decision"]["by"]) for reply in lost] == [(409, winner)] * 2
        desk.ended(task)
        assert bank.payments(payment) == (keys[winner] == "approve")


def test_whoever_could_not_have_decided_learns_nothing(gateway):
    task = hold(gateway)
    assert decide(gateway, "boss", task, "approve", reason="As agreed.").status == 200
    stranger = decide(gateway, "bob", task, "approve")
    assert stranger.status == 404
    assert "boss" not in str(stranger.body)
    assert gateway.with_key("bob").http.get(f"/api/v1/tasks/{task}").status_code == 404


def test_the_command_says_who_was_faster(module_lab, gateway, desk):
    task = hold(gateway)
    assert decide(gateway, "boss", task, "reject", reason="Too dear.").status == 200
    desk.ended(task)
    result = module_lab.cli("tasks", "approve", task, "--server", gateway.url, "--key", "deputy")
    assert result.returncode == 1
    assert all(word in result.stderr for word in ("boss rejected", "Too dear.")), result.stderr


def test_an_approver_is_told_of_a_cancel(gateway, desk):
    desk.settle(task := hold(gateway), "cancel")
    lost = decide(gateway, "boss", task, "approve")
    assert (lost.status, "canceled" in lost.body["detail"]) == (409, True), lost.body


def test_an_approver_is_told_of_an_expiry(lab, bank):
    gateway = lab.serve(bank.config() + PEOPLE + 'approvals.timeout = "300ms"')
    Desk(gateway.with_key("root")).ended(task := hold(gateway))
    lost = decide(gateway, "boss", task, "approve")
    assert (lost.status, "expired" in lost.body["detail"]) == (409, True), lost.body


def test_a_history_survives_a_crash(lab, bank):
    gateway = lab.serve(bank.config() + PEOPLE)
    task = hold(gateway)
    assert decide(gateway, "boss", task, "reject").status == 200
    gateway.process.kill()
    assert len(history(lab.serve(), "boss", task)) == 1
