"""The Usage page: totals, plots, tables, filters and the CSV."""

import contextlib
import csv
import sqlite3
from datetime import UTC, date, datetime, timedelta

import pytest
from playwright.sync_api import expect

from console.browser import MARKUP
from console.conftest import CONFIG
from harness import say, use

TODAY = datetime.now(UTC).date()
MODEL = "scripted:test"
ODD_NAME = f"{MARKUP} ?&=#%"


def ago(days):
    return TODAY - timedelta(days)


def named(day):
    return f"{day:%b} {day.day}" + ("" if day.year == datetime.now(UTC).year else f", {day.year}")


# Days ago, caller, tool, model, failure, count, microseconds, and tokens: in, out and cached.
HISTORY = [
    (14, "ada", "crm__find", "", "", 30, 600_000, 0, 0, 0),
    (14, "ada", "crm__find", "", "timeout", 10, 3_400_000, 0, 0, 0),
    (12, "boss", "crm__find", "", "", 10, 1_000_000, 0, 0, 0),
    (12, "boss", "", "big:one", "", 10, 20_000_000, 12_000, 3_000, 8_000),
    (20, ODD_NAME, ODD_NAME, "", ODD_NAME, 1, 1_000, 0, 0, 0),
    *((25, f"bot-{number:02}", "crm__find", "", "", 20 - number, 1_000, 0, 0, 0) for number in range(12)),
]
FIVE_DAYS = f"usage?since={ago(15)}&until={ago(11)}"


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    """It has served today's calls itself. The earlier days are written into its store."""
    gateway = module_lab.serve('store = "sqlite:usage.db"\n' + model.config("anthropic") + CONFIG)
    clerk = gateway.with_key("clerk-key")
    model.script(use("calc__evaluate", expression="6 * 7"), say("42"))
    assert clerk.a2a.send("What is 6 * 7?").text == "42"
    clerk.call("notes__delete", name="plan")
    gateway.with_key("boss-key").call("calc__evaluate", expression="1 + 1")
    rows = [((ago(days) - date(1970, 1, 1)).days, *rest) for days, *rest in HISTORY]
    with contextlib.closing(sqlite3.connect(module_lab.directory / "usage.db", timeout=30)) as store, store:
        store.executemany("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return gateway


def expect_rows(console, title, *rows):
    table = console.panel(title).locator("tbody")
    expect(table.locator("th, td")).to_have_text([cell for row in rows for cell in row])


def expect_totals(console, *totals):
    expect(console.page.locator(".tile strong")).to_have_text(list(totals))


def plot(console, title):
    return console.page.get_by_role("figure", name=title)


def test_it_shows_who_called_what_what_failed_and_the_tokens(console, gateway):
    console.open(gateway, key="ada-key")
    console.go("Usage")

    expect_totals(console, "3", "2", "1", "30")
    expect_rows(console, "By caller", ["clerk", "2", "2", "1", "20", "10"], ["boss", "1", "0", "0", "0", "0"])
    expect(console.panel("By tool").get_by_role("link")).to_have_text(["calc__evaluate", "notes__delete"])
    expect(console.panel("By model").get_by_role("link")).to_have_text([MODEL])
    expect_rows(console, "By failure", ["notes__delete denied by policy house-rules", "1"])
    expect(console.button("7 days")).to_have_attribute("aria-pressed", "true")


def test_the_tables_add_up_a_period(console, gateway):
    console.open(gateway, FIVE_DAYS, key="ada-key")

    expect_totals(console, "50", "10", "10", "15,000")
    expect(console.page.get_by_role("group", name="Failed")).to_contain_text("16.7%")
    expect_rows(console, "By tool", ["crm__find", "50", "10", "100 ms"])
    expect_rows(console, "By model", ["big:one", "10", "0", "2 s", "12,000", "8,000", "3,000"])
    newer, older = [named(ago(12)), "10", "10", "0", "12,000", "3,000"], [named(ago(14)), "40", "0", "10", "0", "0"]
    expect_rows(console, "By day", newer, older)


def test_the_plots_have_axes_and_show_an_unused_day_as_zero(console, gateway):
    page = console.open(gateway, FIVE_DAYS, key="ada-key")
    calls = plot(console, "Calls and requests by day")

    expect(calls.locator(".value-axis span")).to_have_text(["40", "30", "20", "10", "0"])
    expect(calls.locator(".day-axis span")).to_have_text([named(ago(days)) for days in (15, 13, 11)])
    heights = calls.get_by_role("img").evaluate(
        "plot => [...plot.children].map(bar => [...bar.children].map(one => 40 * one.offsetHeight / bar.offsetHeight))"
    )
    assert [[round(part) for part in bar] for bar in heights] == [[], [30, 10], [], [20], []]

    calls.get_by_role("img").focus()
    for reading in (f"0 succeeded 0 failed {named(ago(15))}", f"30 succeeded 10 failed {named(ago(14))}"):
        page.keyboard.press("ArrowRight")
        expect(calls.locator(".day-legend")).to_have_text(reading)
    tokens = plot(console, "Tokens by day")
    tokens.locator(".day-bars > div").nth(3).hover()
    expect(tokens.locator(".day-legend")).to_have_text(f"12,000 in 3,000 out {named(ago(12))}")


def test_a_long_period_has_several_days_in_a_bar(console, gateway):
    console.open(gateway, f"usage?since={ago(375)}&until={ago(11)}&caller=ada", key="ada-key")
    calls = plot(console, "Calls and requests per 4 days")
    expect(calls.locator(".day-bars > div")).to_have_count(92)
    expect(calls.locator(".day-legend")).to_contain_text("30 succeeded 10 failed")


def test_a_row_narrows_the_page_and_the_address_keeps_that(console, gateway):
    page = console.open(gateway, FIVE_DAYS, key="ada-key")

    console.panel("By caller").get_by_role("row", name="boss").click()
    expect_totals(console, "10", "10", "0", "15,000")
    console.panel("By tool").get_by_role("row", name="crm__find").click()
    expect_totals(console, "10", "0", "0", "0")
    page.reload()
    expect_totals(console, "10", "0", "0", "0")

    page.get_by_role("link", name="Caller boss").click()
    expect_totals(console, "50", "0", "10", "0")
    console.panel("By day").get_by_role("link", name=named(ago(14))).click()
    expect_totals(console, "40", "0", "10", "0")
    expect(page.get_by_label("Last day")).to_have_value(str(ago(14)))
    page.go_back()
    expect_totals(console, "50", "0", "10", "0")


def test_choosing_a_period_keeps_the_filters(console, gateway):
    page = console.open(gateway, "usage?caller=ada", key="ada-key")
    expect(page.get_by_role("heading", name="No usage")).to_be_visible()

    console.button("30 days").click()
    expect_totals(console, "40", "0", "10", "0")

    console.allow_failure(400)
    page.get_by_label("Last day").fill(str(ago(40)))
    console.button("Show").click()
    expect(console.alert).to_contain_text("must not be after")
    page.get_by_label("Last day").fill(str(ago(14)))
    console.button("Show").click()
    expect_totals(console, "40", "0", "10", "0")


def test_a_long_table_starts_with_its_busiest_rows(console, gateway):
    console.open(gateway, f"usage?since={ago(25)}&until={ago(25)}", key="ada-key")
    names, bots = console.panel("By caller").get_by_role("link"), [f"bot-{number:02}" for number in range(12)]
    expect(names).to_have_text(bots[:10])
    console.button("Show all 12").click()
    expect(names).to_have_text(bots)


def test_names_stay_text(console, gateway):
    page = console.open(gateway, f"usage?since={ago(20)}&until={ago(11)}", key="ada-key")
    for title in ("By caller", "By tool", "By failure"):
        console.shows_markup_as_text(console.panel(title))

    console.panel("By caller").get_by_role("link", name="bold").click()
    expect_totals(console, "1", "0", "1", "0")
    console.shows_markup_as_text(page.get_by_title("Remove this filter"))


def test_the_csv_has_the_rows_behind_the_page(console, gateway):
    page = console.open(gateway, f"{FIVE_DAYS}&caller=ada", key="ada-key")
    with page.expect_download() as download:
        console.button("Download CSV").click()

    assert download.value.suggested_filename == f"sandgate-usage-{ago(15)}-{ago(11)}.csv"
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [[row[name] for name in ("day", "caller", "tool", "failure", "calls")] for row in rows] == [
        [str(ago(14)), "ada", "crm__find", "", "30"],
        [str(ago(14)), "ada", "crm__find", "timeout", "10"],
    ]


def test_a_download_that_fails_says_so(console, gateway):
    page = console.open(gateway, FIVE_DAYS, key="ada-key")
    console.allow_failure("ERR_FAILED")
    page.route("**/usage?*format=csv*", lambda route: route.abort())
    console.button("Download CSV").click()
    expect(console.alert).to_contain_text("The gateway does not answer.")


def test_a_caller_sees_only_its_own(console, gateway):
    console.open(gateway, "usage", key="boss-key")
    expect_totals(console, "1", "0", "0", "0")
    expect(console.panel("By caller")).to_have_count(0)


def test_it_fits_a_phone(console, gateway):
    console.page.set_viewport_size({"width": 360, "height": 740})
    page = console.open(gateway, f"usage?since={ago(29)}", key="ada-key")
    expect(console.panel("By day")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(console.panel("By model").get_by_role("cell", name="8,000")).to_be_visible()
