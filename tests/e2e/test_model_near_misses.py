"""A model's near misses are mended before the policies see them, where the schema leaves one reading."""

import pytest

from e2e.workshop import Chat, Workshop, takes
from harness import say, use

SCHEMA = takes(
    count="integer",
    price="number",
    urgent="boolean",
    note="string",
    tags={"type": "array", "items": {"type": "string"}},
    sizes={"type": "array", "items": {"type": "integer"}},
    address={"$ref": "#/$defs/address"},
    colour={"type": "string", "enum": ["red", "green"]},
    unit={"type": "string", "enum": ["mb", "MB"]},
    either={"type": ["string", "integer"]},
    nullable={"type": ["string", "null"]},
    limit={"anyOf": [{"type": "integer"}, {"type": "null"}]},
) | {"$defs": {"address": takes(floor="integer", street="string") | {"required": ["floor"]}}}
RULES = """
    [[policies]]
    source = "builtin:rules"
    config.rules = [{ arguments = { colour = "green" }, action = "deny", reason = "No green." }]
"""


@pytest.fixture(scope="module")
def shop():
    shop = Workshop()
    shop.add("order", SCHEMA)
    return shop


@pytest.fixture(scope="module")
def gateway(module_lab, model, shop):
    return Chat.over(module_lab, model, "openai", shop=shop, more=RULES).gateway


@pytest.fixture
def order(gateway, model, shop):
    def order(arguments):
        """What the tool got, if it ran."""
        shop.calls.clear()
        model.script(use("shop__order", **arguments), say("Done."))
        assert gateway.a2a.send("Order").text == "Done."
        return next((call.arguments for call in shop.called("order")), None)

    return order


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"count": "5"}, {"count": 5}),
        ({"count": "25000000000000000001"}, {"count": 25000000000000000001}),
        ({"price": "-2.5"}, {"price": -2.5}),
        ({"urgent": "true"}, {"urgent": True}),
        ({"urgent": "false"}, {"urgent": False}),
        ({"note": None, "count": 1}, {"count": 1}),
        ({"note": 5}, {"note": "5"}),
        ({"tags": '["a", "b"]'}, {"tags": ["a", "b"]}),
        ({"tags": "a"}, {"tags": ["a"]}),
        ({"sizes": ["1", 2]}, {"sizes": [1, 2]}),
        ({"address": '{"floor": 3}'}, {"address": {"floor": 3}}),
        ({"address": {"floor": "3", "street": None}}, {"address": {"floor": 3}}),
        ({"colour": "Red"}, {"colour": "red"}),
        ({"limit": "5"}, {"limit": 5}),
    ],
    ids=str,
)
def test_a_near_miss_is_mended(order, written, meant):
    # As texts, because 1 equals True, and 5 equals 5.0.
    assert repr(order(written)) == repr(meant)


@pytest.mark.parametrize("written", [{"either": "5"}, {"nullable": None}, {"note": "true"}, {"note": "[1]"}], ids=str)
def test_what_fits_is_left_alone(order, written):
    assert order(written | {"count": "1"}) == written | {"count": 1}


@pytest.mark.parametrize(
    "written",
    [{"count": "five"}, {"count": "5.5"}, {"count": ""}, {"unit": "Mb"}, {"address": {"floor": None}}],
    ids=str,
)
def test_what_has_no_one_reading_is_refused(order, model, written):
    assert order(written) is None
    assert model.seen[1].results[0].startswith("Error (invalid)")


def test_a_policy_judges_the_mended_form(order, model):
    assert order({"colour": "GREEN"}) is None
    assert "No green." in model.seen[1].results[0]


def test_a_peers_own_call_is_not_mended(gateway):
    assert gateway.call("shop__order", count="5").failed("invalid")
