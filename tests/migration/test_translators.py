"""Tool calls become sentences: the IAB buyer's by `builtin:iab`, the operator's by `builtin:templates`."""

import pytest

from migration.iab import repeat_sentence

CONFIG = """
    upstreams.seller = { a2a = "${AGENT}/a2a/buyer/jsonrpc", translator = "builtin:iab" }

    [upstreams.travel]
    a2a = "${AGENT}/a2a/buyer/jsonrpc"
    translator.source = "builtin:templates"

    [upstreams.travel.translator.config.tools.book]
    template = "Book {seats} seats to {city} {{now}}"
    description = "Books a flight."
    defaults = { seats = 1 }
"""
LINE = {"orderId": "o1", "productId": "p1", "name": "TV"}
LINE_SENTENCE = "Create a line item named 'TV' for order o1 using product p1 with {} impressions"
SENTENCES = [
    ("list_products", {}, "List all available advertising products"),
    ("list_accounts", {}, "List all accounts"),
    ("list_orders", {}, "List all orders"),
    ("list_lines", {}, "List all line items"),
    ("list_creatives", {}, "List all creatives"),
    ("get_product", {"id": "p1"}, "Get product with ID p1"),
    ("get_account", {"id": "a1"}, "Get account with ID a1"),
    ("get_order", {"id": "o1"}, "Get order with ID o1"),
    ("create_account", {"name": "Acme"}, "Create an account named 'Acme' of type advertiser"),
    (
        "create_account",
        {"name": "Bo's", "type": "agency", "status": "active"},
        "Create an account named 'Bo's' of type agency",
    ),
    (
        "create_order",
        {"name": "Q2", "accountId": "a1", "budget": 50000},
        "Create an order named 'Q2' for account a1 with budget $50,000.00",
    ),
    (
        "create_order",
        {"name": "Q2", "accountId": "a1", "budget": 1234567.899, "startDate": "2027-04-01"},
        "Create an order named 'Q2' for account a1 with budget $1,234,567.90",
    ),
    ("create_line", LINE | {"quantity": 1000000}, LINE_SENTENCE.format("1,000,000")),
    ("create_line", LINE | {"quantity": 999}, LINE_SENTENCE.format("999")),
    ("list_orders", {"accountId": "a1"}, "Execute list_orders with accountId=a1"),
    ("get_line", {"id": "l1"}, "Execute get_line with id=l1"),
    ("search_products", {}, "Execute search_products"),
    (
        "search_products",
        {"query": "news", "filters": {"tiers": ["a", 2], "max": 25.0, "live": True, "note": None, "by": "Bo's"}},
        "Execute search_products with query=news, "
        "filters={'tiers': ['a', 2], 'max': 25.0, 'live': True, 'note': None, 'by': \"Bo's\"}",
    ),
    ("create_creative", {"type": "video", "name": "Spot"}, "Execute create_creative with type=video, name=Spot"),
    (
        "create_assignment",
        {"lineId": "l1", "creativeId": "c1"},
        "Execute create_assignment with lineId=l1, creativeId=c1",
    ),
]


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(CONFIG, AGENT=module_lab.web(repeat_sentence).url)


@pytest.mark.parametrize(("tool", "arguments", "sentence"), SENTENCES, ids=[row[0] for row in SENTENCES])
def test_the_seller_gets_the_buyers_sentence(gateway, tool, arguments, sentence):
    assert gateway.call(f"seller__{tool}", **arguments).text == sentence


def test_a_template_is_filled_from_arguments_and_defaults(gateway):
    assert gateway.call("travel__book", city="Oslo").text == "Book 1 seats to Oslo {now}"
    assert gateway.call("travel__book", city="{seats}", seats=3).text == "Book 3 seats to {seats} {now}"


def test_a_template_gives_the_tool_its_schema(gateway):
    tool = gateway.tools()["travel__book"]

    assert (tool["description"], tool["inputSchema"]["required"]) == ("Books a flight.", ["city"])
    assert gateway.call("travel__book", seats=2).failed("invalid", "city")
