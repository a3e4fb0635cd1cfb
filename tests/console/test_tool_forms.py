"""The forms that are made from a schema: what they send, when they send it, and what they keep."""

import json

import pytest
from playwright.sync_api import expect

from harness import Response
from peers.mcp_wire import form, text
from upstreams.servers import Quiet

STRING = {"type": "string"}
LINE = {"type": "object", "properties": {"sku": STRING, "count": {"type": "integer"}}, "required": ["sku"]}
TOOLS = {
    "write": {"content": STRING, "mode": {"type": "integer"}},
    "find": {
        "suffix": STRING,
        "limit": {"type": ["integer", "null"]},
        "order": {"enum": ["up", "down"]},
        "tags": {"type": "array", "items": STRING},
        "range": {"type": "object", "properties": {"start": {"type": "integer"}}},
    },
    "order": {
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        "payment": {"oneOf": [{"required": ["iban"]}, {"required": ["card"]}]},
    },
    "wide": {
        "note": {"type": "string", "maxLength": 2**63 - 1},
        "days": {"type": "array", "items": {"enum": ["Mon", "Tue"]}, "maxItems": 2**63 - 1},
    },
    "long": {f"field{number}": STRING for number in range(30)},
}
PLANS = [{"const": "p1", "title": "Basic"}, {"const": "p2", "title": "Premium"}]
SIGN_UP = form(
    "Who are you?",
    n={"type": "string", "title": "Full name", "minLength": 3},
    e={"type": "string", "title": "Email address", "format": "email"},
    p={"type": "string", "title": "Plan", "oneOf": PLANS},
    s={"type": "string", "title": "Size", "enum": ["s", "l"], "enumNames": ["Small", "Large"]},
    x={"type": "array", "title": "Trials", "items": {"anyOf": PLANS}},
)
SHARED = {
    "Code": {"type": "string", "enum": [f"code-{number}" for number in range(900)], "description": "Long. " * 3000},
    "Either": {"oneOf": [{"required": [f"key{number}"]} for number in range(500)]},
}
DISGUISED = "https://bank.example@files.example/\u202efdp.exe"
WRITTEN = '{"price":1.10,"2":1e400,"1":"a, b: {\\u0063}","1":[]}'


@pytest.fixture(scope="module")
def shop():
    shop = Quiet()
    for name, properties in TOOLS.items():
        schema = {"type": "object", "properties": properties, "$defs": {"Line": LINE}}
        shop.tool("Takes anything.", inputSchema=schema)(lambda _: text("Taken."), name)
    shop.tool("Quotes.")(lambda _: text(WRITTEN), "quote")
    shop.tool("Asks.")(lambda call: text(json.dumps(call.ask(who=SIGN_UP)["who"]["content"])), "sign_up")
    where = form("Where to?", city=STRING)
    shop.tool("Asks.")(lambda call: text(call.ask(where=where)["where"]["content"]["city"]), "ask")
    sharing = {f"{kind}{number}": {"$ref": f"#/$defs/{kind}"} for kind in SHARED for number in range(100)}
    schema = {"type": "object", "properties": sharing, "$defs": SHARED}
    shop.tool("Takes much.", inputSchema=schema)(lambda _: text("Taken."), "vast")
    shop.tool("Links.")(lambda _: {"content": [{"type": "resource_link", "uri": DISGUISED, "name": "bill"}]}, "link")
    return shop


@pytest.fixture(scope="module")
def gateway(module_lab, shop):
    config = 'upstreams.shop.mcp = "${SHOP}"\nplugins.notes = { source = "builtin:notes", allow.kv = true }'
    return module_lab.serve(config, SHOP=module_lab.web(shop).url)


@pytest.fixture
def posts(console):
    """The body of each call that the page makes."""
    posts = []
    console.page.on("request", lambda sent: "/api/v1/tools/" in sent.url and posts.append(sent.post_data_json))
    return posts


def call(console):
    with console.page.expect_response("**/api/v1/tools/*"):
        console.button("Call").click()
    expect(console.panel("Result")).to_contain_text("Taken.")


