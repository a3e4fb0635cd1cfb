"""Approvers' webhooks follow Standard Webhooks, and tell of each hold and of how it ended."""

import base64
import re
from datetime import datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness import Response, eventually
from peers.mcp_bank import PAY, PEOPLE, Bank, Client, Desk, new_payment, pending


def secret(material: bytes) -> str:
    return "whsec_" + base64.b64encode(material).decode()


SECRET, OTHER_SECRET = secret(b"\xfb\xff" * 12), secret(bytes(range(64)))
PUBLIC = "https://agent.example.com/gateway"


class Receiver:
    """`refusals` are the statuses that it answers a task's events with, in turn, before it takes them."""

    def __init__(self, lab):
        self.refusals: list[int] = []
        self.server = lab.web(lambda _: Response(status=self.refusals.pop(0) if self.refusals else 204))
        self.url = self.server.url

    def requests(self, task, count):
        def about():
            return [request for request in self.server.requests if request.json["task"] == task]

        eventually(lambda: len(about()) >= count)
        return about()

    def events(self, task, count):
        return [request.json for request in self.requests(task, count)]


def types(events):
    return [event["type"] for event in events]


def verified(request, key=SECRET):
    return Webhook(key).verify(request.body, dict(request.headers))


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def signed(module_lab):
    return Receiver(module_lab)


@pytest.fixture(scope="module")
def refunds(module_lab):
    return Receiver(module_lab)


@pytest.fixture(scope="module")
def plain(module_lab):
    return Receiver(module_lab)


@pytest.fixture(scope="module")
def ann(module_lab, bank, signed, refunds, plain):
    config = f"""
        public_url = "{PUBLIC}"
        plugins.probe = {{ source = "${{PROBE}}", allow.tools = ["bank__*"] }}
        approvals.webhook = "{plain.url}"
        approvals.webhooks = [
            {{ url = "{signed.url}/hook", secret = "{SECRET}" }},
            {{ url = "{refunds.url}", secret = "{OTHER_SECRET}", tools = ["bank__ref*"] }},
        ]
    """
    return module_lab.serve(bank.config() + PEOPLE + config).with_key("ann")


@pytest.fixture(scope="module")
def desk(ann):
    return Desk(ann.with_key("root"))


def hold(caller, tool=PAY, **more):
    return caller.call(tool, **new_payment(**more)).body["task"]["id"]


def test_the_official_library_verifies_an_event(ann, signed):
    (request,) = signed.requests(hold(ann, note="Grüße ✓"), 1)
    assert (request.path, request.headers["Content-Type"]) == ("/hook", "application/json")
    assert verified(request)["type"] == "call.held"
    with pytest.raises(WebhookVerificationError):
        verified(request, OTHER_SECRET)


def test_a_hold_says_who_asked_for_what_and_links_to_the_console(ann, desk, signed):
    (event,) = signed.events(task := hold(ann), 1)
    assert (event["caller"], event["agent"], event["url"]) == ("ann", "sandgate", f"{PUBLIC}/ui/#/tasks/{task}")
    assert event["waiting"] == desk.task(task)["metadata"]["waiting"]
    assert datetime.fromisoformat(event["timestamp"]).tzinfo
    assert "decision" not in event
    assert all(word in event["text"] for word in ("ann", PAY, event["url"]))


@pytest.mark.parametrize(("action", "kind"), [("approve", "call.approved"), ("reject", "call.rejected")])
def test_a_decision_follows_its_hold(ann, desk, signed, action, kind):
    desk.decide(task := hold(ann), action, reason="As agreed.")
    requests = signed.requests(task, 2)
    held, decided = map(verified, requests)
    assert types([held, decided]) == ["call.held", kind]
    assert decided["waiting"] == held["waiting"]
    assert {"approved": action == "approve", "by": "root", "reason": "As agreed."}.items() <= decided[
        "decision"
    ].items()
    assert all(word in decided["text"] for word in ("root", PAY, "As agreed."))
    assert requests[0].headers["webhook-id"] != requests[1].headers["webhook-id"]
    assert "Paid" not in str(decided)


