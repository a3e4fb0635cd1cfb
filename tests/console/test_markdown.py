"""A model's Markdown in the chat, which is a stranger's text."""

import re

import pytest
from playwright.sync_api import expect

from console.browser import MARKUP
from harness import Response, say

REPORT = """\
# Plan

Some **bold**, *stressed*, ~~struck~~ and `a * b`; 2 * 3 * 4, notes__save, snake_case_name and \\*stars\\*.

3. Pack
   - socks
   - a **warm *wool* hat**
4. Leave

> Quoted

| Item | Cost |
|---|--:|
| Tea \\| milk | 3 |

```js
if (a) {
  # **b**
"""


@pytest.fixture
def answer(console, gateway, model):
    """Has the model say a text, and gives what the page makes of it."""

    def answer(text):
        model.script(say(text))
        page = console.open(gateway, "playground", "clerk-key")
        console.say("Go on")
        return page.locator(".reply.ended .markdown")

    return answer


def test_blocks_and_spans_become_elements(answer):
    view = answer(REPORT)
    expect(view.get_by_role("heading")).to_have_text("Plan")
    expect(view.locator("> p > *")).to_have_text(["bold", "stressed", "struck", "a * b"])
    expect(view.locator("> p")).to_contain_text("; 2 * 3 * 4, notes__save, snake_case_name and *stars*.")
    expect(view.locator("ol[start='3'] > li > p")).to_have_text(["Pack", "Leave"])
    expect(view.locator("ol ul li")).to_have_text(["socks", "a warm wool hat"])
    expect(view.locator("li strong em")).to_have_text("wool")
    expect(view.locator("blockquote")).to_have_text("Quoted")
    expect(view.get_by_role("cell")).to_have_text(["Tea | milk", "3"])
    assert view.locator("pre").inner_text().rstrip() == "if (a) {\n  # **b**"


def test_nothing_is_loaded_or_run_and_each_link_shows_where_it_goes(console, lab, answer):
    site = lab.web(lambda _: Response("Seen."))
    inert = "[run](javascript:alert(1)) [file](data:text/html,x) [here](/api/v1/me)"
    disguised = site.url.replace("//", "//bank.example@")
    view = answer(
        f"![chart]({site.url}/a.png?secret=1) [https://bank.example]({site.url}/b) {disguised}/c. {inert} {MARKUP}"
    )
    console.shows_markup_as_text(view)
    expect(view).to_contain_text(inert)
    expect(view).to_contain_text(f"Image: chart ({site.url}/a.png?secret=1) https://bank.example ({site.url}/b)")
    links = view.get_by_role("link")
    expect(links).to_have_text([f"{site.url}/{path}" for path in ("a.png?secret=1", "b", "c")])
    expect(links.first).to_have_attribute("rel", "noreferrer")
    assert site.requests == []


def test_marks_that_nest_deeply_or_never_close_lose_no_text(answer):
    lines = [">" * 5000 + " quoted", "- " * 3000 + "listed", "[" * 5000, "**a _b `" * 1000, "The end"]
    view = answer("\n\n".join(lines))
    for words in ("quoted", "listed", "[" * 5000, "The end"):
        expect(view).to_contain_text(words)


def test_a_row_with_too_many_cells_widens_no_table_and_loses_no_text(answer):
    view = answer("|a|b|\n|-|-|\n|1|2|3|" + "|" * 20_000 + "4|\n" + "|5|\n" * 900)
    cells = view.locator("tbody tr").first.locator("td")
    expect(cells).to_have_count(2)
    expect(cells.last).to_have_text(re.compile(r"^2 \| 3 [ |]+ 4$"))


def test_a_text_of_thousands_of_lines_is_shown_as_it_was_written(answer):
    view = answer("1. again\n" * 5000 + "The end")
    expect(view).to_contain_text("1. again The end")
    expect(view.locator("li")).to_have_count(0)