def test_enter_breaks_a_line_and_only_ctrl_enter_makes_the_call(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__write")
    page.get_by_label("mode").press_sequentially("644\n")
    page.get_by_label("content").press_sequentially("one\ntwo")
    page.keyboard.press("Control+Enter")
    expect(console.panel("Result")).to_be_visible()
    assert posts == [{"content": "one\ntwo", "mode": 644}]


def test_a_double_click_or_a_held_enter_makes_one_call(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__write")
    console.button("Call").hover()
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(console.panel("Result")).to_be_visible()
    assert len(posts) == 1

    for _ in range(3):
        page.keyboard.down("Enter")
        expect(console.panel("Result")).to_be_visible()
    assert len(posts) == 2


def test_arguments_typed_as_json_are_the_same_after_a_switch_to_the_form(console, gateway, posts):
    console.allow_failure(400)
    cases = [
        {"suffix": "", "limit": None},
        {"tags": [], "range": {}},
        {"suffix": "a\r\nb", "tags": ["", "x"], "range": {"start": 0, "end": 9}, "unlisted": False},
        {"suffix": 5, "limit": "5", "order": "sideways", "tags": "x", "range": None},
    ]
    page = console.open(gateway, "playground/tools/shop__find")
    for arguments in cases:
        console.button("Edit as JSON").click()
        page.get_by_label("Arguments").fill(json.dumps(arguments))
        console.button("Edit as JSON").click()
        console.button("Call").click()
        expect(console.panel("Result").or_(console.alert)).to_be_visible()
    assert posts == cases


def test_the_form_sends_an_empty_text_an_empty_list_and_null(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__find")
    page.get_by_label("suffix").fill(".txt")
    empty_suffix, empty_tags = console.button("Set to empty").all()
    for button in (empty_suffix, empty_tags, console.button("Set to null")):
        button.click()
    call(console)
    empty_suffix.click()
    empty_tags.click()
    call(console)
    assert posts == [{"suffix": "", "limit": None, "tags": []}, {"suffix": ".txt", "limit": None}]


def test_a_list_of_objects_has_their_fields_and_json_has_its_schema(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__order")
    for sku in ("tea", "milk", "jam"):
        console.button("Add an item").click()
        page.keyboard.type(sku)
    page.get_by_role("group", name="Item 3").get_by_label("count").fill("2")
    page.get_by_role("group", name="Item 2").get_by_role("button", name="Remove").click()
    call(console)
    assert posts == [{"lines": [{"sku": "tea"}, {"sku": "jam", "count": 2}]}]

    page.get_by_text("Schema", exact=True).click()
    expect(page.get_by_text('"iban"')).to_be_visible()


def test_a_tool_with_no_arguments_has_nothing_to_fill_in(console, gateway):
    page = console.open(gateway, "playground/tools/notes__list")
    expect(page.get_by_text("It takes no arguments.")).to_be_visible()
    console.button("Call").click()
    expect(console.panel("Result")).to_contain_text("[]")


def test_a_second_enter_in_the_search_does_not_call_a_tool_that_has_no_fields(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__write")
    page.get_by_label("Search tools").press_sequentially("notes__list\n\n")
    expect(page.get_by_role("form", name="notes__list")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(console.panel("Result")).to_be_visible()
    assert posts == [{}]


def test_a_limit_too_large_for_a_double_does_not_break_the_form(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__wide")
    page.get_by_label("note").fill("Soon")
    page.get_by_label("Tue").check()
    call(console)
    assert posts == [{"note": "Soon", "days": ["Tue"]}]


def test_fields_that_share_a_large_definition_do_not_each_write_it_out(console, gateway, posts):
    page = console.open(gateway, "playground/tools/shop__vast")
    expect(page.locator(".schema-field")).to_have_count(200)
    elements, characters = page.locator("form[aria-label=shop__vast]").evaluate(
        "form => [form.querySelectorAll('*').length, form.textContent.length]"
    )
    assert elements < 10_000
    assert characters < 500_000
    page.get_by_label("Code0", exact=True).select_option("code-1")
    page.get_by_label("Code99", exact=True).fill("code-2")
    call(console)
    assert posts == [{"Code0": "code-1", "Code99": "code-2"}]


def test_a_link_in_a_result_shows_where_it_goes(console, gateway):
    console.open(gateway, "playground/tools/shop__link")
    console.button("Call").click()
    expect(console.panel("Result").get_by_role("link")).to_have_text("https://files.example/%E2%80%AEfdp.exe")


def test_json_that_comes_as_text_is_shown_as_it_was_written(console, gateway):
    page = console.open(gateway, "playground/tools/shop__quote")
    console.button("Call").click()
    lines = ["{", '  "price": 1.10,', '  "2": 1e400,', '  "1": "a, b: {\\u0063}",', '  "1": []', "}"]
    assert console.panel("Result").locator("pre").inner_text().splitlines() == lines
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    console.button("Copy the result's text").click()
    expect(page.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == WRITTEN


def test_a_tools_question_is_asked_with_its_titles_and_checks(console, gateway):
    page = console.open(gateway, "playground/tools/shop__sign_up")
    console.button("Call").click()
    question = page.get_by_role("form", name="Question")
    expect(question).to_contain_text("Who are you?")
    question.get_by_label("Plan").select_option(label="Premium")
    question.get_by_label("Size").select_option(label="Large")
    question.get_by_role("group", name="Trials").get_by_label("Basic").check()
    name, email = question.get_by_label("Full name"), question.get_by_label("Email address")
    name.fill("Al")
    email.fill("nowhere")
    for refused, better in ((name, "Alma"), (email, "alma@example.com")):
        console.button("Send answer").click()
        expect(refused).to_be_focused()
        refused.fill(better)
    console.button("Send answer").click()
    answer = json.loads(console.panel("Result").locator("pre").inner_text())
    assert answer == {"n": "Alma", "e": "alma@example.com", "p": "p2", "s": "l", "x": ["p1"]}


def test_an_answer_that_comes_second_is_not_passed_off_as_the_one_behind_the_result(console, gateway):
    console.allow_failure(409)
    page = console.open(gateway, "playground/tools/shop__ask")
    console.button("Call").click()
    page.get_by_label("city").fill("Lisbon")

    def answer_first(route):
        assert gateway.post(route.request.url.removeprefix(gateway.url), {"data": {"city": "Porto"}}).status == 200
        route.continue_()

    page.route("**/answer", answer_first)
    console.button("Send answer").click()
    expect(console.panel("Result")).to_contain_text("Porto")
    expect(console.alert).to_contain_text("This answer was not taken")


def test_a_form_keeps_what_was_typed_when_its_tool_is_chosen_again(console, gateway):
    page = console.open(gateway, "playground/tools/shop__write")
    page.get_by_label("content").fill("A long letter")
    for tool in ("shop__write", "shop__find", "shop__write"):
        page.get_by_role("button", name=tool).click()
        expect(page.get_by_role("form", name=tool)).to_be_visible()
    expect(page.get_by_label("content")).to_have_value("A long letter")


def test_the_result_of_a_long_form_comes_into_view(console, gateway):
    page = console.open(gateway, "playground/tools/shop__long")
    page.get_by_label("field0").press("Control+Enter")
    expect(console.panel("Result").get_by_text("Taken.")).to_be_in_viewport()


def test_a_tool_appears_when_its_upstream_comes_up(console, lab):
    crm = lab.web(lambda _: Response("Starting", 503))
    gateway = lab.serve(f'plugins.calc.source = "builtin:calc"\nupstreams.crm.mcp = "{crm.url}"')
    page = console.open(gateway, "playground/tools/crm__greet")
    expect(page.get_by_text("There is no tool named crm__greet now")).to_be_visible()
    crm.handler = Quiet()
    expect(page.get_by_role("form", name="crm__greet")).to_be_visible()
    expect(page.get_by_role("button", name="crm__greet")).to_have_attribute("aria-current", "true")