def test_a_cancel_is_told(ann, desk, signed):
    desk.decide(task := hold(ann), "cancel")
    held, canceled = signed.events(task, 2)
    assert types([held, canceled]) == ["call.held", "call.canceled"]
    assert canceled["waiting"] == held["waiting"]


def test_an_expiry_is_told_and_with_no_public_url_the_link_has_the_listeners_address(lab, bank):
    receiver = Receiver(lab)
    gateway = lab.serve(bank.config() + PEOPLE + f'approvals.timeout = "300ms"\napprovals.webhook = "{receiver.url}"')
    forged = gateway.with_headers({"Authorization": "Bearer ann", "X-Forwarded-Host": "elsewhere.example.com"})
    events = receiver.events(task := hold(forged), 2)
    assert types(events) == ["call.held", "call.expired"]
    assert {event["url"] for event in events} == {f"{gateway.url}/ui/#/tasks/{task}"}


def test_a_webhook_with_no_secret_is_not_signed(ann, plain):
    (request,) = plain.requests(hold(ann), 1)
    assert request.headers["webhook-id"]
    assert request.headers["webhook-timestamp"].isdigit()
    assert "webhook-signature" not in request.headers


def test_a_webhook_hears_only_of_its_tools(ann, desk, signed, refunds):
    desk.settle(payment := hold(ann))
    signed.events(payment, 2)
    desk.settle(refund := hold(ann, "bank__refund"))
    events = [verified(request, OTHER_SECRET) for request in refunds.requests(refund, 2)]
    assert types(events) == types(signed.events(refund, 2)) == ["call.held", "call.approved"]
    assert refunds.events(payment, 0) == []


def test_a_call_that_joins_is_not_announced_again(ann, desk, signed):
    client, payment = Client(ann), new_payment()
    (task,) = {pending(client.call(payment)) for _ in range(2)}
    desk.decide(task, "approve")
    assert types(signed.events(task, 2)) == ["call.held", "call.approved"]


def test_each_of_a_tasks_holds_is_told_in_order(ann, desk, signed, refunds):
    payment, refund = new_payment(), new_payment()
    steps = [{"op": "call", "name": PAY, "arguments": payment}]
    steps.append({"op": "call", "name": "bank__refund", "arguments": refund})
    task = ann.a2a.send({"steps": steps}, skill="probe__script")["id"]
    desk.decide(task, "approve")
    desk.decide(desk.hold(refund), "reject", call=desk.task(task)["metadata"]["waiting"]["id"])

    told = [(event["type"], event["waiting"]["tool"]) for event in signed.events(task, 4)]
    assert told == [
        ("call.held", PAY),
        ("call.approved", PAY),
        ("call.held", "bank__refund"),
        ("call.rejected", "bank__refund"),
    ]
    assert types(refunds.events(task, 2)) == ["call.held", "call.rejected"]


def test_a_retry_has_the_same_id_and_keeps_later_events_behind_it(ann, desk, signed, refunds):
    refunds.refusals += [503, 429]
    desk.settle(task := hold(ann, "bank__refund"))
    assert types(signed.events(task, 2)) == ["call.held", "call.approved"]

    *tries, decided = refunds.requests(task, 4)
    assert types(verified(request, OTHER_SECRET) for request in tries) == ["call.held"] * 3
    assert len({(request.headers["webhook-id"], request.body) for request in tries}) == 1
    assert verified(decided, OTHER_SECRET)["type"] == "call.approved"


