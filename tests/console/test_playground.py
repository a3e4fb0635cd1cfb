"""The Playground: calling tools, and what their results show."""

import json

import pytest
from playwright.sync_api import expect

from console.browser import MARKUP
from harness import Response, say, use
from migration.iab import start_seller


def test_markup_from_a_tool_a_model_or_a_peer_stays_text(console, gateway, model):
    page = console.open(gateway, "playground/tools/probe__echo", "ada-key")
    page.get_by_label("text", exact=True).fill(MARKUP)
    console.button("Call").click()
    console.shows_markup_as_text(console.panel("Result"))

    model.script(use("probe__echo", text=MARKUP), lambda request: say(request.results[0]))
    page.get_by_role("link", name="Chat").click()
    console.say(MARKUP)
    console.shows_markup_as_text(page.locator(".reply.ended .markdown"))

    page.get_by_role("link", name="Open task").click()
    console.shows_markup_as_text(console.title)
    console.shows_markup_as_text(console.panel("Messages"))
    console.shows_markup_as_text(console.panel("Timeline").locator("[data-kind=call]"))
    console.go("Tasks")
    console.shows_markup_as_text(page.get_by_role("table"))


def test_a_held_call_from_a_form_ends_with_its_result(console, gateway):
    page = console.open(gateway, "playground/tools/notes__save", "ada-key")
    page.get_by_label("title").fill("lunch")
    page.get_by_label("text", exact=True).fill("Soup")
    console.button("Call").click()
    expect(page.get_by_role("article")).to_contain_text("This call waits for another approver.")

    boss = gateway.with_key("boss-key")
    [task] = boss.get("/api/v1/tasks?held=true")["tasks"]
    boss.post(f"/api/v1/tasks/{task['id']}/approve")
    expect(console.panel("Result")).to_contain_text("lunch")


def test_a_tool_is_called_over_the_chosen_protocol(console, lab):
    console.allow_failure(502)
    seller = start_seller(lab)
    config = """
        [upstreams.seller]
        mcp = "${SELLER}/mcp/sse"
        openapi = "builtin:opendirect"
        base_url = "${SELLER}/api/v2.1"
    """
    page = console.open_as_operator(lab.serve(config, SELLER=seller.url), "playground/tools")
    page.get_by_label("Search tools").fill("get_product")
    page.keyboard.press("Enter")
    page.keyboard.type("radio")
    page.keyboard.press("Control+Enter")
    expect(console.alert).to_contain_text("There is no product radio.")

    page.get_by_role("textbox").fill("ctv-day")
    page.get_by_label("Protocol").select_option("rest")
    console.button("Call").click()
    expect(console.panel("Result")).to_contain_text('"name": "Daytime connected TV"')
    assert "REST: get_product ctv-day" in seller.log
    assert "MCP: get_product ctv-day" not in seller.log


def test_a_form_sends_each_kind_of_value_with_its_type(console, lab):
    console.allow_failure(400)
    guest = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    properties = {
        "id": {"type": "integer", "description": MARKUP},
        "price": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "floor": {"enum": [1, 2, 3]},
        "breakfast": {"type": "boolean"},
        "wishes": {"type": "array"},
        "guest": guest,
        "partner": guest,
        "remark": {"type": "string"},
    }
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": properties}}}}
    paths = {"/book": {"post": {"operationId": "book", "requestBody": body, "responses": {}}}}
    lab.write("hotel.json", json.dumps({"openapi": "3.1.0", "info": {"title": "", "version": ""}, "paths": paths}))
    hotel = lab.web(lambda request: Response(request.json))
    gateway = lab.serve('upstreams.hotel = { openapi = "hotel.json", base_url = "${HOTEL}" }', HOTEL=hotel.url)

    page = console.open(gateway, "playground/tools/hotel__book")
    console.shows_markup_as_text(page.get_by_role("form", name="hotel__book"))
    page.get_by_label("id", exact=True).fill("9007199254740993")
    page.get_by_label("price").fill("99.5")
    page.get_by_label("floor").select_option("2")
    page.get_by_label("breakfast").select_option("false")
    page.get_by_role("group", name="guest").get_by_label("name").fill("Zoë")
    page.get_by_label("wishes").fill("[quiet")
    console.button("Call").click()
    expect(console.alert).to_contain_text("wishes must be JSON")

    page.get_by_label("wishes").fill('["quiet"]')
    console.button("Call").click()
    expect(console.panel("Result")).to_contain_text('"id": 9007199254740993')
    sent = {
        "id": 2**53 + 1,
        "price": 99.5,
        "floor": 2,
        "breakfast": False,
        "wishes": ["quiet"],
        "guest": {"name": "Zoë"},
    }
    assert [request.json for request in hotel.requests] == [sent]

    console.button("Edit as JSON").click()
    assert json.loads(page.get_by_label("Arguments").input_value()) == sent
    page.get_by_label("Arguments").fill('{"price": "free"}')
    console.button("Call").click()
    expect(console.alert).to_contain_text("price")


@pytest.fixture
def bank(lab):
    """Gives back the bytes that it was sent, once the operator has approved."""
    properties = {"amount": {"type": "integer"}, "rate": {"type": "number"}, "shares": {"type": "array"}}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": properties}}}}
    paths = {"/pay": {"post": {"operationId": "pay", "requestBody": body, "responses": {}}}}
    lab.write("bank.json", json.dumps({"openapi": "3.1.0", "info": {"title": "", "version": ""}, "paths": paths}))
    web = lab.web(lambda request: Response(request.body, headers={"Content-Type": "application/json"}))
    config = """
        upstreams.bank = { openapi = "bank.json", base_url = "${BANK}" }
        policies = [{ source = "builtin:rules", config = { confirm = ["bank__pay"] } }]
    """
    return lab.serve(config, BANK=web.url)


def test_long_numbers_are_sent_held_and_shown_with_all_their_digits(console, bank):
    page = console.open_as_operator(bank, "playground/tools/bank__pay")
    page.get_by_label("amount").fill("025000000000000000001")
    page.get_by_label("rate").fill(".1234567890123456789012")
    page.get_by_label("shares").fill("[9007199254740993.5]")
    console.button("Edit as JSON").click()
    console.button("Edit as JSON").click()
    console.button("Call").click()

    numbers = ["25000000000000000001", "0.1234567890123456789012", "9007199254740993.5"]
    for number in numbers:
        expect(page.get_by_role("article").get_by_text(number, exact=True)).to_be_visible()
    console.button("Approve").click()
    for number in numbers:
        expect(console.panel("Result").get_by_text(number, exact=True)).to_be_visible()


def test_a_browser_without_raw_json_refuses_a_long_number_and_shows_one_unrounded(console, bank):
    console.page.add_init_script("delete JSON.rawJSON")
    page = console.open_as_operator(bank, "playground/tools/bank__pay")
    page.get_by_label("amount").fill("25000000000000000001")
    console.button("Call").click()
    expect(console.alert).to_contain_text("amount has the number 25000000000000000001")

    bank.call("bank__pay", amount=25000000000000000001)
    console.go("Approvals")
    expect(page.get_by_role("article")).to_contain_text("25000000000000000001")
