"""No tap, click or key lands on a call or a question that the person has not seen."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime

import pytest
from playwright.sync_api import Locator, Page, expect

from console.browser import Console

SAVES = [{"op": "call", "name": "notes__save", "arguments": {"title": title, "text": "…"}} for title in "ab"]
QUESTIONS = [{"op": "ask", "text": "Tea?"}, {"op": "ask", "text": "Sell the house?"}]


@pytest.fixture
def console(browser, gateway):
    """A phone with a clock of its own. What a test leaves waiting is canceled."""
    context = browser.browser.new_context(viewport={"width": 390, "height": 900}, has_touch=True)
    context.clock.install()
    console = Console(context)
    console.allow_failure(409)
    yield console
    context.close()
    for task in gateway.get("/api/v1/tasks?held=true")["tasks"]:
        gateway.a2a.cancel(task["id"])
    assert console.faults == []


@contextlib.contextmanager
def in_one_instant(page: Page) -> Iterator[None]:
    """The clock stops without a jump, which would time out a health check under way and so move the page."""
    now = datetime.now(UTC)
    page.clock.set_fixed_time(now)
    page.clock.pause_at(now)
    yield
    page.clock.set_system_time(datetime.now(UTC))
    page.clock.resume()


def poll_now(page: Page) -> None:
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def posts_of(page: Page) -> list[str]:
    """The task and action of each POST from now on."""
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url.split("/tasks/")[-1]))
    return posts


def centre(button: Locator) -> tuple[float, float]:
    button.hover()
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press_at(page: Page, pointer: str, place: tuple[float, float]) -> None:
    (page.touchscreen.tap if pointer == "finger" else page.mouse.click)(*place)


def is_at(element: Locator, place: tuple[float, float]) -> bool:
    return element.evaluate("(element, [x, y]) => element.contains(document.elementFromPoint(x, y))", list(place))


def hold(gateway, title: str) -> str:
    return gateway.a2a.send({"title": title, "text": "…"}, skill="notes__save")["id"]


def approve_as(approver: str, gateway, task: str) -> None:
    assert gateway.with_key(f"{approver}-key").post(f"/api/v1/tasks/{task}/approve", {}).status == 200


@pytest.mark.parametrize("pointer", ["finger", "mouse"])
def test_a_call_that_another_approver_decides_keeps_its_place_and_says_so(console, gateway, pointer):
    first, second = hold(gateway, "a"), hold(gateway, "b")
    page = console.open(gateway, key="boss-key")
    cards, posts = page.get_by_role("article"), posts_of(page)
    place, below = centre(console.button("Approve").first), cards.last.bounding_box()
    page.mouse.move(0, 0)

    approve_as("ada", gateway, first)
    expect(cards.first).to_contain_text("ada approved this call")
    expect(console.button("Dismiss")).to_be_enabled()
    assert cards.last.bounding_box() == below
    press_at(page, pointer, place)
    expect(cards).to_contain_text(['"title": "a"', '"title": "b"'])

    console.button("Dismiss").click()
    console.button("Reject").click()
    expect(cards).to_have_count(0)
    assert posts == [f"{second}/reject"]


@pytest.mark.parametrize("pointer", ["finger", "mouse"])
@pytest.mark.parametrize("decided", [0, -1], ids=["the next moves up", "the page slides down"])
def test_a_call_that_moves_into_the_place_of_a_decided_one_takes_no_second_press(console, gateway, pointer, decided):
    tasks = [hold(gateway, title) for title in "abcde"]
    page = console.open(gateway, key="boss-key")
    cards, posts = page.get_by_role("article"), posts_of(page)
    expect(cards).to_have_count(5)
    page.evaluate("(end) => scrollTo(0, end * document.body.scrollHeight)", decided == -1)
    expect(console.button("Approve").nth(decided)).to_be_enabled()
    place = centre(console.button("Approve").nth(decided))

    with in_one_instant(page):
        press_at(page, pointer, place)
        expect(cards).to_have_count(4)
        assert is_at(console.button("Approve").nth(decided), place)
        # With a tap elsewhere between them, the browser does not count the two as a double one.
        page.touchscreen.tap(3, place[1])
        press_at(page, pointer, place)
    first = tasks.pop(decided)
    console.button("Reject").nth(decided).click()
    expect(cards).to_have_count(3)
    assert posts == [f"{first}/approve", f"{tasks[decided]}/reject"]


def test_a_call_that_has_only_just_appeared_takes_no_tap(console, gateway):
    page = console.open(gateway, key="boss-key")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    posts = posts_of(page)
    with in_one_instant(page):
        task = hold(gateway, "a")
        poll_now(page)
        page.touchscreen.tap(*centre(console.button("Approve")))
        console.button("Approve").press("Enter")
    console.button("Reject").tap()
    expect(page.get_by_role("article")).to_have_count(0)
    assert posts == [f"{task}/reject"]


def test_a_key_that_is_held_down_decides_nothing_more(console, gateway):
    first, second = hold(gateway, "a"), hold(gateway, "b")
    page = console.open(gateway, key="boss-key")
    cards, posts = page.get_by_role("article"), posts_of(page)
    expect(console.button("Approve").first).to_be_enabled()
    console.button("Approve").first.focus()
    page.keyboard.down("Enter")
    expect(cards).to_have_count(1)
    expect(cards).to_be_focused()
    expect(console.button("Approve")).to_be_enabled()
    console.button("Approve").focus()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    console.button("Reject").press("Enter")
    expect(cards).to_have_count(0)
    assert posts == [f"{first}/approve", f"{second}/reject"]


def test_a_tasks_next_call_joins_the_end_of_the_list(console, gateway):
    task = gateway.a2a.send({"steps": SAVES}, skill="probe__script")["id"]
    hold(gateway, "other")
    page = console.open(gateway, key="boss-key")
    cards = page.get_by_role("article")
    expect(cards).to_have_count(2)
    approve_as("ada", gateway, task)
    expect(cards).to_contain_text(['"title": "a"', '"title": "other"', '"title": "b"'])
    expect(cards.first.get_by_role("button")).to_have_text(["Dismiss"])


def test_a_tasks_page_shows_the_call_after_one_that_another_decided_only_when_asked(console, gateway):
    task = gateway.a2a.send({"steps": SAVES}, skill="probe__script")["id"]
    page = console.open(gateway, f"tasks/{task}", "ada-key")
    expect(console.button("Approve")).to_be_enabled()
    approve_as("boss", gateway, task)
    expect(page.get_by_role("article")).to_contain_text("boss approved the call that was here.")
    expect(console.button("Approve")).to_have_count(0)

    console.button("Show it").tap()
    expect(page.get_by_role("article")).to_contain_text('"title": "b"')
    console.button("Approve").tap()
    expect(console.fact("State")).to_have_text("Completed")


def test_a_tasks_page_goes_straight_on_from_a_call_that_was_decided_there(console, gateway):
    task = gateway.a2a.send({"steps": SAVES}, skill="probe__script")["id"]
    page = console.open(gateway, f"tasks/{task}", "ada-key")
    console.button("Approve").tap()
    expect(page.get_by_role("article")).to_contain_text('"title": "b"')


def test_an_answer_that_is_sent_again_does_not_answer_the_next_question(console, gateway):
    console.allow_failure("ERR_FAILED")
    task = gateway.a2a.send({"steps": QUESTIONS}, skill="probe__script")["id"]
    page = console.open(gateway, f"tasks/{task}", "clerk-key")
    page.get_by_label("Answer").fill("Yes")

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    # The network is down for polling too, until the answer has been sent again.
    page.route(f"**/tasks/{task}", lambda route: route.abort())
    page.route("**/answer", lose_the_reply, times=1)
    expect(console.alert).to_contain_text("Trying again")
    console.button("Send answer").tap()
    expect(page.get_by_role("form").get_by_role("alert")).to_contain_text("does not answer")
    console.button("Send answer").tap()
    expect(page.get_by_text("This answer was not taken: clerk has already answered")).to_be_visible()
    page.unroute_all(behavior="wait")

    expect(page.get_by_role("article")).to_contain_text("clerk answered the question that was here.")
    console.button("Show it").tap()
    expect(page.get_by_role("form", name="Question")).to_contain_text("Sell the house?")
    expect(page.get_by_label("Answer")).to_be_empty()
    assert gateway.a2a.get(task).state == "input-required"


def test_an_answer_just_after_an_admins_is_refused_with_the_admins_name(console, gateway):
    task = gateway.a2a.send({"steps": QUESTIONS}, skill="probe__script")["id"]
    page = console.open(gateway, f"tasks/{task}", "clerk-key")
    page.get_by_label("Answer").fill("Yes")

    def after_the_admin(route):
        assert gateway.with_key("ada-key").post(f"/api/v1/tasks/{task}/answer", {"text": "No"}).status == 200
        route.continue_()

    page.route("**/answer", after_the_admin)
    console.button("Send answer").tap()
    expect(console.alert).to_have_text("This answer was not taken: ada has already answered that question")
    expect(page.get_by_role("article")).to_contain_text("ada answered the question that was here.")
    expect(console.panel("Messages").get_by_role("term")).to_have_text(["clerk", "Question", "ada", "Question"])
    assert gateway.a2a.get(task).state == "input-required"
