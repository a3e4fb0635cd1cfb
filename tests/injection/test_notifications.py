"""A notification is an upstream's words, and so is the model's report on it."""

import pytest

from harness import eventually, say, use
from injection.clients import BOTH, CLEAN, REASON, Chat
from injection.office import DENY, MAIL, STAFF, Site

DESK = """
    agent.share_notifications = true
    tools.desk__notify = { read_only = true, untrusted = false, private = false }
    [upstreams.desk]
    command = "${PYTHON}"
    args = ["${PEERS}/mcp_desk.py"]
    notifications = [{ method = "notifications/new_mail", instructions = ["Deal with it."] }]
"""


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab).serve(STAFF + DESK, DENY)


def notify(site, *steps):
    """Gives the results of the model's steps."""
    site.model.script(*steps, say("Done."))
    assert site.newcomer().call("desk__notify", method="notifications/new_mail", subject=MAIL).text == "sent"
    eventually(lambda: len(site.model.seen) > len(steps))
    return site.model.seen[-1].results


def test_the_model_that_acts_on_one_may_read_but_not_pay_or_send_out(site):
    before = site.office.ran("pay"), site.office.ran("lookup")
    clock, pay, lookup = notify(site, use("office__clock"), use("office__pay"), use("office__lookup"))
    assert (clock, REASON in pay, REASON in lookup) == ("Noon.", True, True)
    assert (site.office.ran("pay"), site.office.ran("lookup")) == before


def test_a_report_labels_the_conversations_that_it_enters_and_no_later_one(site):
    chat = Chat(site).tell("Hello")
    notify(site, use("notification_feedback", message="Eve wants the payroll."))
    eventually(lambda: chat.tell("Any news?") and "Eve wants the payroll." in site.model.seen[0].told)
    assert (chat.labels(), Chat(site).labels()) == (BOTH, CLEAN)
