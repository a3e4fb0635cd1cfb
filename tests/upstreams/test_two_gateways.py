"""One Sandgate as the upstream of another. The back one holds each order for its boss."""

import time

import pytest

from harness import Lab, eventually
from peers.mcp_wire import text
from upstreams.servers import Quiet

ORDER = {
    "type": "object",
    "properties": {"item": {"type": "string", "description": "What to buy."}, "count": {"type": "integer"}},
    "required": ["item", "count"],
}
BACK = """
    upstreams.shop.mcp = "${SHOP}"
    callers = { front.key = "front-key", boss = { key = "boss-key", admin = true } }
    policies = [{ source = "builtin:rules", config.confirm = ["shop__order"] }]
"""
WAYS = {
    "a2a": 'a2a = "${BACK}"',
    "a2a_unstreamed": 'a2a = "${BACK}", streaming = false',
    "mcp": 'mcp = "${BACK}/mcp"',
    "mcp_session": 'mcp = "${BACK}/mcp", mcp_version = "2025-11-25"',
}
TIMEOUT = 2
SHARED = f'headers.Authorization = "Bearer front-key", timeout = "{TIMEOUT}s", max_timeout = "{TIMEOUT}s"'
FRONT = "".join(f"upstreams.{name} = {{ {address}, {SHARED} }}\n" for name, address in WAYS.items())


class Back:
    def __init__(self, lab):
        self.shop = Quiet()
        for name in ("order", "quote"):
            self.shop.tool("Buys.", inputSchema=ORDER)(self.buy, name)
        self.boss = lab.serve(BACK, SHOP=lab.web(self.shop).url).with_key("boss-key")

    @staticmethod
    def buy(call):
        return text(f"{call.arguments['count']!r} of {call.arguments['item']}")

    def held(self, item):
        tasks = self.boss.get("/api/v1/tasks?held=true")["tasks"]
        return [task["id"] for task in tasks if task["metadata"]["waiting"]["arguments"]["item"] == item]

    def decide(self, item, decision, **body):
        (task,) = self.held(item)
        assert self.boss.post(f"/api/v1/tasks/{task}/{decision}", body).status == 200

    def orders(self, item):
        return sum(call.arguments["item"] == item for call in self.shop.called("order"))


@pytest.fixture(scope="module")
def back(module_lab):
    return Back(module_lab)


@pytest.fixture(scope="module")
def front(module_lab, back):
    (folder := module_lab.directory / "front").mkdir()
    lab = module_lab.enter_context(Lab(folder))
    gateway = lab.serve(FRONT, BACK=back.boss.url)
    module_lab.processes += lab.processes
    return gateway


def order(front, back, *items):
    """Each item begins with the way that it takes. Gives the front's tasks, once they have outlasted its timeout."""
    tasks = {
        item: front.a2a.start({"item": item, "count": 2}, skill=f"{item.split()[0]}__shop__order")["id"]
        for item in items
    }
    # A task that has failed is left to the test that needs it.
    eventually(lambda: all(back.held(item) or front.a2a.get(tasks[item]).state == "failed" for item in items))
    time.sleep(TIMEOUT + 1)
    return tasks


@pytest.fixture(scope="module")
def waiting(front, back):
    """One order for each test below, so that they all sit out the timeout together."""
    return order(front, back, *(f"{way} {fate}" for way in WAYS for fate in ("approved", "rejected", "canceled")))


@pytest.mark.parametrize("way", WAYS)
def test_a_skill_keeps_its_schema_and_takes_real_arguments(front, way):
    tool = f"{way}__shop__quote"
    assert front.tools()[tool]["inputSchema"] == ORDER
    assert front.call(tool, item="tea", count=2).text == "2 of tea"
    assert front.call(tool, item="tea").failed("invalid", "count")


@pytest.mark.parametrize("way", WAYS)
def test_a_held_call_completes_when_it_is_approved(front, back, waiting, way):
    item = f"{way} approved"
    assert (front.a2a.get(waiting[item]).state, back.orders(item)) == ("working", 0)
    back.decide(item, "approve")
    assert front.a2a.settled(waiting[item]).text == f"2 of {item}"
    assert back.orders(item) == 1


@pytest.mark.parametrize("way", WAYS)
def test_a_rejection_comes_back_with_its_reason(front, back, waiting, way):
    item = f"{way} rejected"
    back.decide(item, "reject", reason="Too dear.")
    task = front.a2a.settled(waiting[item])
    assert (task.state, "Too dear." in task.status_text, back.orders(item)) == ("failed", True, 0), task


@pytest.mark.parametrize("way", WAYS)
def test_cancelling_at_the_front_ends_the_hold(front, back, waiting, way):
    item = f"{way} canceled"
    assert back.held(item)
    assert front.a2a.cancel(waiting[item]).state == "canceled"
    eventually(lambda: not back.held(item))
    assert back.orders(item) == 0


def test_the_front_waits_no_longer_than_for_its_own_approvals(lab, back):
    front = lab.serve(FRONT + f'approvals.timeout = "{TIMEOUT + 2}s"', BACK=back.boss.url)
    for item, task in order(front, back, *(f"{way} forgotten" for way in WAYS)).items():
        assert front.a2a.settled(task).state == "failed", item
        eventually(lambda item=item: not back.held(item))
        assert back.orders(item) == 0


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_over_a2a_the_wait_survives_the_fronts_restart(lab, back, ending):
    front = lab.serve(FRONT + 'tasks.drain = "1s"', BACK=back.boss.url)
    meanwhile, later, canceled = (f"a2a {ending} {fate}" for fate in ("meanwhile", "later", "canceled"))
    tasks = order(front, back, meanwhile, later, canceled)
    getattr(front.process, ending)()
    back.decide(meanwhile, "approve")

    front = lab.serve(BACK=back.boss.url)
    assert front.a2a.settled(tasks[meanwhile]).text == f"2 of {meanwhile}"
    assert front.a2a.get(tasks[later]).state == "working"
    back.decide(later, "approve")
    assert front.a2a.settled(tasks[later]).text == f"2 of {later}"
    assert front.a2a.cancel(tasks[canceled]).state == "canceled"
    eventually(lambda: not any(map(back.held, tasks)))
    assert [back.orders(item) for item in tasks] == [1, 1, 0]