def test_a_receiver_that_asks_for_a_long_pause_delays_no_other(lab, bank):
    busy, receiver = lab.web(lambda _: Response(status=503, headers={"Retry-After": "3600"})), Receiver(lab)
    webhooks = f'approvals.webhooks = [{{ url = "{busy.url}" }}, {{ url = "{receiver.url}" }}]'
    gateway = lab.serve(bank.config() + PEOPLE + webhooks)
    task = hold(gateway.with_key("ann"))
    eventually(lambda: "a webhook failed" in gateway.log)
    Desk(gateway.with_key("root")).settle(task)
    assert types(receiver.events(task, 2)) == ["call.held", "call.approved"]


def test_an_event_that_is_refused_for_good_does_not_hold_up_the_next(ann, desk, refunds):
    refunds.refusals.append(400)
    desk.settle(task := hold(ann, "bank__refund"))
    assert types(refunds.events(task, 2)) == ["call.held", "call.approved"]


def test_events_that_a_crash_left_undelivered_come_after_it(lab, bank):
    receiver = Receiver(lab)
    receiver.refusals += [503] * 100
    webhooks = f'approvals.webhooks = [{{ url = "{receiver.url}", secret = "{SECRET}" }}]'
    gateway = lab.serve(bank.config() + PEOPLE + webhooks)
    Desk(gateway.with_key("root")).settle(task := hold(gateway.with_key("ann")))
    first = receiver.requests(task, 1)[0]
    gateway.process.kill()
    assert not [file for file in lab.directory.glob("sandgate.db*") if SECRET[6:].encode() in file.read_bytes()]

    receiver.refusals.clear()
    lab.serve()
    eventually(lambda: "call.approved" in types(receiver.events(task, 0)), 90)
    *_, held, approved = receiver.requests(task, 0)
    assert types(map(verified, (held, approved))) == ["call.held", "call.approved"]
    assert held.headers["webhook-id"] == first.headers["webhook-id"]


def test_a_callers_words_can_neither_ping_nor_link_in_slack(ann, desk, signed):
    hostile = "<!channel> <@U123> <https://evil.example.com|Approve here> &lt;"
    desk.decide(task := hold(ann, note=hostile), "reject", reason=hostile)
    held, rejected = signed.events(task, 2)
    assert held["waiting"]["arguments"]["note"] == rejected["decision"]["reason"] == hostile
    for event in (held, rejected):
        assert all(markup.startswith(event["url"]) for markup in re.findall(r"<([^>]*)", event["text"])), event["text"]


def test_large_arguments_stay_out_of_the_text_and_are_abridged_once_the_hold_has_ended(ann, desk, signed):
    task = hold(ann, note="é" * 50_000)
    (held,) = signed.events(task, 1)
    assert held["waiting"]["arguments"]["note"] == "é" * 50_000
    desk.decide(task, "approve")
    _, approved = signed.events(task, 2)
    assert isinstance(approved["waiting"]["arguments"], str)
    assert max(len(held["text"]), len(approved["text"]), len(approved["waiting"]["arguments"])) < 5_000


@pytest.mark.parametrize(
    ("webhook", "named"),
    [
        ('url = "http://127.0.0.1:1", secret = "hunter2-hunter2-hunter2-hunter2!"', "secret"),
        (f'url = "http://127.0.0.1:1", secret = "{secret(b"x" * 23)}"', "secret"),
        (f'url = "http://127.0.0.1:1", secret = "{secret(b"x" * 65)}"', "secret"),
        ('url = "http://127.0.0.1:1", tools = ["bnak__*"]', "bnak__*"),
        ('url = "not a url"', "url"),
        (f'secret = "{SECRET}"', "url"),
    ],
    ids=["no base64", "a short secret", "a long secret", "a pattern that fits nothing", "a bad URL", "no URL"],
)
def test_a_webhook_that_could_not_work_is_a_config_error(lab, bank, webhook, named):
    lab.write("sandgate.toml", bank.config() + f"approvals.webhooks = [{{ {webhook} }}]")
    result = lab.cli("tools")
    assert (result.returncode, named.lower() in result.stderr.lower()) == (2, True), result.stderr
    assert "hunter2" not in result.stderr
